"""What only a CUDA device can show."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch._dynamo.utils import counters

from benchmarks.gpu.rank import Workload
from benchmarks.shapes import FAMILIES
from jdococr.models.attention import has_flash
from jdococr.models.batches import to_device
from jdococr.models.machine import Machine, release_memory
from jdococr.train.distributed.ranks import Ranks
from jdococr.train.loss import PackedLoss, PlainLoss
from jdococr.train.speedups.compiling import speed_up
from tests.models.test_attention import CASES, assert_attends_as_one_mask_would
from tests.samples import (
    assert_same_training,
    examples_for,
    read_jsonl,
    run_process,
    tiny_encoder,
    tiny_model,
    write_jsonl,
)
from tests.servers import free_port

pytestmark = pytest.mark.gpu
CUDA = torch.device("cuda")
TINY = ("train", "model=qwen3vl", "model.size=tiny", "data.path=pages", "train.max_steps=3", "train.lr=1e-3")

FULL_WIDTH = [(family, "bf16") for family in FAMILIES] + [("qwen3vl", "uncompiled"), ("gemma3", "uncompiled")]
FULL_WIDTH += [(family, "fp8") for family in ("qwen25vl", "qwen3vl", "gemma3")]


@pytest.fixture(autouse=True)
def memory_given_back():
    yield
    release_memory()


def on_two_ranks(*words):
    """Run over NCCL as two machines with a GPU each. Told that they are on different hosts, they can share one GPU."""
    gpus = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(torch.cuda.device_count())))).split(",")
    shared = {"JDOCOCR_NODES": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
    shared |= {"NCCL_SOCKET_IFNAME": "lo", "GLOO_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1"}

    def node(index):
        own = {"JDOCOCR_NODE": str(index), "NCCL_HOSTID": f"node{index}", "CUDA_VISIBLE_DEVICES": gpus[-index]}
        return run_process("jdococr", *words, "train.workers=0", **shared, **own)

    with ThreadPoolExecutor() as nodes:
        results = list(nodes.map(node, (0, 1)))
    assert [result.returncode for result in results] == [0, 0], [result.stderr[-3000:] for result in results]
    assert "are not used" not in results[0].stderr
    return results[0].stdout


@pytest.mark.parametrize(("family", "setting"), FULL_WIDTH)
def test_at_full_width_layers_compile_once_never_wait_for_the_gpu_and_keep_to_their_estimate(family, setting, caplog):
    workload = Workload(family, setting, Machine.here(), depth=9)
    objective, plan = workload.new_objective(CUDA), workload.plan
    caplog.set_level("INFO", "jdococr")
    assert speed_up(objective, plan, workload.examples, workload.encoder, Ranks(device=CUDA)), caplog.text
    objective.set_activation_checkpointing(0)
    graphs = counters["stats"]["unique_graphs"]
    for pages in ([0, 1, 2, 3], [4], [5, 6]):
        batch = to_device(PackedLoss.batch(workload.encoder, workload.examples(pages)), CUDA)
        before = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        torch.cuda.set_sync_debug_mode("error")
        try:
            loss = objective(**batch)
        finally:
            torch.cuda.set_sync_debug_mode("default")
        used = torch.cuda.max_memory_allocated() - before
        estimate = plan.memory.bytes([plan.sizes[page] for page in pages], 0)
        loss.backward()
        objective.zero_grad()
        print(f"{family} {setting}: {used / estimate:.2f} of the estimate. {caplog.messages}")
        assert loss.isfinite() and 0.5 * estimate < used < 1.05 * estimate
    # Gemma 3's tower is compiled once more for a single image.
    assert counters["stats"]["unique_graphs"] <= graphs + (family == "gemma3")


@pytest.mark.parametrize(("key", "resumed_with"), [("train.zero_stage=2", 3), ("train.zero_stage=3", 2)])
def test_two_ranks_follow_the_plain_path_on_one_and_resume(key, resumed_with, pages, jdococr, tmp_path):
    words = (*TINY, "train.save_steps=2", "train.tokens_per_pass=200")
    jdococr(*words, "train.packing=false", "train.processes=1", "out=plain")
    assert "over 2 processes" in on_two_ranks(*words, key, "out=fast")
    assert_same_training(tmp_path / "fast", tmp_path / "plain", tolerance=3e-2, change_tolerance=0.25)
    (tmp_path / "fast/model").rename("first")
    assert "Resuming" in jdococr(*words, f"train.zero_stage={resumed_with}", "train.processes=1", "out=fast")
    assert_same_training(tmp_path / "fast", tmp_path / "plain", tolerance=3e-2, change_tolerance=0.25)
    jdococr("eval", "model.path=fast/model", "benchmark.path=pages", "decode.max_new_tokens=8", "out=run")
    assert len(read_jsonl(tmp_path / "run/predictions.jsonl")) == 6


@pytest.mark.parametrize(("key", "change_tolerance"), [("train.compile=true", 0.25), ("train.precision=fp8", 0.6)])
def test_compiled_and_fp8_ranks_follow_the_plain_path(key, change_tolerance, pages, jdococr, tmp_path):
    jdococr(*TINY, "train.packing=false", "train.processes=1", "out=plain")
    assert "packed and compiled" in on_two_ranks(*TINY, key, "out=fast")
    assert_same_training(tmp_path / "fast", tmp_path / "plain", tolerance=5e-2, change_tolerance=change_tolerance)


@pytest.mark.parametrize("stage", [2, 3])
def test_adapters_validation_and_preference_tuning_on_two_ranks(stage, pages, jdococr, tmp_path):
    write_jsonl(tmp_path / "pairs.jsonl", [{"id": f"p{number}", "rejected": "ああああ"} for number in range(6)])
    write_jsonl(tmp_path / "unseen/metadata.jsonl", [{"file_name": "../pages/p0.png", "text": "別の頁"}])
    words = (*TINY, "train.lora_rank=4", "preference.pairs=pairs.jsonl")
    words += ("validation.path=unseen", "validation.max_new_tokens=8")
    jdococr(*words, "train.packing=false", "train.processes=1", "out=plain")
    on_two_ranks(*words, f"train.zero_stage={stage}", "out=fast")
    assert_same_training(tmp_path / "fast", tmp_path / "plain", tolerance=5e-2, change_tolerance=0.4)
    assert "validation_cer" in read_jsonl(tmp_path / "fast/metrics.jsonl")[-1]


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 2e-3), (torch.bfloat16, 0.1)])
@pytest.mark.parametrize("family", FAMILIES)
def test_packed_equals_plain(family, dtype, tolerance):
    encoder, results = tiny_encoder(family), []
    for kind in (PackedLoss, PlainLoss):
        objective = kind(tiny_model(encoder, dtype).to(CUDA), encoder)
        loss = objective(**to_device(kind.batch(encoder, [e.cast(dtype) for e in examples_for(encoder)]), CUDA))
        loss.backward()
        results.append((loss.detach(), torch.cat([p.grad.flatten().float() for p in objective.parameters()])))
    for packed, plain in zip(*results, strict=True):
        assert (packed - plain).norm() / plain.norm() < tolerance


@pytest.mark.parametrize("case", CASES)
def test_flash_attention_over_the_row_equals_one_mask(case):
    assert has_flash(torch.empty(8, 4, 256, dtype=torch.bfloat16, device=CUDA))
    assert_attends_as_one_mask_would(*case, CUDA, torch.bfloat16, tolerance=0.02)
