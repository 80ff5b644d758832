"""The content of a page, built from the user's text: prose, clauses, headings, notes and tables."""

import random
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from jdococr.synth.elements.captions import full_width, in_kanji, in_kanji_digits, keywords
from jdococr.synth.elements.page import Elements, Figure
from jdococr.synth.layout.markup import UNINDENTED
from jdococr.synth.plan import PagePlan
from jdococr.synth.real.spec import Item, Paragraph, Span, TableSpec, plain
from jdococr.synth.real.spelling import KANJI_WORD, fake_reading, numeral, rare_name, to_old_forms
from jdococr.synth.settings import OLD_SPELLING, READINGS
from jdococr.synth.texts.text import split_sentences

_HEADINGS = ("{}", "{}と{}", "{}について", "{}の現状", "{}をめぐって", "{}の{}", "{}に関する事項", "{}とは何か")
_LEVELS = (
    ("part", "kanji", "bracketed", "iroha", "circled"),
    ("article", "digit", "kanji", "iroha", "brackets"),
    ("digit", "brackets", "iroha", "circled", "・"),
)
_NUMERALS: tuple[Callable[[int], str], ...] = (in_kanji, in_kanji, full_width, str)
_UNITS = ("", "", "円", "人", "件", "％", "点")
_RECENT_CLAUSES = 12
# Kanji end a word if punctuation or a particle follows. Other kana may be the word's own ending.
_WORD_END = re.compile("[、。」』）をはのにでと]")


