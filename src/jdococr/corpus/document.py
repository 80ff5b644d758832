"""A document during its conversion to Markdown, with a log of what is removed from it."""

from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

from jdococr.layout.page import Line, PageLayout, Table, without_marks
from jdococr.runtime.files import Row

# These say where a document's positions and sizes come from.
EXACT, MEASURED, GUESSED = "exact", "measured", "guessed"
TABLE = "table"


@dataclass
class ParsedDocument:
    layouts: list[PageLayout]
    # A PDF or a scan is EXACT but unordered. An OCR engine's output is MEASURED and ordered. Plain text is GUESSED.
    geometry: str
    removed: list[Row] = field(default_factory=list)
    # Each has a page number and a title.
    bookmarks: list[tuple[int, str]] = field(default_factory=list)

    @cached_property
    def tolerance(self) -> float:
        """Return the share by which two measurements of one font size may differ."""
        if self.geometry != EXACT:
            return 0.22
        return 0.14 if 2 * sum(layout.is_scanned for layout in self.layouts) > len(self.layouts) else 0.04

    def log(self, page: int, reason: str, text: str) -> None:
        self.removed.append({"page": page, "reason": reason, "text": without_marks(text)})

    def remove(self, layout: PageLayout, reasons: dict[Line, str]) -> None:
        for line, reason in reasons.items():
            self.log(layout.number, reason, line.text)
        layout.items = [item for item in layout.items if item not in reasons]


@dataclass(eq=False)
class Block:
    """A paragraph, heading, caption, note, table or piece of code."""

    role: str
    page: int
    lines: list[Line] = field(default_factory=list)
    table: Table | None = None
    text: str = ""
    level: int = 0

    @property
    def size(self) -> float:
        return fmean([line.size for line in self.lines], [len(line.text) for line in self.lines])

    @property
    def weight(self) -> float:
        return min(line.weight for line in self.lines)
