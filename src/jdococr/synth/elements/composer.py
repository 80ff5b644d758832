"""Turning a page's plan into its elements. A stage uses a model if one is named, and built-in content if not."""

import random
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from jdococr.errors import UserError
from jdococr.runtime.files import Row
from jdococr.synth.elements.captions import caption_from, caption_numbers
from jdococr.synth.elements.diffusion import LocalPainter
from jdococr.synth.elements.drawings import KINDS
from jdococr.synth.elements.page import MAX_CAPTION_CHARACTERS, PICTURE_SIZES, Drawing, Elements, Figure
from jdococr.synth.elements.pictures import PictureFolder
from jdococr.synth.elements.roles import ServedModel, served_model
from jdococr.synth.elements.safety import Attempts, Rejected, SafetyFilter
from jdococr.synth.plan import PagePlan
from jdococr.synth.settings import SynthConfig
from jdococr.synth.texts.markdown import read_markdown
from jdococr.synth.texts.text import Text, complete_sentences, one_line, passages_of, tidy

_ASK_TEXT = (
    "「{}」について、日本語で解説文を書いてください。いくつかの段落に分け、段落の間には空行を入れてください。"
    "本文だけを出力してください。"
)
_ASK_TITLE = "次の文章に短い題名を一つ付けてください。題名だけを出力してください。\n\n{}"
_ASK_IMAGE_PROMPT = (
    "Write a prompt in English for an image generator, for one picture that illustrates the paragraph below. "
    "The picture must contain no letters, numbers or signs. Reply with the prompt alone.\n\n{}"
)
_ASK_SHORT_CAPTION = "この画像に短い題名を日本語で一つ付けてください。固有名詞は使わず、題名だけを出力してください。"
_ASK_LONG_CAPTION = "この画像の説明を日本語の二、三文で書いてください。固有名詞は使わず、説明だけを出力してください。"
_DEFAULT_IMAGE_PROMPT = "A picture with no text in it, illustrating: {}"
_LONG_CAPTION_SHARE = 0.1
_MAX_SHORT_CHARACTERS = 60
# The paper's texts have long paragraphs. Without this limit, dialogue would get a figure for every few words.
_CHARACTERS_PER_FIGURE = 100


