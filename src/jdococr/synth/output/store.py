"""A page set being made. Each page is logged once its image is whole, and the listings are written from the log."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from jdococr.runtime.files import FORMAT, Row, append_rows, atomic_file, repair_log, scan_log, write_rows
from jdococr.synth.plan import Earlier, PagePlan

METADATA, BOXES, LOG = "metadata.jsonl", "boxes.jsonl", ".pages.jsonl"
SPLITS = ("train", "validation", "test")
PRODUCTS = (LOG, METADATA, BOXES, "images", *SPLITS)


@dataclass(frozen=True)
class EncodedPage:
    """What a renderer hands back."""

    image: bytes
    image_format: str
    label: str
    # More columns for metadata.jsonl.
    metadata: Row = field(default_factory=dict)
    boxes: Row | None = None
    # For the log and the summary.
    notes: Row = field(default_factory=dict)


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._log = folder / LOG

    def earlier(self) -> dict[str, Earlier]:
        repair_log(self._log)
        pages = {}
        for _, _, entry in scan_log(self._log):
            present = not entry["row"] or self.image_of(entry).is_file()
            pages[entry["key"]] = Earlier(entry["index"], entry["split"], present)
        return pages

    def add(self, plan: PagePlan, printed: EncodedPage | None, rejections: Collection[str] = ()) -> None:
        """With nothing printed, the safety filter declined the page."""
        entry: Row = {"format": FORMAT, "index": plan.index, "key": plan.key, "split": plan.split, "row": None}
        if printed:
            entry["row"] = {
                "file_name": f"images/{plan.id}.{printed.image_format.replace('jpeg', 'jpg')}",
                "id": plan.id,
                "text": printed.label,
                "document": plan.text.document,
                "is_vertical": plan.vertical,
                "num_columns": plan.columns,
                "noise_type": plan.noise,
                **printed.metadata,
            }
            entry |= {"boxes": printed.boxes, **printed.notes}
            with atomic_file(self.image_of(entry), sync=False) as file:
                file.write(printed.image)
        append_rows(self._log, [entry | {"rejections": list(rejections)}])

    def image_of(self, entry: Row) -> Path:
        return self.folder / (entry["split"] or "") / entry["row"]["file_name"]

    def listing(self, excluded: Collection[str] = ()) -> "Listing":
        return Listing(self, excluded)


class Listing:
    """The finished pages in order. Only where each is in the log is held in memory."""

    def __init__(self, store: Store, excluded: Collection[str]) -> None:
        self.store = store
        latest = {entry["index"]: start for start, _, entry in scan_log(store.folder / LOG)}
        self._starts = [latest[index] for index in sorted(latest)]
        self.splits: dict[str | None, list[int]] = {}
        self.excluded: list[str] = []
        self.declined = 0
        self.replaced: Counter[str] = Counter()
        self.rejections: Counter[str] = Counter()
        for start, entry in zip(self._starts, self._read(self._starts), strict=True):
            self.replaced.update(entry.get("replaced", ""))
            self.rejections.update(entry["rejections"])
            if not entry["row"]:
                self.declined += 1
            elif entry["row"]["id"] in excluded:
                self.excluded.append(entry["row"]["id"])
            elif store.image_of(entry).is_file():
                self.splits.setdefault(entry["split"], []).append(start)

    def entries(self, split: str | None) -> Iterator[Row]:
        return self._read(self.splits.get(split, []))

    def with_excluded(self) -> Iterator[Row]:
        return (entry for entry in self._read(self._starts) if entry["row"])

    def publish(self) -> None:
        for split in (None, *SPLITS):
            folder = self.store.folder / (split or "")
            if split not in self.splits:
                for name in (METADATA, BOXES):
                    (folder / name).unlink(missing_ok=True)
                continue
            if next(self.entries(split))["boxes"]:
                boxes = ({"format": FORMAT, "id": e["row"]["id"], **e["boxes"]} for e in self.entries(split))
                write_rows(folder / BOXES, boxes)
            write_rows(folder / METADATA, (entry["row"] for entry in self.entries(split)))

    def _read(self, starts: list[int]) -> Iterator[Row]:
        with (self.store.folder / LOG).open("rb") as log:
            for start in starts:
                log.seek(start)
                yield json.loads(log.readline())
