"""From settings to a job that is known to be sound. The cheap checks come first, and no weights are fetched."""

from dataclasses import asdict, dataclass
from pathlib import Path

from jdococr.models.cost import ModelCost
from jdococr.models.encoder import Encoder
from jdococr.models.load import load_encoder, skeleton
from jdococr.models.machine import Machine
from jdococr.models.packed import require_packable
from jdococr.models.spec import resolve
from jdococr.outputs import Record
from jdococr.pages.sets import PageSet, open_page_set
from jdococr.train.memory import PassMemory, Placement
from jdococr.train.plan import Plan
from jdococr.train.ranks import Ranks
from jdococr.train.settings import TrainConfig
from jdococr.train.survey import require_within, survey

_HOW = ("save_steps", "keep_checkpoints", "packing", "zero_stage", "processes", "workers", "checkpointing", "compile")
_LIMITS = ("tokens_per_pass", "max_page_tokens", "dry_run", "node")
# Pages and local weights are known by their contents, so they may move.
_FREE = (
    "data.path",
    "data.name",
    "model.path",
    "model.attention",
    "wandb",
    *(f"train.{key}" for key in _HOW + _LIMITS),
)


@dataclass(frozen=True)
class Job:
    config: TrainConfig
    encoder: Encoder
    data: PageSet
    plan: Plan
    record: Record

    @property
    def folder(self) -> Path:
        return self.record.folder(self.config)

    @property
    def placement(self) -> Placement:
        return self.plan.memory.placement


def prepare(config: TrainConfig, machine: Machine, ranks: Ranks, processes: int) -> Job:
    """`ranks` prepare the job and `processes` will run it: the bare command prepares alone."""
    settings = config.train
    on_machine = ranks.on_machine if ranks.count > 1 else processes
    placement = Placement(machine, processes, on_machine, settings.zero_stage, machine.dtype(settings.precision))

    def check() -> tuple[Encoder, ModelCost, PageSet]:
        config.data.check("data")
        local = None if config.data.on_hub else open_page_set(config.data, "train")
        spec = resolve(config.model)
        placement.require_room(spec.base_name, spec.parameters or 0)
        encoder = load_encoder(spec)
        if settings.packing:
            require_packable(encoder.config)
        cost = ModelCost.of(skeleton(encoder), encoder.family)
        placement.require_room(spec.base_name, cost.parameters)
        return encoder, cost, local or open_page_set(config.data, "train")

    encoder, cost, data = ranks.together(check)
    found = survey(data.pages, encoder, ranks, thorough=settings.dry_run)
    plan = Plan(found.sizes, settings, config.seed, PassMemory(placement, cost, settings.packing))

    def check_lengths() -> None:
        require_within(encoder.context_tokens, "the model's context", data.pages, found.sizes)
        if settings.max_page_tokens:
            require_within(settings.max_page_tokens, "train.max_page_tokens", data.pages, found.sizes)
        page, size = data.pages[plan.largest_page], found.sizes[plan.largest_page]
        name = f"{encoder.spec.base_name} on the {size.tokens:,} tokens of page '{page.id}'"
        placement.require_room(name, cost.parameters, plan.memory.bytes([size], 1))

    ranks.together(check_lengths)
    record = {
        "model": encoder.spec.record(),
        "data": asdict(config.data) | {"name": data.name, "pages": len(data.pages), "contents": found.fingerprint},
        "train": asdict(settings) | {"precision": machine.precision(settings.precision)},
        "wandb": asdict(config.wandb),
        "seed": config.seed,
    }
    return Job(config, encoder, data, plan, Record("train", f"{encoder.spec.short_name}-{data.name}", record, _FREE))
