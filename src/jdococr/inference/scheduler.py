"""`engine=transformers`, with continuous batching: a page that ends leaves the batch, and a waiting page joins it."""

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
from jdococr.inference.decoder import decoder_for
from jdococr.inference.engine import TEMPERATURE, Completion, Request
from jdococr.inference.kv_cache import kv_bytes_per_token
from jdococr.inference.sequence import Sequence
from jdococr.models.encoder import Encoder
from jdococr.models.example import Example
from jdococr.runtime.host import cores, host_memory_bytes, release_freed_memory

# Beyond these batch sizes a step slows down in proportion, so throughput does not rise.
_GPU_ROWS, _CPU_ROWS = 128, 64
_READ_AHEAD, _LOADERS = 8, 4
# The KV cache gets this share of the memory that the weights leave. The rest is for prefill and the cache's growth.
_CACHE_SHARE = 0.7
# Each row with draft tokens costs one more attention call in every layer, so only a few rows may have them.
_MAX_DRAFT_ROWS = 4


def capacity_for(rows: int | None, on_gpu: bool) -> int:
    """Count the pages in the batch, and those whose images are prepared in the meantime."""
    return (rows or (_GPU_ROWS if on_gpu else _CPU_ROWS)) + _READ_AHEAD


class Scheduler:
    def __init__(
        self, model: PreTrainedModel, encoder: Encoder, penalty: float, rows: int | None, speculate: bool = True
    ) -> None:
        self._model, self._encoder, self._penalty = model, encoder, penalty
        self._decoder = decoder_for(model, encoder)
        self._speculate = speculate and self._decoder.takes_drafts
        rows = self._decoder.row_limit or rows
        self.capacity = capacity_for(rows, model.device.type == "cuda")
        self._max_rows = self.capacity - _READ_AHEAD
        # After running out of memory the batch is held to `_row_cap`, which rises again as pages finish.
        self._row_cap, self._finished_at_cap = self._max_rows, 0
        self._cache_tokens = None if rows else int(_CACHE_SHARE * _free_bytes(model.device) / kv_bytes_per_token(model))
        # Every thread that decodes images keeps memory of its own, so there are only a few such threads.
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
        content = request.content()
        try:
            return self._encoder.encode(content).cast(self._model.dtype)
        except ValueError as error:
            raise UserError(f"the model cannot take this image ({first_line(error)}); crop or remove it") from None

    def _run(self, threads: int) -> None:
        torch.set_num_threads(threads)  # This setting is separate for each thread.
        try:
            self._serve()
        except Exception as error:
            # A device that has failed once fails every later call too, so all pages get this error.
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
            self._recover()  # This runs outside the handler, whose traceback keeps the tensors alive.

    def _admit(self) -> None:
        while (
            self._waiting and len(self._rows) < min(self._max_rows, self._row_cap) and not (self._closed and self._rows)
        ):
            if self._cache_tokens:
                # Every row of the KV cache is as long as the longest, so the longest possible page sets the limit.
                self._max_rows = max(1, min(self._max_rows, self._cache_tokens // self._waiting[0].max_tokens))
                if len(self._rows) >= self._max_rows:
                    return
            self._decoder.max_rows = min(self._max_rows, self._row_cap)
            self._rows.append(self._waiting.popleft())
            self._decoder.prefill(self._rows[-1].example_so_far())

    def _step(self) -> None:
        rows = self._rows
        drafts: dict[int, list[int]] = {}
        for row, sequence in enumerate(rows if self._speculate else ()):
            if len(drafts) < _MAX_DRAFT_ROWS and (draft := sequence.draft()):
                drafts[row] = draft
        logits = self._decoder.step([sequence.last_token for sequence in rows], drafts).float()
        logit_rows = [*range(len(rows)), *(row for row, draft in drafts.items() for _ in draft)]
        chosen = self._scores(logits, logit_rows).argmax(1, keepdim=True)
        log_probabilities = logits.gather(1, chosen)[:, 0] - logits.logsumexp(1)
        sampled: list[list[tuple[int, float]]] = [[] for _ in rows]
        for row, token, score in zip(logit_rows, chosen[:, 0].tolist(), log_probabilities.tolist(), strict=True):
            sampled[row].append((token, score))
        for row in reversed(range(len(rows))):
            sequence = rows[row]
            self._decoder.advance(row, sequence.accept(sampled[row], drafts.get(row, [])))
            if sequence.finish:
                self._decoder.remove(row)
                rows[row] = rows[-1]
                rows.pop()
                sequence.done.set_result(sequence.completion())
                self._grow()

    def _grow(self) -> None:
        """Try a larger batch after two batches' worth of pages, because a shortage of memory may have passed."""
        self._finished_at_cap += 1
        if self._finished_at_cap >= 2 * self._row_cap:
            self._row_cap, self._finished_at_cap = min(self._max_rows, self._row_cap * 4 // 3 + 1), 0

    def _scores(self, logits: Tensor, logit_rows: list[int]) -> Tensor:
        """Apply the repetition penalty and sampling to the logits. The next token is the argmax of the result."""
        scores = logits
        if self._penalty != 1:
            # A draft has only tokens that its page has had already, so it can use the page's mask.
            seen = torch.stack([self._rows[row].seen(logits) for row in logit_rows])
            scores = torch.where(seen, torch.where(logits < 0, logits * self._penalty, logits / self._penalty), logits)
        for row, sequence in enumerate(self._rows):
            if sequence.forbidden or sequence.request.seed is not None:
                scores = scores.clone() if scores is logits else scores
                scores[row, sequence.forbidden] = -torch.inf
                if sequence.request.seed is not None:
                    scores[row] = scores[row] / TEMPERATURE + sequence.gumbel_noise(logits)
        return scores

    def _recover(self) -> None:
        """After running out of memory, prefill the pages again with their tokens so far, in a smaller batch."""
        self._decoder.clear()
        torch.cuda.empty_cache()
        rows, self._rows = self._rows, []
        if len(rows) > 1:
            self._row_cap, self._finished_at_cap = len(rows) * 3 // 4, 0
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
