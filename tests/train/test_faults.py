"""Kills, preemption, full disks and NaN. Whatever happens, the job ends as an unbroken one would."""

import multiprocessing
import os
import random
import resource
import signal
import time
from functools import partial

import psutil
import pytest
import torch

from jdococr.errors import UserError
from jdococr.train.checkpoints import Checkpoints
from jdococr.train.distributed.launch import spawn
from jdococr.train.distributed.preemption import Preemption
from jdococr.train.distributed.ranks import Ranks
from jdococr.train.loss import PackedLoss
from tests.launch import Launch, fail_or_wait
from tests.samples import assert_same_training, page_set, read_jsonl

# An epoch has three steps, and the last has one page.
TINY = ("train", "model=qwen3vl", "model.size=tiny", "data.path=pages", "train.pages_per_step=6", "train.lr=1e-3")
KILLS = 20


@pytest.fixture(autouse=True)
def odd_pages(tmp_path):
    page_set(tmp_path / "pages", 13)


def saved_steps(run):
    return Checkpoints(run / "checkpoints").steps()


@pytest.mark.parametrize(
    ("ranks", "stage"),
    [
        (1, 2),
        pytest.param(2, 2, marks=[pytest.mark.slow, pytest.mark.exhaustive]),
        pytest.param(2, 3, marks=[pytest.mark.slow, pytest.mark.exhaustive]),
    ],
)
def test_twenty_kills_change_nothing(ranks, stage, tmp_path):
    words = (*TINY, "train.max_steps=70", "train.save_steps=2", "train.workers=1", f"train.zero_stage={stage}")
    Launch(*words, "out=whole", ranks=ranks).succeeds()
    run, rng, resumed_at, within_a_save = tmp_path / "killed", random.Random(0), [], 0
    scratch = run / "checkpoints/.next.partial"
    for kill in range(KILLS):
        resumed_at.append(max(saved_steps(run), default=0))
        with Launch(*words, "out=killed", ranks=ranks) as job:
            # The rows that the last kill left have gone by the time that the bar is drawn.
            job.wait_until(lambda job=job: "training:" in job.output)
            job.wait_for_step(run, resumed_at[-1] + (5 if kill == 0 else rng.randint(1, 2)))
            if kill % 2:
                job.wait_until(scratch.exists)
            time.sleep(rng.uniform(0, 0.01 if kill % 2 else 0.05))
            job.signal(signal.SIGKILL, rng.choice([None, *range(ranks)]))
            assert all(job.wait(60)), "a rank outlived the other"
        within_a_save += scratch.exists()
    assert within_a_save
    assert 3 < resumed_at[1] <= 6
    Launch(*words, "out=killed", ranks=ranks).succeeds()
    assert_same_training(run, tmp_path / "whole", tolerance=0)
    assert [path.name for path in (run / "checkpoints").iterdir()] == ["step-70"]


@pytest.mark.parametrize(("ranks", "signalled"), [(1, None), (2, 1)])
def test_preempting_a_whole_process_group_gets_a_checkpoint(ranks, signalled, tmp_path):
    words = (*TINY, "train.max_steps=30", "train.workers=2")
    Launch(*words, "out=whole", ranks=ranks).succeeds()
    with Launch(*words, "out=run", ranks=ranks) as job:
        job.wait_for_step(tmp_path / "run", 4)
        job.signal(signal.SIGTERM, signalled)
        assert job.wait() == [143] * ranks, job.output
    done = len(read_jsonl(tmp_path / "run/metrics.jsonl"))
    assert f"Stopped by SIGTERM. The checkpoint of step {done} is kept" in job.output
    assert f"Resuming after step {done}." in Launch(*words, "out=run", ranks=ranks).succeeds()
    assert_same_training(tmp_path / "run", tmp_path / "whole", tolerance=0)


def test_preemption_that_also_ends_wandbs_service_gets_its_checkpoint(tmp_path):
    with Launch(*TINY, "train.max_steps=5000", "wandb.mode=offline", "out=run") as job:
        job.wait_for_step(tmp_path / "run", 2)
        for service in psutil.Process(job.processes[0].pid).children(recursive=True):
            service.terminate()
        job.signal(signal.SIGTERM)
        assert job.wait() == [143], job.output
    assert saved_steps(tmp_path / "run") == [len(read_jsonl(tmp_path / "run/metrics.jsonl"))]


@pytest.mark.slow
def test_the_bare_command_forwards_preemption_and_reports_a_lost_process(tmp_path):
    words, run = (*TINY, "train.max_steps=5000", "train.processes=2", "out=run"), tmp_path / "run"
    with Launch(*words) as job:
        job.wait_for_step(run, 2)
        os.kill(job.processes[0].pid, signal.SIGTERM)
        assert job.wait() == [143], job.output
    (done,) = saved_steps(run)
    assert done == len(read_jsonl(run / "metrics.jsonl"))
    with Launch(*words) as job:
        job.wait_for_step(run, done + 1)
        [child for child in psutil.Process(job.processes[0].pid).children() if "spawn_main" in str(child.cmdline())][
            -1
        ].kill()
        assert job.wait() == [1]
    assert "the same command resumes from the last checkpoint" in job.output


@pytest.mark.parametrize("ranks", [1, 2])
def test_a_disk_that_fills_stops_all_and_keeps_the_last_checkpoint(ranks, tmp_path):
    words, run = (*TINY, "train.max_steps=12", "train.save_steps=3"), tmp_path / "run"
    Launch(*words, "out=whole", ranks=ranks).succeeds()
    with Launch(*words, "out=run", ranks=ranks) as job:
        job.wait_until(lambda: (run / "checkpoints/step-3").exists())
        resource.prlimit(job.processes[-1].pid, resource.RLIMIT_FSIZE, (100_000, 100_000))
        assert all(job.wait(60))
    (kept,) = saved_steps(run)
    assert f"step-{kept + 3} could not be written" in job.output
    assert f"The checkpoint of step {kept} is kept; make room" in job.output
    Launch(*words, "out=run", ranks=ranks).succeeds()
    assert_same_training(run, tmp_path / "whole", tolerance=0)


def test_a_nan_loss_leaves_the_last_good_checkpoint(jdococr, refusal, tmp_path, monkeypatch):
    words, sound = (*TINY, "train.max_steps=6", "train.save_steps=1"), PackedLoss.summed
    jdococr(*words, "out=whole")
    with monkeypatch.context() as patch:
        broken = (tmp_path / "run/checkpoints/step-4").exists
        patch.setattr(PackedLoss, "summed", lambda *a, **k: sound(*a, **k) * (torch.nan if broken() else 1))
        assert "diverged in step 5" in refusal(*words, "out=run")
    assert saved_steps(tmp_path / "run") == [4]
    jdococr(*words, "out=run")
    assert_same_training(tmp_path / "run", tmp_path / "whole", tolerance=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("error", "message"), [(UserError("p5.png is gone"), "p5.png is gone"), (KeyError(), "process 1 failed")]
)
def test_the_launcher_reports_a_failed_rank_while_that_one_is_stuck_and_ends_the_others(error, message):
    before = set(multiprocessing.active_children())
    with pytest.raises(UserError, match=message):
        spawn(partial(fail_or_wait, error), 2, Ranks(), Preemption())
    for rank in set(multiprocessing.active_children()) - before:
        rank.join(30)
        assert not rank.is_alive()
