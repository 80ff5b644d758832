"""What a person corrected is theirs, and an input that is renamed or absent keeps its results, in every verb."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.crawl.test_run import Wiki
from tests.figures.samples import scan
from tests.ocr.test_run import image_of, save
from tests.pdfs import write_pdf
from tests.samples import picture, read_jsonl, write_jsonl
from tests.servers import serving
from tests.synth.samples import need_chromium, texts_file

TEXTS = [
    "縦書きの文書を上から下へ読んでいく。",
    "横書きの文書は左から右へ読んでいく。",
    "三つめの頁にも同じように文字がある。",
]
FIXED = "人が直した文章。"
# Where each verb lists its results, and the field that a person would correct.
LISTINGS = {
    "label": ("metadata.jsonl", "text"),
    "synth": ("metadata.jsonl", "text"),
    "degrade": ("test/metadata.jsonl", "text"),
    "figures": ("figures.jsonl", "class"),
    "corpus": ("corpus.jsonl", "text"),
    "ocr": ("predictions.jsonl", "pred"),
}
# The ways in which editors save a file.
SAVED = {
    "plain": lambda text: text.encode(),
    "notepad": lambda text: text.rstrip("\n").replace("\n", "\r\n").encode("utf-8-sig"),
    "shift_jis": lambda text: text.encode("cp932"),
}


@pytest.fixture
def server(model_server):
    """It reads an image as its width."""
    model_server.say = lambda prompt, body: f"幅は{image_of(body).width}です。"
    model_server.words = ("engine=server", f"engine.url={model_server.url}")
    return model_server


@pytest.fixture
def run(jdococr, server):
    """Runs a verb from `in/` into `out/`, and makes three pages for it first."""

    def run(verb, *more):
        if not Path("in").exists():
            make_inputs(verb)
        words = {
            "ocr": ("in", *server.words, "dpi=72"),
            "figures": ("in", "workers=1", "duplicates.enabled=false"),
            "synth": ("in/t.jsonl", "preset=jssoda", "fonts=IPAexGothic", "workers=1", "pages=3"),
            "degrade": ("benchmark.path=in", "strengths=1"),
            "eval": ("benchmark.path=in", *server.words),
        }.get(verb, ("in", "workers=1"))
        return jdococr(verb, *words, "out=out", *more)

    return run


def make_inputs(verb):
    Path("in").mkdir()
    if verb == "synth":
        need_chromium()
        texts_file(Path("in/t.jsonl"))
    elif verb in ("degrade", "eval"):
        write_jsonl(Path("in/metadata.jsonl"), [{"file_name": f"p{n}.png", "text": t} for n, t in enumerate(TEXTS)])
        for number in range(3):
            picture(60 + number, 80).save(f"in/p{number}.png")
    elif verb == "figures":
        for name, photo in zip("abc", ("chelsea", "coffee", "rocket"), strict=True):
            scan(photo).save(f"in/{name}.pdf", resolution=100)
    else:
        for name, text in zip("abc", TEXTS, strict=True):
            write_pdf(f"in/{name}.pdf", [text])


def listed(verb):
    return read_jsonl(Path("out", LISTINGS[verb][0]))


def save_again(pdf):
    with Path(pdf).open("ab") as file:
        file.write(b"\n")


def images():
    return {file: file.stat().st_mtime_ns for file in Path("out").rglob("*") if file.suffix in (".png", ".jpg")}


@pytest.mark.parametrize("saved", SAVED)
def test_every_later_command_reads_a_corrected_text(run, jdococr, saved):
    run("ocr")
    Path("out/a.txt").write_bytes(SAVED[saved](f"{FIXED}\n"))
    jdococr("corpus", "out", "out=corpus", "workers=1")
    assert [row["text"] for row in read_jsonl(Path("corpus/corpus.jsonl"))] == [f"{FIXED}\n", *["幅は144です。\n"] * 2]
    write_jsonl(Path("truth.jsonl"), [{"id": "a/1", "text": FIXED, "pred": FIXED}])
    assert "CER 0.00" in jdococr("score", "out", "refs=truth.jsonl")
    assert "CER 0.00" not in jdococr("score", "out/predictions.jsonl", "refs=truth.jsonl", "out=uncorrected")
    jdococr("score", "truth.jsonl", "refs=out/predictions.jsonl", "out=against")
    assert read_jsonl(Path("against/page_scores.jsonl"))[0]["cer"] == 0


def test_a_correction_made_after_the_corpus_reaches_it_and_the_captions(run, jdococr, server):
    make_inputs("figures")
    run("ocr")
    jdococr("corpus", "out", "out=corpus", "workers=1")
    Path("out/a.txt").write_text(FIXED)
    jdococr("corpus", "out", "out=corpus", "workers=1")
    assert Path("corpus/a.md").read_text() == f"{FIXED}\n"
    server.say = lambda prompt, body: "直した" if FIXED in prompt else "元の"
    words = ("workers=1", "duplicates.enabled=false", "texts=out", f"captions.url={server.url}", "out=figures")
    jdococr("figures", "in", *words)
    first, *_, last = read_jsonl(Path("figures/figures.jsonl"))
    assert (first["caption"]["text"], last["caption"]["text"]) == ("直した", "元の")


def test_a_text_that_lost_its_page_breaks_is_never_scored_against_the_wrong_pages(run, jdococr, refusal):
    write_pdf("in/book.pdf", TEXTS)
    run("ocr")
    Path("out/book.txt").write_text(FIXED)
    assert "book.txt: this has 1 pages and its document has 3" in refusal("score", "out", "refs=out/predictions.jsonl")
    jdococr("corpus", "out", "out=corpus", "workers=1")
    assert Path("corpus/book.md").read_text() == f"{FIXED}\n"


@pytest.mark.parametrize(
    ("verb", "saved"),
    [*(("label", saved) for saved in SAVED), *((verb, "plain") for verb in ("synth", "degrade", "figures"))],
)
def test_corrected_and_deleted_rows_stay_so(run, verb, saved):
    run(verb)
    (name, field), (first, second, third) = LISTINGS[verb], listed(verb)
    edited = [first | {field: FIXED}, third]
    path = Path("out", name)
    path.write_bytes(SAVED[saved]("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in edited)))
    (path.parent / second.get("file_name", second.get("crop"))).unlink()
    before = images()
    for _ in range(2):
        assert "1 rows corrected or added, 1 deleted" in run(verb)
        assert listed(verb) == edited
    assert images() == before


def test_synth_keeps_edits_as_it_grows_and_carries_them_into_its_other_files(run):
    import pyarrow.parquet

    run("synth", "parquet=true")
    first, _, third = listed("synth")
    write_jsonl(Path("out/metadata.jsonl"), [first | {"text": FIXED}, third])
    Path("out/parquet/LICENSE").write_text("CC BY")
    Path("out/parquet/README.md").write_text("私のカード")
    Path("strike.txt").write_text("0\n")
    run("synth", "exclude=strike.txt")
    assert listed("synth") == [third]
    Path("strike.txt").write_text("2\n")
    run("synth", "exclude=strike.txt", "pages=4")
    table = pyarrow.parquet.read_table(*Path("out/parquet").glob("*.parquet"))
    for rows in (listed("synth"), read_jsonl(Path("out/boxes.jsonl")), table.to_pylist()):
        assert [row["id"] for row in rows] == ["000000", "000003"]
    assert listed("synth")[0]["text"] == table["text"][0].as_py() == FIXED
    assert FIXED in Path("out/sheet/0.js").read_text()
    assert [Path("out/parquet", name).read_text() for name in ("LICENSE", "README.md")] == ["CC BY", "私のカード"]


@pytest.mark.parametrize("theirs", ["000001\n", "1  # ぼやけている\n"])
@pytest.mark.parametrize("written", ["before the first run", "after it"])
def test_synth_never_replaces_an_exclusion_list_of_the_users(run, refusal, theirs, written):
    run("synth") if written == "after it" else (make_inputs("synth"), Path("out").mkdir())
    Path("out/excluded.txt").write_text(theirs)
    Path("strike.txt").write_text("2\n")
    words = ("in/t.jsonl", "preset=jssoda", "fonts=IPAexGothic", "pages=3", "exclude=strike.txt", "out=out")
    assert "excluded.txt has a list of your own" in refusal("synth", *words)
    run("synth")
    assert Path("out/excluded.txt").read_text() == theirs
    assert [row["id"] for row in listed("synth")] == ["000000", "000002"]


@pytest.mark.parametrize(("verb", "suffix"), [("ocr", "txt"), ("corpus", "md")])
def test_a_corrected_file_outlives_changes_to_its_input(run, verb, suffix):
    run(verb)
    Path(f"out/a.{suffix}").write_text(FIXED)
    save_again("in/a.pdf")
    assert "not replaced" not in run(verb)
    for name in "ab":
        write_pdf(f"in/{name}.pdf", [TEXTS[2]], size=(150, 200))
    assert f"not replaced: a.{suffix}." in run(verb)
    assert Path(f"out/a.{suffix}").read_text() == FIXED
    new = "幅は150です。\n" if verb == "ocr" else f"{TEXTS[2]}\n"
    assert Path(f"out/.new/a.{suffix}").read_text() == Path(f"out/b.{suffix}").read_text() == new


def test_a_correction_in_the_predictions_themselves_outlives_a_change_too(run):
    run("ocr")
    write_jsonl(Path("out/predictions.jsonl"), [row | {"pred": FIXED} for row in listed("ocr")])
    save_again("in/a.pdf")
    run("ocr")
    save_again("in/b.pdf")
    run("ocr")
    assert {Path(f"out/{name}.txt").read_text() for name in "abc"} == {f"{FIXED}\n"}


@pytest.mark.parametrize(("verb", "name"), [("ocr", "proofread.csv"), ("corpus", "corpus.jsonl")])
def test_an_edited_overview_is_not_overwritten(run, verb, name):
    run(verb)
    Path("out", name).write_text("私のメモ")
    write_pdf("in/d.pdf", [FIXED])
    assert f"not replaced: {name}." in run(verb)
    assert Path("out", name).read_text() == "私のメモ"
    assert "d" in Path("out/.new", name).read_text()


@pytest.mark.parametrize("verb", ["label", "figures"])
def test_a_corrected_row_keeps_its_own_image_when_the_input_changes(run, verb):
    run(verb)
    (name, field), (first, second, third) = LISTINGS[verb], listed(verb)
    write_jsonl(Path("out", name), [first | {field: FIXED}, second, third])
    files = [Path("out", row.get("file_name", row.get("crop"))) for row in (first, second, third)]
    Image.new("L", (9, 9)).save(files[2])
    before = [file.read_bytes() for file in files]
    for source, target in ("ba", "cb", "ac"):
        shutil.copy(f"in/{source}.pdf", f"in/{target}.pdf")
    assert "though their input changed: a/1, c/1." in run(verb)
    assert [file.read_bytes() == old for file, old in zip(files, before, strict=True)] == [True, False, True]
    assert listed(verb)[0] == first | {field: FIXED}


@pytest.mark.parametrize("verb", ["ocr", "label", "corpus", "figures"])
def test_a_renamed_input_is_known_and_a_gone_one_is_kept_until_it_is_pruned(run, server, verb):
    def results():
        return [{key: value for key, value in row.items() if key != "source"} for row in listed(verb)]

    run(verb)
    first, before = results(), images()
    Path("in/下").mkdir()
    Path("in/a.pdf").rename("in/下/改名.pdf")
    assert "改名.pdf is a" in run(verb)
    assert listed(verb)[0].get("source", "改名.pdf").endswith("改名.pdf")
    Path("in/下/改名.pdf").rename("away.pdf")
    assert "1 inputs are gone, and their results are kept: a." in run(verb)
    Path("away.pdf").rename("in/back.pdf")
    assert "are gone" not in run(verb)
    assert (results(), images(), len(server.requests)) == (first, before, 3 * (verb == "ocr"))

    if verb in ("ocr", "corpus"):
        next(Path("out").glob("b.*")).write_text(FIXED)
    else:
        write_jsonl(
            Path("out", LISTINGS[verb][0]),
            [row | {"checked": True} if row["id"][0] == "b" else row for row in listed(verb)],
        )
    for name in ("back", "b"):
        Path(f"in/{name}.pdf").unlink()
    assert "1 inputs are gone, and their results are kept: b." in run(verb, "prune=true")
    assert [row["id"][0] for row in listed(verb)] == ["b", "c"]
    assert not [file for file in Path("out").rglob("*") if file.is_file() and "a" in (file.stem, file.parent.name)]
    assert len(images()) == 2 * bool(before)


def test_inputs_that_this_run_does_not_name_are_not_gone(run, jdococr):
    run("corpus")
    assert "are gone" not in jdococr("corpus", "in/a.pdf", "out=out", "prune=true")
    assert len(listed("corpus")) == 3


def test_the_scans_of_a_folder_are_one_book_in_counting_order(run, jdococr):
    for name, width in {"上/p10": 70, "上/p2": 62, "上/p1": 61, "下/p1": 81, "別/下/p1": 91}.items():
        save(f"in/{name}.png", width)
    write_pdf("in/上/付録.pdf", ["一"])
    run("ocr")
    Path("out/p2.txt").write_text(FIXED)
    jdococr("corpus", "out", "by_folder=true", "out=corpus", "workers=1")
    books = {row["id"]: (row["pages"], row["text"].split()) for row in read_jsonl(Path("corpus/corpus.jsonl"))}
    assert books == {
        "上": (3, ["幅は61です。", FIXED, "幅は70です。"]),
        "in/下": (1, ["幅は81です。"]),
        "別/下": (1, ["幅は91です。"]),
        "付録": (1, ["幅は144です。"]),
    }


@pytest.mark.parametrize("by_folder", [False, True])
def test_a_page_that_was_cut_is_flagged_in_the_corpus_until_it_is_corrected(run, jdococr, server, by_folder):
    cut = {"index": 0, "finish_reason": "length", "message": {"role": "assistant", "content": "途中で"}}
    server.say = lambda prompt, body: {61: "本文" + "繰り返し" * 999, 62: cut}.get(image_of(body).width, "本文。")
    Path("in").mkdir()
    for width in (60, 61, 62):
        Image.new("L", (width, 50), 255).save(f"in/p{width}.png")

    def flagged():
        jdococr("corpus", "out", f"by_folder={by_folder}", "out=corpus", "workers=1")
        return [row["unread_pages"] for row in read_jsonl(Path("corpus/corpus.jsonl"))]

    run("ocr")
    assert flagged() == ([[2, 3]] if by_folder else [[], [1], [1]])
    assert "途中で" in Path("corpus/corpus.jsonl").read_text()
    assert all(why in Path("corpus/index.html").read_text() for why in ("at a loop", "at the token limit"))
    Path("out/p62.txt").write_text(FIXED)
    assert flagged() == ([[2]] if by_folder else [[], [1], []])


def test_degrade_copies_a_replaced_image_again_and_takes_a_corrected_label(run):
    run("degrade")
    before = images()
    picture(99, 80).save("in/p1.png")
    write_jsonl(Path("in/metadata.jsonl"), [row | {"text": FIXED} for row in read_jsonl(Path("in/metadata.jsonl"))])
    run("degrade")
    assert [Image.open(f"out/test/{row['file_name']}").width for row in listed("degrade")] == [60, 99, 62]
    assert np.sum([images()[file] != time for file, time in before.items()]) == 1
    assert {row["text"] for row in listed("degrade")} == {FIXED}


@pytest.mark.parametrize(("verb", "name"), [("eval", "predictions.jsonl"), ("degrade", "test/metadata.jsonl")])
def test_a_benchmarks_image_may_be_absent_for_a_while(run, server, verb, name):
    run(verb)
    first, before = read_jsonl(Path("out", name)), images()
    Path("in/p0.png").rename("away.png")
    assert "1 inputs are gone, and their results are kept: p0." in run(verb)
    Path("away.png").rename("in/p0.png")
    run(verb)
    assert (read_jsonl(Path("out", name)), images(), len(server.requests)) == (first, before, 3 * (verb == "eval"))
    Path("in/p0.png").unlink()
    run(verb, "prune=true")
    assert read_jsonl(Path("out", name)) == first[1:]


def test_crawl_keeps_a_corrected_article_even_if_its_row_is_lost(jdococr):
    with serving(Wiki()) as wiki:
        words = ("crawl", "会計", "depth=0", f"url={wiki.url}/w/api.php", "out=out")
        jdococr(*words)
        article = Path("out", read_jsonl(Path("out/articles.jsonl"))[0]["file"])
        article.write_text(FIXED)
        Path("out/articles.jsonl").write_text("")
        jdococr(*words)
    assert article.read_text() == FIXED
