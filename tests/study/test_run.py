import json

import pytest
import yaml

from jdococr.cli.keys import choices_of
from jdococr.runtime.bundled import TASKS
from jdococr.study import run
from jdococr.study.run import CONDITIONS, wins_table
from jdococr.study.settings import PAPER_TASKS
from tests.samples import read_jsonl, saved_language_model, write_jsonl

pytest.importorskip("lm_eval")


@pytest.mark.parametrize("recipe", choices_of("recipe", "study"))
def test_every_recipe_has_the_papers_settings(recipe, jdococr):
    config = yaml.safe_load(jdococr("study", f"recipe={recipe}", "--cfg", "job"))
    assert config["model"]["path"] and config["tasks"] == PAPER_TASKS
    assert (config["train"]["lora_rank"], config["train"]["epochs"], config["seeds"]) == (128, 4, 5)


def test_wins_are_counted_on_the_means():
    means = {"a": (0.2, 0.3, 0.4), "b": (0.5, 0.4, 0.4), "c": (0.3, 0.1, 0.3)}
    rows = [
        {"model": "m", "task": task, "condition": condition, "accuracy": accuracy + noise}
        for task, accuracies in means.items()
        for condition, accuracy in zip(CONDITIONS, accuracies, strict=True)
        for noise in (-0.01, 0.01)
    ]
    assert "| rules only | 2 | 1 | 0 |\n| pretrained | 1 | 1 | 1 |" in wins_table(rows)


def test_all_five_tasks_from_a_corpus_to_the_table(jdococr, refusal, tmp_path, monkeypatch):
    for name in ("rules", "refined"):
        write_jsonl(
            tmp_path / name / "corpus.jsonl", [{"text": f"{name}の本文。" * 9}, {"text": "写し", "duplicate": "exact"}]
        )
    (tmp_path / "JMMLU").mkdir()
    (tmp_path / "JMMLU/professional_accounting.csv").write_text(
        "問一, 1.0,None,三,四,B\r\n\r\n問二,一,二,三,四,d\r\n", encoding="utf-8-sig"
    )
    choices = [{"id": n, "text": f"案{n}"} for n in range(3)]
    question = {"question": "問", "context": "", "choices": choices, "answer": 2}
    for name in ("cma_basics", "fp2"):
        write_jsonl(tmp_path / "fin" / name / "data.json", [{"data": [question]}])
    # A local folder with the name of the hub's data set is used instead of the hub.
    reports, configs = [dict.fromkeys(("summary", "bs", "pl", "cf"), "{}") | {"label": n} for n in (0, 1)], []
    for name in ("earnings_forecast", "fraud_detection"):
        write_jsonl(tmp_path / f"SakanaAI/EDINET-Bench/{name}.jsonl", reports)
        configs.append({"config_name": name, "data_files": [{"split": "test", "path": f"{name}.jsonl"}]})
    (tmp_path / "SakanaAI/EDINET-Bench/README.md").write_text(f"---\n{yaml.safe_dump({'configs': configs})}---\n")
    base = saved_language_model(chat=False)
    words = ("study", f"model.path={base}", "rules=rules", "refined=refined", "seeds=1", "train.lora_rank=2", "out=s")
    assert "set jmmlu=" in refusal(*words)
    table = jdococr(*words, "jmmlu=JMMLU", "fin_harness=fin")
    assert all(f"| language | {task} |" in table for task in PAPER_TASKS)
    (folder,) = tmp_path.glob("s/language-*")
    assert [
        (row["choices"][:2], row["answer"]) for row in read_jsonl(folder / "tasks/jmmlu_professional_accounting.jsonl")
    ] == [(["1.0", "None"], 1), (["一", "二"], 3)]
    assert len(json.loads((folder / "results.json").read_text())["rows"]) == 15 == 3 * len(list(TASKS.iterdir()))
    assert "写し" not in (folder / "texts/rules_only.jsonl").read_text()
    assert not list(folder.glob("train/*/model"))
    monkeypatch.setattr(run, "train", lambda *_: pytest.fail("it trained again"))
    assert (tmp_path / "s/wins.md").read_text() in jdococr(*words, "jmmlu=JMMLU", "fin_harness=fin")
