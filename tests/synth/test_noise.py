import random
import socket
from pathlib import Path

import cv2
import numpy as np
import pytest

from jdococr.internals.augraphy import augraphy
from jdococr.synth.layout.boxes import Boxes, bounds_of, corners_of, whole_pixels
from jdococr.synth.noise import wear
from jdococr.synth.noise.scan import apply_light, scan_page
from jdococr.synth.plan import AUGRAPHY, CLEAN, SCAN
from jdococr.synth.renderer import Renderer
from jdococr.synth.settings import Preset
from tests.synth.samples import ELEMENTS, LIBRARY, plan


def dotted_page(width, height):
    """Return a page of black squares that reach to the narrowest margin, and their boxes."""
    pixels = np.full((height, width, 3), 255, np.uint8)
    positions = [(x, y) for x in np.linspace(30, width - 46, 12, dtype=int) for y in (30, height // 2, height - 46)]
    for x, y in positions:
        pixels[y : y + 16, x : x + 16] = 0
    corners = corners_of(np.array([(x, y, x + 16, y + 16) for x, y in positions], float))
    return pixels, Boxes(("■",) * len(positions), (), corners, corners[:0])


@pytest.mark.parametrize("warp", [scan_page, wear.fold])
@pytest.mark.parametrize("size", [(800, 160), (800, 4000), (4000, 800), (420, 1400)])
def test_boxes_follow_the_ink_and_nothing_is_cropped(warp, size):
    for seed in range(4):
        pixels, boxes = dotted_page(*size)
        noisy, moved = warp(pixels, boxes, random.Random(seed))
        assert np.abs(moved.character_corners - boxes.character_corners).max() > 0.9
        for x0, y0, x1, y1 in whole_pixels(bounds_of(moved.character_corners)):
            assert x0 >= 4 and y0 >= 4 and x1 <= noisy.shape[1] - 4 and y1 <= noisy.shape[0] - 4
            around = noisy[y0 - 4 : y1 + 4, x0 - 4 : x1 + 4, 1]
            dark = around < np.percentile(around, 80) / 2
            assert dark[4:-4, 4:-4].sum() > max(200, 0.9 * dark.sum())  # A fold also leaves specks.


@pytest.mark.filterwarnings("error::DeprecationWarning")  # Python 3.12 refuses what 3.11 deprecates.
def test_noise_uses_no_network_writes_no_file_and_no_word(monkeypatch):
    def forbidden(*_, **__):
        raise AssertionError("not allowed")

    monkeypatch.setattr(socket.socket, "connect", forbidden)
    monkeypatch.setattr(socket, "getaddrinfo", forbidden)
    monkeypatch.setattr(augraphy.InkGenerator, "generate_text", forbidden)
    used, apply = set(), wear._apply
    monkeypatch.setattr(
        wear, "_apply", lambda effect, *a, **k: used.add(type(effect).__name__) or apply(effect, *a, **k)
    )
    changed = Path().stat().st_mtime_ns
    for seed in range(40):
        pixels, boxes = dotted_page(*[(800, 160), (160, 800)][seed % 2])
        rng = random.Random(seed)
        wear.add_paper_effects(wear.add_ink_effects(pixels, seed % 2, rng), boxes, rng)
    assert len(used) == 17
    assert Path().stat().st_mtime_ns == changed


@pytest.mark.parametrize("noise", [CLEAN, SCAN, AUGRAPHY])
def test_an_ablation_differs_from_its_page_only_where_it_was_masked(browser, noise):
    for index in range(6 if noise == AUGRAPHY else 2):
        page = plan(index, vertical=index % 2 == 0, columns=2, noise=noise)

        def render(page=page, **hidden):
            encoded = Renderer(Preset(**hidden), LIBRARY, "png", browser.screenshot)((page, ELEMENTS))
            return encoded, cv2.imdecode(np.frombuffer(encoded.image, np.uint8), cv2.IMREAD_COLOR)

        full, full_pixels = render()
        for figures, captions in [(True, False), (False, True), (True, True)][index % 3 :][:: 3 if index > 1 else 1]:
            ablated, pixels = render(hide_figures=figures, hide_captions=captions)
            differs = (pixels != full_pixels).any(axis=2)
            lines = [line for line in full.boxes["lines"] if captions and line["role"] == "caption"]
            for x0, y0, x1, y1 in (masked["bbox"] for masked in full.boxes["figures"] * figures + lines):
                assert differs[y0:y1, x0:x1].any()
                assert noise != CLEAN or pixels[y0:y1, x0:x1].min() == 255
            for x0, y0, x1, y1 in (masked["bbox"] for masked in full.boxes["figures"] * figures + lines):
                reach = 32 if noise == AUGRAPHY else 10  # Two folds can bend an edge between its corners.
                differs[max(0, y0 - reach) : y1 + reach, max(0, x0 - 10) : x1 + 10] = False
            assert not differs.any()
            assert ablated.boxes["lines"] == [line for line in full.boxes["lines"] if line not in lines]
            assert ("山並みの遠景" in ablated.label, bool(ablated.boxes["figures"])) == (not captions, not figures)


def test_a_shadow_cast_on_white_and_multiplied_is_augraphys():
    page, shadow = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8), augraphy.ShadowCast()
    light, expected = (wear._apply(shadow, image, random.Random(1)) for image in (np.full_like(page, 255), page.copy()))
    np.testing.assert_array_equal(apply_light(page, light), expected)
