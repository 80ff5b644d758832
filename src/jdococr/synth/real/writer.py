"""The user's text, dealt out as prose, clauses, headings, notes and tables."""

import random
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from jdococr.synth.elements.captions import full_width, in_kanji, in_kanji_digits, keywords
from jdococr.synth.elements.page import Elements, Figure
from jdococr.synth.layout.markup import UNINDENTED
from jdococr.synth.real.spec import Item, Paragraph, Picture, Span, TableSpec, plain
from jdococr.synth.real.spelling import KANJI_WORD, in_old_forms, numeral, rare_name, reading
from jdococr.synth.texts.text import Text, sentences_of

_HEADINGS = ("{}", "{}と{}", "{}について", "{}の現状", "{}をめぐって", "{}の{}", "{}に関する事項", "{}とは何か")
_LEVELS = (
    ("part", "kanji", "bracketed", "iroha", "circled"),
    ("article", "digit", "kanji", "iroha", "brackets"),
    ("digit", "brackets", "iroha", "circled", "・"),
)
_NUMERALS: tuple[Callable[[int], str], ...] = (in_kanji, in_kanji, full_width, str)
_UNITS = ("", "", "円", "人", "件", "％", "点")
_OLDEST_CLAUSE = 12


class Writer:
    def __init__(self, elements: Elements, rest: Sequence[Text], others: Sequence[Text], rng: random.Random) -> None:
        """`rest` follows the page's own text in its document. `others` are for further articles."""
        own = [block for block in elements.blocks if isinstance(block, str)]
        self._paragraphs = deque([*own, *(paragraph for text in rest for paragraph in text.paragraphs)])
        self._others, self._rng = deque(others), rng
        self._figures = deque(block for block in elements.blocks if isinstance(block, Figure))
        self._words = keywords("。".join(self._paragraphs))
        self.title = (elements.title or self.heading_text())[:24].strip()
        self.spell: Callable[[str], str] = str
        # Of the words in kanji, the share with ruby, and that with emphasis dots.
        self.ruby, self.dots = 0.0, 0.0
        self._notes: list[str] = []
        self._note_form = rng.choice(["注{}", "＊{}", "({})", "※{}"])

    @property
    def characters(self) -> int:
        return sum(map(len, self._paragraphs))

    def be_old(self) -> None:
        katakana = self._rng.random() < 0.3
        self.spell = lambda text: in_old_forms(text, katakana)

    def next_article(self, characters: int) -> None:
        """Go on with another document, if this one cannot fill so much."""
        while self._others and self.characters < characters:
            self._paragraphs += self._others.popleft().paragraphs
        self._words = keywords("。".join(list(self._paragraphs)[:3]))

    def word(self) -> str:
        return self._rng.choice(self._words)

    def heading_text(self) -> str:
        return self._rng.choice(_HEADINGS).format(self.word(), self.word())

    def line(self, role: str, text: str, scale: float = 1, gothic: bool = False, align: str = "start") -> Paragraph:
        return plain(role, self.spell(text), scale, gothic, align)

    def heading(self) -> Paragraph:
        rng, number = self._rng, self._rng.randint(1, 9)
        label = rng.choice(["", "", f"{in_kanji(number)}　", f"{full_width(number)}　", f"第{number}節　", "■", "○"])
        heading = self.line("heading", label + self.heading_text(), rng.choice([1, 1.1, 1.25]), rng.random() < 0.7)
        return replace(heading, margin=rng.choice([0, 0, 2, 4]), space=rng.choice([0.5, 1.5]))

    def date(self) -> str:
        write = self._rng.choice(_NUMERALS)
        era = self._rng.choice(["令和", "平成", "昭和"] if self.spell is str else ["明治", "大正"])
        return "{}{}年{}月{}日".format(era, *(write(self._rng.randint(1, most)) for most in (7, 12, 28)))

    def name(self) -> str:
        return rare_name(self._rng)

    def prose(self, characters: float, headings: float = 0.1, notes: int = 0) -> Iterator[Item]:
        """It may start in the middle of a sentence, as a page does."""
        rng, first = self._rng, True
        for text in self._take(characters):
            if not first and rng.random() < headings:
                yield self.heading()
            carried = first and headings < 0.2 and len(text) > 30 and rng.random() < 0.5
            text = _from_a_letter(text, rng.randrange(len(text) - 15)) if carried else text
            spans = self._spans(self.spell(text), marked=len(self._notes) < notes)
            yield Paragraph("paragraph", spans, indent=not (carried or text.startswith(UNINDENTED)))
            first = False

    def clauses(self, characters: float) -> Iterator[Item]:
        """Hanging numbers, several levels deep. Like a real notice, it says some things again with a word changed."""
        rng = self._rng
        levels, depth = rng.choice(_LEVELS), rng.randint(0, 3)
        numbers, said = [rng.randint(1, 9) for _ in levels], deque[str](maxlen=_OLDEST_CLAUSE)
        fresh = (sentence for text in self._take(characters) for sentence in sentences_of(text))
        while characters > 0 and (text := next(fresh, None) or (said and rng.choice(said))):
            if said and (draw := rng.random()) < 0.25:
                text = rng.choice(said)
                text = KANJI_WORD.sub(self.word(), text, count=1) if draw < 0.15 else text
            elif rng.random() < 0.2:
                text = self.heading_text()
            said.append(text)
            label = numeral(levels[depth], numbers[depth] % 20 + 1)
            numbers[depth:] = [numbers[depth] + 1] + [0] * (len(levels) - depth - 1)
            hang = min(2, len(label))
            yield Paragraph("item", (Span(self.spell(f"{label}　{text}")),), margin=depth + hang, indent=-hang)
            depth = min(len(levels) - 1, max(0, depth + rng.choice([-1, 0, 0, 0, 1])))
            characters -= len(text) + 8

    def bullets(self) -> Iterator[Item]:
        style = self._rng.choice(["・", "●", "○", "circled", "brackets"])
        sentences = [sentence for text in self._take(120) for sentence in sentences_of(text)]
        for number, text in enumerate(sentences[:5], 1):
            yield Paragraph("item", (Span(numeral(style, number) + self.spell(text)),), margin=2, indent=-1)

    def contents(self, lines: int, length: int) -> Iterator[Item]:
        page, leader = self._rng.randint(1, 90), self._rng.choice("……・")
        for number in range(1, lines + 1):
            page += self._rng.randint(1, 20)
            entry = f"{in_kanji(number)}　{self.heading_text()}"[: length - 8].strip()
            yield self.line("item", entry.ljust(length - 4, leader) + str(page))

    def notes(self) -> list[Item]:
        """Those whose marks the prose has had since the last call."""
        marks, self._notes = self._notes, []
        sources = (
            f"{self.name()}『{self.heading_text()}』{self.date()}、{self._rng.randint(2, 300)}頁。" for _ in marks
        )
        return [self.line("note", f"{mark}　{source}") for mark, source in zip(marks, sources, strict=True)]

    def table(self, room_em: float, vertical: bool) -> list[Item]:
        rng = self._rng
        style = rng.choice(["grid", "grid", "lines", "shaded"] + ["bars", "bars"] * (not vertical))
        count = 1 if style == "bars" else rng.randint(1, max(1, min(4, int(room_em // 7) - 1)))
        roster, same = rng.random() < 0.25, rng.choice(["同上", "〃", "－", "なし", "○"])
        columns = [self._column(same if style != "bars" and rng.random() < 0.3 else "", vertical) for _ in range(count)]
        rows = [("区分", *(self.word()[:5] for _ in columns))] * (style != "bars")
        for _ in range(rng.randint(3, 8)):
            rows.append((self.name() if roster else self.word()[:7], *(cell() for cell in columns)))
        number = (in_kanji if vertical else str)(rng.randint(1, 12))
        title = self.line("caption", f"{'図' if style == 'bars' else '表'}{number}　{self.heading_text()}", 0.9, True)
        return [replace(title, space=1), TableSpec(tuple(tuple(map(self.spell, row)) for row in rows), style)]

    def picture(self) -> list[Item]:
        return [Picture(self._figures.popleft())] if self._figures else []

    def _column(self, repeated: str, vertical: bool) -> Callable[[], str]:
        rng = self._rng
        unit, most = rng.choice(_UNITS), 10 ** rng.randint(2, 4)

        def cell() -> str:
            number = rng.randint(most // 10, most - 1)
            written = in_kanji_digits(number) if vertical else f"{number:,}"
            return repeated if repeated and rng.random() < 0.75 else written + unit

        return cell

    def _take(self, characters: float) -> Iterable[str]:
        taken = []
        while self._paragraphs and characters > 0:
            text = self._paragraphs.popleft()
            # What is far too long is parted at a sentence's end, and the rest waits.
            if (end := text.find("。", int(characters)) + 1) and text[end:].strip("」』） \n　"):
                text, rest = text[:end], _from_a_letter(text, end)
                self._paragraphs.appendleft(rest)
            taken.append(text)
            characters -= len(text) + 6
        return taken

    def _spans(self, text: str, marked: bool) -> tuple[Span, ...]:
        rng, spans, done = self._rng, [], 0
        for word in KANJI_WORD.finditer(text) if self.ruby or self.dots or marked else ():
            draw, noted = rng.random(), marked and rng.random() < 0.15
            if draw < self.ruby + self.dots or noted:
                ruby, dots = draw < self.ruby, self.ruby <= draw < self.ruby + self.dots
                spans += [
                    Span(text[done : word.start()]),
                    Span(word[0], reading(word[0], rng) * ruby, "dots" * dots),
                ]
                done = word.end()
            if noted:
                self._notes.append(self._note_form.format(len(self._notes) + 1))
                spans.append(Span(self._notes[-1], style="mark"))
                marked = False
        return tuple(span for span in (*spans, Span(text[done:])) if span.text)


def _from_a_letter(text: str, start: int) -> str:
    letter = re.search(r"[^\W\uff9e\uff9f]|[「『（]", text[start:])
    return text[start + letter.start() :] if letter else text[start:].strip()
