import freetype

from jdococr.internals.freetype import bitmap_pixels
from jdococr.runtime.bundled import bundled_font


def test_a_glyphs_pixels_are_those_of_the_public_buffer():
    face = freetype.Face(str(bundled_font()))
    face.set_pixel_sizes(0, 31)
    face.load_char("読")
    assert bitmap_pixels(face.glyph.bitmap).ravel().tolist() == face.glyph.bitmap.buffer
