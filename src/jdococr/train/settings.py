"""What `jdococr train` takes. The defaults are the paper's."""

from dataclasses import dataclass, field
from typing import Annotated

from jdococr.errors import UserError, require_extra
from jdococr.models.settings import MAX_NEW_TOKENS, PRECISIONS, ModelSettings
from jdococr.pages.sets import PageSetSettings
from jdococr.runtime.bundled import CONF
from jdococr.runtime.checked import Checked, Count, Natural, NonNegative, Share, at_least, one_of
from jdococr.runtime.outputs import JobConfig
from jdococr.runtime.wandb_runs import WandbSettings

# `data=untuned` means that a recipe does no training.
UNTUNED = "untuned"
_NAME_VALIDATION = "set validation.split=validation, validation.path= or validation.share=0.1"


@dataclass
class TrainSettings(Checked, section="train"):
    epochs: Count = 1
    # Train for this many steps, however many epochs that takes.
    max_steps: Count | None = None
    # The global batch size. Gradient accumulation makes it up from micro-batches, on any number of GPUs.
    pages_per_step: Count = 32
    # AdamW's learning rate. It decays linearly to zero.
    lr: NonNegative = 2e-5
    # The learning rate of the vision tower and its projector. 0 freezes them. None is train.lr, or 0 with LoRA.
    vision_lr: NonNegative | None = None
    # Train only LoRA adapters of this rank, on the language model's matrices. The export has them merged in.
    lora_rank: Count | None = None
    # LoRA's alpha. None is twice the rank.
    lora_alpha: Count | None = None
    # Which model to export: last, as in the paper, or best by validation CER.
    export: Annotated[str, one_of(("last", "best"))] = "last"
    warmup_steps: Natural = 0
    weight_decay: NonNegative = 0.0
    # The largest norm that gradient clipping allows. 0 turns clipping off.
    max_grad_norm: NonNegative = 1.0
    # false takes the pages in the order they are listed.
    shuffle: bool = True
    # bf16, fp32 or fp8 arithmetic; auto is bf16 on a GPU that has it. The master weights are always fp32.
    precision: Annotated[str, one_of((*PRECISIONS, "fp8"))] = "auto"
    # Steps between checkpoints. None is one every 15 minutes.
    save_steps: Count | None = None
    keep_checkpoints: Count = 1
    # Use sequence packing. false runs the stock model on padded batches, which learns the same, more slowly.
    packing: bool = True
    # Compile the layers, and check them against uncompiled ones. None does so on a GPU if the job is long enough.
    compile: bool | None = None
    # With several GPUs, stage 2 shards the optimizer state and the gradients, and stage 3 also shards the weights.
    zero_stage: Annotated[int, one_of((2, 3))] = 2
    # How many processes to start on each machine, if no launcher is used. None is one for each GPU.
    processes: Count | None = None
    # How many data loader workers each process has. None chooses by the number of cores.
    workers: Natural | None = None
    # The share of layers, 0 to 1, that use activation checkpointing to save memory. None is as few as memory allows.
    checkpointing: Share | None = None
    # The most tokens in a micro-batch of several pages. None is as many as memory allows.
    tokens_per_pass: Count | None = None
    # A longer page is refused before training starts. None is the model's context length.
    max_page_tokens: Count | None = None
    # Check the pages, state the memory, disk and time that the job needs, and stop.
    dry_run: bool = False
    # What a dry run plans for: "here", or GPUs such as 8xa100, rtx4090 or 2x24gb. None is here, or else 8xh100.
    node: str | None = None
    # Gbit/s between machines, for the time that a dry run states.
    network_gbps: Annotated[float, at_least(0.1)] = 100

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lora_alpha and not self.lora_rank:
            raise UserError("train.lora_alpha does nothing without train.lora_rank; set that too")
        if self.vision_lr == self.lr == 0:
            raise UserError("train.lr=0 and train.vision_lr=0 leave nothing to train; raise one")
        if self.compile and (self.zero_stage == 3 or not self.packing):
            raise UserError("train.compile=true works only with packing and ZeRO-2; leave one of the keys out")
        if self.precision == "fp8":
            if self.zero_stage == 3 or not self.packing:
                raise UserError("train.precision=fp8 works only with packing and ZeRO-2; leave one of the keys out")
            require_extra("fp8", "torchao", "train.precision=fp8")
        if self.node and not self.dry_run:
            raise UserError("train.node is only for planning; add train.dry_run=true or leave it out")


