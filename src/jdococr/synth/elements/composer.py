"""From a page's plan to its elements, by the models that are named and without them where none is."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from jdococr.errors import UserError
from jdococr.runtime.files import Row
from jdococr.synth.elements.album import Album
from jdococr.synth.elements.captions import Numbering, caption_from
from jdococr.synth.elements.diffusion import LocalPainter
from jdococr.synth.elements.drawings import KINDS
from jdococr.synth.elements.page import MAX_CAPTION_CHARACTERS, PICTURE_SIZES, Drawing, Elements, Figure
from jdococr.synth.elements.roles import ServedModel, served_model
from jdococr.synth.elements.safety import Filter, Rejected
from jdococr.synth.elements.slots import figure_slots
from jdococr.synth.plan import PagePlan
from jdococr.synth.settings import SynthConfig
from jdococr.synth.texts.markdown import read_markdown
from jdococr.synth.texts.text import Text, one_line, passages_of, tidy, whole_sentences

_WRITE = (
    "「{}」について、日本語で解説文を書いてください。いくつかの段落に分け、段落の間には空行を入れてください。"
    "本文だけを出力してください。"
)
_TITLE = "次の文章に短い題名を一つ付けてください。題名だけを出力してください。\n\n{}"
_PROMPT = (
    "Write a prompt in English for an image generator, for one picture that illustrates the paragraph below. "
    "The picture must contain no letters, numbers or signs. Reply with the prompt alone.\n\n{}"
)
_SHORT_CAPTION = "この画像に短い題名を日本語で一つ付けてください。固有名詞は使わず、題名だけを出力してください。"
_LONG_CAPTION = "この画像の説明を日本語の二、三文で書いてください。固有名詞は使わず、説明だけを出力してください。"
_NO_WRITING = "A picture with no text in it, illustrating: {}"
_LONG_CAPTION_SHARE = 0.1
_SHORT_CHARACTERS = 60


@dataclass
class _Draft:
    plan: PagePlan
    # The stage of each attempt that the filter rejected.
    rejections: list[str] = field(default_factory=list)

    def seed(self, stage: str, attempt: int) -> int:
        return self.plan.rng(f"{stage}/{attempt}").getrandbits(31)


class Composer:
    def __init__(self, config: SynthConfig) -> None:
        self._config, models = config, config.models
        self._album = Album(Path(config.figures).expanduser()) if config.figures else None
        self._writer = served_model("writer", models)
        self._prompter = served_model("prompter", models)
        self._captioner = served_model("captioner", models)
        self._painter = LocalPainter(models.painter) if models.diffusers else served_model("painter", models)
        self._filter = Filter(models)
        if config.nouns and not self._writer:
            raise UserError("nouns= needs a model to write about them; set models.url= or models.writer.url=")
        if self._painter and self._album:
            raise UserError("figures= and a painter both supply pictures; choose one")
        if self._painter:
            self._filter.require_picture_judge()
        roles = (self._writer, self._prompter, self._painter, self._captioner)
        self.models = {model.role: model.name for model in roles if model}

    def record(self) -> Row:
        """What decides the elements. A server's address does not."""
        limits = {"max_tokens": self._config.models.max_tokens, "safety": self._filter.fingerprint}
        models = " ".join(f"{role}={name}" for role, name in (self.models | limits).items()) if self.models else None
        return {"figures": self._album and self._album.fingerprint, "models": models}

    def compose(self, plan: PagePlan) -> tuple[Elements | None, list[str]]:
        """The elements, or None if no safe text could be had, and the stages at which something was rejected."""
        draft, text = _Draft(plan), plan.text
        try:
            text = self._written(draft) if text.noun else text
        except Rejected:
            return None, draft.rejections
        title = text.title if plan.titled else None
        if plan.titled and not title and self._writer:
            with suppress(Rejected):
                title = self._say(draft, "title", self._writer, _TITLE.format("\n\n".join(text.paragraphs)))
        slots = figure_slots(text.paragraphs, self._config.preset.max_figures, plan.rng("slots"))
        numbering = Numbering(plan.rng("numbering"))
        blocks: list[str | Figure] = []
        for slot in range(len(text.paragraphs) + 1):
            if slot in slots:
                with suppress(Rejected):
                    figure = self._figure(draft, slot, text.paragraphs[slots[slot]])
                    blocks.append(replace(figure, caption=numbering.next(figure.caption)))
            blocks += text.paragraphs[slot : slot + 1]
        return Elements(title, tuple(blocks)), draft.rejections

    def _written(self, draft: _Draft) -> Text:
        writer, text = self._writer, draft.plan.text
        assert writer

        def write(attempt: int) -> str:
            limit, seed = self._config.models.max_tokens, draft.seed("text", attempt)
            answer = writer.chat(_WRITE.format(text.noun), max_tokens=limit, seed=seed)
            _, blocks = read_markdown(answer.text if answer.whole else whole_sentences(answer.text))
            return "\n\n".join(filter(None, map(tidy, blocks)))

        paragraphs = self._filter.passed("text", writer, write, draft.rejections).split("\n\n")
        return passages_of(replace(text, paragraphs=tuple(paragraphs)), self._config.max_characters)[0]

    def _figure(self, draft: _Draft, slot: int, paragraph: str) -> Figure:
        rng = draft.plan.rng(f"figure/{slot}")
        long = rng.random() < _LONG_CAPTION_SHARE
        width, height = rng.choice(PICTURE_SIZES)[:: rng.choice([1, -1])]
        if self._album:
            picture, aspect, caption = self._album.pick(rng)
        elif self._painter:
            picture, aspect, caption = self._painted(draft, slot, paragraph, width, height), width / height, ""
        else:
            drawing = Drawing(rng.choice(list(KINDS)), rng.getrandbits(32))
            return Figure(drawing, width / height, caption_from(paragraph, drawing.kind, long, rng))
        if not caption and self._captioner:
            prompt = _LONG_CAPTION if long else _SHORT_CAPTION
            caption = self._say(draft, f"caption/{slot}", self._captioner, prompt, picture, long=long)
        return Figure(picture, aspect, caption or caption_from(paragraph, "picture", long, rng))

    def _painted(self, draft: _Draft, slot: int, paragraph: str, width: int, height: int) -> Path:
        painter, prompter, prompt = self._painter, self._prompter, _NO_WRITING.format(paragraph)
        assert painter
        if prompter:

            def write(attempt: int) -> str:
                seed = draft.seed(f"prompt/{slot}", attempt)
                return one_line(prompter.chat(_PROMPT.format(paragraph), max_tokens=200, seed=seed).text)

            prompt = self._filter.passed("prompt", prompter, write, draft.rejections)

        def paint(attempt: int) -> Path:
            return painter.paint(prompt, width, height, draft.seed(f"picture/{slot}", attempt))

        return self._filter.passed("picture", painter, paint, draft.rejections)

    def _say(
        self,
        draft: _Draft,
        stage: str,
        model: ServedModel,
        prompt: str,
        picture: Path | None = None,
        long: bool = False,
    ) -> str:
        """A title or a caption, without the label, quotes and emphasis that models like to put round one."""
        limit = MAX_CAPTION_CHARACTERS if long else _SHORT_CHARACTERS

        def say(attempt: int) -> str:
            answer = model.chat(prompt, picture, max_tokens=limit, seed=draft.seed(stage, attempt))
            lines = tidy(re.sub(r"[*#]+", "", answer.text)).split("\n")
            words = re.sub(r"^(?:題名|タイトル|説明)\s*[:：]\s*", "", "".join(lines) if long else lines[0])
            words = re.sub(r'^(?:「([^「」]*)」|『([^『』]*)』|"([^"]*)")$', r"\1\2\3", words)
            return (words if answer.whole and len(words) <= limit else whole_sentences(words[:limit])).strip()

        return self._filter.passed(stage.partition("/")[0], model, say, draft.rejections)
