"""Pages and random weights to time trainers on. Nothing is downloaded."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from transformers import AutoModelForImageTextToText

from jdococr.models.encoder import Encoder
from jdococr.pages.images import read_image
from jdococr.pages.page import Page
from jdococr.runtime.files import write_rows

A4_AT_150_DPI = (1240, 1754)
# Qwen's tokenizer gives this ratio on Japanese prose.
TOKENS_PER_CHARACTER = 0.75
# These are mean characters a page. JSSODa's mean is 706.
LENGTHS = {"short": 200, "usual": 706, "long": 2000}
_KANA = [chr(code) for code in range(0x3042, 0x3094)]


def log_normal_sizes(count: int, mean: int = LENGTHS["usual"]) -> np.ndarray:
    """Return shuffled quantiles of characters a page, from 100 to 3,000 as in JSSODa. The spread is our own choice."""
    spread, lengths = 0.7, np.zeros(count)
    deviations = torch.special.ndtri((torch.arange(count) + 0.5) / count).numpy()
    median = float(mean)
    for _ in range(30):  # clipping moves the mean
        lengths = (median * np.exp(spread * deviations)).clip(100, 3000)
        median *= mean / lengths.mean()
    return np.random.default_rng(0).permutation(lengths.round().astype(int))


def kana(count: int, seed: int = 0) -> str:
    """Return random kana, each of which is one token in the tiny tokenizers."""
    return "".join(np.random.default_rng(seed).choice(_KANA, count))


def draw_page(seed: int, shrink: float = 1) -> Image.Image:
    """Draw columns of specks on A4. As in Synth-JDoc, three pages in five are noisy, which makes a 4 MB PNG."""
    rng = np.random.default_rng(seed)
    width, height = (round(side / shrink) for side in A4_AT_150_DPI)
    ink = Image.fromarray(rng.random((height // 2, width // 2)) < 0.3).convert("L").resize((width, height))
    page = 255 - np.asarray(ink, dtype=float)[..., None].repeat(3, axis=2) * (np.arange(width) % 36 < 20)[:, None]
    if seed % 5 < 3:
        page = page * 0.93 + rng.normal(0, 5, page.shape)
    return Image.fromarray(page.clip(0, 255).astype(np.uint8))


def trimmed_for_training(encoder: Encoder, pages: Sequence[Page]) -> list[Image.Image]:
    """Return the images as `model.trim=true` gives them to the model in training, with some left untrimmed."""
    return [encoder.trimmer(read_image(p)) if encoder.trims_in_training(p) else read_image(p) for p in pages]


def write_pages(folder: Path, texts: list[str], shrink: float = 1, real: Sequence[Image.Image] = ()) -> Path:
    """Write a page set. Its pages cycle through the pictures of `real`, or through a few made-up ones."""
    folder.mkdir(parents=True)
    pictures = [ImageOps.scale(picture, 1 / shrink) for picture in real]
    pictures = pictures or [draw_page(seed, shrink) for seed in range(10)]
    for index, picture in enumerate(pictures):
        picture.save(folder / f"{index}.png", compress_level=3)
    rows = [{"id": n, "file_name": f"{n % len(pictures)}.png", "text": text} for n, text in enumerate(texts)]
    write_rows(folder / "metadata.jsonl", rows)
    return folder


def write_model(folder: Path, encoder: Encoder) -> Path:
    torch.manual_seed(0)
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        model = AutoModelForImageTextToText.from_config(encoder.config, dtype=torch.bfloat16)
    encoder.family.randomise(model)
    model.save_pretrained(folder)
    encoder.processor.save_pretrained(folder)
    del model
    torch.cuda.empty_cache()
    return folder
