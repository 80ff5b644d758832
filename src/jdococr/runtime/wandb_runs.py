"""A job's run in Weights & Biases, which is used only when asked for."""

import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from jdococr.errors import UserError, first_line
from jdococr.runtime.checked import Checked, one_of
from jdococr.runtime.files import Row, read_json, write_json

_WANDB_RUN = "wandb.json"


@dataclass
class WandbSettings(Checked, section="wandb"):
    # Weights & Biases is used only when this or `wandb.mode` is set.
    project: str | None = None
    entity: str | None = None
    # online, offline or disabled.
    mode: Annotated[str, one_of(("online", "offline", "disabled"))] | None = None
    # None is one group for a training job, its other seeds and their evaluations.
    group: str | None = None
    # Also upload the text of the scored pages, and the images of the worst 200.
    pages: bool = False

    @property
    def wanted(self) -> bool:
        return self.mode != "disabled" and bool(self.project or self.mode)


def wandb_id(folder: Path) -> str | None:
    return read_json(folder / _WANDB_RUN)["id"] if (folder / _WANDB_RUN).exists() else None


@contextmanager
def wandb_run(settings: WandbSettings, folder: Path, job_type: str, group: str, config: Row) -> Iterator[Any]:
    """Yield the job's run, which is the same one after a resume. Yield None if W&B was not asked for."""
    if not settings.wanted:
        yield None
        return
    import wandb

    if not wandb_id(folder):
        write_json(folder / _WANDB_RUN, {"id": uuid.uuid4().hex[:12]})
    mode: Any = settings.mode
    try:
        run = wandb.init(
            project=settings.project or "jdococr",
            entity=settings.entity,
            mode=mode,
            id=wandb_id(folder),
            resume="allow",
            name=folder.absolute().name,
            group=settings.group or group,
            job_type=job_type,
            dir=folder.absolute(),  # W&B's service is a process with its own working folder.
            config=config,
            allow_val_change=True,
        )
    except wandb.Error as error:
        raise UserError(
            f"W&B did not start ({first_line(error)}); run `wandb login`, or set wandb.mode=offline, "
            f"or remove {folder / _WANDB_RUN} if you have deleted its run"
        ) from None
    # W&B drops rows whose own step goes backwards, as it would after a resume. A custom axis has no such rule.
    run.define_metric("train/*", step_metric="train/step")
    exit_code = 1
    try:
        yield run
        exit_code = 0
    finally:
        with at_no_cost():
            run.finish(exit_code)


@contextmanager
def at_no_cost() -> Iterator[None]:
    """Turn W&B's errors into warnings. A scheduler's signal also ends its service, and the job must still save."""
    try:
        yield
    except Exception as error:  # The type of exception depends on when the service was lost.
        warnings.warn(f"W&B has stopped taking this job's figures ({type(error).__name__})", stacklevel=1)
