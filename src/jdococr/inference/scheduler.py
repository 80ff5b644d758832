"""`engine=transformers`: the model in this process. A page that ends leaves the batch, and a waiting one joins it."""

import bisect
import queue
import threading
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from itertools import chain

import psutil
import torch
from torch import Tensor
from transformers import PreTrainedModel

from jdococr.errors import Halt, UserError, first_line
from jdococr.inference.decoder import cache_bytes_per_token, decoder_for
from jdococr.inference.engine import TEMPERATURE, Completion, Request
from jdococr.inference.sequence import Sequence
from jdococr.models.encoder import Encoder
from jdococr.models.example import Example
from jdococr.runtime.host import cores, host_memory_bytes, release_freed_memory

# Past these, more rows make a step slower by as much.
_GPU_ROWS, _CPU_ROWS = 128, 64
_READ_AHEAD, _LOADERS = 8, 4
# Of the memory that the weights leave, the cache's share. The rest is for a prompt's pass, and the cache's slack.
_CACHE_SHARE = 0.7
# Each is a call of its own to attention, in every layer.
_GUESSING_ROWS = 4


def capacity_for(rows: int | None, on_gpu: bool) -> int:
    """The pages in the batch, and those whose images are made ready meanwhile."""
    return (rows or (_GPU_ROWS if on_gpu else _CPU_ROWS)) + _READ_AHEAD


class Scheduler:
    def __init__(
        self, model: PreTrainedModel, encoder: Encoder, penalty: float, rows: int | None, speculate: bool = True
    ) -> None:
        self._model, self._encoder, self._penalty = model, encoder, penalty
        self._decoder = decoder_for(model, encoder)
        self._speculate = speculate and self._decoder.takes_guesses
        rows = self._decoder.row_limit or rows
        self.capacity = capacity_for(rows, model.device.type == "cuda")
        self._max_rows = self.capacity - _READ_AHEAD
        self._cache_tokens = (
            None if rows else int(_CACHE_SHARE * _free_bytes(model.device) / cache_bytes_per_token(model))
        )
        # Every thread that decodes images keeps memory of its own, so only a few do.
        self._loaders = ThreadPoolExecutor(min(_LOADERS, cores()))
        self._arrivals: queue.SimpleQueue[Sequence | None] = queue.SimpleQueue()
        self._waiting: deque[Sequence] = deque()
        self._rows: list[Sequence] = []
        self._closed = False
        self._thread = threading.Thread(target=self._run, args=(torch.get_num_threads(),), daemon=True)
        self._thread.start()

    def complete(self, request: Request) -> Completion:
        example = self._loaders.submit(self._encode, request).result()
        sequence = Sequence(example, request, self._encoder, Future())
        self._arrivals.put(sequence)
        return sequence.done.result()

    def token_at(self, completion: Completion, character: int) -> int:
        def characters(tokens: int) -> int:
            return len(self._encoder.decode([completion.tokens[:tokens]])[0])

        return bisect.bisect_right(range(len(completion.tokens) + 1), character, key=characters) - 1

    def close(self) -> None:
        self._closed = True
        self._arrivals.put(None)
        self._thread.join()
        self._loaders.shutdown(cancel_futures=True)

    def _encode(self, request: Request) -> Example:
        release_freed_memory()
        image = request.image()
        try:
            return self._encoder.encode(image).cast(self._model.dtype)
        except ValueError as error:
            raise UserError(f"the model cannot take this image ({first_line(error)}); crop or remove it") from None

    def _run(self, threads: int) -> None:
        torch.set_num_threads(threads)  # the setting belongs to the thread that made it
        try:
            self._serve()
        except Exception as error:
            # A device that has failed once fails every later call too, so the pages are answered without it.
            halt = Halt(f"the model failed ({type(error).__name__}: {first_line(error)}); check the GPU")
            halt.__cause__ = error
            for sequence in chain(self._rows, self._waiting, iter(self._arrivals.get, None)):
                sequence.done.set_exception(halt)

    @torch.inference_mode()
    def _serve(self) -> None:
        while not self._closed:
            with suppress(queue.Empty):
                while sequence := self._arrivals.get(block=not self._rows and not self._waiting):
                    self._waiting.append(sequence)
                return
            with suppress(torch.OutOfMemoryError):
                self._admit()
                self._step()
                continue
            self._recover()  # outside the handler, whose traceback holds the pass's tensors

    def _admit(self) -> None:
        while self._waiting and len(self._rows) < self._max_rows and not (self._closed and self._rows):
            if self._cache_tokens:
                # Every row of the cache is as long as the longest, so the longest that any page can get decides.
                self._max_rows = max(1, min(self._max_rows, self._cache_tokens // self._waiting[0].most_tokens))
                if len(self._rows) >= self._max_rows:
                    return
            self._decoder.max_rows = self._max_rows
            self._rows.append(self._waiting.popleft())
            self._decoder.admit(self._rows[-1].so_far())

    def _step(self) -> None:
        rows = self._rows
        guesses: dict[int, list[int]] = {}
        for row, sequence in enumerate(rows if self._speculate else ()):
            if len(guesses) < _GUESSING_ROWS and (guess := sequence.guess()):
                guesses[row] = guess
        logits = self._decoder.step([sequence.last_token for sequence in rows], guesses).float()
        owners = [*range(len(rows)), *(row for row, guess in guesses.items() for _ in guess)]
        chosen = self._scores(logits, owners).argmax(1, keepdim=True)
        log_probabilities = logits.gather(1, chosen)[:, 0] - logits.logsumexp(1)
        answers: list[list[tuple[int, float]]] = [[] for _ in rows]
        for row, token, score in zip(owners, chosen[:, 0].tolist(), log_probabilities.tolist(), strict=True):
            answers[row].append((token, score))
        for row in reversed(range(len(rows))):
            sequence = rows[row]
            self._decoder.advance(row, sequence.accept(answers[row], guesses.get(row, [])))
            if sequence.finish:
                self._decoder.remove(row)
                rows[row] = rows[-1]
                rows.pop()
                sequence.done.set_result(sequence.completion())

    def _scores(self, logits: Tensor, owners: list[int]) -> Tensor:
        """What the next token is the greatest of."""
        scores = logits
        if self._penalty != 1:
            # A guess is made of tokens that its page has had already, so all of it shares the page's marks.
            seen = torch.stack([self._rows[row].seen(logits) for row in owners])
            scores = torch.where(seen, torch.where(logits < 0, logits * self._penalty, logits / self._penalty), logits)
        for row, sequence in enumerate(self._rows):
            if sequence.forbidden or sequence.request.seed is not None:
                scores = scores.clone() if scores is logits else scores
                scores[row, sequence.forbidden] = -torch.inf
                if sequence.request.seed is not None:
                    scores[row] = scores[row] / TEMPERATURE + sequence.noise(logits)
        return scores

    def _recover(self) -> None:
        """After running out of memory, the pages start again from where they were, fewer at a time."""
        self._decoder.clear()
        torch.cuda.empty_cache()
        rows, self._rows = self._rows, []
        if len(rows) > 1:
            self._max_rows = len(rows) * 3 // 4
            self._waiting.extendleft(reversed(rows))
            return
        for sequence in rows:
            sequence.done.set_exception(
                UserError("the GPU ran out of memory on this page alone; free it or use a larger one")
            )


def _free_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(device)[0]
    return min(psutil.virtual_memory().available, host_memory_bytes() - psutil.Process().memory_info().rss)
