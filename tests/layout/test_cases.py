"""Kinds of page that other people's PDFs have. `corpus` gives their text, and `label` gives it exactly or declines."""

from pathlib import Path

import pytest

from jdococr.corpus.readers.any import read_files
from jdococr.corpus.rules.convert import convert
from jdococr.errors import UserError
from jdococr.label.page import label_page
from jdococr.layout.pdf import HIDDEN, NO_LAYER, UNDRAWN
from jdococr.metrics.text import normalise
from jdococr.pages.pdf import Pdf
from jdococr.pages.transcription import Policy
from tests.pdfs import stream_object, text_at, write_streams
from tests.samples import read_jsonl

FIRST = "港の市場は夜明け前に開き、氷を敷いた台に魚が並ぶ。仲買の人は手かぎで箱を引き寄せ、目の色を見て値を決める。"
FIRST += "日が昇るころには通りが静かになる。"
SECOND = "山の畑では秋に柿を干す。軒下につるした実は冷たい風を受け、ひと月ほどで白い粉をふく。"
SECOND += "村の人はそれを箱に詰めて、遠い町の親類へ送る。"
SIZE = (360, 360)
UP, DOWN = (0, 1, -1, 0), (-1, 0, 0, -1)


def wrapped(text, length):
    return [text[start : start + length] for start in range(0, len(text), length)]


def across(text, x=40, y=300, length=20, **options):
    return "".join(text_at(line, x, y - 20 * n, **options) for n, line in enumerate(wrapped(text, length)))


def down(lines, x=320, y=330, step=20, **options):
    return "".join(text_at(line, x - step * n, y, font="V", **options) for n, line in enumerate(lines))


def picture(x, y, width, height, rows="0f0f00ff33335555", side=8):
    image = f"BI /W {side} /H {len(rows) * 4 // side} /BPC 1 /CS /G /F /AHx ID {rows}> EI"
    return f"q {width} 0 0 {height} {x} {y} cm {image} Q "


def writing(x=0, y=0, width=360, height=360):
    """A picture of white paper with rows of small dark marks."""
    return picture(x, y, width, height, ("ff" * 16 * 3 + "ffdb" * 8) * round(height / 12), 128)


def cmap(pairs):
    entries = "".join(f"<{code}><{text.encode('utf-16-be').hex()}>" for code, text in pairs.items())
    space = f"<{'0' * len(next(iter(pairs)))}><{'f' * len(next(iter(pairs)))}>"
    return stream_object(
        f"begincmap 1 begincodespacerange {space} endcodespacerange {len(pairs)} beginbfchar {entries} endbfchar"
        " endcmap"
    )


def japanese_font(to_unicode=""):
    return (
        "<</Type/Font/Subtype/Type0/BaseFont/Ryumin-Light/Encoding/UniJIS-UCS2-H/DescendantFonts[<</Type/Font/Subtype"
        "/CIDFontType0/BaseFont/Ryumin-Light/CIDSystemInfo<</Registry(Adobe)/Ordering(Japan1)/Supplement 2>>"
        f"/FontDescriptor<</FontName/Ryumin-Light/Flags 6/Ascent 880/Descent -120>>>>]{to_unicode}>>"
    )


class Result:
    def __init__(self, *streams, size=SIZE, **options):
        self.path = write_streams(f"{len(list(Path().iterdir()))}.pdf", streams, size, **options)
        self.document = read_files([self.path])
        self.markdown = convert(self.document)
        self.removed = [(row["reason"], row["text"]) for row in self.document.removed]

    def label(self, number=1):
        row = label_page(Pdf(self.path, 150), number, Policy()).row
        return normalise(row["text"]) if "text" in row else row["reason"]

    def both_give(self, *paragraphs):
        assert self.markdown == "\n\n".join(paragraphs) + "\n"
        assert self.label() == normalise("".join(paragraphs))


@pytest.mark.parametrize("spacing", [0.4, 0.9])
def test_spaced_vertical_type_is_read_down_its_lines(spacing):
    lines, pitch = wrapped(FIRST, 13), 12 * (1 + spacing)
    by_glyph = (text_at(c, 310 - 26 * n, 330 - pitch * k) for n, line in enumerate(lines) for k, c in enumerate(line))
    for stream in (down(lines, step=26, spacing=-12 * spacing), "".join(by_glyph)):
        Result(stream).both_give(FIRST)


