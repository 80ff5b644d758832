"""Writing tasks for lm-evaluation-harness, from our task files and the user's copies of the questions."""

import csv
import io
import json
import string
from collections.abc import Iterator
from pathlib import Path

import yaml

from jdococr.errors import UserError, first_line, require_choice
from jdococr.pages.folders import Folder
from jdococr.runtime.bundled import TASKS
from jdococr.runtime.files import Row, digest, write_rows, write_text
from jdococr.runtime.text import read_text
from jdococr.study.settings import PAPER_TASKS, StudyConfig

_JMMLU = "jmmlu_"


def write_tasks(config: StudyConfig, folder: Path) -> dict[str, str]:
    """Write the tasks and return a hash of each, so that a stored score is reused only for the same questions."""
    hashes = {}
    for name in config.tasks:
        if not name.startswith(_JMMLU):
            require_choice("tasks", name, PAPER_TASKS)
        task = yaml.safe_load((TASKS / f"{PAPER_TASKS[0] if name.startswith(_JMMLU) else name}.yaml").read_bytes())
        questions = _questions(name, config) if "dataset_kwargs" in task else []
        hashes[name] = digest([task, questions, config.limit])[:16]
        if questions:
            write_rows(folder / f"{name}.jsonl", questions)
            task["dataset_kwargs"] = {"data_files": {"test": str((folder / f"{name}.jsonl").absolute())}}
        write_text(folder / f"{name}.yaml", yaml.safe_dump(task | {"task": name}, allow_unicode=True))
    return hashes


def _questions(name: str, config: StudyConfig) -> list[Row]:
    if name.startswith(_JMMLU):
        path = _find(config.jmmlu, "jmmlu", f"{name.removeprefix(_JMMLU)}.csv")
    else:
        path = _find(config.fin_harness, "fin_harness", f"{name}/data.json")
    try:
        found = list((_from_csv if path.suffix.lower() == ".csv" else _from_json)(read_text(path)))
    except (ValueError, KeyError, TypeError, csv.Error) as error:
        raise UserError(
            f"{path}: this file is not in its published format ({first_line(error)}); copy it again"
        ) from None
    if not found:
        raise UserError(f"{path}: there are no questions in it; copy it again")
    return found


def _find(root: str | None, key: str, name: str) -> Path:
    if not root:
        raise UserError(f"set {key}= to your copy of those questions, or leave their tasks out of tasks=")
    folder = Folder(Path(root).expanduser())
    if not (found := [folder.root / one for one in folder.names if f"/{one}".lower().endswith(f"/{name}".lower())]):
        raise UserError(f"{root} has no {name}; check {key}= and tasks=")
    return found[0]


def _from_csv(text: str) -> Iterator[Row]:
    for number, row in enumerate(csv.reader(io.StringIO(text)), 1):
        if any(cells := [cell.strip() for cell in row[:6]]):
            if len(cells) < 6 or not cells[0] or cells[5].upper() not in list("ABCD"):
                raise ValueError(f"row {number} is not a question, four choices and A to D, with commas between")
            yield _question(cells[0], cells[1:5], "ABCD".index(cells[5].upper()))


def _from_json(text: str) -> Iterator[Row]:
    for row in json.loads(text)["data"]:
        answer = [choice["id"] for choice in row["choices"]].index(row["answer"])
        question = "\n".join(filter(None, [row["question"], row["context"]]))
        yield _question(question, [choice["text"] for choice in row["choices"]], answer)


def _question(question: str, choices: list[str], answer: int) -> Row:
    labels = list(string.ascii_uppercase[: len(choices)])
    return {"question": question, "choices": choices, "labels": labels, "answer": answer}
