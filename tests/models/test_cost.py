"""The estimates of work and memory, against what PyTorch counts on the papers' shapes, scaled down."""

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode
from transformers import AutoModelForImageTextToText

from benchmarks.shapes import FAMILIES, Scale, published_encoder
from jdococr.models.cost import ModelCost, PageSize
from jdococr.models.load import skeleton
from jdococr.models.machine import Machine
from jdococr.train.loss import PackedLoss, PlainLoss
from jdococr.train.memory import MicroBatchMemory, Placement
from tests.samples import picture

SCALE = Scale(8, 4)


def one_micro_batch(family, kind, dtype=torch.float32):
    encoder = published_encoder(family, SCALE)
    objective = kind(AutoModelForImageTextToText.from_config(encoder.config, dtype=dtype), encoder)
    examples = [encoder.encode(picture(440, 620), "あ" * length).cast(dtype) for length in (70, 71)]
    image = encoder.family.image_work(encoder.config, encoder.processor, 440, 620)
    sizes = [PageSize(len(example), len(example.answer_ids), image) for example in examples]
    return objective, kind.batch(encoder, examples), sizes, ModelCost.of(objective.model, encoder.family)


class Product(torch.autograd.Function):
    @staticmethod
    def forward(context, rows, weight):
        context.save_for_backward(rows)
        return rows.new_zeros(*rows.shape[:-1], len(weight))


class NormAsOnCuda(torch.autograd.Function):
    """Keeps what the fused kernel keeps."""

    @staticmethod
    def forward(context, hidden, shape, weight, eps):
        context.save_for_backward(hidden)
        return hidden.clone()


@pytest.mark.parametrize(("kind", "gpus"), [(PackedLoss, 1), (PackedLoss, 0), (PlainLoss, 0)])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_memory_estimate_covers_what_autograd_keeps(family, kind, gpus, monkeypatch):
    # Many CPUs multiply bf16 a hundred times slower than fp32, and only shapes matter here.
    monkeypatch.setattr(torch.nn.functional, "linear", lambda rows, weight, bias=None: Product.apply(rows, weight))
    if gpus:
        monkeypatch.setattr(torch, "rms_norm", NormAsOnCuda.apply)
    objective, batch, sizes, cost = one_micro_batch(family, kind, torch.bfloat16)
    weights = {parameter.untyped_storage().data_ptr() for parameter in objective.parameters()}
    kept = {}
    with torch.autograd.graph.saved_tensors_hooks(lambda t: kept.setdefault(t.untyped_storage().data_ptr(), t), id):
        objective(**batch)
    kept_bytes = sum(tensor.untyped_storage().nbytes() for address, tensor in kept.items() if address not in weights)
    memory = MicroBatchMemory(Placement(Machine(gpus, 0), 1, 1, 2, torch.bfloat16), cost, kind is PackedLoss)
    assert 0.5 < kept_bytes / memory.bytes(sizes, 0) < 1


@pytest.mark.parametrize("family", FAMILIES)
def test_the_flop_estimate_is_what_pytorch_counts(family):
    objective, batch, sizes, cost = one_micro_batch(family, PackedLoss)
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        objective(**batch).backward()
    # PyTorch also counts the half of causal attention that a fused kernel skips.
    assert 0.85 < sum(map(cost.flops, sizes)) / counter.get_total_flops() < 1.01


@pytest.mark.parametrize("family", FAMILIES)
def test_the_benchmarks_scaled_models_keep_the_real_shares_of_work(family):
    shares = []
    for scale in (Scale(), Scale(8)):
        encoder = published_encoder(family, scale)
        cost = ModelCost.of(skeleton(encoder), encoder.family)
        image, label = encoder.family.image_work(encoder.config, encoder.processor, 1240, 1754), 530 // scale.width
        page = PageSize(image.tokens + label, label, image)
        parts = (
            cost.vision.flops(image.patches, image.patches_attended),
            6 * cost.text.width * cost.vocabulary * label,
        )
        shares.append([part / cost.flops(page) for part in parts])
    assert shares[1] == pytest.approx(shares[0], rel=0.15)
