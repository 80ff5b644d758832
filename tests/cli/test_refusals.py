"""Each of these mistakes gets a one-sentence error before any weights are fetched."""

import pytest

from jdococr.inference import local
from jdococr.models import hub as hub_module
from jdococr.models.machine import GB, Machine
from jdococr.train import trainer
from tests.samples import read_jsonl, run_process, tiny_encoder, write_jsonl

TINY = ("model=qwen3vl", "model.size=tiny")


@pytest.fixture(autouse=True)
def no_weights(monkeypatch):
    monkeypatch.setattr(hub_module, "require_access", lambda *_: None)
    for module in (trainer, local):
        monkeypatch.setattr(module, "load_model", lambda *_: pytest.fail("the weights were loaded"))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("trian",), "did you mean jdococr train?"),
        (("train", "train.max_step=3"), "did you mean train.max_steps?"),
        (("train", "lr=3"), "did you mean train.lr?"),
        (("train", "modle=qwen3vl"), "did you mean model?"),
        (("train", "+train.lrr=3"), "did you mean train.lr?"),
        (("train", "model=qwen3"), "did you mean model=qwen3vl?"),
        (("train", "model=Qwen/Qwen3-VL-2B-Instruct"), "model.path=Qwen/Qwen3-VL-2B-Instruct?"),
        (("train", "data=資料/"), "data.path=資料/?"),
        (("train", "recipe=paper/qwen3vl_synthjdok"), "recipe=paper/qwen3vl_synthjdoc?"),
        (("train", "model.size=tini"), "did you mean model.size=tiny?"),
        (("train", "train.lr=fast"), "train.lr takes a number"),
        (("train", "train.lr=速い"), "train.lr"),
        (("train", "train.lr=1e-3,1e-4"), "add -m"),
        (("train", "train.pages_per_step=0"), "at least 1"),
        (("train", "pages/"), "takes only key=value"),
        (("train", "model=qwen3vl"), "set data.path="),
        (("train", "model=qwen3vl", "data.path=nowhere"), "nowhere: there is no such folder"),
        (("train", "model.path=nowhere", "data=synthjdoc"), "nowhere: there is no such model folder"),
        (("train", *TINY, "model.max_tiles=3", "data=synthjdoc"), "means nothing to qwen3vl"),
        (("eval", "benchmark=vjroda"), "set benchmark.path="),
        (("eval", "decode=papre"), "did you mean decode=paper?"),
        (("score", "preds.jsonl"), "refs="),
    ],
)
def test_a_mistake_in_the_command(words, message, refusal, tmp_path):
    assert message in refusal(*words)
    assert not list(tmp_path.iterdir())


def test_a_corrupt_image_in_training(pages, refusal):
    (pages / "p3.png").write_bytes((pages / "p3.png").read_bytes()[:-40])
    assert refusal("train", "data.path=pages", *TINY).startswith("pages/p3.png: the image is damaged")


@pytest.mark.parametrize("verb", [("train", "data.path=pages"), ("eval", "benchmark.path=pages")])
class TestForBothVerbs:
    def test_a_duplicate_id(self, verb, pages, refusal):
        write_jsonl(pages / "metadata.jsonl", [row | {"id": "x"} for row in read_jsonl(pages / "metadata.jsonl")])
        assert refusal(*verb, *TINY).startswith("pages/metadata.jsonl:2: duplicate id 'x'")

    def test_an_8b_model_on_a_laptop(self, verb, pages, refusal, monkeypatch):
        monkeypatch.setattr(Machine, "here", lambda: Machine(0, 16 * GB))
        sentence = refusal(*verb, "model=qwen3vl")
        assert "8.8B parameters" in sentence
        assert "no GPU and 16 GB" in sentence

    def test_a_gated_model(self, verb, pages, hub, tmp_path):
        hub.gated.add("google/gemma-3-12b-it")
        result = run_process("jdococr", *verb, "model=gemma3", **hub.environment(tmp_path / "hf"))
        assert result.returncode == 1
        assert result.stderr.startswith("error: google/gemma-3-12b-it is a gated model; accept")
        assert result.stderr.count("\n") == 1
        assert not hub.downloads


def test_zero_3_is_offered_where_it_would_fit(pages, refusal):
    words = ("train", "model=gemma3", "data.path=pages", "train.dry_run=true")
    assert refusal(*words, "train.node=8xl40s").endswith("set train.zero_stage=3")


def test_an_over_long_page_is_named_and_never_cut(pages, refusal):
    rows = read_jsonl(pages / "metadata.jsonl")
    rows[2]["text"] = "あ" * tiny_encoder().context_tokens
    write_jsonl(pages / "metadata.jsonl", rows)
    assert "'p2' at pages/metadata.jsonl:3" in refusal("train", *TINY, "data.path=pages")


def test_a_missing_image_is_never_skipped_in_training(pages, refusal):
    (pages / "p4.png").unlink()
    assert "metadata.jsonl:5: the image of page 'p4' is not there" in refusal("train", *TINY, "data.path=pages")


def test_a_model_of_another_family(pages, refusal):
    tiny_encoder("gemma3").config.save_pretrained("gemma")
    assert "use model=gemma3" in refusal("train", "model=qwen3vl", "model.path=gemma", "data.path=pages")


def test_a_model_that_takes_no_images(pages, refusal):
    encoder = tiny_encoder("internvl35")
    encoder.config.text_config.save_pretrained("start")
    encoder.tokenizer.save_pretrained("start")
    assert "a 'qwen3' model takes no images" in refusal("train", "model.path=start", "model.prompt=", "data.path=pages")
