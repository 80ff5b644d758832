"""Training speed: every trainer in turn, on the same pages and the same weights."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.peers import python_of
from benchmarks.shapes import Scale, published_encoder
from benchmarks.trainers.task import PAGES_PER_STEP, Task
from benchmarks.workload import LENGTHS, TOKENS_PER_CHARACTER, kana, log_normal_sizes, write_model, write_pages
from jdococr.models.cost import ModelCost
from jdococr.models.load import skeleton
from jdococr.models.machine import GB, Machine
from jdococr.pages.sets import PageSetSettings, open_page_set
from jdococr.train.ranks import Ranks
from jdococr.train.survey import survey

SYSTEMS = ("ours", "compiled", "plain", "reference", "trl", "ms-swift")
_PROMPT_TOKENS = 32


@dataclass(frozen=True)
class Contender:
    system: str
    setting: str
    module: str
    options: dict[str, Any]
    peer: str | None = None


def contenders(family: str, scale: Scale) -> Iterator[Contender]:
    """A peer is tried in each setting that could be its best; none of them recomputes layers."""
    yield Contender("ours", "default", "ours", {})
    yield Contender("compiled", "train.compile=true", "ours", {"compile": True})
    yield Contender("plain", "train.packing=false", "ours", {"packing": False})
    paper = {"per_device_train_batch_size": 4, "gradient_checkpointing": True, "attention": "eager", "reference": True}
    yield Contender("reference", "the paper's", "sft", paper, "trl")
    for size in (1, 4):
        lean = {"per_device_train_batch_size": size, "gradient_checkpointing": False}
        yield Contender("trl", f"batches of {size}", "sft", lean | {"attention": "sdpa"}, "trl")
    lean = {"per_device_train_batch_size": 1, "gradient_checkpointing": False}
    yield Contender("ms-swift", "batches of 1", "swift_sft", lean, "ms-swift")
    if family != "gemma3":  # which it does not pack
        packed = lean | {"packing": True, "packing_length": 8192 // scale.width}
        yield Contender("ms-swift", "packing", "swift_sft", packed, "ms-swift")


def measure(
    name: str, scale: Scale, lengths: Sequence[str], systems: Sequence[str], steps: int, epochs: int, folder: Path
) -> Iterator[dict[str, Any]]:
    machine, prompt = Machine.here(), kana(_PROMPT_TOKENS // scale.width)
    encoder = published_encoder(name, scale, prompt)
    spec, cost = encoder.spec, ModelCost.of(skeleton(encoder), encoder.family)
    model, peak_flops = write_model(folder / name, encoder), machine.peak_flops(machine.dtype("auto"))
    for length in lengths:
        tokens = log_normal_sizes(steps * PAGES_PER_STEP, LENGTHS[length]) * TOKENS_PER_CHARACTER / scale.width
        pages = write_pages(model / length, [kana(round(n), seed) for seed, n in enumerate(tokens)], scale.width**0.5)
        sizes = survey(open_page_set(PageSetSettings(path=str(pages)), "train").pages, encoder, Ranks()).sizes
        results = []
        for contender in contenders(spec.family, scale):
            if contender.system in systems:
                inputs = (spec.family, str(model), str(pages), prompt, spec.resolution.get("max_pixels"), epochs)
                results.append((contender, _run(contender, Task(*inputs, contender.options, str(folder / "out")))))
        ours = next((result for contender, result in results if contender.system == "ours"), None)
        for contender, result in results:
            row = {"Model": name, "Pages": length, "Trainer": contender.system, "Setting": contender.setting}
            if isinstance(result, str):
                yield row | {"Pages/s": result}
                continue
            yield row | {
                "Pages/s": f"{result['pages_per_s']:.2f}",
                "Ours is": f"{ours['pages_per_s'] / result['pages_per_s']:.2f}x" if isinstance(ours, dict) else "",
                "Peak GB": f"{result['peak_bytes'] / GB:.1f}",
                "MFU": f"{result['pages_per_s'] * fmean(map(cost.flops, sizes)) / peak_flops:.0%}",
            }
    shutil.rmtree(model)


def _run(contender: Contender, task: Task) -> dict[str, float] | str:
    """The trainer's figures, or why there are none."""
    python = python_of(contender.peer) if contender.peer else Path(sys.executable)
    if python is None and contender.system != "reference":
        return "not installed"
    out = Path(task.out)
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    (out / "task.json").write_text(json.dumps(asdict(task)))
    print(f"Timing {contender.system} ({contender.setting}) on {task.family}", file=sys.stderr)
    first_gpu = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    private = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(out / "cache"), "MODELSCOPE_CACHE": str(out / "cache")}
    process = subprocess.run(
        [str(python or sys.executable), "-m", f"benchmarks.trainers.{contender.module}", str(out / "task.json")],
        cwd=Path(__file__).parents[1],
        env=os.environ | private | {"CUDA_VISIBLE_DEVICES": first_gpu},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if not (out / "result.json").exists():
        print(process.stdout[-3000:], file=sys.stderr)
        return "out of memory" if "out of memory" in process.stdout else "failed"
    result: dict[str, float] = json.loads((out / "result.json").read_bytes())
    return result
