"""One request while it is decoded, with its draft tokens for speculative decoding."""

from concurrent.futures import Future

import torch
from torch import Tensor

from jdococr.inference.engine import Completion, Request
from jdococr.models.encoder import Encoder
from jdococr.models.example import Example
from jdococr.pages.predictions import LENGTH, LOOP, STOP

_WATCH_EVERY = 32
# Drafts come from n-gram lookup: the text is expected to go on as it did after the same last `_NGRAM` tokens before.
_NGRAM = 8
_MIN_DRAFT, _MAX_DRAFT = 2, 64


class Sequence:
    def __init__(self, prompt: Example, request: Request, encoder: Encoder, done: Future[Completion]) -> None:
        self.request, self.done = request, done
        self._prompt, self._encoder = prompt, encoder
        self.max_tokens = len(prompt) + request.max_new_tokens
        self.finish: str | None = None
        detour = request.detour
        self._tokens = list(detour.completion.tokens[: detour.index]) if detour else []
        self._log_probabilities = list(detour.completion.log_probabilities[: detour.index]) if detour else []
        # These tokens are banned at the next step only.
        self.forbidden = sorted(detour.tried) if detour else []
        self._ngram_ends: dict[tuple[int, ...], int] = {}
        self._match: int | None = None
        self._draft_length = _MIN_DRAFT
        self._seen: Tensor | None = None
        self._marked = 0
        self._rng: torch.Generator | None = None

    @property
    def last_token(self) -> int:
        return self._tokens[-1] if self._tokens else int(self._prompt.input_ids[-1])

    def example_so_far(self) -> Example:
        return self._prompt.extended(self._tokens)

    def draft(self) -> list[int]:
        """Propose tokens for the model to verify in one step. Each draft that is accepted doubles the next one."""
        if self._match is None or self.request.seed is not None:
            return []
        room = min(self._draft_length, self.request.max_new_tokens - len(self._tokens) - 1)
        period = self._tokens[self._match :]
        return (period * (1 + room // len(period)))[:room]

    def accept(self, sampled: list[tuple[int, float]], draft: list[int]) -> int:
        """Take the model's tokens for as long as they match the draft, and one more. Return how many were taken."""
        self.forbidden, count = [], 0
        for (token, log_probability), drafted in zip(sampled, [*draft, None], strict=True):
            count += 1
            self._append(token, log_probability)
            if self.finish or token != drafted:
                break
        if draft:
            self._draft_length = min(2 * self._draft_length, _MAX_DRAFT) if count > len(draft) else _MIN_DRAFT
        return count

    def completion(self) -> Completion:
        return Completion(self._text(), str(self.finish), self._log_probabilities, len(self._prompt), self._tokens)

    def seen(self, logits: Tensor) -> Tensor:
        """Return a mask of the vocabulary's tokens that occur in the prompt or in the output so far."""
        if self._seen is None:
            self._seen = torch.zeros(logits.size(1), dtype=torch.bool, device=logits.device)
            self._seen[self._prompt.input_ids] = True
        for token in self._tokens[self._marked :]:
            self._seen[token] = True
        self._marked = len(self._tokens)
        return self._seen

    def gumbel_noise(self, logits: Tensor) -> Tensor:
        """The argmax of the scores plus this noise is a sample. Each page has its own rng, whatever the batch."""
        self._rng = self._rng or torch.Generator(logits.device).manual_seed(self.request.seed or 0)
        return -torch.empty_like(logits[0]).exponential_(generator=self._rng).log()

    def _append(self, token: int, log_probability: float) -> None:
        self._log_probabilities.append(log_probability)
        if token in self._encoder.stop_ids:
            self.finish = STOP
            return
        self._tokens.append(token)
        length, ngram, watch = len(self._tokens), tuple(self._tokens[-_NGRAM:]), self.request.watch
        self._match, self._ngram_ends[ngram] = self._ngram_ends.get(ngram), length
        if length >= self.request.max_new_tokens:
            self.finish = LENGTH
        elif watch and length % _WATCH_EVERY == 0 and watch(self._text()):
            self.finish = LOOP

    def _text(self) -> str:
        return self._encoder.decode([self._tokens])[0]
