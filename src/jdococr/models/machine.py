"""The devices at hand, how much each can hold, and how fast it multiplies."""

import gc
import re
import time
from dataclasses import dataclass

import torch

from jdococr.errors import UserError
from jdococr.host import host_memory_bytes

GB = 10**9
# From NVIDIA's data sheets: memory in GiB that CUDA can use, and dense bf16 TFLOPS. Longer names come first.
_GPUS = {
    "h100-pcie": (79, 756),
    "h100-nvl": (93, 835),
    "a100-40gb": (39, 312),
    "a100": (79, 312),
    "h100": (79, 989),
    "gh200": (94, 989),
    "h200": (139, 989),
    "b200": (178, 2250),
    "l40s": (44, 362),
}


@dataclass(frozen=True)
class Machine:
    gpus: int
    # Of the smallest GPU or, with none, of the machine.
    memory_bytes: int
    has_bf16: bool = False
    name: str = "CPU"

    @classmethod
    def here(cls) -> "Machine":
        if gpus := [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]:
            memory_bytes = min(gpu.total_memory for gpu in gpus)
            return cls(len(gpus), memory_bytes, all(gpu.major >= 8 for gpu in gpus), gpus[0].name)
        return cls(0, host_memory_bytes())

    @classmethod
    def described(cls, node: str) -> "Machine":
        """A node that is not this one, such as `8xh100`."""
        match = re.fullmatch(r"([1-9]\d*)x(.+)", node.lower())
        if not match or match[2] not in _GPUS:
            raise UserError(f"'{node}' is not a node; write it like 8xh100, with one of: {', '.join(sorted(_GPUS))}")
        return cls(int(match[1]), _GPUS[match[2]][0] * 2**30, True, match[2].upper())

    @property
    def device(self) -> torch.device:
        """Where a single process computes."""
        return torch.device("cuda", 0) if self.gpus else torch.device("cpu")

    def precision(self, asked: str) -> str:
        return asked if asked != "auto" else "bf16" if self.has_bf16 else "fp32"

    def dtype(self, precision: str) -> torch.dtype:
        return torch.bfloat16 if self.precision(precision) == "bf16" else torch.float32

    def peak_flops(self, dtype: torch.dtype) -> float:
        """Of one GPU, or of all the cores: the data sheet's figure where we have it, else the best that we measure."""
        words = set(re.split(r"[\s-]+", self.name.lower()))
        listed = next((tflops for name, (_, tflops) in _GPUS.items() if words.issuperset(name.split("-"))), None)
        if listed:
            return listed * 1e12 / (1 if dtype == torch.bfloat16 else 16)  # fp32 does not use the tensor cores
        matrix = torch.randn(2 * [8192 if self.gpus else 1536], dtype=dtype, device=self.device)
        seconds: list[float] = []
        while len(seconds) < 20 and sum(seconds) < 2:
            started = time.perf_counter()
            (matrix @ matrix)[0, 0].item()
            seconds.append(time.perf_counter() - started)
        return 2 * len(matrix) ** 3 / min(seconds)

    def __str__(self) -> str:
        memory = f"{self.memory_bytes / GB:.0f} GB"
        return f"{self.gpus} x {self.name} of {memory}" if self.gpus else f"no GPU and {memory} of memory"


def release_memory() -> None:
    """A model whose layers were rewired refers to itself, and so outlives its last use."""
    gc.collect()
    torch.cuda.empty_cache()
