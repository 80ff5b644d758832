"""`jdococr experiment`: one row of a table. Each stage is a job of its own verb, so what is done is not done again."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from pathlib import Path

import yaml
from filelock import FileLock

from jdococr.errors import UserError
from jdococr.eval.run import evaluate
from jdococr.eval.settings import EvalConfig
from jdococr.experiment.settings import FOLDER, ExperimentConfig
from jdococr.models.machine import Machine, release_memory
from jdococr.models.settings import ModelSettings
from jdococr.pages.pairs import PAIRS
from jdococr.pages.sets import PageSetSettings, open_page_set
from jdococr.report.run import report
from jdococr.report.settings import ReportConfig
from jdococr.runtime.bundled import CONF
from jdococr.synth.run import synthesise
from jdococr.train.checkpoints import CHECKPOINTS
from jdococr.train.data.sets import needs_hub, open_pages, require_apart
from jdococr.train.distributed.ranks import Ranks, launched
from jdococr.train.export import MODEL
from jdococr.train.run import train
from jdococr.train.settings import UNTUNED, MixSettings, TrainConfig

PAGES, TRAINING, MINING, SCORED, BOARD = "pages", "train", "mining", "eval", "leaderboard"


def experiment(config: ExperimentConfig) -> Path:
    """All machines train. The first alone does the rest."""
    if launched():
        raise UserError("jdococr experiment starts its own processes; run it bare, once on each machine")
    root, nodes = Path(config.out or FOLDER).expanduser(), Ranks.join(Machine.here())
    nodes.say(f"\n{config.sweep or 'Experiment'}: {config.model.path or config.model.family} and {config.data.name}")
    config.benchmark.check("benchmark")
    if not config.benchmark.on_hub:  # a slip should not have to wait for the end of training
        nodes.first(lambda: len(open_page_set(config.benchmark, "test").pages))
    if config.train.dry_run and (config.data_is_to_be_made or config.data.name == UNTUNED):
        nodes.say("Its pages are yet to be made." if config.data_is_to_be_made else "It is only scored.")
        return root
    if config.data_is_to_be_made:
        made = nodes.first(lambda: _make_pages(config, root))
        config = replace(config, data=replace(config.data, path=str(made)))
    model = config.model if config.data.name == UNTUNED else _trained(config, root, nodes)
    if nodes.is_first and not config.train.dry_run:
        _read(config, model, config.benchmark, root / SCORED)
        with _turn(root, BOARD):
            report(ReportConfig(str(root / BOARD), None, [str(root / SCORED)]))
    return root


def _make_pages(config: ExperimentConfig, root: Path) -> Path:
    preset = yaml.safe_load((CONF / "preset" / f"{config.data.name}.yaml").read_bytes())
    settings = replace(config.synth, preset=replace(config.synth.preset, **preset), confirm=config.confirm)
    with _turn(root, config.data.name):
        return synthesise(replace(settings, out=str(root / PAGES), sweep=""))


def _trained(config: ExperimentConfig, root: Path, nodes: Ranks) -> ModelSettings:
    wish = config.preference
    first = TrainConfig(**{field.name: getattr(config, field.name) for field in fields(TrainConfig)})
    first = replace(first, out=str(root / TRAINING), sweep="", preference=replace(wish, mine_pages=None))
    nodes.first(lambda: _require_unseen(first, config.benchmark))
    model = _train(first, nodes)
    if not wish.mine_pages or config.train.dry_run:
        return model
    pages = PageSetSettings(path=wish.mine_path) if wish.mine_path else config.data
    pages = replace(pages, split=pages.split or "train", max_pages=wish.mine_pages)
    mined = nodes.first(lambda: _read(config, model, pages, root / MINING, pairs=True))
    second = replace(
        first,
        model=model,
        data=pages,
        mix=MixSettings(),
        train=replace(config.train, lr=wish.lr, epochs=wish.epochs),
        preference=replace(first.preference, pairs=str(mined / PAIRS)),
    )
    return _train(second, nodes)


def _require_unseen(config: TrainConfig, benchmark: PageSetSettings) -> None:
    """The published sets keep their splits apart, and are not fetched to be asked."""
    config.data.check("data")
    if not benchmark.on_hub and not needs_hub(config):
        pages, tested = open_pages(config), open_page_set(benchmark, "test").pages
        watched = pages.validation.pages if pages.validation and config.train.export == "best" else []
        require_apart(tested, [*pages.pages, *watched], "benchmark pages are also trained or chosen on")


def _train(config: TrainConfig, nodes: Ranks) -> ModelSettings:
    release_memory()
    folder = train(config)
    if nodes.is_first and not config.train.dry_run:  # those of a whole table would come to terabytes
        shutil.rmtree(folder / CHECKPOINTS, ignore_errors=True)
    return ModelSettings(path=str(folder / MODEL), attention=config.model.attention)


def _read(
    config: ExperimentConfig, model: ModelSettings, pages: PageSetSettings, out: Path, pairs: bool = False
) -> Path:
    release_memory()
    settings = EvalConfig(str(out), "", model, pages, config.decode, config.engine, config.seed, pairs=pairs)
    try:
        return evaluate(settings if pairs else replace(settings, wandb=config.wandb))
    finally:
        release_memory()


@contextmanager
def _turn(root: Path, name: str) -> Iterator[None]:
    """Rows that a scheduler runs side by side wait for each other at what they share."""
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(root / f".{name}.lock"):
        yield
