"""Properties of our own parsers, tested on seeded random input."""

import copy
import json
from contextlib import suppress
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from PIL import Image

from benchmarks.corpus.measures import parsed
from jdococr.cli.arguments import translate
from jdococr.corpus.readers.any import read_files
from jdococr.corpus.readers.plain import read_plain
from jdococr.corpus.rules.convert import convert
from jdococr.errors import UserError
from jdococr.finder.labels import read_labels
from jdococr.layout.page import Line
from jdococr.layout.pdf import read_layout
from jdococr.layout.reading_order import in_reading_order
from jdococr.pages.pdf import Pdf
from jdococr.runtime.files import read_rows
from jdococr.score.settings import ScoreConfig
from jdococr.synth.texts.markdown import read_markdown
from jdococr.synth.texts.text import Text, paragraphs_of, passages_of, tidy
from tests.corpus.test_run import yomitoku
from tests.finder.test_run import coco, voc
from tests.pdfs import write_pdf

JAPANESE = st.text("吾輩は猫である名前まだ無い", min_size=1, max_size=40)
MARKED = st.text("あ漢a1 <>&\"'*#|[]`\\。", min_size=1, max_size=20).map(lambda text: f"字{text}字")
ODD = st.none() | st.integers(-3, 900) | st.text("あ1", max_size=2) | st.just([]) | st.just({}) | st.just([0, 0])
_REGION = {"boundingRegions": [{"pageNumber": 1, "polygon": [1, 1, 5, 1, 5, 2, 1, 2]}]}
_PART = {"content": "本文。", "spans": [{"offset": 0, "length": 3}]}
AZURE = {
    "modelId": "prebuilt-layout",
    "pages": [{"pageNumber": 1, "width": 8, "height": 11, "lines": [_PART | _REGION["boundingRegions"][0]]}],
    "paragraphs": [_PART | _REGION],
    "tables": [_REGION | {"cells": [{"rowIndex": 0, "columnIndex": 0, "content": "表"}]}],
}
YOMITOKU = yomitoku((None, 100, "本文。"), tables=[[["甲", "乙"]]])


def squeezed(text):
    return "".join(text.split())


def slots(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [slot for key in keys for slot in [(value, key), *slots(value[key])]]


@given(st.text("資a1 ,=[]{}()'\"\\/$:#*~+.", min_size=1))
def test_any_path_reaches_hydra_as_typed(name):
    (override,) = translate("score", ScoreConfig, [f"予{name}"]).overrides
    assert OverridesParser.create().parse_override(override).value() == [f"予{name}"]


@given(st.lists(st.dictionaries(st.sampled_from(["id", "text"]), st.text(st.characters(codec="utf-8")))), st.booleans())
def test_any_rows_come_back(rows, crlf):
    Path("a.jsonl").write_text("\n\n".join(json.dumps(row, ensure_ascii=False) for row in rows), newline="\r\n" * crlf)
    assert [row for _, row in read_rows(Path("a.jsonl"))] == rows


@given(st.text("あ漢。」a. \n\u3000", max_size=400), st.integers(20, 90))
def test_passages_hold_all_of_a_text_and_fit(text, max_characters):
    assume(paragraphs := tuple(filter(None, map(tidy, paragraphs_of(text)))))
    passages = passages_of(Text("a", paragraphs), max_characters)
    assert squeezed("".join(one for passage in passages for one in passage.paragraphs)) == squeezed(text)
    assert all(sum(map(len, passage.paragraphs)) <= max_characters for passage in passages)


@given(st.lists(st.tuples(st.sampled_from(["{}", "## {}", "> {}", "**{}**", "[{}](x)", "```\n{}\n```"]), JAPANESE)))
def test_markdown_loses_its_marks_and_no_word(blocks):
    title, paragraphs = read_markdown("\n\n".join(form.format(text) for form, text in blocks))
    assert [squeezed(text) for text in [title, *paragraphs] if text] == [text for _, text in blocks]


@given(st.lists(st.lists(JAPANESE | st.just(""), max_size=6), min_size=1, max_size=3))
def test_plain_pages_keep_every_line_in_order(pages):
    layouts = read_plain(["\n".join(lines) for lines in pages])
    assert [[line.text for line in layout.lines] for layout in layouts] == [list(filter(None, page)) for page in pages]


@settings(max_examples=60)
@given(JAPANESE.filter(lambda text: len(text) > 4), st.booleans(), st.sampled_from([0, 90, 180, 270]))
def test_a_pdfs_text_comes_back_in_order(text, vertical, rotate):
    path = write_pdf(f"{text}{vertical}{rotate}.pdf", [text], vertical=vertical, rotate=rotate)
    assert "".join(line.text for line in in_reading_order(read_layout(Pdf(path, 72), 1).items)) == text


@pytest.mark.parametrize("valid", [AZURE, YOMITOKU], ids=["azure", "yomitoku"])
@given(st.data())
def test_a_damaged_ocr_result_is_converted_or_named(valid, data):
    result = json.loads(json.dumps(valid))
    parent, key = data.draw(st.sampled_from(slots(result)))
    parent[key] = copy.deepcopy(data.draw(ODD))
    Path("a.json").write_text(json.dumps(result))
    try:
        assert isinstance(convert(read_files([Path("a.json")])), str)
    except UserError as error:
        assert str(error).startswith("a.json: ")


@given(st.lists(MARKED, min_size=1, max_size=5))
def test_ndlocrs_lines_come_back_in_its_order(texts):
    attributes = 'X="9" Y="{0}0" WIDTH="99" HEIGHT="9" ORDER="{0}"'
    lines = [f"<LINE {attributes.format(number)} STRING={quoteattr(text)}/>" for number, text in enumerate(texts)]
    Path("a.xml").write_text(f'<OCRDATASET><PAGE WIDTH="200" HEIGHT="200">{"".join(lines[::-1])}</PAGE></OCRDATASET>')
    assert [item.text for item in read_files([Path("a.xml")]).layouts[0].items if isinstance(item, Line)] == texts


@given(MARKED, st.tuples(*[st.integers(0, 40)] * 2, *[st.integers(41, 99)] * 2))
def test_coco_and_voc_give_the_same_box(label, box):
    Image.new("L", (99, 99)).save("a.png")
    Path("a.xml").write_text(voc("a.png", (escape(label), box)))
    coco("a.json", ["a.png"], label, box)
    assert [page.marks[0].bbox for page in read_labels(["a.xml", "a.json"], [f"{label}:chart"])] == [box, box]


@given(st.data())
def test_damaged_coco_is_read_or_named(data):
    Image.new("L", (99, 99)).save("a.png")
    coco("a.json", ["a.png"], "figure", (1, 1, 9, 9))
    parent, key = data.draw(st.sampled_from(slots(record := json.loads(Path("a.json").read_text("utf-8-sig")))))
    parent[key] = data.draw(ODD)
    Path("a.json").write_text(json.dumps(record))
    with suppress(UserError):
        assert all(page.page.image.name == "a.png" for page in read_labels(["a.json"], []))


@given(MARKED, MARKED)
def test_an_articles_words_stay_text(heading, paragraph):
    article = pytest.importorskip("jdococr.crawl.article")
    markdown = article.as_markdown("題", f"<div><h2>{escape(heading)}</h2><p>{escape(paragraph)}</p></div>")
    assert [(kind, squeezed(text)) for kind, text in parsed(markdown)[0][1:]] == [
        ("h2", squeezed(heading)),
        ("p", squeezed(paragraph)),
    ]
