import json
import struct
from pathlib import Path

import pytest
from wandb.proto.wandb_internal_pb2 import Record

from tests.samples import read_jsonl

_BLOCK, _HEADER = 32768, 7


def records(folder):
    """An offline run's file is a LevelDB log of protocol buffers."""
    (file,) = Path(folder).glob("wandb/offline-run-*/run-*.wandb")
    data, offset, pending = file.read_bytes(), _HEADER, b""
    while offset + _HEADER <= len(data):
        if _BLOCK - offset % _BLOCK < _HEADER:
            offset += _BLOCK - offset % _BLOCK
            continue
        _, length, kind = struct.unpack_from("<IHB", data, offset)
        pending += data[offset + _HEADER : offset + _HEADER + length]
        offset += _HEADER + length
        if kind in (1, 4):  # This is a whole record, or the last part of one.
            yield Record.FromString(pending)
            pending = b""


def read_back(folder):
    found = list(records(folder))
    run = next(record.run for record in found if record.HasField("run"))
    rows = (record.history.item for record in found if record.HasField("history"))
    history = [{item.key or ".".join(item.nested_key): json.loads(item.value_json) for item in row} for row in rows]
    return run, {item.key: json.loads(item.value_json) for item in run.config.update}, history


def test_training_and_its_evaluations_are_linked_and_read_back(pages, jdococr, tmp_path):
    for seed in (1, 2):
        words = ("model.size=tiny", "data.path=pages", "train.max_steps=2", f"seed={seed}", f"out=train{seed}")
        jdococr("train", *words, "wandb.mode=offline")
        words = (f"model.path=train{seed}/model", "benchmark.path=pages", "decode.max_new_tokens=4", f"out=runs/{seed}")
        jdococr("eval", *words, *["wandb.mode=offline", "wandb.pages=true"] * (seed == 1))
    assert not list(tmp_path.glob("runs/2/wandb*"))
    (training, _, steps), (other, _, _) = read_back("train1"), read_back("train2")
    evaluation, config, (logged,) = read_back("runs/1")
    assert (training.job_type, evaluation.job_type) == ("train", "eval")
    assert training.run_group == other.run_group == evaluation.run_group != ""
    assert (config["training"]["wandb_id"], config["training"]["seed"], config["rule"]) == (training.run_id, 1, "paper")
    losses = [row["loss"] for row in read_jsonl(tmp_path / "train1/metrics.jsonl")]
    assert [row["train/loss"] for row in steps] == losses
    scores = json.loads((tmp_path / "runs/1/scores.json").read_text())
    assert (logged["eval/cer"], logged["eval/loop_rate"]) == (scores["raw"]["cer"], scores["loop_rate"])
    assert sum(logged[f"eval/cer_{kind}"] for kind in scores["kinds"]) == pytest.approx(logged["eval/cer"])
    (file,) = tmp_path.glob("runs/1/wandb/offline-run-*/files/media/table/eval/*.json")
    table = json.loads(file.read_text())
    assert len(table["data"]) == 6 and all(row[1] for row in table["data"])
    cers = [row["cer"] for row in read_jsonl(tmp_path / "runs/1/page_scores.jsonl")]
    assert [row[4] for row in table["data"]] == sorted(cers, reverse=True)
    jdococr("report", "runs", "out=board")
    assert f"| {training.run_group} | 2 |" in (tmp_path / "board/leaderboard.md").read_text()


def test_no_text_or_image_of_a_page_is_uploaded_unasked(pages, jdococr, tmp_path):
    (tmp_path / "preds.jsonl").write_text('{"id": "p1", "pred": "秘密の予測"}')
    jdococr("score", "preds.jsonl", "refs=pages", "wandb.mode=offline", "out=run")
    (file,) = tmp_path.glob("run/wandb/offline-run-*/files/media/table/eval/*.json")
    assert [row[1:4] for row in json.loads(file.read_text())["data"]] == [[None] * 3] * 6
    assert not list(tmp_path.glob("run/wandb/**/*.jpg"))
