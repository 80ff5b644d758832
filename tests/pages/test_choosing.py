"""Which of the user's files a job takes."""

import os
from pathlib import Path

import pytest

from jdococr.errors import UserError
from jdococr.pages.folders import Folder
from jdococr.pages.inputs import find_files
from jdococr.pages.sets import PageSetSettings, open_page_set
from jdococr.pages.splits import hold_out
from tests.figures.samples import scan
from tests.pdfs import write_pdf
from tests.samples import page_set, picture, read_jsonl, write_jsonl, write_synthjdoc
from tests.synth.samples import need_chromium, texts_file
from tests.test_corrections import TEXTS, server  # noqa: F401

TRAIN = ("train", "model=qwen3vl", "model.size=tiny", "train.max_steps=1")


def write_set(form, names):
    """Pages under `set/`. `listed` has a listing in each folder, and `one listing` has one at the top."""
    for number, name in enumerate(names):
        (path := Path("set", f"{name}.png")).parent.mkdir(parents=True, exist_ok=True)
        picture(64, 64, number).save(path)
        listing = path.parent if form == "listed" else Path("set")
        if form == "paired" or (form == "mixed" and "/" not in name):
            path.with_suffix(".txt").write_text(name)
        else:
            listing = (path.parent if form == "mixed" else listing) / "metadata.jsonl"
            row = {"file_name": str(path.relative_to(listing.parent)), "text": name}
            write_jsonl(listing, [*(read_jsonl(listing) if listing.exists() else []), row])


def texts(usual, path="set", **settings):
    return [page.text for page in open_page_set(PageSetSettings(path=path, **settings), usual).pages]


FORMS = ["paired", "listed", "one listing", "mixed"]


@pytest.mark.parametrize("form", FORMS)
def test_training_takes_the_pages_at_the_top_and_never_those_in_test(form):
    write_set(form, [*"abcdefgh", "test/i", "test/j"])
    assert texts("train") == [*"abcdefgh"]
    assert texts("test") == texts("train", split="test") == ["test/i", "test/j"]


@pytest.mark.parametrize("form", FORMS[:3])
@pytest.mark.parametrize(("only", "usual", "key"), [("test", "train", "data"), ("train", "test", "benchmark")])
def test_the_wrong_split_is_used_only_when_it_is_named(form, only, usual, key):
    write_set(form, [f"{only}/a"])
    with pytest.raises(UserError, match=f"{key}.split={only}"):
        texts(usual)
    assert texts(usual, split=only) == [f"{only}/a"]
    if form != "one listing":
        assert texts(usual, f"set/{only}") == texts(usual, f"set/{only}", split=only) == [f"{only}/a"]


def test_parquet_of_the_wrong_split_is_refused_too():
    write_synthjdoc(Path("set"), splits=("test",))
    with pytest.raises(UserError, match=r"data\.split=test"):
        texts("train")


@pytest.mark.parametrize("form", FORMS[:2])
def test_a_set_with_no_splits_has_no_test_split(form):
    write_set(form, "ab")
    with pytest.raises(UserError, match="has no splits"):
        texts("test", split="test")
    assert texts("test") == texts("train", split="train") == ["a", "b"]


def test_train_and_eval_say_which_pages_they_use_even_when_nothing_is_left_to_do(jdococr, refusal, server):  # noqa: F811
    write_set("paired", ["train/a", "train/b", "test/c"])
    page_set(Path("plain"), 4)
    for _ in range(2):
        assert "2 pages of set (the train split)" in jdococr(*TRAIN, "data.path=set")
        assert "1 pages of set (the test split)" in jdococr("eval", "benchmark.path=set", *server.words)
    assert "4 pages of plain (no split)" in jdococr(*TRAIN, "data.path=plain", "train.dry_run=true")
    assert "has no splits" in refusal("eval", "benchmark.path=plain", "benchmark.split=test", *server.words)


