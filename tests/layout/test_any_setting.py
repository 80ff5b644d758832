"""Texts set in random designs by three PDF writers. `corpus` gives the text, and `label` gives it or declines."""

import random
from collections import Counter
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import pypdfium2
import pytest
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

from benchmarks.corpus.real_pages import Output
from benchmarks.corpus.typeset import printer
from jdococr.corpus.readers.any import read_files
from jdococr.corpus.rules.convert import convert
from jdococr.label.page import label_page
from jdococr.metrics.text import normalise
from jdococr.pages.pdf import Pdf
from jdococr.pages.transcription import Policy
from jdococr.runtime.bundled import bundled_font
from tests.pdfs import text_at, write_streams
from tests.synth.samples import need_chromium

NOUNS = "港 市場 夜明け 漁師 山の畑 干し柿 役場 石の橋 水車 旅館 汽車 郵便 学校 神社 田植え 祭り"
SIDE, MARGIN = 640, 60


@dataclass(frozen=True)
class Mark:
    """A character, with its place along and across the lines. Marks with the same `piece` are drawn together."""

    text: str
    along: float
    across: float
    size: float
    piece: tuple


@dataclass
class Design:
    vertical: bool
    size: float
    spacing: float
    pitch: float
    tiers: int
    length: int
    gutter: float
    rules: bool
    hanging: bool
    ruby: bool
    warichu: bool
    overprint: float
    rotation: int

    @classmethod
    def drawn(cls, rng):
        tiers, size, spacing = (
            rng.choice([1, 2, 2, 3]),
            rng.choice([9, 10.5, 12]),
            rng.choice([0, 0, 0.1, 0.3, 0.5, 0.8]),
        )
        gutter = spacing + rng.choice([0.6, 1, 1.5, 3])
        longest = int(((SIDE - 2 * MARGIN) / size / tiers - gutter) / (1 + spacing))
        yes = [rng.random() < share for share in (0.5, 0.4, 0.6, 0.4, 0.3)]
        pitch, overprint = rng.uniform(1.65, 2.2) + spacing / 2, rng.choice([0, 0, 0.02, 0.05])
        length, rotation = rng.randint(min(10, longest), longest), rng.choice([0, 0, 90, 180, 270])
        return cls(yes[0], size, spacing, pitch, tiers, length, gutter, *yes[1:], overprint, rotation)

    def place(self, along, across, size):
        """Return the top left corner of a character, with y growing downwards."""
        return (SIDE - MARGIN - across - size, MARGIN + along) if self.vertical else (MARGIN + along, MARGIN + across)


def sentences(rng):
    while True:
        clauses = ("と".join(rng.sample(NOUNS.split(), rng.randint(1, 3))) for _ in range(rng.randint(1, 3)))
        yield from "には、".join(clauses) + rng.choice(["がある。", "を見た。", "はない。"])


def typeset(design, rng):
    """Return the text, its marks in the order of drawing, and the rules between the tiers."""
    size, step, source = design.size, design.size * (1 + design.spacing), sentences(rng)
    lines, depth = rng.randint(6, 11), design.length * step + (design.gutter - design.spacing) * size
    text, marks, coming = "", [], next(source)
    may_hang = design.hanging and design.gutter >= 1 + design.spacing
    for tier in range(design.tiers):
        for line in range(lines):
            start, across, cell = tier * depth, line * design.pitch * size, 0
            note = rng.randrange(1, design.length - 4) if design.warichu and rng.random() < 0.2 else None
            while cell < design.length or (may_hang and coming in "、。" and cell == design.length):
                along = start + cell * step
                if cell == note:
                    count = int((2 * step + size) / (size / 2))
                    for row, words in enumerate(("明治の頃に作られた古い", "木造の建物のことをいう")):
                        words = words[: count - row * rng.randint(0, 1)]
                        text += words
                        piece, side = (tier, line, cell, row), across + row * size / 2
                        marks += [Mark(c, along + n * size / 2, side, size / 2, piece) for n, c in enumerate(words)]
                    cell += 3
                    continue
                marks.append(Mark(coming, along, across, size, (tier, line)))
                if design.ruby and coming > "ヿ" and rng.random() < 0.15:
                    reading = enumerate(rng.choice(["み", "なと", "やま"]))
                    piece = (tier, line, "ruby", cell)
                    marks += [Mark(c, along + n * size / 2, across - size / 2, size / 2, piece) for n, c in reading]
                text, coming, cell = text + coming, next(source), cell + 1
    if design.overprint:
        marks += [replace(mark, along=mark.along + design.overprint * size) for mark in marks]
    middles = [tier * depth - design.gutter * size * 0.3 for tier in range(1, design.tiers) if design.rules]
    ends = (-size, lines * design.pitch * size)
    return text, marks, [[design.place(middle, end, 0) for end in ends] for middle in middles]


