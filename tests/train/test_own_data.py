"""Mixing sets, holding documents out, validation, and training less than every weight."""

import json
import shutil
from collections import Counter

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from jdococr.models.load import load_model, stock_model_from
from jdococr.pages.page import Page
from jdococr.pages.splits import hold_out
from jdococr.train import validation
from jdococr.train.data.order import Order
from jdococr.train.loss import PackedLoss, PlainLoss
from jdococr.train.settings import TrainSettings
from jdococr.train.trainable import choose_trainable, merge_lora
from tests.launch import Launch
from tests.samples import (
    FAMILIES,
    assert_same_training,
    examples_for,
    page_set,
    picture,
    read_jsonl,
    saved_tiny_model,
    tiny_encoder,
    tiny_model,
    weights_of,
    write_jsonl,
    write_synthjdoc,
)

TINY = ("train", "model=qwen3vl", "model.size=tiny", "data.path=pages", "train.pages_per_step=3", "train.lr=1e-3")
VALIDATED = ("validation.path=unseen", "validation.max_new_tokens=12", "validation.steps=2", "train.max_steps=5")


@pytest.fixture
def unseen(tmp_path):
    """Write an odd number of validation pages, so that one of two ranks reads more."""
    write_jsonl(
        tmp_path / "unseen/metadata.jsonl", [{"file_name": f"{n}.png", "text": "縦書き" * n} for n in (1, 2, 3)]
    )
    for n in (1, 2, 3):
        picture(64, 60 * n, 100 + n).save(tmp_path / f"unseen/{n}.png")


def changed(run, start):
    return {name for name, weight in weights_of(run).items() if not torch.equal(weight, start[name])}


@given(st.integers(1, 50), st.integers(1, 50), st.floats(0.05, 0.9), st.integers(0, 9))
def test_a_mixed_set_has_its_share_and_is_used_evenly(own, other, share, seed):
    order = Order((own, other), seed, shares=(share,))
    epochs = [order.of_epoch(epoch).tolist() for epoch in range(5)]
    for pages in epochs:
        assert sorted(page for page in pages if page < own) == list(range(own))
        assert abs(len(pages) - own - share * len(pages)) <= 1
    uses = Counter(page for pages in epochs for page in pages)
    counts = [uses[own + page] for page in range(other)]
    assert max(counts) - min(counts) <= 1


def test_sets_are_mixed_by_weight_under_the_names_that_users_give(pages, jdococr, refusal, tmp_path):
    page_set(tmp_path / "合成 1", 20)
    page_set(tmp_path / "few", 2)
    printed = jdococr(*TINY, "mix.paths=合成 1,few", "mix.weights=0.25,0.25", "out=run")
    assert "6 pages of pages (it has 6), 3 pages of 合成 1 (it has 20), 3 pages of few (it has 2)" in printed
    assert sum(row["pages"] for row in read_jsonl(tmp_path / "run/metrics.jsonl")) == 12
    assert "mix.weights was" in refusal(*TINY, "mix.paths=合成 1,few", "mix.weights=[0.1,0.4]", "out=run")
    assert "go together" in refusal(*TINY, "mix.paths=few")
    assert "less than 1" in refusal(*TINY, "mix.paths=few", "mix.weights=3")


@given(st.lists(st.integers(1, 12), min_size=4, max_size=30), st.floats(0.05, 0.3), st.randoms())
def test_whole_documents_are_held_out_whatever_the_order(sizes, share, rng):
    pages = [Page(f"book{book}/{n}", "", "") for book, size in enumerate(sizes) for n in range(size)]
    kept, held = hold_out(pages, share, "books")
    assert kept and held and len(kept) + len(held) == len(pages)
    assert not {page.document for page in kept} & {page.document for page in held}
    assert abs(len(held) - share * len(pages)) <= max(sizes)
    assert set(hold_out(rng.sample(pages, len(pages)), share, "books")[1]) == set(held)


def test_a_share_is_held_out_by_the_document_column(pages, jdococr, tmp_path):
    rows = read_jsonl(pages / "metadata.jsonl")
    write_jsonl(pages / "metadata.jsonl", [row | {"document": f"本{n // 2}"} for n, row in enumerate(rows)])
    printed = jdococr(*TINY, "validation.share=0.3", "validation.max_new_tokens=4", "out=run")
    assert "2 validation pages of pages, in 1 documents" in printed
    assert sum(row["pages"] for row in read_jsonl(tmp_path / "run/metrics.jsonl")) == 4