@pytest.mark.parametrize("form", FORMS[:2])
@pytest.mark.parametrize("out", ["set/worn", "set"])
def test_degraded_copies_inside_a_set_are_not_the_set(form, out, jdococr):
    write_set(form, "ab")
    jdococr("degrade", "benchmark.path=set", "strengths=0,1", f"out={out}")
    assert texts("test") == ["a", "b"]
    assert texts("test", f"{out}/test") == ["a", "a", "b", "b"]


def test_a_generated_set_is_not_displaced_by_pictures_that_are_kept_in_it():
    write_set("mixed", ["logo", "train/a", "test/b"])
    Path("set/config.yaml").write_text("format: 1\nverb: synth\n")
    assert (texts("train"), texts("test")) == (["train/a"], ["test/b"])


def test_our_outputs_are_not_inputs_unless_they_are_named(jdococr, server):  # noqa: F811
    need_chromium()
    texts_file(Path("tx/t.jsonl"), 2)
    for _ in range(2):
        jdococr("synth", "tx", "out=tx/pages", "preset=jssoda", "fonts=IPAexGothic", "workers=1")
    assert len(read_jsonl(Path("tx/pages/metadata.jsonl"))) == 2
    write_pdf("sc/b.pdf", TEXTS[:1])
    scan("chelsea").save("sc/a.png")
    jdococr("figures", "sc", "out=sc/figs", "workers=1", "duplicates.enabled=false")
    jdococr("label", "sc", "out=sc", "workers=1")
    jdococr("ocr", "sc", *server.words, "out=texts")
    assert [row["id"] for row in read_jsonl(Path("texts/predictions.jsonl"))] == ["a", "b/1"]
    assert [file.name for file in find_files(["sc/figs"])] == ["a-1.jpg"]


def test_a_folder_that_ocr_wrote_into_still_gives_its_pdfs_to_the_corpus(jdococr, server):  # noqa: F811
    write_pdf("proj/pdfs/本.pdf", TEXTS[:1])
    write_pdf("proj/scans/走査.pdf", TEXTS[1:2])
    Path("proj/メモ.txt").write_text("自分の文章。")
    jdococr("ocr", "proj/scans", *server.words, "out=proj")
    jdococr("corpus", "proj", "proj/pdfs", "out=corpus", "workers=1")
    rows = read_jsonl(Path("corpus/corpus.jsonl"))
    assert {row["id"]: row["source"] for row in rows} == {
        "本": "本.pdf",
        "走査": "proj/predictions.jsonl",
        "メモ": "メモ.txt",
    }
    assert str(Path.cwd()) not in Path("corpus/corpus.jsonl").read_text()


@pytest.mark.parametrize("verb", ["corpus", "label"])
def test_scans_and_unreadable_folders_beside_a_pdf_are_counted(verb, jdococr, refusal, caplog, monkeypatch):
    for name in ("a", "locked/b"):
        write_pdf(f"in/{name}.pdf", TEXTS[:1])
    for number in range(5):
        picture(9, 9).save(f"in/{number}.jpg")
    jdococr(verb, "in", "out=out", "workers=1")
    assert ("in: 5 files are not read, because they are not PDFs" in caplog.text) == (verb == "label")

    def locked(function):
        def call(path, *others, **named):
            if "locked" in str(path) and (function.__name__ == "scandir" or str(path).endswith(".pdf")):
                raise PermissionError(13, "Permission denied")
            return function(path, *others, **named)

        return call

    for name in ("scandir", "lstat"):
        monkeypatch.setattr(os, name, locked(getattr(os, name)))
    said = refusal(verb, "in", "out=out", "workers=1", "prune=true")
    assert "1 failed" in said and "locked: this folder cannot be read" in said
    assert len(read_jsonl(Path("out/corpus.jsonl" if verb == "corpus" else "out/metadata.jsonl"))) == (
        7 if verb == "corpus" else 2
    )


