"""Every verb's folder, as the first release wrote it, opens and resumes with nothing done twice."""

import importlib
import os
import re
import shutil
import subprocess
from contextlib import chdir
from pathlib import Path

import pytest

from jdococr.cli.verbs import VERBS
from jdococr.runtime.files import read_log
from jdococr.runtime.resume import ResumeLog
from tests.crawl.test_run import Wiki
from tests.figures.samples import scan
from tests.figures.test_run import Thumbnail
from tests.pdfs import write_pdf
from tests.released import FIRST_RELEASE, run_released
from tests.samples import page_set, read_jsonl, saved_language_model, write_jsonl
from tests.servers import ModelServer, serving
from tests.synth.samples import SENTENCES, need_chromium, texts_file
from tests.test_corrections import FIXED, TEXTS

TINY, BRIEF = ("model=qwen3vl", "model.size=tiny"), "decode.max_new_tokens=4"
TRAIN = ("data.path=pages", "train.pages_per_step=2", "train.max_steps=4", "train.save_steps=1")
# These files cost time to make, so a resumed job must leave them alone.
WORK = (".png", ".jpg", ".txt", ".md", ".safetensors", ".ttf")
REBUILT = re.compile(r"leaderboard|README|wins|/pages/\d+/|^check|checkpoints/|full_page")
# The first release had every verb but this one.
RELEASED_VERBS = [verb for verb in VERBS if verb != "train_reader"]


def commands(server, wiki):
    """For each verb, its words, and the number of the write before which it is killed."""
    engine = ["engine=server", f"engine.url={server.url}"]
    language = ["model.path=language", "train.save_steps=1"]
    study = ["rules=rules", "refined=refined", "jmmlu=jmmlu", "tasks=jmmlu_sums", "seeds=1", "train.lora_rank=2"]
    figures = ["scans", "workers=1", "duplicates.model=sscd.pt", f"captions.url={server.url}"]
    cases = {
        "fonts": (["only=Kosugi,Kosugi Maru"], 2),
        "synth": (["t.jsonl", "preset=jssoda", "fonts=IPAexGothic", "pages=5", "splits.test=0.3", "parquet=true"], 7),
        "label": (["pdfs", "workers=1"], 7),
        "degrade": (["benchmark.path=pages", "strengths=0,2"], 6),
        "check": (["pages", *TINY], 1),
        "train": ([*TINY, *TRAIN], 10),
        "eval": (["benchmark.path=pages", *engine], 6),
        "experiment": ([*TINY, *TRAIN, "benchmark.path=other", BRIEF], 12),
        "score": (["eval/predictions.jsonl", "refs=pages"], 3),
        "report": (["eval", "score"], 3),
        "ocr": (["pdfs", *engine, "dpi=72"], 8),
        "corpus": (["pdfs", "workers=1"], 6),
        "crawl": (["会計", "depth=1", f"url={wiki.url}/w/api.php"], 6),
        "refiner": (["clean.jsonl", *language, "pairs=40", "test_pairs=1", "characters=30"], 9),
        "study": ([*language, *study], 16),
        "figures": (figures, 6),
        "finder": (["books.pages=3", "workers=1", "detector.steps=2", "detector.batch=2", "classifier.steps=0"], 3),
        "demo": (["steps=2"], 41),
    }
    assert cases.keys() == set(RELEASED_VERBS)
    return {verb: ([verb, *words], writes) for verb, (words, writes) in cases.items()}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    import torch

    need_chromium()
    folder = tmp_path_factory.mktemp("first")
    with (
        chdir(folder),
        serving(ModelServer()) as server,
        serving(Wiki()) as wiki,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setenv("JDOCOCR_CACHE", str(folder / "cache"))
        page_set(Path("pages"))
        write_jsonl(Path("other/metadata.jsonl"), [{"file_name": "../pages/p0.png", "text": "別"}])
        texts_file(Path("t.jsonl"))
        write_jsonl(Path("clean.jsonl"), [{"text": "\n\n".join([text] * 3)} for text in SENTENCES])
        saved_language_model()
        torch.jit.script(Thumbnail()).save("sscd.pt")
        Path("scans").mkdir()
        for name, photo in zip("abc", ("chelsea", "rocket", "rocket"), strict=True):
            write_pdf(f"pdfs/{name}.pdf", [name + text for text in TEXTS[:2]])
            scan(photo, scale=1.4 if name == "c" else 1).save(f"scans/{name}.jpg")
        for name in ("rules", "refined"):
            write_jsonl(Path(name, "corpus.jsonl"), [{"text": name + text} for text in TEXTS])
        Path("jmmlu").mkdir()
        Path("jmmlu/sums.csv").write_text("1+1は?,1,2,3,4,B\n2+2は?,1,2,3,4,D\n")
        run_released(cases := commands(server, wiki))
        for verb in cases:
            Path(verb).rename(f"{verb}.whole")
        for verb in ("eval", "score"):
            shutil.copytree(f"{verb}.whole", verb)
        yield folder, cases


@pytest.fixture
def resume(released, jdococr, monkeypatch):
    """Puts one of the release's folders in place, and returns a function that runs today's code on it."""
    folder, cases = released
    monkeypatch.chdir(folder)

    def restore(verb, state):
        shutil.rmtree(verb, ignore_errors=True)
        shutil.copytree(f"{verb}.{state}", verb)
        return lambda: jdococr(*cases[verb][0], f"out={verb}")

    return restore


def work_files(folder):
    files = (file for file in Path(folder).rglob("*") if file.suffix in WORK and not REBUILT.search(str(file)))
    return {file.relative_to(folder): file for file in files if "/." not in str(file)}


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*torch.jit")
@pytest.mark.parametrize("state", ["killed", "whole"])
@pytest.mark.parametrize("verb", RELEASED_VERBS)
def test_a_folder_resumes_with_nothing_done_twice(verb, state, resume, monkeypatch):
    run, added, add = resume(verb, state), [], ResumeLog.add
    times = {name: file.stat().st_mtime_ns for name, file in work_files(verb).items()}
    logs = {file: read_log(file) for file in Path(verb).rglob("*.jsonl")}
    monkeypatch.setattr(
        ResumeLog, "add", lambda log, *rows: added.extend((log.path, row) for row in rows) or add(log, *rows)
    )
    printed = run()
    for path, row in added:
        assert row not in logs.get(Path(os.path.relpath(path)), [])
        # The release kept neither of these logs. A killed run may have written one file that it had not logged.
        assert state == "killed" or path.name == ".written.jsonl" or verb == "degrade"
    now, whole = work_files(verb), work_files(f"{verb}.whole")
    assert sum(now[name].stat().st_mtime_ns != time for name, time in times.items()) <= (state == "killed")
    assert now.keys() == whole.keys()
    assert [
        name for name in now if name.suffix != ".safetensors" and now[name].read_bytes() != whole[name].read_bytes()
    ] == []
    for name in ("metadata.jsonl", "figures.jsonl", "corpus.jsonl", "articles.jsonl", "predictions.jsonl"):
        for file in Path(f"{verb}.whole").rglob(name):
            if verb not in ("experiment", "demo") or name != "predictions.jsonl":
                # A corpus names its sources without their folders, and has two more fields.
                added = {"scanned_pages": [], "unknown_characters": 0}
                expected = [
                    row | {"source": Path(row["source"]).name, **added} if verb == "corpus" else row
                    for row in read_jsonl(file)
                ]
                assert read_jsonl(verb / file.relative_to(f"{verb}.whole")) == expected
    for path, rows in logs.items():
        if path.name == "metrics.jsonl" and verb != "finder":
            # Each row has its step's speed, which would differ if the step were done again.
            assert read_log(path)[: len(rows) - (state == "killed")] == rows[: len(rows) - (state == "killed")]
    assert "Your edits" not in printed and "not replaced" not in printed
    if (verb, state) == ("train", "killed"):
        assert "Resuming after step" in printed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("verb", "name", "field"),
    [
        ("label", "metadata.jsonl", "text"),
        ("synth", "train/metadata.jsonl", "text"),
        ("degrade", "test/metadata.jsonl", "text"),
        ("figures", "figures.jsonl", "caption"),
    ],
)
def test_rows_that_were_edited_under_the_release_stay_so(verb, name, field, resume):
    run, path = resume(verb, "whole"), Path(verb, name)
    first, *others, _ = read_jsonl(path)
    write_jsonl(path, edited := [first | {field: FIXED}, *others])
    assert "1 rows corrected or added, 1 deleted" in run()
    assert read_jsonl(path) == edited