@pytest.mark.parametrize("family", FAMILIES)
def test_validation_is_what_eval_gives_and_leaves_training_alone(family, pages, unseen, jdococr, tmp_path):
    words = (*TINY, f"model={family}")
    jdococr(*words, *VALIDATED, "out=validated")
    jdococr(*words, "train.max_steps=5", "out=alone")
    assert_same_training(tmp_path / "validated", tmp_path / "alone", tolerance=0)
    rows = [row for row in read_jsonl(tmp_path / "validated/metrics.jsonl") if "validation_cer" in row]
    assert [row["step"] for row in rows] == [2, 4, 5]
    jdococr("eval", "model.path=validated/model", "benchmark.path=unseen", "decode.max_new_tokens=12", "out=scored")
    scores = json.loads((tmp_path / "scored/scores.json").read_text())
    assert (rows[-1]["validation_cer"], rows[-1]["validation_loop_rate"]) == (scores["raw"]["cer"], scores["loop_rate"])


@pytest.mark.parametrize("stage", [2, 3])
@pytest.mark.parametrize(
    "how", [("train.vision_lr=1e-4",), ("train.lora_rank=4", "train.export=best")], ids=["all", "lora"]
)
def test_two_ranks_validate_and_resume_as_one_does(stage, how, pages, unseen, jdococr, tmp_path):
    words = ("train", f"model.path={saved_tiny_model('qwen3vl')}", *TINY[3:], *VALIDATED, *how, "train.save_steps=3")
    jdococr(*words, "out=one")
    for _ in range(2):
        shutil.rmtree("two/model", ignore_errors=True)
        printed = Launch(*words, f"train.zero_stage={stage}", "out=two", ranks=2).succeeds()
        assert_same_training(tmp_path / "two", tmp_path / "one", tolerance=1e-4)
    assert "Resuming after step 3" in printed
    one, two = (
        [row.get("validation_cer") for row in read_jsonl(tmp_path / r / "metrics.jsonl")] for r in ("one", "two")
    )
    assert one == two


def test_the_best_model_is_exported_on_request_and_survives_a_resume(pages, unseen, jdococr, tmp_path, monkeypatch):
    seen = {}

    def validate(job, engine, ranks):
        step = len(read_jsonl(job.folder / "metrics.jsonl")) + 1
        seen[step] = engine.weights()["lm_head.weight"].clone()
        return {"validation_cer": {2: 50.0, 4: 20.0, 5: 30.0}[step], "validation_loop_rate": 0.0}

    monkeypatch.setattr(validation, "validate", validate)
    for _ in range(2):
        shutil.rmtree("best/model", ignore_errors=True)
        assert "model of step 4" in jdococr(*TINY, *VALIDATED, "train.export=best", "train.save_steps=3", "out=best")
        assert torch.equal(weights_of(tmp_path / "best")["lm_head.weight"], seen[4])
    assert {path.name for path in (tmp_path / "best/checkpoints").iterdir()} == {"best-4", "step-3"}
    jdococr(*TINY, *VALIDATED, "out=last")
    assert torch.equal(weights_of(tmp_path / "last")["lm_head.weight"], seen[5])


def test_a_model_is_never_chosen_on_a_benchmark_or_on_its_own_pages(pages, refusal, tmp_path):
    write_synthjdoc(tmp_path / "set")
    write_jsonl(tmp_path / "vjroda/rw_data_texts.jsonl", [{"id": "a", "text": "あ"}])
    page_set(tmp_path / "mine/test")
    for choice in (
        ("validation.path=set", "validation.split=test"),
        ("validation.path=vjroda",),
        ("validation.path=mine/test",),
    ):
        assert "is a benchmark" in refusal(*TINY, "train.export=best", *choice)
    shutil.copytree(pages, "copy")
    assert "also trained on" in refusal(*TINY, "validation.path=copy")
    assert "has no splits" in refusal(*TINY, "validation.split=validation")
    assert "needs pages to choose on" in refusal(*TINY, "train.export=best")


