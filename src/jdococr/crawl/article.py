"""An article's HTML as Markdown of the kind that `corpus` writes: headings, paragraphs, lists and tables."""

from collections.abc import Iterator

from bs4 import BeautifulSoup, Tag

from jdococr.corpus.rules.markdown import escape, table

_NOT_TEXT = (
    "style, script, figure, .thumb, .gallery, .reference, .references, .reflist, .mw-editsection, .hatnote, .dablink, "
    ".navbox, .infobox, .sidebar, .ambox, .metadata, .noprint, .toc, .sistersitebox, .mwe-math-mathml-a11y"
)
_APPARATUS = {
    "脚注",
    "注釈",
    "出典",
    "参考文献",
    "関連項目",
    "外部リンク",
    "References",
    "Notes",
    "See also",
    "External links",
}


def as_markdown(title: str, html: str) -> str:
    page = BeautifulSoup(html, "html.parser")
    for part in page.select(_NOT_TEXT):
        part.extract()
    for part in page.select("br, img.mwe-math-fallback-image-inline, img.mwe-math-fallback-image-display"):
        part.replace_with(str(part.get("alt", " ")))
    blocks, skipped_level = [f"# {escape(title)}"], 0
    for level, text in _blocks(page):
        if level and (not skipped_level or level <= skipped_level):
            skipped_level = level if text in _APPARATUS else 0
        if text and not skipped_level:
            blocks.append(f"{'#' * level} {text}" if level else text)
    return "\n\n".join(blocks) + "\n"


def _blocks(parent: Tag) -> Iterator[tuple[int, str]]:
    """Yield each block with its heading level, which is 0 if it is not a heading."""
    for part in parent.find_all(recursive=False):
        if part.name in ("h2", "h3", "h4", "h5", "h6"):
            yield int(part.name[1]), _text(part)
        elif part.name in ("p", "dt", "dd"):
            yield 0, _text(part)
        elif part.name in ("ul", "ol"):
            yield 0, "\n".join(f"- {text}" for item in part.find_all("li", recursive=False) if (text := _text(item)))
        elif part.name == "table":
            rows = [row for row in part.find_all("tr") if row.find_parent("table") is part]
            cells = [[_text(cell) for cell in row.find_all(["th", "td"], recursive=False)] for row in rows]
            # Cells that span others would put figures under the wrong heads.
            if len(cells) > 1 and len(set(map(len, cells))) == 1 and len(cells[0]) > 1:
                yield 0, table(cells)
        else:
            yield from _blocks(part)


def _text(part: Tag) -> str:
    return escape(" ".join(filter(None, part.get_text().replace("\n", " ").split(" "))))
