"""Time jdococr. With no arguments: Qwen3-VL against the paper's method, TRL and ms-swift, sized for this machine."""

import argparse
import pkgutil
import tempfile
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

from transformers.utils import logging

from benchmarks import feeding, planning, training
from benchmarks.shapes import FAMILIES, Scale
from benchmarks.workload import LENGTHS
from jdococr.host import cores
from jdococr.models.machine import Machine

SYNTHESIS = {"synth": "speed:against_reference", "synth-growth": "speed:growth", "synth-audit": "faithful:audited"}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument(
        "what", nargs="?", default="training", choices=["training", "balance", "loading", "starting", *SYNTHESIS]
    )
    parser.add_argument("--models", nargs="+", choices=[*FAMILIES, "qwen3vl-2b"])
    parser.add_argument("--lengths", nargs="+", choices=LENGTHS, default=["usual"])
    parser.add_argument("--trainers", nargs="+", choices=training.SYSTEMS, help="default: all but compiled")
    parser.add_argument("--width", type=int, help="divide width and page length by this (CPU: 8)")
    parser.add_argument("--depth", type=int, help="divide the number of layers by this (a GPU's 8B models: 4)")
    parser.add_argument("--epochs", type=int, default=2, help="all but the first are timed")
    parser.add_argument("--pages", type=Path, help="loading: a page set of your own")
    parser.add_argument("--model-path", type=Path, help="starting: a model of your own")
    parser.add_argument("--texts", nargs="+", help="the synth benchmarks: files or folders of texts")
    parser.add_argument("--count", type=int, default=200, help="the synth benchmarks: pages")
    given = parser.parse_args()
    logging.disable_progress_bar()
    machine = Machine.here()
    print(f"{machine}, {cores()} cores;", ", ".join(f"{p} {metadata.version(p)}" for p in ("torch", "transformers")))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if given.what in SYNTHESIS:
            measure = pkgutil.resolve_name(f"benchmarks.synthesis.{SYNTHESIS[given.what]}")
            show(measure(given.texts, given.count, folder))
        elif given.what == "balance":
            show(planning.balance(given.models or FAMILIES))
        elif given.what == "loading":
            show(feeding.loading(given.models or FAMILIES, given.pages, folder))
        elif given.what == "starting":
            show(feeding.starting(given.model_path, folder))
        else:
            on_gpu = machine.gpus > 0
            systems = given.trainers or [system for system in training.SYSTEMS if system != "compiled"]
            for name in given.models or (["qwen3vl-2b", "qwen3vl"] if on_gpu else ["qwen3vl"]):
                # Whole, an 8B model's training state would not fit one GPU.
                depth = given.depth or (4 if on_gpu and name != "qwen3vl-2b" else 1)
                scale = Scale(given.width or (1 if on_gpu else 8), depth)
                print(f"\n{name}: width / {scale.width}, depth / {scale.depth}")
                show(training.measure(name, scale, given.lengths, systems, 2 if on_gpu else 1, given.epochs, folder))


def show(results: Iterable[dict[str, Any]]) -> None:
    rows = list(results)
    heads = list(dict.fromkeys(head for row in rows for head in row))
    for cells in (heads, ["---"] * len(heads), *([row.get(head, "") for head in heads] for row in rows)):
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
