"""Any other image-text-to-text model, by `model.path=` alone."""

import json

import pytest
import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

from jdococr.models.families.other import Other
from jdococr.models.load import load_encoder
from jdococr.models.settings import PROMPT, ModelSettings
from jdococr.models.spec import resolve
from tests.launch import Launch
from tests.models.others import gemma4, llava, qwen35, saved
from tests.samples import assert_same_training, picture, read_jsonl

STEPS = ("data.path=pages", "train.max_steps=2", "train.lr=1e-3")
CLOSERS = {qwen35: "<|im_end|>", gemma4: "<turn|>", llava: "</s>"}


def stock_inputs(folder, image):
    turn = {"role": "user", "content": [{"type": "image", "image": image}, {"type": "text", "text": PROMPT}]}
    return AutoProcessor.from_pretrained(folder).apply_chat_template(
        [turn], add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
    )


@pytest.mark.parametrize("build", CLOSERS)
def test_it_trains_and_reads_as_transformers_alone_would(build, pages, jdococr, tmp_path):
    words = ("train", f"model.path={saved(build)}", *STEPS)
    jdococr(*words, "train.checkpointing=1", "validation.share=0", "out=run")
    jdococr(*words, "train.packing=false", "out=plain")
    assert_same_training(tmp_path / "run", tmp_path / "plain", tolerance=1e-4)
    jdococr("eval", "model.path=run/model", "benchmark.path=pages", "decode.max_new_tokens=6", "out=read")
    assert json.loads((tmp_path / "read/scores.json").read_text())["system"]["model"] == build.__name__

    first, tuned = (AutoModelForImageTextToText.from_pretrained(folder) for folder in (build.__name__, "run/model"))
    tokenizer = AutoProcessor.from_pretrained("run/model").tokenizer
    total, count = 0, 0
    for page, row in zip(
        read_jsonl(pages / "metadata.jsonl"), read_jsonl(tmp_path / "read/predictions.jsonl"), strict=True
    ):
        inputs = stock_inputs("run/model", Image.open(pages / page["file_name"]))
        length = inputs["input_ids"].size(1)
        written = tuned.generate(**inputs, max_new_tokens=6)[0, length:]
        assert row["pred"] == tokenizer.decode(written, skip_special_tokens=True)
        label = tokenizer.encode(page["text"], add_special_tokens=False, split_special_tokens=True)
        label = torch.tensor([[*label, tokenizer.convert_tokens_to_ids(CLOSERS[build])]])
        more = {"input_ids": label, "attention_mask": torch.ones_like(label), "mm_token_type_ids": label * 0}
        whole = {name: torch.cat([v, more[name]], 1) if name in more else v for name, v in inputs.items()}
        total += torch.nn.functional.cross_entropy(first(**whole).logits[0, length - 1 : -1], label[0], reduction="sum")
        count += label.numel()
    assert read_jsonl(tmp_path / "run/metrics.jsonl")[0]["loss"] == pytest.approx(total.item() / count, rel=1e-5)


@pytest.mark.parametrize("build", CLOSERS)
def test_a_pages_length_is_never_underestimated(build):
    encoder = load_encoder(resolve(ModelSettings(path=saved(build))))
    for size in [(70, 190), (333, 512), (1000, 707)]:
        tokens = len(encoder.encode(picture(*size)))
        estimate = encoder.prompt_tokens(encoder.family.image_work(encoder.config, encoder.processor, *size))
        assert tokens <= estimate <= 1.2 * tokens + 30


def test_thinking_is_off_and_pixels_can_be_limited(pages, refusal):
    encoder = load_encoder(resolve(ModelSettings(path=saved(qwen35), max_pixels=4096, min_pixels=1024)))
    example = encoder.encode(picture(900, 900))
    assert encoder.tokenizer.decode(example.input_ids).endswith("<think></think>")
    assert example.pixels["image_grid_thw"].tolist() == [[1, 4, 4]]
    assert "leave it out" in refusal("train", f"model.path={saved(llava)}", *STEPS, "model.max_pixels=4096")


def test_it_is_packed_only_where_the_comparison_shows_that_to_be_exact(pages, jdococr, tmp_path, monkeypatch):
    assert "plain, since packing does not know" in jdococr("train", f"model.path={saved(qwen35)}", *STEPS)
    words = ("train", f"model.path={saved(llava)}", *STEPS)
    assert "Pages are packed" in jdococr(*words, "out=packed")
    monkeypatch.setattr(Other, "positions", lambda self, config, example: 2 * torch.arange(len(example))[None])
    assert "Pages are not packed: packing changes" in jdococr(*words, "out=refused")
    assert_same_training(tmp_path / "packed", tmp_path / "refused", tolerance=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize(("build", "stage"), [(qwen35, 3), (gemma4, 2), (gemma4, 3), (llava, 3)])
def test_two_ranks_match_one(build, stage, pages, jdococr, tmp_path):
    words = ("train", f"model.path={saved(build)}", *STEPS, "validation.share=0.2", "validation.max_new_tokens=3")
    jdococr(*words, "out=one")
    Launch(*words, f"train.zero_stage={stage}", "out=two", ranks=2).succeeds()
    assert_same_training(tmp_path / "two", tmp_path / "one", tolerance=1e-4)
