"""`jdococr train`, from the first check to the export."""

import heapq
import os
import shlex
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from jdococr.errors import UserError
from jdococr.models.load import load_model
from jdococr.models.machine import Machine
from jdococr.train.checkpoints import CHECKPOINTS, Checkpoints
from jdococr.train.compiling import compiled_or_not
from jdococr.train.export import MODEL, export
from jdococr.train.forecast import forecast
from jdococr.train.job import Job, prepare
from jdococr.train.learner import Learner, OneDevice
from jdococr.train.loader import PassEncoder, load
from jdococr.train.loop import run_steps
from jdococr.train.loss import Objective, PackedLoss, PlainLoss
from jdococr.train.ranks import Ranks, spawn
from jdococr.train.settings import TrainConfig
from jdococr.train.tracking import METRICS, tracking
from jdococr.wandb_runs import wandb_id, wandb_run

_SECONDS_BETWEEN_CHECKPOINTS = 15 * 60


def train(config: TrainConfig) -> Path:
    """Train, or go on training, and return the job's folder."""
    if "PYTORCH_CUDA_ALLOC_CONF" not in os.environ:
        # Passes fill the GPU and no two are of one length, which fragments memory that is handed out in fixed blocks.
        os.environ.setdefault("PYTORCH_ALLOC_CONF", "expandable_segments:True")
    machine = Machine.here()
    ranks = Ranks.join(machine)
    node = config.train.node or ("8xh100" if config.train.dry_run and not machine.gpus else "here")
    if node != "here":
        machine = Machine.described(node)
        ranks.say(f"Planning for {node}, not for this machine; train.node= chooses.")
    processes = ranks.count if ranks.count > 1 else config.train.processes or machine.gpus or 1
    if ranks.count == 1 and 0 < machine.gpus < processes:
        raise UserError(f"train.processes={processes} needs as many GPUs, and {machine.gpus} are in sight; lower it")
    job = prepare(config, machine, ranks, processes)
    if config.train.dry_run:
        ranks.say(forecast(job))
        return job.folder
    checkpoints = Checkpoints(job.folder / CHECKPOINTS, job.placement)
    with ExitStack() as held:
        ranks.first(lambda: held.enter_context(job.record.resume(job.folder, (MODEL, CHECKPOINTS, METRICS))))
        if not ranks.first((job.folder / MODEL).exists):
            done_steps = ranks.first(checkpoints.resumable_step)
            ranks.say(forecast(job) + (f"\nResuming after step {done_steps:,}." if done_steps else ""))
            if processes > ranks.count:
                spawn(partial(_fit, job, checkpoints, done_steps), processes)
            else:
                _fit(job, checkpoints, done_steps, ranks)
    model = shlex.quote(str(job.folder / MODEL))
    ranks.say(f"Training is complete. To score it: jdococr eval model.path={model} benchmark.path=PAGES")
    return job.folder


def _objective_of(job: Job) -> type[Objective]:
    return PackedLoss if job.config.train.packing else PlainLoss


def _build_learner(job: Job, ranks: Ranks) -> Learner:
    def build() -> Objective:
        sharded = ranks.count > 1 and job.config.train.zero_stage == 3
        model = load_model(job.encoder, job.placement.dtype, job.config.seed, None if sharded else ranks.device)
        if job.config.train.compile:
            shortest = heapq.nsmallest(2, range(len(job.data.pages)), key=lambda page: job.plan.sizes[page].tokens)
            return compiled_or_not(model, job.encoder, _source(job).examples(shortest))
        return _objective_of(job)(model, job.encoder)

    if ranks.count == 1:
        return OneDevice(build(), job.config.train)
    from jdococr.train.zero import Zero  # DeepSpeed takes seconds to import, and runs only on Linux

    return Zero(build, job, ranks)


def _fit(job: Job, checkpoints: Checkpoints, done_steps: int, ranks: Ranks | None = None) -> None:
    ranks = ranks or Ranks.join(job.placement.machine)
    settings = job.config.train
    with ExitStack() as stack:
        run = wandb_run(job.config.wandb, job.folder, "train", job.record.variant, job.record.settings)
        wandb = ranks.together(lambda: ranks.is_first and stack.enter_context(run))
        learner = _build_learner(job, ranks)
        ranks.say(_trainable(learner.objective))
        if done_steps:
            checkpoints.load(done_steps, learner)
        passes = load(_source(job), job.plan.passes(ranks.rank, done_steps + 1), settings.workers, ranks)
        if ranks.is_first:
            checkpoints.folder.mkdir(exist_ok=True)
            report = stack.enter_context(tracking(job.folder, job.plan, done_steps, wandb))
        saved_at = time.monotonic()
        for row in run_steps(learner, passes, job.plan, ranks):
            if ranks.is_first:
                report(row)
            if settings.save_steps:
                due = row["step"] % settings.save_steps == 0
            else:
                due = ranks.add_up(time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS) > 0
            if due:
                checkpoints.save(row["step"], learner, ranks, settings.keep_checkpoints)
                saved_at = time.monotonic()
    weights = learner.weights()
    training = {"variant": job.record.variant, "seed": job.config.seed, "wandb_id": wandb_id(job.folder)}
    training |= {key: getattr(settings, key) for key in ("lr", "pages_per_step")} | {"steps": job.plan.steps}
    model = learner.objective.model
    ranks.first(lambda: export(job.folder / MODEL, model, weights, job.encoder, job.data.name, training))


def _source(job: Job) -> PassEncoder:
    return PassEncoder(job.data.pages, job.encoder, _objective_of(job), job.placement.dtype)


def _trainable(objective: Objective) -> str:
    parts: dict[str, int] = {}
    for name, parameter in objective.model.named_parameters():
        if parameter.requires_grad:
            part = name.removeprefix("model.").partition(".")[0]
            parts[part] = parts.get(part, 0) + getattr(parameter, "ds_numel", parameter.numel())
    return "Trainable: " + ", ".join(f"{part} {count:,}" for part, count in parts.items())
