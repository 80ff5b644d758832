"""One way of decoding a workload, as a process of its own. Random weights never stop, so each page has its own limit.

python -m benchmarks.reading.decoders FOLDER ours|periodic|fixed|reference PAGES BATCH
"""

import json
import sys
import time
from contextlib import closing
from pathlib import Path

import torch
from PIL import Image

from jdococr.inference.engine import Request
from jdococr.inference.scheduler import Scheduler
from jdococr.inference.sequence import Sequence
from jdococr.models.batches import pad, to_device
from jdococr.models.load import load_encoder, load_model
from jdococr.models.machine import Machine
from jdococr.models.settings import ModelSettings
from jdococr.models.spec import resolve
from jdococr.runtime.bulk import each


def main(folder: Path, system: str, count: int, batch: int) -> None:
    pages = json.loads((folder / "pages.json").read_text())[:count]
    attention = "eager" if system == "reference" else "sdpa"
    encoder, machine = (
        load_encoder(resolve(ModelSettings(path=str(folder / "model"), attention=attention))),
        Machine.here(),
    )
    encoder.stop_ids = [-1]
    model = load_model(encoder, machine.dtype("auto"), device=machine.device)
    if system == "periodic":
        # With its layers muted, a model's next token follows from its last, so that it truly loops. It costs the same.
        for name, weight in model.get_decoder().named_parameters():
            weight.data *= 1e-4 if name.endswith(("o_proj.weight", "down_proj.weight")) else 1
        table = model.get_input_embeddings().weight.data
        model.lm_head.weight.data = table[torch.arange(len(table)).view(-1, 8).roll(1, 1).flatten()]
    started, tokens = time.monotonic(), {}

    def image(page: dict) -> Image.Image:
        return Image.open(folder / page["file"]).convert("RGB")

    if system in ("ours", "periodic"):
        # Random weights repeat themselves on every page, which would flatter speculative decoding.
        # So only the pages that run to the token limit may draft.
        draft, limit = Sequence.draft, max(page["tokens"] if page["loops"] else 0 for page in pages)
        Sequence.draft = lambda self: draft(self) if self.request.max_new_tokens == limit else []
        with closing(Scheduler(model, encoder, 1.0, batch)) as engine:
            completions = each(
                lambda p: engine.complete(Request(lambda: image(p), p["tokens"])), pages, engine.capacity
            )
            tokens = {page["id"]: list(completion.tokens) for page, completion in completions}
    else:
        size = 1 if system == "reference" else batch
        for some in (pages[start : start + size] for start in range(0, len(pages), size)):
            inputs = pad(encoder, [encoder.encode(image(page)).cast(model.dtype) for page in some], "left")
            model.generation_config = encoder.greedy(max(page["tokens"] for page in some), 1.0)
            model.generation_config.eos_token_id = None
            with torch.inference_mode():
                rows = model.generate(**to_device(inputs, model.device))[:, inputs["input_ids"].size(1) :].tolist()
            tokens |= {page["id"]: row[: page["tokens"]] for page, row in zip(some, rows, strict=True)}
    (folder / f"{system}.json").write_text(json.dumps({"seconds": time.monotonic() - started, "tokens": tokens}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3]), int(sys.argv[4]))
