"""The detector and classifier networks. Both take grey pixels and use plain convolutions, which are fast on CPUs."""

import math
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from PIL import Image, ImageOps
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.nn import functional

from jdococr.errors import UserError, first_line
from jdococr.pages.figures import CLASSES
from jdococr.runtime.files import FORMAT, atomic_file, require_format

# The detector sees a page at about this many pixels, and predicts a box for each square cell of this side.
PAGE_PIXELS, CELL_PX = 576 * 800, 16
CROP_PX = 128


def conv_layer(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(True))


class Stage(nn.Module):
    """Halves the width and height, and then applies residual blocks."""

    def __init__(self, inputs: int, outputs: int, blocks: int) -> None:
        super().__init__()
        self.down = conv_layer(inputs, outputs, 2)
        self.blocks = nn.ModuleList(
            nn.Sequential(conv_layer(outputs, outputs), conv_layer(outputs, outputs)[:2]) for _ in range(blocks)
        )

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(x)
        for block in self.blocks:
            x = functional.relu(x + block(x))
        return x


class Detector(nn.Module):
    """Predicts for each cell whether it is inside a figure, that figure's box, and the quality of the box."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.PixelUnshuffle(4), conv_layer(16, 32), Stage(32, 64, 1))
        self.stages = nn.ModuleList([Stage(64, 96, 2), Stage(96, 128, 1), Stage(128, 128, 2)])
        self.rise = nn.ModuleList([conv_layer(128, 96), conv_layer(128, 128)])
        self.head = nn.Sequential(conv_layer(96, 96), conv_layer(96, 96))
        self.answer = nn.Conv2d(96, 6, 1)

    def forward(self, pages: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return each cell's logit for being inside a figure, its logit for quality, and x0, y0, x1, y1 in pixels."""
        levels = [self.stem(pages)]
        for stage in self.stages:
            levels.append(stage(levels[-1]))
        x = levels[-1]
        for level, rise in zip(levels[-2:0:-1], reversed(self.rise), strict=True):
            x = level + functional.interpolate(rise(x), level.shape[2:])
        x = self.head(x)
        with torch.autocast(x.device.type, enabled=False):  # In bf16, an edge could be off by several pixels.
            outputs = self.answer(x.float()).permute(0, 2, 3, 1)
        centres = cell_centres(*outputs.shape[1:3]).to(outputs)
        # A thin figure may miss the centre of its nearest cell, so a distance can be a little below zero.
        distances = (outputs[..., 2:] + 1.5).clamp(max=5).exp() * CELL_PX - CELL_PX / 2
        boxes = torch.cat([centres - distances[..., :2], centres + distances[..., 2:]], -1)
        return outputs[..., 0], outputs[..., 1], boxes


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        stages = Stage(32, 48, 0), Stage(48, 64, 1), Stage(64, 96, 1), Stage(96, 128, 1)
        self.body = nn.Sequential(nn.PixelUnshuffle(2), conv_layer(4, 32), *stages)
        self.answer = nn.Linear(128, len(CLASSES))

    def forward(self, crops: Tensor) -> Tensor:
        return self.answer(self.body(crops).mean((2, 3)))


Network = TypeVar("Network", Detector, Classifier)


def cell_centres(rows: int, columns: int) -> Tensor:
    return (torch.stack(torch.meshgrid(torch.arange(columns), torch.arange(rows), indexing="xy"), -1) + 0.5) * CELL_PX


def input_size(width: float, height: float) -> tuple[int, int]:
    """Return the size to which a page of this shape is scaled for the detector."""
    scale = math.sqrt(PAGE_PIXELS / (width * height))
    return max(2, round(width * scale / 32)) * 32, max(2, round(height * scale / 32)) * 32


def classifier_input(crop: Image.Image) -> Image.Image:
    """Return the classifier's input. A long crop is squeezed only halfway to a square, to keep shape and detail."""
    aspect = math.sqrt(crop.width / crop.height)
    size = max(8, round(CROP_PX * min(1, aspect))), max(8, round(CROP_PX * min(1, 1 / aspect)))
    grey = ImageOps.autocontrast(crop.convert("L").resize(size, Image.Resampling.BILINEAR, reducing_gap=2), 0.5)
    square = Image.new("L", (CROP_PX, CROP_PX), 128)
    square.paste(grey, ((CROP_PX - size[0]) // 2, (CROP_PX - size[1]) // 2))
    return square


def as_batch(images: list[Image.Image]) -> Tensor:
    return torch.from_numpy(np.stack([np.asarray(image) for image in images]))[:, None] / 127.5 - 1


def weights_path(kind: type[nn.Module], folder: Path) -> Path:
    return folder / f"{kind.__name__.lower()}.safetensors"


def save_network(network: nn.Module, folder: Path) -> None:
    state = network.state_dict()
    halved = {name: (part.half() if part.ndim > 1 else part).cpu().contiguous() for name, part in state.items()}
    with atomic_file(weights_path(type(network), folder)) as file:
        file.write(save(halved, {"format": str(FORMAT)}))


def load_network(kind: type[Network], folder: Path) -> Network:
    path, network = weights_path(kind, folder), kind()
    try:
        with safe_open(path, "pt") as file:
            require_format(path, {key: int(value) for key, value in (file.metadata() or {}).items() if value.isdigit()})
        network.load_state_dict(load_file(path))
    except (OSError, SafetensorError, RuntimeError) as error:
        reason = first_line(error)
        raise UserError(f"{path}: these are not weights from jdococr finder ({reason}); check the path") from None
    return network


def load_fused(kind: type[Network], folder: Path) -> Network:
    """Load a network for inference, with each batch normalisation folded into its convolution."""
    network = load_network(kind, folder).eval()
    for layer in list(network.modules()):
        if isinstance(layer, nn.Sequential) and isinstance(layer[0], nn.Conv2d):
            layer[0], layer[1] = nn.utils.fuse_conv_bn_eval(layer[0], layer[1]), nn.Identity()  # type: ignore[arg-type]
    return network.requires_grad_(False).to(memory_format=torch.channels_last)
