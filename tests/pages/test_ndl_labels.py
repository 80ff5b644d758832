"""The labels that NDL's boxes become."""

import random
import re
from pathlib import Path

import pytest

from jdococr.pages.sets import PageSetSettings, open_page_set
from tests.pages.ndl_samples import TEST, Row, columns, elements, position, write, write_book, write_json, write_voc

CAT = "吾輩は猫である名前はまだ無いどこで生れたかとんと見當がつかぬ何でも薄暗いじめじめした所で泣いて居た"
BOY = "親讓りの無鐵砲で小供の時から損ばかりして居る小學校に居る時分學校の二階から飛び降りて腰を拔かした事"
HILL = "山路を登りながらかう考へた智に働けば角が立つ情に棹させば流される意地を通せば窮屈だ兎角に人の世は"
TEACHER = "私は其人を常に先生と呼んでゐただから此所でもただ先生と書く丈で本名は打ち明けない"


def write_part2(rows, degrees=0):
    return write_book(elements(rows, degrees))


FORMS = pytest.mark.parametrize("write_form", [write_json, write_voc, write_part2])


def pages_of_copy():
    return open_page_set(PageSetSettings("ndl", "ndl"), "test").pages


def page_of(write_form, rows, **options):
    write_form(random.Random(0).sample(rows, len(rows)), **options)
    (page,) = pages_of_copy()
    return page


@pytest.mark.parametrize("write_form", [write_json, write_voc])
@pytest.mark.parametrize("degrees", [0, 1, -1])
def test_a_spread_in_tiers_is_read_page_by_page(write_form, degrees):
    right = [Row("第一章總論", 28, 2), Row("八十六", 28, 21), *columns(CAT, 25, 0), *columns(BOY, 25, 12.3)]
    left = [*columns(HILL, 11, 0), *columns(TEACHER, 11, 12.7), Row("八十七", 0.5, 21)]
    page = page_of(write_form, right + left, degrees=degrees)
    assert "".join(page.text.split()) == f"第一章總論八十六{CAT}{BOY}{HILL}{TEACHER}八十七"
    assert (page.metadata["is_vertical"], page.metadata["is_one_column"]) == (True, False)


@pytest.mark.parametrize("write_form", [write_json, write_part2])
@pytest.mark.parametrize("degrees", [4, -4])
def test_a_skewed_page_keeps_its_tiers(write_form, degrees):
    page = page_of(write_form, columns(CAT * 3, 25, 0) + columns(BOY * 3, 25, 12.7), degrees=degrees)
    assert page.text == f"{CAT * 3}\n\n{BOY * 3}"


@FORMS
def test_heads_stand_where_they_are_and_wrapped_lines_are_joined(write_form):
    head, number = Row("漱石全集", 12, -2, 0.8, "横", "柱"), Row("一二", 12, 14, 0.8, "横", "ノンブル")
    page = page_of(write_form, [head, *columns(CAT, 20, 0), *columns(BOY, 11, 0), number])
    assert page.text == f"漱石全集\n\n{CAT}\n\n{BOY}\n\n一二"
    assert page.metadata["is_one_column"] is True


@FORMS
def test_ruby_is_left_out_and_a_line_of_kana_is_not(write_form):
    ruby = [Row("わがはい", 21, 0, 0.5, kind="ルビ"), Row("ね", 21, 3, 0.5, kind="ルビ")]
    page = page_of(write_form, [*columns(CAT, 20, 0), *ruby, Row("ですます", 11, 0), Row("ちひさく", 9, 0, 0.6)])
    assert page.text == f"{CAT}\n\nですます\n\nちひさく"


@FORMS
def test_warichu_is_read_where_it_interrupts_its_line(write_form):
    note = [Row("名は未だ詳", 22.3, 5, 0.5, kind="割注"), Row("ならず", 21.8, 5, 0.5, kind="割注")]
    page = page_of(write_form, [Row("此處に猫有", 21.8, 0), *note, Row("りと云ふ", 21.8, 7.6), *columns(CAT, 20, 0)])
    assert "".join(page.text.split()) == f"此處に猫有名は未だ詳ならずりと云ふ{CAT}"


