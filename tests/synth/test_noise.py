import random
import socket
from pathlib import Path

import cv2
import numpy as np
import pytest

from jdococr.synth.layout.boxes import Boxes, bounds_of, corners_of, whole_pixels
from jdococr.synth.noise import effects, worn
from jdococr.synth.noise.effects import augraphy
from jdococr.synth.noise.scan import scanned, under_light
from jdococr.synth.plan import AUGRAPHY, CLEAN, SCAN
from jdococr.synth.renderer import Renderer
from jdococr.synth.settings import Preset
from tests.synth.samples import ELEMENTS, LIBRARY, plan

GREY = np.full((64, 80, 3), 200, np.uint8)


def seeded(effect, pixels=GREY):
    return worn._apply(effect, pixels.copy(), random.Random(1)).astype(int)


def dotted_page(width, height):
    """Black squares, out to the narrowest margin."""
    pixels = np.full((height, width, 3), 255, np.uint8)
    places = [(x, y) for x in np.linspace(30, width - 46, 12, dtype=int) for y in (30, height // 2, height - 46)]
    for x, y in places:
        pixels[y : y + 16, x : x + 16] = 0
    corners = corners_of(np.array([(x, y, x + 16, y + 16) for x, y in places], float))
    return pixels, Boxes(("■",) * len(places), (), corners, corners[:0])


@pytest.mark.parametrize("warp", [scanned, worn.folded])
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
            assert dark[4:-4, 4:-4].sum() > max(200, 0.9 * dark.sum())  # a fold also leaves specks


@pytest.mark.filterwarnings("error::DeprecationWarning")  # what Python 3.12 refuses
def test_noise_uses_no_network_writes_no_file_and_no_word(monkeypatch):
    def forbidden(*_, **__):
        raise AssertionError("not allowed")

    monkeypatch.setattr(socket.socket, "connect", forbidden)
    monkeypatch.setattr(socket, "getaddrinfo", forbidden)
    monkeypatch.setattr(augraphy.InkGenerator, "generate_text", forbidden)
    used, apply = set(), worn._apply
    monkeypatch.setattr(
        worn, "_apply", lambda effect, *a, **k: used.add(type(effect).__name__) or apply(effect, *a, **k)
    )
    changed = Path().stat().st_mtime_ns
    for seed in range(40):
        pixels, boxes = dotted_page(*[(800, 160), (160, 800)][seed % 2])
        rng = random.Random(seed)
        worn.worn(worn.inked(pixels, seed % 2, rng), boxes, rng)
    assert len(used) == 17
    assert Path().stat().st_mtime_ns == changed


@pytest.mark.parametrize("noise", [CLEAN, SCAN, AUGRAPHY])
def test_an_ablation_differs_from_its_page_only_where_it_was_masked(browser, noise):
    for index in range(6 if noise == AUGRAPHY else 2):
        page = plan(index, vertical=index % 2 == 0, columns=2, noise=noise)

        def made(page=page, **hidden):
            printed = Renderer(Preset(**hidden), LIBRARY, "png", browser.shoot)((page, ELEMENTS))
            return printed, cv2.imdecode(np.frombuffer(printed.image, np.uint8), cv2.IMREAD_COLOR)

        whole, whole_pixels_ = made()
        for figures, captions in [(True, False), (False, True), (True, True)][index % 3 :][:: 3 if index > 1 else 1]:
            ablated, pixels = made(hide_figures=figures, hide_captions=captions)
            differs = (pixels != whole_pixels_).any(axis=2)
            lines = [line for line in whole.boxes["lines"] if captions and line["role"] == "caption"]
            for x0, y0, x1, y1 in (masked["bbox"] for masked in whole.boxes["figures"] * figures + lines):
                assert differs[y0:y1, x0:x1].any()
                assert noise != CLEAN or pixels[y0:y1, x0:x1].min() == 255
            for x0, y0, x1, y1 in (masked["bbox"] for masked in whole.boxes["figures"] * figures + lines):
                reach = 32 if noise == AUGRAPHY else 10  # two folds can bend an edge between its corners
                differs[max(0, y0 - reach) : y1 + reach, max(0, x0 - 10) : x1 + 10] = False
            assert not differs.any()
            assert ablated.boxes["lines"] == [line for line in whole.boxes["lines"] if line not in lines]
            assert ("山並みの遠景" in ablated.label, bool(ablated.boxes["figures"])) == (not captions, not figures)


def test_the_pattern_is_augraphys():
    size, waves = (40, 30), (50.0, 1.0, 12)
    theirs = augraphy.PatternGenerator.apply_augmentation(size, np.zeros((30, 40, 3), int), *waves).astype(np.uint8)
    assert np.mean(effects.PatternGenerator.apply_augmentation(size, None, *waves) != theirs) < 0.01


def test_the_tessellation_is_augraphys(monkeypatch):
    monkeypatch.setattr(augraphy.augmentations.voronoi, "Noise", lambda: None)  # unused, but it draws a number
    meshes = []
    for kind in (effects.VoronoiTessellation, augraphy.VoronoiTessellation):
        effect = kind()
        effect.width, effect.height, effect.num_cells, effect.perlin = 60, 60, 12, False
        random.seed(0)
        meshes.append(np.atleast_3d(effect.apply_augmentation())[..., 0])
    assert np.mean(meshes[0] != meshes[1]) < 0.02  # a pixel half way between two cells may go to either


def test_the_rollers_are_augraphys():
    np.testing.assert_array_equal(seeded(effects.DirtyRollers()), seeded(augraphy.DirtyRollers()))


def test_the_light_is_augraphys():
    page, settings = (
        np.full((320, 400, 3), 200, np.uint8),
        {"light_position": (160, 80), "direction": 30, "transparency": 0.6},
    )
    ours, theirs = (
        seeded(effects.LightingGradient(**settings), page),
        seeded(augraphy.LightingGradient(**settings), page),
    )
    assert np.abs(ours - theirs).mean() < 3 < theirs.std()


def test_a_shadow_cast_on_white_and_multiplied_is_augraphys():
    page, shadow = np.random.default_rng(0).integers(0, 256, (120, 160, 3), np.uint8), augraphy.ShadowCast()
    light = seeded(shadow, np.full_like(page, 255)).astype(np.uint8)
    np.testing.assert_array_equal(under_light(page, light), seeded(shadow, page))


def test_curves_are_augraphys():
    points = np.random.default_rng(0).uniform(0, 100, (5, 2))
    np.testing.assert_allclose(effects.smooth(points, 6), effects.lib.smooth(points, 6))
