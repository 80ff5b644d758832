import pytest
import torch
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

from jdococr.models import attention
from jdococr.models.attention import Segments, rotate

LENGTHS = [4, 4, 4, 7, 1, 7, 12]
# The last page has two images, and the fourth has one. The rest are text alone.
BLOCKS = [None, None, None, [0, 1, 1, 1, 0, 0, 0], None, [0] * 7, [0, 1, 1, 0, 0, 2, 2, 2, 2, 0, 0, 0]]
# Each case says whether attention is causal, its window, and whether it has those bidirectional blocks.
CASES = [(False, None, False), (True, None, False), (True, 3, False), (True, None, True), (True, 3, True)]


def by_mask(query, key, value, sees, scale):
    key, value = (states.repeat_interleave(query.size(1) // key.size(1), 1) for states in (key, value))
    scores = torch.einsum("qhc,khc->hqk", query, key).masked_fill(~sees, -torch.inf) * scale
    return torch.einsum("hqk,khc->qhc", scores.softmax(-1), value)


def assert_attends_as_one_mask_would(
    causal, window, has_blocks, device="cpu", dtype=torch.float32, tolerance=1e-5, planned=()
):
    torch.manual_seed(0)
    states = [torch.randn(sum(LENGTHS), heads, 8).to(dtype).float().requires_grad_() for heads in (4, 2, 2)]
    owner, index = torch.arange(len(LENGTHS)).repeat_interleave(torch.tensor(LENGTHS)), torch.arange(sum(LENGTHS))
    block = torch.tensor([n for blocks, length in zip(BLOCKS, LENGTHS, strict=True) for n in blocks or [0] * length])
    distance, both_ways = index[:, None] - index, (block[:, None] == block) & (block > 0) & has_blocks
    sees = (owner[:, None] == owner) & ((distance >= 0) | both_ways | (not causal)) & (distance < (window or 99))
    segments = Segments(LENGTHS, causal, [blocks and torch.tensor(blocks) for blocks in BLOCKS] if has_blocks else [])
    segments.planned = frozenset(planned)
    found = segments.attend(*(one.to(device, dtype) for one in states), 0.3, window).float().cpu()
    expected, upstream = by_mask(*states, sees, 0.3).flatten(1), torch.randn(found.shape)
    results = [(output, *torch.autograd.grad(output, states, upstream)) for output in (found, expected)]
    for ours, theirs in zip(*results, strict=True):
        assert (ours - theirs).norm() < tolerance * theirs.norm()


def as_flash_attention_is_documented(query, key, value, query_starts, key_starts, longest, scale, causal, window):
    """Each sequence's queries are aligned with its last keys."""
    outputs, lengths = [], [starts.diff().tolist() for starts in (query_starts, key_starts)]
    for piece in zip(query.split(lengths[0]), key.split(lengths[1]), value.split(lengths[1]), strict=True):
        indices = torch.arange(len(piece[1]))
        distance = indices[-len(piece[0]) :, None] - indices
        assert len(indices) <= longest
        outputs.append(by_mask(*piece, ((distance >= 0) | (not causal)) & (distance < (window or 99)), scale))
    return torch.cat(outputs)


@pytest.mark.parametrize("case", CASES)
def test_attending_by_segment_equals_one_mask_over_the_row(case):
    assert_attends_as_one_mask_would(*case)


@pytest.mark.parametrize("case", CASES)
def test_the_calls_to_flash_attention_need_no_mask_and_equal_one(case, monkeypatch):
    monkeypatch.setattr(attention, "has_flash", lambda query: True)
    monkeypatch.setattr(attention, "flash_varlen", as_flash_attention_is_documented)
    monkeypatch.delattr(torch.nn.functional, "scaled_dot_product_attention")
    assert_attends_as_one_mask_would(*case)


def test_an_image_that_cudnn_has_a_plan_for_gets_a_call_of_its_own(monkeypatch):
    calls, stock = [], torch.nn.functional.scaled_dot_product_attention

    def recording(query, *rest, **named):
        calls.append((len(query), query.size(2), torch.backends.cuda.cudnn_sdp_enabled()))
        return stock(query, *rest, **named)

    attention.avoid_cudnn()
    monkeypatch.setattr(torch.nn.functional, "scaled_dot_product_attention", recording)
    assert_attends_as_one_mask_would(False, None, False, planned=[4, 12])
    assert calls == [(1, length, length in (4, 12)) for length in LENGTHS]


def test_rotation_and_its_gradient_equal_the_usual_formula():
    torch.manual_seed(0)
    states = torch.randn(5, 3, 8, dtype=torch.double, requires_grad=True)
    angles = torch.randn(5, 4).repeat(1, 2).double()
    expected, _ = apply_rotary_pos_emb(states, states, angles.cos(), angles.sin())
    torch.testing.assert_close(rotate(states, angles.cos(), angles.sin()), expected)
    assert torch.autograd.gradcheck(rotate, (states, angles.cos(), angles.sin()))
