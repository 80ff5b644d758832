"""`checkpoints/step-N`: all that a killed job needs to go on as if it had not been."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from jdococr.errors import UserError
from jdococr.files import Row, partial_name, read_json, write_json
from jdococr.train.learner import Learner
from jdococr.train.memory import Placement
from jdococr.train.ranks import Ranks

CHECKPOINTS = "checkpoints"
_RECORD = "checkpoint.json"


@dataclass(frozen=True)
class Checkpoints:
    folder: Path
    placement: Placement

    def steps(self) -> list[int]:
        return sorted(read_json(record)["step"] for record in self.folder.glob(f"step-*/{_RECORD}"))

    def resumable_step(self) -> int:
        """The last step that was saved, or 0."""
        step = max(self.steps(), default=0)
        if step:
            record = read_json(self._path(step) / _RECORD)
            then = {key: record[key] for key in self._sharding()}
            if then != self._sharding():
                keys = " ".join(f"train.{key}={value}" for key, value in then.items() if value)
                raise UserError(
                    f"{self._path(step)} is divided as it was trained; run with {keys} on as many devices again, "
                    f"or delete {self.folder} to start afresh"
                )
        return step

    def load(self, step: int, learner: Learner) -> None:
        learner.load(self._path(step))

    def save(self, step: int, learner: Learner, ranks: Ranks, keep: int) -> None:
        """A checkpoint gets its name only once every rank has written its part, and older ones go only then."""
        partial = partial_name(self.folder / "next")

        def begin() -> None:
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()

        def finish() -> None:
            write_json(partial / _RECORD, {"step": step, **self._sharding()})
            partial.rename(self._path(step))
            for old in self.steps()[:-keep]:
                shutil.rmtree(self._path(old).rename(partial))

        ranks.first(begin)
        ranks.together(lambda: learner.save(partial))
        ranks.first(finish)

    def _path(self, step: int) -> Path:
        return self.folder / f"step-{step}"

    def _sharding(self) -> Row:
        ranks = self.placement.ranks
        return {"processes": ranks, "zero_stage": self.placement.zero_stage if ranks > 1 else None}
