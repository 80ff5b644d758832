"""Reading with the model's own weights: in this process, or with a replica on every GPU of a machine or cluster."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from functools import partial

import torch

from jdococr.errors import Halt, UserError
from jdococr.inference.reader import PageReader
from jdococr.inference.scheduler import Scheduler, capacity_for
from jdococr.inference.settings import DecodeSettings, EngineSettings
from jdococr.inference.system import ReadingConfig, Started, System, with_penalty
from jdococr.models.encoder import Encoder
from jdococr.models.load import load_encoder, load_model, skeleton
from jdococr.models.machine import GB, Machine
from jdococr.models.spec import ModelSpec, resolve
from jdococr.pages.inspection import ImageInfo
from jdococr.pages.page import Page
from jdococr.runtime.settings import BulkConfig
from jdococr.runtime.workers.pool import WorkerPool
from jdococr.runtime.workers.process import WorkerNeeds

# This much memory for each byte of weights leaves room to decode one page.
_MEMORY_PER_WEIGHT = 1.15


class LocalSystem(System):
    def __init__(self, config: ReadingConfig) -> None:
        self._config, self._machine = config, Machine.here()
        # The machine that drives a cluster may have no GPU itself.
        self._is_remote = config.ray not in (None, "local")
        precision = Machine(1, 0, has_bf16=True) if self._is_remote else self._machine
        self._engine = replace(config.engine, precision=precision.precision(config.engine.precision))
        spec = resolve(config.model)
        self._require_memory(spec.base_name, spec.parameters or 0)
        self._encoder = load_encoder(spec)
        self._require_memory(spec.base_name, skeleton(self._encoder).num_parameters())
        self._decode = with_penalty(config.decode, spec.repetition_penalty)
        self.name = spec.short_name
        self.settings = {
            "model": spec.record(),
            "decode": asdict(self._decode),
            "engine": {key: getattr(self._engine, key) for key in ("name", "batch_size", "precision")},
            "seed": config.seed if spec.path is None else None,
        }
        self.description = spec.description() | {"decode": self.settings["decode"]}

    def check_image_size(self, page: Page, info: ImageInfo) -> None:
        self._encoder.image_work(page, info)

    @contextmanager
    def started(self) -> Iterator[Started]:
        config, gpus = self._config, self._machine.gpus
        if not config.ray and (config.workers or max(1, gpus)) == 1:
            reader = _reader(self._encoder, self._decode, self._engine, config.seed)
            with closing(reader.engine):
                yield reader, reader.engine.capacity
            return
        # A replica's steps are mostly Python, so each needs a process of its own.
        build = partial(_replica, self._encoder.spec, self._decode, self._engine, config.seed)
        needs = WorkerNeeds(at_once=capacity_for(self._engine.batch_size, bool(gpus) or self._is_remote), device=True)
        with WorkerPool(build, BulkConfig(workers=config.workers, ray=config.ray), needs, gpus) as workers:
            yield workers, workers.capacity

    def _require_memory(self, name: str, parameters: int) -> None:
        machine, dtype = self._machine, self._machine.dtype(self._engine.precision)
        need = parameters * dtype.itemsize * _MEMORY_PER_WEIGHT
        if need > machine.memory_bytes and not self._is_remote:
            bf16_fits = dtype == torch.float32 and need / 2 <= machine.memory_bytes
            raise UserError(
                f"{name} ({parameters / 1e9:.1f}B parameters) needs {need / GB:,.0f} GB on one device and this machine "
                f"has {machine}; use a larger GPU{', engine.precision=bf16' if bf16_fits else ''} or a smaller model"
            )


def _reader(encoder: Encoder, decode: DecodeSettings, engine: EngineSettings, seed: int) -> PageReader:
    machine = Machine.here()
    try:
        model = load_model(encoder, machine.dtype(engine.precision), seed, machine.device)
    except torch.OutOfMemoryError:
        raise Halt("the GPU ran out of memory for the weights; see what else is using it with nvidia-smi") from None
    scheduler = Scheduler(model, encoder, decode.repetition_penalty or 1.0, engine.batch_size, engine.speculate)
    return PageReader(scheduler, decode, bool(engine.upright))


def _replica(spec: ModelSpec, decode: DecodeSettings, engine: EngineSettings, seed: int) -> PageReader:
    return _reader(load_encoder(spec), decode, engine, seed)
