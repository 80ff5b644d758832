import pytest

from benchmarks import training
from benchmarks.shapes import Scale


@pytest.mark.slow
@pytest.mark.exhaustive
def test_with_no_network_ours_and_the_papers_method_are_still_measured(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "python_of", lambda peer: None)
    rows = training.measure("qwen3vl", Scale(8, 18), ["short"], ["ours", "reference", "trl"], 1, 2, tmp_path)
    by_trainer = {row["Trainer"]: row for row in rows}
    assert by_trainer["trl"]["Pages/s"] == "not installed"
    for trainer in ("ours", "reference"):
        assert {"Pages/s", "Ours is", "Peak GB", "MFU"} <= by_trainer[trainer].keys()
