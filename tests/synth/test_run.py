import json
import os
import shutil
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress

import datasets
import numpy as np
import psutil
import pytest
from PIL import Image

from tests.samples import command, picture, read_jsonl, run_process, write_jsonl
from tests.synth import audit
from tests.synth.samples import CLEAN_ONLY, IPA, SENTENCES, hashes, need_chromium, rows_of_text, texts_file

PAGES = ("pages=20", "fonts=IPAexGothic")


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """An undisturbed run with one worker, in a home and a working folder of its own."""
    need_chromium()
    folder = tmp_path_factory.mktemp("whole")
    texts = texts_file(folder / "texts.jsonl")
    for name in ("home", "tmp"):
        (folder / name).mkdir()
    environment = {key: value for key, value in os.environ.items() if not key.startswith(("XDG_", "JDOCOCR_CACHE"))}
    environment |= {"HOME": str(folder / "home"), "TMPDIR": str(folder / "tmp")}
    subprocess.run(
        command("jdococr", "synth", texts, *PAGES, "workers=1", "out=out"), cwd=folder, env=environment, check=True
    )
    return folder / "out"


def started(texts, out, pages_done):
    job = psutil.Popen(command("jdococr", "synth", texts, *PAGES, "workers=2", "out=out"), stderr=subprocess.PIPE)
    while len(list(out.glob("images/*.png"))) < pages_done:
        assert job.poll() is None
        time.sleep(0.02)
    return job


def test_a_page_set_has_the_papers_shape(whole):
    rows = read_jsonl(whole / "metadata.jsonl")
    assert Counter(row["noise_type"] for row in rows) == {0: 8, 1: 6, 2: 6}
    assert len({(row["is_vertical"], row["num_columns"]) for row in rows}) == 8
    assert sum(row["text"].startswith("第") and "の話\n\n" in row["text"] for row in rows) == 5
    assert any(row["num_figures"] for row in rows)
    for (row, geometry, pixels), source in zip(audit.pages_of(whole), rows_of_text() * 3, strict=False):
        assert row["document"] == source["id"]
        assert [part for part in row["text"].split("\n\n") if part in source["paragraphs"]] == source["paragraphs"]
        assert (geometry["height"], geometry["width"]) == pixels.shape
        assert not audit.outside(geometry, pixels)
        assert row["noise_type"] or audit.failures(row, geometry, pixels, {IPA.name: IPA.path})[0] == set()


def test_nothing_is_left_outside_out(whole):
    others = {path for path in whole.parent.rglob("*") if not path.is_relative_to(whole)}
    assert {str(path.relative_to(whole.parent)) for path in others} == {"texts.jsonl", "home", "tmp"}


def test_the_pages_train_unchanged_and_open_as_an_image_folder(whole, jdococr, tmp_path):
    jdococr(
        "train",
        "model=qwen3vl",
        "model.size=tiny",
        f"data.path={whole}",
        "train.max_steps=1",
        "train.pages_per_step=2",
        "out=run",
    )
    assert np.isfinite(read_jsonl(tmp_path / "run/metrics.jsonl")[0]["loss"])
    (table,) = datasets.load_dataset("imagefolder", data_dir=str(whole)).values()
    assert list(table["text"]) == [row["text"] for row in read_jsonl(whole / "metadata.jsonl")]


def test_a_kill_and_a_resume_with_other_workers_give_the_same_bytes(whole, texts, tmp_path):
    job = started(texts, tmp_path / "out", 5)
    family = job.children(recursive=True)
    job.kill()
    _, alive = psutil.wait_procs(family, timeout=10)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []
    assert not (tmp_path / "out/metadata.jsonl").exists()
    with (tmp_path / "out/.pages.jsonl").open("ab") as log:
        log.write(b'{"format": 1, "index": 1')
    assert run_process("jdococr", "synth", texts, *PAGES, "workers=3", "out=out").returncode == 0
    assert hashes(tmp_path / "out") == hashes(whole)
    assert len(read_jsonl(tmp_path / "out/.pages.jsonl")) == 20


@pytest.mark.parametrize("victim", ["--type=renderer", "--remote-debugging-pipe", "run-driver", "workers.local"])
def test_a_crashed_browser_driver_or_worker_costs_no_page(whole, texts, tmp_path, victim):
    job = started(texts, tmp_path / "out", 4)
    victims = [process for process in job.children(recursive=True) if victim in " ".join(process.cmdline())]
    assert victims
    for process in victims:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    assert job.wait(120) == 0
    assert hashes(tmp_path / "out") == hashes(whole)


