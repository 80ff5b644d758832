"""Synthetic to real: a small line reader is trained only on generated pages, and reads real vertical lines.

It recognises characters only by their shape, because it has no language model and no memory along a line.
"""

import json
import math
import random
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image
from rapidfuzz.distance import Levenshtein
from torch import nn
from torch.nn import functional

from benchmarks.labelling import real_preset
from jdococr.degrade.run import degraded
from jdococr.degrade.settings import DegradeConfig
from jdococr.fonts.jis import jis_characters
from jdococr.internals.torch import cpu_has_bf16
from jdococr.metrics.text import normalise
from jdococr.runtime.files import read_log, write_rows
from jdococr.synth.run import synthesise
from jdococr.synth.settings import SynthConfig

# A line is scaled so that its ink has this width, inside a wider strip. The network has one output for each stride.
_INK_PX, _STRIP_PX, _STRIDE = 24, 32, 8
_WINDOW_PX, _BATCH = 256, 48
# A line is a strip of pixels, and the row and the text of each of its characters.
Line = tuple[np.ndarray, list[tuple[float, str]]]


class Reader(nn.Module):
    """For each stride, predicts whether a character's middle is there, and gives features to classify it by."""

    def __init__(self, characters: int) -> None:
        super().__init__()

        def layer(inputs, outputs, kernel=3, stride=1, padding=1):
            convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, bias=False)
            return convolution, nn.BatchNorm2d(outputs), nn.ReLU(True)

        self.body = nn.Sequential(
            *(nn.PixelUnshuffle(2), *layer(4, 32), *layer(32, 32), *layer(32, 64, stride=2), *layer(64, 64)),
            *(*layer(64, 128, stride=2), *layer(128, 128), *layer(128, 384, (3, 4), 1, (1, 0))),
        )
        self.middle, self.character = nn.Linear(384, 1), nn.Linear(384, characters)

    def forward(self, strips):
        features = self.body(1 - strips[:, None] / 127.5)[..., 0].transpose(1, 2)
        return self.middle(features)[..., 0].float(), features


def strip_of(grey: np.ndarray, middle: float, top: float, bottom: float, width: float) -> np.ndarray:
    scale, side = _INK_PX / width, width * _STRIP_PX / _INK_PX
    patch = cv2.getRectSubPix(grey, (round(side), round(bottom - top)), (middle - 0.5, (top + bottom) / 2 - 0.5))
    return cv2.resize(patch, (_STRIP_PX, max(1, round((bottom - top) * scale))), interpolation=cv2.INTER_AREA)