def by_hand(path, design, marks, rules):
    """Whole pieces of lines, in a vertical font where the text is vertical. The font is not embedded."""
    stream = "".join(f"0.4 w {a[0]} {SIDE - a[1]} m {b[0]} {SIDE - b[1]} l S " for a, b in rules)
    for _, group in groupby(marks, lambda mark: mark.piece):
        first, *rest = piece = list(group)
        (x, y), size, text = design.place(first.along, first.across, first.size), first.size, [m.text for m in piece]
        spacing = rest[0].along - first.along - size if rest else 0
        if design.vertical:
            stream += text_at("".join(text), x + size / 2, SIDE - y, size, "V", spacing=f"{-spacing:.3f}")
        else:
            stream += text_at("".join(text), x, SIDE - y - 0.88 * size, size, spacing=f"{spacing:.3f}")
    write_streams(path, [stream], (SIDE, SIDE))


def by_reportlab(path, design, marks, rules):
    """One character at a time, in an embedded horizontal font, as Ichitaro and printer drivers do."""
    if "own" not in pdfmetrics.getRegisteredFontNames():
        pdfmetrics.registerFont(TTFont("own", bundled_font()))
    canvas = Canvas(str(path), (SIDE, SIDE))
    for (x0, y0), (x1, y1) in rules:
        canvas.line(x0, SIDE - y0, x1, SIDE - y1)
    for mark in marks:
        x, y = design.place(mark.along, mark.across, mark.size)
        canvas.setFont("own", mark.size)
        canvas.drawString(x, SIDE - y - 0.88 * mark.size, mark.text)
    canvas.save()


@pytest.fixture
def by_chromium():
    """Pieces of lines that Chromium shapes itself, with its own vertical forms and letter spacing."""
    need_chromium()

    def write(path, design, marks, rules):
        parts = [f'<style>@font-face {{font-family: f; src: url("{bundled_font().as_uri()}")}}']
        parts.append(
            "div {position: absolute; white-space: pre; font-family: f; line-height: 1; text-spacing-trim: space-all}"
        )
        parts.append(f"div {{writing-mode: {'vertical-rl' if design.vertical else 'horizontal-tb'}}}</style>")
        for (x0, y0), (x1, y1) in rules:
            box = f"left: {min(x0, x1)}pt; top: {y0}pt; width: {abs(x1 - x0) + 0.5}pt; height: {y1 - y0 + 0.5}pt"
            parts.append(f'<div style="{box}; background: black"></div>')
        for _, group in groupby(marks, lambda mark: mark.piece):
            first, *rest = piece = list(group)
            (x, y), size = design.place(first.along, first.across, first.size), first.size
            spacing = rest[0].along - first.along - size if rest else 0
            style = f"left: {x}pt; top: {y}pt; font-size: {size}pt; letter-spacing: {spacing}pt"
            parts.append(f'<div style="{style}">{"".join(mark.text for mark in piece)}</div>')
        Path("page.html").write_text(f'<meta charset="utf-8">{"".join(parts)}')
        page.goto(Path("page.html").absolute().as_uri())
        page.evaluate("document.fonts.ready")
        page.pdf(path=path, width=f"{SIDE / 72}in", height=f"{SIDE / 72}in", print_background=True)

    with printer() as page:
        yield write


def turn(path, degrees):
    """Turn the page's content, and not only the way that a viewer shows it."""
    with pypdfium2.PdfDocument(path.read_bytes()) as document:
        page, matrix = document[0], pypdfium2.PdfMatrix().rotate(degrees)
        media_box = matrix.on_rect(*page.get_bbox())
        pypdfium2.raw.FPDFPage_TransFormWithClip(page, matrix.to_raw(), None)
        page.set_mediabox(*media_box)
        document.save(path)


def check(write, seed):
    """Return whether `label` kept the page."""
    rng, path = random.Random(seed), Path(f"{seed}.pdf")
    text, marks, rules = typeset(design := Design.drawn(rng), rng)
    write(path, design, marks, rules)
    if design.rotation:
        turn(path, design.rotation)
    assert Output(convert(read_files([path]))).text == normalise(text), design
    row = label_page(Pdf(path, 150), 1, Policy()).row
    assert "reason" in row or (normalise(row["text"]), row["is_vertical"]) == (normalise(text), design.vertical), design
    return "text" in row


@pytest.mark.parametrize(
    ("writer", "seeds"), [("by_hand", range(60)), ("by_reportlab", range(60, 120)), ("by_chromium", range(120, 150))]
)
def test_the_text_comes_back(writer, seeds, request):
    write = globals()[writer] if writer != "by_chromium" else request.getfixturevalue(writer)
    kept = Counter(check(write, seed) for seed in seeds)
    assert kept[True] > 2 * kept[False]
