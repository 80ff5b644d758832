"""`jdococr study`: score one model as pretrained, and with LoRA adapters trained on each corpus from several seeds."""

import shutil
from collections import Counter, defaultdict
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean, stdev

from jdococr.corpus.refining.pieces import pieces
from jdococr.corpus.rules.markdown import table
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
from jdococr.train.checkpoints import CHECKPOINTS
from jdococr.train.export import MODEL
from jdococr.train.job import FREE
from jdococr.train.run import train
from jdococr.train.settings import TrainConfig

PRETRAINED, RULES, REFINED = CONDITIONS = ("pretrained", "rules only", "rules and refiner")
RESULTS, WINS = "results.json", "wins.md"
_TASKS, _TEXTS, _TRAINING = "tasks", "texts", "train"


def study(config: StudyConfig) -> Path:
    """Run the study. Each model gets its own folder under `out`, and the table in `out` covers all of them."""
    require_extra("study", "lm_eval", "jdococr study")
    root, base = Path(config.out or "runs/study").expanduser(), replace(config.model, prompt="")
    corpora = {RULES: config.rules, REFINED: config.refined}
    texts = {condition: _chunks(str(corpus), config.characters) for condition, corpus in corpora.items()}
    spec = resolve(base)
    settings = {
        "model": spec.record(),
        "train": asdict(config.train),
        "texts": digest(texts)[:16],
        "limit": config.limit,
    }
    record = JobRecord("study", spec.base_name, settings, FREE)
    folder = record.folder(replace(config, out=str(root), sweep=""))
    with record.resume(folder, (RESULTS, _TASKS, _TEXTS, _TRAINING)):
        hashes = write_tasks(config, folder / _TASKS)
        rows = read_json(folder / RESULTS)["rows"] if (folder / RESULTS).exists() else []
        rows = [row for row in rows if hashes.get(row["task"], row["questions"]) == row["questions"]]
        runs = [] if config.train.dry_run else [(PRETRAINED, 0)]
        for condition, seed in runs + [(condition, seed) for seed in range(config.seeds) for condition in texts]:
            done = {row["task"] for row in rows if (row["condition"], row["seed"]) == (condition, seed)}
            if not (tasks := [task for task in hashes if task not in done]):
                continue
            print(f"\n{spec.base_name}, {condition}" + f", seed {seed}" * (condition != PRETRAINED), flush=True)
            job = _train(config, base, texts[condition], folder, condition, seed) if condition in texts else None
            if config.train.dry_run:
                return root
            model = ModelSettings(path=str(job / MODEL)) if job else base
            scores = _accuracies(model, tasks, folder / _TASKS, config.limit)
            metadata = {"model": spec.base_name, "condition": condition, "seed": seed}
            rows += [metadata | {"task": task, "questions": hashes[task], "accuracy": scores[task]} for task in tasks]
            write_json(folder / RESULTS, {"rows": rows})
            if job:
                for name in [CHECKPOINTS] if config.keep_models else [CHECKPOINTS, MODEL]:
                    shutil.rmtree(job / name, ignore_errors=True)
    write_text(root / WINS, wins := wins_table(_all_rows(root)))
    print(f"\n{wins}\nThis is in {root / WINS}")
    return root


def _chunks(corpus: str, characters: int) -> list[str]:
    path = Path(corpus).expanduser()
    rows = scan_log(path / CORPUS if path.is_dir() else path)
    if not (texts := [row["text"] for _, row in rows if not row.get("duplicate")]):
        raise UserError(f"{corpus} has no {CORPUS} with text in it; give the folder that jdococr corpus wrote")
    return [text[start:end] for text in texts for start, end in pieces(text, characters)]


def _train(config: StudyConfig, base: ModelSettings, texts: list[str], folder: Path, condition: str, seed: int) -> Path:
    name = condition.replace(" ", "_")
    write_rows(path := folder / _TEXTS / f"{name}.jsonl", ({"input": "", "text": text} for text in texts))
    release_memory()
    out = str(folder / _TRAINING / f"{name}-{seed}")
    return train(TrainConfig(out, None, base, PageSetSettings(name, str(path)), train=config.train, seed=seed))


def _accuracies(model: ModelSettings, tasks: list[str], folder: Path, limit: int | None) -> dict[str, float]:
    import lm_eval
    from lm_eval.models.huggingface import HFLM
    from lm_eval.tasks import TaskManager

    release_memory()
    machine, encoder = Machine.here(), load_encoder(resolve(model))
    weights = load_model(encoder, machine.dtype("auto"), device=machine.device)
    wrapped = HFLM(weights, tokenizer=encoder.tokenizer, batch_size="auto" if machine.gpus else 1)
    manager = TaskManager(include_path=str(folder), include_defaults=False)
    try:
        found = lm_eval.simple_evaluate(
            wrapped, tasks=tasks, limit=limit, task_manager=manager, bootstrap_iters=0, log_samples=False
        )
    except (ConnectionError, FileNotFoundError) as error:
        raise UserError(f"a task's questions did not load ({first_line(error)}); check the network or tasks=") from None
    return {task: float(found["results"][task]["acc,none"]) for task in tasks}


def _all_rows(root: Path) -> list[Row]:
    """Return the results of every model. A model that was studied with two settings is named by its folders."""
    found = {path.parent.name: read_json(path)["rows"] for path in sorted(root.glob(f"*/{RESULTS}"))}
    models = [rows[0]["model"] for rows in found.values() if rows]
    return [
        row | {"model": name} if models.count(row["model"]) > 1 else row for name, rows in found.items() for row in rows
    ]


def wins_table(results: list[Row]) -> str:
    """Tabulate accuracy by model, task and condition, and how often the refined corpus wins."""
    cells: dict[tuple[str, str], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in results:
        cells[row["model"], row["task"]][row["condition"]].append(100 * row["accuracy"])
    complete = {cell: found for cell, found in sorted(cells.items()) if len(found) == len(CONDITIONS)}
    rows = [
        [*cell, *(_mean_and_deviation(found[condition]) for condition in CONDITIONS)]
        for cell, found in complete.items()
    ]
    tally = []
    for other in (RULES, PRETRAINED):
        margins = (round(fmean(found[REFINED]), 1) - round(fmean(found[other]), 1) for found in complete.values())
        counts = Counter((margin > 0) - (margin < 0) for margin in margins)
        tally.append([other, *(str(counts[sign]) for sign in (1, 0, -1))])
    return (
        f"Accuracy in percent: the mean over seeds, with the standard deviation.\n\n"
        f"{table([['Model', 'Task', *CONDITIONS], *rows])}\n\n"
        "Cells in which the refined corpus has the higher mean. A win may be well within the deviation.\n\n"
        f"{table([['Against', 'Wins', 'Ties', 'Losses'], *tally])}\n"
    )


def _mean_and_deviation(values: list[float]) -> str:
    return f"{fmean(values):.1f}" + (f" ± {stdev(values):.1f}" if len(values) > 1 else "")