def test_a_lists_labels_that_are_drawn_first_are_not_a_vertical_line():
    items = ["鉛筆を削る", "机を拭く", "窓を閉める", "灯りを消す", "鍵を掛ける"]
    labels = "".join(text_at(label, 40, 300 - 20 * n) for n, label in enumerate("アイウエオ"))
    page = Result(labels + "".join(text_at(item, 64, 300 - 20 * n) for n, item in enumerate(items)))
    assert page.markdown.split("\n\n")[:2] == ["ア　鉛筆を削る", "イ　机を拭く"]


@pytest.mark.parametrize(("gutter", "rule"), [(12, ""), (6, ""), (5, "40 183.5 m 340 183.5 l S ")])
def test_tiers_are_read_whole_past_a_hanging_stop_and_across_a_narrow_gutter(gutter, rule):
    upper = wrapped(FIRST.replace("、", ""), 12)
    upper[2] += "、" * (gutter == 12)
    page = Result(rule + down(upper) + down(wrapped(SECOND, 12), y=186 - gutter))
    assert normalise(page.markdown) == page.label() == "".join(upper) + SECOND


def test_a_warichu_is_read_row_by_row_also_where_it_starts_a_line():
    note = ["大正の初めに架けた", "石の橋のこと"]
    first = text_at("川の眼鏡橋", 320, 330, font="V") + down(note, 323, 270, 6, size=6)
    first += text_at("を渡って町へ入る。", 320, 216, font="V")
    second = down(note, 303, 330, 6, size=6) + text_at("は今も人と車を通している。", 300, 276, font="V")
    page = Result(first + second + down(wrapped(FIRST, 19), x=280))
    expected = f"川の眼鏡橋{''.join(note)}を渡って町へ入る。{''.join(note)}は今も人と車を通している。{FIRST}"
    assert normalise(page.markdown) == page.label() == expected


@pytest.mark.parametrize("turn", [UP, DOWN])
def test_a_turned_block_is_read_in_its_own_direction(turn):
    places = [(80 + 20 * n, 60) if turn == UP else (300, 60 + 20 * n) for n in range(4)]
    block = "".join(text_at(line, *place, turn=turn) for line, place in zip(wrapped(SECOND, 20), places, strict=True))
    page = Result(across(FIRST * 2, y=560) + block, size=(360, 600))
    assert page.markdown == f"{FIRST * 2}\n\n{SECOND}\n"
    assert page.label() == "order"


def test_a_name_in_kana_above_a_headline_is_not_its_ruby():
    name, headline = text_at("ハナコ", 335, 350, 9, "V"), text_at("港の朝市", 316, 312, 26, "V")
    assert Result(name + headline + down(wrapped(FIRST, 20), x=280)).removed == []


def test_a_ligature_gives_both_its_letters():
    font = "/T<</Type/Font/Subtype/Type1/BaseFont/Times-Roman/Encoding<</Differences[1/ff]>>/ToUnicode@0>>"
    stream = "BT /T 12 Tf 40 300 Td (A sti\\001 cu\\001 will a\\001ect little.) Tj ET"
    Result(stream, fonts=font, objects=[cmap({"01": "ff"})]).both_give("A stiff cuff will affect little.")


@pytest.mark.parametrize("shift", [0, 0.13, 0.4, 1.1])
def test_overprinted_lines_are_read_once(shift):
    lines = wrapped(FIRST, 10)
    Result(down(lines, x=320.9) + down(lines, x=320.9 + shift, y=330 - shift / 2)).both_give(FIRST)


def test_radicals_become_the_japanese_kanji():
    text, radicals = "黒い戸の長い影。", {"黒": "⿊", "戸": "⼾", "長": "⻑"}
    names = cmap({c.encode("utf-16-be").hex(): radicals.get(c, c) for c in text})
    page = Result(text_at(text, 40, 300, font="R"), fonts=f"/R{japanese_font('/ToUnicode@0')}", objects=[names])
    page.both_give(text)
    assert normalise("⿊⼾⻑⽇") == "黒戸長日"


def test_a_font_that_misnames_its_digits_gives_marks_that_are_counted(jdococr):
    font = "/T<</Type/Font/Subtype/Type1/BaseFont/Times-Roman/ToUnicode@0>>"
    date = text_at("集まる日は", 40, 330) + "BT /T 12 Tf 100 330 Td (25) Tj ET " + text_at("日である。", 112, 330)
    page = Result(date + across(FIRST), fonts=font, objects=[cmap({"32": "Œ", "35": "¬"})])
    assert page.markdown.startswith("集まる日は〓〓日である。\n")
    assert page.label() == "unmapped"
    assert "〓 stands for 2 characters" in jdococr("corpus", page.path, "out=out")
    assert read_jsonl(Path("out/corpus.jsonl"))[0]["unknown_characters"] == 2


