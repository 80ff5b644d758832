"""Results on real files, which were checked against the pages, must not change."""

import re

import pytest

from benchmarks.corpus.real_pages import CHECKS, failures
from jdococr.corpus.readers.any import read_files
from jdococr.corpus.rules.convert import convert
from jdococr.layout.characters import GETA
from jdococr.layout.pdf import NOT_NAMED, UNMAPPED, read_layout
from jdococr.metrics.text import normalise
from jdococr.pages.pdf import Pdf
from tests.samples import read_jsonl


@pytest.fixture
def converted(real_data):
    def run(pattern):
        (path,) = real_data.glob(pattern)
        document = read_files([path])
        return convert(document), document

    return run


@pytest.mark.parametrize(("pdf", "source"), [("neko*", "4inch.pdf"), ("*2022_55*", "000907845.pdf")])
def test_vertical_books_have_their_pages_text_without_ruby(pdf, source, converted, real_data):
    markdown, document = converted(f"pdfs/{pdf}")
    text = normalise(markdown.replace("#", ""))
    rows = [row for row in read_jsonl(real_data / "pages/metadata.jsonl") if row["document"] == source]
    pages = [normalise(row["text"]).replace("䢣", GETA) for row in rows if row["page"] < len(document.layouts)]
    assert pages and [page for page in pages if page not in text] == []
    assert {row["reason"] for row in document.removed} - {NOT_NAMED} == {"ruby"}


def test_a_notice_comes_out_in_whole_sentences(converted):
    paragraphs = converted("pdfs/*2022_55*")[0].split("\n\n")
    assert (
        "(3)　感染防止対策につき、感染対策向上加算１に係る届出を行っている保険医療機関等と連携していること。"
        in paragraphs
    )
    assert not [
        text
        for text in paragraphs
        if re.match("[ぁ-ん、。）]", text) and not re.match("がん|いずれ|てんかん|せん妄|うつ|へ　", text)
    ]


def test_a_white_paper_loses_its_furniture_and_charts_and_keeps_its_notes(converted):
    markdown, _ = converted("pdfs/mlit*")
    assert "国土交通白書" not in markdown
    assert markdown.count("国土交通分野における担い手不足等によるサービスの供給制約の現状と課題") == 1
    assert "担い手不足等によるサービス[^1]の供給制約" in markdown
    assert "\n[^1]: 本白書におけるサービスとは、" in markdown
    assert "「地域の守り手」として、国民生活や社会経済を支える" in markdown
    assert "また、建設業の賃金水準は、着実な上昇が見られるものの、" in markdown
    assert "359万円" not in markdown


def test_a_tex_manual_has_its_levels_tables_and_words(converted):
    markdown, _ = converted("pdfs/tex_plextarray.pdf")
    assert markdown.startswith("# Package plextarray v1.1d\n\nHironobu Yamashita\n")
    assert "| りんご | 170円 | 青森県 |" in markdown
    assert "optional argument for direction specification" in markdown
    assert re.search(r"^## 2.*\n(?:.*\n)*?### 2\.1", converted("pdfs/tex_platex.pdf")[0], re.MULTILINE)


def test_an_unmapped_layer_gives_no_text_and_the_page_is_read_from_its_image(converted, real_data):
    layout = read_layout(Pdf(real_data / "pdfs_more/kanpo_2026-02-19_extra35_p2_table.pdf", 72), 1)
    assert (layout.error, layout.items) == (UNMAPPED, [])
    assert "がん登録等の推進に関する法律施行規則等の一部を改正する省令" in converted("pdfs_more/*extra35*")[0]


def test_azure_in_both_spellings(converted):
    markdown, document = converted("ocr_output/azure/layout*")
    assert markdown.startswith("# Attention (machine learning)\n")
    # Azure itself takes one of these heads for a title.
    assert "- Wikipedia" not in markdown and "24/03/2025" not in markdown
    assert sum(row["reason"] == "page number" for row in document.removed) == 7
    with_region, without = (converted(f"ocr_output/azure/*pdf_1{end}.json")[0] for end in ("", "_no*"))
    assert with_region == without
    assert with_region.count("| A | 324 | 55 million units | 2022 |") == with_region.count("55 million") == 1


def test_yomitoku_and_ndlocr(converted):
    markdown, _ = converted("ocr_output/yomitoku/*.json")
    assert "November Vol.287" not in markdown and "| 企業名(五十音順) |" in markdown
    assert (
        "次世代システム開発研究室(次世代室)という場所で仕事をしています。"
        in converted("ocr_output/ndl*/*geppo*.xml")[0]
    )
    markdown, _ = converted("ocr_output/ndl*/*3048008*.xml")
    assert "国立国会図書館司書職員研修課程一覽表の通りである。" in markdown
    assert re.search(r"\| 885 \| 1,124,902.43 \|", markdown)


def test_the_checks_on_the_development_pages_pass(real_data, tmp_path):
    """The long notices and Debian's files are left to the benchmark."""
    checks = [row for row in read_jsonl(CHECKS / "development.jsonl") if not re.search("debian/|notice", row["pdf"])]
    for path in {real_data / check["pdf"] for check in checks}:
        (tmp_path / f"{path.stem}.md").write_text(convert(read_files([path])))
    assert len(checks) > 150 and failures(checks, tmp_path) == []