class ContentBuilder:
    def __init__(self, elements: Elements, plan: PagePlan, without: Sequence[str], rng: random.Random) -> None:
        """`without` names the features of `REAL_FEATURES` to leave out."""
        rest, others, self.without = plan.rest, plan.others, without
        texts = () if READINGS in without else (*others, *rest, plan.text)
        self._readings = {word: reading for text in texts for word, reading in text.readings}
        paragraphs = [block for block in elements.blocks if isinstance(block, str)]
        self._paragraphs = deque([*paragraphs, *(paragraph for text in rest for paragraph in text.paragraphs)])
        self._others, self._rng = deque(others), rng
        self._figures = deque(block for block in elements.blocks if isinstance(block, Figure))
        self._words = keywords("。".join(self._paragraphs))
        self.title = (elements.title or self.heading_text())[:24].strip()
        self.spell: Callable[[str], str] = str
        # These are the shares of kanji words that get ruby, and that get emphasis dots.
        self.ruby, self.dots = 0.0, 0.0
        self._notes: list[str] = []
        self._note_form = rng.choice(["注{}", "＊{}", "({})", "※{}"])

    def use_old_forms(self) -> None:
        katakana = self._rng.random() < 0.3
        if OLD_SPELLING not in self.without:
            self.spell = lambda text: to_old_forms(text, katakana)
            self._readings = {self.spell(word): self.spell(reading) for word, reading in self._readings.items()}

    def next_article(self, characters: int) -> None:
        """Start an article, and add other documents if this one has too few characters left."""
        while self._others and sum(map(len, self._paragraphs)) < characters:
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
        return "{}{}年{}月{}日".format(era, *(write(self._rng.randint(1, maximum)) for maximum in (7, 12, 28)))

    def name(self) -> str:
        return rare_name(self._rng)

    def prose(self, characters: float, headings: float = 0.1, notes: int = 0) -> Iterator[Item]:
        """Yield paragraphs and headings. The text may start in the middle of a sentence, as on real pages."""
        rng, first = self._rng, True
        for text in self._take(characters):
            if not first and rng.random() < headings:
                yield self.heading()
            continued = first and headings < 0.2 and len(text) > 30 and rng.random() < 0.5
            text = _from_next_letter(text, rng.randrange(len(text) - 15)) if continued else text
            spans = self._spans(self.spell(text), marked=len(self._notes) < notes)
            yield Paragraph("paragraph", spans, indent=not (continued or text.startswith(UNINDENTED)))
            first = False

    def clauses(self, characters: float) -> Iterator[Item]:
        """Yield nested clauses with hanging numbers. As in real notices, some repeat, exactly or with one new word."""
        rng = self._rng
        levels, depth = rng.choice(_LEVELS), rng.randint(0, 3)
        numbers, recent = [rng.randint(1, 9) for _ in levels], deque[str](maxlen=_RECENT_CLAUSES)
        fresh = (sentence for text in self._take(characters) for sentence in split_sentences(text))
        while characters > 0 and (text := next(fresh, None) or (recent and rng.choice(recent))):
            if recent and (roll := rng.random()) < 0.25:
                text = rng.choice(recent)
                text = KANJI_WORD.sub(self.word(), text, count=1) if roll < 0.15 else text
            elif rng.random() < 0.2:
                text = self.heading_text()
            recent.append(text)
            label = numeral(levels[depth], numbers[depth] % 20 + 1)
            numbers[depth:] = [numbers[depth] + 1] + [0] * (len(levels) - depth - 1)
            hang = min(2, len(label))
            yield Paragraph("item", (Span(self.spell(f"{label}　{text}")),), margin=depth + hang, indent=-hang)
            depth = min(len(levels) - 1, max(0, depth + rng.choice([-1, 0, 0, 0, 1])))
            characters -= len(text) + 8

    def bullets(self) -> Iterator[Item]:
        style = self._rng.choice(["・", "●", "○", "circled", "brackets"])
        sentences = [sentence for text in self._take(120) for sentence in split_sentences(text)]
        for number, text in enumerate(sentences[:5], 1):
            yield Paragraph("item", (Span(numeral(style, number) + self.spell(text)),), margin=2, indent=-1)

    def contents(self, lines: int, length: int) -> Iterator[Item]:
        page, leader = self._rng.randint(1, 90), self._rng.choice("……・")
        for number in range(1, lines + 1):
            page += self._rng.randint(1, 20)
            entry = f"{in_kanji(number)}　{self.heading_text()}"[: length - 8].strip()
            yield self.line("item", entry.ljust(length - 4, leader) + str(page))

    def notes(self) -> list[Item]:
        """Return a note for each mark that the prose has received since the last call."""
        marks, self._notes = self._notes, []
        return [self.line("note", f"{mark}　{self._citation()}") for mark in marks]

    def table(self, room_em: float, vertical: bool) -> list[Item]:
        rng = self._rng
        style = rng.choice(["grid", "grid", "lines", "shaded"] + ["bars", "bars"] * (not vertical))
        count = 1 if (bars := style == "bars") else rng.randint(1, max(1, min(4, int(room_em // 7) - 1)))
        roster, ditto = rng.random() < 0.25, rng.choice(["同上", "〃", "－", "なし", "○"])
        columns = [self._column(ditto if not bars and rng.random() < 0.3 else "", vertical) for _ in range(count)]
        rows = [("区分", *(self.word()[:5] for _ in columns))] * (not bars)
        for _ in range(rng.randint(3, 8)):
            rows.append((self.name() if roster else self.word()[:7], *(cell() for cell in columns)))
        number = (in_kanji if vertical else str)(rng.randint(1, 12))
        title = self.line("caption", f"{'図' if bars else '表'}{number}　{self.heading_text()}", 0.9, True)
        return [replace(title, space=1), TableSpec(tuple(tuple(map(self.spell, row)) for row in rows), style)]

    def picture(self) -> list[Item]:
        return [self._figures.popleft()] if self._figures else []

    def _citation(self) -> str:
        return f"{self.name()}『{self.heading_text()}』{self.date()}、{self._rng.randint(2, 300)}頁。"

    def _column(self, repeated: str, vertical: bool) -> Callable[[], str]:
        rng = self._rng
        unit, maximum = rng.choice(_UNITS), 10 ** rng.randint(2, 4)

        def cell() -> str:
            number = rng.randint(maximum // 10, maximum - 1)
            written = in_kanji_digits(number) if vertical else f"{number:,}"
            return repeated if repeated and rng.random() < 0.75 else written + unit

        return cell

    def _take(self, characters: float) -> Iterable[str]:
        taken = []
        while self._paragraphs and characters > 0:
            text = self._paragraphs.popleft()
            # A paragraph that is too long is split at the end of a sentence, and the rest goes back in the queue.
            if (end := text.find("。", int(characters)) + 1) and text[end:].strip("」』） \n　"):
                text, rest = text[:end], _from_next_letter(text, end)
                self._paragraphs.appendleft(rest)
            taken.append(text)
            characters -= len(text) + 6
        return taken

    def _ruby_of(self, word: str, roll: float) -> str:
        """A text that gives readings has only those, unless the page has ruby on most words, which no text gives."""
        if self.ruby and word in self._readings:
            return self._readings[word]
        is_made_up = roll < self.ruby and (not self._readings or self.ruby > 0.5)
        return self.spell(fake_reading(word, self._rng)) if is_made_up else ""

    def _spans(self, text: str, marked: bool) -> tuple[Span, ...]:
        rng, spans, end_of_last = self._rng, [], 0
        for word in KANJI_WORD.finditer(text) if self.ruby or self.dots or marked else ():
            roll, noted = rng.random(), marked and rng.random() < 0.3 and bool(_WORD_END.match(text, word.end()))
            ruby, dots = self._ruby_of(word[0], roll), self.ruby <= roll < self.ruby + self.dots
            if ruby or dots or noted:
                spans.append(Span(text[end_of_last : word.start()]))
                spans.append(Span(word[0], ruby, "dots" * (dots and not ruby)))
                end_of_last = word.end()
            if noted:
                self._notes.append(self._note_form.format(len(self._notes) + 1))
                spans.append(Span(self._notes[-1], style="mark"))
                marked = False
        return tuple(span for span in (*spans, Span(text[end_of_last:])) if span.text)


def _from_next_letter(text: str, start: int) -> str:
    letter = re.search(r"[^\W\uff9e\uff9f]|[「『（]", text[start:])
    return text[start + letter.start() :] if letter else text[start:].strip()
