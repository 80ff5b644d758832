"""What every trainer is given, and how it answers. Peers import this, so it imports nothing of ours."""

import json
import resource
import sys
import time
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from transformers import TrainerCallback

PAGES_PER_STEP = 32


@dataclass(frozen=True)
class Task:
    family: str
    model: str
    pages: str
    prompt: str
    max_pixels: int | None
    # The first one warms up, and is not timed.
    epochs: int
    # The trainer's own settings.
    options: dict[str, Any]
    out: str

    @classmethod
    def given(cls) -> "Task":
        return cls(**json.loads(Path(sys.argv[1]).read_bytes()))

    def rows(self) -> list[dict[str, str]]:
        rows = map(json.loads, Path(self.pages, "metadata.jsonl").read_bytes().splitlines())
        return [{"image": str(Path(self.pages, row["file_name"])), "text": row["text"]} for row in rows]

    def trainer_arguments(self) -> dict[str, Any]:
        """The paper's settings, in the words of transformers' Trainer."""
        on_gpu = torch.cuda.is_available()
        return {
            "output_dir": self.out,
            "num_train_epochs": self.epochs,
            "gradient_accumulation_steps": PAGES_PER_STEP // self.options["per_device_train_batch_size"],
            "learning_rate": 2e-5,
            "weight_decay": 0.0,
            "optim": "adamw_torch_fused",
            "bf16": on_gpu,
            "use_cpu": not on_gpu,
            "dataloader_num_workers": 6 if on_gpu else 0,
            "dataloader_persistent_workers": on_gpu,
            "save_strategy": "no",
            "report_to": "none",
        } | self.options

    def answer(self, epoch_seconds: list[float]) -> None:
        on_gpu = torch.cuda.is_available()
        peak = (
            torch.cuda.max_memory_allocated() if on_gpu else resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
        )
        result = {"page_seconds": [seconds / len(self.rows()) for seconds in epoch_seconds], "peak_bytes": peak}
        Path(self.out, "result.json").write_text(json.dumps(result))


class Stopwatch(TrainerCallback):
    def __init__(self, task: Task) -> None:
        self.task = task
        self.epoch_ends: list[float] = []

    def on_train_begin(self, *_: Any, model: torch.nn.Module, **__: Any) -> None:
        assert all(parameter.requires_grad for parameter in model.parameters()), "part of the model is frozen"

    def on_epoch_end(self, *_: Any, **__: Any) -> None:
        if torch.cuda.is_available():
            torch.cuda.synchronize()
        self.epoch_ends.append(time.perf_counter())

    def on_train_end(self, *_: Any, **__: Any) -> None:
        assert len(self.epoch_ends) == self.task.epochs
        self.task.answer([end - start for start, end in pairwise(self.epoch_ends)])