@pytest.mark.slow
@pytest.mark.parametrize(("verb", "suffix"), [("ocr", "txt"), ("corpus", "md")])
def test_files_that_were_corrected_under_the_release_stay_so(verb, suffix, resume):
    run, before = resume(verb, "whole"), Path("pdfs/a.pdf").read_bytes()
    Path(verb, f"a.{suffix}").write_text(FIXED)
    Path("pdfs/a.pdf").write_bytes(before + b"\n")
    try:
        run()
    finally:
        Path("pdfs/a.pdf").write_bytes(before)
    assert Path(verb, f"a.{suffix}").read_text() == FIXED


def test_every_python_name_in_the_releases_docs_is_defined_where_they_say():
    show = subprocess.run(
        ["git", "grep", "-h", "jdococr", FIRST_RELEASE, "--", "*.md"],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    if show.returncode:
        pytest.skip("needs the project's git history")
    names = re.findall(r"from (jdococr[\w.]+) import (\w+)", show.stdout)
    names += re.findall(r"`(jdococr\.[a-z]+(?:\.run)?)\.(\w+)`", show.stdout)
    names += [
        (f"jdococr.{verb}.run", verb)
        for verb in ("label", "check", "experiment", "degrade", "corpus", "crawl", "study", "figures")
    ]
    assert len(names) > 20
    for module, name in names:
        assert getattr(importlib.import_module(module), name).__module__ == module
    for verb in set(RELEASED_VERBS) - {"demo"}:
        assert getattr(
            importlib.import_module(f"jdococr.{verb}.settings"), f"{verb.title()}Config"
        ).__module__.endswith(f"{verb}.settings")
