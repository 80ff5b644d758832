"""The machine's devices, with their memory and their peak FLOPs."""

import gc
import re
import time
from dataclasses import dataclass

import torch

from jdococr.errors import UserError, first_line
from jdococr.runtime.host import host_memory_bytes

GB = 10**9
# NVIDIA's data sheets give each card's usable memory in GiB, its dense bf16 TFLOPS and its compute capability. Longer
# names come first, because the first match wins.
_GPUS = {
    "h100-pcie": (79, 756, (9, 0)),
    "h100-nvl": (93, 835, (9, 0)),
    "a100-40gb": (39, 312, (8, 0)),
    "a100": (79, 312, (8, 0)),
    "h100": (79, 989, (9, 0)),
    "gh200": (94, 989, (9, 0)),
    "h200": (139, 989, (9, 0)),
    "b200": (178, 2250, (10, 0)),
    "l40s": (44, 362, (8, 9)),
    "l4": (22, 121, (8, 9)),
    "rtx4090": (23.5, 165, (8, 9)),
    "rtx5090": (31.3, 210, (12, 0)),
}
# Each major version of CUDA needs at least this driver.
_DRIVERS = {"12": 525, "13": 580}
_UNNAMED = "GPU"


@dataclass(frozen=True)
class Machine:
    gpus: int
    # This is the memory of the smallest GPU, or of the host if there is none.
    memory_bytes: int
    has_bf16: bool = False
    name: str = "CPU"
    # This is the compute capability of the oldest GPU.
    capability: tuple[int, int] = (0, 0)

    @classmethod
    def here(cls) -> "Machine":
        try:
            gpus = [torch.cuda.get_device_properties(index) for index in range(torch.cuda.device_count())]
        except RuntimeError as error:  # NVML has counted the GPUs, and only now does CUDA itself start
            raise UserError(_why_cuda_fails(error)) from None
        if not gpus:
            return cls(0, host_memory_bytes())
        capability = min((gpu.major, gpu.minor) for gpu in gpus)
        memory_bytes = min(gpu.total_memory for gpu in gpus)
        return cls(len(gpus), memory_bytes, capability >= (8, 0), gpus[0].name, capability)

    @classmethod
    def described(cls, node: str) -> "Machine":
        """Parse the description of another machine, such as `8xh100`, `rtx4090` or `2x24gb`."""
        match = re.fullmatch(r"(?:([1-9]\d*)x)?(([1-9]\d*)gb|.+)", node.lower().replace(" ", ""))
        if not match or not (match[3] or match[2] in _GPUS):
            raise UserError(
                f"'{node}' is not a node; write it like 8xh100, with a size such as 24gb "
                f"or one of: {', '.join(sorted(_GPUS))}"
            )
        gpus, name = int(match[1] or 1), match[2]
        if match[3]:
            return cls(gpus, int(match[3]) * GB, True, _UNNAMED)
        memory_gib, _, capability = _GPUS[name]
        return cls(gpus, int(memory_gib * 2**30), True, name.upper(), capability)

    @property
    def has_fp8(self) -> bool:
        return self.capability >= (8, 9)

    @property
    def has_fast_cudnn(self) -> bool:
        """Whether cuDNN's attention beats FlashAttention 2. It does on Hopper and on the Blackwell of data centres."""
        return self.capability[0] in (9, 10)

    @property
    def device(self) -> torch.device:
        """The device on which a single process computes."""
        return torch.device("cuda", 0) if self.gpus else torch.device("cpu")

    def precision(self, asked: str) -> str:
        return asked if asked != "auto" else "bf16" if self.has_bf16 else "fp32"

    def dtype(self, precision: str) -> torch.dtype:
        """Return the weights' dtype. FP8 training keeps them in bf16, and rounds only the inputs of matrix products."""
        return torch.float32 if self.precision(precision) == "fp32" else torch.bfloat16

    def listed_flops(self, dtype: torch.dtype) -> float | None:
        """Return the peak of one GPU from its data sheet, or None if we do not have that."""
        words = set(re.split(r"[\s-]+", self.name.lower().replace("rtx ", "rtx")))
        listed = next((tflops for name, (_, tflops, _) in _GPUS.items() if words.issuperset(name.split("-"))), None)
        return listed and listed * 1e12 / (1 if dtype == torch.bfloat16 else 16)  # fp32 does not use the tensor cores

    def peak_flops(self, dtype: torch.dtype) -> float | None:
        """Return the listed or timed peak of one GPU, or of all the cores. Return None if only a size is known."""
        if (listed := self.listed_flops(dtype)) or self.name == _UNNAMED:
            return listed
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


def _why_cuda_fails(error: RuntimeError) -> str:
    build, otherwise = f"torch {torch.__version__}", "To run on the CPU, set CUDA_VISIBLE_DEVICES= to nothing"
    if not re.search("too old|insufficient|forward compatibility", str(error)):
        return f"{build} cannot start CUDA ({first_line(error)}); check the driver with nvidia-smi. {otherwise}"
    major = str(torch.version.cuda).partition(".")[0]
    driver = f"driver {_DRIVERS[major]} or later" if major in _DRIVERS else "a later driver"
    found = re.search(r"found version (\d+)", str(error))  # 12020 stands for CUDA 12.2
    older = f"CUDA {int(found[1]) // 1000}" if found else "the CUDA version that nvidia-smi shows"
    return (
        f"the NVIDIA driver is too old for {build}, which was built for CUDA {torch.version.cuda}; "
        f"install {driver}, or a torch wheel that was built for {older}. {otherwise}"
    )


def release_memory() -> None:
    """Free unused models. One whose layers were replaced has reference cycles, and so outlives its last use."""
    gc.collect()
    torch.cuda.empty_cache()
