"""A real Slurm of two nodes, both on this machine's loopback interface."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from tests.servers import free_port

CONF = """
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmUser={user}
SlurmdUser={user}
# A requeued job waits for its old credential to expire.
AuthInfo=socket={home}/munge.socket,cred_expire=5
StateSaveLocation={home}
SlurmdSpoolDir={home}/%n
SlurmctldPidFile={home}/controller.pid
SlurmdPidFile={home}/%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
KillWait=5
SchedulerParameters=sched_interval=2,batch_sched_delay=0
SlurmdParameters=config_overrides
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
NodeName=n1 NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[1]} CPUs=1 RealMemory=4000
NodeName=n2 NodeHostname={host} NodeAddr=127.0.0.1 Port={ports[2]} CPUs=1 RealMemory=4000
PartitionName=all Nodes=ALL Default=YES State=UP
"""


@contextmanager
def cluster(monkeypatch):
    if not all(map(shutil.which, ("munged", "slurmctld", "slurmd", "sbatch"))):
        pytest.skip("needs Debian's slurmctld, slurmd, slurm-client and munge")
    with tempfile.TemporaryDirectory(dir="/tmp") as home, ExitStack() as daemons:
        ports, host = [free_port() for _ in range(3)], socket.gethostname().partition(".")[0]
        Path(home, "slurm.conf").write_text(CONF.format(home=home, host=host, ports=ports, user=getpass.getuser()))
        Path(home, "munge.key").write_bytes(os.urandom(256))
        monkeypatch.setenv("SLURM_CONF", f"{home}/slurm.conf")

        def start(*words):
            daemon = daemons.enter_context(subprocess.Popen(words, stderr=subprocess.DEVNULL))
            daemons.callback(daemon.terminate)

        files = [f"--{name}-file={home}/munge.{name}" for name in ("key", "pid", "seed")]
        start("munged", "--foreground", "--force", f"--socket={home}/munge.socket", *files)
        until(Path(home, "munge.socket").exists)
        start("slurmctld", "-D")
        for node in ("n1", "n2"):
            start("slurmd", "-D", "-N", node)
        until(lambda: slurm("sinfo", "--noheader", "--format=%D %T") == "2 idle")
        try:
            yield
        finally:
            slurm("scancel", "--signal=KILL", "--partition=all")


def slurm(*words):
    return subprocess.run(words, capture_output=True, text=True).stdout.strip()


def until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)
