"""Headings, code, tables and notes as word processors, TeX and accounting programs set them."""

import json
from pathlib import Path

import numpy as np
from sklearn.mixture import GaussianMixture

from benchmarks.corpus.real_pages import Output
from jdococr.corpus.readers.any import read_files
from jdococr.corpus.rules.convert import convert
from jdococr.corpus.rules.headings.mixture import Mixture
from jdococr.layout.pdf import read_layout
from jdococr.layout.reading_order import in_reading_order
from jdococr.pages.pdf import Pdf
from tests.corpus.test_run import yomitoku
from tests.layout.test_cases import FIRST, SECOND, Result, across, down, picture, wrapped
from tests.pdfs import text_at

A4 = (595, 842)


def paper(*lines, y=760):
    """Each line is its indent in ems and its text. Long ones wrap at 36 characters."""
    stream = ""
    for indent, text in lines:
        for number, part in enumerate(wrapped("　" * indent + text, 36)):
            stream += text_at(part.lstrip("　"), 80 + 12 * indent * (not number), y)
            y -= 20
    return stream


def headings(markdown):
    return [line for line in markdown.splitlines() if line.startswith("#")]


def rules(xs, ys):
    """One path of thin rectangles, as printer drivers draw a whole table."""
    bars = [f"{xs[0]} {y} {xs[-1] - xs[0]} 0.5 re" for y in ys] + [f"{x} {ys[-1]} 0.5 {ys[0] - ys[-1]} re" for x in xs]
    return " ".join(bars)


def test_a_paper_in_one_font_gets_headings_from_its_numbering():
    lines = [(0, "別添２"), (12, "市場の運営に関する基準"), (0, "第一　通則"), (1, FIRST), (0, "第二　設備")]
    lines += [(1, "１　氷の置場"), (2, SECOND), (1, "２　計量の器具"), (2, FIRST), (2, "(1)　はかり"), (2, "(2)　ます")]
    lines += [
        (1, "（開く時刻）"),
        (0, "第３条　市場は朝の五時に開く。"),
        (1, "（休む日）"),
        (0, "第４条　日曜日は休む。"),
    ]
    assert headings(Result(paper(*lines), size=A4).markdown) == [
        "# 市場の運営に関する基準",
        "## 第一　通則",
        "## 第二　設備",
        "### １　氷の置場",
        "### ２　計量の器具",
        "#### （開く時刻）",
        "#### （休む日）",
    ]


def test_a_short_line_after_a_blank_one_heads_a_part_of_a_speech():
    parts = [
        (1, FIRST),
        (0, "　"),
        (0, "漁業"),
        (1, SECOND),
        (0, "　"),
        (0, "農業"),
        (1, FIRST),
        (0, "以上"),
        (1, SECOND),
    ]
    assert headings(Result(paper(*parts), size=A4).markdown) == ["# 漁業", "# 農業"]


def test_a_head_that_stands_once_goes_with_the_one_beside_it():
    heads = [
        text_at("港の手引", 80, 810) + text_at(word, 440, 810) for word in ("魚の話", "網の話", "船の話", "塩の話")
    ]
    page = Result(*(head + paper((1, FIRST)) for head in heads), size=A4)
    assert page.markdown == "\n\n".join([FIRST] * 4) + "\n"


def test_words_that_lie_over_a_tables_rule_stay_whole():
    cells = text_at("春", 84, 685) + text_at("夏", 204, 685) + text_at("網を繕う期間", 170, 665)
    (table,) = Output(Result(rules([80, 200, 400], [700, 680, 660]) + " f " + cells, size=A4).markdown).tables
    assert table[1] == ["網を繕う期間", ""]


def test_a_list_in_another_font_is_not_a_row_of_headings():
    names = "".join(
        text_at(name, 92, 680 - 20 * n, font="G")
        for n, name in enumerate(["まぐろ", "かつお", "さば", "いわし", "あじ"])
    )
    assert not headings(Result(paper((1, FIRST)) + names + paper((1, SECOND), y=560), size=A4).markdown)


def test_a_bookmark_makes_a_heading():
    stream = paper((1, FIRST), (0, "山の暮らし"), (1, SECOND))
    title = f"<feff{'山の暮らし'.encode('utf-16-be').hex()}>"
    objects = ["<</First@1/Last@1/Count 1>>", f"<</Title{title}/Parent@0/Dest[4 0 R/Fit]>>"]
    assert headings(Result(stream, size=A4, catalog="/Outlines@0", objects=objects).markdown) == ["# 山の暮らし"]
    assert not headings(Result(stream, size=A4).markdown)


