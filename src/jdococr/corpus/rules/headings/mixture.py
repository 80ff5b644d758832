"""A mixture of two Gaussians over one variable, fitted by expectation maximisation.

Importing scikit-learn's takes 1.4 s in each worker, which is a quarter of the time that a dozen PDFs take.
"""

from typing import NamedTuple

import numpy as np

_STEPS = 100


class Mixture(NamedTuple):
    weights: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    @classmethod
    def fit(cls, samples: np.ndarray, means: tuple[float, float], min_variance: float) -> "Mixture":
        """Start from these means, with equal weights and the variance of all the samples."""
        mixture = cls(np.full(2, 0.5), np.array(means), np.full(2, samples.var() + min_variance))
        for _ in range(_STEPS):
            shares = mixture.posterior(samples)
            totals = shares.sum(axis=0) + 1e-12
            centres = samples @ shares / totals
            variances = (shares * (samples[:, None] - centres) ** 2).sum(axis=0) / totals + min_variance
            mixture = cls(totals / len(samples), centres, variances)
        return mixture

    def posterior(self, samples: np.ndarray) -> np.ndarray:
        """Return the probability that each sample comes from each component."""
        distances = (samples[:, None] - self.means) ** 2 / self.variances
        scores = np.log(self.weights) - (np.log(self.variances) + distances) / 2
        return np.asarray(np.exp(scores - np.logaddexp(*scores.T)[:, None]))
