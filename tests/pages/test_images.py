import numpy as np
import pytest
from PIL import ExifTags, Image

from jdococr.errors import UserError
from jdococr.pages import images
from jdococr.pages.images import read_image
from jdococr.pages.inspection import inspect_images
from jdococr.pages.page import Page
from tests.samples import picture

INK = np.zeros((96, 64), dtype=bool)
INK[8:56, 40:56] = INK[8:24, 16:40] = True
GREY = Image.fromarray(np.where(INK, 0, 255).astype(np.uint8))
# What a camera does to an upright page before it writes each orientation.
STORED = dict(enumerate([None, "FLIP_LEFT_RIGHT", "ROTATE_180", "FLIP_TOP_BOTTOM", "TRANSPOSE"], 1))
STORED |= {6: "ROTATE_90", 7: "TRANSVERSE", 8: "ROTATE_270"}


def assert_keeps_its_ink(file, frame=None):
    page = Page("p", "", "here", file, frame)
    inspect_images([page])
    image = read_image(page)
    assert image.mode == "RGB"
    grey = np.asarray(image.convert("L"))
    assert np.array_equal(grey < 128, INK)
    assert grey[~INK].mean() > 200


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
@pytest.mark.parametrize("orientation", STORED)
def test_every_exif_orientation_comes_out_upright(orientation, suffix, tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = GREY.transpose(Image.Transpose[STORED[orientation]]) if STORED[orientation] else GREY
    stored.save(tmp_path / f"p.{suffix}", exif=exif)
    assert_keeps_its_ink(tmp_path / f"p.{suffix}")


@pytest.mark.parametrize(
    ("name", "image", "options"),
    [
        ("16.png", Image.fromarray(np.where(INK, 6000, 60000).astype(np.uint16)), {}),
        ("16.tif", Image.fromarray(np.where(INK, 6000, 60000).astype(np.uint16)), {}),
        ("12.tif", Image.fromarray(np.where(INK, 300, 4000).astype(np.uint16)), {}),
        ("float.tif", Image.fromarray(np.where(INK, 0.1, 0.95).astype(np.float32)), {}),
        ("alpha.png", Image.merge("RGBA", [Image.new("L", GREY.size)] * 3 + [GREY.point(lambda v: 255 - v)]), {}),
        ("grey-alpha.png", Image.merge("LA", [Image.new("L", GREY.size), GREY.point(lambda v: 255 - v)]), {}),
        ("palette.png", GREY.convert("P"), {}),
        ("clear-palette.gif", GREY.convert("P"), {"transparency": 255}),
        ("cmyk.jpg", GREY.convert("CMYK"), {}),
        ("cmyk.tif", GREY.convert("CMYK"), {}),
        ("g4.tif", GREY.convert("1"), {"compression": "group4"}),
        ("page.jp2", GREY, {}),
        ("page.bmp", GREY, {}),
    ],
)
def test_every_kind_of_scan_keeps_its_ink(name, image, options, tmp_path):
    image.save(tmp_path / name, **options)
    assert_keeps_its_ink(tmp_path / name)


def test_a_multi_page_tiff_gives_the_page_asked_for_and_never_just_its_first(tmp_path):
    Image.new("L", (10, 10)).save(tmp_path / "book.tif", save_all=True, append_images=[GREY])
    assert_keeps_its_ink(tmp_path / "book.tif", frame=2)
    for frame in (None, 3):
        with pytest.raises(UserError, match="holds 2 pages"):
            read_image(Page("p", "", "here", tmp_path / "book.tif", frame))


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "jp2", "webp", "bmp"])
@pytest.mark.parametrize("share", [0, 0.01, 0.7])
def test_a_file_cut_short_is_found_by_inspection(suffix, share, tmp_path):
    file = tmp_path / f"p.{suffix}"
    picture(200, 300).save(file)
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * share)])
    with pytest.raises(UserError, match=f"p.{suffix}: "):
        inspect_images([Page("p", "", "here", file)])


def test_an_image_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    GREY.save(tmp_path / "p.png")
    with pytest.raises(UserError, match="scale it down"):
        read_image(Page("p", "", "here", tmp_path / "p.png"))


@pytest.mark.parametrize("suffix", ["png", "jpg", "jp2"])
def test_with_no_time_to_verify_a_file_cut_short_is_still_found(suffix, tmp_path):
    for name in ("whole", "cut"):
        picture(200, 300).save(tmp_path / f"{name}.{suffix}")
    cut = tmp_path / f"cut.{suffix}"
    cut.write_bytes(cut.read_bytes()[:-2000])
    pages = [Page("p", "", "here", tmp_path / f"whole.{suffix}")] * 1000
    assert inspect_images(pages[:40], verify_s=0) == inspect_images(pages[:40])
    with pytest.raises(UserError, match="cut short"):
        inspect_images([*pages, Page("q", "", "here", cut)], verify_s=0)


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif"])
def test_one_changed_pixel_changes_the_checksum(suffix, tmp_path):
    image = picture(200, 300)
    image.save(tmp_path / f"a.{suffix}")
    image.putpixel((100, 150), (1, 2, 3))
    image.save(tmp_path / f"b.{suffix}")
    first, second = inspect_images([Page(name, "", "here", tmp_path / f"{name}.{suffix}") for name in "ab"])
    assert first.checksum != second.checksum
