"""Gemma 3 with pan-and-scan."""

import pytest
import torch
from transformers import AutoProcessor

from jdococr.train.loss import PackedLoss, PlainLoss
from tests.samples import picture, tiny_encoder, tiny_model
from tests.train.test_loss import assert_same, loss_and_gradient


@pytest.mark.parametrize(("size", "squares"), [((600, 850), 3), ((1500, 300), 5), ((600, 650), 1), ((200, 400), 1)])
def test_an_oblong_page_is_also_seen_in_crops_and_that_is_known_beforehand(size, squares):
    encoder = tiny_encoder("gemma3", max_crops=4)
    example = encoder.encode(picture(*size))
    assert len(example.pixels["pixel_values"]) == squares
    work = encoder.family.image_work(encoder.config, encoder.processor, *size)
    assert len(example) <= encoder.prompt_tokens(work) <= len(example) + 30
    assert len(tiny_encoder("gemma3").encode(picture(*size)).pixels["pixel_values"]) == 1


def test_packed_crops_see_what_the_stock_model_lets_them():
    encoder = tiny_encoder("gemma3", max_crops=4)
    examples = [encoder.encode(picture(*size), "縦書き") for size in [(600, 850), (80, 90), (1100, 300)]]
    packed = loss_and_gradient(PackedLoss(tiny_model(encoder), encoder), encoder, [examples])
    assert_same(
        packed, loss_and_gradient(PlainLoss(tiny_model(encoder), encoder), encoder, [[one] for one in examples])
    )


def test_an_export_crops_without_us(pages, jdococr):
    jdococr("train", "recipe=better/gemma3_pan_and_scan", "model.size=tiny", "data.path=pages", "out=run")
    turn = {"role": "user", "content": [{"type": "image", "image": picture(600, 850)}]}
    inputs = AutoProcessor.from_pretrained("run/model").apply_chat_template(
        [turn], tokenize=True, return_dict=True, return_tensors="pt"
    )
    expected = tiny_encoder("gemma3", max_crops=4).encode(picture(600, 850)).pixels["pixel_values"]
    assert torch.equal(inputs["pixel_values"], expected)
