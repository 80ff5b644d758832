"""Generated pages, in which each character's position is known."""

import contextlib
import io
from pathlib import Path

import yaml

from jdococr.runtime.bundled import CONF
from jdococr.synth.run import synthesise
from jdococr.synth.settings import Preset, SynthConfig

# Trimming was tuned on pages of other seeds.
_SEED = 1
_TEXTS = ("aozora", "wikipedia_jaquad", "wikipedia_wikitext")


def generate(data: Path | None, preset: str, count: int, folder: Path) -> Path:
    if data is None:
        raise SystemExit("this benchmark needs the test data; give its folder with --data")
    settings = Preset(**yaml.safe_load((CONF / "preset" / f"{preset}.yaml").read_bytes()))
    texts = [str(data / "prose" / name) for name in _TEXTS]
    with contextlib.redirect_stdout(io.StringIO()):
        return synthesise(SynthConfig(str(folder / preset), paths=texts, preset=settings, pages=count, seed=_SEED))
