"""Finding scored runs, and ranking each only against those that were measured the same way."""

import csv
import glob
import logging
import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from jdococr.bundled import PUBLISHED
from jdococr.errors import UserError
from jdococr.files import Row, digest, read_json
from jdococr.outputs import read_record
from jdococr.score.scores import SCORES, coverage

METRICS = {
    "cer": "CER",
    "bleu": "BLEU",
    "cer_repetition_removed": "CER, repetition removed",
    "bleu_repetition_removed": "BLEU, repetition removed",
}
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Board:
    # Best raw CER first. `rank` counts within a `group`: the runs with the same references and scoring rule.
    runs: list[Row]
    published: list[Row]

    @property
    def groups(self) -> list[list[Row]]:
        groups: dict[str, list[Row]] = {}
        for run in self.runs:
            groups.setdefault(run["group"], []).append(run)
        return sorted(groups.values(), key=lambda runs: (runs[0]["benchmark"], -runs[0]["pages"]))


def find_runs(paths: list[str]) -> list[Path]:
    """`runs/*` also names training jobs and reports, which have no scores and are passed over."""
    found: dict[Path, Path] = {}
    for typed in paths:
        matches = [typed] if os.path.lexists(typed) else sorted(glob.glob(str(Path(typed).expanduser())))  # noqa: PTH207
        if not matches:
            raise UserError(f"{typed}: there is no such run; check the path")
        for match in map(Path, matches):
            folder = match.parent if match.name == SCORES else match
            files = [file for depth in range(3) for file in sorted(folder.glob("*/" * depth + SCORES))]
            for file in files[:1] if (folder / SCORES).exists() else files:
                found.setdefault(file.parent.resolve(), Path(os.path.abspath(file.parent)))  # noqa: PTH100
            if not files and folder.is_dir() and _is_unfinished(folder):
                log.warning("%s is left out: its evaluation has not finished", folder)
    if not found:
        raise UserError(f"there is no {SCORES} in {', '.join(paths)}; make a run with jdococr eval or jdococr score")
    return list(found.values())


def rank(folders: list[Path], with_published: bool) -> Board:
    clashes = Counter(folder.name for folder in folders)
    top = Path(os.path.commonpath(folders))
    names = [folder.name if clashes[folder.name] == 1 else folder.relative_to(top).as_posix() for folder in folders]
    runs = sorted(map(_row, names, folders), key=lambda run: (run["cer"], run["run"]))
    board = Board(runs, _published() if with_published else [])
    for group in board.groups:
        scores = [run["cer"] for run in group]
        for run in group:
            run["rank"] = scores.index(run["cer"]) + 1
    return board


def _is_unfinished(folder: Path) -> bool:
    try:
        return (read_record(folder) or {}).get("verb") == "eval"
    except UserError:  # another program's config.yaml
        return False


def _row(name: str, folder: Path) -> Row:
    scores = read_json(folder / SCORES)
    system = scores.get("system") or {}
    decode = system.get("decode")
    try:
        return {
            "run": name,
            "rank": 0,
            **{key: float(scores["raw"][key]) for key in ("cer", "cer_pooled", "bleu")},
            **{f"{key}_repetition_removed": float(value) for key, value in scores["repetition_removed"].items()},
            **{key: scores[key] for key in ("benchmark", "pages", "total_pages", "missing", "unavailable")},
            "coverage": coverage(scores),
            "model": system.get("model", ""),
            "trained_on": ", ".join(system.get("trained_on", [])),
            "decode": f"{decode['name']}, {decode['max_new_tokens']} tokens" if decode else "",
            "source": "measured",
            "group": digest([scores["references_hash"], scores["rule"]])[:8],
        }
    except (KeyError, TypeError, ValueError):
        raise UserError(f"{folder / SCORES}: this file is damaged; score the run again") from None


def _published() -> list[Row]:
    with PUBLISHED.open(encoding="utf-8", newline="") as file:
        rows = [row | {key: float(row[key]) for key in METRICS} for row in csv.DictReader(file)]
    return sorted(rows, key=lambda row: row["cer"])
