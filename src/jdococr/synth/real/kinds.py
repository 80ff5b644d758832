"""The kinds of page. Each divides the page into frames, in reading order, and fills them with content."""

from dataclasses import replace

from jdococr.layout.boxes import Box
from jdococr.pages.transcription import HEADER
from jdococr.synth.elements.captions import in_kanji
from jdococr.synth.real.layout import Kind, PageLayout
from jdococr.synth.real.spec import BOTTOM, RIGHT, TOP, Item, plain, split_box
from jdococr.synth.settings import RIGHT_TO_LEFT


def _book(page: PageLayout, body: Box) -> None:
    rng, content = page.rng, page.content
    if not page.frames:
        content.ruby, content.dots = rng.choice([0, 0.04, 0.1, 0.3]), rng.choice([0, 0, 0.03])
    tiers = 2 if page.length_em(body) > 48 and rng.random() < 0.5 else 1
    number_in_head = rng.random() < 0.4
    page.running_head(body, numbered=number_in_head)

    def fill(box: Box, notes: int) -> None:
        opening = [replace(content.heading(), scale=1.3)] * (rng.random() < 0.15)
        page.add(box, [*opening, *content.prose(page.capacity(box), 0.5 if opening else 0.08, notes)], tiers)

    page.with_notes(body, fill, 0.2)
    page.page_number(body, 0 if number_in_head else 0.95)


def _notice(page: PageLayout, body: Box) -> None:
    rng, content, capacity = page.rng, page.content, page.capacity(body)
    items: list[Item] = []
    if rng.random() < 0.2:
        items += [content.line("heading", f"○{content.word()}告示第{in_kanji(rng.randint(1, 99))}号")]
        items += [*content.prose(60, 0.5), replace(content.line("paragraph", content.date()), margin=3)]
        items += [content.line("paragraph", f"{content.word()}長　{content.name()}", align="end")]
    items += content.clauses(capacity * rng.uniform(0.2, 0.6))
    items += content.table(page.length_em(body), page.vertical) if rng.random() < 0.2 else []
    page.add(body, [*items, *content.clauses(capacity * 0.6)], spacing=rng.choice([0, 0, rng.uniform(0.03, 0.25)]))
    page.page_number(body, 0.5)


def _report(page: PageLayout, body: Box) -> None:
    rng, content = page.rng, page.content
    columns = rng.choice([2, 2, 3] if page.vertical else [1, 1, 2])
    page.running_head(body)
    tab = [plain(HEADER, f"第{rng.randint(1, 9)}章　{content.word()}", gothic=True)] * (rng.random() < 0.3)
    edge = Box(body.x1 + 0.8 * page.em, body.y0, body.x1 + 2.9 * page.em, body.y0 + 19 * page.em)
    decoration = rng.choice(["tinted", "reversed"])

    def fill(box: Box, notes: int) -> None:
        capacity = page.capacity(box)
        items = [content.heading(), *content.prose(capacity * 0.2, 0.2, notes)]
        for extra in rng.sample(["table", "picture", "bullets", "table"], 3):
            if extra == "table":
                items += content.table(page.length_em(box, columns), page.vertical)
            else:
                items += content.picture() if extra == "picture" else content.bullets()
            items += [content.heading(), *content.prose(capacity * 0.18, 0.2)]
        page.add(box, items, columns)

    if tab and page.vertical:
        page.add(edge, tab, scale=0.9, vertical=True, leading=1.2, decoration=decoration)
    page.with_notes(body, fill, 0.5)
    if tab and not page.vertical:
        page.add(edge, tab, scale=0.9, vertical=True, leading=1.2, decoration=decoration)
    page.page_number(body)


def _article(page: PageLayout, box: Box, tiers: int, ruled: bool, with_picture: bool) -> None:
    """Add an article, with a headline that spans its tiers."""
    rng, content = page.rng, page.content
    content.next_article(int(page.capacity(box)))
    text = content.heading_text()
    scale = max(1.1, min(rng.uniform(1.6, 3.2), (page.length_em(box) - 1) / (len(text) + 1)))
    heads = [content.line("title", text, scale, rng.random() < 0.6)]
    heads += [content.line("heading", rng.choice([content.name, content.word])(), align="end")] * (rng.random() < 0.5)
    strip, rest = split_box(box, page.first_side, (1.3 * scale + 1.4 * len(heads) - 0.2) * page.em, 0.3 * page.em)
    page.add(strip, heads, leading=1.3, decoration=rng.choice(["", "", "", "tinted", "reversed"]))
    capacity = page.capacity(rest)
    opening = [*content.prose(capacity * 0.3, 0.2), *(content.picture() if with_picture else ())]
    page.add(rest, [*opening, *content.prose(capacity * 0.75, 0.2)], tiers, column_rule=ruled)


