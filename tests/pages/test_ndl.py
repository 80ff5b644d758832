"""Opening a copy of NDL's pdmocrdataset: its folders, its splits, and what may be wrong with it."""

import json
import shutil
from collections import Counter
from pathlib import Path

import pytest

from jdococr.errors import UserError
from jdococr.pages.ndl.files import split_of_book
from jdococr.pages.sets import PageSetSettings, open_page_set
from tests.pages.ndl_samples import TEST, TRAIN, VALIDATION, Row, elements, write_book, write_json, write_voc
from tests.samples import read_jsonl

ROWS = [Row("吾輩は猫である", 0, 0)]
TINY = ("model=qwen3vl", "model.size=tiny")


def write_part2(rows, book=TEST):
    return write_book(elements(rows), book=book)


def opened(path="ndl", split="test", name="ndl"):
    return open_page_set(PageSetSettings(name, path), split)


@pytest.fixture
def copy():
    for book in (TRAIN, VALIDATION, TEST):
        for write_form in (write_json, write_voc, write_part2):
            write_form([Row(f"第{book}冊の本文", 0, 0)], book=book)


def test_both_parts_are_one_set_and_a_scan_in_both_forms_is_taken_at_full_size(copy):
    found = [(page.id, page.image.parts[-4], page.metadata["part"], page.metadata["decade"]) for page in opened().pages]
    assert found == [
        (f"{TEST}_R0000001_contents_L", "1920", 2, 1920),
        (f"{TEST}_R0000007", "tosho_all_linejson", 1, 1880),
    ]


@pytest.mark.parametrize("name", ["ndl", "folder"])
@pytest.mark.parametrize(
    "path", ["", "tosho_all_linejson", "tosho_all_pascalvoc1.1", "ndlocr_morphoxml", "ndlocr_morphoxml/1920"]
)
def test_a_book_has_one_split_whatever_part_of_the_copy_is_named(copy, path, name):
    for split, book in {"train": TRAIN, "validation": VALIDATION, "test": TEST}.items():
        pages = opened(f"ndl/{path}", split, name)
        assert (pages.name, pages.split, pages.is_benchmark) == ("ndl", split, split == "test")
        assert {(page.document, page.text, page.image.is_file()) for page in pages.pages} == {
            (f"ndl_{book}", f"第{book}冊の本文", True)
        }


def test_the_split_never_changes():
    assert Counter(split_of_book(str(book)) for book in range(750_000, 760_000)) == {
        "train": 8490,
        "test": 1024,
        "validation": 486,
    }
    assert {split_of_book(book) for book in ("1081846", "1087303", "1151978")} == {"test"}


def test_test_books_alone_are_never_trained_on():
    write_json(ROWS)
    with pytest.raises(UserError, match="has no 'train' split"):
        opened(split="train")


def test_a_copy_below_the_users_own_pages_does_not_replace_them(pages):
    write_json(ROWS, root=pages / "ndl")
    assert [page.id for page in opened("pages", name="folder").pages] == [f"p{n}" for n in range(6)]


def test_train_eval_score_and_report(copy, jdococr):
    trained = jdococr("train", *TINY, "data=ndl", "data.path=ndl", "validation.split=validation", "out=trained")
    assert "2 pages of ndl (the train split)" in trained
    words = ("model.path=trained/model", "benchmark=ndl", "benchmark.path=ndl", "decode.max_new_tokens=3", "out=run")
    assert "2 pages of ndl (the test split)" in jdococr("eval", *words)
    jdococr("score", "run/predictions.jsonl", "refs=ndl", "out=again")
    assert read_jsonl(Path("again/page_scores.jsonl")) == read_jsonl(Path("run/page_scores.jsonl"))
    jdococr("report", "run", "out=board")
    assert json.loads(Path("board/leaderboard.json").read_text())["runs"][0]["benchmark"] == "ndl"
    assert len(list(Path("board").rglob("*.jpg"))) == 2


@pytest.mark.parametrize(("verb", "key"), [("eval", "benchmark"), ("train", "data")])
@pytest.mark.parametrize("path", [None, "nowhere", "data/ndl", "pages", "ndlocr_xml.zip"])
def test_a_missing_copy_says_where_to_get_it_and_how_to_name_it(pages, refusal, verb, key, path):
    Path("ndlocr_xml.zip").touch()
    sentence = refusal(verb, *TINY, f"{key}=ndl", *[f"{key}.path={path}"] * bool(path))
    assert "https://github.com/ndl-lab/pdmocrdataset-part1" in sentence
    assert f"set {key}.path= to that folder" in sentence


def test_missing_scans(copy):
    shutil.rmtree("ndl/tosho_all_linejson/img")
    assert [bool(page.image) for page in opened().pages] == [True, False]
    with pytest.raises(UserError, match="img/tosho_1880_rikei: the scans of NDL's pdmocrdataset are not there"):
        opened("ndl/tosho_all_linejson")


@pytest.mark.parametrize("write_form", [write_json, write_voc, write_part2])
@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[: len(data) * 9 // 10],
        lambda data: b"",
        lambda data: b"\xff\x00\x81" * 99,
        lambda data: b"[" * 100_000,
        lambda data: b"[]" if data.startswith(b"{") else b"<html/>",
        lambda data: data.replace(b"198", b"NaN").replace(b"99.0", b"NaN"),
        lambda data: data.replace(b'"text"', b'"x"').replace(b"STRING", b"S").replace(b">contents", b">x"),
    ],
    ids=["cut short", "empty", "binary", "nested", "another kind", "no number", "no text"],
)
def test_a_damaged_file_is_named(write_form, damage):
    file = write_form(ROWS)
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(UserError) as error:
        opened()
    assert str(error.value).startswith(f"{file.resolve()}: ")


@pytest.mark.parametrize("write_form", [write_voc, write_part2])
@pytest.mark.parametrize("doctype", ['[<!ENTITY other SYSTEM "{}">]', 'SYSTEM "{}"'])
def test_xml_loads_no_other_file(write_form, doctype):
    other = Path("other.dtd").absolute()
    other.write_text('<!ENTITY other "private">' if doctype.startswith("SYSTEM") else "private")
    file = write_form(ROWS)
    xml = file.read_text().split("\n")[-1].replace("</value>", "&other;</value>").replace("</PAGE>", "&other;</PAGE>")
    file.write_text(f"<!DOCTYPE root {doctype.format(other.as_uri())}>{xml}")
    with pytest.raises(UserError, match=rf"{file.name}: this is damaged.*undefined entity"):
        opened()


@pytest.mark.parametrize("name", ["../../../../../pages/p0.png", "{}/p0.png", "..\\p0.png", ".."])
def test_xml_names_no_image_outside_its_folder(pages, name):
    file = write_part2(ROWS)
    file.write_text(file.read_text().replace("R0000001_contents_L.jpg", name.format(pages)))
    with pytest.raises(UserError, match=rf"{file.name}: .*is not a plain file name"):
        opened()


def test_the_filename_in_pascal_voc_is_not_followed(pages):
    file = write_voc(ROWS)
    file.write_text(
        file.read_text().replace(f"pdmlinetrainimg/tosho_1880_rikei/{TEST}_R0000007.jpg", f"{pages}/p0.png")
    )
    assert opened().pages[0].image.name == f"{TEST}_R0000007.jpg"