@FORMS
def test_labels_above_the_lines_are_not_a_running_head(write_form):
    items = [("一", "傳染病豫防に關する件"), ("二", "遺族扶助料支給の件"), ("三", "療治料及び給助料の件")]
    rows = [Row(text, 9 - 2 * n, y) for n, item in enumerate(items) for text, y in zip(item, (0, 2), strict=True)]
    assert page_of(write_form, rows).text.split() == [text for item in items for text in item]


def test_a_horizontal_spread_starts_on_the_left():
    rows = [
        Row(text[n : n + 12], x, n / 7, direction="横") for text, x in ((CAT, 0), (BOY, 18)) for n in range(0, 60, 12)
    ]
    page = page_of(write_json, [row for row in rows if row.text])
    assert (page.text, page.metadata["is_vertical"]) == (f"{CAT}\n\n{BOY}", False)


@pytest.mark.parametrize("typed", ["論總", "總論"])
def test_a_right_to_left_line_is_read_from_the_right_however_it_was_typed(typed):
    line = elements([Row("論總", 0, 0, direction="右から左")]).replace('STRING="論總"', f'STRING="{typed}"')
    write_book(line)
    assert pages_of_copy()[0].text == "總論"


def test_head_notes_and_tables_of_part_2():
    cells = [("百圓以上", "七百圓"), ("八拾圓以上", "六百圓"), ("拾圓未滿", "百五拾圓")]
    rows = [Row(text, 8 - 2 * n, y) for n, row in enumerate(cells) for text, y in zip(row, (0, 8), strict=True)]
    table = f'<BLOCK TYPE="表組" {position([*rows[0].quad(), *rows[-1].quad()])}/>'
    write_book(elements([*rows, *columns(CAT, 20, 0), Row("猫の事", 18.2, -3, 0.7, kind="頭注")]) + table)
    assert pages_of_copy()[0].text == f"猫の事\n\n{CAT}\n\n" + "\n".join(map("\t".join, cells))


def test_what_was_not_transcribed_is_marked_counted_or_left_out(caplog):
    box, line = position(Row("範圍", 9, 9).quad()), elements([Row("一字〓けたり", 0, 0)])
    with_inline = line.replace("</LINE>", f'<INLINE TYPE="欧文" {box}/></LINE>')
    write_book(f'{line}<BLOCK TYPE="図版" {box}/>', f'{line}<BLOCK TYPE="数式" {box}/>', with_inline, "")
    write_json([Row("二字▣▣たり", 0, 0)], dontcare=2)
    found = [(page.text, page.metadata["illegible"], page.metadata["unlabelled_regions"]) for page in pages_of_copy()]
    assert found == [("一字▣けたり", 1, 1), ("", 0, 0), ("二字▣▣たり", 2, 2)]
    assert (
        f"2 pages of NDL's part 2 are left out, because they show text that was not transcribed: {TEST}" in caplog.text
    )


@pytest.mark.parametrize("name", ["digidepo_2531162_0024", "tategaki2026-04-24-094138"])
def test_real_boxes_come_out_in_ndlocrs_own_order(real_data, name):
    xml = (real_data / f"ocr_output/ndlocr_lite/{name}.xml").read_text(encoding="utf-8")
    write(Path(f"ndl/1950/{TEST}/xml/{TEST}.xml"), xml)
    (page,) = open_page_set(PageSetSettings("ndl", "ndl"), "test", with_images=False).pages
    lines = sorted(
        (int(order), text) for order, text in re.findall(r'TYPE="本文".*ORDER="(\d+)" STRING="(.{8,})"', xml)
    )
    starts = ["".join(page.text.split()).index("".join(text.split())) for _, text in lines]
    assert len(starts) > 4
    assert starts == sorted(starts)


@FORMS
def test_no_character_is_lost_wherever_the_boxes_lie(write_form):
    """A size of -0.1 cancels the border, and so gives a box without thickness."""
    rng = random.Random(0)
    for count in (1, 2, 5, 40) * 10:
        texts = ("".join(rng.choices("漢字國語12", k=rng.randint(1, 12))) for _ in range(count))
        sizes = (-0.1, 0.5, 1, 1, 2)
        rows = [Row(t, rng.uniform(0, 40), rng.uniform(0, 30), rng.choice(sizes), rng.choice("縦縦横")) for t in texts]
        assert sorted("".join(page_of(write_form, rows).text.split())) == sorted("".join(row.text for row in rows))
