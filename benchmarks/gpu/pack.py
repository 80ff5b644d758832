"""Pack the project, and the wheels that a PyTorch machine lacks, for a GPU machine with no network."""

import argparse
import io
import subprocess
import sys
import tarfile
import tempfile
import tomllib
import zipfile
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
_MAX_BYTES = 50 * 2**20
# A container image for training has these and all that they need. They are too large to pack.
_USUALLY_THERE = ("torch", "torchvision", "transformers", "tokenizers", "huggingface-hub", "accelerate", "numpy")
_USUALLY_THERE += ("pillow", "pandas", "pyarrow", "scikit-learn")
# These are large, and nothing that runs on the GPU imports them.
_LEFT_OUT = ("wandb", "faiss-cpu", "matplotlib", "onnxruntime")
_FOR_TESTS = ("torchao", "pytest", "pytest-xdist", "hypothesis")
_PLATFORMS = [f"--platform=manylinux_2_{minor}_x86_64" for minor in (28, 27, 24, 17)]
_PLATFORMS += ["--platform=manylinux2014_x86_64", "--platform=manylinux1_x86_64"]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu.pack", description=__doc__)
    parser.add_argument("--python", default="3.12", help="the GPU machine's version")
    parser.add_argument("--has", type=Path, help="the output of `pip freeze` there, so that less is packed")
    parser.add_argument("--out", type=Path, default=ROOT / "dist" / "gpu-kit.tar")
    given = parser.parse_args()
    listed = given.has.read_text().splitlines() if given.has else []
    there = {canonicalize_name(line.partition("==")[0].partition(" @")[0]) for line in listed}
    with tempfile.TemporaryDirectory() as scratch:
        wheels = Path(scratch)
        _fetch(missing(there), given.python, wheels)
        _pip("wheel", "--wheel-dir", wheels, ROOT)
        _drop_reader_weights(next(wheels.glob("jdococr-*.whl")))
        listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        names = subprocess.check_output(listing, cwd=ROOT, text=True).split("\0")[:-1]
        given.out.parent.mkdir(exist_ok=True)
        with tarfile.open(given.out, "w") as kit:
            kit.add(wheels, "jdococr/wheels")
            for name in names:
                if (ROOT / name).exists() and not name.startswith("src/"):  # the source is in its wheel
                    kit.add(ROOT / name, f"jdococr/{name}")
    size = given.out.stat().st_size
    if size > _MAX_BYTES:
        sys.exit(f"{given.out} has {size / 2**20:.0f} MiB, which is over 50; leave more out with --has")
    print(f"{given.out} has {size / 2**20:.0f} MiB. On the GPU machine, run:")
    print(f"  tar xf {given.out.name} && cd jdococr && python3 -m benchmarks.gpu.run")


def _drop_reader_weights(wheel: Path) -> None:
    """They would take a quarter of the kit, and cannot run without ONNX Runtime."""
    with zipfile.ZipFile(io.BytesIO(wheel.read_bytes())) as whole, zipfile.ZipFile(wheel, "w") as smaller:
        for entry in whole.infolist():
            if not entry.filename.startswith("jdococr/reader/weights/"):
                smaller.writestr(entry, whole.read(entry))


def missing(there: set[str]) -> list[str]:
    """Return the packages that the GPU machine needs, pinned to the versions that are installed here."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = _with_dependencies([*project["dependencies"], *_FOR_TESTS], {*_LEFT_OUT, *_USUALLY_THERE})
    return [f"{name}=={metadata.version(name)}" for name in sorted(needed - there)]


def _with_dependencies(requirements: Iterable[str], skipped: set[str]) -> set[str]:
    found: set[str] = set()
    waiting = list(requirements)
    while waiting:
        requirement = Requirement(waiting.pop())
        name = canonicalize_name(requirement.name)
        if name not in found | skipped and (not requirement.marker or requirement.marker.evaluate({"extra": ""})):
            found.add(name)
            waiting += metadata.requires(name) or []
    return found


def _fetch(pins: list[str], python: str, folder: Path) -> None:
    """Fetch the wheels. One in pure Python is built here if need be; any other must exist for the GPU machine."""
    tags = {pin: str(metadata.distribution(pin.partition("==")[0]).read_text("WHEEL")) for pin in pins}
    pure = [pin for pin in pins if "py3-none-any" in tags[pin]]
    _pip("wheel", "--wheel-dir", folder, *pure)
    target = [f"--python-version={python}", "--only-binary=:all:", *_PLATFORMS]
    _pip("download", "--dest", folder, *target, *(pin for pin in pins if pin not in pure))


def _pip(command: str, *words: object) -> None:
    subprocess.run([sys.executable, "-m", "pip", command, "--quiet", "--no-deps", *map(str, words)], check=True)


if __name__ == "__main__":
    main()
