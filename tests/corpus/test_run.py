"""`jdococr corpus` as a job."""

import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.corpus.measures import parsed
from jdococr.corpus.document import TABLE, Block
from jdococr.corpus.duplicates import Duplicates, fingerprints
from jdococr.corpus.rules.markdown import as_markdown
from jdococr.layout.boxes import Box
from jdococr.layout.page import Table
from tests.samples import picture, read_jsonl, write_jsonl

SENTENCE = "吾輩は本を読むのが好きで、毎日のように図書館へ通っては資料を調べて"
MARKUP = st.text("ab1 あ#*_`~|\\<>[]()^&;:!-+=.", min_size=1, max_size=14).map(str.strip).filter(bool)


def yomitoku(*paragraphs, tables=()):
    """A page of `(role, y, text)`, with lines of 20 px."""
    boxes = [
        [100, y, 100 + 20 * max(map(len, text.split("\n"))), y + 30 * text.count("\n") + 20]
        for _, y, text in paragraphs
    ]
    words = [
        {"content": line, "points": [[100, top], [right, top], [right, top + 20], [100, top + 20]]}
        for _, y, text in paragraphs
        for place, line in enumerate(text.split("\n"))
        for top, right in [(y + 30 * place, 100 + 20 * len(line))]
    ]
    found = [
        {"box": box, "contents": text, "direction": "horizontal", "order": order, "role": role}
        for order, (box, (role, _, text)) in enumerate(zip(boxes, paragraphs, strict=True))
    ]
    cells = [
        [{"row": y, "col": x, "contents": text} for y, row in enumerate(rows) for x, text in enumerate(row)]
        for rows in tables
    ]
    return {
        "paragraphs": found,
        "words": words,
        "figures": [],
        "tables": [{"box": [100, 500, 700, 700], "order": 9, "cells": own} for own in cells],
    }


def save(path, value, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(value, ensure_ascii=False), encoding=encoding)


@given(MARKUP, MARKUP, MARKUP)
def test_whatever_a_document_says_stays_text(heading, paragraph, cell):
    paragraph = "あ" + paragraph if paragraph[0] in "1-" else paragraph  # an item stays an item
    blocks = [Block("heading", 1, text=heading, level=2), Block("body", 1, text=paragraph)]
    markdown = as_markdown([*blocks, Block(TABLE, 1, table=Table([["甲", cell], [cell, "乙"]], Box(0, 0, 1, 1)))])
    assert parsed(markdown) == ([("h2", heading), ("p", paragraph), ("table", [["甲", cell], [cell, "乙"]])], [])


def test_pages_in_files_of_their_own_are_joined_and_unlabelled_furniture_goes_too(jdococr, tmp_path):
    head = [["品目", "値"]]
    pages = [
        yomitoku(("page_header", 30, "月報"), (None, 300, f"{SENTENCE}\n{SENTENCE}"), ("page_footer", 1400, "1")),
        yomitoku(
            (None, 30, "特集号"), (None, 300, "いる。"), ("page_footer", 1400, "2"), tables=[[*head, ["甲|乙", "1"]]]
        ),
        yomitoku(("page_header", 30, "月報"), (None, 1400, "3"), tables=[[*head, ["丙", "2"]]]),
    ]
    for number, page in zip((8, 9, 10), pages, strict=True):
        save(tmp_path / f"月報/p{number}.json", page, "cp932" if number == 9 else "utf-8-sig")
    jdococr("corpus", "月報", "by_folder=true", "out=out")
    (row,) = read_jsonl(tmp_path / "out/corpus.jsonl")
    assert row["text"] == f"{SENTENCE * 2}いる。\n\n| 品目 | 値 |\n| --- | --- |\n| 甲\\|乙 | 1 |\n| 丙 | 2 |\n"
    assert (row["id"], row["pages"], row["source"]) == ("月報", 3, "月報")
    assert {"page": 2, "reason": "header", "text": "特集号"}.items() <= read_jsonl(tmp_path / "out/removed.jsonl")[
        2
    ].items()


