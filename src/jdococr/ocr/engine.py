"""The model in this process, decoding greedily in batches."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import torch

from jdococr.errors import UserError
from jdococr.models.batches import pad, to_device
from jdococr.models.encoder import Encoder
from jdococr.models.load import load_model
from jdococr.models.machine import GB, Machine
from jdococr.ocr.settings import DecodeSettings, EngineSettings
from jdococr.pages.images import read_image
from jdococr.pages.page import Page

_GPU_BATCH, _CPU_BATCH = 32, 8
# The weights, and room to decode one page.
_MEMORY_PER_WEIGHT = 1.15


@dataclass(frozen=True)
class Reading:
    page: Page
    text: str
    # "stop" if the model ended its turn, "length" if the token limit did.
    finish: str


def require_room(name: str, parameters: int, machine: Machine, settings: EngineSettings) -> None:
    need = parameters * machine.dtype(settings.precision).itemsize * _MEMORY_PER_WEIGHT
    if need > machine.memory_bytes:
        halves = machine.dtype(settings.precision) == torch.float32 and need / 2 <= machine.memory_bytes
        raise UserError(
            f"{name} ({parameters / 1e9:.1f}B parameters) needs {need / GB:,.0f} GB on one device and this machine "
            f"has {machine}; use a larger GPU{', engine.precision=bf16' if halves else ''} or a smaller model"
        )


class Engine:
    def __init__(
        self, encoder: Encoder, decode: DecodeSettings, settings: EngineSettings, machine: Machine, seed: int
    ) -> None:
        self.encoder = encoder
        self.batch_size = settings.batch_size or (_GPU_BATCH if machine.gpus else _CPU_BATCH)
        self.model = load_model(encoder, machine.dtype(settings.precision), seed, machine.device)
        encoder.family.speed_up(self.model)
        # A config that is merely passed to `generate` is filled up from the checkpoint's own.
        self.model.generation_config = encoder.greedy(decode.max_new_tokens, decode.repetition_penalty)

    def read(self, pages: Sequence[Page]) -> Iterator[list[Reading]]:
        """The readings of a batch at a time. A batch takes as long as its longest text, so put like pages together."""
        done = 0
        while done < len(pages):
            batch = pages[done : done + self.batch_size]
            try:
                readings = self._read_batch(batch)
            except torch.OutOfMemoryError:
                if len(batch) == 1:
                    raise UserError(
                        f"{batch[0].image}: the GPU ran out of memory on this one page; free it or use a larger one"
                    ) from None
                self.batch_size = len(batch) // 2
                continue
            done += len(batch)
            yield readings

    @torch.inference_mode()
    def _read_batch(self, pages: Sequence[Page]) -> list[Reading]:
        with ThreadPoolExecutor() as pool:
            images = list(pool.map(read_image, pages))
        inputs = pad(self.encoder, [self.encoder.encode(image).cast(self.model.dtype) for image in images], "left")
        rows = self.model.generate(**to_device(inputs, self.model.device), use_cache=True)
        readings = []
        for page, ids in zip(pages, rows[:, inputs["input_ids"].size(1) :].tolist(), strict=True):
            end = next((place for place, token in enumerate(ids) if token in self.encoder.stop_ids), None)
            readings.append(Reading(page, self.encoder.decode([ids[:end]])[0], "length" if end is None else "stop"))
        return readings
