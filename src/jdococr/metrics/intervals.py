"""How far a mean over pages can be trusted. Pages of one document are alike, so documents are what is resampled."""

from collections.abc import Sequence

import numpy as np

_RESAMPLES = 2000
# With fewer documents, a bootstrap has too few to draw from.
_LEAST_TO_RESAMPLE = 10
# Student's t at 97.5 %, by degrees of freedom.
_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306)


class Sample:
    """The pages of a benchmark. With a single document, its pages are taken as independent."""

    def __init__(self, documents: Sequence[str], seed: int = 0) -> None:
        _, groups = np.unique(documents, return_inverse=True)
        self._groups = groups if groups.any() else np.arange(len(groups))
        self._sizes = np.bincount(self._groups)
        self.units, rng = len(self._sizes), np.random.default_rng(seed)
        draws = (
            np.bincount(rng.integers(self.units, size=self.units), minlength=self.units) for _ in range(_RESAMPLES)
        )
        self._weights = np.array(list(draws), np.float32)
        self._signs = rng.choice(np.array([-1, 1], np.float32), (_RESAMPLES, self.units))

    def interval(self, values: np.ndarray) -> tuple[float, float] | None:
        """95 %: Student's, widened to the studentised bootstrap's, which follows the long tail that loops make."""
        if self.units < 2:
            return None
        mean, units, sizes = float(values.mean()), self.units, self._sizes
        residues = np.bincount(self._groups, values) - mean * sizes
        error = float(np.sqrt(units / (units - 1) * (residues**2).sum()) / sizes.sum())
        t = _T[units - 2] if units - 2 < len(_T) else 1.96 + 2.37 / (units - 1) + 3.1 / (units - 1) ** 2
        low, high = -t, t
        if units >= _LEAST_TO_RESAMPLE and error > 1e-9:
            columns = np.array([sizes, residues, residues**2, residues * sizes, sizes**2], np.float32)
            pages, total, squares, products, size_squares = (self._weights @ columns.T).T.astype(float)
            shift = total / pages
            spread = np.sqrt(units / (units - 1) * (squares - 2 * shift * products + shift**2 * size_squares).clip(0))
            # A resample that misses the one page with any error has no spread to divide by.
            ratios = shift / np.maximum(spread / pages, error / 10)
            low, high = min(low, -np.quantile(ratios, 0.975)), max(high, -np.quantile(ratios, 0.025))
        return float(mean + low * error), float(mean + high * error)

    def p_value(self, differences: np.ndarray) -> float:
        """Two-sided: how often swapping the two systems on random documents gives as large a difference."""
        totals = np.bincount(self._groups, differences)
        as_large = np.abs(self._signs @ totals.astype(np.float32)) >= abs(totals.sum()) * (1 - 1e-5) - 1e-6
        return float((1 + as_large.sum()) / (1 + _RESAMPLES))


def holm(p_values: Sequence[float]) -> list[float]:
    """Corrected for having compared that many runs."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1)).clip(0, 1)
    return list(corrected.tolist())
