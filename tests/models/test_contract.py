"""The contract that every family must keep."""

import pickle

import pytest
import torch
from transformers import AutoModelForImageTextToText, AutoProcessor

from jdococr.models.batches import pad
from jdococr.models.load import load_encoder, load_model
from jdococr.models.settings import PROMPT, ModelSettings
from jdococr.models.spec import resolve
from jdococr.train.export import export
from jdococr.train.loss import PackedLoss
from tests.samples import FAMILIES, TEXTS, examples_for, picture, tiny_encoder, tiny_model


@pytest.fixture(scope="module", params=FAMILIES)
def encoder(request):
    return tiny_encoder(request.param)


@pytest.mark.parametrize("text", [*TEXTS, "\ufa19田 𠮷野家 葛\U000e0100 🙂", "  spaces \t and\n\n"])
def test_supervised_tokens_are_the_answer_and_one_end_of_turn(encoder, text):
    image = picture(90, 140)
    example, prompt = encoder.encode(image, text), encoder.encode(image)
    *answer, last = example.answer_ids.tolist()
    assert last == encoder.tokenizer.convert_tokens_to_ids(encoder.family.stop_tokens[0])
    assert encoder.decode([answer]) == [text]
    assert not set(answer) & set(encoder.tokenizer.all_special_ids)
    assert example.input_ids[: example.prompt_tokens].tolist() == prompt.input_ids.tolist()
    torch.testing.assert_close(example.pixels, prompt.pixels, rtol=0, atol=0)


def test_an_encoder_sent_to_another_process_encodes_alike(encoder):
    assert pickle.loads(pickle.dumps(encoder)).answer_ids(TEXTS) == encoder.answer_ids(TEXTS)


def test_a_start_token_comes_at_most_once(encoder):
    ids = encoder.encode(picture(64, 64), "あ").input_ids.tolist()
    start = encoder.tokenizer.bos_token_id
    assert [index for index, token in enumerate(ids) if token == start] == ([] if start is None else [0])


@pytest.mark.parametrize("size", [(20, 20), (64, 200), (1240, 1754), (1754, 1240), (3000, 100), (513, 511)])
def test_a_pages_length_is_known_from_its_size_and_never_understated(encoder, size):
    work = encoder.family.image_work(encoder.config, encoder.processor, *size)
    assert 0 <= encoder.prompt_tokens(work) - len(encoder.encode(picture(*size))) <= 30


def test_the_image_changes_what_the_model_says(encoder):
    batch = pad(encoder, [encoder.encode(picture(90, 140, seed)) for seed in (0, 1)], "left")
    first, second = tiny_model(encoder)(**batch).logits[:, -1]
    assert (first - second).abs().max() > 1e-4


def test_speeding_up_changes_neither_results_nor_saved_tensors(encoder):
    batch = pad(encoder, examples_for(encoder), "right")
    stock, fast = tiny_model(encoder), tiny_model(encoder)
    encoder.family.speed_up(fast)
    results = []
    for model in (stock, fast):
        logits = model(**batch).logits[batch["attention_mask"].bool()]
        logits.square().mean().backward()
        results.append([logits, model.state_dict(), {name: p.grad for name, p in model.named_parameters()}])
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-6)


def test_an_export_carries_its_weights_prompt_and_resolution(encoder, tmp_path):
    family = encoder.spec.family
    custom = tiny_encoder(
        family, prompt="読め", **{key: value // 2 or 4 for key, value in encoder.spec.resolution.items()}
    )
    model = PackedLoss(tiny_model(custom), custom).model
    export(tmp_path / "model", model, model.state_dict(), custom, "pages")
    image = picture(1240, 1754)
    before = pad(custom, [custom.encode(image)], "left")

    again = load_encoder(resolve(ModelSettings(path=str(tmp_path / "model"))))
    assert (again.spec.family, again.spec.prompt, again.spec.trained_on) == (family, "読め", ["pages"])
    torch.testing.assert_close(pad(again, [again.encode(image)], "left"), before, rtol=0, atol=0)
    torch.testing.assert_close(load_model(again, torch.float32).state_dict(), model.state_dict(), rtol=0, atol=0)

    turn = {"role": "user", "content": [{"type": "image", "image": image}, {"type": "text", "text": "読め"}]}
    plain = AutoProcessor.from_pretrained(tmp_path / "model").apply_chat_template(
        [turn], add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
    )
    assert plain["input_ids"].tolist() == before["input_ids"].tolist()
    stock = AutoModelForImageTextToText.from_pretrained(tmp_path / "model")
    torch.testing.assert_close(stock(**plain).logits, tiny_model(custom)(**before).logits)
    assert not stock.generation_config.do_sample
    assert stock.generation_config.eos_token_id == custom.stop_ids


def test_the_prompt_is_the_papers_by_default(encoder):
    assert PROMPT in encoder.tokenizer.decode(encoder.encode(picture(64, 64)).input_ids)
