import json
import re

import numpy as np
import pytest

from jdococr.cli.demo_pages import draw


def cers(folder):
    return {run["run"]: run["cer"] for run in json.loads((folder / "report/leaderboard.json").read_text())["runs"]}


def test_lines_run_from_right_to_left_and_top_to_bottom():
    page = np.asarray(draw(["あい", "うえ"]))
    assert np.array_equal(page[:32, 32:], draw(["あ"]))
    assert np.array_equal(page[32:, :32], draw(["え"]))
    assert page.min() == 0


def test_the_demo_runs_and_says_that_it_is_a_toy(jdococr, tmp_path):
    assert "toy-sized" in (printed := jdococr("demo", "steps=4", "test_pages=3", "out=demo"))
    assert int(re.search(r"with (\d+) errors in 4\d\d characters", printed.splitlines()[-1])[1]) <= 4
    assert cers(tmp_path / "demo").keys() == {"untuned", "tuned"}


@pytest.mark.slow
@pytest.mark.exhaustive
def test_the_model_learns_to_read(jdococr, tmp_path):
    jdococr("demo", "out=demo")
    scores = cers(tmp_path / "demo")
    assert scores["untuned"] > 80
    assert scores["tuned"] <= 2
