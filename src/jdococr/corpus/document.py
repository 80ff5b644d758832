"""A document on its way to Markdown, and what is taken out of it."""

from dataclasses import dataclass, field
from statistics import fmean

from jdococr.layout.page import LOWERED, RAISED, Line, PageLayout, Table
from jdococr.runtime.files import Row

# Where the places and sizes come from.
EXACT, MEASURED, GUESSED = "exact", "measured", "guessed"
TABLE = "table"


@dataclass
class ParsedDocument:
    layouts: list[PageLayout]
    # EXACT for a PDF, whose order is ours to find. MEASURED by an OCR engine, which has its own. GUESSED for bare text.
    geometry: str
    removed: list[Row] = field(default_factory=list)

    @property
    def slack(self) -> float:
        """The share by which two sizes of the same type may differ."""
        return 0.04 if self.geometry == EXACT else 0.22

    def log(self, page: int, reason: str, text: str) -> None:
        self.removed.append({"page": page, "reason": reason, "text": text.replace(RAISED, "").replace(LOWERED, "")})

    def remove(self, layout: PageLayout, reasons: dict[Line, str]) -> None:
        for line, reason in reasons.items():
            self.log(layout.number, reason, line.text)
        layout.items = [item for item in layout.items if item not in reasons]


@dataclass(eq=False)
class Block:
    """A paragraph, heading, caption, note or table."""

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
    def weight(self) -> int:
        return min(line.weight for line in self.lines)