def test_ctrl_c_stops_at_once_and_cleanly(texts, tmp_path):
    need_chromium()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job would hand on ignoring it
    job = started(texts, tmp_path / "out", 2)
    job.send_signal(signal.SIGINT)
    errors = job.communicate(timeout=30)[1].decode()
    assert job.returncode == 130
    assert "Traceback" not in errors


def test_a_local_ray_cluster_gives_the_same_bytes(whole, texts, tmp_path):
    done = run_process("jdococr", "synth", texts, *PAGES, "ray=local", "out=out")
    assert done.returncode == 0, done.stderr
    assert hashes(tmp_path / "out") == hashes(whole)


def test_a_set_grows_and_mends_but_never_mixes(whole, synth, refusal, texts, tmp_path):
    synth(texts, "pages=3", "out=out")
    (tmp_path / "out/images/000001.png").unlink()
    synth(texts, "pages=20", "out=out")
    assert hashes(tmp_path / "out") == hashes(whole)
    assert "seed was 0, now 1" in refusal("synth", texts, *PAGES, "seed=1", "out=out")
    assert "15 pages that these texts" in refusal("synth", texts, "fonts=IPAexGothic", "pages=5", "out=out")
    write_jsonl(texts, [{"text": "別の文章。"}])
    assert "20 pages that these texts" in refusal("synth", texts, *PAGES, "out=out")
    assert hashes(tmp_path / "out") == hashes(whole)


def test_a_bad_text_gets_a_row_and_is_made_once_it_is_mended(synth, refusal, tmp_path):
    (tmp_path / "t.jsonl").write_text('{"text": "甲。"}\n{"text": "乙。"\n{"text": "丙。"}\n')
    words = ("t.jsonl", "preset=jssoda", "out=out")
    assert refusal("synth", "fonts=IPAexGothic", *words).startswith("3 in, 2 done, 1 failed")
    assert [row["id"] for row in read_jsonl(tmp_path / "out/errors.jsonl")] == ["t.jsonl:2"]
    (tmp_path / "t.jsonl").write_text('{"text": "甲。"}\n{"text": "乙。"}\n{"text": "丙。"}\n')
    synth(*words)
    assert [row["text"] for row in read_jsonl(tmp_path / "out/metadata.jsonl")] == ["甲。", "丙。", "乙。"]
    assert not (tmp_path / "out/errors.jsonl").exists()


def test_jssoda_is_black_text_on_white_and_tesseract_reads_it(synth, tmp_path):
    write_jsonl(tmp_path / "t.jsonl", [{"title": "題", "paragraphs": [SENTENCES[n] * 2 for n in (0, 3, 4, 2)]}])
    synth("t.jsonl", "preset=jssoda", "preset.max_columns=1", "pages=4", "out=out")
    rows = read_jsonl(tmp_path / "out/metadata.jsonl")
    for row in rows:
        assert (row["noise_type"], row["num_figures"], "題" in row["text"]) == (0, 0, False)
        assert Image.open(tmp_path / "out" / row["file_name"]).getextrema() == (0, 255)
    if not shutil.which("tesseract"):
        pytest.skip("needs Tesseract with jpn and jpn_vert")
    edits, length = np.sum([audit.tesseract_errors(tmp_path / "out" / row["file_name"], row) for row in rows], axis=0)
    assert edits / length < 0.06


