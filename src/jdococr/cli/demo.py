"""`jdococr demo`: the real `eval`, `train` and `report`, on a model and pages small enough for a laptop.

It ends with the built-in reader, on a full page.
"""

from pathlib import Path

import torch
from rapidfuzz.distance import Levenshtein

from jdococr.cli.demo_pages import draw_page_set, full_page
from jdococr.cli.demo_settings import DemoConfig
from jdococr.eval.run import evaluate
from jdococr.eval.settings import EvalConfig
from jdococr.inference.settings import DecodeSettings, EngineSettings
from jdococr.metrics.text import normalise
from jdococr.models.settings import ModelSettings
from jdococr.pages.sets import PageSetSettings
from jdococr.pages.writer import METADATA
from jdococr.reader.page import read_page
from jdococr.reader.text import page_text
from jdococr.report.run import report
from jdococr.report.settings import ReportConfig
from jdococr.runtime.files import atomic_file
from jdococr.runtime.outputs import JobRecord
from jdococr.train.export import MODEL
from jdococr.train.run import train
from jdococr.train.settings import TrainConfig, TrainSettings

_PAGES_PER_STEP = 16
_OUTPUTS = ("pages", "untuned", "train", "tuned", "report")
_FULL_PAGE = "full_page.png"
_DISCLAIMER = (
    "This is a toy-sized run of the real code: a Qwen3-VL of a million parameters and random weights learns to read "
    "a few lines of hiragana in one font. It will read nothing else, and its scores say nothing about real documents."
)


def demo(config: DemoConfig) -> Path:
    record = JobRecord("demo", "demo", {"seed": config.seed, "steps": config.steps, "test_pages": config.test_pages})
    folder = record.folder(config)
    pages, untuned, training, tuned, board = (folder / name for name in _OUTPUTS)
    # A second thread does not speed up matrices this small, and on a busy machine it slows them down a lot.
    torch.set_num_threads(1)

    def score(model: ModelSettings, out: Path) -> None:
        benchmark = PageSetSettings("demo", str(pages / "test"))
        decode, engine = DecodeSettings(max_new_tokens=24), EngineSettings(batch_size=50, precision="fp32")
        evaluate(EvalConfig(str(out), None, model, benchmark, decode, engine, config.seed))

    with record.resume(folder, _OUTPUTS):
        print(f"{_DISCLAIMER}\n\n1/6 Drawing vertical pages of random text in {pages}", flush=True)
        if not (pages / "test" / METADATA).exists():
            draw_page_set(pages, config.steps * _PAGES_PER_STEP, config.test_pages, config.seed)

        print("\n2/6 Scoring the untuned model", flush=True)
        tiny = ModelSettings("qwen3vl", size="tiny", prompt="")
        score(tiny, untuned)

        print("\n3/6 Training", flush=True)
        settings = TrainSettings(
            pages_per_step=_PAGES_PER_STEP, lr=1e-3, shuffle=False, precision="fp32", processes=1, workers=1
        )
        data = PageSetSettings("demo", str(pages / "train"))
        train(TrainConfig(str(training), None, tiny, data, train=settings, seed=config.seed))

        print("\n4/6 Scoring the tuned model on pages it has not seen", flush=True)
        score(ModelSettings(path=str(training / MODEL)), tuned)

        print("\n5/6 Ranking the two", flush=True)
        report(ReportConfig(str(board), None, [str(untuned), str(tuned)], published=False))
        print(f"\n{_DISCLAIMER}")

        print("\n6/6 Reading a full page with the built-in reader, which is no toy", flush=True)
        _read_full_page(folder / _FULL_PAGE)
    return folder


def _read_full_page(path: Path) -> None:
    image, label = full_page()
    with atomic_file(path) as file:
        image.save(file, "PNG")
    text = page_text(read_page(image).layout)
    errors = Levenshtein.distance(normalise(text), truth := normalise(label))
    print(
        f"{text}\n\nThat is {path}, with {errors} errors in {len(truth)} characters. For your own: jdococr ocr scans/"
    )
