"""Making sense of what OpenAI-compatible servers send back, which differs from server to server."""

import json
import re
from collections.abc import Callable, Collection, Generator
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from jdococr.errors import UserError

_WATCH_EVERY_CHARACTERS = 32
_FINISHED = ("stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete")
_AT_LIMIT = ("length", "model_length", "max_tokens")
# Some chat templates open the <think> tag in the prompt, so the answer has only the closing one.
_THOUGHT = re.compile(r"\s*<think>.*?(?:</think>\s*|\Z)|(?:(?!<think>).)*?</think>(?:\n\s*|\Z)", re.DOTALL)
_MIN_KEY_PART = 8


class Refused(UserError):
    """The server's own filter declined the request."""


class NoAnswer(Exception):
    """The server is not there, is busy, or broke off in the middle of an answer."""


class RateLimited(NoAnswer):
    """The server asks us to wait. That says nothing about the request."""


@dataclass
class Answer:
    text: str
    # This is False if the token limit or the caller ended the answer.
    whole: bool
    halted: bool = False
    log_probabilities: list[float] = field(default_factory=list)
    prompt_tokens: int | None = None


def read_answer(reply: Any, watch: Callable[[str], object] | None, url: str) -> Answer:
    """Collect a stream or a whole reply. A reasoning model's thoughts are left out of the text and the confidence."""
    text, tokens, finish, prompt_tokens, watched, halted = "", list[Any](), None, None, 0, False
    with closing(_chunks(reply)) as chunks:
        for chunk in chunks:
            # A proxy may send its own error page, and some servers send an error, with status 200.
            if error := chunk if isinstance(chunk, str) else getattr(chunk, "error", None):
                raise NoAnswer(error)
            prompt_tokens = chunk.usage.prompt_tokens if chunk.usage else prompt_tokens
            for choice in chunk.choices or ():
                message = getattr(choice, "message", None)
                if part := message or choice.delta:
                    text += part.content or ""
                    finish = "content_filter" if part.refusal else finish
                finish = finish or choice.finish_reason or (message and "stop")
                tokens += (choice.logprobs and choice.logprobs.content) or ()
            if watch and not finish and len(text) >= watched + _WATCH_EVERY_CHARACTERS:
                watched = len(text)
                if halted := bool(watch(_without_thought(text))):
                    break
    whole = not halted and _is_finished(finish, url)
    if (visible := _without_thought(text)) != text:
        tokens = tokens[len(tokens) - _count_covering(tokens, visible) :]
    return Answer(visible, whole, halted, [token.logprob for token in tokens], prompt_tokens)


def rejected_params(complaint: str, sent: Collection[str]) -> set[str]:
    """Return the parameters that an error complains of. Those that it only echoes with their values do not count."""
    assigned = [name for name in sent if f"{name}=" in complaint]
    echo = r"""\w+\\*["']\s*:|\w+=""" if len(assigned) > 1 else r"""\w+\\*["']\s*:"""
    return set(sent) & set(re.findall(r"\w+", re.sub(echo, "", complaint)))


def redact(text: str, key: str | None) -> str:
    """Remove a key from a message. Servers also echo a key in part, so each word with a part of it goes."""
    if not key:
        return text
    parts = {key[start : start + _MIN_KEY_PART] for start in range(max(1, len(key) - _MIN_KEY_PART + 1))}
    return re.sub(r"""[^\s"']+""", lambda word: "..." if any(part in word[0] for part in parts) else word[0], text)


def _is_finished(finish: str | None, url: str) -> bool:
    """Return False at the token limit. Raise if the answer ended in any other way than by the model's choice."""
    if finish == "content_filter":
        raise Refused(f"{url} declined the request")
    if finish in (None, "abort"):
        raise NoAnswer("the answer broke off")
    if str(finish).lower() not in (*_FINISHED, *_AT_LIMIT):
        raise UserError(f"{url} ended its answer with finish_reason '{finish}'; see the server's log")
    return str(finish).lower() in _FINISHED


def _without_thought(text: str) -> str:
    thought = _THOUGHT.match(text) if "think>" in text else None
    return text[thought.end() :] if thought else text


def _count_covering(tokens: list[Any], ending: str) -> int:
    """Count the last tokens that make up `ending`."""
    count, missing = 0, len(ending)
    while missing > 0 and count < len(tokens):
        count += 1
        missing -= len(tokens[-count].token)
    return count


def _chunks(reply: Any) -> Generator[Any, None, None]:
    """Yield a stream's chunks, or a whole reply as one chunk. Some servers send that even when asked to stream."""
    import openai

    if not isinstance(reply, openai.Stream):
        yield reply
        return
    with reply:
        if "json" in reply.response.headers.get("content-type", ""):
            yield openai.types.chat.ChatCompletion.construct(**json.loads(reply.response.read()))
        else:
            yield from reply
