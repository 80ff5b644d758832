import pytest
import torch
from transformers.models.llama.modeling_llama import apply_rotary_pos_emb

from jdococr.models.attention import Segments, rotate


@pytest.mark.parametrize(("causal", "window"), [(False, None), (True, None), (True, 3)])
def test_attending_by_segment_equals_one_mask_over_the_row(causal, window):
    lengths = [4, 4, 4, 7, 1, 7, 7]
    torch.manual_seed(0)
    query, key, value = (torch.randn(sum(lengths), heads, 8) for heads in (4, 2, 2))
    owner, place = torch.arange(len(lengths)).repeat_interleave(torch.tensor(lengths)), torch.arange(sum(lengths))
    distance = place[:, None] - place
    sees = (owner[:, None] == owner) & ((distance >= 0) | (not causal)) & (distance < (window or 99))
    scores = torch.einsum("qhc,khc->hqk", query, key.repeat_interleave(2, 1)).masked_fill(~sees, -torch.inf) * 0.3
    expected = torch.einsum("hqk,khc->qhc", scores.softmax(-1), value.repeat_interleave(2, 1)).flatten(1)
    torch.testing.assert_close(Segments(lengths, causal).attend(query, key, value, 0.3, window), expected)


def test_rotation_and_its_gradient_equal_the_usual_formula():
    torch.manual_seed(0)
    states, angles = (
        torch.randn(5, 3, 8, dtype=torch.double, requires_grad=True),
        torch.randn(5, 4).repeat(1, 2).double(),
    )
    expected, _ = apply_rotary_pos_emb(states, states, angles.cos(), angles.sin())
    torch.testing.assert_close(rotate(states, angles.cos(), angles.sin()), expected)
    assert torch.autograd.gradcheck(rotate, (states, angles.cos(), angles.sin()))
