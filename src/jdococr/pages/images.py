"""Reading a page's image as upright RGB with its ink intact, whatever the scanner wrote."""

import io
import math
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image, ImageOps, Jpeg2KImagePlugin, TiffImagePlugin, UnidentifiedImageError

from jdococr.errors import UserError, first_line
from jdococr.pages.page import Page, TextInput
from jdococr.pages.pdf import Pdf

# An A2 sheet at 600 dpi has 139 million pixels.
MAX_PIXELS = 150_000_000
_PREVIEW_PX = 1600
_SIDEWAYS = (5, 6, 7, 8)
# These are the markers of a baseline, an extended and a progressive frame, and the byte that may pad any marker.
_JPEG_FRAMES = (0xC0, 0xC1, 0xC2, 0xFF)
FORMATS = ("PNG", "JPEG", "TIFF", "JPEG2000", "WEBP", "BMP", "GIF", "PPM")

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # We have a limit of our own, MAX_PIXELS.


def picture_at(path: Path) -> Page:
    """Wrap an image file as a page. For a multi-page TIFF, this is its first page."""
    return Page(path.stem, "", str(path), path, frame=1)


def read_image(page: Page) -> Image.Image:
    if isinstance(page.image, Pdf):
        return page.image.render(page.frame or 1)
    with opened(page) as (image, _):
        ImageOps.exif_transpose(image, in_place=True)
        return _to_rgb(image)


def upright_size(page: Page) -> tuple[int, int]:
    """Return the size that `read_image` would give, without decoding the image."""
    if isinstance(page.image, Pdf):
        return page.image.size(page.frame or 1)
    with opened(page) as (image, _):
        # Pillow reports a TIFF's size as it will be once turned.
        sideways = image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS and image.format != "TIFF"
        return (image.height, image.width) if sideways else image.size


def reduced(page: Page, pixels: int, mode: str = "L") -> Image.Image:
    """Read the page scaled down to no fewer than `pixels`. JPEG, JPEG 2000 and PDF skip decoding the finer detail."""
    if isinstance(page.image, Pdf):
        return page.image.render(page.frame or 1, pixels).convert(mode)
    for halving in (True, False):
        with opened(page) as (image, _):
            shrink = max(1, math.sqrt(image.width * image.height / pixels))
            image.draft(mode, (math.ceil(image.width / shrink), math.ceil(image.height / shrink)))
            if halving and isinstance(image, Jpeg2KImagePlugin.Jpeg2KImageFile):
                image.reduce = int(math.log2(shrink))
                try:
                    image.load()
                except OSError:  # It was saved with fewer resolution levels.
                    continue
            ImageOps.exif_transpose(image, in_place=True)
            plain = image.mode in ("1", "L", "RGB") and not image.has_transparency_data
            small = (image if plain else _to_rgb(image)).convert(mode)
            break
    return small.reduce(max(1, int(math.sqrt(small.width * small.height / pixels))))


def top_of(page: Page, rows: int) -> Image.Image:
    """Read at least the first `rows` rows of the image. In an upright JPEG, the rest is not decoded."""
    if not isinstance(page.image, Pdf):
        with opened(page) as (image, file):
            if image.format == "JPEG" and image.getexif().get(ExifTags.Base.Orientation, 1) == 1:
                file.seek(0)
                data, offset = bytearray(file.read()), 2
                while data[offset] == 0xFF and data[offset + 1] not in _JPEG_FRAMES:
                    offset += 2 + int.from_bytes(data[offset + 2 : offset + 4])
                # Patch the height in the frame header. Chroma upsampling needs a few more rows below.
                if data[offset + 5 : offset + 9] == struct.pack(">HH", image.height, image.width):
                    data[offset + 5 : offset + 7] = min(image.height, rows + 32).to_bytes(2)
                (top := Image.open(io.BytesIO(data), formats=["JPEG"])).load()
                return top if top.mode == "RGB" else _to_rgb(top)
    return read_image(page)


def grey_if_it_is(image: Image.Image) -> Image.Image:
    """Return one channel if all three are equal, which is a third as much to process and to store."""
    red, green, blue = image.split()
    return red if red == green == blue else image


def content_of(page: Page) -> Image.Image | str:
    """Return the model's input: the image, or the text for a language model."""
    return page.image.text if isinstance(page.image, TextInput) else read_image(page)


def preview(page: Page) -> Image.Image:
    """Return a copy that is small but still legible."""
    image = read_image(page)
    image.thumbnail((_PREVIEW_PX, _PREVIEW_PX))
    return image


def frame_count(page: Page) -> int:
    """Only a TIFF's frames are pages. Those of other formats are animation or thumbnails."""
    with opened(page) as (image, _):
        return image.n_frames if isinstance(image, TiffImagePlugin.TiffImageFile) else 1


@contextmanager
def opened(page: Page) -> Iterator[tuple[Image.Image, IO[bytes]]]:
    """Yield the image, with only its header read, and its file. Any decoding error becomes a `UserError`."""
    if page.image is None:
        raise UserError(f"{page.place}: the image of page '{page.id}' is not there; add it or remove the page")
    too_large = UserError(f"{page.image}: the image has over {MAX_PIXELS:,} pixels; scale it down")
    try:
        with page.image.open("rb") as file:
            image = Image.open(file, formats=FORMATS)
            if isinstance(image, TiffImagePlugin.TiffImageFile):
                _seek_frame(image, page)
            if image.width * image.height > MAX_PIXELS:
                raise too_large
            yield image, file
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise UserError(f"{page.image}: this is not a readable image; save it again as PNG or remove it") from None
    except (OSError, SyntaxError, ValueError, EOFError, TypeError, IndexError) as error:  # Pillow raises all of these.
        raise UserError(
            f"{page.image}: the image is damaged or cut short ({first_line(error)}); replace it or remove it"
        ) from None


def _seek_frame(image: TiffImagePlugin.TiffImageFile, page: Page) -> None:
    if page.frame is None and image.n_frames == 1:
        return
    if page.frame is None or page.frame > image.n_frames:
        raise UserError(
            f"{page.image}: this file holds {image.n_frames} pages; "
            f'give each a row in metadata.jsonl with a "frame" from 1 to {image.n_frames}'
        )
    image.seek(page.frame - 1)


def _to_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        image = _to_8_bits(image)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")


def _to_8_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns a deep scan white."""
    levels = np.asarray(image, dtype=np.float32)
    brightest = float(levels.max())
    # Scanners put 10 or 12 bits in a 16-bit file, so white is the top of the depth in use.
    white = 1 if image.mode == "F" and brightest <= 1 else 2 ** max(8, int(brightest).bit_length()) - 1
    grey = Image.fromarray((levels.clip(0) * (255 / white)).round().astype(np.uint8))
    zero_is_white = image.getexif().get(ExifTags.Base.PhotometricInterpretation) == 0
    return ImageOps.invert(grey) if zero_is_white else grey
