"""`jdococr train` in one process."""

import shutil
import signal

import pytest
import torch
import yaml
from tokenizers import normalizers

from jdococr.models.load import load_model
from jdococr.pages.images import read_image
from jdococr.pages.sets import PageSetSettings, open_page_set
from jdococr.train import trainer
from jdococr.train.engine import SingleDeviceEngine
from jdococr.train.loss import PackedLoss, PlainLoss
from jdococr.train.settings import TrainSettings
from tests.samples import (
    FAMILIES,
    assert_same_training,
    examples_for,
    page_set,
    read_jsonl,
    tiny_encoder,
    tiny_model,
    weights_of,
)

TINY = ("train", "model=qwen3vl", "model.size=tiny", "data.path=pages")


@pytest.mark.parametrize("family", FAMILIES)
def test_packed_and_plain_training_agree(family, pages, jdococr, tmp_path):
    common = ("train", f"model={family}", *TINY[2:], "train.pages_per_step=4", "train.max_steps=3")
    printed = jdococr(*common, "out=packed")
    jdococr(*common, "train.packing=false", "out=plain")
    assert_same_training(tmp_path / "packed", tmp_path / "plain")
    trainable = next(line for line in printed.splitlines() if line.startswith("Trainable"))
    counts = [int(part.split()[-1].replace(",", "")) for part in trainable.split(", ")]
    assert sum(counts) == tiny_model(tiny_encoder(family)).num_parameters()


def test_a_step_does_not_depend_on_its_micro_batches_or_workers(pages, jdococr, tmp_path):
    jdococr(*TINY, "train.max_steps=2", "out=whole")
    jdococr(*TINY, "train.max_steps=2", "train.tokens_per_pass=1", "train.workers=2", "out=singly")
    assert_same_training(tmp_path / "whole", tmp_path / "singly")


def test_training_is_what_a_textbook_loop_does(pages, jdococr, tmp_path):
    jdococr(*TINY, "train.max_steps=3", "train.lr=1e-3", "out=run")
    encoder = tiny_encoder()
    model = load_model(encoder, torch.float32, 42)
    listed = open_page_set(PageSetSettings(path="pages"), "train").pages
    batch = PlainLoss.batch(encoder, [encoder.encode(read_image(page), page.text) for page in listed])
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0)
    for step, row in enumerate(read_jsonl(tmp_path / "run/metrics.jsonl")):
        optimizer.param_groups[0]["lr"] = 1e-3 * (1 - step / 3)
        loss = model(**batch).loss
        loss.backward()
        norm = torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        assert (row["loss"], row["grad_norm"]) == pytest.approx((loss.item(), norm.item()), rel=1e-4)


def test_the_output_folder_has_the_promised_files_and_the_papers_settings(pages, jdococr, tmp_path):
    jdococr(*TINY)
    (folder,) = (tmp_path / "runs").iterdir()
    assert folder.name.startswith("qwen3vl-tiny-pages-")
    assert {"model", "checkpoints", "metrics.jsonl", "config.yaml"} <= {file.name for file in folder.iterdir()}
    assert {"step", "loss", "grad_norm", "lr", "pages_per_s"} <= read_jsonl(folder / "metrics.jsonl")[0].keys()
    config = yaml.safe_load((folder / "config.yaml").read_text())
    paper = {"epochs": 1, "pages_per_step": 32, "lr": 2e-5, "warmup_steps": 0, "weight_decay": 0, "max_grad_norm": 1}
    assert config["train"].items() >= (paper | {"zero_stage": 2}).items()
    assert (config["seed"], config["format"]) == (42, 1)


def test_updates_too_small_for_bf16_add_up_in_the_master_weights():
    encoder = tiny_encoder()
    objective = PackedLoss(tiny_model(encoder, torch.bfloat16), encoder)
    engine = SingleDeviceEngine(objective, TrainSettings())
    batch = PackedLoss.batch(encoder, [example.cast(torch.bfloat16) for example in examples_for(encoder)])
    for _ in range(3):
        engine.accumulate(batch, 0.01, ends_step=True)
        engine.update(1)
    assert {master.dtype for master in engine.masters.values()} == {torch.float32}
    name = "model.language_model.norm.weight"
    assert (objective.model.get_parameter(name) == 1).all()
    assert (engine.masters[name] - 1).abs().max().item() == pytest.approx(6e-5, rel=0.05)


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_a_stopped_job_resumes_to_the_same_weights(precision, pages, jdococr, tmp_path):
    common = (*TINY, "train.pages_per_step=4", "train.epochs=3", "train.lr=1e-3", f"train.precision={precision}")
    jdococr(*common, "out=whole")
    jdococr(*common, "train.save_steps=4", "out=stopped")
    shutil.rmtree(tmp_path / "stopped/model")
    shutil.move(pages, tmp_path / "moved")
    assert "Resuming after step 4" in jdococr(*common, "data.path=moved", "train.workers=1", "out=stopped")
    assert_same_training(tmp_path / "whole", tmp_path / "stopped", tolerance=0)


