"""`swift sft`, with every weight trained on the same pixels.

ms-swift packs only with the flash-attn package, which has no CPU build. Where that is absent, PyTorch's fused
attention stands in for it, so that its packing is timed all the same: on a GPU the same FlashAttention 2 kernel as
PyTorch carries it, and on a CPU a page at a time.
"""

import importlib.util
import json
import math
import os
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from transformers import AttentionInterface, AutoConfig

from benchmarks.trainers.task import PAGES_PER_STEP, Stopwatch, Task

_TYPES = {"qwen25vl": "qwen2_5_vl", "qwen3vl": "qwen3_vl", "gemma3": "gemma3_vision"}


def by_page(module: Any, query: Any, key: Any, value: Any, mask: Any, *, scaling: float, **rest: Any) -> Any:
    if query.is_cuda and "cu_seq_lens_q" in rest:
        cuts, longest = rest["cu_seq_lens_q"].to(query.device), int(rest["max_length_q"])
        rows = (states[0].transpose(0, 1) for states in (query, key, value))
        flash = torch.ops.aten._flash_attention_forward
        return flash(*rows, cuts, cuts, longest, longest, 0.0, True, False, scale=scaling)[0][None], None
    # As for flash-attn, the boundaries are either given or read from where the positions start again.
    starts = rest["cu_seq_lens_q"][:-1] if "cu_seq_lens_q" in rest else (rest["position_ids"][0] == 0).nonzero()[:, 0]
    lengths = [end - start for start, end in pairwise([*starts.tolist(), query.size(2)])]
    pages = zip(*(states.split(lengths, dim=2) for states in (query, key, value)), strict=True)
    attend = torch.nn.functional.scaled_dot_product_attention
    return torch.cat(
        [attend(*p, is_causal=True, scale=scaling, enable_gqa=True).transpose(1, 2) for p in pages], 1
    ), None


def run(task: Task) -> None:
    os.environ |= {"USE_HF": "1", "MAX_PIXELS": str(task.max_pixels)} if task.max_pixels else {"USE_HF": "1"}
    from swift import SftArguments
    from swift.pipelines.train.sft import SwiftSft
    from swift.template.templates.gemma import Gemma3VisionTemplate
    from swift.template.templates.qwen import Qwen2VLTemplate

    # Its templates have the real tokenizers' ids written in.
    config = AutoConfig.from_pretrained(task.model)
    Qwen2VLTemplate.image_token_id = config.image_token_id
    Gemma3VisionTemplate.boi_token_id = getattr(config, "boi_token_id", None)

    arguments = task.trainer_arguments()
    packing, has_flash = arguments.get("packing"), bool(importlib.util.find_spec("flash_attn"))
    if packing and not has_flash:
        SftArguments._check_padding_free = lambda self: setattr(self, "padding_free", True)
        AttentionInterface.register("by_page", by_page)

    class Training(SwiftSft):
        def train(self, trainer: Any) -> Any:
            if packing:
                steps_per_epoch = len(task.rows()) / PAGES_PER_STEP
                trainer.args.gradient_accumulation_steps = math.ceil(len(trainer.train_dataset) / steps_per_epoch)
            if packing and not has_flash:
                trainer.model.set_attn_implementation({"text_config": "by_page"})
            trainer.add_callback(Stopwatch(task))
            return super().train(trainer)

    data = Path(task.out, "pages.jsonl")
    question = {"role": "user", "content": f"<image>{task.prompt}"}
    rows = [
        {"messages": [question, {"role": "assistant", "content": row["text"]}], "images": [row["image"]]}
        for row in task.rows()
    ]
    data.write_text("".join(json.dumps(row) + "\n" for row in rows))
    kind = _TYPES.get(task.family, "internvl")
    settings = SftArguments(
        **arguments | {"report_to": ["none"]},
        model=task.model,
        model_type=kind,
        template=_TYPES.get(task.family, "internvl_hf"),
        dataset=[str(data)],
        system="",
        tuner_type="full",
        freeze_vit=False,
        freeze_aligner=False,
        torch_dtype="bfloat16" if arguments["bf16"] else "float32",
        fp16=False,
        attn_impl="flash_attn" if has_flash else "sdpa",
        vit_gradient_checkpointing=arguments["gradient_checkpointing"],
        max_length=32768,
        check_model=False,
    )
    Training(settings).main()


if __name__ == "__main__":
    run(Task.given())