def _inset(page: PageLayout, box: Box) -> None:
    """Add a box of horizontal text, whatever the direction of the page."""
    content, rng = page.content, page.rng
    content.next_article(int(page.capacity(box)))
    items = [content.line("heading", content.heading_text(), 1.15, True), *content.prose(page.capacity(box, 0.9), 0.2)]
    if box.height > 16 * page.em and rng.random() < 0.5:
        items = [*content.table(box.width / page.em - 3, False), *items]
    page.add(box, items, scale=0.9, vertical=False, leading=1.55, decoration=rng.choice(["ruled", "tinted"]))


def _magazine(page: PageLayout, body: Box) -> None:
    rng, em = page.rng, page.em
    page.content.ruby = rng.choice([0, 0, 0.04])
    tiers = max(2, round(page.length_em(body) / rng.uniform(14, 24)))
    page.running_head(body, 0.6)
    inset, rest = split_box(body, BOTTOM, body.height / tiers if page.vertical else 11 * em, em)
    boxed = rng.random() < 0.6
    _article(page, rest if boxed else body, max(1, tiers - (boxed and page.vertical)), rng.random() < 0.3, True)
    if boxed and page.vertical and rng.random() < 0.5:
        before, inset = split_box(inset, RIGHT, inset.width * rng.uniform(0.35, 0.55), em)
        _article(page, before, 1, False, False)
    if boxed:
        _inset(page, inset)
    page.page_number(body)


def _newspaper(page: PageLayout, body: Box) -> None:
    rng, em, content = page.rng, page.em, page.content
    masthead = f"{page.number % 32 + 1}　　{content.date()}　　{content.word()}新報　　第{rng.randint(100, 9999)}号"
    head = Box(body.x0, body.y0 - 2.6 * em, body.x1, body.y0 - 0.3 * em)
    page.add(head, [plain(HEADER, masthead, gothic=True, align="center")], vertical=False, leading=1.2)
    remaining = tiers = max(3, round(page.length_em(body) / rng.uniform(12, 18)))
    tier_px = body.height / tiers
    while remaining:
        count = min(remaining, rng.choice([1, 2, 2, 3]))
        band, body = split_box(body, TOP, count * tier_px)
        remaining -= count
        page.rules.append(split_box(band, TOP, 2)[0])
        band = split_box(band, TOP, 3)[1]
        if rng.random() < 0.7:
            before, band = split_box(band, RIGHT, band.width * rng.uniform(0.4, 0.65), 0.6 * em)
            _article(page, before, count, True, count > 1)
            page.rules.append(Box(before.x0 - 0.3 * em, band.y0, before.x0 - 0.3 * em + 1, band.y1))
        if rng.random() < 0.2:
            _inset(page, band.expanded(-0.3 * em))
        else:
            _article(page, band, count, True, False)
    page.columns = tiers


def _old(page: PageLayout, body: Box) -> None:
    """Fill a page of a pre-war magazine or statute book."""
    rng, content = page.rng, page.content
    content.use_old_forms()
    content.ruby, content.dots = rng.choice([0, 0, 0.6]), rng.choice([0, 0.1, 0.3])
    page.running_head(body, 0.9, numbered=True, from_right=RIGHT_TO_LEFT not in content.without)
    capacity = page.capacity(body)
    items = content.clauses(capacity) if rng.random() < 0.25 else content.prose(capacity, 0.12)
    page.add(body, items, rng.choice([1, 2, 2]), decoration=rng.choice(["ruled", "ruled", ""]), column_rule=True)


def _contents(page: PageLayout, body: Box) -> None:
    lines = page.content.contents(page.rng.randint(6, 24), int(page.length_em(body)) - 1)
    page.add(body, [plain("title", "目　次", 1.4, True), *lines])
    page.page_number(body, 0.4)


def _sparse(page: PageLayout, body: Box) -> None:
    """Fill a title page, a colophon, or a page with the last lines of a chapter."""
    rng, content = page.rng, page.content
    if (roll := rng.random()) < 0.45:
        page.running_head(body)
        page.add(body, content.prose(rng.randint(15, 90)))
    else:
        title = content.line("title", content.title, rng.uniform(1.3, 2.6), align="center")
        lines = [f"{content.date()}　発行", f"著者　{content.name()}"]
        lines += [f"発行者　{content.name()}", f"発行所　{content.word()}社"]
        rest = [content.line("paragraph", text, align="end") for text in (lines if roll < 0.7 else [content.name()])]
        box = split_box(body, page.first_side, min(body.width, body.height) * rng.uniform(0.1, 0.35))[1]
        page.add(box, [title, *rest])
    page.page_number(body, 0.4)


def _blank(page: PageLayout, body: Box) -> None:
    page.page_number(body, 0.35)


KINDS = (
    Kind("book", True, 16, _book, "A6 A6 B6 A5", (8.5, 10.5)),
    Kind("book", False, 4, _book, "B6 A5", (9, 10.5)),
    Kind("spread", True, 6, _book, "A6 B6", (8.5, 10), facing_pages=2),
    Kind("spread", False, 2, _book, "B6 A5", (9, 10.5), facing_pages=2),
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
