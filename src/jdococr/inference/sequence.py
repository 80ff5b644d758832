"""An answer as it is being written, token by token."""

from concurrent.futures import Future

import torch
from torch import Tensor

from jdococr.inference.engine import Completion, Request
from jdococr.models.encoder import Encoder
from jdococr.models.example import Example
from jdococr.pages.predictions import LENGTH, LOOP, STOP

_WATCH_EVERY = 32
# A guess is that the text goes on as it did the last time that it ended in so many of the same tokens.
_CONTEXT = 8
_FIRST_GUESS, _LONGEST_GUESS = 2, 64


class Sequence:
    def __init__(self, prompt: Example, request: Request, encoder: Encoder, done: Future[Completion]) -> None:
        self.request, self.done = request, done
        self._prompt, self._encoder = prompt, encoder
        self.most_tokens = len(prompt) + request.max_new_tokens
        self.finish: str | None = None
        detour = request.detour
        self._tokens = list(detour.completion.tokens[: detour.place]) if detour else []
        self._scores = list(detour.completion.log_probabilities[: detour.place]) if detour else []
        # For the next token only.
        self.forbidden = sorted(detour.tried) if detour else []
        self._followers: dict[tuple[int, ...], int] = {}
        self._echo: int | None = None
        self._reach = _FIRST_GUESS
        self._seen: Tensor | None = None
        self._marked = 0
        self._rng: torch.Generator | None = None

    @property
    def last_token(self) -> int:
        return self._tokens[-1] if self._tokens else int(self._prompt.input_ids[-1])

    def so_far(self) -> Example:
        return self._prompt.extended(self._tokens)

    def guess(self) -> list[int]:
        """The model checks all of it in one pass. In a loop every guess is right, and each is twice the last."""
        if self._echo is None or self.request.seed is not None:
            return []
        room = min(self._reach, self.request.max_new_tokens - len(self._tokens) - 1)
        period = self._tokens[self._echo :]
        return (period * (1 + room // len(period)))[:room]

    def accept(self, answers: list[tuple[int, float]], guess: list[int]) -> int:
        """Takes the model's tokens as far as the guess was right, and one more. Returns how many that was."""
        self.forbidden, count = [], 0
        for (token, score), guessed in zip(answers, [*guess, None], strict=True):
            count += 1
            self._append(token, score)
            if self.finish or token != guessed:
                break
        if guess:
            self._reach = min(2 * self._reach, _LONGEST_GUESS) if count > len(guess) else _FIRST_GUESS
        return count

    def completion(self) -> Completion:
        return Completion(self._text(), str(self.finish), self._scores, len(self._prompt), self._tokens)

    def seen(self, logits: Tensor) -> Tensor:
        """A mark for each token of the vocabulary that the prompt or the answer has."""
        if self._seen is None:
            self._seen = torch.zeros(logits.size(1), dtype=torch.bool, device=logits.device)
            self._seen[self._prompt.input_ids] = True
        for token in self._tokens[self._marked :]:
            self._seen[token] = True
        self._marked = len(self._tokens)
        return self._seen

    def noise(self, logits: Tensor) -> Tensor:
        """Gumbel's: the greatest score with it added is a sample. Its stream is the page's, whatever the batch."""
        self._rng = self._rng or torch.Generator(logits.device).manual_seed(self.request.seed or 0)
        return -torch.empty_like(logits[0]).exponential_(generator=self._rng).log()

    def _append(self, token: int, score: float) -> None:
        self._scores.append(score)
        if token in self._encoder.stop_ids:
            self.finish = STOP
            return
        self._tokens.append(token)
        length, context, watch = len(self._tokens), tuple(self._tokens[-_CONTEXT:]), self.request.watch
        self._echo, self._followers[context] = self._followers.get(context), length
        if length >= self.request.max_new_tokens:
            self.finish = LENGTH
        elif watch and length % _WATCH_EVERY == 0 and watch(self._text()):
            self.finish = LOOP

    def _text(self) -> str:
        return self._encoder.decode([self._tokens])[0]
