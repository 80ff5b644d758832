"""Books whose Markdown is known, set by Chromium with running heads, page numbers, tables, figures, ruby and notes."""

import html
import random
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import Any

from jdococr.fonts.library import find_fonts
from jdococr.synth.layout.browser import FLAGS, find_chromium

_FIGURE = (
    '<svg width="150" height="110"><circle cx="45" cy="50" r="36" fill="#cde"/><path d="M5 105L60 30L145 70" '
    'stroke="#345" fill="none"/><rect x="100" y="40" width="30" height="60" fill="#9ab"/>'
    '<text x="25" y="55" font-size="9">図中の語</text><text x="100" y="34" font-size="9">凡例</text></svg>'
)


@dataclass
class Book:
    """What a perfect conversion has, in order. Each block is `(kind, content)`: p, h1 to h4, table or caption."""

    path: Path
    vertical: bool
    blocks: list[tuple[str, Any]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    pages: int = 0
    # Page and text.
    furniture: list[tuple[int, str]] = field(default_factory=list)
    split_tables: list[list[list[str]]] = field(default_factory=list)


@contextmanager
def printer() -> Iterator[Any]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(None), args=FLAGS).new_page(offline=True)


def typeset(page: Any, paragraphs: Sequence[str], seed: int, path: Path, vertical: bool | None = None) -> Book:
    rng = random.Random(seed)
    book = Book(path, seed % 2 == 0 if vertical is None else vertical)
    columns = rng.choice([1, 1, 2])
    aside = columns == 1 and rng.random() < 0.35
    blocks = list(_blocks(book, paragraphs, rng, aside))
    source = path.with_suffix(".html")
    style = _style(book, rng, columns, aside)
    source.write_text(f'<!doctype html><html lang="ja"><meta charset="utf-8"><style>{style}</style><body>')
    page.goto(source.absolute().as_uri())
    source.unlink()
    page.add_script_tag(path=Path(__file__).with_name("paginate.js"))
    heads = {
        "title": book.blocks[0][1][:12] + "の研究",
        "byChapter": rng.random() < 0.6,
        "firstPage": rng.choice([0, 0, 96]),
    }
    optional_params = {"columns": columns, "notesAside": aside, "repeatHead": rng.random() < 0.6, "heads": heads}
    made = page.evaluate(
        "paginate", optional_params | {"blocks": blocks, "numbering": rng.choice(["N", "- N -", "(N)", "N頁"])}
    )
    page.pdf(path=path, prefer_css_page_size=True, print_background=True)
    book.pages, book.furniture = made["pages"], [tuple(one) for one in made["furniture"]]
    book.split_tables = [book.blocks[index][1] for index in dict.fromkeys(made["splitTables"])]
    return book


