"""What only a CUDA device can show."""

import pytest
import torch
from transformers import AutoModelForImageTextToText

from benchmarks.shapes import FAMILIES, Scale, published_encoder
from benchmarks.workload import draw_page, kana
from jdococr.models.batches import to_device
from jdococr.models.cost import ModelCost, PageSize
from jdococr.models.machine import Machine
from jdococr.train.loss import PackedLoss, PlainLoss
from jdococr.train.memory import PassMemory, Placement
from tests.samples import (
    assert_same_training,
    examples_for,
    read_jsonl,
    run_process,
    tiny_encoder,
    tiny_model,
    write_jsonl,
)

pytestmark = pytest.mark.gpu
CUDA = torch.device("cuda")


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


@pytest.mark.parametrize("family", FAMILIES)
def test_at_full_width_a_pass_never_waits_for_the_gpu_and_stays_within_its_estimate(family):
    encoder, page = published_encoder(family, Scale(depth=8)), draw_page(0)
    with CUDA:
        objective = PackedLoss(AutoModelForImageTextToText.from_config(encoder.config, dtype=torch.bfloat16), encoder)
    examples = [encoder.encode(page, kana(length)).cast(torch.bfloat16) for length in (300, 1500)]
    batch = to_device(PackedLoss.batch(encoder, examples), CUDA)
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = objective(**batch)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss.isfinite()
    image = encoder.family.image_work(encoder.config, encoder.processor, *page.size)
    placement = Placement(Machine.here(), 1, 1, 2, torch.bfloat16)
    memory = PassMemory(placement, ModelCost.of(objective.model, encoder.family), True)
    estimate = memory.bytes([PageSize(len(e), len(e.answer_ids), image) for e in examples], 0)
    assert torch.cuda.max_memory_allocated() - before < estimate


@pytest.mark.parametrize("key", ["train.zero_stage=2", "train.zero_stage=3", "train.compile=true"])
def test_the_bare_command_on_every_gpu_follows_the_plain_path_on_one(key, pages, jdococr, tmp_path):
    words = ("train", "model=qwen3vl", "model.size=tiny", "data.path=pages", "train.max_steps=3")
    jdococr(*words, "train.packing=false", "train.processes=1", "out=plain")
    result = run_process("jdococr", *words, key, "out=fast")
    assert result.returncode == 0, result.stderr
    assert "Compiled layers are not used" not in result.stderr
    assert_same_training(tmp_path / "fast", tmp_path / "plain", tolerance=3e-2)
    jdococr("eval", "model.path=fast/model", "benchmark.path=pages", "decode.max_new_tokens=8", "out=run")
    assert len(read_jsonl(tmp_path / "run/predictions.jsonl")) == 6


@pytest.mark.parametrize("stage", [2, 3])
def test_adapters_validation_and_preference_tuning_on_every_gpu(stage, pages, jdococr, tmp_path):
    write_jsonl(tmp_path / "pairs.jsonl", [{"id": f"p{number}", "rejected": "ああああ"} for number in range(6)])
    write_jsonl(tmp_path / "unseen/metadata.jsonl", [{"file_name": "../pages/p0.png", "text": "別の頁"}])
    words = ("train", "model=qwen3vl", "model.size=tiny", "data.path=pages", "train.max_steps=3", "train.lora_rank=4")
    words += ("preference.pairs=pairs.jsonl", "validation.path=unseen", "validation.max_new_tokens=8")
    jdococr(*words, "train.packing=false", "train.processes=1", "out=plain")
    result = run_process("jdococr", *words, f"train.zero_stage={stage}", "out=fast")
    assert result.returncode == 0, result.stderr
    assert_same_training(tmp_path / "fast", tmp_path / "plain", tolerance=5e-2)
    assert "validation_cer" in read_jsonl(tmp_path / "fast/metrics.jsonl")[-1]
