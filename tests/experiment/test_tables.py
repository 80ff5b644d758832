"""Every recipe at a tiny size, from its pages to the leaderboard."""

import csv
import shutil

import numpy as np
import pytest
import yaml
from PIL import Image

from jdococr.cli.keys import choices_of
from jdococr.eval import run as eval_run
from jdococr.inference import local
from jdococr.runtime.bundled import CONF, PUBLISHED, RECIPES
from jdococr.train import trainer
from tests.samples import page_set, picture, read_jsonl, write_jsonl, write_synthjdoc
from tests.servers import Gemini, serving
from tests.synth.samples import need_chromium, texts_file

SMALL = ("model.size=tiny", "benchmark.path=bench", "decode.max_new_tokens=24", "train.max_steps=1", "out=exp")


@pytest.fixture(autouse=True)
def inputs(tmp_path):
    """Write local folders with the names of hub data sets, which are then used instead of the hub."""
    for name in ("JSSODa", "Synth-JDoc"):
        write_synthjdoc(tmp_path / "llm-jp" / name)
    write_jsonl(tmp_path / "bench/metadata.jsonl", [{"file_name": "a.png", "text": "試験の頁"}])
    picture(64, 96, 77).save(tmp_path / "bench/a.png")


@pytest.fixture
def gemini(monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", "key")
    with serving(Gemini()) as server:
        yield server


def rows_of(table):
    config = yaml.safe_load((CONF / "table" / f"{table}.yaml").read_text())
    return [name.strip() for name in config["hydra"]["sweeper"]["params"]["recipe"].split(",")]


def grid(title, tmp_path):
    text = (tmp_path / "exp/leaderboard/leaderboard.md").read_text()
    lines = text.partition(f"# {title}\n")[2].split("\n#")[0].splitlines()
    heads, _, *rows = ([cell.strip() for cell in line.strip("|").split("|")] for line in lines if line.startswith("|"))
    return heads[1:], {row[0]: row[1:] for row in rows}


def test_the_tables_hold_every_recipe_and_every_published_row():
    assert {name for table in choices_of("table", "experiment") for name in rows_of(table)} == set(
        choices_of("recipe", "experiment")
    )
    papers = [name for name in rows_of("main") + rows_of("ablations") if not name.endswith("control")]
    assert len(set(papers)) == len(list(csv.DictReader(PUBLISHED.open()))) == 26
    assert all(yaml.safe_load(file.read_text()).keys() == {"defaults"} for file in RECIPES.glob("paper/*"))


def test_a_sweep_goes_to_the_papers_layout_and_does_nothing_twice(jdococr, tmp_path, monkeypatch):
    recipes = ",".join(f"paper/{model}_{data}" for model in ("qwen3vl", "gemma3") for data in ("untuned", "synthjdoc"))
    jdococr("experiment", "-m", f"recipe={recipes}", *SMALL)
    heads, rows = grid("By model and training data", tmp_path)
    assert (heads, list(rows)) == (["untuned", "Synth-JDoc"], ["gemma3-tiny", "qwen3vl-tiny"])
    assert all(cell.count("/") == 3 for cells in rows.values() for cell in cells)
    assert not list(tmp_path.glob("exp/train/*/checkpoints"))
    for module in (trainer, local):
        monkeypatch.setattr(module, "load_model", lambda *_: pytest.fail("a finished stage ran again"))
    jdococr("experiment", "-m", f"recipe={recipes}", *SMALL)
    assert grid("By model and training data", tmp_path) == (heads, rows)


def test_our_candidates_share_the_papers_rows(jdococr, tmp_path, monkeypatch):
    # A model with random weights may not loop, so every page is marked as looped.
    mine = eval_run.write_pairs
    looping = {"looped": True, "pred": "ほげ" * 20}
    monkeypatch.setattr(
        eval_run, "write_pairs", lambda path, pages, rows: mine(path, [p | looping for p in pages], rows)
    )
    jdococr("experiment", "table=better", *SMALL)
    jobs = [yaml.safe_load(file.read_text()) for file in tmp_path.glob("exp/train/*/config.yaml")]
    assert len(jobs) == len(list(tmp_path.glob("exp/eval/*"))) == 7
    (tuned,) = (job for job in jobs if job["preference"]["contents"])
    assert (tuned["model"]["trained_on"], tuned["train"]["lr"]) == (["synthjdoc"], 2e-6)
    assert {row["id"][:5] for row in read_jsonl(next(tmp_path.glob("exp/mining/*/pairs.jsonl")))} == {"train"}


@pytest.mark.slow
@pytest.mark.exhaustive
def test_both_of_the_papers_tables(jdococr, capsys, gemini, tmp_path):
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    texts = [{"paragraphs": [f"第{n}の文書の段落{m}である。" * 2 for m in range(6)]} for n in range(4)]
    write_jsonl(tmp_path / "texts.jsonl", texts)
    words = (*SMALL, "synth.paths=texts.jsonl", "synth.pages=4", "synth.workers=1", "synth.preset.max_columns=1")
    words += (f"synth.gemini.url={gemini.url}", "synth.preset.scan_share=0", "synth.preset.augraphy_share=0")
    with pytest.raises(SystemExit):
        jdococr("experiment", "table=main", *words)
    assert "error: this takes 4 paid requests" in capsys.readouterr().err
    assert not gemini.requests
    assert grid("By model and training data", tmp_path)[0] == ["untuned", "JSSODa", "Synth-JDoc"]
    jdococr("experiment", "table=main", *words, "confirm=true")
    assert len(gemini.requests) == 4
    jdococr("experiment", "table=ablations", *words)
    for title, shape in (("By model and training data", (4, 5)), ("Ablations", (4, 2))):
        heads, rows = grid(title, tmp_path)
        assert (len(heads), len(rows)) == shape
        assert all(cell for cells in rows.values() for cell in cells)
    control, masked = (sorted(tmp_path.glob(f"exp/pages/texts-{name}-*/**/*.png")) for name in ("control", "no_images"))
    changed = [
        np.mean(np.asarray(Image.open(a)) != np.asarray(Image.open(b))) for a, b in zip(control, masked, strict=True)
    ]
    assert 0 < max(changed) < 0.6


def test_real_pages_are_made_once_and_mixed(jdococr, tmp_path):
    need_chromium()
    words = (f"synth.paths={texts_file(tmp_path / 'texts.jsonl')}", "synth.pages=4", "synth.workers=1")
    jdococr("experiment", "table=data", *SMALL, *words)
    assert len(list(tmp_path.glob("exp/eval/*"))) == 4
    (made,) = tmp_path.glob("exp/pages/*real*")
    assert all(row["kind"] for row in read_jsonl(made / "metadata.jsonl"))


def test_mistakes_are_found_before_any_training(refusal, tmp_path):
    assert "set benchmark.path=" in refusal("experiment", "recipe=paper/qwen3vl_jssoda", "model.size=tiny")
    page_set(tmp_path / "mine")
    assert "benchmark pages are also trained" in refusal("experiment", *SMALL, "data.path=mine", "benchmark.path=mine")
    for name in ("paper/qwen3vl_untuned", "paper/qwen3vl_no_images", "better/qwen3vl_dpo"):
        assert "give it to jdococr experiment" in refusal("train", f"recipe={name}", "model.size=tiny")
    assert not (tmp_path / "exp").exists()


def test_a_dry_run_writes_no_job(jdococr, tmp_path):
    recipes = "recipe=paper/gemma3_untuned,paper/gemma3_nanobanana,better/qwen3vl_dpo"
    printed = jdococr("experiment", "-m", recipes, *SMALL, "train.dry_run=true")
    assert (printed.count("Time:"), printed.count("yet to be made"), printed.count("only scored")) == (1, 1, 1)
    assert [path.name for path in (tmp_path / "exp").iterdir()] == [".sweep"]


@pytest.mark.parametrize("data", ["data=real", "recipe=better/qwen3vl_real"])
def test_a_typed_key_wins_over_the_preset(data, pages, jdococr, monkeypatch):
    presets = []
    monkeypatch.setattr("jdococr.experiment.run.synthesise", lambda config: presets.append(config.preset) or 1 / 0)
    with pytest.raises(ZeroDivisionError):
        jdococr("experiment", data, "benchmark.path=pages", "synth.preset.copy_share=0", "synth.preset.scan_share=0.5")
    assert (presets[0].real, presets[0].scan_share, presets[0].augraphy_share) == (True, 0.5, 0.05)
    assert presets[0].copy_share == 0
