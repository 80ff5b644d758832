"""The leaderboard in `eval/`: the built-in reader, RapidOCR and Tesseract on the real pages of the test data.

What the other engines have read is kept in the working folder, so a second run reads only with ours.
"""

import argparse
import json
import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.peers import python_of
from benchmarks.reader import rapid
from benchmarks.reader.sets import real_sets
from jdococr.eval.run import evaluate
from jdococr.eval.settings import EvalConfig
from jdococr.inference.settings import EngineSettings
from jdococr.layout.boxes import Box
from jdococr.layout.page import Line, median_size
from jdococr.layout.reading_order import in_reading_order
from jdococr.pages.page import Page
from jdococr.pages.sets import PageSetSettings, open_page_set
from jdococr.report.run import CSV, JSON, MARKDOWN, report
from jdococr.report.settings import ReportConfig
from jdococr.runtime.bundled import PUBLISHED
from jdococr.runtime.host import cores
from jdococr.score.run import score
from jdococr.score.settings import ScoreConfig

# The language and page segmentation mode, for vertical pages and for the rest.
TESSERACT = {
    "tesseract-direction-given": (("jpn_vert", "5"), ("jpn", "6")),
    "tesseract-automatic": (("jpn+jpn_vert", "3"),) * 2,
}


def _tesseract(folder: Path, page: Page) -> None:
    language, mode = TESSERACT[folder.name][not page.metadata["is_vertical"]]
    command = ["tesseract", str(page.image), str(folder / page.id), "-l", language, "--psm", mode]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"OMP_THREAD_LIMIT": "1"})


def _in_order(found: list) -> str:
    """RapidOCR has no vertical reading order, so its lines get ours. Small lines that are mostly kana are ruby."""
    lines = []
    for text, corners in found:
        box = Box(*np.min(corners, 0).tolist(), *np.max(corners, 0).tolist())
        size = min(box.width, box.height)
        # Its boxes have a margin, which would close the gaps between lines and tiers.
        lines += [Line(text, box.expanded(-0.15 * size), 0.7 * size, box.height > box.width)] * bool(text.strip())
    body = median_size(line for line in lines if not _is_kana(line.text))
    kept = [line for line in lines if line.size > 0.72 * body or (line.size > 0.6 * body and not _is_kana(line.text))]
    return "\n".join(line.text for line in in_reading_order(kept))


def _is_kana(text: str) -> bool:
    return 2 * sum("一" <= character <= "鿿" for character in text) < len(text) / 4


def _read_by(name: str, pages: list[Page], folder: Path, peer: Path) -> float:
    """Write a text file for each page, and return the pages read in a second."""
    if not (speed := folder.with_suffix(".speed")).exists():
        folder.mkdir(parents=True, exist_ok=True)
        started = time.monotonic()
        if name in TESSERACT:
            with ThreadPoolExecutor(cores()) as threads:
                list(threads.map(partial(_tesseract, folder), pages))
        else:
            (raw := folder.with_suffix(".lines")).mkdir(exist_ok=True)
            subprocess.run([peer, "-P", rapid.__file__, raw, *(str(page.image) for page in pages)], check=True)
        speed.write_text(str(len(pages) / (time.monotonic() - started)))
    for file in folder.with_suffix(".lines").glob("*.json"):
        (folder / f"{file.stem}.txt").write_text(_in_order(json.loads(file.read_text())))
    return float(speed.read_text())


def main(data: Path, work: Path, peer: Path) -> None:
    shutil.rmtree(runs := work / "runs", ignore_errors=True)
    for name, path in real_sets(data, work).items():
        benchmark = PageSetSettings(path=str(path))
        pages = open_page_set(benchmark, "test").pages
        for system in ("rapidocr", *TESSERACT):
            speed = _read_by(system, pages, texts := work / "texts" / name / system, peer)
            score(ScoreConfig(str(runs / name / system), paths=[str(texts)], refs=str(path), pages_per_s=speed))
        evaluate(EvalConfig(str(runs / name / "builtin"), benchmark=benchmark, engine=EngineSettings("builtin")))
    board = report(ReportConfig(str(work / "board"), paths=[str(runs)], published=False))
    for name in (MARKDOWN, CSV, JSON):  # The HTML report holds the pages' text, so it is not committed.
        shutil.copy(board / name, PUBLISHED.parent / name)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.leaderboard", description=__doc__)
    parser.add_argument("data", type=Path, help="the test data")
    parser.add_argument("--work", type=Path, default=Path("runs/leaderboard"))
    parser.add_argument("--peer", type=Path, help="a Python that has rapidocr; the default installs one")
    given = parser.parse_args()
    main(given.data, given.work, given.peer or python_of("rapidocr"))
