"""Whole processes, start-up included, on the same pages, weights and cores."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

from benchmarks.shapes import Scale, published_encoder
from benchmarks.workload import TOKENS_PER_CHARACTER, draw_page, kana, log_normal_sizes, write_model
from jdococr.models.settings import MAX_NEW_TOKENS
from tests.pdfs import write_pdf

# The paper's prompt, in Qwen's tokens.
_PROMPT_TOKENS = 32
SYSTEMS = {
    "ours": "jdococr",
    "periodic": "jdococr, with loops that repeat exactly",
    "fixed": "Fixed batches of `generate`",
    "reference": "The paper's method",
}


def prepare(name: str, scale: Scale, count: int, folder: Path, looping: bool) -> None:
    """Answers are as long as JSSODa's texts. With `looping`, every tenth page runs to the token limit instead."""
    encoder = published_encoder(name, scale, kana(max(1, _PROMPT_TOKENS // scale.width)))
    encoder.spec.save(write_model(folder / "model", encoder), "nothing")
    for seed in range(10):
        draw_page(seed, scale.width**0.5).save(folder / f"{seed}.png", compress_level=3)
    lengths = (log_normal_sizes(count) * TOKENS_PER_CHARACTER).tolist()
    pages = []
    for number, length in enumerate(lengths):
        loops = looping and number % 10 == 5
        tokens = round((MAX_NEW_TOKENS if loops else length) / scale.width)
        pages.append({"id": number, "file": f"{number % 10}.png", "tokens": tokens, "loops": loops})
    (folder / "pages.json").write_text(json.dumps(pages))


def against_reference(
    name: str, scale: Scale, count: int, folder: Path, systems: Sequence[str], looping: bool
) -> Iterator[dict[str, str]]:
    prepare(name, scale, count, folder, looping)
    batch, seconds, tokens = 64, {}, {}
    for system in dict.fromkeys(["ours", *systems]):
        started = time.monotonic()
        subprocess.run(
            [sys.executable, "-m", "benchmarks.reading.decoders", folder, system, str(count), str(batch)], check=True
        )
        seconds[system], result = time.monotonic() - started, json.loads((folder / f"{system}.json").read_text())
        tokens[system] = result["tokens"]
        yield {
            "System": SYSTEMS[system],
            "Seconds": f"{seconds[system]:.0f}",
            "Of which start-up": f"{seconds[system] - result['seconds']:.0f}",
            "Ours is": f"{seconds[system] / seconds['ours']:.1f}x",
            "Same tokens": f"{sum(tokens[system][page] == own for page, own in tokens['ours'].items())} of {count}",
        }


def growth(count: int, folder: Path) -> Iterator[dict[str, str]]:
    """`jdococr ocr` on one A4 PDF, with the tiny model."""
    for pages in (count, 10 * count):
        pdf = write_pdf(folder / f"{pages}.pdf", [f"第{n}頁" * 30 for n in range(pages)], size=(595, 842))
        words = (
            "model.size=tiny",
            "decode=paper",
            "decode.max_new_tokens=32",
            "engine.batch_size=8",
            f"out={folder / str(pages)}",
        )
        started, peak = time.monotonic(), 0
        job = psutil.Popen([sys.executable, "-m", "jdococr.ocr", pdf, *words], stdout=subprocess.DEVNULL)
        while job.poll() is None:
            peak = max(peak, job.memory_info().rss)
            time.sleep(0.1)
        assert job.returncode == 0
        yield {"Pages": str(pages), "Seconds": f"{time.monotonic() - started:.0f}", "Peak GB": f"{peak / 1e9:.2f}"}
