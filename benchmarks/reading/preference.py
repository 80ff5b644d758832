"""Preference tuning on the small model that loops, beside plain training on the very same pages."""

import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.reading.looping import LIMIT, write_pages
from jdococr.eval.run import evaluate
from jdococr.eval.settings import EvalConfig
from jdococr.inference.settings import DecodeSettings, EngineSettings
from jdococr.models.settings import ModelSettings
from jdococr.pages.pairs import PAIRS
from jdococr.pages.sets import PageSetSettings
from jdococr.runtime.files import read_json, read_log, write_rows
from jdococr.train.run import train
from jdococr.train.settings import PreferenceSettings, TrainConfig, TrainSettings

_MINED_PAGES, _UNSEEN_PAGES, _SEEDS = 2000, 1000, (0, 1, 2)
# A tenth of the rate that the model was trained at, as in recipes/better.
_LR = 1e-4


def tuned(model: Path, folder: Path) -> Iterator[dict[str, str]]:
    write_pages(folder / "own", _MINED_PAGES, random.Random(2), faulty=False)
    write_pages(folder / "unseen", _UNSEEN_PAGES, random.Random(3), faulty=False)

    def read(weights: Path, pages: str, out: str) -> Path:
        source, engine = PageSetSettings(path=str(folder / pages)), EngineSettings(precision="fp32")
        which, decode = ModelSettings(path=str(weights)), DecodeSettings(max_new_tokens=LIMIT)
        return evaluate(EvalConfig(str(folder / out), None, which, source, decode, engine, pairs=pages == "own"))

    pairs = read(model, "own", "mined") / PAIRS
    looped = [{"file_name": f"{row['id']}.png", "text": row["chosen"]} for row in read_log(pairs)]
    write_rows(folder / "own/looped.jsonl", looped)
    yield _row(f"None; {len(looped)} of {_MINED_PAGES:,} pages gave pairs", [read(model, "unseen", "before")])
    ways = {
        "DPO and the label (the default)": ("own", PreferenceSettings(str(pairs))),
        "DPO alone": ("own", PreferenceSettings(str(pairs), label_weight=0)),
        "The same pages' labels alone": ("own/looped.jsonl", PreferenceSettings()),
    }
    for way, (name, (pages, wish)) in enumerate(ways.items()):
        settings = TrainSettings(epochs=wish.epochs, lr=_LR, precision="fp32", processes=1)
        data, runs = PageSetSettings(path=str(folder / pages)), []
        for seed in _SEEDS:
            start, out = ModelSettings(path=str(model)), str(folder / f"tuned-{way}-{seed}")
            job = train(TrainConfig(out, None, start, data, train=settings, preference=wish, seed=seed))
            runs.append(read(job / "model", "unseen", f"after-{way}-{seed}"))
        yield _row(name, runs)


def _row(name: str, runs: list[Path]) -> dict[str, str]:
    scores = [read_json(run / "scores.json") for run in runs]
    return {
        "Tuning": name,
        "Pages that loop, %": ", ".join(f"{100 * one['loop_rate']:.1f}" for one in scores),
        "Raw CER": ", ".join(f"{one['raw']['cer']:.1f}" for one in scores),
        "Repetition removed": ", ".join(f"{one['repetition_removed']['cer']:.1f}" for one in scores),
    }
