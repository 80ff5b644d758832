"""Captions from a vision model, one for each group of copies. They are experimental, and marked so."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

from jdococr.errors import UserError
from jdococr.figures.classes import class_of
from jdococr.figures.settings import FiguresConfig
from jdococr.figures.texts import PageTexts
from jdococr.pages.figures import PICTORIAL
from jdococr.pages.images import picture_at, preview
from jdococr.runtime.bulk import Failures, each
from jdococr.runtime.client import Client
from jdococr.runtime.files import Row, append_rows, digest, read_log, repair_log
from jdococr.runtime.progress import progress

CAPTIONS = ".captions.jsonl"
MAX_WORDS, MAX_CHARACTERS = 50, 100
# The paper's first captions summarised the page, so the text comes first and the task last.
_JAPANESE = (
    "{text}この画像は本の図版です。図版に何が見えるかを、日本語で{limit}字以内で説明してください。"
    "本文を要約せず、説明だけを出力してください。"
)
_OTHER = (
    "{text}This image is a figure from a book. Describe what the figure shows, in {language}, in at most {limit} "
    "words. Do not summarise the text. Reply with the description alone."
)
_CONTEXT_CHARACTERS, _MAX_TOKENS = 1500, 160
_IDEOGRAPHS = re.compile("[ぁ-ヿ㐀-鿿]")


class Captioner:
    def __init__(self, config: FiguresConfig) -> None:
        self._settings, self._min_confidence = config.captions, config.min_confidence
        self._client = Client(str(config.captions.url), config.captions.key_env)
        self._model = config.captions.model or self._client.only_model("captions.model")

    def caption(self, figures: Sequence[Row], texts: PageTexts, folder: Path, failures: Failures) -> None:
        """Asks for the groups that have no caption from this model, language and text yet."""
        repair_log(log := folder / CAPTIONS)
        latest = {row["digest"]: row["asked"] for row in read_log(log)}

        def ask(figure: Row) -> Row | None:
            prompt = self._prompt(texts.of(figure["page"]), texts.sample(figure["book"]))
            asked = digest([self._model, prompt])[:16]
            if latest.get(figure["digest"]) == asked:
                return None
            return {"digest": figure["digest"], "asked": asked, **self._answer(prompt, folder / figure["crop"])}

        chosen = _spokesmen(figures, self._min_confidence)
        with progress("captioning", len(chosen), unit="figures") as bar:
            for figure, row in each(ask, chosen.values(), self._settings.concurrency):
                if isinstance(row, UserError):
                    failures.add(figure["id"], f"no caption for {figure['crop']}: {row}")
                elif row:
                    append_rows(log, [row])
                bar.update()

    def _prompt(self, text: str, sample: str) -> str:
        language, text = self._settings.language, text.strip()[:_CONTEXT_CHARACTERS]
        known = sample or text
        if language.casefold() in ("japanese", "ja", "日本語") if language else not known or _is_ideographic(known):
            context = f"参考までに、同じページの本文です。\n<page>\n{text}\n</page>\n\n" if text else ""
            return _JAPANESE.format(text=context, limit=MAX_CHARACTERS)
        source = "the same page" if text else "another page of the book"
        shown = text or ("" if language else sample[:200])
        context = f"For reference, text from {source}:\n<page>\n{shown}\n</page>\n\n" if shown else ""
        return _OTHER.format(text=context, language=language or "the language of that text", limit=MAX_WORDS)

    def _answer(self, prompt: str, crop: Path) -> Row:
        preview(picture_at(crop)).save(file := io.BytesIO(), "JPEG", quality=90)
        answer = self._client.chat(
            self._model,
            prompt,
            file.getvalue(),
            max_tokens=_MAX_TOKENS,
            optional_params={"logprobs": True, "temperature": 0},
        )
        if not (said := " ".join(answer.text.split())):
            raise UserError(f"{self._model} said nothing; try another model")
        caption = _shortened(said, answer.whole)
        metadata = {
            "text": caption,
            "model": self._model,
            "experimental": True,
            "cut": caption != said or not answer.whole,
        }
        return {"caption": metadata | {"log_probabilities": answer.log_probabilities or None}}


def attach_captions(figures: Sequence[Row], min_confidence: float, folder: Path) -> None:
    """What was once paid for stays, whether or not this run names a server."""
    known = {row["digest"]: row["caption"] for row in read_log(folder / CAPTIONS)}
    chosen = _spokesmen(figures, min_confidence)
    for figure in figures:
        shows = class_of(figure, min_confidence) in PICTORIAL
        spokesman = chosen[figure["duplicate_group"]] if shows else figure
        figure["caption"] = (known.get(spokesman["digest"]) or known.get(figure["digest"])) if shows else None


def _spokesmen(figures: Sequence[Row], min_confidence: float) -> dict[str, Row]:
    """Of each group, the first figure that is neither an ornament nor an artifact."""
    chosen: dict[str, Row] = {}
    for figure in figures:
        if class_of(figure, min_confidence) in PICTORIAL:
            chosen.setdefault(figure["duplicate_group"], figure)
    return chosen


def _is_ideographic(text: str) -> bool:
    return len(_IDEOGRAPHS.findall(text)) > 0.2 * len(text)


def _shortened(said: str, whole: bool) -> str:
    """Within the limit, and if it was cut, then at the end of a sentence where it has one."""
    kept = said[:MAX_CHARACTERS] if _is_ideographic(said) else " ".join(said.split()[:MAX_WORDS])
    sentences = re.match(r".*(?:[。！？]|[.!?](?= |$))", kept)
    return sentences[0] if sentences and (kept != said or not whole) else kept
