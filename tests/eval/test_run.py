import json
import shutil

import pytest
from PIL import Image, ImageDraw, ImageFont

from jdococr.inference.system import System
from tests.samples import picture, read_jsonl, write_jsonl

TINY = ("eval", "model=qwen3vl", "model.size=tiny", "decode.max_new_tokens=5")
SMOLVLM = ("model=smolvlm", "model.max_tiles_per_side=1")


def scores_of(folder):
    return json.loads((folder / "scores.json").read_text())


@pytest.fixture
def pages_read(monkeypatch):
    ids, read = [], System.read
    monkeypatch.setattr(System, "read", lambda self, pages: ids.extend(p.id for p in pages) or read(self, pages))
    return ids


def test_eval_and_score_agree(pages, jdococr, tmp_path):
    jdococr(*TINY, "benchmark.path=pages", "out=run")
    rows = read_jsonl(tmp_path / "run/predictions.jsonl")
    assert [(row["id"], row["finish"]) for row in rows] == [(f"p{index}", "length") for index in range(6)]
    jdococr("score", "run/predictions.jsonl", "refs=pages", "out=again")
    assert scores_of(tmp_path / "again") == scores_of(tmp_path / "run")


def test_a_second_run_reads_only_what_is_lost_or_changed(pages, jdococr, tmp_path, pages_read):
    jdococr(*TINY, "benchmark.path=pages", "out=run")
    log = tmp_path / "run/predictions.jsonl"
    whole = log.read_bytes()
    log.write_bytes(whole[:-9])
    pages_read.clear()
    jdococr(*TINY, "benchmark.path=pages", "engine.batch_size=1", "out=run")
    assert pages_read == ["p5"]
    assert [row["pred"] for row in read_jsonl(log)] == [json.loads(line)["pred"] for line in whole.splitlines()]
    shutil.copy(pages / "p1.png", pages / "p0.png")
    jdococr(*TINY, "benchmark.path=pages", "out=run")
    assert pages_read == ["p5", "p0"]


def test_other_decoding_or_retrained_weights_never_join_a_run(pages, jdococr, refusal):
    words = ("eval", "model.path=trained/model", "benchmark.path=pages", "out=run")
    jdococr("train", *TINY[1:3], "data.path=pages", "out=trained")
    jdococr(*words, "decode.max_new_tokens=5")
    assert "decode.max_new_tokens was 5, now 6" in refusal(*words, "decode.max_new_tokens=6")
    shutil.rmtree("trained")
    jdococr("train", *TINY[1:3], "data.path=pages", "train.lr=1e-3", "out=trained")
    assert "model.path_contents" in refusal(*words, "decode.max_new_tokens=5")


def test_a_partial_vjroda_says_so_everywhere(jdococr, tmp_path):
    rows = [{"id": f"{index:03}", "text": f"<header>{index}</header>本文"} for index in range(100)]
    write_jsonl(tmp_path / "copy/rw_data_texts.jsonl", rows)
    (tmp_path / "copy/images").mkdir()
    words, hashes = (*TINY, "benchmark=vjroda", "benchmark.path=copy", "out=run"), set()
    for count, name in enumerate(["000.jpg", "007.png"], 1):
        picture(64, 90).save(tmp_path / "copy/images" / name)
        assert f"partial: {count} of 100 pages" in jdococr(*words)
        scores = scores_of(tmp_path / "run")
        assert (scores["pages"], scores["unavailable"], scores["missing"]) == (count, 100 - count, 0)
        hashes.add(scores["references_hash"])
    assert len(hashes) == 2
    assert "partial: 2 of 100 pages" in jdococr("report", "run", "out=board")
    for name in ("index.html", "leaderboard.md", "leaderboard.csv", "leaderboard.json"):
        assert "partial: 2 of 100 pages" in (tmp_path / "board" / name).read_text()


def test_a_run_on_the_first_pages_is_partial_too(pages, jdococr):
    assert "partial: 2 of 6 pages" in jdococr(*TINY, "benchmark.path=pages", "benchmark.max_pages=2")


@pytest.mark.slow
def test_smolvlm_transcribes_an_english_page(jdococr, tmp_path):
    text = "The library opens at nine.\nPlease return your books\nbefore the end of the month."
    page = Image.new("RGB", (512, 512), "white")
    ImageDraw.Draw(page).multiline_text((30, 160), text, "black", ImageFont.load_default(32), spacing=24)
    page.save(tmp_path / "notice.png")
    (tmp_path / "notice.txt").write_text(text)
    prompt = "model.prompt=Transcribe the text in this image."
    jdococr("eval", *SMOLVLM, prompt, "benchmark.path=.", "decode.max_new_tokens=60", "out=run")
    assert scores_of(tmp_path / "run")["raw"]["cer"] < 10


@pytest.mark.slow
@pytest.mark.exhaustive
def test_smolvlms_loss_on_japanese_pages_falls(real_data, jdococr, tmp_path):
    rows = sorted(read_jsonl(real_data / "pages/metadata.jsonl"), key=lambda row: len(row["text"]))[:2]
    write_jsonl(
        tmp_path / "metadata.jsonl", [row | {"file_name": f"{real_data}/pages/{row['file_name']}"} for row in rows]
    )
    jdococr("train", *SMOLVLM, "data.path=.", "train.max_steps=3", "out=run")
    losses = [row["loss"] for row in read_jsonl(tmp_path / "run/metrics.jsonl")]
    assert losses[0] > losses[1] > losses[2]


def test_prune_drops_an_image_that_is_gone_and_keeps_one_that_is_damaged(pages, jdococr, refusal, tmp_path, pages_read):
    words = (*TINY, "benchmark.path=pages", "out=run")
    jdococr(*words)
    first, image = read_jsonl(tmp_path / "run/predictions.jsonl"), (pages / "p1.png").read_bytes()
    (pages / "p0.png").unlink()
    (pages / "p1.png").write_bytes(image[:100])
    assert "p1.png" in refusal(*words, "prune=true")
    assert read_jsonl(tmp_path / "run/predictions.jsonl") == first[1:]
    (pages / "p1.png").write_bytes(image)
    pages_read.clear()
    jdococr(*words)
    assert pages_read == []
