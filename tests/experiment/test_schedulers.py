"""An experiment on two nodes, under a real Slurm and under a stand-in for PBS's one command."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from jdococr.runtime.bundled import RECIPES
from jdococr.runtime.files import read_log
from tests.samples import assert_same_training, command, page_set, picture, write_jsonl
from tests.servers import free_port
from tests.slurm import cluster, slurm, until

pytest.importorskip("deepspeed")
TRAINING = ("recipe=paper/qwen3vl_synthjdoc", "model.size=tiny", "data.path=頁 1", "train.pages_per_step=6")
SCORING = ("benchmark.path=bench", "decode.max_new_tokens=4", "out=exp")
PBSDSH = '#!/bin/sh\necho "$2" >> "$PBS_O_WORKDIR/slots"\nshift 3\ncd /\nexec "$@"\n'


@pytest.fixture(autouse=True)
def inputs(tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    page_set(tmp_path / "頁 1", 13)
    write_jsonl(tmp_path / "bench/metadata.jsonl", [{"file_name": "a.png", "text": "試験の頁"}])
    picture(64, 96, 77).save(tmp_path / "bench/a.png")


def assert_as_on_one_process(jdococr, tmp_path, *words):
    jdococr("train", *TRAINING, *words, "out=one")
    (job,) = tmp_path.glob("exp/train/*")
    assert_same_training(job, tmp_path / "one", tolerance=1e-4)
    assert "qwen3vl-tiny" in (tmp_path / "exp/leaderboard/leaderboard.md").read_text()


@pytest.mark.slow
def test_slurm_requeues_a_job_whose_time_runs_out(jdococr, tmp_path, monkeypatch):
    sizes = [f"hydra.launcher.{key}" for key in ("nodes=2", "gpus_per_node=null", "cpus_per_task=1")]
    words = command("jdococr", "experiment", *TRAINING, *SCORING, "train.max_steps=40", "hydra/launcher=slurm", *sizes)
    with cluster(monkeypatch), subprocess.Popen(words) as submitter:
        try:
            until(lambda: any(map(read_log, tmp_path.glob("exp/train/*/metrics.jsonl"))))
            slurm("scancel", "--signal=USR2", "--partition=all")  # Slurm sends this shortly before the time limit.
            until(lambda: submitter.poll() is not None, 400)
        finally:
            submitter.kill()
    (log,) = tmp_path.glob("exp/.sweep/.submitit/*/*_0_log.out")
    assert submitter.returncode == 0, log.read_text()
    assert all(said in log.read_text() for said in ("over 2 processes", "Stopped by SIGUSR2", "Resuming after step"))
    assert_as_on_one_process(jdococr, tmp_path, "train.max_steps=40")


@pytest.mark.slow
def test_the_pbs_script_starts_the_command_once_on_each_host(jdococr, tmp_path):
    (tmp_path / "nodes").write_text("127.0.0.1\n127.0.0.1\nlocalhost\nlocalhost\n")
    (tmp_path / "pbsdsh").write_text(PBSDSH)
    (tmp_path / "pbsdsh").chmod(0o755)
    pbs = {"PBS_O_WORKDIR": tmp_path, "PBS_NODEFILE": tmp_path / "nodes", "PBS_O_PATH": Path(sys.executable).parent}
    pbs |= {"PBS_JOBID": "12.server", "MASTER_PORT": free_port(), "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    words = (RECIPES / "launch/pbs.sh", "experiment", *TRAINING, *SCORING)
    subprocess.run(words, check=True, timeout=400, env=os.environ | {name: str(value) for name, value in pbs.items()})
    assert sorted((tmp_path / "slots").read_text().split()) == ["0", "2"]
    assert_as_on_one_process(jdococr, tmp_path)


def test_a_task_for_each_gpu_is_refused_with_the_fix(refusal, monkeypatch):
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "16")
    monkeypatch.setenv("SLURM_STEP_NUM_NODES", "2")
    assert refusal("train", *TRAINING).endswith("give srun --ntasks-per-node=1")
