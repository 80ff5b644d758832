"""cuDNN's attention for the vision tower. It is the faster kernel on an H100, but builds a plan for each shape."""

from collections import Counter

import torch

from jdococr.models.attention import Segments, prefer_cudnn
from jdococr.models.encoder import Encoder
from jdococr.models.family import Compiler
from jdococr.train.data.plan import TrainPlan

# On an H100 a plan takes 85 ms, and cuDNN saves 2 ms in each TFLOP of attention.
_BREAK_EVEN_FLOPS = 42e12


def with_cudnn(compiler: Compiler) -> Compiler:
    """Make compiled layers prefer cuDNN. A tower of fixed squares attends in them, with one plan for each count."""
    return lambda function: prefer_cudnn()(compiler(function))


def common_images(plan: TrainPlan) -> frozenset[int]:
    """Return the numbers of patches that each rank will meet often enough for a cuDNN plan to pay off."""
    tower, flops = plan.memory.cost.vision, Counter[int]()
    visits = plan.pages_before(plan.steps + 1) / len(plan.sizes) / plan.ranks
    for image, count in Counter(size.image for size in plan.sizes).items():
        attention = tower.flops(image.patches, image.patches_attended) - tower.flops(image.patches, 0)
        flops[image.patches] += round(visits * count * attention)
    return frozenset(patches for patches, total in flops.items() if total > _BREAK_EVEN_FLOPS)


def plan_common_images(plan: TrainPlan, encoder: Encoder, device: torch.device) -> frozenset[int]:
    """Build the plans on all ranks at once. Later, a rank that built one would keep all the others waiting."""
    if (heads := encoder.family.image_heads(encoder.config)) is None:
        return frozenset()
    lengths = common_images(plan)
    for length in lengths:
        states = torch.zeros(3, length, *heads, dtype=torch.bfloat16, device=device, requires_grad=True)
        attended = Segments([length], planned=lengths).attend(states[0], states[1], states[2], heads[1] ** -0.5)
        attended.backward(torch.zeros_like(attended))
    return lengths
