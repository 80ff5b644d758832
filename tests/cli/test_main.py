import json
import shutil

import pytest
import yaml

from jdococr.cli.verbs import VERBS
from jdococr.runtime.bundled import RECIPES
from tests.samples import read_jsonl, run_process, write_jsonl, write_synthjdoc

NAMES = ["資料/報告書", "my scans (1) [final]", "a=b", "a,b", 'it\'s "so"', "${x}", "007", "true", "a\\b", "#1:{2}*"]


@pytest.mark.parametrize("name", NAMES)
def test_paths_work_as_typed(name, jdococr, tmp_path):
    write_jsonl(tmp_path / name / "refs.jsonl", [{"id": "a", "text": "猫"}])
    write_jsonl(tmp_path / name / "予測 1.jsonl", [{"id": "a", "pred": "猫"}])
    jdococr("score", f"{name}/予測 1.jsonl", f"refs={name}/refs.jsonl", f"out={name}")
    assert json.loads((tmp_path / name / "scores.json").read_text())["raw"]["cer"] == 0
    assert "0.00" in jdococr("report", name)


def test_a_sweep_gives_each_job_its_own_folder(pages, jdococr, tmp_path):
    shutil.move(pages, "資料, 一")
    words = ("train", "-m", "model=qwen3vl,gemma3", "model.size=tiny", "data.path=資料, 一", "train.lr=1e-3,1e-4")
    jdococr(*words, "out=掃引")
    configs = [yaml.safe_load(file.read_text()) for file in (tmp_path / "掃引").glob("*/config.yaml")]
    expected = {(family, lr) for family in ("qwen3vl", "gemma3") for lr in (1e-3, 1e-4)}
    assert {(config["model"]["family"], config["train"]["lr"]) for config in configs} == expected
    assert {path.name for path in tmp_path.iterdir()} == {"資料, 一", "掃引"}


@pytest.mark.parametrize(
    "recipe", [*sorted(RECIPES.glob("paper/*")), *sorted(RECIPES.glob("better/*"))], ids=lambda file: file.stem
)
def test_every_recipe_composes_and_typed_keys_win(recipe, jdococr):
    name = recipe.relative_to(RECIPES).with_suffix("")
    config = yaml.safe_load(jdococr("train", f"recipe={name}", "train.lr=0.5", "--cfg", "job"))
    assert recipe.stem.startswith(config["model"]["family"] + "_")
    if name.parent.name == "paper":
        assert config["data"]["name"] == recipe.stem.partition("_")[2]
    else:
        assert config["data"]["name"] == ("real" if "real" in recipe.stem else "synthjdoc")
    assert config["train"]["lr"] == 0.5


def test_users_own_config_folder_is_searched(jdococr, tmp_path):
    (tmp_path / "mine/data").mkdir(parents=True)
    (tmp_path / "mine/data/letters.yaml").write_text("name: letters\npath: /letters\n")
    assert "/letters" in jdococr("train", "--config-dir", "mine", "data=letters", "--cfg", "job")


@pytest.mark.parametrize("verb", VERBS)
def test_help_shows_an_example_without_loading_anything_heavy(verb):
    result = run_process("python", "-X", "importtime", "-m", f"jdococr.{verb}", "--help")
    assert f"  jdococr {verb} " in result.stdout
    assert not {"torch", "transformers", "datasets"} & {line.split()[-1] for line in result.stderr.splitlines()}


def test_the_papers_command_runs_on_parquet_with_only_size_and_path_changed(tmp_path):
    write_synthjdoc(tmp_path / "Synth-JDoc")
    words = ("-m", "jdococr.train", "model=qwen3vl", "data=synthjdoc", "model.size=tiny", "data.path=Synth-JDoc")
    result = run_process("python", *words, HF_HUB_OFFLINE="1")
    assert result.returncode == 0, result.stderr
    assert "pages/s" in result.stderr
    (run,) = (tmp_path / "runs").iterdir()
    assert [row["pages"] for row in read_jsonl(run / "metrics.jsonl")] == [6]
    assert (run / "model/model.safetensors").exists()


def test_a_hub_data_set_is_fetched_only_in_the_split_that_is_used(hub, tmp_path):
    hub.folders["llm-jp/Synth-JDoc"] = write_synthjdoc(tmp_path / "served")
    words = ("train", "model=qwen3vl", "data=synthjdoc", "model.size=tiny")
    result = run_process("jdococr", *words, "out=online", **hub.environment(tmp_path / "hf"))
    assert result.returncode == 0, result.stderr
    assert {name.split("-")[0] for name in hub.downloads} == {"train"}
    result = run_process("jdococr", *words, "out=offline", **hub.environment(tmp_path / "hf") | {"HF_HUB_OFFLINE": "1"})
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "offline/model/model.safetensors").exists()
