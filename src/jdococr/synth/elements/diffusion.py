"""An image generator that runs in this process, through diffusers."""

import io
import threading
from functools import cached_property
from typing import Any

from jdococr.errors import Halt, first_line, require_extra
from jdococr.synth.elements.roles import PAINTER_OPTIONS, ServedModel
from jdococr.synth.settings import Served


class LocalPainter(ServedModel):
    def __init__(self, served: Served) -> None:
        require_extra("diffusers", "diffusers", "models.diffusers=true")
        super().__init__("painter", served)
        self._lock = threading.Lock()

    def _paint(self, prompt: str, width: int, height: int, seed: int) -> bytes:
        import torch

        with self._lock:
            rng = torch.Generator().manual_seed(seed)
            try:
                (image,) = self._pipeline(prompt, width=width, height=height, generator=rng, **PAINTER_OPTIONS).images
            except torch.OutOfMemoryError:
                raise Halt(f"the GPU ran out of memory for {self.name}; free it, or set models.painter.url=") from None
        file = io.BytesIO()
        image.save(file, "PNG", compress_level=1)
        return file.getvalue()

    @cached_property
    def _pipeline(self) -> Any:
        from diffusers import DiffusionPipeline

        from jdococr.models.machine import Machine

        machine = Machine.here()
        try:
            pipeline = DiffusionPipeline.from_pretrained(self.name, dtype=machine.dtype("auto"), use_safetensors=True)
        except (OSError, ValueError) as error:
            raise Halt(f"{self.name} could not be loaded ({first_line(error)}); check models.painter.model") from None
        pipeline.set_progress_bar_config(disable=True)
        return pipeline.to(machine.device)
