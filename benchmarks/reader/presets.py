"""The paper's claim on real scans: the same recogniser is trained from nothing on the pages of each preset.

Every run has the same steps, and only lines from those pages. The shipped detector and language model serve them all.
"""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml

from benchmarks.reader.sets import real_sets
from jdococr.eval.run import evaluate
from jdococr.eval.settings import EvalConfig
from jdococr.finder.settings import Schedule
from jdococr.inference.settings import EngineSettings
from jdococr.metrics.scores import SCORES
from jdococr.pages.sets import PageSetSettings
from jdococr.runtime.bundled import CONF
from jdococr.runtime.files import read_json
from jdococr.synth.run import synthesise
from jdococr.synth.settings import REAL_FEATURES, Preset, SynthConfig
from jdococr.train_reader.run import train_reader
from jdococr.train_reader.settings import LanguageSettings, TrainReaderConfig

_SEEDS, _STEPS_PER_PAGE = (0, 1, 2), 2
PRESETS = {
    "jssoda": ("jssoda", []),
    "synthjdoc": ("synthjdoc", []),
    "real, with none of these five": ("real", list(REAL_FEATURES)),
    "real": ("real", []),
    **{f"real without {feature}": ("real", [feature]) for feature in REAL_FEATURES},
}


def compared(data: Path, count: int | None, peer: str | None, folder: Path) -> Iterator[dict[str, str]]:
    pages, prose, sets = count or 1000, str(data / "prose/aozora"), real_sets(data, folder)
    texts = [prose, str(data / "prose/wikipedia_jsquad/articles.jsonl")]
    for name, (file, without) in PRESETS.items():
        preset = Preset(**yaml.safe_load((CONF / f"preset/{file}.yaml").read_bytes()), without=without)
        page_set = synthesise(SynthConfig(str(folder / name / "pages"), paths=texts, pages=pages, preset=preset))
        rates: dict[str, list[float]] = {"kokumin": [], "ndl_prose": []}
        for seed in _SEEDS:
            config = TrainReaderConfig(
                str(folder / name / str(seed)), None, [str(page_set)], 1, start="scratch", seed=seed
            )
            config.language, config.recogniser = LanguageSettings([prose]), Schedule(_STEPS_PER_PAGE * pages, 36, 4e-3)
            engine = EngineSettings("builtin", str(train_reader(config)))
            for real in rates:
                run = EvalConfig(f"{config.out}-{real}", benchmark=PageSetSettings(path=str(sets[real])), engine=engine)
                rates[real].append(read_json(evaluate(run) / SCORES)["raw"]["cer"])
        shutil.rmtree(folder / name)
        yield {"Pages": name} | {real: f"{np.mean(r):.1f} ± {np.std(r, ddof=1):.1f}" for real, r in rates.items()}
