"""A page's text by the transcription policy: in reading order, with ruby left out and a tab between a table's cells."""

from jdococr.layout.page import RUBY, Line, PageLayout, without_marks
from jdococr.layout.reading_order import in_reading_order
from jdococr.pages.transcription import Policy


def page_text(layout: PageLayout) -> str:
    """Return the text with a line for each printed line, which is what a proofreader compares with the scan."""
    items = [item for item in layout.items if not (isinstance(item, Line) and item.role == RUBY)]
    ordered = in_reading_order(items, layout.figures, layout.rules)
    return without_marks("\n".join(i.text if isinstance(i, Line) else Policy().table(i.rows) for i in ordered))
