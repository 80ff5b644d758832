import numpy as np
import pytest

from jdococr.metrics.intervals import ClusterSample, holm

# Each case has the number of documents, the pages in each, and the share of pages that loop.
CASES = [(100, 1, 0.0), (100, 1, 0.1), (30, 4, 0.1), (12, 8, 0.0), (5, 12, 0.0)]


def simulated(documents, pages, loops, rng):
    """Return page CERs and their true mean. Each document has its own difficulty, and a loop adds 100 to 500."""
    level = rng.gamma(4, 5, documents).repeat(pages)
    count = documents * pages
    cers = level * rng.gamma(4, 0.25, count) + (rng.random(count) < loops) * rng.uniform(100, 500, count)
    return cers, 20 + 300 * loops


def coverage(documents, pages, loops, trials=2000):
    """Return the coverage for the mean, the coverage for a paired difference, and the false positive rate."""
    rng, sample = np.random.default_rng(0), ClusterSample([str(n // pages) for n in range(documents * pages)])
    outcomes = []
    for _ in range(trials):
        (one, truth), (other, _) = (simulated(documents, pages, loops, rng) for _ in range(2))
        (low, high), (less, more) = sample.interval(one), sample.interval(1.5 * one - other)
        outcomes.append((low <= truth <= high, less <= 0.5 * truth <= more, sample.p_value(one - other) < 0.05))
    return np.mean(outcomes, axis=0)


@pytest.mark.parametrize("case", CASES)
def test_intervals_cover_the_truth_and_equal_systems_are_not_told_apart(case):
    mean, difference, false_positives = coverage(*case)
    assert 0.91 <= mean <= 0.99 and 0.93 <= difference <= 0.98 and false_positives <= 0.07


def test_a_real_difference_is_found_and_degenerate_samples_are_finite():
    rng, sample = np.random.default_rng(0), ClusterSample(["one document"] * 100)
    assert sample.p_value(rng.normal(1, 2, 100)) < 0.01
    assert (sample.interval(np.zeros(100)), sample.p_value(np.zeros(100))) == ((0, 0), 1)
    assert np.isfinite(sample.interval(np.eye(100)[0])).all()
    assert ClusterSample(["a"]).interval(np.ones(1)) is None
    assert holm([0.04, 0.01, 0.5]) == pytest.approx([0.08, 0.03, 0.5])
