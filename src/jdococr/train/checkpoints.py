"""`checkpoints/`: all that a killed job needs in order to resume exactly, and the best model so far."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from pickle import UnpicklingError

import torch
from safetensors import SafetensorError

from jdococr.errors import UserError, first_line
from jdococr.models.machine import GB
from jdococr.models.spec import EXPORT_FILE
from jdococr.runtime.files import atomic_folder, partial_name, read_json, write_json
from jdococr.runtime.host import free_disk_bytes
from jdococr.train.distributed.ranks import Ranks
from jdococr.train.distributed.shards import read_shards
from jdococr.train.engine import TrainEngine, parameter_groups
from jdococr.train.settings import TrainSettings

CHECKPOINTS = "checkpoints"
_RECORD = "checkpoint.json"


@dataclass(frozen=True)
class Checkpoints:
    folder: Path

    def steps(self) -> list[int]:
        return sorted(read_json(record)["step"] for record in self.folder.glob(f"step-*/{_RECORD}"))

    def resumable_step(self) -> int:
        """Return the last step that was saved, or 0."""
        return max(self.steps(), default=0)

    def describe_latest(self) -> str:
        steps = self.steps()
        return f"The checkpoint of step {steps[-1]:,} is kept" if steps else "There is no checkpoint yet"

    def load(self, step: int, engine: TrainEngine, settings: TrainSettings) -> None:
        """Restore a checkpoint that any number of processes wrote, under either ZeRO stage."""
        path = self._path(step)
        record = read_json(path / _RECORD)
        names = [name for group in parameter_groups(engine.objective.model, settings).values() for name in group]
        try:
            saved = read_shards(path, record["processes"], record["zero_stage"], names)
        except (OSError, RuntimeError, UnpicklingError) as error:
            raise UserError(f"{path} cannot be read ({first_line(error)}); copy it again, or delete it") from None
        engine.restore(saved)

    def save(self, step: int, engine: TrainEngine, ranks: Ranks, settings: TrainSettings) -> None:
        """Write a checkpoint. It gets its name, and older ones are removed, only when every rank's part is on disk."""
        path = self._path(step)

        def begin() -> None:
            with self.writing(path):
                shutil.rmtree(self._scratch, ignore_errors=True)
                self._scratch.mkdir()

        def finish() -> None:
            with self.writing(path):
                for file in filter(Path.is_file, self._scratch.rglob("*")):
                    with file.open("r+b") as written:
                        os.fsync(written.fileno())
                stage = settings.zero_stage if ranks.count > 1 else None
                write_json(self._scratch / _RECORD, {"step": step, "processes": ranks.count, "zero_stage": stage})
                self._scratch.rename(path)
            for old in self.steps()[: -settings.keep_checkpoints]:
                self._remove(self._path(old))

        ranks.first(begin)
        # The other ranks wait at a barrier inside DeepSpeed, so a rank that fails here cannot tell them, and exits.
        with self.writing(path):
            engine.save(self._scratch)
        ranks.gather(None)
        ranks.first(finish)

    def best_path(self, step: int) -> Path:
        return self.folder / f"best-{step}"

    def is_best(self, step: int, cer: float) -> bool:
        """Return whether this step beats all kept models and is not one of them. The later step wins a tie."""
        return not self.best_path(step).exists() and all((cer, -step) < key for key, _ in self._bests())

    def drop_all_but_best(self) -> None:
        for _, path in self._bests()[1:]:
            self._remove(path)

    def copy_best(self, folder: Path) -> None:
        (cer, step), best = self._bests()[0]
        with self.writing(folder), atomic_folder(folder) as partial:
            shutil.copytree(best, partial, dirs_exist_ok=True)
        print(f"The export is the model of step {-step:,}, whose validation CER was the lowest: {cer:.2f}.")

    @contextmanager
    def writing(self, path: Path) -> Iterator[None]:
        """Turn a failed write into one clear error. torch and safetensors each report a full disk in their own way."""
        try:
            yield
        except (OSError, RuntimeError, SafetensorError) as error:
            for scratch in (self._scratch, partial_name(path)):
                shutil.rmtree(scratch, ignore_errors=True)
            if isinstance(error, torch.OutOfMemoryError | torch.AcceleratorError):
                raise UserError(
                    f"the GPU failed while {path} was being written ({first_line(error)}). "
                    f"{self.describe_latest()}; check the GPU with nvidia-smi, then run the same command"
                ) from None
            free = free_disk_bytes(path)
            raise UserError(
                f"{path} could not be written ({first_line(error)}); its disk has {free / GB:,.1f} GB free. "
                f"{self.describe_latest()}; make room or raise the quota, then run the same command"
            ) from None

    @property
    def _scratch(self) -> Path:
        return partial_name(self.folder / "next")

    def _remove(self, path: Path) -> None:
        """Rename the folder before deleting it, so that a half-deleted checkpoint is never taken for a whole one."""
        shutil.rmtree(self._scratch, ignore_errors=True)
        shutil.rmtree(path.rename(self._scratch))

    def _bests(self) -> list[tuple[tuple[float, int], Path]]:
        found = ((read_json(file)["training"], file.parent) for file in self.folder.glob(f"best-*/{EXPORT_FILE}"))
        return sorted(((metadata["validation_cer"], -metadata["steps"]), path) for metadata, path in found)

    def _path(self, step: int) -> Path:
        return self.folder / f"step-{step}"
