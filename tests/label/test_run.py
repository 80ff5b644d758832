from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmarks.labelling import errors_against, known_texts, print_pdfs, real_preset
from jdococr.label.page import label_page
from jdococr.metrics.text import normalise
from jdococr.pages.pdf import Pdf
from jdococr.pages.sets import PageSetSettings, open_page_set
from jdococr.pages.transcription import Policy
from jdococr.synth.settings import SynthConfig
from tests.pdfs import lines_at, write_pdf, write_streams
from tests.samples import read_jsonl
from tests.synth.samples import need_chromium, texts_file

TEXT = "縦書きの文書は上から下へ読み右の行から左の行へと進む"
SHOWN = lines_at(TEXT)
# Eight by eight pixels of stripes.
PICTURE = "q {} cm BI /W 8 /H 8 /BPC 1 /CS /G /F /AHx ID 0f0f00ff33335555> EI Q "


def outcome(stream, policy=None, **options):
    return label_page(Pdf(write_streams("a.pdf", [stream], **options), 150), 1, policy or Policy()).row


def claiming(shown, claimed, x=12, y=100):
    """One character is drawn, and the file says that it is another."""
    return f"/Span<</ActualText<feff{claimed.encode('utf-16-be').hex()}>>>BDC {lines_at(shown, x, y)}EMC "


def test_pdfs_become_a_page_set_and_the_rest_is_accounted_for(jdococr, refusal):
    write_streams("資料/報告.PDF", [SHOWN, "", PICTURE.format("144 0 0 200 0 0") + "3 Tr " + SHOWN])
    write_pdf("資料/縦.pdf", [TEXT], vertical=True)
    Path("資料/cut.pdf").write_bytes(Path("資料/縦.pdf").read_bytes()[:500])
    assert "5 in, 4 done, 1 failed" in refusal("label", "資料", "out=out", "workers=1")
    Path("資料/cut.pdf").unlink()
    assert "3 of 4 pages are labelled" in jdococr("label", "資料", "out=out")
    pages = open_page_set(PageSetSettings(path="out"), "test").pages
    rows = [(page.id, page.text, page.metadata["is_vertical"]) for page in pages]
    assert rows == [("報告/1", TEXT, False), ("報告/2", "", False), ("縦/1", TEXT, True)]
    assert Image.open(pages[0].image).size == (300, 417)
    assert [(row["id"], row["reason"]) for row in read_jsonl(Path("out/declined.jsonl"))] == [("報告/3", "hidden")]
    assert "only a PDF has text" in refusal("label", pages[0].image)


@pytest.mark.parametrize(
    ("stream", "reason"),
    [
        (PICTURE.format("144 0 0 200 0 0"), "no_layer"),
        (PICTURE.format("144 0 0 200 0 0") + "3 Tr " + SHOWN, "hidden"),
        (SHOWN + PICTURE.format("144 0 0 200 0 0"), "hidden"),
        (SHOWN + "0 g 10 176 32 16 re f", "hidden"),
        (SHOWN + "1 g 10 176 30 10 re f", "hidden"),
        ("0 0 100 200 re W n " + SHOWN, "unmapped"),
        (PICTURE.format("40 0 0 40 20 20"), "unlabelled"),
        (SHOWN + claiming("犬", "猫"), "wrong_shapes"),
        (SHOWN + claiming("犬", "の"), "wrong_shapes"),
        (SHOWN + claiming("３", "７"), "wrong_shapes"),
        (SHOWN + claiming("犬", "\ue000"), "unmapped"),
        (SHOWN + claiming("犬", " "), "unmapped"),
        (SHOWN + "q .7 .7 -.7 .7 60 0 cm " + lines_at("社外秘", 20, 20) + "Q", "order"),
    ],
)
def test_a_planted_fault_is_declined(stream, reason):
    assert outcome(SHOWN)["text"] == TEXT
    assert outcome(stream).get("reason") == reason


@pytest.mark.parametrize(
    "drawing",
    [
        PICTURE.format("40 0 0 40 20 20"),
        "20 20 m " + "".join(f"{20 + n} {22 + n % 2 * 9} l " for n in range(24)) + "f 46 20 2 9 re f ",
        "0.7 g " + PICTURE.format("130 0 0 50 8 145").replace("/BPC", "/D[0.7 1] /BPC") + "0 g ",
    ],
    ids=["a picture", "outlined letters", "a picture behind the text"],
)
def test_what_may_hold_words_is_painted_out(drawing):
    plain, painted = (
        label_page(Pdf(write_streams(f"{len(stream)}.pdf", [stream]), 150), 1, Policy())
        for stream in (SHOWN, drawing + SHOWN)
    )
    assert painted.row == plain.row | {"painted_out": 1}
    assert painted.image == plain.image


