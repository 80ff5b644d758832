"""Which of a job's machines this is, when a scheduler starts `jdococr train` once on each."""

import os
import subprocess
from dataclasses import dataclass

from jdococr.errors import UserError
from jdococr.runtime.host import cores

# These are below the ephemeral ports that Linux assigns by itself.
_PORTS = range(20000, 32000)


@dataclass(frozen=True)
class Node:
    index: int
    count: int
    # The first node listens for the others at this address and port.
    address: str
    port: int


def this_node() -> Node | None:
    """Return this machine's place in the job, or None if the job has only one machine."""
    environment = os.environ
    _require_the_jobs_cores()
    try:
        if "JDOCOCR_NODES" in environment:
            index, count = int(environment["JDOCOCR_NODE"]), int(environment["JDOCOCR_NODES"])
            node = Node(index, count, environment["MASTER_ADDR"], int(environment["MASTER_PORT"]))
            return node if count > 1 else None
    except (KeyError, ValueError):
        raise UserError("with JDOCOCR_NODES, set JDOCOCR_NODE (from 0), MASTER_ADDR and MASTER_PORT too") from None
    count = int(environment.get("SLURM_STEP_NUM_TASKS", 1))
    if count == 1:
        return None
    if count != int(environment["SLURM_STEP_NUM_NODES"]):
        raise UserError("jdococr starts a process for each GPU itself; give srun --ntasks-per-node=1")
    address = environment.get("MASTER_ADDR") or _first_address(environment["SLURM_STEP_NODELIST"])
    port = int(environment.get("MASTER_PORT") or _PORTS[int(environment["SLURM_JOB_ID"]) % len(_PORTS)])
    return Node(int(environment["SLURM_PROCID"]), count, address, port)


def _require_the_jobs_cores() -> None:
    """From Slurm 22.05 to 23.02, srun ignores the job's --cpus-per-task and gives one core, of up to two threads."""
    asked = int(os.environ.get("SLURM_CPUS_PER_TASK", 0))
    if "SLURM_STEP_ID" in os.environ and cores() <= 2 < asked:
        raise UserError(f"srun gave this task {cores()} of the job's {asked} CPUs; give srun --cpus-per-task={asked}")


def _first_address(nodes: str) -> str:
    """Return the network address of the first node, which may differ from Slurm's name for it."""
    name = subprocess.check_output(["scontrol", "show", "hostnames", nodes], text=True).split()[0]
    return subprocess.check_output(["scontrol", "show", "node", name], text=True).split("NodeAddr=")[1].split()[0]
