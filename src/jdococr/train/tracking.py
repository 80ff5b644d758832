"""Where each step's figures go: `metrics.jsonl`, the progress bar and, when asked, Weights & Biases."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jdococr.runtime.files import Row, append_rows, read_log, write_rows
from jdococr.runtime.progress import progress
from jdococr.runtime.wandb_runs import at_no_cost
from jdococr.train.data.plan import TrainPlan

METRICS = "metrics.jsonl"


@contextmanager
def tracking(folder: Path, plan: TrainPlan, done_steps: int, wandb: Any) -> Iterator[Callable[[Row], None]]:
    """Yield a function that reports a step. Rows after `done_steps` are dropped, since their weights were lost."""
    write_rows(folder / METRICS, [row for row in read_log(folder / METRICS) if row["step"] <= done_steps])
    with progress("training", plan.pages_before(plan.steps + 1), plan.pages_before(done_steps + 1)) as bar:

        def report(row: Row) -> None:
            append_rows(folder / METRICS, [row])
            bar.set_postfix_str(f"step {row['step']:,}/{plan.steps:,}, loss {row['loss']:.4f}", refresh=False)
            if "validation_cer" in row:
                figures = f"CER {row['validation_cer']:.2f}, {row['validation_loop_rate']:.1%} of pages loop"
                bar.write(f"Validation after step {row['step']:,}: {figures}")
            bar.update(row["pages"])
            if wandb:
                with at_no_cost():
                    wandb.log({f"train/{key}": value for key, value in row.items()})

        yield report
