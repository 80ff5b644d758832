"""The demo's tiny Qwen3-VL, trained on the same pages with and without trimming, and scored on unseen ones.

A model this small learns nothing unless its first pages have one character on each image token. So each seed has a
short warm-up on such pages, and both of its models go on from there. Their pages have margins and gaps of any number
of pixels, so neither the plain page nor the trimmed one lies on the grid of tokens.
"""

import contextlib
import io
import random
from collections.abc import Iterator
from pathlib import Path
from statistics import mean

import torch
from PIL import Image

from jdococr.cli.demo_pages import KANA, draw
from jdococr.eval.run import evaluate
from jdococr.eval.settings import EvalConfig
from jdococr.inference.settings import DecodeSettings, EngineSettings
from jdococr.metrics.scores import SCORES
from jdococr.models.settings import ModelSettings
from jdococr.pages.predictions import PREDICTIONS
from jdococr.pages.sets import PageSetSettings
from jdococr.runtime.files import read_json, read_log, write_rows
from jdococr.train.export import MODEL
from jdococr.train.run import train
from jdococr.train.settings import TrainConfig, TrainSettings

_SEEDS = range(3)
_STEPS, _WARM_UP_STEPS, _PAGES_PER_STEP, _TEST_PAGES = 900, 400, 16, 300
_ALPHABET, _MAX_SIDE = KANA[:10], 3
_MAX_MARGIN_PX, _MAX_GAP_PX = 56, 24


def with_and_without(data: Path | None, count: int | None, folder: Path) -> Iterator[dict[str, str]]:
    """Compare the two models for each seed. `count` is the number of steps after the warm-up."""
    torch.set_num_threads(1)
    results: dict[bool, list[list[float]]] = {False: [], True: []}
    for seed in _SEEDS:
        rng, root = random.Random(seed), folder / f"seed{seed}"
        first = _write(root / "first", _WARM_UP_STEPS * _PAGES_PER_STEP, rng, growing=0.6, loosening=None)
        pages = _write(root / "pages", (count or _STEPS) * _PAGES_PER_STEP, rng, growing=0, loosening=0.3)
        unseen = _write(root / "unseen", _TEST_PAGES, rng, growing=0, loosening=0)
        start = _train(ModelSettings("qwen3vl", size="tiny", prompt=""), first, root / "start", seed)
        for trim, rows in results.items():
            model = _train(ModelSettings(path=start, trim=trim), pages, root / f"trim-{trim}", seed)
            rows.append([number for read_trimmed in (False, True) for number in _score(model, unseen, read_trimmed)])
            yield _row(trim, str(seed), rows[-1])
    for trim, rows in results.items():
        yield _row(trim, "mean", [mean(column) for column in zip(*rows, strict=True)])


def _row(trim: bool, seed: str, numbers: list[float]) -> dict[str, str]:
    names = ("CER, plain pages", "Prompt tokens, plain", "CER, trimmed pages", "Prompt tokens, trimmed")
    measured = {name: f"{number:.1f}" for name, number in zip(names, numbers, strict=True)}
    return {"Trained": "with trimming" if trim else "without", "Seed": seed, **measured}


def _write(folder: Path, count: int, rng: random.Random, growing: float, loosening: float | None) -> Path:
    """Write a page set. Text grows over its first `growing` share, and margins and gaps over its `loosening` share."""
    folder.mkdir(parents=True)
    rows = []
    for index in range(count):
        largest = min(_MAX_SIDE, 1 + int(_MAX_SIDE * index / (count * growing))) if growing else _MAX_SIDE
        line_count, length = (rng.randint(1 if growing else 2, largest) for _ in range(2))
        lines = ["".join(rng.choices(_ALPHABET, k=length)) for _ in range(line_count)]
        looseness = 0 if loosening is None else min(1, index / (count * loosening)) if loosening else 1
        _page(lines, looseness, rng).save(folder / f"{index}.png", compress_level=1)
        rows.append({"file_name": f"{index}.png", "text": "".join(lines)})
    write_rows(folder / "metadata.jsonl", rows)
    return folder


def _page(lines: list[str], looseness: float, rng: random.Random) -> Image.Image:
    """Draw a page whose sides are whole numbers of tokens, so that the processor does not resize it."""
    columns = [draw([line]) for line in reversed(lines)]
    left, top, right, bottom = (round(looseness * rng.uniform(0, _MAX_MARGIN_PX)) for _ in range(4))
    cell_px, gap = columns[0].width, round(looseness * rng.uniform(0, _MAX_GAP_PX))
    sides = left + len(lines) * (cell_px + gap) - gap + right, top + columns[0].height + bottom
    page = Image.new("L", [-(-side // cell_px) * cell_px for side in sides], "white")
    for index, column in enumerate(columns):
        page.paste(column, (left + index * (cell_px + gap), top))
    return page


def _train(model: ModelSettings, pages: Path, out: Path, seed: int) -> str:
    settings = TrainSettings(pages_per_step=_PAGES_PER_STEP, lr=1e-3, shuffle=False, precision="fp32", processes=1)
    with contextlib.redirect_stdout(io.StringIO()):
        train(TrainConfig(str(out), None, model, PageSetSettings(path=str(pages)), train=settings, seed=seed))
    return str(out / MODEL)


def _score(model: str, pages: Path, trim: bool) -> tuple[float, float]:
    """Return the CER and the mean number of prompt tokens."""
    decode, engine = DecodeSettings("paper", max_new_tokens=16), EngineSettings(batch_size=50, precision="fp32")
    settings, benchmark = ModelSettings(path=model, trim=trim), PageSetSettings(path=str(pages))
    with contextlib.redirect_stdout(io.StringIO()):
        run = evaluate(EvalConfig(f"{model}-read-{trim}", None, settings, benchmark, decode, engine))
    return read_json(run / SCORES)["raw"]["cer"], mean(row["prompt_tokens"] for row in read_log(run / PREDICTIONS))
