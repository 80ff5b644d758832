"""`jdococr train`: check the job, hold its folder, and see that its processes start and stop."""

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
from jdococr.train.trainer import fit, fit_spawned


def train(config: TrainConfig) -> Path:
    """Train, or go on training, and return the job's folder."""
    machine = Machine.here()
    if machine.gpus:
        use_expandable_segments()
    ranks = Ranks.join(machine)
    node = config.train.node or ("8xh100" if config.train.dry_run and not machine.gpus else "here")
    if node != "here":
        machine = Machine.described(node)
        ranks.say(f"Planning for {node}, not for this machine; train.node= chooses.")
    on_machine = ranks.on_machine if launched() else config.train.processes or machine.gpus or 1
    if not launched() and 0 < machine.gpus < on_machine:
        raise UserError(f"train.processes={on_machine} needs as many GPUs, and {machine.gpus} are in sight; lower it")
    if len(set(ranks.gather(repr((config, on_machine))))) > 1:
        raise UserError("the machines of this job differ in their command or their number of GPUs; make them alike")
    job = prepare(config, machine, ranks, ranks.count if launched() else ranks.count * on_machine, on_machine)
    if config.train.dry_run:
        ranks.say(forecast(job))
        return job.folder
    with ExitStack() as held:
        ranks.first(lambda: held.enter_context(job.record.resume(job.folder, (MODEL, CHECKPOINTS, METRICS))))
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
            fit(job, done_steps, ranks, preemption)
        else:
            work = partial(fit_spawned, job, done_steps)
            ranks.together(lambda: spawn(work, job.placement.ranks_on_machine, ranks, preemption))
        number = max(ranks.gather(preemption.received))
        if number or not ranks.first((job.folder / MODEL).exists):
            _stop(job, ranks, preemption, signal.Signals(number or signal.SIGTERM))


def _stop(job: TrainJob, ranks: Ranks, preemption: Preemption, number: signal.Signals) -> NoReturn:
    """The process ends as the signal meant it to, and so no further job of a sweep starts."""
    ranks.say(f"Stopped by {number.name}. {job.checkpoints.what_is_kept()}; the same command goes on.")
    try:
        preemption.pass_on(number)
    finally:
        with suppress(RuntimeError):  # Slurm may end the job as soon as one node is gone, before it is requeued
            ranks.gather(None)
    sys.exit(128 + number)