def test_checkpoints_come_by_the_clock_and_only_the_last_are_kept(pages, jdococr, tmp_path, monkeypatch):
    monkeypatch.setattr(trainer, "_SECONDS_BETWEEN_CHECKPOINTS", 0)
    jdococr(*TINY, "train.max_steps=11", "train.pages_per_step=1", "train.keep_checkpoints=2", "out=run")
    assert {path.name for path in (tmp_path / "run/checkpoints").iterdir()} == {"step-10", "step-11"}


def test_a_finished_job_is_left_alone(pages, jdococr, tmp_path):
    jdococr(*TINY, "out=run")
    before = {file: file.stat().st_mtime_ns for file in (tmp_path / "run").rglob("*") if file.name != "config.yaml"}
    assert "complete" in jdococr(*TINY, "out=run")
    assert all(file.stat().st_mtime_ns == time for file, time in before.items() if file.name != ".lock")


def test_two_jobs_never_mix(pages, jdococr, refusal):
    jdococr(*TINY, "out=run")
    assert "train.lr was 2e-05, now 0.001" in refusal(*TINY, "train.lr=1e-3", "out=run")
    shutil.copy(pages / "p1.png", pages / "p0.png")
    assert "data.contents" in refusal(*TINY, "out=run")


def test_training_goes_on_from_an_export(pages, jdococr, tmp_path):
    jdococr(*TINY, "model.prompt=読め", "out=first")
    jdococr(
        "train", "model.path=first/model", f"data.path={page_set(tmp_path / 'more', 2)}", "train.lr=0", "out=second"
    )
    torch.testing.assert_close(weights_of(tmp_path / "first"), weights_of(tmp_path / "second"), rtol=0, atol=0)
    assert "読め" in (tmp_path / "second/model/jdococr.json").read_text()


def test_a_diverged_job_stops_and_exports_nothing(pages, refusal, tmp_path):
    assert "diverged" in refusal(*TINY, "train.lr=1e30", "train.max_steps=5", "out=run")
    assert not (tmp_path / "run/model").exists()


def test_wandb_gets_one_run_even_after_a_resume_and_only_when_asked(pages, jdococr, tmp_path, monkeypatch):
    monkeypatch.setenv("WANDB_API_KEY", "5ec2e7" * 6 + "0000")
    jdococr(*TINY, "out=quiet")
    assert not list((tmp_path / "quiet").glob("wandb*"))
    for _ in range(2):
        shutil.rmtree(tmp_path / "run/model", ignore_errors=True)
        jdococr(*TINY, "train.max_steps=3", "train.save_steps=2", "wandb.mode=offline", "out=run")
    logs = list((tmp_path / "run/wandb").glob("offline-run-*/run-*.wandb"))
    assert len({log.name for log in logs}) == 1
    assert all(b"train/loss" in log.read_bytes() for log in logs)
    assert "5ec2e7" not in (tmp_path / "run/config.yaml").read_text()


def test_a_dry_run_states_memory_disk_and_time_and_writes_nothing(real_models, real_data, jdococr, tmp_path):
    printed = jdococr(
        "train", f"model.path={real_models['qwen3vl']}", f"data.path={real_data}/pages", "train.dry_run=true"
    )
    lines = dict(line.split(":", 1) for line in printed.splitlines() if ":" in line)
    assert "8 x H100" in lines["Machine"]
    assert "per GPU: 35.1 GB of training state" in lines["Memory"]
    assert "122.7 GB a checkpoint" in lines["Disk"]
    assert "minutes" in lines["Time"]
    assert not (tmp_path / "runs").exists()


def test_a_label_that_the_tokenizer_would_rewrite_is_reported(pages, jdococr, caplog):
    encoder = tiny_encoder()
    encoder.tokenizer.backend_tokenizer.normalizer = normalizers.Lowercase()
    encoder.config.save_pretrained("start")
    encoder.processor.save_pretrained("start")
    jdococr("train", "model.path=start", "data.path=pages", "train.dry_run=true")
    assert "cannot spell these pages' labels exactly: p5" in caplog.text


def test_an_export_can_be_read_by_whoever_can_read_its_config(pages, jdococr, tmp_path):
    jdococr(*TINY, "train.max_steps=1", "out=run")
    assert {file.stat().st_mode for file in (tmp_path / "run/model").iterdir()} == {
        (tmp_path / "run/config.yaml").stat().st_mode
    }


def test_a_signal_after_the_export_says_that_the_model_is_there(pages, jdococr, capsys, monkeypatch):
    export = trainer.export
    monkeypatch.setattr(trainer, "export", lambda *a, **k: export(*a, **k) or signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit, match="143"):
        jdococr(*TINY, "train.max_steps=1", "out=run")
    assert "Stopped by SIGTERM. Training was complete, and the model is in run/model." in capsys.readouterr().out
