"""Small cards, several machines, and machines that are not set up right."""

import subprocess
import sys

import pytest
import torch
import yaml

from benchmarks.gpu.roofline import Roofline
from benchmarks.shapes import published_encoder
from jdococr.errors import UserError
from jdococr.models.load import skeleton
from jdococr.models.machine import GB, Machine
from jdococr.runtime.bundled import CONF
from jdococr.train.checkpoints import Checkpoints
from jdococr.train.distributed import nodes
from jdococr.train.settings import TrainSettings
from jdococr.train.trainable import choose_trainable, merge_lora
from tests.samples import picture, write_jsonl

TINY = ("model=qwen3vl", "model.size=tiny")


@pytest.fixture
def dry_run(real_models, tmp_path):
    """Return the words of a dry run on A4 pages, of which one has 3,000 characters."""
    rows = [{"id": n, "file_name": "a4.png", "text": "縦書きの文書を読む。" * (70 if n else 300)} for n in range(64)]
    write_jsonl(tmp_path / "a4/metadata.jsonl", rows)
    picture(1240, 1754).save(tmp_path / "a4/a4.png", compress_level=0)
    return ("train", f"model.path={real_models['qwen3vl']}", "data.path=a4", "train.dry_run=true")


@pytest.mark.parametrize("card", ["rtx4090", "1xRTX5090", "l4", "24gb"])
def test_lora_on_an_8b_model_fits_a_24_gb_card(card, dry_run, jdococr):
    printed = jdococr(*dry_run, "train.lora_rank=16", f"train.node={card}")
    assert "18.2 GB of training state" in printed
    assert ("Time:    about" in printed) == (card != "24gb")


def test_lora_on_an_8b_model_is_still_refused_on_16_gb(dry_run, refusal):
    assert "1 x GPU of 16 GB" in refusal(*dry_run, "train.lora_rank=16", "train.node=16gb")
    assert "a size such as 24gb" in refusal(*dry_run, "train.node=8x")


def test_a_card_is_known_by_the_name_that_its_driver_gives():
    peaks = {"NVIDIA GeForce RTX 4090": 165e12, "NVIDIA L4": 121e12, "NVIDIA L40S": 362e12, "NVIDIA L40": None}
    assert {name: Machine(1, 0, True, name).listed_flops(torch.bfloat16) for name in peaks} == peaks


def test_a_dry_run_over_two_machines_counts_the_network(dry_run, jdococr):
    assert "Network" not in jdococr(*dry_run, "train.node=8xh100")
    slow, fast = (jdococr(*dry_run, "train.node=16xh100", f"train.network_gbps={gbps}") for gbps in (100, 3200))
    assert "sends 35.1 GB in a step, which takes 2.8 s at 100 Gbit/s" in slow
    assert "the GPUs wait for the network" in slow and "the GPUs wait for the network" not in fast


def test_merging_gemmas_adapters_adds_under_1_gb_to_the_gpu():
    model = skeleton(published_encoder("gemma3")).to(torch.bfloat16)
    choose_trainable(model, TrainSettings(lora_rank=16), 0)

    class Leaving(Roofline):
        """A meta tensor has nothing to copy, so what goes to the host is an empty stand-in."""

        def __torch_dispatch__(self, op, types, args=(), kwargs=None):
            if str((kwargs or {}).get("device")) == "cpu":
                return torch.empty(0)
            return super().__torch_dispatch__(op, types, args, kwargs)

    with Leaving() as exporting:
        merge_lora(model, model.state_dict(), "cpu")
    with Leaving() as staying:
        merge_lora(model, model.state_dict())
    assert exporting.peak_bytes < GB < 20 * GB < staying.peak_bytes


def test_a_gpu_that_fails_during_a_save_is_not_called_a_full_disk(tmp_path):
    with pytest.raises(UserError, match="the GPU failed while") as error, Checkpoints(tmp_path).writing(tmp_path):
        raise torch.OutOfMemoryError("CUDA out of memory")
    assert "disk" not in str(error.value)


@pytest.fixture
def old_driver(monkeypatch):
    def fail(index):
        raise RuntimeError("The NVIDIA driver on your system is too old (found version 12020). Please update it.")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 8)
    monkeypatch.setattr(torch.cuda, "get_device_properties", fail)
    monkeypatch.setattr(torch.version, "cuda", "13.0")


@pytest.mark.parametrize("words", [("train", "data.path=pages"), ("eval", "benchmark.path=pages"), ("ocr", "pages")])
def test_an_old_driver_is_named_with_the_driver_or_wheel_that_is_needed(words, pages, old_driver, refusal):
    assert "install driver 580 or later, or a torch wheel that was built for CUDA 12" in refusal(*words, *TINY)


def test_check_lists_an_old_driver_among_its_findings(old_driver, jdococr, capsys):
    with pytest.raises(SystemExit):
        jdococr("check")
    printed = capsys.readouterr().out
    assert "install driver 580 or later" in printed and "Disk" in printed


def test_slurms_srun_is_given_the_jobs_cores(pages, refusal, monkeypatch):
    setup = yaml.safe_load((CONF / "hydra/launcher/slurm.yaml").read_text())["setup"]
    script = "\n".join([*setup, "printenv SRUN_CPUS_PER_TASK"])
    assert subprocess.check_output(["/bin/sh", "-c", script], env={"SLURM_CPUS_PER_TASK": "32"}) == b"32\n"
    monkeypatch.setenv("SLURM_STEP_ID", "0")
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "32")
    monkeypatch.setattr(nodes, "cores", lambda: 2)
    assert refusal("train", *TINY, "data.path=pages").endswith("give srun --cpus-per-task=32")


def test_a_rank_whose_teardown_waits_for_its_peers_ends_all_the_same():
    """Gloo's teardown does not wait as NCCL's does, so a sleep stands in for that."""
    script = """
import time, torch.distributed as dist
from jdococr.train.distributed import ranks
dist.is_initialized, dist.destroy_process_group, ranks._TEARDOWN_TIMEOUT_S = lambda: True, lambda: time.sleep(999), 0.1
ranks.destroy_group()
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert result.returncode == 1 and "Traceback" not in result.stderr
