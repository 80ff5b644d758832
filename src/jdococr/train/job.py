"""From settings to a job that is known to be sound. The cheap checks come first, and no weights are fetched."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path

from jdococr.errors import UserError
from jdococr.models.cost import ModelCost, PageSize
from jdococr.models.encoder import Encoder
from jdococr.models.load import load_encoder, skeleton
from jdococr.models.machine import Machine
from jdococr.models.packed import why_not_packed
from jdococr.models.spec import resolve
from jdococr.runtime.files import Row, digest
from jdococr.runtime.outputs import JobRecord
from jdococr.train.checkpoints import CHECKPOINTS, Checkpoints
from jdococr.train.data.loader import PassEncoder
from jdococr.train.data.order import Order
from jdococr.train.data.plan import PLAIN_PAGES_PER_PASS, TrainPlan
from jdococr.train.data.preflight import as_pairs, require_within, survey
from jdococr.train.data.sets import JobPages, needs_hub, open_pages
from jdococr.train.distributed.ranks import Ranks
from jdococr.train.loss import Objective, PackedLoss, PlainLoss
from jdococr.train.memory import PassMemory, Placement
from jdococr.train.settings import UNTUNED, TrainConfig
from jdococr.train.speedups.compiling import should_compile
from jdococr.train.speedups.packing_check import why_tiny_model_differs
from jdococr.train.trainable import choose_trainable, trainable_parts

_HOW = ("save_steps", "keep_checkpoints", "packing", "zero_stage", "processes", "workers", "checkpointing", "compile")
_LIMITS = ("tokens_per_pass", "max_page_tokens", "dry_run", "node", "network_gbps")
# Pages and local weights are known by their contents, so they may move. Validation counts only where it chooses the
# export, and is then recorded as `chosen_on`.
FREE = (
    *("data.path", "data.name", "mix.paths", "preference.pairs", "validation"),
    *("model.path", "model.attention", "wandb"),
    *(f"train.{key}" for key in _HOW + _LIMITS),
)


@dataclass(frozen=True)
class TrainJob:
    config: TrainConfig
    encoder: Encoder
    data: JobPages
    plan: TrainPlan
    record: JobRecord
    # Why the pages are not packed although train.packing asks for it, if that is known before the weights load.
    obstacle_to_packing: str | None = None

    @property
    def folder(self) -> Path:
        return self.record.folder(self.config)

    @property
    def placement(self) -> Placement:
        return self.plan.memory.placement

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.folder / CHECKPOINTS, self.placement)

    @property
    def objective(self) -> type[Objective]:
        return PackedLoss if self.plan.memory.packing else PlainLoss

    @property
    def may_pack(self) -> bool:
        """Whether only a comparison on the weights stands between this job and packing."""
        return self.config.train.packing and not self.plan.memory.packing and not self.obstacle_to_packing

    def packed(self) -> "TrainJob":
        memory = replace(self.plan.memory, packing=True, compiled=bool(self.config.train.compile))
        return replace(self, plan=replace(self.plan, memory=memory, pages_per_pass=None))

    def uncompiled(self) -> "TrainJob":
        return replace(self, plan=replace(self.plan, memory=replace(self.plan.memory, compiled=False)))

    def source(self, first_leads: list[float] | None = None) -> PassEncoder:
        source = PassEncoder(self.data.pages, self.encoder, self.objective, self.placement.dtype)
        return replace(source, rejected=self.data.rejected, first_leads=first_leads, preference=self.config.preference)


def prepare(config: TrainConfig, machine: Machine, ranks: Ranks, processes: int, on_machine: int) -> TrainJob:
    """`ranks` prepare the job and `processes` will run it: the bare command prepares with one on each machine."""
    settings = config.train
    placement = Placement(machine, processes, on_machine, settings.zero_stage, machine.dtype(settings.precision))
    encoder, memory, data, obstacle = ranks.together(lambda: _open(config, placement))
    found = survey(data.pages, encoder, ranks, thorough=settings.dry_run)
    watched = survey(data.validation.pages, encoder, ranks, thorough=True) if data.validation else None
    sizes = as_pairs(found.sizes, data.rejected, encoder) if data.rejected else found.sizes
    order = Order(tuple(len(one.pages) for one in data.sets), config.seed, settings.shuffle, tuple(config.mix.weights))
    # Another model's pixels may not stack with those of a page of another shape.
    pages_per_pass = None if memory.packing else PLAIN_PAGES_PER_PASS if encoder.family.is_known else 1
    plan = TrainPlan(sizes, settings, order, memory, pages_per_pass, by_page=bool(data.rejected))
    if should_compile(plan):
        plan = replace(plan, memory=replace(memory, compiled=True))
    ranks.together(lambda: _require_room(config, encoder, data, found.sizes, plan))

    preference = {key: getattr(config.preference, key) for key in ("pairs", "beta", "label_weight")}
    reading = asdict(config.validation) | {"path": None, "contents": watched and watched.fingerprint}
    record: Row = {
        "model": encoder.spec.record(),
        "data": asdict(config.data) | {"name": data.name, "pages": len(data.pages), "contents": found.fingerprint},
        "mix": asdict(config.mix),
        "preference": preference | {"contents": digest(data.rejected)[:16]} if data.rejected else {"contents": None},
        "train": asdict(settings) | {"precision": machine.precision(settings.precision)},
        "validation": asdict(config.validation),
        "chosen_on": digest(reading)[:16] if settings.export == "best" else None,
        "wandb": asdict(config.wandb),
        "seed": config.seed,
    }
    name = f"{encoder.spec.short_name}-{data.name}"
    return TrainJob(config, encoder, data, plan, JobRecord("train", name, record, FREE), obstacle)


def _open(config: TrainConfig, placement: Placement) -> tuple[Encoder, PassMemory, JobPages, str | None]:
    settings = config.train
    if config.data.name == UNTUNED or config.preference.mine_pages or config.data_is_to_be_made:
        raise UserError("this recipe has stages other than training; give it to jdococr experiment")
    config.data.check("data")
    local = None if needs_hub(config) else open_pages(config)
    spec = resolve(config.model)
    frozen = settings.lora_rank or settings.vision_lr == 0
    replace(placement, trained_share=0 if frozen else 1).require_room(spec.base_name, spec.parameters or 0)
    encoder = load_encoder(spec)
    shapes = skeleton(encoder)
    cost = ModelCost.of(shapes, encoder.family)
    choose_trainable(shapes, settings, config.seed)
    cost = cost.as_trained(shapes)
    placement = replace(placement, trained_share=sum(trainable_parts(shapes).values()) / cost.parameters)
    placement.require_room(spec.base_name, cost.parameters)
    obstacle = (why_not_packed(encoder.config) or why_tiny_model_differs(encoder)) if settings.packing else None
    packing = settings.packing and encoder.family.is_known and not obstacle
    if settings.precision == "fp8" and not packing:
        reason = obstacle or "it is of none of our families"
        raise UserError(f"train.precision=fp8 needs packing, and {spec.base_name} is not packed ({reason}); use bf16")
    return encoder, PassMemory(placement, cost, packing), local or open_pages(config), obstacle


def _require_room(
    config: TrainConfig, encoder: Encoder, data: JobPages, sizes: list[PageSize], plan: TrainPlan
) -> None:
    settings, placement, parameters = config.train, plan.memory.placement, plan.memory.cost.parameters
    require_within(encoder.context_tokens, "the model's context", data.pages, sizes)
    if settings.max_page_tokens:
        require_within(settings.max_page_tokens, "train.max_page_tokens", data.pages, sizes)
    page, size = data.pages[plan.largest_page], plan.sizes[plan.largest_page]
    name = f"{encoder.spec.base_name} on the {size.tokens:,} tokens of page '{page.id}'"
    placement.require_room(name, parameters, plan.memory.bytes([size], 1))
    if data.validation and (settings.lora_rank or placement.is_sharded):
        name = f"{encoder.spec.base_name}, with a whole copy for validation,"
        placement.require_room(name, parameters, parameters * placement.dtype.itemsize)