class Composer:
    def __init__(self, config: SynthConfig) -> None:
        self._config, models = config, config.models
        self._pictures = PictureFolder(Path(config.figures).expanduser()) if config.figures else None
        self._writer = served_model("writer", models)
        self._prompter = served_model("prompter", models)
        self._captioner = served_model("captioner", models)
        self._painter = LocalPainter(models.painter) if models.diffusers else served_model("painter", models)
        self._filter = SafetyFilter(models)
        if config.nouns and not self._writer:
            raise UserError("nouns= needs a model to write about them; set models.url= or models.writer.url=")
        if self._painter and self._pictures:
            raise UserError("figures= and a painter both supply pictures; choose one")
        if self._painter and models.safety and not self._filter.judge:
            raise UserError(
                "painted pictures need a vision model to judge them; "
                "set models.judge.url= or models.captioner.url=, or turn the filter off with models.safety=false"
            )
        roles = (self._writer, self._prompter, self._painter, self._captioner)
        self.models = {model.role: model.name for model in roles if model}

    def record(self) -> Row:
        """Return the settings that decide the elements. A server's address is not one of them."""
        limits = {"max_tokens": self._config.models.max_tokens, "safety": self._filter.fingerprint}
        models = " ".join(f"{role}={name}" for role, name in (self.models | limits).items()) if self.models else None
        return {"figures": self._pictures and self._pictures.fingerprint, "models": models}

    def compose(self, plan: PagePlan) -> tuple[Elements | None, list[str]]:
        """Return the elements, or None if every text was rejected, and the stage of each rejected attempt."""
        attempts, text = Attempts(plan), plan.text
        try:
            text = self._write_text(attempts) if text.noun else text
        except Rejected:
            return None, attempts.rejections
        title = text.title if plan.titled else None
        if plan.titled and not title and self._writer:
            with suppress(Rejected):
                title = self._ask(attempts, "title", self._writer, _ASK_TITLE.format("\n\n".join(text.paragraphs)))
        slots = figure_slots(text.paragraphs, self._config.preset.max_figures, plan.rng("slots"))
        numbers = caption_numbers(plan.rng("numbering"))
        blocks: list[str | Figure] = []
        for slot in range(len(text.paragraphs) + 1):
            if slot in slots:
                with suppress(Rejected):
                    figure = self._figure(attempts, slot, text.paragraphs[slots[slot]])
                    blocks.append(replace(figure, caption=next(numbers) + figure.caption))
            blocks += text.paragraphs[slot : slot + 1]
        return Elements(title, tuple(blocks)), attempts.rejections

    def _write_text(self, attempts: Attempts) -> Text:
        writer, text = self._writer, attempts.plan.text
        assert writer

        def write(seed: int) -> str:
            answer = writer.chat(_ASK_TEXT.format(text.noun), max_tokens=self._config.models.max_tokens, seed=seed)
            _, blocks = read_markdown(answer.text if answer.whole else complete_sentences(answer.text))
            return "\n\n".join(filter(None, map(tidy, blocks)))

        paragraphs = self._filter.first_safe(attempts, "text", writer, write).split("\n\n")
        return passages_of(replace(text, paragraphs=tuple(paragraphs)), self._config.max_characters)[0]

    def _figure(self, attempts: Attempts, slot: int, paragraph: str) -> Figure:
        rng = attempts.plan.rng(f"figure/{slot}")
        long = rng.random() < _LONG_CAPTION_SHARE
        width, height = rng.choice(PICTURE_SIZES)[:: rng.choice([1, -1])]
        if self._pictures:
            picture, aspect, caption = self._pictures.sample(rng)
        elif self._painter:
            picture, aspect, caption = self._paint(attempts, slot, paragraph, width, height), width / height, ""
        else:
            drawing = Drawing(rng.choice(list(KINDS)), rng.getrandbits(32))
            return Figure(drawing, width / height, caption_from(paragraph, drawing.kind, long, rng))
        if not caption and self._captioner:
            prompt = _ASK_LONG_CAPTION if long else _ASK_SHORT_CAPTION
            caption = self._ask(attempts, f"caption/{slot}", self._captioner, prompt, picture)
        return Figure(picture, aspect, caption or caption_from(paragraph, "picture", long, rng))

    def _paint(self, attempts: Attempts, slot: int, paragraph: str, width: int, height: int) -> Path:
        painter, prompter, prompt = self._painter, self._prompter, _DEFAULT_IMAGE_PROMPT.format(paragraph)
        assert painter
        if prompter:

            def write(seed: int) -> str:
                return one_line(prompter.chat(_ASK_IMAGE_PROMPT.format(paragraph), max_tokens=200, seed=seed).text)

            prompt = self._filter.first_safe(attempts, f"prompt/{slot}", prompter, write)
        paint = partial(painter.paint, prompt, width, height)
        return self._filter.first_safe(attempts, f"picture/{slot}", painter, paint)

    def _ask(self, attempts: Attempts, stage: str, model: ServedModel, prompt: str, picture: Path | None = None) -> str:
        """Ask for a title or a caption, and strip the label, quotes and emphasis that models put around one."""
        long = prompt == _ASK_LONG_CAPTION
        limit = MAX_CAPTION_CHARACTERS if long else _MAX_SHORT_CHARACTERS

        def write(seed: int) -> str:
            answer = model.chat(prompt, picture, max_tokens=limit, seed=seed)
            lines = tidy(re.sub(r"[*#]+", "", answer.text)).split("\n")
            text = re.sub(r"^(?:題名|タイトル|説明)\s*[:：]\s*", "", "".join(lines) if long else lines[0])
            text = re.sub(r'^(?:「([^「」]*)」|『([^『』]*)』|"([^"]*)")$', r"\1\2\3", text)
            return (text if answer.whole and len(text) <= limit else complete_sentences(text[:limit])).strip()

        return self._filter.first_safe(attempts, stage, model, write)


def figure_slots(paragraphs: Sequence[str], max_figures: int, rng: random.Random) -> dict[int, int]:
    """Match random slots to paragraphs, at the least total squared distance. Slot n is just before paragraph n."""
    limit = min(max_figures, len(paragraphs) // 2, 1 + sum(map(len, paragraphs)) // _CHARACTERS_PER_FIGURE)
    slots = sorted(rng.sample(range(len(paragraphs) + 1), rng.randint(0, limit)))
    if not slots:
        return {}
    from scipy.optimize import linear_sum_assignment  # It is slow to import, and workers never need it.

    costs = [[(slot - 0.5 - paragraph) ** 2 for paragraph in range(len(paragraphs))] for slot in slots]
    return dict(zip(slots, linear_sum_assignment(costs)[1].tolist(), strict=True))
