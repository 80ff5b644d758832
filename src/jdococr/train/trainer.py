"""What each process does: load the weights, run the training loop, validate, write checkpoints and export."""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

import torch

from jdococr.errors import UserError
from jdococr.models.batches import Inputs, to_device
from jdococr.models.load import load_model
from jdococr.models.machine import release_memory
from jdococr.runtime.files import Row
from jdococr.runtime.wandb_runs import wandb_id, wandb_run
from jdococr.train import dpo, validation
from jdococr.train.data.loader import load_micro_batches
from jdococr.train.data.plan import MicroBatch, TrainPlan
from jdococr.train.distributed.preemption import Preemption
from jdococr.train.distributed.ranks import Ranks
from jdococr.train.engine import SingleDeviceEngine, TrainEngine
from jdococr.train.export import MODEL, export
from jdococr.train.job import TrainJob
from jdococr.train.loss import Objective, PackedLoss
from jdococr.train.speedups.compiling import speed_up
from jdococr.train.speedups.packing_check import why_real_model_differs
from jdococr.train.tracking import METRICS, tracking
from jdococr.train.trainable import choose_trainable, merge_lora, trainable_parts

_SECONDS_BETWEEN_CHECKPOINTS = 15 * 60


def train_spawned_rank(job: TrainJob, done_steps: int) -> None:
    with Preemption() as preemption:
        train_rank(job, done_steps, Ranks.join(job.placement.machine), preemption)


def train_rank(job: TrainJob, done_steps: int, ranks: Ranks, preemption: Preemption) -> None:
    """Train from after `done_steps`, and export. If any rank is preempted, all return with only a checkpoint."""
    settings, checkpoints = job.config.train, job.checkpoints
    with ExitStack() as stack:
        run = wandb_run(job.config.wandb, job.folder, "train", job.record.variant, job.record.settings)
        wandb = ranks.together(lambda: ranks.is_first and stack.enter_context(run))
        if job.may_pack:
            job = _packed_if_exact(job, ranks)
        batch_encoder = job.batch_encoder(dpo.reference_log_ratios(job, ranks) if job.data.rejected else None)
        if job.data.rejected or not job.encoder.family.is_known:  # the lines above may have loaded a model
            release_memory()
        engine, job = _build_engine(job, ranks)
        parts = trainable_parts(engine.objective.model)
        ranks.say("Trainable: " + ", ".join(f"{part} {count:,}" for part, count in parts.items()))
        if done_steps:
            ranks.together(lambda: checkpoints.load(done_steps, engine, settings))
        planned = job.plan.micro_batches(ranks.rank, done_steps + 1)
        batches = stack.enter_context(closing(load_micro_batches(batch_encoder, planned, settings.workers, ranks)))
        if ranks.is_first:
            checkpoints.folder.mkdir(exist_ok=True)
            report = stack.enter_context(tracking(job.folder, job.plan, done_steps, wandb))

        saved_at = time.monotonic()
        for row in _train_steps(engine, batches, job.plan, ranks):
            step = row["step"]
            if validation.is_due(job, step):
                row |= validation.validate(job, engine, ranks)
                if settings.export == "best":
                    _keep_if_best(step, row[validation.CER], job, engine, ranks)
            if ranks.is_first:
                with checkpoints.writing(job.folder / METRICS):
                    report(row)
            preempted = ranks.sum(preemption.received) > 0 and step < job.plan.steps
            if _is_checkpoint_due(step, settings.save_steps, saved_at, ranks) or preempted:
                checkpoints.save(step, engine, ranks, settings)
                saved_at = time.monotonic()
            if preempted:
                return
    if settings.export == "best":
        ranks.first(lambda: checkpoints.copy_best(job.folder / MODEL))
    else:
        _export(job.folder / MODEL, job, engine, ranks, {"steps": job.plan.steps})


