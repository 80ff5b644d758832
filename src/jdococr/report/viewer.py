"""What the page viewer loads, a few pages at a time, so that a report of any size opens at once."""

import json
import logging
import os
from pathlib import Path
from urllib.parse import quote

import numpy as np
from rapidfuzz.distance import Levenshtein

from jdococr.errors import UserError
from jdococr.metrics.rules import RULES
from jdococr.metrics.scores import REFERENCES
from jdococr.pages.images import preview
from jdococr.pages.page import Page, id_key
from jdococr.pages.predictions import ERROR, PREDICTIONS
from jdococr.pages.sets import PageSetSettings, open_page_set
from jdococr.report.board import Run, Section
from jdococr.runtime.bulk import each
from jdococr.runtime.files import read_json, read_rows
from jdococr.runtime.html import write_data

_PAGES_PER_FILE = 8
# Browsers can show these formats without conversion.
_SHOWN = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp")
log = logging.getLogger(__name__)


def write_viewer(section: Section, folder: Path, max_images: int) -> None:
    """Write the viewer's index, and its pages in files of a few pages each."""
    runs, rule = section.detailed, RULES[section.runs[0].row["rule"]]
    pages, cers = runs[0].pages, np.array([run.cers for run in runs])
    folder.mkdir()
    images = _images(runs, np.argsort(-cers.max(axis=0), kind="stable")[:max_images].tolist(), folder)
    listing = {
        "runs": [run.row["run"] for run in runs],
        "baseline": next(index for index, run in enumerate(runs) if run is section.baseline),
        "ids": [page["id"] for page in pages],
        "cers": cers.round(2).tolist(),
        "perFile": _PAGES_PER_FILE,
    }
    write_data(folder / "index.js", listing)
    predictions = [_predictions(run) for run in runs]
    for start in range(0, len(pages), _PAGES_PER_FILE):
        cards = []
        for index, page in enumerate(pages[start : start + _PAGES_PER_FILE], start):
            truth = rule.reference(page["reference"])
            texts = (rule.normalise(by_id.get(id_key(page["id"]), "")) for by_id in predictions)
            readings = [
                {"marked": _marked(truth, text), "kinds": run.pages[index]["kinds"]}
                for run, text in zip(runs, texts, strict=True)
            ]
            vertical = page["facts"].get("is_vertical", runs[0].row["benchmark"] == "vjroda")
            cards.append(
                {"reference": page["reference"], "vertical": vertical, "image": images.get(index), "readings": readings}
            )
        write_data(folder / f"{start // _PAGES_PER_FILE}.js", cards)


def _marked(truth: str, text: str) -> list[object]:
    """Return the diff: a string where the texts agree, and a pair of reference and prediction where they differ."""
    edits = Levenshtein.opcodes(truth, text, score_hint=64).as_list()
    return [text[at:to] if tag == "equal" else [truth[start:end], text[at:to]] for tag, start, end, at, to in edits]


def _predictions(run: Run) -> dict[str, str]:
    rows = (row for _, row in read_rows(run.folder / PREDICTIONS))
    return {id_key(str(row["id"])): row["pred"] for row in rows if row.get("finish") != ERROR}


def _images(runs: list[Run], worst: list[int], folder: Path) -> dict[int, str]:
    """Return each page's image URL. The worst pages are copied in as previews, and the others are linked."""
    found = _pages_with_images(runs) if worst else {}
    pages = {index: page for index, row in enumerate(runs[0].pages) if (page := found.get(id_key(row["id"])))}
    files = {index: page.image for index, page in pages.items() if isinstance(page.image, Path)}
    # The links are relative, so that a report that is shared does not show the user's folders.
    links = {index: os.path.relpath(file.resolve(), folder.resolve()) for index, file in files.items()}
    images = {index: quote(os.fsencode(link)) for index, link in links.items() if link.lower().endswith(_SHOWN)}

    def copy(index: int) -> None:
        preview(pages[index]).save(folder / f"{index}.jpg", quality=85)

    for index, error in each(copy, [index for index in worst if index in pages], 4):
        images |= {} if error else {index: f"{index}.jpg"}
    return images


def _pages_with_images(runs: list[Run]) -> dict[str, Page]:
    files = (run.folder / REFERENCES for run in runs if (run.folder / REFERENCES).exists())
    for source in {json.dumps(source): source for source in map(read_json, files)}.values():
        try:
            settings = PageSetSettings(path=source["path"], split=source["split"], revision=source["revision"])
            if pages := {
                id_key(page.id): page for page in open_page_set(settings, "test", strict=False).pages if page.image
            }:
                return pages
        except UserError as error:
            log.warning("The viewer has no images from there: %s", error)
    return {}
