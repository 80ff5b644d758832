"""`jdococr refiner`: make pairs, train on them, and measure each noise on documents that training has not seen."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace
from pathlib import Path

from rapidfuzz.distance import Levenshtein

from jdococr.corpus.refining.refine import INSTRUCTION, TRAINED_ON, Refiner, refine
from jdococr.corpus.settings import CorpusConfig
from jdococr.errors import UserError
from jdococr.models.machine import release_memory
from jdococr.models.settings import ModelSettings
from jdococr.pages.sets import PageSetSettings
from jdococr.refiner.pairs import make_pairs, read_clean
from jdococr.refiner.settings import RefinerConfig
from jdococr.runtime.files import Row, digest, read_json, write_json, write_rows
from jdococr.runtime.outputs import JobRecord
from jdococr.runtime.progress import progress
from jdococr.train.export import MODEL
from jdococr.train.job import FREE
from jdococr.train.run import train
from jdococr.train.settings import TrainConfig

PAIRS, TESTS, TRAINING, ERROR_RATES = "pairs.jsonl", "tests.jsonl", "train", "errors_by_noise.json"
_TESTS_AT_ONCE = 256


def train_refiner(config: RefinerConfig) -> Path:
    if not config.paths:
        raise UserError("no Markdown was named; give files or folders, such as jdococr crawl writes")
    pairs, tests = make_pairs(read_clean(config.paths), config.characters, config.pairs, config.test_pairs, config.seed)
    settings = {
        "pairs": digest(pairs)[:16],
        "start": config.model.path,
        "train": asdict(config.train),
        "seed": config.seed,
    }
    record = JobRecord("refiner", f"refiner-{Path(config.paths[0]).absolute().stem}", settings, FREE)
    folder = record.folder(config)
    with record.resume(folder, (PAIRS, TESTS, TRAINING, ERROR_RATES)):
        write_rows(folder / PAIRS, pairs)
        start, data = (
            replace(config.model, prompt=config.model.prompt or INSTRUCTION),
            PageSetSettings("pairs", str(folder / PAIRS)),
        )
        job = TrainConfig(
            str(folder / TRAINING), None, start, data, train=config.train, wandb=config.wandb, seed=config.seed
        )
        model = train(job) / MODEL
        if config.train.dry_run:
            return folder
        write_json(model / TRAINED_ON, {"characters": config.characters})
        known = read_json(folder / ERROR_RATES) if (folder / ERROR_RATES).exists() else {}
        if known.get("tests") != digest(tests):
            release_memory()
            answered = _tested(tests, Refiner(CorpusConfig(model=ModelSettings(path=str(model)), engine=config.engine)))
            write_rows(folder / TESTS, answered)
            write_json(folder / ERROR_RATES, known := {"tests": digest(tests), "noises": _rates(answered)})
    print(f"\n{'Noise':18}{'Pairs':>6}{'Before':>8}{'After':>8}   (character errors, %)")
    for noise, row in known["noises"].items():
        print(f"{noise:18}{row['pairs']:6,}{row['before']:8.2f}{row['after']:8.2f}")
    print(f"To use it: jdococr corpus DOCUMENTS model.path={model}")
    return folder


def _tested(tests: Sequence[Row], refiner: Refiner) -> list[Row]:
    """Just as `corpus` would refine them, guard and all."""
    with (
        refiner.started() as ask,
        ThreadPoolExecutor(_TESTS_AT_ONCE) as pool,
        progress("testing", len(tests), unit="pairs") as bar,
    ):
        rows = []
        for row, (text, *_) in zip(
            tests, pool.map(lambda row: refine(row["input"], ask, refiner.limits), tests), strict=True
        ):
            rows.append(row | {"refined": text})
            bar.update()
    return rows


def _rates(rows: Sequence[Row]) -> Row:
    def rate(own: list[Row], key: str) -> float:
        return (
            100
            * sum(Levenshtein.distance(row[key].strip(), row["text"]) for row in own)
            / sum(len(row["text"]) for row in own)
        )

    by_noise = {
        noise: [row for row in rows if row["noise"] == noise] for noise in dict.fromkeys(row["noise"] for row in rows)
    }
    return {
        noise: {"pairs": len(own), "before": rate(own, "input"), "after": rate(own, "refined")}
        for noise, own in by_noise.items()
    }
