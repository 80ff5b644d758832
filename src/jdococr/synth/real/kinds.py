"""The kinds of page. Each divides its paper into frames, in reading order, and has the writer fill them."""

from dataclasses import replace

from jdococr.layout.page import Box
from jdococr.pages.transcription import HEADER
from jdococr.synth.elements.captions import in_kanji
from jdococr.synth.real.layout import Kind, Layout
from jdococr.synth.real.spec import BOTTOM, RIGHT, TOP, Item, cut, plain


def _book(page: Layout, body: Box) -> None:
    rng, writer = page.rng, page.writer
    if not page.sheet.frames:
        writer.ruby, writer.dots = rng.choice([0, 0.04, 0.1, 0.3]), rng.choice([0, 0, 0.03])
    tiers = 2 if page.length_em(body) > 48 and rng.random() < 0.5 else 1
    at_head = rng.random() < 0.4
    page.running_head(body, numbered=at_head)

    def fill(box: Box, notes: int) -> None:
        opening = [replace(writer.heading(), scale=1.3)] * (rng.random() < 0.15)
        page.add(box, [*opening, *writer.prose(page.room(box), 0.5 if opening else 0.08, notes)], tiers)

    page.with_notes(body, fill, 0.2)
    page.page_number(body, 0 if at_head else 0.95)


def _notice(page: Layout, body: Box) -> None:
    rng, writer, room = page.rng, page.writer, page.room(body)
    items: list[Item] = []
    if rng.random() < 0.2:
        items += [writer.line("heading", f"○{writer.word()}告示第{in_kanji(rng.randint(1, 99))}号")]
        items += [*writer.prose(60, 0.5), replace(writer.line("paragraph", writer.date()), margin=3)]
        items += [writer.line("paragraph", f"{writer.word()}長　{writer.name()}", align="end")]
    items += writer.clauses(room * rng.uniform(0.2, 0.6))
    items += writer.table(page.length_em(body), page.vertical) if rng.random() < 0.2 else []
    page.add(body, [*items, *writer.clauses(room * 0.6)], spacing=rng.choice([0, 0, rng.uniform(0.03, 0.25)]))
    page.page_number(body, 0.5)


def _report(page: Layout, body: Box) -> None:
    rng, writer = page.rng, page.writer
    columns = rng.choice([2, 2, 3] if page.vertical else [1, 1, 2])
    page.running_head(body)
    tab = [plain(HEADER, f"第{rng.randint(1, 9)}章　{writer.word()}", gothic=True)] * (rng.random() < 0.3)
    edge = Box(body.x1 + 0.8 * page.em, body.y0, body.x1 + 2.9 * page.em, body.y0 + 19 * page.em)
    look = rng.choice(["tinted", "reversed"])

    def fill(box: Box, notes: int) -> None:
        room = page.room(box)
        items = [writer.heading(), *writer.prose(room * 0.2, 0.2, notes)]
        for extra in rng.sample(["table", "picture", "bullets", "table"], 3):
            if extra == "table":
                items += writer.table(page.length_em(box, columns), page.vertical)
            else:
                items += writer.picture() if extra == "picture" else writer.bullets()
            items += [writer.heading(), *writer.prose(room * 0.18, 0.2)]
        page.add(box, items, columns)

    if tab and page.vertical:
        page.add(edge, tab, scale=0.9, vertical=True, leading=1.2, look=look)
    page.with_notes(body, fill, 0.5)
    if tab and not page.vertical:
        page.add(edge, tab, scale=0.9, vertical=True, leading=1.2, look=look)
    page.page_number(body)


def _article(page: Layout, box: Box, tiers: int, ruled: bool, pictured: bool) -> None:
    """Its headline spans its tiers."""
    rng, writer = page.rng, page.writer
    writer.next_article(int(page.room(box)))
    text = writer.heading_text()
    scale = max(1.1, min(rng.uniform(1.6, 3.2), (page.length_em(box) - 1) / (len(text) + 1)))
    heads = [writer.line("title", text, scale, rng.random() < 0.6)]
    heads += [writer.line("heading", rng.choice([writer.name, writer.word])(), align="end")] * (rng.random() < 0.5)
    strip, rest = cut(box, page.first, (1.3 * scale + 1.4 * len(heads) - 0.2) * page.em, 0.3 * page.em)
    page.add(strip, heads, leading=1.3, look=rng.choice(["", "", "", "tinted", "reversed"]))
    room = page.room(rest)
    items = [*writer.prose(room * 0.3, 0.2), *(writer.picture() if pictured else ()), *writer.prose(room * 0.75, 0.2)]
    page.add(rest, items, tiers, column_rule=ruled)


def _inset(page: Layout, box: Box) -> None:
    """A box of horizontal text, whichever way the page runs."""
    writer, rng = page.writer, page.rng
    writer.next_article(int(page.room(box)))
    items = [writer.line("heading", writer.heading_text(), 1.15, True), *writer.prose(page.room(box, 0.9), 0.2)]
    if box.height > 16 * page.em and rng.random() < 0.5:
        items = [*writer.table(box.width / page.em - 3, False), *items]
    page.add(box, items, scale=0.9, vertical=False, leading=1.55, look=rng.choice(["ruled", "tinted"]))