@pytest.mark.parametrize("family", ["qwen3vl", "gemma3"])
def test_the_vision_tower_has_a_rate_of_its_own(family, pages, jdococr, tmp_path):
    words = (*TINY, f"model={family}", "train.max_steps=1", "train.max_grad_norm=0")
    jdococr(*words, "train.lr=0", "out=start")
    jdococr(*words, "train.vision_lr=1e-5", "out=slow")
    jdococr(*words, "train.vision_lr=0", "out=frozen")
    start = weights_of(tmp_path / "start")
    vision = {name for name in start if any(part in name for part in ("visual", "vision", "projector"))}
    assert changed(tmp_path / "frozen", start) == start.keys() - vision
    # Adam's first step moves a weight by just the rate.
    moves = {name: (weight - start[name]).abs().max().item() for name, weight in weights_of(tmp_path / "slow").items()}
    assert max(moves[name] for name in vision) == pytest.approx(1e-5, rel=0.05)
    assert max(moves.values()) == pytest.approx(1e-3, rel=0.05)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("vision_lr", [None, 1e-4])
def test_merged_adapters_compute_what_the_adapters_did(family, vision_lr):
    encoder = tiny_encoder(family)
    model = tiny_model(encoder)
    choose_trainable(model, TrainSettings(lora_rank=4, lora_alpha=12, vision_lr=vision_lr), 0)
    trained = {name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}
    assert all("lora_" in name for name in trained)
    assert any("vis" in name for name in trained) == bool(vision_lr)
    for parameter in trained.values():
        torch.nn.init.normal_(parameter, std=0.1)
    examples = examples_for(encoder)[:3]
    stock = stock_model_from(encoder, model, merge_lora(model, model.state_dict()))
    adapted = PackedLoss(model, encoder).by_token(**PackedLoss.batch(encoder, examples))
    torch.testing.assert_close(PlainLoss(stock, encoder).by_token(**PlainLoss.batch(encoder, examples)), adapted)
    untrained = PlainLoss(tiny_model(encoder), encoder).by_token(**PlainLoss.batch(encoder, examples))
    assert not torch.allclose(untrained, adapted, atol=1e-2)


@pytest.mark.parametrize("family", ["qwen3vl", "gemma3"])
def test_a_lora_export_is_a_plain_model_that_differs_only_in_the_language_models_matrices(
    family, pages, jdococr, tmp_path
):
    words = (*TINY, f"model={family}")
    jdococr(*words, "train.lr=0", "out=start")
    printed = jdococr(*words, "train.lora_rank=2", "train.save_steps=2", "out=run")
    jdococr(*words, "train.lora_rank=2", "train.packing=false", "out=plain")
    assert_same_training(tmp_path / "run", tmp_path / "plain")
    start = weights_of(tmp_path / "start")
    matrices = {name for name in start if "language_model" in name and name.endswith("_proj.weight")}
    assert weights_of(tmp_path / "run").keys() == start.keys()
    assert changed(tmp_path / "run", start) == matrices
    assert f"Trainable: language_model (LoRA) {sum(2 * sum(start[name].shape) for name in matrices):,}\n" in printed
    assert not list((tmp_path / "run/model").glob("adapter*"))
    state = torch.load(tmp_path / "run/checkpoints/step-2/state.pt")
    assert all("lora_" in name for name in state["masters"])


def test_lora_brings_an_8b_model_onto_one_gpu(real_models, pages, jdococr, refusal):
    words = ("train", f"model.path={real_models['qwen3vl']}", "data.path=pages")
    words += ("train.dry_run=true", "train.node=1xl40s")
    assert "train.lora_rank=16" in refusal(*words)
    assert "18.2 GB of training state" in jdococr(*words, "train.lora_rank=16")


def test_a_model_with_dropout_takes_the_plain_path_and_resumes_exactly(pages, jdococr, tmp_path):
    encoder = tiny_encoder("internvl35")
    encoder.config.text_config.attention_dropout = 0.3
    load_model(encoder, torch.float32).save_pretrained("start")
    encoder.processor.save_pretrained("start")
    words = ("train", "model.path=start", *TINY[3:], "train.max_steps=3", "train.save_steps=2")
    assert "plain, since packing does not know attention dropout" in jdococr(*words, "out=whole")
    shutil.copytree("whole", "resumed", ignore=shutil.ignore_patterns("model"))
    jdococr(*words, "out=resumed")
    assert_same_training(tmp_path / "resumed", tmp_path / "whole", tolerance=0)
