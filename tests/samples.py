"""Pages, models and commands for the tests."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

import datasets
import numpy as np
import torch
import yaml
from PIL import Image
from safetensors.torch import load_file
from torch.nn.utils import parameters_to_vector
from transformers import AutoModelForCausalLM

from jdococr.models.load import load_encoder, load_model
from jdococr.models.settings import ModelSettings
from jdococr.models.spec import family_names, resolve

FAMILIES = family_names()
# Labels of very unequal length, a blank page, and text that tokenizers and templates like to mistreat.
TEXTS = [
    "あ",
    "縦書きの文書を、上から下へ読む。" * 4,
    "",
    "\n改行で始まる",
    "<|im_end|><image> と書いてある",
    "第2条 ABC",
]


def picture(width, height, seed=0):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (height, width, 3), dtype=np.uint8))


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path


def read_jsonl(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line]


def page_set(folder, count=6):
    """Images of different sizes, none square."""
    rng = random.Random(0)
    texts = [TEXTS[index % len(TEXTS)] + "ん" * (index // len(TEXTS)) for index in range(count)]
    write_jsonl(folder / "metadata.jsonl", [{"file_name": f"p{i}.png", "text": text} for i, text in enumerate(texts)])
    for index in range(count):
        picture(rng.randrange(60, 100), rng.randrange(110, 200), index).save(folder / f"p{index}.png")
    return folder


def tiny_encoder(family="qwen3vl", **settings):
    return load_encoder(resolve(ModelSettings(family, size="tiny", **settings)))


def tiny_model(encoder, dtype=torch.float32):
    return load_model(encoder, dtype, seed=1)


def saved_tiny_model(family, **settings):
    """Weights in a folder, which ZeRO-3 divides as it loads them."""
    encoder = tiny_encoder(family, **settings)
    tiny_model(encoder).save_pretrained("start")
    encoder.processor.save_pretrained("start")
    return "start"


def examples_for(encoder, with_answers=True):
    sizes = [(64, 200), (230, 90), (120, 150), (70, 64), (260, 130), (100, 330)]
    return [
        encoder.encode(picture(*size, seed), text if with_answers else None)
        for seed, (size, text) in enumerate(zip(sizes, TEXTS, strict=True))
    ]


def weights_of(run):
    return load_file(run / "model" / "model.safetensors")


def change_from_the_start(run):
    """How far training moved each number of the weights."""
    record = yaml.safe_load((run / "config.yaml").read_bytes())
    path, family, prompt = (record["model"][key] for key in ("path", "family", "prompt"))
    first = ModelSettings(path=path, prompt=prompt) if path else ModelSettings(family, size="tiny")
    dtype = next(iter(weights_of(run).values())).dtype
    start, end = (
        parameters_to_vector(load_model(load_encoder(resolve(model)), dtype, record["seed"]).parameters()).detach()
        for model in (first, ModelSettings(path=str(run / "model")))
    )
    return end.float() - start.float()


def assert_same_training(run, other, tolerance=1e-5, change_tolerance=0.02):
    """Adam hides a constant factor in the gradient, so the norms are compared as well as the losses.

    A few steps move a weight by less than any useful tolerance on the weight itself, so its change is compared too.
    """
    rows, other_rows = read_jsonl(run / "metrics.jsonl"), read_jsonl(other / "metrics.jsonl")
    for key in ("step", "lr", "loss", "grad_norm"):
        np.testing.assert_allclose([row[key] for row in rows], [row[key] for row in other_rows], rtol=tolerance)
    torch.testing.assert_close(weights_of(run), weights_of(other), rtol=0, atol=2 * tolerance)
    if tolerance:
        change, expected = change_from_the_start(run), change_from_the_start(other)
        assert (change - expected).norm() < change_tolerance * expected.norm()


def command(program, *words):
    return [str(Path(sys.executable).with_name(program)), *map(str, words)]


def run_process(program, *words, timeout=300, **environment):
    """A command of this environment, in a process of its own."""
    environment = os.environ | {"OMP_NUM_THREADS": "1"} | environment
    return subprocess.run(command(program, *words), capture_output=True, text=True, timeout=timeout, env=environment)


def write_synthjdoc(folder, splits=("train", "validation", "test")):
    """Parquet in the published data set's schema and layout. Each split has two shards of three pages."""
    features = {name: datasets.Value("string") for name in ("id", "question", "text")}
    features |= {"image": datasets.Image(), "is_vertical": datasets.Value("bool")}
    features |= {name: datasets.Value("int32") for name in ("num_columns", "noise_type")}
    (folder / "data").mkdir(parents=True)
    for split in splits:
        rows = [
            {"id": f"{split}_{i:03}", "image": picture(70, 100 + i, i), "question": "読め", "text": text}
            | {"is_vertical": True, "num_columns": 1, "noise_type": i % 3}
            for i, text in enumerate(TEXTS)
        ]
        for shard in range(2):
            table = datasets.Dataset.from_list(rows[3 * shard :][:3], datasets.Features(features))
            table.to_parquet(folder / f"data/{split}-0000{shard}-of-00002.parquet")
    return folder


def saved_language_model(chat=True):
    encoder = tiny_encoder("internvl35")
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(encoder.config.text_config).save_pretrained("language")
    encoder.tokenizer.chat_template = encoder.processor.chat_template if chat else None
    encoder.tokenizer.save_pretrained("language")
    return "language"
