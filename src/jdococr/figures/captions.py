"""Captions from a vision model, one for each group of copies. They are experimental, and marked so."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

from jdococr.errors import UserError
from jdococr.figures.settings import FiguresConfig
from jdococr.figures.texts import PageTexts
from jdococr.pages.figures import PICTORIAL
from jdococr.pages.images import picture_at, preview
from jdococr.runtime.bulk import Failures
from jdococr.runtime.client import Client
from jdococr.runtime.files import Row, digest
from jdococr.runtime.progress import progress
from jdococr.runtime.resume import ResumeLog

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
        self._settings = config.captions
        self._client = Client(str(config.captions.url), config.captions.key_env)
        self._model = config.captions.model or self._client.only_model("captions.model")

    def caption(
        self, figures: Sequence[Row], texts: PageTexts, folder: Path, log: ResumeLog, failures: Failures
    ) -> None:
        """Caption each group that has no caption from this server, model, language and page text yet."""

        def ask(figure: Row) -> Row | None:
            prompt = self._prompt(texts.of(figure["page"]), texts.sample(figure["book"]))
            asked = digest([self._model, prompt])[:16]
            earlier, url = log.get(figure["digest"], {}), self._client.url
            if earlier.get("asked") == asked and earlier.get("url", url) == url:
                return None
            return {
                "digest": figure["digest"],
                "asked": asked,
                "url": url,
                **self._answer(prompt, folder / figure["crop"]),
            }

        chosen = _representatives(figures).values()
        bar = progress("captioning", len(chosen), unit="figures")
        for _, row in failures.run(ask, chosen, self._settings.concurrency, bar):
            if row:
                log.add(row)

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
        if not (reply := " ".join(answer.text.split())):
            raise UserError(f"{crop}: {self._model} gave no caption; try another model")
        caption = _shortened(reply, answer.whole)
        metadata = {
            "text": caption,
            "model": self._model,
            "experimental": True,
            "cut": caption != reply or not answer.whole,
        }
        return {"caption": metadata | {"log_probabilities": answer.log_probabilities or None}}


def attach_captions(figures: Sequence[Row], log: ResumeLog) -> None:
    """Give each figure its group's caption. Captions of earlier runs stay, even if this run names no server."""
    known, chosen = {row["digest"]: row["caption"] for row in log.rows()}, _representatives(figures)
    for figure in figures:
        figure["caption"] = None
        if figure["class"] in PICTORIAL:
            figure["caption"] = known.get(chosen[figure["duplicate_group"]]["digest"]) or known.get(figure["digest"])


def _representatives(figures: Sequence[Row]) -> dict[str, Row]:
    """Return the first figure of each group that is neither an ornament nor an artifact."""
    chosen: dict[str, Row] = {}
    for figure in figures:
        if figure["class"] in PICTORIAL:
            chosen.setdefault(figure["duplicate_group"], figure)
    return chosen


def _is_ideographic(text: str) -> bool:
    return len(_IDEOGRAPHS.findall(text)) > 0.2 * len(text)


def _shortened(reply: str, whole: bool) -> str:
    """Cut a caption to the limit. One that is cut ends at its last complete sentence, if it has one."""
    kept = reply[:MAX_CHARACTERS] if _is_ideographic(reply) else " ".join(reply.split()[:MAX_WORDS])
    sentences = re.match(r".*(?:[。！？]|[.!?](?= |$))", kept)
    return sentences[0] if sentences and (kept != reply or not whole) else kept
