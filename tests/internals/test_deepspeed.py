"""Each private part of DeepSpeed that we use is still there. `tests/train/test_ranks.py` checks the results."""

import inspect
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest
import torch

from jdococr.internals.deepspeed import state
from tests.servers import free_port

deepspeed = pytest.importorskip("deepspeed")


def test_deepspeed_still_calls_each_method_that_we_override():
    """An override of a renamed method would raise no error. It would just never run."""
    from jdococr.internals.deepspeed.collectives import LeanZero2

    base, ours = LeanZero2.__base__, {"wait_for_weights", "_finish_reductions", "_send_weights", "_ranges"}
    source = inspect.getsource(base)
    for name in {name for name, value in vars(LeanZero2).items() if inspect.isfunction(value)} - ours:
        assert hasattr(base, name) and (name == "step" or f"self.{name}(" in source), name
    assert "all_gather_dp_groups(" in inspect.getsource(base.step)
    assert not any(hasattr(base, name) for name in ours)


def train_save_and_restore(stage):
    from jdococr.internals.deepspeed.collectives import LeanZero2

    state.start_deepspeed()
    model = torch.nn.Sequential(torch.nn.Linear(8, 16), torch.nn.Linear(16, 4))
    shapes = [parameter.shape for parameter in model.parameters()]
    zero = {"stage": stage, "reduce_bucket_size": 4096}
    zero |= {"stage3_param_persistence_threshold": 0} if stage == 3 else {}
    config = {"train_micro_batch_size_per_gpu": 1, "gradient_clipping": 1.0, "zero_optimization": zero}
    engine, *_ = deepspeed.initialize(
        model=model, optimizer=torch.optim.AdamW(model.parameters(), fused=True), config=config
    )
    if stage == 2:
        LeanZero2.take_over(engine.optimizer, model, list(model))
    engine.backward(engine(torch.ones(2, 8)).sum())
    engine.step()
    engine.save_checkpoint("saved", f"stage-{stage}")
    assert [state.full_shape(parameter) for parameter in model.parameters()] == shapes
    assert bool(model[0].weight.numel()) == (stage == 2)

    saved = {
        name: (master[span], adam)
        for name, master, adam, (span, _) in state.saved_parts(Path(f"saved/stage-{stage}"), stage, 1)
    }
    names = {parameter: name for name, parameter in model.named_parameters()}
    for parameter, master, (span, offset) in state.owned_parts(engine.optimizer, stage, 0, 1):
        weights, adam = saved.pop(names[parameter])
        assert torch.equal(master[span], weights) and adam["exp_avg"].any() and offset == 0
        master.data[span] = 7
    assert not saved
    state.copy_masters_to_model(engine.optimizer, stage)
    with deepspeed.zero.GatheredParameters(list(model.parameters())):
        assert all((parameter == 7).all() for parameter in model.parameters())


def both_stages(port):
    os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1", MASTER_ADDR="127.0.0.1", MASTER_PORT=str(port))
    torch.distributed.init_process_group("gloo")
    for stage in (2, 3):
        train_save_and_restore(stage)
    assert "__compatible_ops__" in inspect.getsource(sys.modules["deepspeed.comm.torch"])
    torch.distributed.destroy_process_group()


def test_parameters_are_where_we_look_for_them_in_memory_and_in_a_checkpoint(monkeypatch):
    """DeepSpeed keeps its process group, so this runs in a process of its own."""
    monkeypatch.setenv("DS_ACCELERATOR", "cpu")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        fresh.submit(both_stages, free_port()).result()