@dataclass
class MixSettings(Checked, section="None"):
    # Page sets to mix into `data`, with commas between.
    paths: list[str] = field(default_factory=list)
    # Each set's share of all the training pages. It is sampled or repeated to reach that, and `data` has the rest.
    weights: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.paths) != len(self.weights):
            raise UserError("mix.paths and mix.weights go together, one share a set, as in mix.weights=0.5")
        if not (all(weight > 0 for weight in self.weights) and sum(self.weights) <= 0.999):
            raise UserError("mix.weights are shares of the pages; give numbers above 0 that add up to less than 1")


@dataclass
class ValidationSettings(Checked, section="validation"):
    # The page set to validate on during training. With no path, a split of `data` is used.
    path: str | None = None
    split: str | None = None
    # Hold out this share of `data` instead, in whole documents.
    share: Share = 0.0
    max_pages: Count | None = None
    # Steps between validations. None is a tenth of the job. The last step is always validated.
    steps: Count | None = None
    max_new_tokens: Count = MAX_NEW_TOKENS

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.share and (self.path or self.split):
            raise UserError("validation.share holds pages out of data; leave validation.path and validation.split out")
        if (self.steps or self.max_pages) and not self.wanted:
            raise UserError(f"no validation pages were named; {_NAME_VALIDATION}")

    @property
    def wanted(self) -> bool:
        return bool(self.path or self.split or self.share)


@dataclass
class PreferenceSettings(Checked, section="preference"):
    # Tune by DPO on these pairs, which `eval pairs=true` mined from the pages of `data`.
    pairs: str | None = None
    # DPO's beta. A lower value lets the model move further from where it started.
    beta: NonNegative = 0.1
    # The weight of the usual loss on the label, beside DPO's.
    label_weight: NonNegative = 1.0
    # For jdococr experiment: after training, mine pairs from this many pages, and tune on them with `lr` and `epochs`.
    mine_pages: Count | None = None
    lr: NonNegative = 2e-6
    epochs: Count = 2
    # The labelled pages to mine. None is `data`.
    mine_path: str | None = None


@dataclass
class TrainConfig(JobConfig):
    model: ModelSettings = field(default_factory=ModelSettings)
    data: PageSetSettings = field(default_factory=PageSetSettings)
    mix: MixSettings = field(default_factory=MixSettings)
    train: TrainSettings = field(default_factory=TrainSettings)
    validation: ValidationSettings = field(default_factory=ValidationSettings)
    preference: PreferenceSettings = field(default_factory=PreferenceSettings)
    wandb: WandbSettings = field(default_factory=WandbSettings)
    # Fixes which pages make each step, and a tiny model's weights.
    seed: Natural = 42

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.train.export == "best" and not self.validation.wanted:
            raise UserError(f"train.export=best needs pages to choose on; {_NAME_VALIDATION}")
        if (self.preference.pairs or self.preference.mine_pages) and self.train.precision == "fp8":
            raise UserError("preference tuning rests on differences that FP8's rounding would hide; use bf16")
        if self.preference.pairs and self.mix.paths:
            raise UserError("preference tuning trains on its pairs alone; leave mix.paths out")

    @property
    def data_is_to_be_made(self) -> bool:
        """Whether `data=` names a preset of the generator, whose pages must be made first."""
        return not self.data.path and (CONF / "preset" / f"{self.data.name}.yaml").exists()
