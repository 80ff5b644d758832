"""What faxes, scanners and phones write."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image, TiffImagePlugin

from jdococr.pages.images import frame_count, picture_at, read_image, reduced, top_of, upright_size
from jdococr.pages.inputs import find_files
from jdococr.pages.inspection import inspect_image
from jdococr.pages.page import Page

RAMP = np.tile(np.linspace(0, 1, 240), (100, 1))


def read(name):
    return np.asarray(read_image(picture_at(Path(name))), float)


@pytest.mark.parametrize("suffix", ["tif", "png", "jpg"])
@pytest.mark.parametrize(("dpi", "size"), [((204, 98), (240, 208)), ((204, 196), (240, 100)), ((1, 72), (240, 100))])
def test_unequal_resolution_is_stretched_to_square_pixels_on_every_path(suffix, dpi, size):
    Image.fromarray((RAMP * 255).astype(np.uint8)).save(path := Path(f"fax.{suffix}"), dpi=dpi)
    page, info = picture_at(path), inspect_image(picture_at(path))
    sizes = {read_image(page).size, upright_size(page), reduced(page, 10**6).size, top_of(page, 999).size}
    assert sizes == {(info.width, info.height)} == {size}


@pytest.mark.parametrize("suffix", ["tif", "jpg"])
def test_a_fax_is_stretched_before_it_is_turned(suffix):
    (exif := Image.Exif())[274] = 6
    Image.new("L", (240, 100)).save(path := Path(f"fax.{suffix}"), dpi=(200, 100), exif=exif)
    assert read_image(picture_at(path)).size == upright_size(picture_at(path)) == (200, 240)


@pytest.mark.parametrize("kinds", [[0, 1], [1, 0], [2, 1, 2, 4]])
def test_a_tiffs_thumbnails_and_masks_are_no_pages(kinds):
    with TiffImagePlugin.AppendingTiffWriter("scan.tif", new=True) as file:
        for number, kind in enumerate(kinds):
            Image.new("L", (50 + number, 40)).save(file, "TIFF", tiffinfo={254: kind})
            file.newFrame()
    widths, path = [50 + number for number, kind in enumerate(kinds) if kind in (0, 2)], Path("scan.tif")
    assert frame_count(picture_at(path)) == len(widths)
    frames = [None] if len(widths) == 1 else [1, 2]
    assert [read_image(Page("p", "", "", path, frame)).width for frame in frames] == widths


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
@pytest.mark.parametrize("form", ["png", "plain.tif", "deflate.tif", "big-endian.tif"])
def test_deep_colour_is_scaled_by_the_bits_in_use(bits, form):
    import cv2
    import tifffile

    colour = RAMP[..., None] * [1, 0.8, 0.6]
    levels = (colour * (2**bits - 1)).round().astype(np.uint16)
    if form == "png":
        cv2.imwrite("scan.png", levels[..., ::-1])
    else:
        options = {"deflate.tif": {"compression": "zlib"}, "big-endian.tif": {"byteorder": ">"}}.get(form, {})
        tifffile.imwrite(f"scan.{form}", levels, photometric="rgb", **options)
    assert abs(read(f"scan.{form}") - colour * 255).max() <= 1
    assert np.asarray(reduced(picture_at(Path(f"scan.{form}")), 10**6)).max() > 200


def test_a_phones_heic_is_found_and_read_upright():
    pillow_heif = pytest.importorskip("pillow_heif")
    (exif := Image.Exif())[274] = 6
    stored = Image.fromarray((RAMP * 255).astype(np.uint8)).convert("RGB")
    pillow_heif.from_pillow(stored).save("IMG_1.HEIC", quality=95, exif=exif.tobytes())
    (path,) = find_files(["."])
    assert abs(read(path)[..., 0] - 255 * np.rot90(RAMP, -1)).mean() < 3
    assert upright_size(picture_at(path)) == reduced(picture_at(path), 10**6).size == (100, 240)
