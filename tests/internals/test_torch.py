"""Each private part of PyTorch that we use is still there, and still does the same. None of this needs a GPU."""

import copy
import os

import pytest
import torch
from torch import nn

from jdococr.internals import torch as internals


@pytest.fixture
def layers():
    if not torch.backends.mkldnn.is_available():
        pytest.skip("this build of torch has no oneDNN")
    internals._prepacking_works.cache_clear()
    yield nn.Sequential(nn.Linear(24, 40), nn.Linear(40, 8, bias=False)).requires_grad_(False)
    internals._prepacking_works.cache_clear()


def test_the_allocator_takes_expandable_segments(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    internals.use_expandable_segments()
    assert os.environ == {"PYTORCH_ALLOC_CONF": "expandable_segments:True"}


def test_flash_attention_takes_its_arguments_in_the_order_that_we_give_them():
    names = [argument.name for argument in torch.ops.aten._flash_attention_forward.default._schema.arguments]
    assert names[:7] == ["query", "key", "value", "cum_seq_q", "cum_seq_k", "max_q", "max_k"]
    assert names[7:10] == ["dropout_p", "is_causal", "return_debug_mask"]
    states, starts = torch.empty(9, 2, 8, dtype=torch.bfloat16, device="meta"), torch.zeros(3, dtype=torch.int32)
    for window in (None, 3):
        assert internals.flash_varlen(*[states] * 3, starts, starts, 5, 0.3, True, window).shape == states.shape


def test_one_compiled_graph_serves_every_number_of_tokens():
    from torch._functorch import config

    recomputes = []

    def backend(graph, _):
        recomputes.append(config.aggressive_recomputation)
        return graph

    function = internals.compiled(lambda rows: rows.sin(), backend)
    for tokens in (5, 7, 11):
        torch.testing.assert_close(function(torch.ones(tokens, 4)), torch.ones(tokens, 4).sin())
    assert recomputes == [True]


def test_the_default_compiler_knows_our_options():
    internals.compiled(torch.sin)  # an unknown option raises here, before anything is compiled


def test_fused_adamw_divides_the_gradient_by_grad_scale():
    """`LeanZero2` leaves gradient clipping to this attribute."""
    weight = nn.Parameter(torch.ones(4))
    optimizer = torch.optim.AdamW([weight], fused=True)
    weight.grad, optimizer.grad_scale = torch.full((4,), 8.0), torch.tensor(4.0)
    optimizer.step()
    torch.testing.assert_close(optimizer.state[weight]["exp_avg"], torch.full((4,), 0.2))


def test_the_cpu_can_be_asked_for_bf16():
    assert internals.cpu_has_bf16() in (True, False)


def test_prepacked_layers_give_the_same_results_and_leave_the_rng_alone(layers, caplog):
    plain, rows, rng_state = copy.deepcopy(layers), torch.randn(5, 24), torch.get_rng_state()
    internals.prepack_linear_layers(layers)
    assert not layers[0].weight.numel() and not caplog.text
    torch.testing.assert_close(layers(rows), plain(rows))
    assert torch.equal(torch.get_rng_state(), rng_state)


def missing(*_):
    raise AttributeError("'mkldnn' object has no such operator")


def wrong(rows, *_):
    return rows.new_zeros(*rows.shape[:-1], 80)


@pytest.mark.parametrize(
    ("name", "operator"),
    [("_reorder_linear_weight", missing), ("_linear_pointwise", missing), ("_linear_pointwise", wrong)],
)
def test_operators_that_are_missing_or_wrong_leave_the_plain_layers(name, operator, layers, monkeypatch, caplog):
    monkeypatch.setattr(torch.ops.mkldnn, name, operator)
    rows = torch.randn(5, 24)
    expected = layers(rows)
    for _ in range(2):
        internals.prepack_linear_layers(layers)
    assert torch.equal(layers(rows), expected)
    assert caplog.text.count("Prepacked weights are not used") == 1
