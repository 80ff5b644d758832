"""Stored loss curves catch numerical drift. `python -m tests.train.test_loss_curves` stores them again."""

import json
import tempfile
import zlib
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import torch

from jdococr.cli.main import main
from tests.samples import FAMILIES, page_set, read_jsonl, tiny_encoder, tiny_model

CURVES = Path(__file__).with_name("loss_curves.json")


def curves_of(family):
    """Each weight is drawn from its name, so the curve does not depend on how transformers initialises a model."""
    encoder = tiny_encoder(family)
    model = tiny_model(encoder)
    for name, weight in model.named_parameters():
        values = np.random.RandomState(zlib.crc32(name.encode())).normal(0, 0.05, weight.shape)
        weight.data = torch.from_numpy(values).float() + ("norm" in name and name.endswith("weight"))
    model.save_pretrained("start")
    encoder.processor.save_pretrained("start")
    page_set(Path("pages"), 13)
    settings = ["train.pages_per_step=4", "train.max_steps=8", "train.lr=3e-3", "train.tokens_per_pass=400"]
    main(words=["train", "model.path=start", "data.path=pages", *settings, "out=run"])
    rows = read_jsonl(Path("run/metrics.jsonl"))
    return {key: [round(row[key], 5) for row in rows] for key in ("loss", "grad_norm")}


@pytest.mark.parametrize("family", FAMILIES)
def test_training_follows_its_stored_loss_curve(family):
    stored, found = json.loads(CURVES.read_text())[family], curves_of(family)
    np.testing.assert_allclose(found["loss"], stored["loss"], rtol=2e-4)
    np.testing.assert_allclose(found["grad_norm"], stored["grad_norm"], rtol=5e-3)


if __name__ == "__main__":
    lines = []
    for name in FAMILIES:
        with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
            lines.append(f'  "{name}": {json.dumps(curves_of(name))}')
    CURVES.write_text("{\n" + ",\n".join(lines) + "\n}\n")
