"""The checks that turn settings into a `TrainJob`. The cheap ones come first, and no weights are downloaded."""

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
from jdococr.train.data.loader import MicroBatchEncoder
from jdococr.train.data.order import Order
from jdococr.train.data.plan import PLAIN_MAX_PAGES, TrainPlan
from jdococr.train.data.preflight import as_pairs, require_within, run_preflight
from jdococr.train.data.sets import JobPages, needs_hub, open_pages
from jdococr.train.distributed.ranks import Ranks
from jdococr.train.loss import Objective, PackedLoss, PlainLoss
from jdococr.train.memory import MicroBatchMemory, Placement
from jdococr.train.settings import UNTUNED, TrainConfig
from jdococr.train.speedups.compiling import should_compile
from jdococr.train.speedups.packing_check import why_tiny_model_differs
from jdococr.train.trainable import choose_trainable, trainable_parts

_SPEED_KEYS = ("packing", "zero_stage", "processes", "workers", "checkpointing", "compile", "tokens_per_pass")
_OTHER_KEYS = ("save_steps", "keep_checkpoints", "max_page_tokens", "dry_run", "node", "network_gbps")
# These keys may change when a job resumes. Pages and local weights are known by their contents, so they may move.
# Validation counts only if it chooses the export, and is then recorded as `chosen_on`.
FREE = (
    *("data.path", "data.name", "mix.paths", "preference.pairs", "validation"),
    *("model.path", "model.attention", "wandb"),
    *(f"train.{key}" for key in _SPEED_KEYS + _OTHER_KEYS),
)


@dataclass(frozen=True)
class TrainJob:
    config: TrainConfig
    encoder: Encoder
    data: JobPages
    plan: TrainPlan
    record: JobRecord
    # This says why train.packing cannot be followed, if that is known before the weights load.
    why_not_packing: str | None = None

    @property
    def folder(self) -> Path:
        return self.record.folder(self.config)

    @property
    def placement(self) -> Placement:
        return self.plan.memory.placement

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.folder / CHECKPOINTS)

    @property
    def objective(self) -> type[Objective]:
        return PackedLoss if self.plan.memory.packing else PlainLoss

    @property
    def may_pack(self) -> bool:
        """Whether sequence packing is still possible, if a comparison on the real weights shows that it is exact."""
        return self.config.train.packing and not self.plan.memory.packing and not self.why_not_packing

    def packed(self) -> "TrainJob":
        memory = replace(self.plan.memory, packing=True, compiled=bool(self.config.train.compile))
        return replace(self, plan=replace(self.plan, memory=memory, max_pages=None))

    def uncompiled(self) -> "TrainJob":
        return replace(self, plan=replace(self.plan, memory=replace(self.plan.memory, compiled=False)))

    def batch_encoder(self, reference_log_ratios: list[float] | None = None) -> MicroBatchEncoder:
        dpo = self.data.rejected, reference_log_ratios, self.config.preference
        return MicroBatchEncoder(self.data.pages, self.encoder, self.objective, self.placement.dtype, *dpo)


def prepare(config: TrainConfig, machine: Machine, ranks: Ranks, processes: int, local_count: int) -> TrainJob:
    """Check the job and plan it. `ranks` prepare it, one on each machine if no launcher is used. `processes` run it."""
    settings = config.train
    placement = Placement(machine, processes, local_count, settings.zero_stage, machine.dtype(settings.precision))
    encoder, memory, data, why_plain = ranks.together(lambda: _open(config, placement))
    preflight = run_preflight(data.pages, encoder, ranks, thorough=settings.dry_run)
    validation = run_preflight(data.validation.pages, encoder, ranks, thorough=True) if data.validation else None
    sizes = as_pairs(preflight.sizes, data.rejected, encoder) if data.rejected else preflight.sizes
    order = Order(tuple(len(one.pages) for one in data.sets), config.seed, settings.shuffle, tuple(config.mix.weights))
    # For a model of no known family, the pixels of pages with different shapes may not stack.
    max_pages = None if memory.packing else PLAIN_MAX_PAGES if encoder.family.is_known else 1
    plan = TrainPlan(sizes, settings, order, memory, max_pages, by_page=bool(data.rejected))
    if should_compile(plan):
        plan = replace(plan, memory=replace(memory, compiled=True))
    ranks.together(lambda: _require_room(config, encoder, data, preflight.sizes, plan))

    preference = {key: getattr(config.preference, key) for key in ("pairs", "beta", "label_weight")}
    selection = asdict(config.validation) | {"path": None, "contents": validation and validation.fingerprint}
    record: Row = {
        "model": encoder.spec.record(),
        "data": asdict(config.data) | {"name": data.name, "pages": len(data.pages), "contents": preflight.fingerprint},
        "mix": asdict(config.mix),
        "preference": preference | {"contents": digest(data.rejected)[:16]} if data.rejected else {"contents": None},
        "train": asdict(settings) | {"precision": machine.precision(settings.precision)},
        "validation": asdict(config.validation),
        "chosen_on": digest(selection)[:16] if settings.export == "best" else None,
        "wandb": asdict(config.wandb),
        "seed": config.seed,
    }
    name = f"{encoder.spec.short_name}-{data.name}"
    return TrainJob(config, encoder, data, plan, JobRecord("train", name, record, FREE), why_plain)


def _open(config: TrainConfig, placement: Placement) -> tuple[Encoder, MicroBatchMemory, JobPages, str | None]:
    settings = config.train
    if config.data.name == UNTUNED or config.preference.mine_pages or config.data_is_to_be_made:
        raise UserError("this recipe has stages other than training; give it to jdococr experiment")
    config.data.check("data")
    local = None if needs_hub(config) else open_pages(config)
    spec = resolve(config.model)
    frozen = settings.lora_rank or settings.vision_lr == 0
    replace(placement, trained_share=0 if frozen else 1).require_room(spec.base_name, spec.parameters or 0)
    encoder = load_encoder(spec)
    model = skeleton(encoder)
    cost = ModelCost.of(model, encoder.family)
    choose_trainable(model, settings, config.seed)
    cost = cost.as_trained(model)
    placement = replace(placement, trained_share=sum(trainable_parts(model).values()) / cost.parameters)
    placement.require_room(spec.base_name, cost.parameters)
    why_plain = (why_not_packed(encoder.config) or why_tiny_model_differs(encoder)) if settings.packing else None
    packing = settings.packing and encoder.family.is_known and not why_plain
    if settings.precision == "fp8" and not packing:
        reason = why_plain or "it is of no known family"
        raise UserError(f"train.precision=fp8 needs packing, and {spec.base_name} is not packed ({reason}); use bf16")
    return encoder, MicroBatchMemory(placement, cost, packing), local or open_pages(config), why_plain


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