def _blocks(book: Book, paragraphs: Sequence[str], rng: random.Random, aside: bool) -> Iterator[dict[str, Any]]:
    words = sorted({word for text in paragraphs for word in re.findall("[一-鿿]{2,5}|[ァ-ヴー]{3,7}", text)})
    mark, ruby_share, level = rng.choice(["{}", "*{}", "注{}", "※{}", "({})"]), rng.choice([0, 0.03]), 0

    def phrase(count: int) -> str:
        return "の".join(rng.choices(words, k=count))

    def heading(depth: int) -> dict[str, Any]:
        book.blocks.append((f"h{depth}", text := phrase(rng.randint(1, 3))))
        return {"tag": f"h{depth}", "plain": text, "parts": [{"html": text}]}

    for index, text in enumerate(paragraphs):
        if index < 2 or rng.random() < 0.3:
            level = index + 1 if index < 2 else rng.randint(2, min(4, level + 1))
            yield heading(level)
        book.blocks.append(("p", text))
        parts = []
        for piece in re.findall(r"[「（(『]*(?:[!-~]+|[一-鿿]{2}|.)[、。」』）)ー]*", text):
            part = {"html": html.escape(piece)}
            if book.vertical and re.fullmatch(r"\d\d", piece):
                part["html"] = f'<span class="upright">{piece}</span>'
            elif re.fullmatch("[一-鿿]{2}", piece) and rng.random() < ruby_share:
                part["html"] = f"<ruby>{piece}<rt>ふりがな</rt></ruby>"
            elif piece.endswith("、") and rng.random() < (0.02 if aside else 0.04):
                book.notes.append(f"{phrase(2)}については、{phrase(rng.randint(1, 2 if aside else 7))}を参照のこと。")
                label = mark.format(len(book.notes))
                part |= {"html": f"{part['html']}<sup>{label}</sup>", "note": f"<div>{label} {book.notes[-1]}</div>"}
            parts.append(part)
        yield {"tag": "p", "parts": parts}
        if (draw := rng.random()) < 0.12:
            width = rng.randint(2, 4)
            rows = [[phrase(1) for _ in range(width)]]
            cells = (lambda: phrase(1), lambda: phrase(2), lambda: f"{rng.randint(100, 99999):,}", lambda: "甲|乙")
            rows += [[rng.choices(cells, (5, 2, 5, 0.3))[0]() for _ in range(width)] for _ in range(rng.randint(3, 16))]
            book.blocks.append(("table", rows))
            head, *body = (
                "<tr>" + "".join(f"<{tag}>{cell}</{tag}>" for cell in row)
                for row, tag in zip(rows, ["th", *["td"] * 99], strict=False)
            )
            yield {"tag": "table", "head": head, "parts": [{"html": row} for row in body]}
        elif draw < 0.17:
            book.blocks.append(("caption", caption := f"図{index}　{phrase(1)}"))
            yield {"tag": "figure", "parts": [{"html": f"{_FIGURE}<figcaption>{caption}</figcaption>"}]}


def _style(book: Book, rng: random.Random, columns: int, aside: bool) -> str:
    library = find_fonts(None)
    fonts = [font for font in library.for_direction(True) if re.search("Mincho|Serif|Sans|UDGothic|IPA", font.name)]
    width, height = rng.choice([(210, 297), (182, 257), *[(148, 210)] * (columns == 1)])
    margin, step = rng.randint(18, 26), rng.uniform(1.12, 1.25)
    edge = margin - rng.randint(9, 12)
    folio = rng.choice(
        [
            f"bottom: {edge}mm; width: 100%; text-align: center",
            f"bottom: {edge}mm; left: {margin}mm",
            f"top: {edge}mm; right: {margin}mm",
        ]
    )
    turned = "left" if "right" in folio else "right" if "left" in folio else ""
    tab = f".page .head {{writing-mode: vertical-rl; top: {margin + 9}mm}}"
    tab += f".odd .head {{left: {edge}mm}} .even .head {{right: {edge}mm}}"
    indent = rng.choice([1, 1, 0])
    return Template(Path(__file__).with_name("book.css").read_text()).substitute(
        **{name: rng.choice(fonts).path.as_uri() for name in ("text_font", "display_font")},
        **{f"h{level}": round(step ** (5 - level), 2) for level in range(1, 5)},
        spare_font=library.fallback_fonts[0].path.as_uri(),
        mode="vertical-rl" if book.vertical else "horizontal-tb",
        width=width,
        height=height,
        margin=margin,
        edge=edge,
        columns=columns,
        indent=indent,
        after=0 if indent else 0.8,
        size=rng.choice([9, 10, 10.5, 12]),
        leading=round(rng.uniform(1.6, 1.95), 2),
        align=rng.choice(["justify", "start"]),
        gutter=rng.choice([1.5, 2, 3]),
        aside=9.5 if aside else 0,
        weight=rng.choice(["normal", "bold"]),
        small=rng.choice([0.75, 0.8, 0.85]),
        rule=rng.choice(["none", ".5pt solid"]),
        table=rng.choice([0.85, 1]),
        borders=rng.choice(["border", "border", "border-block"]),
        head=tab if rng.random() < 0.25 else "",
        folio=folio,
        folio_even=f".even .folio {{left: auto; right: auto; {turned}: {margin}mm}}" if turned else "",
    )
