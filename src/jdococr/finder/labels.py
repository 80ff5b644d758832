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
from jdococr.runtime.files import read_log, read_rows
from jdococr.runtime.text import read_text
from jdococr.synth.output.store import BOXES

_Annotation = tuple[str, Sequence[float]]


@dataclass(frozen=True)
class LabelledPage:
    page: Page
    marks: tuple[Mark, ...]


def read_labels(paths: Sequence[str], classes: Sequence[str]) -> list[LabelledPage]:
    """Read the labelled pages, and print the class that each label was mapped to."""
    overrides = {}
    for pair in classes:
        label, _, meaning = pair.rpartition(":")
        require_choice("classes", meaning.casefold(), [*MEANINGS, NO_FIGURE])
        overrides[_normalise(label)] = meaning.casefold()
    pages = [page for path in paths for page in _pages(Path(path).expanduser())]
    counts = Counter(label for _, annotations in pages for label, _ in annotations)
    if unused := overrides.keys() - set(map(_normalise, counts)):
        raise UserError(f"classes= names '{min(unused)}', but the labels are {and_more(sorted(counts), 12)}; fix it")
    meanings = {label: overrides.get(_normalise(label)) or meaning_of(label) for label in counts}
    if paths and set(meanings.values()) <= {NO_FIGURE, "artifact"}:
        raise UserError(
            f"{paths[0]}: none of the labels ({and_more(sorted(counts), 12)}) is known to be a figure; "
            "say which are, as in classes=図版:illustration"
        )
    for label, count in counts.most_common():
        print(f"{label}: {count:,} boxes, taken as {meanings[label]}")

    def marks(annotations: list[_Annotation]) -> Iterator[Mark]:
        for label, (x0, y0, x1, y1) in annotations:
            if meanings[label] != NO_FIGURE and x0 != x1 and y0 != y1:
                yield Mark((min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1)), MEANINGS[meanings[label]][0])

    return [LabelledPage(picture_at(image), tuple(marks(annotations))) for image, annotations in pages]


def _normalise(label: str) -> str:
    return loose_key(label).strip()


def _pages(path: Path) -> list[tuple[Path, list[_Annotation]]]:
    if not path.exists():
        raise UserError(f"{path}: there is no such folder or file; check the path")
    files = [path / name for name in Folder(path).names] if path.is_dir() else [path]
    found = []
    for file in files:
        read = _synth if file.name == BOXES else {".json": _coco, ".xml": _voc}.get(file.suffix.lower())
        try:
            found += list(read(file)) if read else []
        except (KeyError, TypeError, ValueError, AttributeError, ElementTree.ParseError) as error:
            raise UserError(f"{file}: this is not COCO or Pascal VOC ({first_line(error)}); fix or move it") from None
    for image, annotations in found:
        if not all(math.isfinite(side) for _, box in annotations for side in box):
            raise UserError(f"{path}: a box of {image.name} is not four numbers; correct it")
    if not found:
        raise UserError(f"{path}: there are no labels here; give COCO JSON, Pascal VOC XML or a page set from synth")
    _images_by_stem.cache_clear()
    return found


def _coco(file: Path) -> Iterator[tuple[Path, list[_Annotation]]]:
    record = json.loads(read_text(file))
    names = {category["id"]: str(category["name"]) for category in record["categories"]}
    by_image: dict[object, list[_Annotation]] = {image["id"]: [] for image in record["images"]}
    for annotation in record["annotations"]:
        x, y, width, height = map(float, annotation["bbox"])
        by_image[annotation["image_id"]].append((names[annotation["category_id"]], (x, y, x + width, y + height)))
    return ((_find_image(file, image["file_name"]), by_image[image["id"]]) for image in record["images"])


def _voc(file: Path) -> Iterator[tuple[Path, list[_Annotation]]]:
    root = ElementTree.fromstring(read_text(file).strip())
    if root.tag != "annotation":
        raise ValueError(f"it starts with <{root.tag}>")
    corners = ("xmin", "ymin", "xmax", "ymax")
    annotations: list[_Annotation] = [
        (element.findtext("name", "").strip(), [float(element.findtext(f"bndbox/{side}", "")) for side in corners])
        for element in root.iter("object")
    ]
    yield _find_image(file, file.name, root.findtext("filename", "")), annotations


def _synth(file: Path) -> Iterator[tuple[Path, list[_Annotation]]]:
    images = {row["id"]: file.parent / row["file_name"] for _, row in read_rows(file.with_name(METADATA))}
    return ((images[row["id"]], [(ANY_FIGURE, box["bbox"]) for box in row["figures"]]) for row in read_log(file))


def _find_image(file: Path, *names: str) -> Path:
    """Find a label file's image. Labelling tools keep images beside the labels, below them, or in a sibling folder."""
    for root in (file.absolute().parent, file.absolute().parent.parent):
        for name in (PurePosixPath(_normalise(name).replace("\\", "/")) for name in names if name):
            candidates = _images_by_stem(root).get(name.stem, [])
            exact = [path for path in candidates if PurePosixPath(_normalise(path.as_posix())).match(str(name))]
            if len(exact or candidates) > 1:
                raise UserError(f"{file}: {name} could be {and_more(list(map(str, exact or candidates)))}; keep one")
            if candidates:
                return (exact or candidates)[0]
    raise UserError(f"{file}: the image {names[-1] or names[0]} is not in or beside this folder; put it there")


@cache
def _images_by_stem(root: Path) -> dict[str, list[Path]]:
    images: dict[str, list[Path]] = {}
    for name in Folder(root).images:
        images.setdefault(_normalise(name.stem), []).append(root / name)
    return images
