"""Whole processes, start-up included, on the same pages and cores."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import cv2
import psutil

from benchmarks.synthesis.reference import write_page
from jdococr.runtime.host import cores
from jdococr.synth.elements.page import Figure
from jdococr.synth.job import SynthJob
from jdococr.synth.layout.boxes import bounds_of
from jdococr.synth.layout.browser import Browser
from jdococr.synth.renderer import Renderer, render_figure
from jdococr.synth.settings import SynthConfig

CLEAN = ["preset.scan_share=0", "preset.augraphy_share=0"]


def against_reference(texts: list[str], pages: int, folder: Path) -> Iterator[dict[str, str]]:
    _prepare(texts, pages, folder)
    # Augraphy compiles its loops once for an installation, which is not counted.
    _seconds([[sys.executable, "-m", "benchmarks.synthesis.reference", str(folder), "noise", "0", "4"]])
    for work, noise, keys in (("Rendering", "clean", CLEAN), ("Whole pipeline", "noise", [])):
        ours = {
            n: _seconds([_synth(texts, pages, folder / f"{noise}{n}", f"workers={n}", *keys)]) for n in (cores(), 1)
        }
        reference = [sys.executable, "-m", "benchmarks.synthesis.reference", str(folder), noise]
        theirs = {n: _seconds([[*reference, str(part), str(n)] for part in range(n)]) for n in (1, cores())}
        # Each ratio compares equal numbers of processes.
        for count in sorted(ours):
            speeds = {"jdococr": ours[count], "The paper's method": theirs[count]}
            row = {"Work": work, "Processes": str(count)} | {name: f"{pages / s:.2f}" for name, s in speeds.items()}
            yield row | {"Ours is": f"{theirs[count] / ours[count]:.1f}x"}


def real_against_paper(texts: list[str], pages: int, folder: Path) -> Iterator[dict[str, str]]:
    seconds = {
        name: _seconds([_synth(texts, pages, folder / name, f"preset={name}")]) for name in ("synthjdoc", "real")
    }
    for name, own in seconds.items():
        yield {"Preset": name, "Pages/s": f"{pages / own:.2f}", "Of synthjdoc": f"{seconds['synthjdoc'] / own:.2f}"}


def growth(texts: list[str], pages: int, folder: Path) -> Iterator[dict[str, str]]:
    """Memory is the peak of all the job's processes together, with shared pages counted once."""
    for count in (pages, 10 * pages):
        started, peak, own = time.monotonic(), 0, 0
        job = psutil.Popen(_synth(texts, count, folder / str(count)), stdout=subprocess.DEVNULL)
        while job.poll() is None:
            sizes = list(map(_memory, [job, *job.children(recursive=True)]))
            peak, own = max(peak, sum(sizes)), max(own, sizes[0])
            time.sleep(2)
        speed = count / (time.monotonic() - started)
        assert job.returncode == 0
        yield {
            "Pages": f"{count:,}",
            "Pages/s": f"{speed:.1f}",
            "Peak GB": f"{peak / 1e9:.2f}",
            "Main process": f"{own / 1e9:.2f}",
        }


def _prepare(texts: list[str], pages: int, folder: Path) -> None:
    """The reference is given its HTML and pictures ready made, and checks nothing."""
    job, browser, listed = SynthJob(SynthConfig(paths=texts, pages=pages)), Browser(None), []
    renderer = Renderer(job.config.preset, job.library, "png", browser.screenshot)
    for plan in job.planner.remaining({}):
        page = renderer.render(plan, job.composer.compose(plan)[0])
        figures = [block for block in page.markup.elements.blocks if isinstance(block, Figure)]
        pictures = [folder / f"{plan.id}-{number}.png" for number in range(len(figures))]
        for figure, path, (x0, y0, x1, y1) in zip(figures, pictures, bounds_of(page.boxes.figure_corners), strict=True):
            cv2.imwrite(str(path), render_figure(figure, int(x1 - x0), int(y1 - y0)))
        write_page(folder / f"{plan.id}.html", page.markup, pictures)
        listed.append({"id": plan.id, "noise": plan.noise})
    browser.close()
    (folder / "pages.json").write_text(json.dumps(listed))


def _synth(texts: list[str], pages: int, out: Path, *keys: str) -> list[str]:
    return [sys.executable, "-m", "jdococr.synth", *texts, f"pages={pages}", f"out={out}", *keys]


def _seconds(commands: list[list[str]]) -> float:
    started = time.monotonic()
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
    assert not any([process.wait() for process in processes])  # noqa: C419
    return time.monotonic() - started


def _memory(process: psutil.Process) -> int:
    try:
        return process.memory_full_info().pss
    except psutil.Error:
        return 0