def test_the_users_pictures_and_captions_are_used(synth, texts, tmp_path):
    (tmp_path / "写真").mkdir()
    Image.new("RGB", (300, 200), "red").save(tmp_path / "写真/赤.PNG")
    (tmp_path / "写真/赤.txt").write_bytes("赤い<b>四角\r\n".encode("cp932"))
    exif = Image.Exif()
    exif[274] = 6
    Image.new("RGB", (300, 200), "blue").save(tmp_path / "写真/青.jpg", exif=exif)
    write_jsonl(tmp_path / "写真/metadata.jsonl", [{"file_name": "青.jpg", "caption": "青い四角"}])
    synth(texts, "figures=写真", *CLEAN_ONLY, "image_format=jpeg", "out=out")
    seen = set()
    for row, geometry, _ in audit.pages_of(tmp_path / "out"):
        captions = [part for part in row["text"].split("\n\n") if "四角" in part]
        for caption, (x0, y0, x1, y1) in zip(captions, (figure["bbox"] for figure in geometry["figures"]), strict=True):
            colour = Image.open(tmp_path / "out" / row["file_name"]).getpixel(((x0 + x1) // 2, (y0 + y1) // 2))
            seen.add((caption[-4:], int(np.argmax(colour)), round((x1 - x0) / (y1 - y0), 1)))
    assert seen == {("b>四角", 0, 1.5), ("青い四角", 2, 0.7)}


def test_splits_parquet_and_exclusions_agree(synth, refusal, texts, tmp_path):
    words = (texts, *CLEAN_ONLY, "pages=16", "splits.test=0.25", "out=out")
    synth(*words, "parquet=true")
    (tmp_path / "strike.txt").write_bytes("# 除く\r\n3\r\nimages\\000005.PNG\r\n".encode("cp932"))
    synth(*words, "exclude=strike.txt")
    assert "2 pages are left out" in synth(*words)
    rows = {split: read_jsonl(tmp_path / "out" / split / "metadata.jsonl") for split in ("train", "test")}
    assert sorted(int(row["id"]) for split in rows.values() for row in split) == [0, 1, 2, 4, *range(6, 16)]
    assert not {row["document"] for row in rows["train"]} & {row["document"] for row in rows["test"]}
    for tables in (datasets.load_dataset("out/parquet"), datasets.load_dataset("imagefolder", data_dir="out")):
        assert {split: list(table["id"]) for split, table in tables.items()} == {
            s: [r["id"] for r in rows[s]] for s in rows
        }
        assert tables["test"][0]["image"].size == Image.open(tmp_path / "out/test" / rows["test"][0]["file_name"]).size
    assert datasets.load_dataset("out/parquet")["test"].features["noise_type"].dtype == "int32"
    (tmp_path / "strike.txt").write_text("16\n")
    assert "strike.txt:1: '16'" in refusal("synth", "fonts=IPAexGothic", *words, "exclude=strike.txt")


def test_the_contact_sheet_shows_labels_as_text_and_saves_the_list(synth, browser, tmp_path):
    text = "</script><img src=x onerror=document.title=1>"
    write_jsonl(tmp_path / "t.jsonl", [{"text": text, "id": text}, {"text": "二。"}])
    synth("t.jsonl", "preset=jssoda", "out=out")
    page = browser._browser.new_page()
    page.goto((tmp_path / "out/index.html").as_uri())
    page.locator("main input").nth(1).check()
    page.wait_for_function("[...document.images].every(image => image.naturalWidth)")
    assert page.locator("main details p").all_text_contents() == [text, "二。"]
    assert page.title() == "jdococr contact sheet"
    with page.expect_download() as download:
        page.click("#save")
    synth("t.jsonl", "preset=jssoda", f"exclude={download.value.path()}", "out=out")
    assert [row["id"] for row in read_jsonl(tmp_path / "out/metadata.jsonl")] == ["000000"]
    page.reload()
    assert page.locator("main input").nth(1).is_checked()


def test_each_source_and_preset_gets_a_folder_of_its_own(synth, tmp_path):
    for name in ("a/t.txt", "b/t.txt"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(name)
    synth("a/t.txt", "preset=jssoda")
    synth("b/t.txt", "-m", "preset=jssoda,no_images_no_captions", *CLEAN_ONLY)
    assert sorted(json.loads(file.read_text())["text"] for file in tmp_path.glob("runs/*/metadata.jsonl")) == [
        "a/t.txt",
        "b/t.txt",
        "b/t.txt",
    ]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ((), "no texts were named"),
        (("gone.jsonl",), "gone.jsonl: there is no such"),
        (("scan.png",), "texts are .txt"),
        (("texts.jsonl", "preset=jsoda"), "did you mean preset=jssoda"),
        (("texts.jsonl", "chromium=/nowhere"), "apt install chromium"),
        (("texts.jsonl", "chromium=false", "fonts=IPAexGothic"), "did not start"),
        (("texts.jsonl", "fonts=IPAexGothik"), "did you mean IPAexGothic"),
        (("texts.jsonl", "figures=gone"), "gone: there is no such folder"),
        (("nouns=texts.jsonl",), "needs a model"),
        (("texts.jsonl", "models.painter.url=http://127.0.0.1:1"), "need a vision model to judge"),
        (("texts.jsonl", "models.url=http://me:secret@127.0.0.1/v1"), "holds a password"),
        (("texts.jsonl", "preset.scan_share=0.8"), "more than 1"),
    ],
)
def test_refusals(refusal, texts, tmp_path, words, said):
    picture(9, 9).save(tmp_path / "scan.png")
    assert said in refusal("synth", *words)
