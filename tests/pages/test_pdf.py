import sys

import numpy as np
import pytest

from jdococr.errors import UserError
from jdococr.pages.pdf import MAX_RENDERED_PIXELS, Pdf
from tests.pdfs import write_pdf
from tests.samples import run_process

# This script runs as on a compute node, which has no Japanese system font.
WITHOUT_FONTS = """
import sys, pathlib, numpy
from jdococr.pages import pdf
pdf._FONT_FOLDERS = ()
for name in sys.argv[1:]:
    first, second = (numpy.asarray(pdf.Pdf(pathlib.Path(name), 144).render(number)) < 128 for number in (1, 2))
    assert first.sum() > 1000 and (first != second).sum() > 1000, name
"""


def test_japanese_shows_ink_though_its_font_is_not_embedded():
    kinds = [("Ryumin-Light", True), ("GothicBBB-Medium", False), ("MS-Mincho", False), ("MS-PGothic", True)]
    files = [write_pdf(f"{font}.pdf", ["縦書きの文書", "鬱蒼とした森"], font=font, vertical=v) for font, v in kinds]
    done = run_process(sys.executable.rpartition("/")[2], "-c", WITHOUT_FONTS, *files)
    assert done.returncode == 0, done.stderr


def test_a_page_is_drawn_upright_on_white_at_its_dpi():
    pdf = Pdf(write_pdf("a.pdf", ["日本語"], rotate=90), 144)
    image = np.asarray(pdf.render(1))
    assert image.shape == (288, 400, 3)
    assert image[:, :300].min() == 255 and image[:, 300:].min() < 50
    assert pdf.text_layer(1) == "日本語"


def test_a_poster_is_drawn_within_the_limit():
    image = Pdf(write_pdf("a.pdf", ["大"], size=(14400, 14400)), 600).render(1)
    assert image.width * image.height == pytest.approx(MAX_RENDERED_PIXELS, rel=0.01)


def test_what_cannot_be_opened_names_its_cause(tmp_path):
    whole = write_pdf("whole.pdf", ["一", "二"]).read_bytes()
    files = {"cut short": whole[: len(whole) * 3 // 4], "not a PDF": b"<html>", "damaged": b"%PDF-1.4\n%%EOF"}
    files["encrypted"] = write_pdf("locked.pdf", ["一"], encrypted=True).read_bytes()
    for number, (cause, data) in enumerate(files.items()):
        (tmp_path / f"{number}.pdf").write_bytes(data)
        with pytest.raises(UserError, match=f"{number}.pdf: .*{cause}"):
            Pdf(tmp_path / f"{number}.pdf", 72).page_count()
    (tmp_path / "padded.pdf").write_bytes(whole + b"\0" * 4000)
    assert Pdf(tmp_path / "padded.pdf", 72).page_count() == 2
