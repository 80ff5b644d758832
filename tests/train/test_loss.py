"""The packed path against the plain one."""

import pytest
import torch

from jdococr.models.example import Example
from jdococr.train import memory
from jdococr.train.loss import PackedLoss, PlainLoss
from tests.samples import FAMILIES, examples_for, tiny_encoder, tiny_model


def loss_and_gradient(objective, encoder, micro_batches):
    tokens = sum(len(example.answer_ids) for examples in micro_batches for example in examples)
    total = 0
    for examples in micro_batches:
        loss = objective(**objective.batch(encoder, examples)) / tokens
        loss.backward()
        total += loss.item()
    return total, {name: parameter.grad for name, parameter in objective.named_parameters()}


def assert_same(result, expected):
    assert result[0] == pytest.approx(expected[0], rel=1e-5)
    whole, whole_expected = (torch.cat([g.flatten() for g in r[1].values()]) for r in (result, expected))
    assert (whole - whole_expected).norm() / whole_expected.norm() < 1e-5
    for name, gradient in expected[1].items():
        assert (result[1][name] - gradient).norm() <= 1e-4 * gradient.norm() + 1e-7, name


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("family", FAMILIES)
def test_packed_pages_give_the_loss_and_gradient_of_pages_run_singly(family, attention, training):
    encoder = tiny_encoder(family, attention=attention)
    examples = examples_for(encoder)
    singly = loss_and_gradient(PlainLoss(tiny_model(encoder), encoder), encoder, [[example] for example in examples])
    for kind in (PackedLoss, PlainLoss):
        assert_same(loss_and_gradient(kind(tiny_model(encoder), encoder).train(training), encoder, [examples]), singly)


@pytest.mark.parametrize("share", [0.5, 1])
@pytest.mark.parametrize("family", FAMILIES)
def test_activation_checkpointing_saves_memory_and_changes_nothing(family, share):
    encoder = tiny_encoder(family)
    results, kept = [], []
    for checkpointed in (0, share):
        objective = PackedLoss(tiny_model(encoder), encoder)
        objective.set_activation_checkpointing(checkpointed)
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda t, sizes=sizes: sizes.append(t.numel()) or t, lambda t: t):
            results.append(loss_and_gradient(objective, encoder, [examples_for(encoder)]))
        kept.append(sum(sizes))
    assert_same(*results)
    assert kept[1] < 0.9 * kept[0]


def test_padding_an_odd_mlp_and_an_odd_vocabulary_changes_nothing():
    encoder = tiny_encoder("qwen25vl")
    encoder.config.vision_config.intermediate_size = 61
    encoder.config.text_config.vocab_size = len(encoder.tokenizer) | 1
    packed, micro_batches = PackedLoss(tiny_model(encoder), encoder), [examples_for(encoder)]
    assert packed.model.model.visual.blocks[0].mlp.up_proj(torch.ones(1, 32)).shape == (1, 64)
    plain = loss_and_gradient(PlainLoss(tiny_model(encoder), encoder), encoder, micro_batches)
    assert_same(loss_and_gradient(packed, encoder, micro_batches), plain)


def test_the_loss_does_not_depend_on_its_chunks(monkeypatch):
    encoder = tiny_encoder()
    micro_batches = [examples_for(encoder)]
    plain = loss_and_gradient(PlainLoss(tiny_model(encoder), encoder), encoder, micro_batches)
    monkeypatch.setattr(memory, "_LOGITS_PER_CHUNK", 7 * len(encoder.tokenizer))
    assert_same(loss_and_gradient(PackedLoss(tiny_model(encoder), encoder), encoder, micro_batches), plain)


@pytest.mark.parametrize("family", FAMILIES)
def test_text_without_an_image_packs_too(family):
    encoder = tiny_encoder(family)
    examples = [Example(torch.arange(40, 40 + length), 3, {}, {}) for length in (50, 9)]
    losses = [kind(tiny_model(encoder), encoder)(**kind.batch(encoder, examples)) for kind in (PackedLoss, PlainLoss)]
    torch.testing.assert_close(*losses)


def test_tiny_gemma_reaches_past_its_window_and_sees_its_image():
    encoder = tiny_encoder("gemma3")
    assert min(map(len, examples_for(encoder))) > encoder.config.text_config.sliding_window
    assert tiny_model(encoder).model.multi_modal_projector.mm_input_projection_weight.abs().min() > 0