def test_links_never_make_a_page_twice():
    for name in ("scans/z/p.png", "elsewhere/q.png", "outside.png"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    for link, target in {
        "all": ".",
        "a": "z",
        "z/up": "..",
        "parent": "..",
        "more": "../elsewhere",
        "z/too": "../more",
    }.items():
        Path("scans", link).symlink_to(target)
    assert list(map(str, Folder(Path("scans")).names)) == ["more/q.png", "z/p.png"]


@pytest.mark.parametrize("form", FORMS[:3])
def test_validation_holds_out_whole_folders_of_scans(form):
    write_set(form, [f"本{book}/{book}-{page}" for book in range(5) for page in range(4)])
    pages = open_page_set(PageSetSettings(path="set"), "train", with_metadata=True).pages
    kept, held = ({page.text[:2] for page in part} for part in hold_out(pages, 0.2, "set"))
    assert (len(kept), len(held)) == (4, 1)


def test_a_failed_prediction_is_no_reference(jdococr, caplog):
    rows = [{"id": "a", "pred": "本文", "finish": "stop"}, {"id": "b", "pred": "", "finish": "error"}]
    write_jsonl(Path("theirs/predictions.jsonl"), rows)
    write_jsonl(Path("ours.jsonl"), [{"id": "a", "pred": "本文"}, {"id": "b", "pred": "七文字の文章だ"}])
    printed = jdococr("score", "ours.jsonl", "refs=theirs/predictions.jsonl")
    assert "CER 0.00" in printed and "partial: 1 of 2 pages" in printed
    assert "1 pages are left out, because they failed there: b" in caplog.text


def test_a_damaged_image_costs_eval_one_row(pages, jdococr, refusal, server):  # noqa: F811
    whole = (pages / "p1.png").read_bytes()
    (pages / "p1.png").write_bytes(whole[:900])
    words = ("eval", "benchmark.path=pages", *server.words, "out=run")
    assert refusal(*words).startswith("6 in, 5 done, 1 failed")
    rows = read_jsonl(Path("run/predictions.jsonl"))
    assert [row["finish"] for row in rows] == ["stop", "error", *["stop"] * 4] and "p1.png" in rows[1]["error"]
    (pages / "p1.png").write_bytes(whole)
    assert "missing" not in jdococr(*words)
    assert len(server.requests) == 6


@pytest.mark.parametrize("name", [os.fsdecode("表紙/資料の表".encode("cp932")), "a\\b/c\\d", "長/" + "x" * 251])
def test_odd_names_go_through_every_verb(name, jdococr, server):  # noqa: F811
    write_pdf(f"pdfs/{name}.pdf", TEXTS[:1])
    Path("scans", name).parent.mkdir(parents=True)
    scan("chelsea").save(f"scans/{name}.png")
    jdococr("label", "pdfs", "out=set", "workers=1")
    assert "1 pages" in jdococr("eval", "benchmark.path=set", *server.words)
    jdococr("figures", "scans", "out=figures", "workers=1", "duplicates.enabled=false", "parquet=true")
    jdococr("ocr", "scans", *server.words, "out=texts")
    jdococr("corpus", "pdfs", "texts", "out=corpus", "workers=1")
    (figure,) = read_jsonl(Path("figures/figures.jsonl"))
    assert Path("figures", figure["crop"]).exists() and len(read_jsonl(Path("corpus/corpus.jsonl"))) == 2
    if "\udc95" in name:
        assert (figure["page"], figure["book"], read_jsonl(Path("set/metadata.jsonl"))[0]["id"]) == (
            "資料の表",
            "表紙",
            "資料の表/1",
        )


def test_a_listing_finds_images_whose_names_are_in_shift_jis():
    Path("set").mkdir()
    picture(9, 9).save(os.fsdecode("set/表.png".encode("cp932")))
    write_jsonl(Path("set/metadata.jsonl"), [{"file_name": "表.png", "text": "本文"}])
    (page,) = open_page_set(PageSetSettings(path="set"), "train").pages
    assert (page.id, page.image.exists()) == ("表", True)
