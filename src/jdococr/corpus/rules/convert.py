"""The whole conversion: every rule, in order."""

from jdococr.corpus.document import ParsedDocument
from jdococr.corpus.rules.aligned import find_aligned_tables
from jdococr.corpus.rules.code import mark_code
from jdococr.corpus.rules.figures import drop_figure_text
from jdococr.corpus.rules.furniture import drop_furniture
from jdococr.corpus.rules.headings.declared import mark_declared_headings
from jdococr.corpus.rules.headings.mark import mark_headings
from jdococr.corpus.rules.markdown import as_markdown
from jdococr.corpus.rules.notes import order_and_mark_notes
from jdococr.corpus.rules.paragraphs import build_blocks
from jdococr.corpus.rules.tables import join_tables
from jdococr.layout.page import BODY, RUBY, median_size


def convert(document: ParsedDocument) -> str:
    """Return the document as Markdown. Whatever is left out is added to `document.removed`."""
    lines = [line for layout in document.layouts for line in layout.lines if line.role != RUBY]
    # Figures and forms have many short lines, so the body's size is taken from the long ones.
    body_size = median_size([line for line in lines if line.role == BODY and len(line.text) >= 15] or lines)
    for layout in document.layouts:
        for reason, text in layout.omitted:
            document.log(layout.number, reason, text)
    drop_figure_text(document, body_size)
    drop_furniture(document, body_size)
    order_and_mark_notes(document, body_size)
    mark_declared_headings(document)
    mark_code(document, body_size)
    find_aligned_tables(document)
    blocks = join_tables(build_blocks(document, body_size), document)
    mark_headings(blocks, document, body_size)
    return as_markdown(blocks)
