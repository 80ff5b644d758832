import csv
import json

import pytest

from tests.samples import write_jsonl


@pytest.fixture
def scored(jdococr, tmp_path):
    def make(out, pred, text="吾輩は猫である"):
        write_jsonl(tmp_path / "refs.jsonl", [{"id": "a", "text": text}])
        write_jsonl(tmp_path / "preds.jsonl", [{"id": "a", "pred": pred}])
        jdococr("score", "preds.jsonl", "refs=refs.jsonl", f"out={out}")

    return make


def board(tmp_path):
    with (tmp_path / "board/leaderboard.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_runs_are_ranked_by_raw_cer_and_only_against_the_same_references(scored, jdococr, tmp_path):
    scored("runs/poor", "吾輩")
    scored("runs/good", "吾輩は猫である")
    scored("runs/also-good", "吾輩は猫である")
    scored("runs/elsewhere", "名前", text="名前は")
    (tmp_path / "runs/a-training-job").mkdir()
    jdococr("report", *(tmp_path / "runs").iterdir(), "out=board")
    rows = board(tmp_path)
    assert [(row["run"], row["rank"]) for row in rows] == [
        ("also-good", "1"),
        ("good", "1"),
        ("elsewhere", "1"),
        ("poor", "3"),
    ]
    assert float(rows[-1]["cer"]) == pytest.approx(500 / 7)


def test_published_rows_stand_apart_and_are_marked(scored, jdococr, tmp_path):
    scored("runs/ours", "吾輩")
    jdococr("report", "out=board")
    assert [row["source"] for row in board(tmp_path)] == ["measured"]
    published = json.loads((tmp_path / "board/leaderboard.json").read_text())["published"]
    assert (len(published), {row["source"] for row in published}) == (26, {"published"})
    best = {"model": "Qwen2.5-VL-7B", "trained_on": "Synth-JDoc", "cer": 34.5, "bleu_repetition_removed": 69.5}
    assert published[0].items() >= best.items()
    for name in ("index.html", "leaderboard.md"):
        assert "published, not measured" in (tmp_path / "board" / name).read_text()


def test_a_runs_name_stays_text(scored, jdococr, tmp_path):
    name = "=SUM(1)|<img src=x>[縦](y)"
    scored(f"runs/{name}", "吾輩")
    jdococr("report", "runs/*", "out=board")
    assert board(tmp_path)[0]["run"] == f"'{name}"
    assert "<img src" not in (tmp_path / "board/index.html").read_text()
    assert r"=SUM(1)\|\<img src=x\>\[縦\](y)" in (tmp_path / "board/leaderboard.md").read_text()


def test_runs_with_the_same_name_are_told_apart(scored, jdococr, tmp_path):
    scored("runs/a/eval", "吾輩")
    scored("runs/b/eval", "吾")
    jdococr("report", "runs", "runs/a/eval", "out=board")
    assert [row["run"] for row in board(tmp_path)] == ["a/eval", "b/eval"]


def test_a_report_rebuilds_but_overwrites_no_one_elses_page(scored, jdococr, refusal, tmp_path):
    scored("runs/a", "吾輩")
    jdococr("report", "out=board")
    scored("runs/b", "吾")
    jdococr("report", "out=board")
    assert len(board(tmp_path)) == 2
    (tmp_path / "index.html").write_text("mine")
    assert "index.html is not from jdococr" in refusal("report", "out=.")
    assert "no such run" in refusal("report", "runs/c")