def test_a_comment_is_neither_drawn_nor_written():
    note = "/Annots[<</Subtype/Ink/Rect[10 10 90 40]/InkList[[12 12 80 30]]/C[0 0 0]/Contents(x)>>]"
    plain, marked = (
        label_page(Pdf(write_streams(f"{len(more)}.pdf", [SHOWN], more=more), 150), 1, Policy()) for more in ("", note)
    )
    assert marked == plain


def test_columns_are_kept_only_where_the_file_agrees_with_the_layout():
    left, right = lines_at(TEXT * 2), lines_at(TEXT[::-1] * 2, x=160)
    assert normalise(outcome(left + right, size=(300, 200))["text"]) == TEXT * 2 + TEXT[::-1] * 2
    assert outcome(right + left, size=(300, 200))["reason"] == "order"


def test_a_turned_or_tall_page_is_upright_and_whole():
    for rotate in (90, 180, 270):
        turned, plain = (
            label_page(Pdf(write_pdf(f"{n}.pdf", [TEXT], rotate=n), 150), 1, Policy()) for n in (rotate, 0)
        )
        assert turned == plain
    assert outcome(lines_at(TEXT, y=820), size=(595, 842))["text"] == TEXT


def test_the_policy_decides_ruby_and_running_heads():
    body = "".join(lines_at(TEXT[start : start + 10], y=150 - 2.2 * start) for start in (0, 10, 20))
    page = (
        lines_at("柱の文字", y=188, size=8)
        + body
        + lines_at("ぶんしょ", 60, 162, size=6)
        + lines_at("１２", 66, 8, size=8)
    )
    assert outcome(page)["text"] == f"柱の文字\n\n{TEXT}\n\n１２"
    glossed = TEXT.replace("文書", "文書《ぶんしょ》")
    assert outcome(page, Policy("brackets", "omit"))["text"] == glossed
    assert outcome(page, Policy(running_heads="tagged"))["text"].startswith("<header>柱の文字</header>")


def test_it_writes_the_label_that_the_generator_wrote(jdococr):
    need_chromium()
    config = SynthConfig(paths=[str(texts_file(Path("t.jsonl")))], pages=24, fonts="IPAexGothic")
    config.preset = real_preset(max_figures=0)
    known = print_pdfs(config, Path("pdfs"))
    jdococr("label", "pdfs", "out=out", "workers=1")
    figures = errors_against(known, Path("out"))
    assert int(figures["Kept"].split()[0]) >= 12
    assert not figures["On pages"]


def test_real_pdfs(real_data):
    def row(name, number):
        return label_page(Pdf(real_data / "pdfs" / f"{name}.pdf", 150), int(number), Policy()).row

    rows = [(row(*page.split("/")), text) for page, text in known_texts(real_data).items()]
    assert np.mean(["text" in own for own, _ in rows]) > 0.9
    assert all(normalise(own["text"]) == normalise(text) for own, text in rows if "text" in own)
    assert row("kanpo_2026-02-19_1650_p1", 1)["reason"] == "unmapped"
    # The chart is painted out. The side tab comes after the running head, and the note before the page number.
    text = row("mlit_white_paper_2025_ch1", 1)["text"]
    assert normalise(text).startswith("第1節担い手不足等によるサービスの供給制約I第1章国土交通分野における")
    assert "図表Ⅰ-1-1-1　直面する課題\n\n資料）国土交通省\n\n" in text
    assert normalise(text).endswith("買い物等)のことをいう。4国土交通白書2025")
    assert "資料）国土交通省\n\n（建設業における時間外労働規制）" in row("mlit_white_paper_2025_ch1", 3)["text"]
    assert "Ⅰ\n\n第1章" in row("mlit_white_paper_2025_ch1", 15)["text"].replace("　", "\n\n")
    assert normalise(row("mlit_white_paper_2025_ch1", 2)["text"]).endswith("現状と課題国土交通白書20255")