def generated_lines(texts: list[str], pages: int, folder: Path) -> list[Line]:
    """Generate training lines. Half are prose, and half are random characters, because most kanji are rare in prose."""
    common = jis_characters((0xA1, 0xA3, 0xA4, 0xA5, *range(0xB0, 0xD0))).strip()
    rng = random.Random(0)
    rows = ({"paragraphs": ["".join(rng.choices(common, k=200)) + "。" for _ in range(12)]} for _ in range(pages // 2))
    write_rows(folder / "drawn.jsonl", rows)
    lines = []
    for name, paths in (("prose", texts), ("drawn", [str(folder / "drawn.jsonl")])):
        preset = real_preset(direction="vertical", max_figures=0, scan_share=0, augraphy_share=0, copy_share=0.55)
        page_set = synthesise(SynthConfig(str(folder / name), paths=paths, pages=pages // 2, preset=preset))
        with (page_set / "boxes.jsonl").open() as boxes:
            for row, geometry in zip(read_log(page_set / "metadata.jsonl"), map(json.loads, boxes), strict=True):
                grey = cv2.imread(str(page_set / row["file_name"]), cv2.IMREAD_GRAYSCALE)
                vertical = (line for line in geometry["lines"] if line["is_vertical"])
                lines += [_crop_line(grey, line, rng) for line in vertical if len(line["characters"]) > 7]
    return lines


def _crop_line(grey: np.ndarray, line: dict, rng: random.Random) -> Line:
    boxes, (_, top, _, bottom) = np.array(line["character_boxes"]), line["bbox"]
    em, middle = np.median(boxes[:, 2] - boxes[:, 0]) - 1, np.median(boxes[:, 2] + boxes[:, 0]) / 2
    width = max(8, em * rng.uniform(0.85, 1.08))
    strip = strip_of(grey, middle + em * rng.uniform(-0.06, 0.06), top - em, bottom + em, width)
    texts: dict[float, str] = {}
    for character, (_, y0, _, y1) in zip(line["characters"], boxes, strict=True):  # Upright digits share a row.
        position = ((y0 + y1) / 2 - top + em) * _INK_PX / width
        texts[position] = texts.get(position, "") + character
    return strip, [(position, normalise(text)) for position, text in texts.items()]


def train_reader(lines: list[Line], minutes: float) -> tuple[Reader, list[str], int]:
    counts = Counter(text for _, characters in lines for _, text in characters)
    names = ["\ufffd", *sorted(text for text, count in counts.items() if count >= 12)]
    numbers, rng = {text: number for number, text in enumerate(names)}, random.Random(0)
    torch.manual_seed(0)
    reader = Reader(len(names)).to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(reader.parameters(), weight_decay=0.05, fused=True)
    started, seen = time.monotonic(), 0
    weights = np.cumsum([len(characters) for _, characters in lines]).tolist()
    while (fraction := (time.monotonic() - started) / (60 * minutes)) < 1:
        optimizer.param_groups[0]["lr"] = 3e-3 * min(fraction / 0.03, 0.5 + 0.5 * math.cos(math.pi * fraction))
        strips = np.full((_BATCH, _WINDOW_PX, _STRIP_PX), 255, np.float32)
        targets = np.full((_BATCH, _WINDOW_PX // _STRIDE), -1)
        for number, (strip, characters) in enumerate(rng.choices(lines, cum_weights=weights, k=_BATCH)):
            start = rng.randint(0, max(0, len(strip) - _WINDOW_PX))
            piece = strip[start : start + _WINDOW_PX]
            # A random gamma makes the strokes thicker or thinner.
            strips[number, : len(piece)] = 255 * (piece / np.float32(255)) ** rng.uniform(0.6, 1.7)
            for position, text in characters:
                if 0 <= position - start < _WINDOW_PX:
                    targets[number, int((position - start) // _STRIDE)] = numbers.get(text, 0)
        labels = torch.from_numpy(targets)
        with torch.autocast("cpu", torch.bfloat16, cpu_has_bf16()):
            middles, features = reader(torch.from_numpy(strips))
            logits = reader.character(features[labels >= 0]).float()
        loss = functional.cross_entropy(logits, labels[labels >= 0])
        loss = loss + 2 * functional.binary_cross_entropy_with_logits(middles, (labels >= 0).float())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        seen += len(logits)
    return reader.eval(), names, seen


def columns_of(grey: np.ndarray) -> list[tuple[float, float, float, float]]:
    """Return each line's middle, top, bottom and width, from the right. Narrow lines are skipped as ruby."""
    ink = grey < 160
    profile = ink.sum(axis=0)
    edges = np.flatnonzero(np.diff(np.r_[0, profile > 0, 0])).reshape(-1, 2)
    weights = [max(1, profile[left:right].sum() // 200) for left, right in edges]
    width = float(np.median(np.repeat(edges[:, 1] - edges[:, 0], weights)))
    columns = []
    for left, right in edges[::-1]:
        if right - left > 0.6 * width:
            # Ruby or a wide label may touch the line, so the line is taken to be the densest stretch of that width.
            density = np.convolve(profile[left:right], np.ones(min(int(width), right - left)), "valid")
            middle = left + density.argmax() + min(int(width), right - left) / 2
            rows = np.flatnonzero(ink[:, left:right].any(axis=1))
            columns.append((middle, rows[0] - width, rows[-1] + width, width))
    return columns


@torch.inference_mode()
def read(reader: Reader, names: list[str], strip: np.ndarray) -> str:
    padded = np.pad(strip, ((0, -len(strip) % _STRIDE), (0, 0)), "edge")
    middles, features = (part[0] for part in reader(torch.from_numpy(padded).float()[None]))
    confidence = middles.sigmoid()
    before, after = functional.pad(confidence, (1, -1)), functional.pad(confidence, (-1, 1))
    # A middle may fall between two outputs, and then each has half of the confidence.
    peaks = (confidence >= before) & (confidence > after) & (confidence + torch.maximum(before, after) > 0.5)
    return "".join(names[number] for number in reader.character(features[peaks]).argmax(1))


def on_real_pages(reader: Reader, names: list[str], data: Path) -> Iterator[dict[str, str]]:
    """Yield the CER at each degradation. Lines are found on the clean page, and cropped from its degraded copies."""
    rows = [row for row in read_log(data / "pages/metadata.jsonl") if row["is_vertical"]]
    for strength in range(5):
        rates, edits, length = [], 0, 0
        for row in rows:
            image = Image.open(data / "pages" / row["file_name"]).convert("RGB")
            damaged = degraded(image, strength, DegradeConfig().defects, random.Random(row["id"])).resize(image.size)
            grey, columns = np.asarray(damaged.convert("L")), columns_of(np.asarray(image.convert("L")))
            text = "".join(read(reader, names, strip_of(grey, *column)) for column in columns)
            truth = normalise(row["text"])
            distance = Levenshtein.distance(text, truth)
            rates.append(100 * distance / len(truth))
            edits, length = edits + distance, length + len(truth)
        figures = {"CER": f"{np.mean(rates):.2f}", "Pooled": f"{100 * edits / length:.2f}"}
        yield {"Degradation": str(strength), "Pages": str(len(rows)), "Characters": f"{length:,}", **figures}


def measured(data: Path, count: int, folder: Path, minutes: float = 10) -> Iterator[dict[str, str]]:
    texts = [str(data / "prose" / name) for name in ("aozora", "wikipedia_jaquad", "wikipedia_jsquad/articles.jsonl")]
    lines = generated_lines(texts, count, folder)
    reader, names, seen = train_reader(lines, minutes)
    parameters = sum(part.numel() for part in reader.parameters())
    print(f"{parameters:,} parameters, {len(names):,} characters known, {seen:,} seen from {len(lines):,} lines")
    yield from on_real_pages(reader, names, data)
