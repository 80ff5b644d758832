"""Confidence intervals and p-values for a mean over pages. Pages of a document are alike, so documents are resampled.

This does not use scipy.stats, which has no studentised bootstrap and whose import slows `report` from 0.9 to 1.7 s.
"""

from collections.abc import Sequence

import numpy as np

_RESAMPLES = 2000
# The bootstrap is unreliable with fewer documents than this.
_MIN_BOOTSTRAP_UNITS = 10
# These are the 97.5 % quantiles of Student's t by degrees of freedom. A series approximates the others.
_T_QUANTILES = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571, 6: 2.447, 7: 2.365, 8: 2.306}


class ClusterSample:
    """A benchmark's pages, grouped by document. If there is only one document, each page is its own group."""

    def __init__(self, documents: Sequence[str]) -> None:
        _, groups = np.unique(documents, return_inverse=True)
        self._groups = groups if groups.any() else np.arange(len(groups))
        self._sizes = np.bincount(self._groups)
        self.units, rng = len(self._sizes), np.random.default_rng(0)
        draws = (rng.integers(self.units, size=self.units) for _ in range(_RESAMPLES))
        self._weights = np.array([np.bincount(draw, minlength=self.units) for draw in draws], np.float32)
        self._signs = rng.choice(np.array([-1, 1], np.float32), (_RESAMPLES, self.units))

    def interval(self, values: np.ndarray) -> tuple[float, float] | None:
        """Return Student's 95 % interval, widened to the studentised bootstrap's, which covers the tail from loops."""
        if self.units < 2:
            return None
        mean, units, sizes = float(values.mean()), self.units, self._sizes
        residuals = np.bincount(self._groups, values) - mean * sizes
        std_error = float(np.sqrt(units / (units - 1) * (residuals**2).sum()) / sizes.sum())
        t = _T_QUANTILES.get(units - 1, 1.96 + 2.37 / (units - 1) + 3.1 / (units - 1) ** 2)
        low, high = -t, t
        if units >= _MIN_BOOTSTRAP_UNITS and std_error > 1e-9:
            columns = np.array([sizes, residuals, residuals**2, residuals * sizes, sizes**2], np.float32)
            pages, total, squares, products, size_squares = (self._weights @ columns.T).T.astype(float)
            shift = total / pages
            spread = np.sqrt(units / (units - 1) * (squares - 2 * shift * products + shift**2 * size_squares).clip(0))
            # If a resample misses the only page that has errors, its spread is zero, so the divisor needs a minimum.
            ratios = shift / np.maximum(spread / pages, std_error / 10)
            low, high = min(low, -np.quantile(ratios, 0.975)), max(high, -np.quantile(ratios, 0.025))
        return float(mean + low * std_error), float(mean + high * std_error)

    def p_value(self, differences: np.ndarray) -> float:
        """Run a two-sided permutation test that swaps the two systems on randomly chosen documents."""
        totals = np.bincount(self._groups, differences)
        as_large = np.abs(self._signs @ totals.astype(np.float32)) >= abs(totals.sum()) * (1 - 1e-5) - 1e-6
        return float((1 + as_large.sum()) / (1 + _RESAMPLES))


def holm(p_values: Sequence[float]) -> list[float]:
    """Correct p-values for multiple comparisons by Holm's method."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1)).clip(0, 1)
    return corrected.tolist()
