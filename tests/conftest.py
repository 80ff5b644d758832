import os
import shutil
from pathlib import Path

import datasets
import pytest
import torch
from hypothesis import settings

from jdococr.cli.main import main
from tests.hub_server import Hub
from tests.samples import page_set
from tests.servers import ModelServer, RealServer, serving

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")
torch.set_num_threads(1)
# On a GPU the stock patch embedding would round to TF32, and the tests in fp32 would compare with that.
torch.backends.cudnn.allow_tf32 = False


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not torch.cuda.is_available():
        pytest.skip("needs a CUDA device, and `make test-gpu` to show it")


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JDOCOCR_CACHE", str(tmp_path / ".cache"))
    monkeypatch.setenv("HF_DATASETS_CACHE", str(tmp_path / ".tables"))
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / ".tables")


@pytest.fixture
def pages(tmp_path):
    return page_set(tmp_path / "pages")


@pytest.fixture
def jdococr(capsys):
    """Runs a command in this process, and returns what it printed."""

    def run(*words):
        capsys.readouterr()
        main(words=[str(word) for word in words])
        return capsys.readouterr().out

    return run


@pytest.fixture
def refusal(capsys):
    """Runs a command that must fail with one sentence, and returns that."""

    def run(*words):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(words=[str(word) for word in words])
        errors = capsys.readouterr().err
        assert stop.value.code == 1
        assert errors.count("error: ") == 1
        assert "Error" not in errors.partition("error: ")[0]
        (sentence,) = errors.partition("error: ")[2].splitlines()
        return sentence

    return run


@pytest.fixture
def hub():
    with serving(Hub()) as server:
        yield server


@pytest.fixture
def model_server():
    with serving(ModelServer()) as server:
        yield server


@pytest.fixture(scope="session")
def real_server(tmp_path_factory):
    with RealServer(tmp_path_factory.mktemp("server")) as server:
        yield server


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("JDOCOCR_TEST_DATA"):
        pytest.skip("JDOCOCR_TEST_DATA is not set")
    return Path(os.environ["JDOCOCR_TEST_DATA"])


@pytest.fixture(scope="session")
def real_models(real_data, tmp_path_factory):
    """The published configs and processors, without weights, by family."""
    names = {"qwen25vl": "Qwen2.5-VL-7B-Instruct", "qwen3vl": "Qwen3-VL-8B-Instruct", "internvl35": "InternVL3_5-8B-HF"}
    folders = {family: tmp_path_factory.mktemp(family) for family in names}
    for family, name in names.items():
        for file in [*(real_data / "models" / name).iterdir(), *(real_data / "models" / "qwen-bpe").iterdir()]:
            shutil.copyfile(file, folders[family] / file.name)
    return folders