def _magazine(page: Layout, body: Box) -> None:
    rng, em = page.rng, page.em
    page.writer.ruby = rng.choice([0, 0, 0.04])
    tiers = max(2, round(page.length_em(body) / rng.uniform(14, 24)))
    page.running_head(body, 0.6)
    inset, rest = cut(body, BOTTOM, body.height / tiers if page.vertical else 11 * em, em)
    boxed = rng.random() < 0.6
    _article(page, rest if boxed else body, max(1, tiers - (boxed and page.vertical)), rng.random() < 0.3, True)
    if boxed and page.vertical and rng.random() < 0.5:
        before, inset = cut(inset, RIGHT, inset.width * rng.uniform(0.35, 0.55), em)
        _article(page, before, 1, False, False)
    if boxed:
        _inset(page, inset)
    page.page_number(body)


def _newspaper(page: Layout, body: Box) -> None:
    rng, em, writer = page.rng, page.em, page.writer
    masthead = f"{page.page % 32 + 1}　　{writer.date()}　　{writer.word()}新報　　第{rng.randint(100, 9999)}号"
    head = Box(body.x0, body.y0 - 2.6 * em, body.x1, body.y0 - 0.3 * em)
    page.add(head, [plain(HEADER, masthead, gothic=True, align="center")], vertical=False, leading=1.2)
    left = tiers = max(3, round(page.length_em(body) / rng.uniform(12, 18)))
    tier_px = body.height / tiers
    while left:
        count = min(left, rng.choice([1, 2, 2, 3]))
        band, body = cut(body, TOP, count * tier_px)
        left -= count
        page.sheet.rules.append(cut(band, TOP, 2)[0])
        band = cut(band, TOP, 3)[1]
        if rng.random() < 0.7:
            before, band = cut(band, RIGHT, band.width * rng.uniform(0.4, 0.65), 0.6 * em)
            _article(page, before, count, True, count > 1)
            page.sheet.rules.append(Box(before.x0 - 0.3 * em, band.y0, before.x0 - 0.3 * em + 1, band.y1))
        if rng.random() < 0.2:
            _inset(page, band.grown(-0.3 * em))
        else:
            _article(page, band, count, True, False)
    page.sheet.columns = tiers


def _old(page: Layout, body: Box) -> None:
    """A magazine or a statute book from before the war."""
    rng, writer = page.rng, page.writer
    writer.be_old()
    writer.ruby, writer.dots = rng.choice([0, 0, 0.6]), rng.choice([0, 0.1, 0.3])
    page.running_head(body, 0.9, numbered=True)
    room = page.room(body)
    items = writer.clauses(room) if rng.random() < 0.25 else writer.prose(room, 0.12)
    page.add(body, items, rng.choice([1, 2, 2]), look=rng.choice(["ruled", "ruled", ""]), column_rule=True)


def _contents(page: Layout, body: Box) -> None:
    lines = page.writer.contents(page.rng.randint(6, 24), int(page.length_em(body)) - 1)
    page.add(body, [plain("title", "目　次", 1.4, True), *lines])
    page.page_number(body, 0.4)


def _sparse(page: Layout, body: Box) -> None:
    """A title page, a colophon, or the last lines of a chapter."""
    rng, writer = page.rng, page.writer
    if (draw := rng.random()) < 0.45:
        page.running_head(body)
        page.add(body, writer.prose(rng.randint(15, 90)))
    else:
        title = writer.line("title", writer.title, rng.uniform(1.3, 2.6), align="center")
        lines = [
            f"{writer.date()}　発行",
            f"著者　{writer.name()}",
            f"発行者　{writer.name()}",
            f"発行所　{writer.word()}社",
        ]
        rest = [writer.line("paragraph", text, align="end") for text in (lines if draw < 0.7 else [writer.name()])]
        page.add(cut(body, page.first, min(body.width, body.height) * rng.uniform(0.1, 0.35))[1], [title, *rest])
    page.page_number(body, 0.4)


def _blank(page: Layout, body: Box) -> None:
    page.page_number(body, 0.35)


KINDS = (
    Kind("book", True, 16, _book, "A6 A6 B6 A5", (8.5, 10.5)),
    Kind("book", False, 4, _book, "B6 A5", (9, 10.5)),
    Kind("spread", True, 6, _book, "A6 B6", (8.5, 10), leaves=2),
    Kind("spread", False, 2, _book, "B6 A5", (9, 10.5), leaves=2),
    Kind("notice", True, 14, _notice, "A4", (10.5, 14), (1.6, 2.3)),
    Kind("notice", False, 7, _notice, "A4", (10, 12), (1.5, 1.9)),
    Kind("report", True, 5, _report, "B5 A4", (9.5, 11), (1.55, 1.9)),
    Kind("report", False, 9, _report, "B5 A4", (9.5, 11), (1.55, 1.9)),
    Kind("magazine", True, 12, _magazine, "A5 B5 A4", (9, 11), (1.6, 1.85)),
    Kind("magazine", False, 2, _magazine, "B5 A4", (9.5, 11), (1.6, 1.85)),
    Kind("newspaper", True, 7, _newspaper, "B5 A4", (8.5, 10.5), (1.35, 1.6)),
    Kind("old", True, 7, _old, "B6 A5", (9, 11), (1.7, 1.95)),
    Kind("contents", True, 1, _contents, "B6 A5", (9.5, 11)),
    Kind("contents", False, 1, _contents, "A5 A4", (10, 11)),
    Kind("sparse", True, 3, _sparse, "A6 B6 A5 A4", (9, 12)),
    Kind("sparse", False, 2, _sparse, "A5 A4", (9, 12)),
    Kind("blank", True, 1, _blank, "A6 A5 A4", (9, 11)),
    Kind("blank", False, 1, _blank, "A5 A4", (9, 11)),
)
