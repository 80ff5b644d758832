"""What each family makes of a trimmed page."""

import numpy as np
import pytest
from PIL import Image

from jdococr.models.load import load_encoder
from jdococr.models.settings import ModelSettings
from jdococr.models.spec import resolve
from tests.models.others import gemma4, llava, qwen35, saved
from tests.samples import FAMILIES, picture, tiny_encoder
from tests.trimming.samples import sample_page

WITH_CELLS = [family for family in FAMILIES if family != "gemma3"]


def ink_of(pixels):
    return (255 - np.asarray(pixels, dtype=np.int64)).sum()


def unlisted(build, **settings):
    return load_encoder(resolve(ModelSettings(path=saved(build), trim=True, **settings)))


@pytest.mark.parametrize("family", WITH_CELLS)
def test_tokens_fall_and_characters_keep_their_size(family):
    encoder, page = tiny_encoder(family, trim=True), sample_page()
    trimmed = encoder.trimmer(page)
    assert len(encoder.encode(page)) < len(encoder.encode(page, trim=False))
    assert ink_of(trimmed) == ink_of(encoder.trimmer.scaled(page))
    # The processor leaves it at this size, so a server builds the same tokens from it.
    assert encoder.family.seen_size(encoder.processor, *trimmed.size) == trimmed.size
    assert encoder.encode(page).input_ids.equal(tiny_encoder(family).encode(trimmed).input_ids)


@pytest.mark.parametrize("family", FAMILIES)
def test_trimming_never_adds_tokens(family):
    encoder = tiny_encoder(family, trim=True, **({"max_crops": 4} if family == "gemma3" else {}))
    pages = [sample_page(size, lines, 30) for size in [(700, 700), (1000, 720), (300, 1500)] for lines in (1, 14)]
    for page in [*pages, picture(500, 700), picture(9, 7), Image.new("RGB", (600, 800)), Image.new("L", (1, 1))]:
        assert len(encoder.encode(page)) <= len(encoder.encode(page, trim=False))


def test_a_page_with_nothing_to_spare_is_left_alone():
    page = picture(333, 444)
    assert tiny_encoder(trim=True).trimmer(page) is page


def test_a_trimmed_page_is_not_enlarged_to_min_pixels():
    encoder = tiny_encoder(trim=True, min_pixels=200_000)
    trimmed = encoder.trimmer(sample_page(lines=1))
    assert 200_000 <= trimmed.width * trimmed.height < 220_000
    assert ink_of(trimmed) == ink_of(encoder.trimmer.scaled(sample_page(lines=1)))


@pytest.mark.parametrize("build", [None, gemma4, llava], ids=["gemma3", "gemma4", "llava"])
def test_a_model_with_a_fixed_view_gets_the_pages_shape_and_larger_characters(build):
    encoder, page = unlisted(build) if build else tiny_encoder("gemma3", trim=True), sample_page()
    trimmed = encoder.trimmer(page)
    assert trimmed.size == (350, 500)
    assert ink_of(trimmed) == ink_of(page)
    assert len(encoder.encode(page)) == len(encoder.encode(page, trim=False))


def test_an_unlisted_model_that_scales_as_qwen_does_saves_tokens():
    encoder, page = unlisted(qwen35, max_pixels=400_000), sample_page()
    trimmed = encoder.trimmer(page)
    _, rows, columns = encoder.encode(page).pixels["image_grid_thw"][0].tolist()
    assert (16 * columns, 16 * rows) == trimmed.size
    assert trimmed.width * trimmed.height < 200_000
    assert ink_of(trimmed) == ink_of(encoder.trimmer.scaled(page))