def test_our_own_ocr_output(jdococr, tmp_path):
    texts = [
        f"古都の話\n# 序\n## 一\n{SENTENCE}",
        "古都の話\nいる。\n※1 夏目漱石による。\n- 2 -",
        *(f"古都の話\n第{n}の頁。\n- {n} -" for n in (3, 4)),
    ]
    rows = [{"id": f"本/{n}", "document": "本", "pred": text, "finish": "stop"} for n, text in enumerate(texts, 1)]
    write_jsonl(
        tmp_path / "read/predictions.jsonl",
        [*rows[::-1], {"id": "本/5", "document": "本", "pred": "", "finish": "error"}],
    )
    (tmp_path / "read/config.yaml").touch()
    (tmp_path / "read/本.txt").write_text("\f".join(texts))
    assert "the 1 pages that gave no text" in jdococr("corpus", "read", "out=out")
    (row,) = read_jsonl(tmp_path / "out/corpus.jsonl")
    assert row["text"] == f"# 序\n\n## 一\n\n{SENTENCE}いる。\n\n第3の頁。\n\n第4の頁。\n\n[^1]: ※1 夏目漱石による。\n"
    assert row["unread_pages"] == [5]
    jdococr("corpus", "read/本.txt", "out=alone")
    assert (tmp_path / "alone/本.md").read_text() == row["text"]


def test_a_broken_file_costs_only_itself_and_is_tried_again(jdococr, refusal, tmp_path):
    good = yomitoku((None, 300, "<script>本文</script>。"), ("page_header", 30, "<b>柱</b>"))
    save(tmp_path / "in/良い.json", good)
    (tmp_path / "in/cut.json").write_text(json.dumps(good)[:50])
    save(tmp_path / "in/other.json", {"name": "x"})
    save(tmp_path / "in/odd.json", {"paragraphs": [{}], "words": []})
    (tmp_path / "in/cut.xml").write_text("<OCRDATASET><PAGE")
    (tmp_path / "in/fake.pdf").write_text("no")
    picture(60, 80).save(tmp_path / "in/scan.pdf")
    assert refusal("corpus", "in", "out=out").startswith("7 in, 1 done, 6 failed")
    errors = {row["id"]: row["error"] for row in read_jsonl(tmp_path / "out/errors.jsonl")}
    causes = {
        "cut.json": "cut short",
        "cut.xml": "cut short",
        "other": "not from Azure",
        "odd": "missing",
        "fake": "not a PDF",
        "scan": "jdococr ocr",
    }
    assert {name: cause for name, cause in causes.items() if cause in errors[name]} == causes
    assert "<b>柱" not in (view := (tmp_path / "out/index.html").read_text()) and "&lt;b&gt;柱" in view

    (tmp_path / "out/良い.md").write_text("直した。\n")
    for path in (tmp_path / "in").iterdir():
        path.unlink() if path.name not in ("良い.json", "odd.json") else save(path, good)
    jdococr("corpus", "in", "out=out")
    assert [(row["id"], row["text"][:4]) for row in read_jsonl(tmp_path / "out/corpus.jsonl")] == [
        ("odd", "\\<sc"),
        ("良い", "直した。"),
    ]
    assert not (tmp_path / "out/errors.jsonl").exists()


def test_a_users_own_markdown_is_never_overwritten(refusal, tmp_path):
    (tmp_path / "a.txt").write_text("本文。")
    (tmp_path / "a.md").write_text("自分の原稿")
    assert "is not from jdococr corpus" in refusal("corpus", "a.txt", "out=.")
    assert (tmp_path / "a.md").read_text() == "自分の原稿"


@pytest.mark.parametrize("seed", range(3))
def test_exact_and_near_duplicates_among_documents_of_one_form(seed):
    rng = random.Random(seed)

    def words(count):
        return "".join(chr(rng.randrange(0x4E00, 0x5600)) for _ in range(count))

    form = words(600)
    texts = [form + words(1400) for _ in range(60)]
    misread = "".join(character if place % 120 else "〓" for place, character in enumerate(texts[7]))
    found = Duplicates(0.8)
    marks = [found.of(str(n), fingerprints(text)) for n, text in enumerate([*texts, texts[3] + "\n", f"# {misread}"])]
    assert [(mark["duplicate"], mark["duplicate_of"]) for mark in marks if mark["duplicate"]] == [
        ("exact", "3"),
        ("near", "7"),
    ]