def _train_steps(
    engine: TrainEngine, batches: Iterable[tuple[MicroBatch, Inputs]], plan: TrainPlan, ranks: Ranks
) -> Iterator[Row]:
    """Train, and yield each step's row of `metrics.jsonl`. The host waits for the device only as a step ends."""
    losses: list[torch.Tensor] = []
    started = time.perf_counter()
    for batch, inputs in batches:
        if not losses:  # each step has its own seed, so that a model with dropout also resumes exactly
            torch.manual_seed(hash((plan.order.seed, batch.step, ranks.rank)))
        engine.objective.set_activation_checkpointing(batch.checkpointed_share)
        try:
            losses.append(engine.accumulate(to_device(inputs, ranks.device), batch.weight, batch.ends_step))
        except torch.OutOfMemoryError:
            tokens = sum(plan.sizes[page].tokens for page in batch.pages)
            raise UserError(
                f"the GPU ran out of memory on a micro-batch of {tokens:,} tokens in step {batch.step}; free it of "
                f"other jobs, or run the same command with train.checkpointing=1 train.tokens_per_pass={tokens // 2}"
            ) from None
        if not batch.ends_step:
            continue  # gradient accumulation goes on with the next micro-batch
        lr = plan.settings.lr * plan.lr_scale(batch.step)
        grad_norm = engine.update(plan.lr_scale(batch.step))
        loss = ranks.sum(torch.stack(losses).sum().item())
        if not (math.isfinite(loss) and 0 <= grad_norm < math.inf):  # ZeRO reports a broken norm as -1
            raise UserError(
                f"training diverged in step {batch.step} (loss {loss:.3g}), and nothing of that step was saved; "
                "lower train.lr, or if a GPU may be faulty, run the same command to resume from the last checkpoint"
            )
        pages = len(plan.pages_of(batch.step))
        speed = pages / (time.perf_counter() - started)
        yield {"step": batch.step, "loss": loss, "grad_norm": grad_norm, "lr": lr, "pages_per_s": speed, "pages": pages}
        losses, started = [], time.perf_counter()


def _is_checkpoint_due(step: int, save_steps: int | None, saved_at: float, ranks: Ranks) -> bool:
    if save_steps:
        return step % save_steps == 0
    return ranks.sum(time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS) > 0


def _keep_if_best(step: int, cer: float, job: TrainJob, engine: TrainEngine, ranks: Ranks) -> None:
    if ranks.first(lambda: job.checkpoints.is_best(step, cer)):
        _export(job.checkpoints.best_path(step), job, engine, ranks, {"steps": step, validation.CER: cer})
        ranks.first(job.checkpoints.drop_all_but_best)


def _packed_if_exact(job: TrainJob, ranks: Ranks) -> TrainJob:
    error = ranks.first(lambda: why_real_model_differs(job.plan, job.batch_encoder(), job.config.seed, ranks.device))
    ranks.say(f"Pages are not packed: {error}." if error else "Pages are packed: on this model that is exact.")
    return job if error else job.packed()


def _build_engine(job: TrainJob, ranks: Ranks) -> tuple[TrainEngine, TrainJob]:
    """Return the engine, and the job, which has a new plan if its compiled layers failed their check."""

    def build() -> Objective:
        device = None if job.placement.is_sharded else ranks.device
        model = load_model(job.encoder, job.placement.dtype, job.config.seed, device)
        choose_trainable(model, job.config.train, job.config.seed)
        return job.objective(model, job.encoder)

    if ranks.count == 1:
        objective = build()
        job = _apply_speedups(objective, job, ranks)
        return SingleDeviceEngine(objective, job.config.train), job
    from jdococr.train.distributed import zero  # DeepSpeed takes seconds to import, and runs only on Linux

    objective = zero.build_for_zero(build, job, ranks)
    job = _apply_speedups(objective, job, ranks)
    return zero.ZeroEngine(objective, job.plan, ranks), job


def _apply_speedups(objective: Objective, job: TrainJob, ranks: Ranks) -> TrainJob:
    if not isinstance(objective, PackedLoss):
        return job
    return job if speed_up(objective, job.plan, job.batch_encoder().examples, job.encoder, ranks) else job.uncompiled()


def _export(folder: Path, job: TrainJob, engine: TrainEngine, ranks: Ranks, metadata: Row) -> None:
    model, weights = engine.objective.model, engine.weights()
    training = {"variant": job.record.variant, "seed": job.config.seed, "wandb_id": wandb_id(job.folder)}
    training |= {key: getattr(job.config.train, key) for key in ("lr", "pages_per_step")} | metadata

    def write() -> None:
        stock_weights = merge_lora(model, weights, "cpu")
        with job.checkpoints.writing(folder):
            export(folder, model, stock_weights, job.encoder, job.data.name, training)

    ranks.first(write)
