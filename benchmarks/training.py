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
from benchmarks.workload import (
    LENGTHS,
    TOKENS_PER_CHARACTER,
    kana,
    log_normal_sizes,
    trimmed_for_training,
    write_model,
    write_pages,
)
from jdococr.models.cost import ModelCost
from jdococr.models.load import skeleton
from jdococr.models.machine import GB, Machine
from jdococr.pages.images import read_image
from jdococr.pages.sets import PageSetSettings, open_page_set
from jdococr.train.data.preflight import run_preflight
from jdococr.train.distributed.ranks import Ranks

SYSTEMS = ("ours", "trimmed", "uncompiled", "fp8", "plain", "reference", "trl", "ms-swift")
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
    long_job = {"compile": Machine.here().has_bf16}  # a real job on a GPU would be long enough to compile unasked
    yield Contender("ours", "default", "ours", long_job)
    yield Contender("trimmed", "model.trim=true", "ours", long_job | {"trim": True})
    yield Contender("uncompiled", "train.compile=false", "ours", {"compile": False})
    yield Contender("fp8", "train.precision=fp8 model.trim=true", "ours", {"precision": "fp8", "trim": True})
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
    name: str,
    scale: Scale,
    lengths: Sequence[str],
    systems: Sequence[str],
    steps: int,
    epochs: int,
    folder: Path,
    real: Path | None = None,
) -> Iterator[dict[str, Any]]:
    """With `real`, the pictures come from that page set, and the length "own" is that of each picture's own label."""
    count = steps * PAGES_PER_STEP
    listed = open_page_set(PageSetSettings(path=str(real)), "train").pages if real else []
    chosen = [listed[index * len(listed) // count] for index in range(count)] if real else []
    machine, prompt = Machine.here(), kana(_PROMPT_TOKENS // scale.width)
    encoder = published_encoder(name, scale, prompt)
    spec, cost = encoder.spec, ModelCost.of(skeleton(encoder), encoder.family)
    model, peak_flops = write_model(folder / name, encoder), machine.peak_flops(machine.dtype("auto"))
    for length in lengths:
        characters = [len(p.text) for p in chosen] if length == "own" else log_normal_sizes(count, LENGTHS[length])
        texts = [kana(round(n * TOKENS_PER_CHARACTER / scale.width), seed) for seed, n in enumerate(characters)]
        pages = write_pages(model / length, texts, scale.width**0.5, list(map(read_image, chosen)))
        sizes = run_preflight(open_page_set(PageSetSettings(path=str(pages)), "train").pages, encoder, Ranks()).sizes
        results, useful_flops = [], fmean(map(cost.flops, sizes))
        for contender in contenders(spec.family, scale):
            if contender.system in systems:
                own, options = pages, contender.options
                if "trim" in options and scale.width > 1:
                    # A narrow model's pages have type of 4 px, so they are trimmed at the real model's resolution.
                    views = trimmed_for_training(published_encoder(name, trim=True), chosen)
                    own = write_pages(model / f"{length}-{contender.system}", texts, scale.width**0.5, views)
                    options = options | {"trim": False}
                inputs = (spec.family, str(model), str(own), prompt, spec.resolution.get("max_pixels"), epochs)
                results.append((contender, _run(contender, Task(*inputs, options, str(folder / "out")))))
        times = {
            contender.system: fmean(result["page_seconds"]) for contender, result in results if type(result) is dict
        }
        for contender, result in results:
            row = {"Model": name, "Pages": length, "Trainer": contender.system, "Setting": contender.setting}
            if isinstance(result, str):
                yield row | {"Pages/s": result}
                continue
            seconds = result["page_seconds"]
            ours = (system for system in ("ours", "trimmed", "fp8") if system in times)
            yield row | {
                "Pages/s": f"{1 / fmean(seconds):.2f} ({1 / max(seconds):.2f} to {1 / min(seconds):.2f})",
                **{f"{system.capitalize()} is": f"{fmean(seconds) / times[system]:.2f}x" for system in ours},
                "Peak GB": f"{result['peak_bytes'] / GB:.1f}",
                # A trimmed page is less arithmetic, so its share of the peak cannot be told from the plain page's.
                "MFU": "" if "trim" in contender.options else f"{useful_flops / fmean(seconds) / peak_flops:.0%}",
            }
    shutil.rmtree(model)


def _run(contender: Contender, task: Task) -> dict[str, Any] | str:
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
    if not (out / "result.json").exists() or "are not used" in process.stdout:
        print(process.stdout[-3000:], file=sys.stderr)
        return "out of memory" if "out of memory" in process.stdout else "failed"
    result: dict[str, Any] = json.loads((out / "result.json").read_bytes())
    print(result, file=sys.stderr)
    return result
