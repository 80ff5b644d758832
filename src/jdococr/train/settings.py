"""What `jdococr train` takes. The defaults are the paper's."""

from dataclasses import dataclass, field

from jdococr.errors import UserError, require_at_least, require_choice
from jdococr.models.settings import PRECISIONS, ModelSettings
from jdococr.outputs import JobConfig
from jdococr.pages.sets import PageSetSettings
from jdococr.wandb_runs import WandbSettings


@dataclass
class TrainSettings:
    epochs: int = 1
    # Train for this many steps, however many epochs that takes.
    max_steps: int | None = None
    # Over all GPUs together.
    pages_per_step: int = 32
    # AdamW's learning rate. It falls in a straight line to zero.
    lr: float = 2e-5
    warmup_steps: int = 0
    weight_decay: float = 0.0
    # 0 turns clipping off.
    max_grad_norm: float = 1.0
    # false takes the pages in the order they are listed.
    shuffle: bool = True
    # bf16 or fp32 arithmetic; auto is bf16 on a GPU that has it. The master weights are always fp32.
    precision: str = "auto"
    # Steps between checkpoints. None is one every 15 minutes.
    save_steps: int | None = None
    keep_checkpoints: int = 1
    # false is the plain path: the stock model on padded batches. It learns the same, more slowly.
    packing: bool = True
    # Compile the layers with torch.compile, which takes a minute or two. They are first checked against the plain path.
    compile: bool = False
    # With several GPUs, 2 shares out the optimizer and gradients, and 3 the weights too.
    zero_stage: int = 2
    # How many processes the bare command starts. None is one a GPU.
    processes: int | None = None
    # Processes that read images for each of those. None goes by the number of cores.
    workers: int | None = None
    # The share of layers, 0 to 1, that are recomputed to save memory. None is as few as memory allows.
    checkpointing: float | None = None
    # The most tokens that several pages may add up to in one pass through the model. None goes by memory.
    tokens_per_pass: int | None = None
    # A longer page is refused before training starts. None is the model's context length.
    max_page_tokens: int | None = None
    # Check the pages, state the memory, disk and time that the job needs, and stop.
    dry_run: bool = False
    # What a dry run plans for: "here", or GPUs such as 8xa100. None is here, or 8xh100 if there is no GPU here.
    node: str | None = None

    def __post_init__(self) -> None:
        counts = ("epochs", "max_steps", "pages_per_step", "save_steps", "keep_checkpoints", "processes")
        require_at_least(1, "train", self, *counts, "tokens_per_pass", "max_page_tokens")
        require_at_least(0, "train", self, "lr", "warmup_steps", "weight_decay", "max_grad_norm", "workers")
        require_choice("train.precision", self.precision, PRECISIONS)
        require_choice("train.zero_stage", self.zero_stage, (2, 3))
        if self.compile and (self.zero_stage == 3 or not self.packing):
            raise UserError("train.compile=true works only with packing and ZeRO-2; leave one of the keys out")
        if self.node and not self.dry_run:
            raise UserError("train.node is only for planning; add train.dry_run=true or leave it out")
        if not 0 <= (self.checkpointing or 0) <= 1:
            raise UserError(f"train.checkpointing={self.checkpointing} is out of range; give a share from 0 to 1")


@dataclass
class TrainConfig(JobConfig):
    model: ModelSettings = field(default_factory=ModelSettings)
    data: PageSetSettings = field(default_factory=PageSetSettings)
    train: TrainSettings = field(default_factory=TrainSettings)
    wandb: WandbSettings = field(default_factory=WandbSettings)
    # Fixes which pages make each step, and a tiny model's weights.
    seed: int = 42

    def __post_init__(self) -> None:
        require_at_least(0, "", self, "seed")
