"""What the page viewer loads, a few pages at a time, so that a report of any size opens at once."""

import json
import logging
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

from jdococr.errors import UserError
from jdococr.metrics.rules import RULES
from jdococr.metrics.scores import REFERENCES
from jdococr.pages.images import preview
from jdococr.pages.page import Page, id_key
from jdococr.pages.predictions import PREDICTIONS
from jdococr.pages.sets import PageSetSettings, open_page_set
from jdococr.report.board import Run, Section
from jdococr.runtime.bulk import each
from jdococr.runtime.files import Row, read_json, read_rows

_PAGES_PER_FILE = 8
# Browsers show these as they are.
_SHOWN = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp")
log = logging.getLogger(__name__)


def write_viewer(section: Section, folder: Path, most_images: int) -> None:
    """A page opened from disk may load a script, though it may not fetch JSON."""
    runs, rule = section.detailed, RULES[section.runs[0].row["rule"]]
    pages, cers = runs[0].pages, np.array([run.cers for run in runs])
    folder.mkdir()
    images = _images(runs, np.argsort(-cers.max(axis=0), kind="stable")[:most_images].tolist(), folder)
    listing = {
        "runs": [run.row["run"] for run in runs],
        "baseline": next(place for place, run in enumerate(runs) if run is section.baseline),
        "ids": [page["id"] for page in pages],
        "cers": cers.round(2).tolist(),
        "perFile": _PAGES_PER_FILE,
    }
    _script(folder / "index.js", listing)
    predictions = [_predictions(run) for run in runs]
    for start in range(0, len(pages), _PAGES_PER_FILE):
        cards = []
        for place, page in enumerate(pages[start : start + _PAGES_PER_FILE], start):
            truth = rule.reference(page["reference"])
            texts = (rule.normalise(own.get(id_key(page["id"]), "")) for own in predictions)
            readings = [
                {"marked": _marked(truth, text), "kinds": run.pages[place]["kinds"]}
                for run, text in zip(runs, texts, strict=True)
            ]
            vertical = page["facts"].get("is_vertical", runs[0].row["benchmark"] == "vjroda")
            cards.append(
                {"reference": page["reference"], "vertical": vertical, "image": images.get(place), "readings": readings}
            )
        _script(folder / f"{start // _PAGES_PER_FILE}.js", cards)


def _marked(truth: str, text: str) -> list[object]:
    """What agrees as it stands, and each difference as the reference's text and the prediction's."""
    edits = Levenshtein.opcodes(truth, text, score_hint=64).as_list()
    return [text[at:to] if tag == "equal" else [truth[start:end], text[at:to]] for tag, start, end, at, to in edits]


def _predictions(run: Run) -> dict[str, str]:
    rows = (row for _, row in read_rows(run.folder / PREDICTIONS))
    return {id_key(str(row["id"])): row["pred"] for row in rows if row.get("finish") != "error"}


def _images(runs: list[Run], worst: list[int], folder: Path) -> dict[int, str]:
    """The worst pages are copied in, small. The others are linked where they lie."""
    found = _pages_with_images(runs) if worst else {}
    pages = {place: page for place, row in enumerate(runs[0].pages) if (page := found.get(id_key(row["id"])))}
    files = {place: page.image for place, page in pages.items() if isinstance(page.image, Path)}
    images = {place: file.absolute().as_uri() for place, file in files.items() if file.suffix.lower() in _SHOWN}

    def copy(place: int) -> None:
        preview(pages[place]).save(folder / f"{place}.jpg", quality=85)

    for place, error in each(copy, [place for place in worst if place in pages], 4):
        images |= {} if error else {place: f"{place}.jpg"}
    return images


def _pages_with_images(runs: list[Run]) -> dict[str, Page]:
    files = (run.folder / REFERENCES for run in runs if (run.folder / REFERENCES).exists())
    for source in {json.dumps(source): source for source in map(read_json, files)}.values():
        try:
            settings = PageSetSettings(path=source["path"], split=source["split"], revision=source["revision"])
            if pages := {id_key(page.id): page for page in open_page_set(settings, "test").pages if page.image}:
                return pages
        except UserError as error:
            log.warning("The viewer has no images from there: %s", error)
    return {}


def _script(path: Path, data: Row | list[Row]) -> None:
    text = json.dumps(data, ensure_ascii=False, separators=(",", ":"))
    path.write_text(f"loaded({text});\n", "utf-8", "backslashreplace")
