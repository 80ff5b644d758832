"""Mining loops with `eval`, and DPO on them."""

import math
import shutil

import pytest
import torch

from jdococr.eval.pairs import write_pairs
from jdococr.models.load import load_model
from jdococr.pages.images import read_image
from jdococr.pages.sets import PageSetSettings, open_page_set
from jdococr.train.loss import PlainLoss
from tests.launch import Launch
from tests.samples import FAMILIES, assert_same_training, page_set, read_jsonl, tiny_encoder, write_jsonl

TINY = ("train", "model=qwen3vl", "model.size=tiny", "data.path=pages", "preference.pairs=pairs.jsonl", "train.lr=1e-3")
REJECTED = {"p0": "ああああ", "p1": "縦書きの文の文の", "p2": "。。", "p4": "<|im_end|><|im_end|>", "p5": "第2条 AAA"}


@pytest.fixture(autouse=True)
def pairs(pages, tmp_path):
    write_jsonl(tmp_path / "pairs.jsonl", [{"id": page, "rejected": text} for page, text in REJECTED.items()])


def test_only_loops_are_mined_and_each_is_cut_after_its_second_copy(tmp_path):
    cases = {
        "loop": ("前文と本文。", "前文" + "あいう" * 30, True, "length"),
        "misread": ("前文と本文。", "前丈と本丈。", False, "stop"),
        "long": ("天地玄黄宇宙洪荒日月", "天地玄黄宇宙", False, "length"),
        "leader": ("目次" + "…" * 12 + "3", "目次" + "…" * 40, True, "length"),
    }
    scored = [
        {"id": key, "reference": text, "pred": pred, "looped": looped} for key, (text, pred, looped, _) in cases.items()
    ]
    write_pairs(tmp_path / "mined.jsonl", scored, [{"id": key, "finish": case[3]} for key, case in cases.items()])
    mined = {row["id"]: (row["chosen"], row["rejected"]) for row in read_jsonl(tmp_path / "mined.jsonl")}
    assert mined == {"loop": ("前文と本文。", "前文あいうあいう"), "leader": cases["leader"][:2]}


def test_it_is_the_textbook_loss(jdococr, tmp_path):
    jdococr(*TINY, "train.max_steps=3", "preference.beta=0.3", "preference.label_weight=0.5", "out=run")
    encoder = tiny_encoder()
    model, reference = (load_model(encoder, torch.float32, 42) for _ in range(2))
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0)
    pages = [page for page in open_page_set(PageSetSettings(path="pages"), "train").pages if page.id in REJECTED]

    def log_probability(of, example):
        return -of(**PlainLoss.batch(encoder, [example])).loss * len(example.answer_ids)

    for step, row in enumerate(read_jsonl(tmp_path / "run/metrics.jsonl")):
        optimizer.param_groups[0]["lr"], loss = 1e-3 * (1 - step / 3), 0
        for page in pages:
            chosen, rejected = (encoder.encode(read_image(page), text) for text in (page.text, REJECTED[page.id]))
            rejected = rejected.cut(len(rejected) - 1)
            won, lost = (
                log_probability(model, one) - log_probability(reference, one).detach() for one in (chosen, rejected)
            )
            label = -log_probability(model, chosen) / len(chosen.answer_ids)
            loss += (0.5 * label - torch.nn.functional.logsigmoid(0.3 * (won - lost))) / len(pages)
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        assert (row["loss"], row["grad_norm"]) == pytest.approx((loss.item(), norm.item()), rel=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
def test_packed_and_plain_agree_and_start_from_even_odds(family, jdococr, tmp_path):
    words = (*TINY, f"model={family}", "train.max_steps=2", "preference.label_weight=0", "train.lr=2e-5")
    jdococr(*words, "out=packed")
    jdococr(*words, "train.packing=false", "out=plain")
    assert_same_training(tmp_path / "packed", tmp_path / "plain", tolerance=1e-4)
    assert read_jsonl(tmp_path / "packed/metrics.jsonl")[0]["loss"] == pytest.approx(math.log(2), abs=1e-4)


@pytest.mark.parametrize("stage", [pytest.param(2, marks=pytest.mark.slow), 3])
def test_two_ranks_and_a_resume_keep_the_first_model_as_the_reference(stage, jdococr, tmp_path):
    words = (*TINY, "train.max_steps=3", "train.save_steps=2", "train.lr=1e-4", f"train.zero_stage={stage}")
    jdococr(*words, "out=one")
    for _ in range(2):
        shutil.rmtree("two/model", ignore_errors=True)
        Launch(*words, "out=two", ranks=2).succeeds()
        assert_same_training(tmp_path / "two", tmp_path / "one", tolerance=1e-3)


def test_pairs_of_other_pages_or_of_a_benchmark_are_refused(refusal, tmp_path):
    write_jsonl(tmp_path / "pairs.jsonl", [{"id": "p0", "chosen": "別の本", "rejected": "ああ"}])
    assert "pairs.jsonl:1: pages has no page with this id and text" in refusal(*TINY)
    write_jsonl(tmp_path / "pairs.jsonl", [])
    assert "did not loop" in refusal(*TINY)
    page_set(tmp_path / "set/test")
    assert "is a benchmark" in refusal("eval", *TINY[1:3], "benchmark.path=set", "pairs=true")
