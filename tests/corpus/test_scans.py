"""`jdococr corpus` on scans, which the built-in reader reads."""

from pathlib import Path

import pypdfium2

from jdococr.corpus.readers import scans
from tests.corpus.test_run import save, yomitoku
from tests.pdfs import write_pdf
from tests.reader.samples import PROSE, blank, errors, vertical
from tests.samples import read_jsonl


def test_a_folder_of_scans_is_a_book_whose_sentences_run_on(jdococr):
    Path("本").mkdir()
    for name, page in (("p9.png", vertical(PROSE[:84])), ("p10.JPG", vertical(PROSE[84:])), ("p11.png", blank())):
        page.save(f"本/{name}")
    jdococr("corpus", "本", "by_folder=true", "out=out")
    (row,) = read_jsonl(Path("out/corpus.jsonl"))
    assert errors(row["text"], PROSE) <= 3 and row["text"].count("\n") == 1
    assert (row["scanned_pages"], row["unread_pages"]) == ([1, 2, 3], [3])
    jdococr("corpus", "本", "out=single")
    assert [row["characters"] > 0 for row in read_jsonl(Path("single/corpus.jsonl"))] == [True, True, False]


def test_a_scanned_page_within_a_pdf_is_read_in_its_place(jdococr):
    vertical().save("scan.pdf", resolution=150)
    with pypdfium2.PdfDocument(write_pdf("typed.pdf", ["前の頁である。", "後の頁である。"])) as document:
        document.import_pages(scan := pypdfium2.PdfDocument("scan.pdf"), index=1)
        document.save("mixed.pdf")
        scan.close()
    jdococr("corpus", "mixed.pdf", "out=out")
    (row,) = read_jsonl(Path("out/corpus.jsonl"))
    assert errors(row["text"], f"前の頁である。{PROSE}後の頁である。") <= 3
    assert (row["scanned_pages"], row["unread_pages"]) == ([2], [])


def test_the_images_beside_an_engines_results_are_not_read_again(jdococr):
    save(Path("in/p1.json"), yomitoku((None, 300, "本文である。")))
    vertical().save("in/p1.png")
    jdococr("corpus", "in", "out=out")
    assert [row["text"] for row in read_jsonl(Path("out/corpus.jsonl"))] == ["本文である。\n"]


def test_a_long_scanned_book_is_sent_to_ocr_at_once(refusal):
    Path("本").mkdir()
    for number in range(scans.MAX_SCANNED_PAGES + 1):
        blank(8, 8).save(f"本/scan{number}.png")
    refusal("corpus", "本", "by_folder=true", "out=out")
    assert "501 pages are scans" in read_jsonl(Path("out/errors.jsonl"))[0]["error"]
