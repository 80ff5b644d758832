"""The training loop for small networks. It saves a checkpoint every minute, and resumes from it after a kill."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol, cast

import torch
from torch import nn

from jdococr.errors import UserError
from jdococr.finder.settings import Schedule
from jdococr.internals.torch import cpu_has_bf16
from jdococr.models.machine import Machine
from jdococr.runtime.files import append_rows, atomic_file, read_log, write_rows
from jdococr.runtime.host import cores
from jdococr.runtime.progress import progress

METRICS, CHECKPOINT = "metrics.jsonl", "checkpoint.pt"
_SAVE_EVERY_S, _WARMUP_SHARE = 60, 0.04


class Batches(Protocol):
    """A data set whose items are whole batches, one for each step."""

    def __getitem__(self, step: int, /) -> Sequence[torch.Tensor]: ...

    def loss(self, network: Any, /, *batch: Any) -> torch.Tensor: ...


def _adamw(network: nn.Module) -> torch.optim.Optimizer:
    groups = [
        {"params": [p for p in network.parameters() if (p.ndim > 1) == decays], "weight_decay": 0.05 * decays}
        for decays in (True, False)
    ]
    return torch.optim.AdamW(groups, fused=True)


def _cosine(fraction: float) -> float:
    return min(fraction / _WARMUP_SHARE, 0.505 + 0.495 * math.cos(math.pi * fraction))


def fit(
    network: nn.Module,
    dataset: Batches,
    schedule: Schedule,
    folder: Path,
    make_optimizer: Callable[[nn.Module], Any] = _adamw,
    lr_share: Callable[[float], float] = _cosine,
) -> None:
    """Train the network. `lr_share` gives the share of the learning rate to use at each fraction of the steps."""
    name, machine, log = type(network).__name__.lower(), Machine.here(), folder / METRICS
    # On a CPU without bf16 instructions, bf16 is many times slower than fp32.
    use_bf16 = machine.has_bf16 if machine.gpus else cpu_has_bf16()
    network.to(machine.device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimizer, done = make_optimizer(network), 0
    if (folder / CHECKPOINT).exists() and (state := torch.load(folder / CHECKPOINT, "cpu")).get(name):
        network.load_state_dict(state[name])
        optimizer.load_state_dict(state["optimizer"])
        done = state["step"]
    write_rows(log, [row for row in read_log(log) if row["network"] != name or row["step"] <= done])
    steps, saved_at = range(done, schedule.steps), time.monotonic()
    loader = torch.utils.data.DataLoader(cast(Any, dataset), None, sampler=steps, num_workers=min(12, cores() // 3))
    with progress(name, schedule.steps, done, unit="steps") as bar:
        for step, batch in enumerate(loader, done + 1):
            for group in optimizer.param_groups:
                group["lr"] = schedule.lr * lr_share(step / schedule.steps)
            with torch.autocast(machine.device.type, torch.bfloat16, use_bf16):
                loss = dataset.loss(network, *(tensor.to(machine.device) for tensor in batch))
            if not loss.isfinite():
                raise UserError(f"the {name}'s loss is not a number at step {step}; lower {name}.lr, with a new out=")
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(network.parameters(), 5)
            optimizer.step()
            append_rows(log, [{"network": name, "step": step, "loss": round(loss.item(), 4)}])
            if time.monotonic() > saved_at + _SAVE_EVERY_S:
                with atomic_file(folder / CHECKPOINT) as file:
                    torch.save({name: network.state_dict(), "optimizer": optimizer.state_dict(), "step": step}, file)
                saved_at = time.monotonic()
            bar.update()
