"""Measuring `jdococr label` on real PDFs, on real pages with known text, and on PDFs printed from generated pages."""

import re
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import yaml
from rapidfuzz.distance import Levenshtein

from benchmarks.corpus.typeset import printer
from jdococr.label.run import label
from jdococr.label.settings import LabelConfig
from jdococr.metrics.text import normalise
from jdococr.runtime.bundled import CONF
from jdococr.runtime.files import read_log
from jdococr.synth.job import SynthJob
from jdococr.synth.layout.browser import STAGE, layout_script
from jdococr.synth.real.renderer import RealRenderer
from jdococr.synth.settings import Preset, SynthConfig

# This maps each series of test pages to the PDF that it was rendered from, if the test data has that PDF.
_SOURCES = {
    "mhlw_v_000907845": "mhlw_notice_2022_55_vertical",
    "mhlw_h_000603920": "mhlw_circular_2020_pharmacy",
    "mhlw_h_000907836": "mhlw_fee_table_2022_pharmacy",
    "neko_v": "neko_vertical_ruby_p1-40",
}


def real_preset(**changes: object) -> Preset:
    return Preset(**yaml.safe_load((CONF / "preset/real.yaml").read_bytes()) | changes)


def known_texts(data: Path) -> dict[str, str]:
    """Return the test pages' texts, keyed by the id that `label` gives each page."""
    rows = ((*row["id"].rpartition("_p")[::2], row["text"]) for row in read_log(data / "pages/metadata.jsonl"))
    return {f"{_SOURCES[name]}/{int(number)}": text for name, number, text in rows if name in _SOURCES}


def print_pdfs(config: SynthConfig, folder: Path) -> dict[str, str]:
    """Print pages of `preset=real` as one-page PDFs without pictures, and return their labels."""
    job = SynthJob(config)
    renderer, pages = RealRenderer.with_browser(config, job.library), []
    for plan in job.planner.remaining({}):
        rendered = renderer.render(plan, job.composer.compose(plan)[0])
        pages.append((plan.id, rendered.markup, rendered.pixels.shape, rendered.label))
    renderer.screenshot.__self__.close()
    with printer() as page:
        page.goto(STAGE.as_uri())
        for name, markup, (height, width), _ in pages:
            page.evaluate(layout_script(markup))
            size = {"width": f"{width}px", "height": f"{height}px"}
            page.pdf(path=folder / f"{name}.pdf", **size, print_background=True, page_ranges="1")
    return {f"{name}/1": text for name, _, _, text in pages}


def errors_against(known: dict[str, str], pages: Path) -> dict[str, str]:
    """A page on which a chart was painted out no longer has its known text, so it is only counted."""
    rows = [row for row in read_log(pages / "metadata.jsonl") if row["id"] in known]
    kept = {row["id"]: normalise(row["text"]) for row in rows if "painted_out" not in row}
    edits = {page: Levenshtein.distance(text, normalise(known[page])) for page, text in kept.items()}
    characters = sum(len(normalise(known[page])) for page in kept)
    return {
        "Kept": f"{len(rows)} of {len(known)}",
        "Painted": f"{len(rows) - len(kept)}",
        "Wrong characters": f"{sum(edits.values())} of {characters:,}",
        "On pages": " ".join(page for page, count in edits.items() if count),
    }


def measured(data: Path, count: int, folder: Path) -> Iterator[dict[str, str]]:
    started = time.perf_counter()
    real = label(LabelConfig(str(folder / "real"), paths=[str(data / "pdfs")]))
    rows = [*read_log(real / "metadata.jsonl"), *read_log(real / "declined.jsonl")]
    yield {"PDFs": "All", "Pages/s": f"{len(rows) / (time.perf_counter() - started):.1f}"}
    for name in ("mhlw", "neko", "tex", "mlit", "kanpo"):
        counts = Counter(row.get("reason", "kept") for row in rows if re.match(name, row["id"]))
        declined = ", ".join(f"{reason} {number}" for reason, number in counts.most_common() if reason != "kept")
        yield {"PDFs": name, "Kept": f"{counts['kept']} of {counts.total()}", "Left": declined}
    yield {"PDFs": "The test pages", **errors_against(known_texts(data), real)}
    texts = [str(data / "prose" / name) for name in ("aozora", "wikipedia_jsquad/articles.jsonl")]
    known = print_pdfs(
        SynthConfig(paths=texts, pages=count, seed=8, preset=real_preset(max_figures=0)), folder / "pdfs"
    )
    made = label(LabelConfig(str(folder / "made"), paths=[str(folder / "pdfs")]))
    declined = Counter(row["reason"] for row in read_log(made / "declined.jsonl"))
    yield {"PDFs": "Printed from known text", **errors_against(known, made), "Left": str(dict(declined))}
