"""What a step at full size asks of each of eight GPUs. These are counts, and no time is held."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import pytest

from benchmarks.gpu.estimate import estimated
from benchmarks.shapes import FAMILIES
from jdococr.models.spec import family_defaults

pytest.importorskip("deepspeed")


def counts(family, setting, depth=1):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        row = fresh.submit(estimated, family, setting, None, 1, depth).result()
    return {name: float(value.replace(",", "").rstrip("%")) for name, value in row.items()}


@pytest.mark.parametrize(
    "family",
    [f if f == "qwen3vl" else pytest.param(f, marks=[pytest.mark.slow, pytest.mark.exhaustive]) for f in FAMILIES],
)
def test_a_step_fits_waits_rarely_and_sends_each_gradient_and_weight_once(family):
    """The trace also fails if any layer hands attention a mask."""
    step = counts(family, "bf16")
    weights_gb, micro_batches = 2 * family_defaults(family).parameters / 1e9, step["Micro-batches"]
    assert micro_batches <= (1 if family == "qwen3vl" else 2)
    assert step["Sent GB"] == pytest.approx((micro_batches + 1) * weights_gb, rel=0.02)
    assert step["Host waits"] <= 2
    assert step["Launches"] < (3500 if family == "qwen3vl" else 5200) * micro_batches
    assert step["Elementwise GB"] < (260 if family == "qwen3vl" else 450)
    assert step["Unaligned, s"] < 0.002  # only SigLIP's and Qwen2.5-VL's patch embeddings, whose input is fixed
    assert step["Peak GB"] < 0.9 * 85


@pytest.mark.slow
@pytest.mark.exhaustive
def test_fp8_halves_the_products_and_the_papers_method_waits_and_moves_far_more():
    paper, bf16, fp8 = (counts("qwen3vl", setting, depth=9) for setting in ("paper", "bf16", "fp8"))
    assert fp8["Products, s"] < 0.7 * bf16["Products, s"]
    assert paper["Host waits"] > 10 * bf16["Host waits"] and paper["Elementwise GB"] > 5 * bf16["Elementwise GB"]
