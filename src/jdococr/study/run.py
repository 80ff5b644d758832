"""`jdococr study`: one model as it comes, and with adapters trained on each corpus from several seeds."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

from jdococr.corpus.refining.pieces import pieces
from jdococr.corpus.store import CORPUS
from jdococr.errors import UserError, first_line, require_extra
from jdococr.models.load import load_encoder, load_model
from jdococr.models.machine import Machine, release_memory
from jdococr.models.settings import ModelSettings
from jdococr.models.spec import resolve
from jdococr.pages.sets import PageSetSettings
from jdococr.runtime.files import Row, digest, read_json, scan_log, write_json, write_rows, write_text
from jdococr.runtime.outputs import JobRecord
from jdococr.study.settings import StudyConfig
from jdococr.study.tasks import write_tasks
from jdococr.study.wins import PRETRAINED, REFINED, RULES, wins_table
from jdococr.train.checkpoints import CHECKPOINTS
from jdococr.train.export import MODEL
from jdococr.train.job import FREE
from jdococr.train.run import train
from jdococr.train.settings import TrainConfig

RESULTS, WINS = "results.json", "wins.md"
_TASKS, _TEXTS, _TRAINING = "tasks", "texts", "train"


def study(config: StudyConfig) -> Path:
    """Each model has a folder of its own under `out`, and the table there has all that are in it."""
    require_extra("study", "lm_eval", "jdococr study")
    root, start = Path(config.out or "runs/study").expanduser(), replace(config.model, prompt="")
    texts = {
        RULES: _texts(str(config.rules), config.characters),
        REFINED: _texts(str(config.refined), config.characters),
    }
    spec = resolve(start)
    settings = {
        "model": spec.record(),
        "train": asdict(config.train),
        "texts": digest(texts)[:16],
        "limit": config.limit,
    }
    record = JobRecord("study", spec.base_name, settings, FREE)
    folder = record.folder(replace(config, out=str(root), sweep=""))
    with record.resume(folder, (RESULTS, _TASKS, _TEXTS, _TRAINING)):
        prints = write_tasks(config, folder / _TASKS)
        rows = read_json(folder / RESULTS)["rows"] if (folder / RESULTS).exists() else []
        rows = [row for row in rows if prints.get(row["task"], row["questions"]) == row["questions"]]
        for condition, seed in [(PRETRAINED, 0), *((one, seed) for seed in range(config.seeds) for one in texts)]:
            done = {row["task"] for row in rows if (row["condition"], row["seed"]) == (condition, seed)}
            if not (tasks := [task for task in prints if task not in done]) or (
                config.train.dry_run and condition == PRETRAINED
            ):
                continue
            print(f"\n{spec.base_name}, {condition}" + f", seed {seed}" * (condition != PRETRAINED), flush=True)
            job = (
                None if condition == PRETRAINED else _trained(config, start, texts[condition], folder, condition, seed)
            )
            if config.train.dry_run:
                return root
            scores = _accuracies(
                ModelSettings(path=str(job / MODEL)) if job else start, tasks, folder / _TASKS, config.limit
            )
            metadata = {"model": spec.base_name, "condition": condition, "seed": seed}
            rows += [metadata | {"task": task, "questions": prints[task], "accuracy": scores[task]} for task in tasks]
            write_json(folder / RESULTS, {"rows": rows})
            for name in (CHECKPOINTS, *[MODEL] * (not config.keep_models)) if job else ():
                shutil.rmtree(Path(str(job), name), ignore_errors=True)
    write_text(root / WINS, table := wins_table(_all_rows(root)))
    print(f"\n{table}\nThis is in {root / WINS}")
    return root


def _texts(corpus: str, characters: int) -> list[str]:
    path = Path(corpus).expanduser()
    texts = [row["text"] for _, row in scan_log(path / CORPUS if path.is_dir() else path) if not row.get("duplicate")]
    if not texts:
        raise UserError(f"{corpus} has no {CORPUS} with text in it; give the folder that jdococr corpus wrote")
    return [text[start:end] for text in texts for start, end in pieces(text, characters)]


def _trained(
    config: StudyConfig, start: ModelSettings, texts: Sequence[str], folder: Path, condition: str, seed: int
) -> Path:
    name = condition.replace(" ", "_")
    write_rows(path := folder / _TEXTS / f"{name}.jsonl", ({"input": "", "text": text} for text in texts))
    release_memory()
    out = str(folder / _TRAINING / f"{name}-{seed}")
    return train(TrainConfig(out, None, start, PageSetSettings(name, str(path)), train=config.train, seed=seed))


def _accuracies(model: ModelSettings, tasks: list[str], folder: Path, limit: int | None) -> dict[str, float]:
    import lm_eval
    from lm_eval.models.huggingface import HFLM
    from lm_eval.tasks import TaskManager

    release_memory()
    machine, encoder = Machine.here(), load_encoder(resolve(model))
    weights = load_model(encoder, machine.dtype("auto"), device=machine.device)
    reader = HFLM(weights, tokenizer=encoder.tokenizer, batch_size="auto" if machine.gpus else 1)
    manager = TaskManager(include_path=str(folder), include_defaults=False)
    try:
        found = lm_eval.simple_evaluate(
            reader, tasks=tasks, limit=limit, task_manager=manager, bootstrap_iters=0, log_samples=False
        )
    except (ConnectionError, FileNotFoundError) as error:
        raise UserError(
            f"a task's questions could not be had ({first_line(error)}); check the network or tasks="
        ) from None
    return {task: float(found["results"][task]["acc,none"]) for task in tasks}


def _all_rows(root: Path) -> list[Row]:
    """A model that was studied in two ways is told apart by its folder."""
    found = {path.parent.name: read_json(path)["rows"] for path in sorted(root.glob(f"*/{RESULTS}"))}
    models = [rows[0]["model"] for rows in found.values() if rows]
    return [
        row | {"model": name} if models.count(row["model"]) > 1 else row for name, rows in found.items() for row in rows
    ]
