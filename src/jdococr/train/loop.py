"""The training loop. It knows passes and steps, and nothing of pages, families or devices."""

import math
import time
from collections.abc import Iterable, Iterator

import torch

from jdococr.errors import UserError
from jdococr.models.batches import Inputs, to_device
from jdococr.runtime.files import Row
from jdococr.train.data.plan import MicroBatch, TrainPlan
from jdococr.train.distributed.ranks import Ranks
from jdococr.train.engine import TrainEngine


def run_steps(
    engine: TrainEngine, passes: Iterable[tuple[MicroBatch, Inputs]], plan: TrainPlan, ranks: Ranks
) -> Iterator[Row]:
    """Train, and yield each step's row of `metrics.jsonl`. The host waits for the device only as a step ends."""
    losses: list[torch.Tensor] = []
    started = time.perf_counter()
    for work, inputs in passes:
        if not losses:  # so that a model with dropout, too, resumes as if it had never stopped
            torch.manual_seed(hash((plan.order.seed, work.step, ranks.rank)))
        engine.objective.recompute(work.checkpointed_share)
        try:
            losses.append(engine.accumulate(to_device(inputs, ranks.device), work.weight, work.ends_step))
        except torch.OutOfMemoryError:
            tokens = sum(plan.sizes[page].tokens for page in work.pages)
            raise UserError(
                f"the GPU ran out of memory on a pass of {tokens:,} tokens in step {work.step}; free it of other "
                f"jobs, or run the same command with train.checkpointing=1 train.tokens_per_pass={tokens // 2}"
            ) from None
        if not work.ends_step:
            continue
        lr = plan.settings.lr * plan.schedule(work.step)
        grad_norm = engine.update(plan.schedule(work.step))
        loss = ranks.add_up(torch.stack(losses).sum().item())
        if not (math.isfinite(loss) and 0 <= grad_norm < math.inf):  # ZeRO reports a broken norm as -1
            raise UserError(
                f"training diverged in step {work.step} (loss {loss:.3g}), and nothing of that step was saved; "
                "lower train.lr, or if a GPU may be at fault run the same command to go on from the last checkpoint"
            )
        pages = len(plan.pages_of(work.step))
        speed = pages / (time.perf_counter() - started)
        yield {"step": work.step, "loss": loss, "grad_norm": grad_norm, "lr": lr, "pages_per_s": speed, "pages": pages}
        losses, started = [], time.perf_counter()
