"""Detection on real books, by page and by box. Any row of `figures.jsonl` counts as a figure, whatever its class."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jdococr.figures.detect import box_iou
from jdococr.figures.run import figures
from jdococr.figures.settings import DetectorSettings, DuplicateSettings, FiguresConfig
from jdococr.runtime.files import Row, read_log

# The generator and the thresholds were tuned on these books only.
DEVELOPMENT = ("2568591", "bpt6k1514025q", "bpt6k3041989v", "bpt6k724151")
_FIGURES, _IGNORED = ("4_illustration", "GraphicZone"), ("5_stamp", "StampZone", "DropCapitalZone")


def labelled_pages(data: Path, held_out: bool) -> list[Row]:
    folders = (data / "figures" / name for name in ("ndl", "french_16c"))
    rows = [row | {"image": folder / row["image"]} for folder in folders for row in read_log(folder / "labels.jsonl")]
    return [row for row in rows if (row["id"].rpartition("_")[0] not in DEVELOPMENT) == held_out]


def found_in(images: list[Path], finder: str | None, out: Path, threshold: float) -> list[Row]:
    config = FiguresConfig(str(out), paths=list(map(str, images)), finder=finder, duplicates=DuplicateSettings(False))
    config.detector.threshold = threshold
    return read_log(figures(config) / "figures.jsonl")


def on_real_books(data: Path, finder: str | None, folder: Path) -> Iterator[dict[str, str]]:
    threshold = DetectorSettings().threshold
    for name, held_out in (("development", False), ("held out", True)):
        pages = labelled_pages(data, held_out)
        found = found_in([page["image"] for page in pages], finder, folder / name, 0.05)
        yield {"books": name, **detection_scores(pages, found, threshold)}
    scans, found = list((data / "scans").glob("*.jpg")), found_in([data / "scans"], finder, folder / "s", threshold)
    yield {"books": "scans", "pages": str(len(scans)), "false": str(len(found))}


def detection_scores(pages: list[Row], found: list[Row], threshold: float) -> dict[str, str]:
    positive = {page["id"] for page in pages if len(_boxes(page, _FIGURES))}
    ignored = {page["id"] for page in pages if len(_boxes(page, _IGNORED))} - positive
    predicted = {row["page"] for row in found if row["detection"] >= threshold} - ignored
    right = len(predicted & positive)
    return {
        "pages": str(len(pages) - len(ignored)),
        "precision": f"{right / max(1, len(predicted)):.3f} ({right}/{len(predicted)})",
        "recall": f"{right / len(positive):.3f} ({right}/{len(positive)})",
        "box AP50": f"{average_precision(pages, found):.3f} ({sum(len(_boxes(p, _FIGURES)) for p in pages)} boxes)",
        "false": " ".join(sorted(predicted - positive)),
        "missed": " ".join(sorted(positive - predicted)),
    }


def average_precision(pages: list[Row], found: list[Row]) -> float:
    """Return the all-point average precision at an IoU of 0.5. Boxes on stamps and drop capitals are ignored."""
    by_id, taken, hits = {page["id"]: page for page in pages}, set(), []
    for row in sorted(found, key=lambda row: -row["detection"]):
        box, page = np.array([row["bbox"]]), by_id[row["page"]]
        ious, ignored_ious = (box_iou(box, _boxes(page, labels))[0] for labels in (_FIGURES, _IGNORED))
        free = [(row["page"], n) for n in np.argsort(-ious) if ious[n] >= 0.5 and (row["page"], n) not in taken]
        if free or not (ignored_ious >= 0.5).any():
            hits.append(bool(free))
            taken.update(free[:1])
    precisions = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    best = np.maximum.accumulate(precisions[::-1])[::-1]
    return float((best * hits).sum() / sum(len(_boxes(page, _FIGURES)) for page in pages))


def _boxes(page: Row, labels: tuple[str, ...]) -> np.ndarray:
    return np.array([box["bbox"] for box in page["boxes"] if box["label"] in labels], float).reshape(-1, 4)
