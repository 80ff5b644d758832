"""The leaderboard in `eval/`: Tesseract on a page set that says which pages are vertical.

python -m benchmarks.tesseract PAGES
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from jdococr.pages.page import Page
from jdococr.pages.sets import PageSetSettings, open_page_set
from jdococr.report.run import CSV, JSON, MARKDOWN, report
from jdococr.report.settings import ReportConfig
from jdococr.runtime.bundled import PUBLISHED
from jdococr.runtime.host import cores
from jdococr.score.run import score
from jdococr.score.settings import ScoreConfig

# The language and page segmentation mode, for vertical pages and for the rest.
SYSTEMS = {
    "tesseract-direction-given": (("jpn_vert", "5"), ("jpn", "6")),
    "tesseract-automatic": (("jpn+jpn_vert", "3"),) * 2,
}


def _read(folder: Path, page: Page) -> None:
    language, mode = SYSTEMS[folder.name][not page.metadata["is_vertical"]]
    command = ["tesseract", str(page.image), str(folder / page.id), "-l", language, "--psm", mode]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"OMP_THREAD_LIMIT": "1"})


def main(path: str, scratch: Path) -> None:
    pages = open_page_set(PageSetSettings(path=path), "test").pages
    for name in SYSTEMS:
        (scratch / name).mkdir(parents=True)
        started = time.monotonic()
        with ThreadPoolExecutor(cores()) as threads:
            list(threads.map(partial(_read, scratch / name), pages))
        speed = len(pages) / (time.monotonic() - started)
        score(ScoreConfig(str(scratch / "runs" / name), paths=[str(scratch / name)], refs=path, pages_per_s=speed))
    board = report(ReportConfig(str(scratch / "board"), paths=[str(scratch / "runs")], published=False))
    for name in (MARKDOWN, CSV, JSON):  # the HTML report holds the pages' text
        shutil.copy(board / name, PUBLISHED.parent / name)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
