"""Augraphy still calls each part that is replaced, and each replacement gives the original's result."""

import inspect
import random

import numpy as np
import pytest

from jdococr.internals import augraphy as ours
from jdococr.internals.augraphy import augraphy, lib, markup, shadowcast


@pytest.mark.parametrize(
    ("caller", "definition"),
    [
        (augraphy.PatternGenerator, "def apply_augmentation(ndim, pattern_image, frequency, phase, n_rotation)"),
        (augraphy.VoronoiTessellation, "def apply_augmentation(self)"),
        (augraphy.DirtyRollers, "def create_scanline_mask(width, height, line_width)"),
        (augraphy.LightingGradient, "def generate_parallel_light_mask( self, mask_size, position=None,"),
        (augraphy.InkGenerator, "def generate_noise_clusters(self, image, n_clusters="),
        (lib, "def add_folding_noise(img, side, p="),
        (markup, "from augraphy.augmentations.lib import smooth"),
        (shadowcast, "from augraphy.augmentations.lib import smooth"),
    ],
)
def test_augraphy_still_defines_and_calls_what_is_replaced(caller, definition):
    """The test reads the source, because an override or a patch of a name that is gone raises no error."""
    source, name = " ".join(inspect.getsource(caller).split()), definition.partition("(")[0].split()[-1]
    assert f"{definition}{'' if '(' in definition else ' '}" in source, f"Augraphy has moved or changed {name}"
    assert source.count(f"{name}(") > source.count(f"def {name}("), f"Augraphy no longer calls {name} here"


def seeded(effect, shape):
    random.seed(1)
    np.random.seed(1)
    return effect(np.full(shape, 200, np.uint8), force=True).astype(int)


def test_the_pattern_is_augraphys():
    size, waves = (40, 30), (50.0, 1.0, 12)
    theirs = augraphy.PatternGenerator.apply_augmentation(size, np.zeros((30, 40, 3), int), *waves).astype(np.uint8)
    assert np.mean(ours.PatternGenerator.apply_augmentation(size, None, *waves) != theirs) < 0.01


def test_the_tessellation_is_augraphys(monkeypatch):
    monkeypatch.setattr(augraphy.augmentations.voronoi, "Noise", lambda: None)  # It is unused, but draws a number.
    meshes = []
    for kind in (ours.VoronoiTessellation, augraphy.VoronoiTessellation):
        effect = kind()
        effect.width, effect.height, effect.num_cells, effect.perlin = 60, 60, 12, False
        random.seed(0)
        meshes.append(np.atleast_3d(effect.apply_augmentation())[..., 0])
    assert np.mean(meshes[0] != meshes[1]) < 0.02  # A pixel half way between two cells may go to either.


def test_the_rollers_are_augraphys():
    np.testing.assert_array_equal(*(seeded(module.DirtyRollers(), (64, 80, 3)) for module in (ours, augraphy)))


def test_the_light_is_augraphys():
    settings = {"light_position": (160, 80), "direction": 30, "transparency": 0.6}
    actual, expected = (seeded(module.LightingGradient(**settings), (320, 400, 3)) for module in (ours, augraphy))
    assert np.abs(actual - expected).mean() < 3 < expected.std()


def test_curves_are_augraphys():
    points = np.random.default_rng(0).uniform(0, 100, (5, 2))
    np.testing.assert_allclose(ours.smooth(points, 6), lib.smooth(points, 6))
