import pytest
import torch

from jdococr.train.compiling import compiled_or_not
from jdococr.train.loss import PlainLoss
from tests.samples import FAMILIES, assert_same_training, examples_for, tiny_encoder, tiny_model
from tests.train.test_loss import assert_same, loss_and_gradient


def wrong(forward):
    return lambda *inputs, **named: 1.5 * forward(*inputs, **named)


def broken(forward):
    def fail(*_, **__):
        raise RuntimeError("no compiler")

    return fail


def assert_learns_as_plain(objective, encoder):
    objective.recompute(0.5)
    passes = [examples_for(encoder)[:4], examples_for(encoder)[4:]]
    plain = PlainLoss(tiny_model(encoder), encoder)
    assert_same(loss_and_gradient(objective, encoder, passes), loss_and_gradient(plain, encoder, passes))


@pytest.mark.parametrize("compiler", [wrong, broken])
def test_layers_that_fail_the_comparison_are_not_used(compiler, caplog):
    encoder = tiny_encoder()
    objective = compiled_or_not(tiny_model(encoder), encoder, examples_for(encoder)[:2], compiler)
    assert "Compiled layers are not used" in caplog.text
    assert_learns_as_plain(objective, encoder)


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_every_familys_layers_trace_and_learn_the_same(family, caplog):
    torch.compiler.reset()
    encoder = tiny_encoder(family)

    def trace(forward):
        return torch.compile(forward, dynamic=True, backend="aot_eager")

    objective = compiled_or_not(tiny_model(encoder), encoder, examples_for(encoder)[:2], trace)
    assert "Compiled layers are not used" not in caplog.text
    assert_learns_as_plain(objective, encoder)


@pytest.mark.slow
def test_compiled_training_matches_plain_training(pages, jdococr, tmp_path, caplog):
    torch.compiler.reset()
    words = ("train", "model=qwen3vl", "model.size=tiny", "data.path=pages", "train.pages_per_step=2")
    jdococr(*words, "train.compile=true", "out=compiled")
    jdococr(*words, "train.packing=false", "out=plain")
    assert "Compiled layers are not used" not in caplog.text
    assert_same_training(tmp_path / "compiled", tmp_path / "plain")
