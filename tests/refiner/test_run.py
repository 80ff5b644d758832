"""Training a language model on text pairs, and `jdococr refiner` around that."""

import json

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from jdococr.corpus.refining.edits import KINDS
from jdococr.refiner.pairs import make_pairs
from tests.corpus.test_refining import CLEAN
from tests.samples import assert_same_training, read_jsonl, saved_language_model, write_jsonl

DOCUMENTS = [
    CLEAN.replace("監査人", f"第{n}の監査人").replace("当期", f"第{n}期").replace("80", str(n)) for n in range(12)
]


def test_test_pairs_come_from_other_documents_and_have_one_noise_each():
    pairs, tests = make_pairs(DOCUMENTS, 60, 100, 5, 0)
    assert len(pairs) == 100 and 60 < sum(row["input"] != row["text"] for row in pairs) < 100
    assert {row["noise"] for row in tests} == {*KINDS, "none"}
    assert not {row["text"] for row in pairs if "第" in row["text"]} & {row["text"] for row in tests}
    assert (pairs, tests) == make_pairs(DOCUMENTS, 60, 100, 5, 0)


@pytest.mark.parametrize("prompt", ["直せ", ""])
def test_text_pairs_train_as_transformers_alone_would(prompt, jdococr, tmp_path):
    rows = [
        {"input": "あ■い" * bool(prompt), "text": "あい"},
        {"input": "縦\n書き" * bool(prompt), "text": "縦書きの本"},
    ]
    write_jsonl(tmp_path / "pairs.jsonl", rows)
    base = saved_language_model(bool(prompt))
    words = ("train", f"model.path={base}", f"model.prompt={prompt}", "data.path=pairs.jsonl", "train.epochs=2")
    jdococr(*words, "train.lora_rank=2", "out=packed")
    jdococr(*words, "train.lora_rank=2", "train.packing=false", "out=plain")
    assert_same_training(tmp_path / "packed", tmp_path / "plain")
    model, tokenizer = AutoModelForCausalLM.from_pretrained("language"), AutoTokenizer.from_pretrained("language")
    losses = []
    for row in rows:
        turn = [{"role": "user", "content": f"{prompt}\n\n{row['input']}"}]
        start = (
            tokenizer.apply_chat_template(turn, add_generation_prompt=True, return_dict=False)
            if prompt
            else [tokenizer.eos_token_id]
        )
        ids = torch.tensor([*start, *tokenizer.encode(row["text"]), tokenizer.eos_token_id])
        logits = model(ids[None]).logits[0, len(start) - 1 : -1]
        losses += torch.nn.functional.cross_entropy(logits, ids[len(start) :], reduction="none")
    expected = torch.stack(losses).mean().item()
    assert read_jsonl(tmp_path / "packed/metrics.jsonl")[0]["loss"] == pytest.approx(expected, rel=1e-5)


def test_from_markdown_to_a_refiner_that_corpus_takes(jdococr, refusal, tmp_path):
    for number, text in enumerate(DOCUMENTS):
        (tmp_path / f"{number}.md").write_text(text, encoding="cp932", newline="\r\n")
    base = saved_language_model()
    words = ("refiner", ".", f"model.path={base}", "characters=40", "pairs=8", "test_pairs=1", "out=runs/r")
    printed = jdococr(*words)
    assert "Trainable: layers (LoRA)" in printed
    # A model with random weights fixes nothing, and the checks on its edits stop it from doing harm.
    rates = json.loads((tmp_path / "runs/r/errors_by_noise.json").read_text())["noises"]
    assert all(row["after"] == row["before"] for row in rates.values()) and len(rates) == 5
    assert jdococr(*words).endswith(printed[printed.index("\nNoise") :])
    (tmp_path / "a.txt").write_text("余計な■記号がある。")
    jdococr("corpus", "a.txt", "model.path=runs/r/train/model", "out=out")
    assert (tmp_path / "out/a.md").read_text() == "余計な■記号がある。\n"
    assert "strays" in read_jsonl(tmp_path / "out/removed.jsonl")[0]["reason"]
    assert "other settings" in refusal("corpus", "a.txt", "out=out")
