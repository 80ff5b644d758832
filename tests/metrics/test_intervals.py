import numpy as np
import pytest

from jdococr.metrics.intervals import Sample, holm

# Documents, pages in each, and the share of pages that loop.
CASES = [(100, 1, 0.0), (100, 1, 0.1), (30, 4, 0.1), (12, 8, 0.0), (5, 12, 0.0)]


def simulated(documents, pages, loops, rng):
    """Each document has its own difficulty, and a loop adds a CER of 100 to 500. Also returns the true mean."""
    level = rng.gamma(4, 5, documents).repeat(pages)
    count = documents * pages
    return level * rng.gamma(4, 0.25, count) + (rng.random(count) < loops) * rng.uniform(
        100, 500, count
    ), 20 + 300 * loops


def coverage(documents, pages, loops, trials=2000):
    """Of the mean, of a paired difference, and how often equal systems are told apart."""
    rng, sample = np.random.default_rng(0), Sample([str(n // pages) for n in range(documents * pages)])
    outcomes = []
    for _ in range(trials):
        (one, truth), (other, _) = (simulated(documents, pages, loops, rng) for _ in range(2))
        (low, high), (less, more) = sample.interval(one), sample.interval(1.5 * one - other)
        outcomes.append((low <= truth <= high, less <= 0.5 * truth <= more, sample.p_value(one - other) < 0.05))
    return np.mean(outcomes, axis=0)


@pytest.mark.parametrize("case", CASES)
def test_intervals_cover_the_truth_and_equal_systems_are_not_told_apart(case):
    mean, difference, alarms = coverage(*case)
    assert 0.91 <= mean <= 0.99 and 0.93 <= difference <= 0.98 and alarms <= 0.07


def test_a_real_difference_is_found_and_degenerate_samples_are_finite():
    rng, sample = np.random.default_rng(0), Sample(["one document"] * 100)
    assert sample.p_value(rng.normal(1, 2, 100)) < 0.01
    assert (sample.interval(np.zeros(100)), sample.p_value(np.zeros(100))) == ((0, 0), 1)
    assert np.isfinite(sample.interval(np.eye(100)[0])).all()
    assert Sample(["a"]).interval(np.ones(1)) is None
    assert holm([0.04, 0.01, 0.5]) == pytest.approx([0.08, 0.03, 0.5])
