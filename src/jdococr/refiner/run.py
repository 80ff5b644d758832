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
_CONCURRENT_TESTS = 256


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
        base = replace(config.model, prompt=config.model.prompt or INSTRUCTION)
        out, data = str(folder / TRAINING), PageSetSettings("pairs", str(folder / PAIRS))
        job = TrainConfig(out, None, base, data, train=config.train, wandb=config.wandb, seed=config.seed)
        model = train(job) / MODEL
        if config.train.dry_run:
            return folder
        write_json(model / TRAINED_ON, {"characters": config.characters})
        rates = read_json(folder / ERROR_RATES) if (folder / ERROR_RATES).exists() else {}
        if rates.get("tests") != digest(tests):
            release_memory()
            refined = _test(tests, Refiner(CorpusConfig(model=ModelSettings(path=str(model)), engine=config.engine)))
            write_rows(folder / TESTS, refined)
            write_json(folder / ERROR_RATES, rates := {"tests": digest(tests), "noises": _error_rates(refined)})
    print(f"\n{'Noise':18}{'Pairs':>6}{'Before':>8}{'After':>8}   (character errors, %)")
    for noise, row in rates["noises"].items():
        print(f"{noise:18}{row['pairs']:6,}{row['before']:8.2f}{row['after']:8.2f}")
    print(f"To use it: jdococr corpus DOCUMENTS model.path={model}")
    return folder


def _test(tests: Sequence[Row], refiner: Refiner) -> list[Row]:
    """Refine the test inputs exactly as `corpus` would, including its checks on the model's edits."""
    with (
        refiner.started() as ask,
        ThreadPoolExecutor(_CONCURRENT_TESTS) as pool,
        progress("testing", len(tests), unit="pairs") as bar,
    ):
        rows = []
        for row in pool.map(lambda row: row | {"refined": refine(row["input"], ask, refiner.limits)[0]}, tests):
            rows.append(row)
            bar.update()
    return rows


def _error_rates(rows: Sequence[Row]) -> Row:
    rates = {}
    for noise in dict.fromkeys(row["noise"] for row in rows):
        pairs = [row for row in rows if row["noise"] == noise]
        rates[noise] = {"pairs": len(pairs), "before": _cer(pairs, "input"), "after": _cer(pairs, "refined")}
    return rates


def _cer(pairs: Sequence[Row], key: str) -> float:
    edits = sum(Levenshtein.distance(row[key].strip(), row["text"]) for row in pairs)
    return 100 * edits / sum(len(row["text"]) for row in pairs)
