"""What each process does, from loading the weights to the export."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from jdococr.models.load import load_model
from jdococr.models.machine import release_memory
from jdococr.runtime.files import Row
from jdococr.runtime.wandb_runs import wandb_id, wandb_run
from jdococr.train import validation
from jdococr.train.checkpoints import Checkpoints
from jdococr.train.data.loader import load
from jdococr.train.distributed.preemption import Preemption
from jdococr.train.distributed.ranks import Ranks
from jdococr.train.engine import OneDevice, TrainEngine
from jdococr.train.export import MODEL, export
from jdococr.train.job import TrainJob
from jdococr.train.loop import run_steps
from jdococr.train.loss import Objective, PackedLoss
from jdococr.train.rehearsal import first_leads, why_packing_differs
from jdococr.train.speedups.compiling import speed_up
from jdococr.train.tracking import METRICS, Report, tracking
from jdococr.train.trainable import choose_trainable, merged, trainable_parts

_SECONDS_BETWEEN_CHECKPOINTS = 15 * 60


def fit_spawned(job: TrainJob, done_steps: int) -> None:
    with Preemption() as preemption:
        fit(job, done_steps, Ranks.join(job.placement.machine), preemption)


def fit(job: TrainJob, done_steps: int, ranks: Ranks, preemption: Preemption) -> None:
    """After a notice to any rank, all return with a checkpoint and no export."""
    checkpoints = job.checkpoints
    with ExitStack() as stack:
        run = wandb_run(job.config.wandb, job.folder, "train", job.record.variant, job.record.settings)
        wandb = ranks.together(lambda: ranks.is_first and stack.enter_context(run))
        if job.may_pack:
            job = _packed_if_exact(job, ranks)
        leads = first_leads(job, checkpoints.folder, ranks) if job.data.rejected else None
        if leads or not job.encoder.family.is_known:
            release_memory()
        engine, job = _build_learner(job, ranks)
        parts = trainable_parts(engine.objective.model)
        ranks.say("Trainable: " + ", ".join(f"{part} {count:,}" for part, count in parts.items()))
        if done_steps:
            ranks.together(lambda: checkpoints.load(done_steps, engine, job.config.train))
        work = job.plan.passes(ranks.rank, done_steps + 1)
        passes = stack.enter_context(closing(load(job.source(leads), work, job.config.train.workers, ranks)))
        report = None
        if ranks.is_first:
            checkpoints.folder.mkdir(exist_ok=True)
            report = stack.enter_context(tracking(job.folder, job.plan, done_steps, wandb))
        if not _follow(run_steps(engine, passes, job.plan, ranks), job, engine, ranks, preemption, report):
            return
    if job.config.train.export == "best":
        ranks.first(lambda: checkpoints.copy_best(job.folder / MODEL))
    else:
        _export(job.folder / MODEL, job, engine, ranks, {"steps": job.plan.steps})


def _follow(
    rows: Iterator[Row], job: TrainJob, engine: TrainEngine, ranks: Ranks, preemption: Preemption, report: Report | None
) -> bool:
    """Do what comes between the steps. Returns whether they came to their end."""
    settings, checkpoints, saved_at = job.config.train, job.checkpoints, time.monotonic()
    for row in rows:
        step = row["step"]
        if validation.is_due(job, step):
            row |= validation.validate(job, engine, ranks)
            if settings.export == "best":
                _keep_if_best(row, job, engine, ranks, checkpoints)
        if report:
            with checkpoints.writing(job.folder / METRICS):
                report(row)
        stopping = ranks.add_up(preemption.received) > 0 and step < job.plan.steps
        if settings.save_steps:
            due = step % settings.save_steps == 0
        else:
            due = ranks.add_up(time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS) > 0
        if due or stopping:
            checkpoints.save(step, engine, ranks, settings.keep_checkpoints)
            saved_at = time.monotonic()
        if stopping:
            return False
    return True


def _keep_if_best(row: Row, job: TrainJob, engine: TrainEngine, ranks: Ranks, checkpoints: Checkpoints) -> None:
    """Of equals the later wins: it has trained for longer."""
    step, cer = row["step"], row[validation.CER]
    if ranks.first(lambda: checkpoints.is_best(step, cer)):
        _export(checkpoints.best_path(step), job, engine, ranks, {"steps": step, validation.CER: cer})
        ranks.first(checkpoints.drop_all_but_best)


def _packed_if_exact(job: TrainJob, ranks: Ranks) -> TrainJob:
    error = ranks.first(lambda: why_packing_differs(job, ranks.device))
    ranks.say(f"Pages are not packed: {error}." if error else "Pages are packed: on this model that is exact.")
    return job if error else job.packed()


def _build_learner(job: TrainJob, ranks: Ranks) -> tuple[TrainEngine, TrainJob]:
    """Also returns the job, which has another plan if its compiled layers failed their check."""
    settings = job.config.train

    def build() -> Objective:
        device = None if job.placement.is_sharded else ranks.device
        model = load_model(job.encoder, job.placement.dtype, job.config.seed, device)
        choose_trainable(model, settings, job.config.seed)
        return job.objective(model, job.encoder)

    if ranks.count == 1:
        objective = build()
        job = _sped_up(objective, job, ranks)
        return OneDevice(objective, settings), job
    from jdococr.train.distributed.zero import (  # DeepSpeed takes seconds to import, and runs only on Linux
        Zero,
        build_for_zero,
    )

    objective = build_for_zero(build, job, ranks)
    job = _sped_up(objective, job, ranks)
    return Zero(objective, job.plan, ranks), job


def _sped_up(objective: Objective, job: TrainJob, ranks: Ranks) -> TrainJob:
    if not isinstance(objective, PackedLoss):
        return job
    return job if speed_up(objective, job.plan, job.source().examples, job.encoder, ranks) else job.uncompiled()


def _export(folder: Path, job: TrainJob, engine: TrainEngine, ranks: Ranks, metadata: Row) -> None:
    model, weights = engine.objective.model, engine.weights()
    training = {"variant": job.record.variant, "seed": job.config.seed, "wandb_id": wandb_id(job.folder)}
    training |= {key: getattr(job.config.train, key) for key in ("lr", "pages_per_step")} | metadata

    def write() -> None:
        stock_weights = merged(model, weights, "cpu")
        with job.checkpoints.writing(folder):
            export(folder, model, stock_weights, job.encoder, job.data.name, training)

    ranks.first(write)
