"""Checking this machine's GPUs, software, fonts and disks."""

import importlib.util
import os
import shutil
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

import torch
from huggingface_hub.constants import HF_HUB_CACHE

from jdococr.check.findings import ERROR, NOTE, OK, Finding
from jdococr.check.settings import CheckConfig
from jdococr.errors import UserError, first_line, require_extra
from jdococr.models.machine import GB, Machine
from jdococr.models.spec import DEFAULT_FAMILY, family_defaults
from jdococr.runtime.host import cores, free_disk_bytes, host_memory_bytes
from jdococr.runtime.workers.process import WorkerLost
from jdococr.train.memory import Placement

_SHARED_MEMORY, _SHARED_BYTES_PER_GPU = Path("/dev/shm"), GB


def check_machine(config: CheckConfig) -> Iterator[Finding]:
    try:
        machine = Machine.here()
        gpus = _gpus(machine)
    except UserError as error:
        machine, gpus = Machine(0, host_memory_bytes()), Finding("GPUs", ERROR, str(error))
    names = [name for name in ("torch", "transformers", "deepspeed") if importlib.util.find_spec(name)]
    yield Finding("Software", OK, ", ".join(f"{name} {metadata.version(name)}" for name in names))
    yield Finding("Host", OK, f"{cores()} cores, {host_memory_bytes() / GB:,.0f} GB of memory")
    yield gpus
    yield _attention(machine)
    for topic, probe in (("Fonts", _fonts), ("Browser", _browser)):
        try:
            require_extra("synth", "playwright", "jdococr synth")
            yield probe()
        except UserError as error:
            yield Finding(topic, NOTE, f"{error}. Only synth needs this")
    yield from _disks(config, machine)


def _gpus(machine: Machine) -> Finding:
    if not machine.gpus:
        if shutil.which("nvidia-smi") and "CUDA_VISIBLE_DEVICES" not in os.environ:
            built = f"CUDA {torch.version.cuda}" if torch.version.cuda else "CPUs only"
            return Finding("GPUs", NOTE, f"there is a driver, but torch sees none; it was built for {built}")
        return Finding("GPUs", NOTE, "none; the paper's models need them, and smolvlm and model.size=tiny do not")
    broken, busy = [], []
    for index in range(machine.gpus):
        try:
            torch.ones(8, 8, device=f"cuda:{index}").square().sum().item()
            free, total = torch.cuda.mem_get_info(index)
            busy += [f"GPU {index} has only {free / GB:.0f} GB free"] * (free < 0.9 * total)
        except RuntimeError as error:
            broken.append(f"GPU {index}: {first_line(error)}")
    summary = f"{machine}, " + ("bf16" if machine.has_bf16 else "without bf16, so jobs run in fp32")
    return Finding("GPUs", ERROR if broken else NOTE if busy or not machine.has_bf16 else OK, summary, broken + busy)


def _attention(machine: Machine) -> Finding:
    """Report which attention kernel PyTorch would use for heads of the shape that the paper's models have."""
    if not machine.gpus:
        return Finding("Attention", OK, "PyTorch's fused kernel for CPUs")
    query, key = (torch.empty(1, heads, 64, 128, dtype=machine.dtype("auto"), device="cuda") for heads in (32, 8))
    cuda = torch.backends.cuda
    if cuda.can_use_flash_attention(cuda.SDPAParams(query, key, key, None, 0.0, True, True)):
        return Finding("Attention", OK, "FlashAttention, as built into PyTorch")
    if cuda.can_use_efficient_attention(cuda.SDPAParams(query, query, query, None, 0.0, True, False)):
        return Finding("Attention", NOTE, "the memory-efficient kernel; FlashAttention needs an A100 or newer")
    return Finding("Attention", ERROR, "no fused kernel, so memory grows with the square of a page; upgrade torch")


def _fonts() -> Finding:
    from jdococr.fonts.library import find_fonts

    fonts = find_fonts(None).fonts
    if len(fonts) < 10:
        return Finding("Fonts", NOTE, f"synth has only {len(fonts)} for Japanese; `jdococr fonts` fetches 49")
    return Finding("Fonts", OK, f"{len(fonts)} for Japanese")


def _browser() -> Finding:
    from jdococr.synth.layout.browser import Browser, find_chromium

    try:
        Browser(None).close()
    except WorkerLost as lost:
        raise lost.args[0] from None
    return Finding("Browser", OK, f"{find_chromium(None)} starts")


def _disks(config: CheckConfig, machine: Machine) -> Iterator[Finding]:
    stock = family_defaults(config.model.family or DEFAULT_FAMILY)
    weights = 2 * stock.parameters
    training = 2 * Placement(machine, 8, 8, 2, torch.bfloat16).checkpoint_bytes(stock.parameters)
    needs = [
        (Path(config.out or "runs").expanduser(), training, f"two checkpoints of {stock.path}"),
        (Path(HF_HUB_CACHE), weights, "its weights"),
    ]
    if machine.gpus and _SHARED_MEMORY.exists():
        needs.append((_SHARED_MEMORY, machine.gpus * _SHARED_BYTES_PER_GPU, "the loaders' pages"))
    for path, need, what in needs:
        free = free_disk_bytes(path)
        summary = f"{path} has {free / GB:,.0f} GB free, and {what} take {need / GB:,.0f} GB"
        yield Finding("Disk", OK if free >= need else NOTE, summary)
