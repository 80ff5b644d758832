"""Conversion of typeset books whose Markdown is known, in both directions and in many designs."""

import random
import shutil
from collections import Counter

import pypdfium2
import pytest
from rapidfuzz.distance import Levenshtein

from benchmarks.corpus.measures import counts, flat, parsed
from benchmarks.corpus.typeset import printer, typeset
from jdococr.corpus.readers.any import read_files
from jdococr.corpus.rules.convert import convert
from jdococr.layout.lines import build_lines
from jdococr.layout.pdf_content import open_content
from jdococr.layout.reading_order import in_reading_order
from jdococr.layout.runs import build_runs
from jdococr.pages.pdf import Pdf
from jdococr.runtime.bundled import bundled_font

WORDS = "図書館 資料 研究者 テキスト 画像 文字認識 縦書き 新聞 明治時代 データ OCR 25年 1,200円"


def paragraphs(seed, count=24):
    rng = random.Random(seed)

    def sentence():
        clauses = ("の".join(rng.choices(WORDS.split(), k=rng.randint(2, 4))) for _ in range(rng.randint(1, 3)))
        return "は、".join(clauses) + rng.choice(["である。", "ではない。", "を用いた。"])

    return ["".join(sentence() for _ in range(rng.randint(3, 9))) for _ in range(count)]


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    folder = tmp_path_factory.mktemp("books")
    with pytest.MonkeyPatch.context() as patch, printer() as page:
        patch.setenv("JDOCOCR_CACHE", str(folder))
        return [typeset(page, paragraphs(seed), seed, folder / f"{seed}.pdf") for seed in range(16)]


@pytest.mark.parametrize("vertical", [True, False])
def test_the_markdown_comes_back(vertical, books):
    total = Counter()
    for book in (book for book in books if book.vertical == vertical):
        document = read_files([book.path])
        total += counts(book, convert(document), document.removed)
    assert min(total[name] for name in ("notes", "split", "headings", "furniture")) >= 5
    assert total["kept"] >= 0.998 * total["body"]
    assert total["whole"] >= 0.95 * total["paragraphs"]
    assert total["gone"] >= 0.97 * total["furniture"]
    assert total["level"] == total["headings"] == total["marked"]
    assert total["rejoined"] >= 0.9 * total["split"]
    assert total["moved"] >= 0.95 * total["notes"]


def test_the_order_comes_from_glyph_positions_and_not_from_the_file(books):
    for book in books[:6]:
        with open_content(Pdf(book.path, 72), 1) as content:
            glyphs = [glyph._replace(order=None) for glyph in content.glyphs]
        shuffled = random.Random(0).sample(glyphs, len(glyphs))
        texts = [
            [line.text for line in in_reading_order(build_lines(build_runs(variant))) if len(line.text) > 16]
            for variant in (glyphs, shuffled)
        ]
        assert texts[0] == texts[1] != []


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_rotated_page_reads_the_same(degrees, books, tmp_path):
    for book in books[:2]:
        expected = convert(read_files([book.path]))
        with pypdfium2.PdfDocument(book.path) as turned:
            for page in turned:
                matrix = pypdfium2.PdfMatrix().rotate(degrees)
                media_box = matrix.on_rect(*page.get_mediabox())
                pypdfium2.raw.FPDFPage_TransFormWithClip(page, matrix.to_raw(), None)
                page.set_mediabox(*media_box)
            turned.save(tmp_path / f"{book.path.stem}.pdf")
        # PDFium itself misplaces a few glyphs on such a page.
        markdown = convert(read_files([tmp_path / f"{book.path.stem}.pdf"]))
        assert Levenshtein.normalized_distance(markdown, expected) < 0.005


@pytest.mark.parametrize(
    "style",
    [
        "table {border-collapse: collapse} td {border: 1px solid; padding: 0}",
        "td, table {border: 1px solid}",
        "table {border-spacing: 0} td {padding: .3em 1em} tr:nth-child(odd) td {background: #ccc}",
    ],
    ids=["tight", "double rules", "only shaded"],
)
def test_no_kind_of_table_loses_a_cell(style, books, tmp_path):
    rows = [[f"{2000 + n}年", f"項目{n}", f"{n * 1234:,}"] for n in range(12)]
    cells = "".join("<tr>" + "".join(f"<td>{cell}" for cell in row) for row in rows)
    font = f'@font-face {{font-family: f; src: url("{bundled_font().as_uri()}")}}'
    head = f'<meta charset="utf-8"><style>{font} {style}</style>'
    (tmp_path / "a.html").write_text(f'{head}<body style="font-family: f"><p>{paragraphs(0)[0]}<table>{cells}</table>')
    with printer() as page:
        page.goto((tmp_path / "a.html").as_uri())
        page.evaluate("document.fonts.ready")
        page.pdf(path=tmp_path / "a.pdf", print_background=True)
    blocks, _ = parsed(convert(read_files([tmp_path / "a.pdf"])))
    assert flat(blocks).endswith(flat([("table", rows)]))
    assert ("table", rows) in blocks
