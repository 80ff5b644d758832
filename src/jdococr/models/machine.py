"""The devices at hand, and how much each can hold."""

from dataclasses import dataclass
from pathlib import Path

import psutil
import torch

GB = 10**9
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


@dataclass(frozen=True)
class Machine:
    gpus: int
    # Of the smallest GPU or, with none, of the machine.
    memory_bytes: int
    has_bf16: bool = False

    @classmethod
    def here(cls) -> "Machine":
        if gpus := [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]:
            return cls(len(gpus), min(gpu.total_memory for gpu in gpus), all(gpu.major >= 8 for gpu in gpus))
        limits = [file.read_text().strip() for file in _CONTAINER_LIMITS if file.exists()]
        return cls(0, min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdigit())]))

    def dtype(self, precision: str) -> torch.dtype:
        return torch.bfloat16 if precision == "bf16" or (precision == "auto" and self.has_bf16) else torch.float32

    def __str__(self) -> str:
        memory = f"{self.memory_bytes / GB:.0f} GB"
        return f"{self.gpus} x {memory} of GPU memory" if self.gpus else f"no GPU and {memory} of memory"
