"""The generator's page set. A page is logged once its image is complete, and the listings are built from the log."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from jdococr.pages.page_log import PAGE_LOG
from jdococr.pages.writer import IMAGES, METADATA, PageSetWriter, image_name
from jdococr.runtime.corrections import OutputFiles
from jdococr.runtime.files import FORMAT, Row, row_line
from jdococr.runtime.resume import ResumeLog
from jdococr.synth.plan import EarlierPage, PagePlan

BOXES = "boxes.jsonl"
SPLITS = ("train", "validation", "test")
PRODUCTS = (PAGE_LOG, METADATA, BOXES, IMAGES, *SPLITS)


@dataclass(frozen=True)
class EncodedPage:
    """A renderer's result."""

    image: bytes
    image_format: str
    label: str
    # These become further columns of metadata.jsonl.
    metadata: Row = field(default_factory=dict)
    boxes: Row | None = None
    # These go into the resume log, for the summary.
    notes: Row = field(default_factory=dict)


class SynthStore:
    """`excluded` has the ids that the last run left out of the listings."""

    def __init__(self, files: OutputFiles, excluded: Collection[str] = ()) -> None:
        self.files, self._log = files, ResumeLog(files.folder / PAGE_LOG, "index")
        self.writers = {split: PageSetWriter(files, split, self._history(split, excluded)) for split in (None, *SPLITS)}
        # `publish` fills in the number of listed pages of each split.
        self.counts: dict[str | None, int] = {}

    def earlier(self) -> dict[str, EarlierPage]:
        return {
            entry["key"]: EarlierPage(entry["index"], entry["split"], not entry["row"] or self._has_image(entry))
            for entry in self._log.rows()
        }

    def add(self, plan: PagePlan, page: EncodedPage | None, rejections: Collection[str] = ()) -> None:
        """Log a page. None is a page that the safety filter declined."""
        entry: Row = {"format": FORMAT, "index": plan.index, "key": plan.key, "split": plan.split, "row": None}
        if page:
            entry["row"] = {
                "file_name": image_name(plan.id, page.image_format),
                "id": plan.id,
                "text": page.label,
                "document": plan.text.document,
                "is_vertical": plan.vertical,
                "num_columns": plan.columns,
                "noise_type": plan.noise,
                **page.metadata,
            }
            entry |= {"boxes": page.boxes, **page.notes}
            self.writers[plan.split].write_file(entry["row"]["file_name"], page.image)
        self._log.add(entry | {"rejections": list(rejections)})

    def publish(self, excluded: Collection[str] = ()) -> list[Row]:
        """Write each split's listings. Return the log's entries in order, with the user's edits and without boxes."""
        entries, with_boxes = [], set()
        for entry in self._log.rows(sorted(self._log)):
            with_boxes |= {entry["index"]} if entry.pop("boxes", None) else set()
            entries += [entry] * (not entry["row"] or self._has_image(entry))
        for split in dict.fromkeys([*(entry["split"] for entry in entries), *self.writers]):
            writer = self.writers[split]
            pages = [entry for entry in entries if entry["row"] and entry["split"] == split]
            if not pages and not writer.path.exists():
                continue
            self.counts[split] = writer.publish((entry["row"] for entry in pages), excluded)
            listed = []
            for entry in pages:
                entry["deleted"] = entry["row"]["file_name"] in writer.deleted
                listed += [entry["index"]] * (not entry["deleted"] and entry["row"]["id"] not in excluded)
                entry["row"] = writer.with_edits(entry["row"])
            if with_boxes:
                self._write_boxes(writer.path.with_name(BOXES), listed)
        return [entry for entry in entries if not entry.get("deleted")]

    def _write_boxes(self, path: Path, indices: list[int]) -> None:
        self.files.adopt(name := str(path.relative_to(self.files.folder)))
        boxes = ({"format": FORMAT, "id": entry["row"]["id"], **entry["boxes"]} for entry in self._log.rows(indices))
        self.files.write(name, map(row_line, boxes))

    def _has_image(self, entry: Row) -> bool:
        return self.writers[entry["split"]].has_file(entry["row"]["file_name"])

    def _history(self, split: str | None, excluded: Collection[str]) -> Iterator[Row]:
        for entry in self._log.rows():
            if entry["row"] and entry["split"] == split and entry["row"]["id"] not in excluded:
                yield entry["row"]
