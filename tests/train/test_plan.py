import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import get_linear_schedule_with_warmup

from benchmarks.planning import paper_plan, rank_loads
from benchmarks.shapes import FAMILIES
from benchmarks.workload import log_normal_sizes
from jdococr.models.machine import Machine
from jdococr.train.data.balance import balance


@given(st.lists(st.floats(1, 1e6), min_size=1, max_size=40), st.integers(1, 10))
def test_balancing_places_every_item_once_and_nearly_evenly(costs, count):
    groups = balance(costs, count)
    assert sorted(item for group in groups for item in group) == list(range(len(costs)))
    assert sum(map(bool, groups)) == min(count, len(costs))
    loads = [sum(costs[item] for item in group) for group in groups]
    assert loads[0] == pytest.approx(max(loads))
    assert max(loads) - min(loads) <= max(costs) * (1 + 1e-9)


@pytest.mark.parametrize("packing", [True, False])
@pytest.mark.parametrize("node", ["1xb200", "3xh200", "8xh100"])
def test_a_step_is_the_same_pages_however_it_is_computed(node, packing):
    plan = paper_plan("qwen3vl", 67, Machine.described(node), packing=packing, epochs=2)
    usual = paper_plan("qwen3vl", 67, epochs=2)
    for step in range(1, plan.steps + 1):
        shares = plan.split_step(step)
        counted = [batch for local in shares for batch in local if batch.weight]
        assert sorted(page for batch in counted for page in batch.pages) == sorted(usual.pages_of(step))
        tokens = sum(batch.weight * plan.sizes[page].label_tokens for batch in counted for page in batch.pages)
        assert tokens == pytest.approx(1)
        ends = [[batch.ends_step for batch in local] for local in shares]
        assert ends == [[False] * (len(shares[0]) - 1) + [True]] * plan.ranks


def test_each_epoch_has_every_page_once_in_an_order_of_its_own():
    plan = paper_plan("qwen3vl", 67, epochs=2)
    first, second = ([page for step in steps for page in plan.pages_of(step)] for steps in ([1, 2, 3], [4, 5, 6]))
    assert sorted(first) == sorted(second) == list(range(67))
    assert first != second
    assert plan.pages_before(plan.steps + 1) == 134


def test_the_order_of_pages_is_the_same_in_every_release():
    assert paper_plan("qwen3vl", 67).pages_of(1)[:6] == np.random.RandomState([42, 0]).permutation(67)[:6].tolist()


@pytest.mark.parametrize("warmup", [0, 3])
def test_the_schedule_is_transformers_linear_one(warmup):
    plan = paper_plan("qwen3vl", 67, max_steps=10, warmup_steps=warmup)
    optimizer = torch.optim.SGD([torch.zeros(1)], lr=2e-5)
    schedule = get_linear_schedule_with_warmup(optimizer, warmup, 10)
    for step in range(1, 11):
        assert math.isclose(plan.settings.lr * plan.lr_scale(step), schedule.get_last_lr()[0])
        optimizer.step()
        schedule.step()


def test_sampled_lengths_are_the_papers():
    characters = log_normal_sizes(20_000)
    assert (characters.min(), characters.max()) == (100, 3000)
    assert characters.mean() == pytest.approx(706, rel=0.02)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_busiest_of_eight_ranks_is_near_the_mean(family):
    loads = rank_loads(paper_plan(family, 6400)).sum(axis=2)
    assert (loads.max(axis=1) / loads.mean(axis=1)).mean() <= 1.08


@pytest.mark.parametrize("family", FAMILIES)
def test_by_the_estimate_defaults_fit_eight_80_gb_gpus(family):
    plan = paper_plan(family, 3200)
    for rank in range(8):
        for batch in plan.micro_batches(rank, 1):
            sizes = [plan.sizes[page] for page in batch.pages]
            assert plan.memory.bytes(sizes, batch.checkpointed_share) <= plan.memory.room_bytes


def test_activation_checkpointing_goes_only_as_far_as_memory_requires():
    roomy, tight = (paper_plan("qwen3vl", 64, Machine.described(node)) for node in ("8xh200", "8xl40s"))
    assert {batch.checkpointed_share for batch in roomy.micro_batches(0, 1)} == {0}
    for batch in tight.micro_batches(0, 1):
        sizes, fewer = [tight.sizes[page] for page in batch.pages], batch.checkpointed_share - 1 / 36
        assert 0 < batch.checkpointed_share <= 1
        assert tight.memory.bytes(sizes, fewer) > tight.memory.room_bytes


def test_under_zero_3_every_micro_batch_checkpoints_the_same_layers():
    plan = paper_plan("qwen3vl", 64, Machine.described("8xl40s"), zero_stage=3)
    assert len({batch.checkpointed_share for rank in range(8) for batch in plan.micro_batches(rank, 1)}) == 1
