"""`jdococr train`: check the job, lock its folder, and start and stop its processes."""

import shlex
import signal
import sys
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

from jdococr.errors import UserError
from jdococr.internals.torch import use_expandable_segments
from jdococr.models.machine import Machine
from jdococr.train.checkpoints import CHECKPOINTS
from jdococr.train.distributed.launch import spawn
from jdococr.train.distributed.preemption import Preemption
from jdococr.train.distributed.ranks import Ranks, launched
from jdococr.train.export import MODEL
from jdococr.train.forecast import forecast
from jdococr.train.job import TrainJob, prepare
from jdococr.train.settings import TrainConfig
from jdococr.train.tracking import METRICS
from jdococr.train.trainer import train_rank, train_spawned_rank


def train(config: TrainConfig) -> Path:
    """Train, or resume training, and return the job's folder."""
    machine = Machine.here()
    if machine.gpus:
        use_expandable_segments()
    ranks = Ranks.join(machine)
    node = config.train.node or ("8xh100" if config.train.dry_run and not machine.gpus else "here")
    if node != "here":
        machine = Machine.described(node)
        ranks.say(f"Planning for {node}, not for this machine; train.node= chooses.")
    local_count = ranks.local_count if launched() else config.train.processes or machine.gpus or 1
    if not launched() and 0 < machine.gpus < local_count:
        raise UserError(f"train.processes={local_count} needs as many GPUs, and {machine.gpus} are visible; lower it")
    if len(set(ranks.gather(repr((config, local_count))))) > 1:
        raise UserError("the machines of this job differ in their command or their number of GPUs; make them alike")
    job = prepare(config, machine, ranks, ranks.count if launched() else ranks.count * local_count, local_count)
    ranks.say(f"Training on {' and '.join(pages.describe() for pages in job.data.sets)}.")
    if config.train.dry_run:
        ranks.say(forecast(job))
        return job.folder
    with ExitStack() as stack:
        ranks.first(lambda: stack.enter_context(job.record.resume(job.folder, (MODEL, CHECKPOINTS, METRICS))))
        if not ranks.first((job.folder / MODEL).exists):
            _run(job, ranks)
    model = shlex.quote(str(job.folder / MODEL))
    ranks.say(f"Training is complete. To score it: jdococr eval model.path={model} benchmark.path=PAGES")
    return job.folder


def _run(job: TrainJob, ranks: Ranks) -> None:
    done_steps = ranks.first(job.checkpoints.resumable_step)
    with Preemption() as preemption:
        ranks.say(forecast(job) + (f"\nResuming after step {done_steps:,}." if done_steps else ""))
        if launched() or job.placement.ranks == 1:
            train_rank(job, done_steps, ranks, preemption)
        else:
            work = partial(train_spawned_rank, job, done_steps)
            ranks.together(lambda: spawn(work, job.placement.local_ranks, ranks, preemption))
        number = max(ranks.gather(preemption.received))
        if number or not ranks.first((job.folder / MODEL).exists):
            _stop(job, ranks, preemption, signal.Signals(number or signal.SIGTERM))


def _stop(job: TrainJob, ranks: Ranks, preemption: Preemption, number: signal.Signals) -> NoReturn:
    """Exit with the signal's status, so that no further job of a sweep starts."""
    state = f"{job.checkpoints.describe_latest()}; the same command resumes"
    if (job.folder / MODEL).exists():
        state = f"Training was complete, and the model is in {job.folder / MODEL}"
    ranks.say(f"Stopped by {number.name}. {state}.")
    try:
        preemption.forward(number)
    finally:
        with suppress(RuntimeError):  # Slurm may end the job as soon as one node is gone, before it is requeued
            ranks.gather(None)
    sys.exit(128 + number)