def test_accents_signs_and_symbol_fonts_are_not_taken_for_misnamed():
    font = "/T<</Type/Font/Subtype/Type1/BaseFont/Times-Roman/ToUnicode@0>>"
    font += "/W<</Type/Font/Subtype/Type1/BaseFont/Wingdings/ToUnicode@1>>"
    line = "BT /W 12 Tf 40 330 Td (l) Tj /T 12 Tf (1) Tj /L 12 Tf (koda 5) Tj /T 12 Tf (2) Tj ET "
    page = Result(line + across(FIRST), fonts=font, objects=[cmap({"31": "Š", "32": "‰"}), cmap({"6c": "\uf06c"})])
    assert page.markdown.startswith("●Škoda 5‰\n")


OLD, NEW = "入場料は一人三百円とする。", "入場料は一人五百円とする。"
_LAYER = {"resources": "/Properties<</P@0>>", "objects": ["<</Type/OCG/Name(draft)>>"]}


@pytest.mark.parametrize(
    ("hiding", "options"),
    [
        ("q 3 Tr {} Q", {}),
        ("q 1 g {} Q", {}),
        ("q 0 0 5 5 re W n {} Q", {}),
        ("{} q 1 g 38 195 170 18 re f Q", {}),
        ("q /A gs {} Q", {"resources": "/ExtGState<</A<</ca 0>>>>"}),
        ("/OC/P BDC {} EMC", _LAYER | {"catalog": "/OCProperties<</OCGs[@0]/D<</OFF[@0]>>>>"}),
    ],
    ids=["not painted", "white", "clipped", "covered", "transparent", "in a layer that is off"],
)
def test_only_what_shows_is_read(hiding, options):
    page = Result(f"{hiding.format(text_at(OLD, 40, 200))} {text_at(NEW, 40, 200)}", **options)
    page.both_give(NEW)
    assert page.removed == [(HIDDEN, OLD)]


@pytest.mark.parametrize(
    "stream",
    [
        "30 190 200 30 re f 1 g {0}",
        "{0} q /A gs 1 1 0 rg 38 195 170 18 re f Q",
        "{0} q 1 g 38 195 170 18 re f Q {0}",
        "q 1 g 1 G 2 w 2 Tr {0} Q {0}",
        "0 0.51 0 rg 30 190 200 30 re f 1 0 0 rg {0}",
        "q 3 Tr {0} Q " + picture(38, 195, 170, 18, "a5" * 64, 64).replace("/BPC", "/D[0.85 1] /BPC"),
    ],
    ids=[
        "white on black",
        "under a marker",
        "covered and drawn again",
        "outlined in white",
        "red on green",
        "as a pale picture",
    ],
)
def test_what_may_be_hidden_but_shows_stays(stream):
    page = Result(stream.format(text_at(NEW, 40, 200)), resources="/ExtGState<</A<</ca 0.3>>>>")
    assert normalise(page.markdown) == NEW


def test_text_under_a_black_bar_never_reaches_the_corpus():
    for stream in ("{0} 88 195 36 18 re f", "88 195 36 18 re f {0}"):
        assert (
            normalise(Result(stream.format(text_at("申請者は山田某である。", 40, 200))).markdown) == "申請者はである。"
        )


@pytest.mark.parametrize("kind", ["/Subtype/FreeText/Contents", "/Subtype/Widget/FT/Tx/T(name)/V"])
def test_a_typed_value_is_read_where_it_stands(kind):
    value = f"<feff{'北の会議室'.encode('utf-16-be').hex()}>"
    drawn = stream_object(text_at("北の会議室", 0, 4), "/Subtype/Form/BBox[0 0 100 16]/Resources<</Font<</F 3 0 R>>>>")
    options = {"more": "/Annots[@0]", "catalog": "/AcroForm<</Fields[]>>"}
    annotation = f"<</Type/Annot/F {{}}{kind}{value}/Rect[100 196 200 212]/AP<</N@1>>>>"
    shown, hidden = (
        Result(text_at("借りる所：", 40, 200), **options, objects=[annotation.format(flags), drawn]) for flags in (4, 2)
    )
    shown.both_give("借りる所：北の会議室")
    assert hidden.removed == [(UNDRAWN, "北の会議室")]


