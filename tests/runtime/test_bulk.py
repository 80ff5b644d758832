import itertools
import os
import time
from pathlib import Path

import pytest

from jdococr.errors import Halt, UserError
from jdococr.runtime.bulk import each
from jdococr.runtime.settings import BulkConfig
from jdococr.runtime.workers.pool import WorkerPool
from jdococr.runtime.workers.process import WorkerNeeds


def test_inputs_are_drawn_only_as_there_is_room():
    numbers = itertools.count()
    assert len(list(itertools.islice(each(abs, numbers, 3), 10))) == 10
    assert next(numbers) <= 14


def test_a_fault_belongs_to_its_input_unless_it_halts():
    outcomes = dict(each(lambda number: 6 // number, [1, 0, 3], 2))
    assert (outcomes[1], outcomes[3]) == (6, 2)
    assert "ZeroDivisionError" in str(outcomes[0])

    def halt(_):
        raise Halt("no browser")

    with pytest.raises(Halt):
        list(each(halt, itertools.count(), 2))


@pytest.mark.parametrize("ray", [None, pytest.param("local", marks=pytest.mark.slow)])
def test_a_worker_that_dies_or_hangs_is_replaced(tmp_path, ray):
    def build():
        def work(word):
            first = not Path(tmp_path, word).exists()
            Path(tmp_path, word).touch()
            if word == "bad":
                raise UserError("bad input")
            if word == "poison" or (word == "crash" and first):
                os._exit(1)
            time.sleep(600 if word == "hang" and first else 0)
            return word.upper()

        return work

    with WorkerPool(build, BulkConfig(workers=1, ray=ray), WorkerNeeds(timeout_s=8)) as workers:
        outcomes = {word: str(outcome) for word, outcome in each(workers, ["crash", "bad", "poison", "hang", "ok"], 2)}
    assert "a worker died" in outcomes.pop("poison")
    assert outcomes == {"crash": "CRASH", "bad": "bad input", "hang": "HANG", "ok": "OK"}


def test_an_input_that_kills_its_worker_takes_no_other_with_it():
    def work(number):
        time.sleep(0.05 if number else 0.01)
        return number or os._exit(1)

    with WorkerPool(lambda: work, BulkConfig(workers=1), WorkerNeeds(at_once=4)) as workers:
        outcomes = dict(each(workers, range(4), workers.capacity))
    assert "a worker died" in str(outcomes.pop(0))
    assert outcomes == {1: 1, 2: 2, 3: 3}


def test_each_gpu_gets_a_worker_of_its_own(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "5,2")

    def work(_):
        return os.environ["CUDA_VISIBLE_DEVICES"]

    with WorkerPool(lambda: work, BulkConfig(), WorkerNeeds(at_once=2, device=True), gpus=2) as workers:
        assert (workers.capacity, {gpu for _, gpu in each(workers, range(8), 4)}) == (4, {"5", "2"})
