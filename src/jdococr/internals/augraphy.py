"""Augraphy, with its JIT-compiled inner loops replaced by NumPy code that has the same effect.

Compiling those loops takes 15 s in each new environment and writes into site-packages, and Python cannot seed their
random numbers. Import `augraphy` from this module, so that the replacements are in place first.
"""

import os
import random
import tempfile
import warnings
from typing import Any

import cv2
import numba
import numpy as np

numba.config.DISABLE_JIT = True
os.environ.setdefault("MPLCONFIGDIR", tempfile.gettempdir())  # Otherwise matplotlib makes a folder in the home.
with warnings.catch_warnings():  # Augraphy turns off every warning when it is imported.
    import augraphy
    from augraphy.augmentations import lib, markup, shadowcast

_LIGHT_DOWNSCALE = 8


class PatternGenerator(augraphy.PatternGenerator):
    @staticmethod
    def apply_augmentation(size: Any, _: np.ndarray, frequency: float, phase: float, n_rotation: int) -> np.ndarray:
        """Sum plane waves, as the product of one matrix for the rows and one for the columns."""
        xs, ys = (np.linspace(-2 * np.pi, 2 * np.pi, side) * frequency for side in size)
        angles = np.arange(n_rotation) * 2 * np.pi / n_rotation
        waves = np.exp(1j * (np.outer(ys, np.cos(angles)) + phase)) @ np.exp(1j * np.outer(np.sin(angles), xs))
        return cv2.cvtColor((255 * waves.real / n_rotation).round().astype(int).astype(np.uint8), cv2.COLOR_GRAY2BGR)


class VoronoiTessellation(augraphy.VoronoiTessellation):
    def apply_augmentation(self) -> np.ndarray:
        """Draw the cells without Perlin noise, and without the file that Augraphy writes into the working folder."""
        from scipy.spatial import KDTree

        ranges = ((0, self.width), (0, self.height), self.background_value)
        xs, ys, greys = ([random.randrange(*limits) for _ in range(self.num_cells)] for limits in ranges)
        _, nearest = KDTree(np.column_stack([ys, xs])).query(np.indices((self.height, self.width)).transpose(1, 2, 0))
        return np.array(greys, np.uint8)[nearest]


class DirtyRollers(augraphy.DirtyRollers):
    @staticmethod
    def create_scanline_mask(width: int, height: int, line_width: int) -> np.ndarray:
        """Return one row of the mask. All its rows are the same, so one row can be broadcast."""
        return augraphy.DirtyRollers.create_scanline_mask(width, 1, line_width)


class LightingGradient(augraphy.LightingGradient):
    def generate_parallel_light_mask(self, mask_size: tuple[int, int], position: Any = None, **rest: Any) -> np.ndarray:
        small = tuple(side // _LIGHT_DOWNSCALE for side in mask_size)
        position = position and tuple(coordinate // _LIGHT_DOWNSCALE for coordinate in position)
        return cv2.resize(super().generate_parallel_light_mask(small, position, **rest), mask_size)


def smooth(points: np.ndarray, iterations: int) -> np.ndarray:
    """Smooth a curve by Chaikin's corner cutting. More than eight rounds only add points within the same pixels."""
    for _ in range(min(iterations, 8)):
        cuts = points[:-1, None] + np.diff(points, axis=0)[:, None] * [[0.25], [0.75]]
        points = np.concatenate([points[:1], cuts.reshape(-1, 2), points[-1:]])
    return points


def add_folding_noise(image: np.ndarray, side: int, p: float) -> np.ndarray:
    ramp = np.arange(image.shape[1]) / image.shape[1]
    image[np.random.random(image.shape[:2]) < (ramp if side else 1 - ramp) ** 3 * p] = 0
    return image


def generate_noise_clusters(_: Any, image: np.ndarray, clusters: Any, samples: Any, sigmas: Any) -> np.ndarray:
    """Return the gaps in a highlighter's stroke. The original passes floats to `randint`, which Python 3.12 refuses."""
    centres = np.random.uniform(0, max(image.shape), (random.randint(*clusters), 1, 2))
    points = np.random.normal(centres, random.uniform(*sigmas), (len(centres), random.randint(*samples), 2))
    rows, columns = points[((points >= 0) & (points < image.shape)).all(axis=2)].astype(int).T
    gaps = np.zeros(image.shape, np.uint8)
    gaps[rows, columns] = 1
    return gaps


augraphy.InkGenerator.generate_noise_clusters = generate_noise_clusters
markup.smooth = shadowcast.smooth = smooth
lib.add_folding_noise = add_folding_noise