@pytest.mark.parametrize(
    "scan",
    [
        writing() + text_at("Copied at the public library, sheet 7", 40, 10, 7, "L"),
        writing() + text_at("これは原本の写しであることを証明するものである。", 40, 180),
        "".join(writing(0, 90 * n, 360, 90) for n in range(4)),
    ],
    ids=["stamped at the edge", "stamped in the middle", "in strips"],
)
def test_scanned_pages_are_reported(scan, jdococr):
    page = Result(across(FIRST), scan, scan, scan)
    assert [layout.error for layout in page.document.layouts] == [None, NO_LAYER, NO_LAYER, NO_LAYER]
    assert page.label(2) == "no_layer"


def test_a_title_on_a_plain_background_is_not_a_scan():
    page = Result(picture(0, 0, 360, 360, "ff" * 8) + text_at("春の催し", 120, 180, 24))
    assert (page.document.layouts[0].error, page.label()) == (None, "春の催し")


def test_a_papers_title_number_and_date_stay():
    def paper(number, title):
        return text_at(number, 70, 752) + text_at(title, 110, 712) + across(FIRST, 70, 652, 36)

    last = text_at("令和七年五月一日", 400, 752) + across(SECOND, 70, 712, 36)
    pages = paper("議案第１号", "市場の規則を改める件"), paper("議案第２号", "畑の貸付けの件"), last
    page = Result(*pages, size=(595, 842))
    assert page.removed == []
    assert page.markdown.startswith("議案第１号\n\n# 市場の規則を改める件\n\n")


def test_a_slides_lines_on_a_picture_stay():
    items = ["朝に網を上げる", "昼に船を洗う", "夕に道具を直す"]
    lines = "".join(text_at(item, 50, 220 - 36 * n, 18) for n, item in enumerate(items))
    page = Result(
        text_at("一日の仕事", 40, 320, 24) + "0.8 g " + picture(30, 60, 300, 200, "ff" * 7 + "f0") + "0 g " + lines
    )
    assert page.markdown == "\n\n".join(["# 一日の仕事", *items]) + "\n"
    assert page.label() == "".join(["一日の仕事", *items])


def test_the_layer_of_an_ocr_program_is_read_though_pdfium_finds_no_map():
    font = (
        "/O<</Type/Font/Subtype/Type0/BaseFont/GlyphLessFont/Encoding/Identity-H/ToUnicode@0/DescendantFonts[<</Type/Font"
        "/Subtype/CIDFontType2/BaseFont/GlyphLessFont/CIDSystemInfo<</Registry(Adobe)/Ordering(Identity)/Supplement 0>>"
        "/DW 1000/FontDescriptor<</FontName/GlyphLessFont/Flags 5/Ascent 1000/Descent -1/FontBBox[0 0 1000 1000]>>>>]>>"
    )
    names = (
        "begincmap 1 begincodespacerange <0000><ffff> endcodespacerange 1 beginbfrange <0000><ffff><0000> endbfrange"
    )
    page = Result(
        writing() + "3 Tr " + across(FIRST, font="O"), fonts=font, objects=[stream_object(names + " endcmap")]
    )
    assert page.markdown == FIRST + "\n"
    assert page.label() == "hidden"


@pytest.mark.parametrize("tail", [b"\0" * 90_000, b"<p>Thank you for downloading.</p>\n" * 80], ids=["zeros", "html"])
def test_bytes_after_the_end_do_not_matter_but_a_cut_update_does(tail):
    whole = Result(across(FIRST)).path.read_bytes()
    Path("longer.pdf").write_bytes(whole + tail)
    assert convert(read_files([Path("longer.pdf")])) == FIRST + "\n"
    Path("cut.pdf").write_bytes(whole + b"9 0 obj\n<</Length 900>>\nstream\nBT")
    with pytest.raises(UserError, match="cut short"):
        read_files([Path("cut.pdf")])


def test_a_structure_tree_gives_headings_and_the_order_of_blocks():
    blocks = [across(SECOND, 200, 280, 11), across(FIRST[:33], 30, 280, 11), text_at("海と山", 30, 320)]
    stream = "".join(f"/P<</MCID {n}>>BDC {block}EMC " for n, block in enumerate(blocks))
    elements = [f"<</S/{kind}/P@0/Pg 4 0 R/K {n}>>" for n, kind in enumerate(("P", "P", "H1"))]
    root = "<</Type/StructTreeRoot/K[@3@2@1]/ParentTree<</Nums[0[@1@2@3]]>>>>"
    options = {"catalog": "/MarkInfo<</Marked true>>/StructTreeRoot@0", "more": "/StructParents 0"}
    page = Result(stream, **options, objects=[root, *elements])
    assert page.markdown.startswith("# 海と山\n\n")
    assert page.label() == "海と山" + FIRST[:33] + SECOND
    assert Result(stream).label() == "order"
