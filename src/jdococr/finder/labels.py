"""Labelled pages from COCO files, Pascal VOC files and `synth`'s page sets."""

import json
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from xml.etree import ElementTree

from jdococr.errors import UserError, and_more, first_line, require_choice
from jdococr.pages.figures import ANY_FIGURE, MEANINGS, NO_FIGURE, Mark, meaning_of
from jdococr.pages.folders import Folder
from jdococr.pages.images import picture_at
from jdococr.pages.page import Page, loose_key
from jdococr.pages.writer import METADATA
from jdococr.runtime.files import read_log, read_rows, read_text
from jdococr.synth.output.store import BOXES

_Area = tuple[str, Sequence[float]]


@dataclass(frozen=True)
class Labelled:
    page: Page
    marks: tuple[Mark, ...]


def read_labels(paths: Sequence[str], classes: Sequence[str]) -> list[Labelled]:
    """Prints what each label was taken to mean."""
    given = {}
    for pair in classes:
        label, _, meaning = pair.rpartition(":")
        require_choice("classes", meaning.casefold(), [*MEANINGS, NO_FIGURE])
        given[_plain(label)] = meaning.casefold()
    pages = [page for path in paths for page in _pages(Path(path).expanduser())]
    counts = Counter(label for _, areas in pages for label, _ in areas)
    if unused := given.keys() - set(map(_plain, counts)):
        raise UserError(
            f"classes= names '{min(unused)}', and the labels are {and_more(sorted(counts), 12)}; correct it"
        )
    meanings = {label: given.get(_plain(label)) or meaning_of(label) for label in counts}
    if paths and set(meanings.values()) <= {NO_FIGURE, "artifact"}:
        raise UserError(
            f"{paths[0]}: none of the labels ({and_more(sorted(counts), 12)}) is known to be a figure; "
            "say which are, as in classes=図版:illustration"
        )
    for label, count in counts.most_common():
        print(f"{label}: {count:,} boxes, taken as {meanings[label]}")

    def marks(areas: list[_Area]) -> Iterator[Mark]:
        for label, (x0, y0, x1, y1) in areas:
            if meanings[label] != NO_FIGURE and x0 != x1 and y0 != y1:
                yield Mark((min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)), MEANINGS[meanings[label]][0])

    return [Labelled(picture_at(image), tuple(marks(areas))) for image, areas in pages]


def _plain(label: str) -> str:
    return loose_key(label).strip()


def _pages(path: Path) -> list[tuple[Path, list[_Area]]]:
    if not path.exists():
        raise UserError(f"{path}: there is no such folder or file; check the path")
    files = [path / name for name in Folder(path).names] if path.is_dir() else [path]
    found = []
    for file in files:
        read = _synth if file.name == BOXES else {".json": _coco, ".xml": _voc}.get(file.suffix.lower())
        try:
            found += list(read(file)) if read else []
        except (KeyError, TypeError, ValueError, AttributeError, ElementTree.ParseError) as error:
            raise UserError(
                f"{file}: this is not COCO or Pascal VOC ({first_line(error)}); repair or move it"
            ) from None
    for image, areas in found:
        if not all(math.isfinite(side) for _, box in areas for side in box):
            raise UserError(f"{path}: a box of {image.name} is not four numbers; correct it")
    if not found:
        raise UserError(f"{path}: there are no labels here; give COCO JSON, Pascal VOC XML or a page set from synth")
    _images_near.cache_clear()
    return found


def _coco(file: Path) -> Iterator[tuple[Path, list[_Area]]]:
    record = json.loads(read_text(file))
    names = {category["id"]: str(category["name"]) for category in record["categories"]}
    areas: dict[object, list[_Area]] = {image["id"]: [] for image in record["images"]}
    for annotation in record["annotations"]:
        x, y, width, height = map(float, annotation["bbox"])
        areas[annotation["image_id"]].append((names[annotation["category_id"]], (x, y, x + width, y + height)))
    return ((_image(file, image["file_name"]), areas[image["id"]]) for image in record["images"])


def _voc(file: Path) -> Iterator[tuple[Path, list[_Area]]]:
    root = ElementTree.fromstring(read_text(file).strip())
    if root.tag != "annotation":
        raise ValueError(f"it starts with <{root.tag}>")
    corners = ("xmin", "ymin", "xmax", "ymax")
    areas: list[_Area] = [
        (thing.findtext("name", "").strip(), [float(thing.findtext(f"bndbox/{side}", "")) for side in corners])
        for thing in root.iter("object")
    ]
    yield _image(file, file.name, root.findtext("filename", "")), areas


def _synth(file: Path) -> Iterator[tuple[Path, list[_Area]]]:
    images = {row["id"]: file.parent / row["file_name"] for _, row in read_rows(file.with_name(METADATA))}
    return ((images[row["id"]], [(ANY_FIGURE, one["bbox"]) for one in row["figures"]]) for row in read_log(file))


def _image(file: Path, *names: str) -> Path:
    """Labelling tools keep images beside the labels, below them, or in a folder next to theirs."""
    for root in (file.absolute().parent, file.absolute().parent.parent):
        for name in (PurePosixPath(_plain(name).replace("\\", "/")) for name in names if name):
            namesakes = _images_near(root).get(name.stem, [])
            exact = [path for path in namesakes if PurePosixPath(_plain(path.as_posix())).match(str(name))]
            if len(exact or namesakes) > 1:
                raise UserError(f"{file}: {name} could be {and_more(list(map(str, exact or namesakes)))}; keep one")
            if namesakes:
                return (exact or namesakes)[0]
    raise UserError(f"{file}: the image {names[-1] or names[0]} is not in or beside this folder; put it there")


@cache
def _images_near(root: Path) -> dict[str, list[Path]]:
    images: dict[str, list[Path]] = {}
    for name in Folder(root).images:
        images.setdefault(_plain(name.stem), []).append(root / name)
    return images