def test_code_keeps_its_lines_and_is_no_heading():
    code = ["# count the fish", "for box in boxes:", "    total += box", "", "print(total)"]
    listing = "".join(
        text_at(line.strip(), 92 + 6 * (len(line) - len(line.lstrip())), 680 - 13 * n, 10, "M")
        for n, line in enumerate(code)
        if line
    )
    page = Result(paper((1, FIRST)) + listing + text_at("See the Manual for more.", 80, 580, font="L"), size=A4)
    assert page.markdown == f"{FIRST}\n\n```\n" + "\n".join(code) + "\n```\n\nSee the Manual for more.\n"


def test_a_budget_keeps_its_tables_apart_and_its_amounts_after_their_words():
    grid = rules([80, 200, 400], [700, 680, 620]) + " " + rules([80, 200, 400], [580, 560]) + " f "
    cells = [("区分", 84, 685), ("説明", 204, 685), ("1.総務費", 84, 665), ("市場の屋根の修繕に要する", 204, 665)]
    cells += [("4,200", 365, 665), ("経費", 204, 651), ("看板の費用", 204, 637), ("310", 377, 637)]
    cells += [("款　2.民生費", 80, 590), ("1.福祉費", 84, 565), ("敬老会の費用", 204, 565)]
    drawn = "".join(text_at(*cell, font="L" if cell[0].isascii() else "F") for cell in cells)
    assert Result(grid + drawn, size=A4).markdown.split("\n\n") == [
        "| 区分 | 説明 |\n| --- | --- |\n| 1.総務費 | 市場の屋根の修繕に要する経費　4,200　看板の費用　310 |",
        "款　2.民生費",
        "| 1.福祉費 | 敬老会の費用 |\n| --- | --- |\n",
    ]


def test_the_labels_above_two_tables_are_not_one_interrupted_sentence():
    def page(section):
        labels = (
            text_at(f"款　{section}", 80, 710) + text_at("項　管理費", 250, 710) + text_at("（単位：円）", 440, 710)
        )
        cells = text_at("区分", 84, 685) + text_at("金額", 204, 685) + text_at(section, 84, 665)
        return labels + rules([80, 200, 512], [700, 680, 660]) + " f " + cells

    markdown = Result(paper((1, FIRST)), page("総務費"), page("民生費"), size=A4).markdown
    assert "（単位：円）款" not in markdown and len(Output(markdown).tables) == 2


def test_rows_that_line_up_without_rules_stay_rows():
    titles = [
        "市場の予算",
        "港の岸壁を直す工事の請負契約を結び、あわせて倉庫を借りることについて",
        "畑の貸付け",
        "祭りの補助",
    ]
    stream, y = "", 700
    for number, title in zip("１２３４", titles, strict=True):
        stream += text_at(f"議案第{number}号", 80, y) + across(title, 170, y, 26)
        y -= 20 * len(wrapped(title, 26))
    (table,) = Output(Result(stream, size=A4).markdown).tables
    assert table == [[f"議案第{number}号", title] for number, title in enumerate(titles, 1)]


def test_rows_between_column_rules_are_parted_but_wrapped_cells_are_not():
    def table(left, right):
        cells = [
            text_at(text, x, 665 - 14 * n) for x, texts in ((84, left), (244, right)) for n, text in enumerate(texts)
        ]
        stream = rules([80, 240, 400], [700, 680, 620]) + " f " + text_at("甲", 84, 685) + text_at("乙", 244, 685)
        return Output(Result(stream + "".join(cells), size=A4).markdown).tables[0][1:]

    names, uses = ["網", "釣りの道具", "氷"], ["いわしを捕る", "貸す", "魚を冷やす"]
    assert table(names, uses) == [list(row) for row in zip(names, uses, strict=True)]
    assert table(names, wrapped(FIRST[:30], 12)) == [["".join(names), FIRST[:30]]]


def test_a_note_in_the_texts_own_size_does_not_break_its_sentence():
    text = paper((1, FIRST[:25])) + text_at("1", 392, 765, 7, "L") + paper((1, (SECOND * 2)[:71]), y=740)
    note = "80 130 m 230 130 l S " + text_at("1", 80, 117, 7, "L") + text_at("港の記録による", 86, 112)
    markdown = Result(text + note, paper((0, (SECOND * 2)[71:])), size=A4).markdown
    assert markdown == f"{FIRST[:25]}[^1]\n\n{SECOND * 2}\n\n[^1]: 港の記録による\n"


