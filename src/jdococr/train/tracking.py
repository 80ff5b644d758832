"""Where each step's figures go: `metrics.jsonl`, the progress bar and, when asked, Weights & Biases."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jdococr.errors import UserError, first_line
from jdococr.files import Row, append_rows, read_json, read_log, write_json, write_rows
from jdococr.progress import progress
from jdococr.train.plan import Plan
from jdococr.train.settings import WandbSettings

METRICS = "metrics.jsonl"
_WANDB_RUN = "wandb.json"
Report = Callable[[Row], None]


@contextmanager
def wandb_run(settings: WandbSettings, folder: Path, config: Row) -> Iterator[Any]:
    """The job's W&B run, the same one after a resume; None unless it was asked for."""
    if settings.mode == "disabled" or not (settings.project or settings.mode):
        yield None
        return
    import wandb

    if not (folder / _WANDB_RUN).exists():
        write_json(folder / _WANDB_RUN, {"id": uuid.uuid4().hex[:12]})
    mode: Any = settings.mode
    try:
        run = wandb.init(
            project=settings.project or "jdococr",
            entity=settings.entity,
            mode=mode,
            id=read_json(folder / _WANDB_RUN)["id"],
            resume="allow",
            name=folder.absolute().name,
            dir=folder,
            config=config,
            allow_val_change=True,
        )
    except wandb.Error as error:
        raise UserError(
            f"W&B did not start ({first_line(error)}); run `wandb login`, or set wandb.mode=offline"
        ) from None
    with run:
        # W&B drops rows whose own step goes backwards, as it would after a resume. An axis of ours may.
        run.define_metric("train/*", step_metric="train/step")
        yield run


@contextmanager
def tracking(folder: Path, plan: Plan, done_steps: int, wandb: Any) -> Iterator[Report]:
    """Rows after `done_steps` were lost with the weights that made them, and go."""
    write_rows(folder / METRICS, [row for row in read_log(folder / METRICS) if row["step"] <= done_steps])
    with progress("training", plan.pages_before(plan.steps + 1), plan.pages_before(done_steps + 1)) as bar:

        def report(row: Row) -> None:
            append_rows(folder / METRICS, [row])
            bar.set_postfix_str(f"step {row['step']:,}/{plan.steps:,}, loss {row['loss']:.4f}", refresh=False)
            bar.update(row["pages"])
            if wandb:
                wandb.log({f"train/{key}": value for key, value in row.items()})

        yield report