def test_a_head_above_tiers_comes_first():
    page = Result(
        text_at("港と山の話　第二号", 120, 342) + down(wrapped(FIRST * 2, 11)) + down(wrapped(SECOND * 2, 11), y=180)
    )
    lines = in_reading_order(read_layout(Pdf(page.path, 72), 1).items)
    assert "".join(line.text for line in lines) == "港と山の話　第二号" + FIRST * 2 + SECOND * 2


def test_tiers_in_a_frame_are_not_a_table():
    frame = "60 40 280 300 re S 60 187 m 340 187 l S "
    page = Result(frame + down(wrapped(FIRST * 2, 11), y=334) + down(wrapped(SECOND * 2, 11), y=180))
    assert "".join(page.markdown.split()) == FIRST * 2 + SECOND * 2


def test_a_page_in_smaller_type_is_not_a_footnote():
    small = text_at("1. 市場の人に聞く", 80, 700, 9, "G") + across(SECOND * 4, 80, 680, 48, size=9)
    markdown = Result(paper((1, FIRST * 9)), small, size=A4).markdown
    assert "[^" not in markdown and headings(markdown) == ["# 1.　市場の人に聞く"]


def test_a_charts_labels_go_only_with_a_caption_or_ticks():
    chart = (
        paper((1, FIRST))
        + picture(100, 400, 300, 200)
        + "1 g 150 495 60 16 re f 0 g "
        + text_at("水揚げ高", 160, 500, 9)
    )
    assert Result(chart, size=A4).removed == []
    captioned = Result(chart + text_at("図1　魚の量", 100, 382, 9) + text_at("資料）漁協", 100, 368, 9), size=A4)
    assert captioned.removed == [("in a figure", "水揚げ高")]


def test_ruby_in_a_table_is_recorded():
    cells = text_at("魚", 84, 683) + text_at("鰯", 204, 683) + text_at("いわし", 201, 694, 6)
    assert Result(rules([80, 200, 400], [702, 678]) + " f " + cells, size=A4).removed == [("ruby", "いわし")]


def test_marks_for_reading_chinese_are_left_out_like_ruby():
    base = "".join(text_at(c, 300, 330 - 18 * n, font="V") for n, c in enumerate("少年易老学難成"))
    marks = text_at("レ", 297, 282, 6, "V") + text_at("ク", 309, 288, 6, "V") + text_at("レ", 297, 228, 6, "V")
    assert Result(base + marks + down(wrapped(FIRST, 20), x=276)).markdown == f"# 少年易老学難成\n\n{FIRST}\n"


def test_an_engines_order_is_kept_where_a_line_looks_smaller():
    rows = [
        ("川の水を引いて水車を回し、村の人は米をつき粉を", 26),
        ("ひいていたという話", 17),
        ("荷車は朝のうちに町へ着き、夕方には塩と油を積んで", 25),
    ]
    lines = (
        f'<LINE X="100" Y="{100 + 45 * n}" WIDTH="{24 * len(text)}" HEIGHT="{height}" STRING="{text}"/>'
        for n, (text, height) in enumerate(rows)
    )
    Path("a.xml").write_text(f'<OCRDATASET><PAGE WIDTH="900" HEIGHT="900">{"".join(lines)}</PAGE></OCRDATASET>')
    assert "".join(convert(read_files([Path("a.xml")])).split()) == "".join(text for text, _ in rows)


def test_an_engines_heading_with_nothing_under_it_is_display_type():
    blocks = [
        ("section_headings", 100, "港の便り"),
        (None, 200, FIRST),
        ("section_headings", 400, "入場無料"),
        (None, 500, "雨天決行"),
    ]
    Path("a.json").write_text(json.dumps(yomitoku(*blocks)))
    assert headings(convert(read_files([Path("a.json")]))) == ["# 港の便り"]


def test_the_mixture_of_two_gaussians_is_scikit_learns():
    rng = np.random.default_rng(0)
    sizes = np.r_[rng.normal(1, 0.02, 200), rng.normal(1.3, 0.1, 30)]
    ours = Mixture.fit(sizes, (1, 1.4), 1e-4)
    theirs = GaussianMixture(2, means_init=[[1], [1.4]], reg_covar=1e-4, tol=1e-9, random_state=0).fit(sizes[:, None])
    np.testing.assert_allclose(ours.posterior(sizes), theirs.predict_proba(sizes[:, None]), atol=1e-3)


def test_merging_glyphs_to_save_memory_changes_nothing(real_data):
    for name in ("tex_platex.pdf", "mhlw_fee_table_2022_pharmacy.pdf"):
        compact = read_files([path := real_data / "pdfs" / name])
        plain = read_files([path])
        plain.layouts = [read_layout(Pdf(path, 72), n + 1) for n in range(len(compact.layouts))]
        assert convert(compact) == convert(plain)
