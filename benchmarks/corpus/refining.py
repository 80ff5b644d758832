"""The refiner and the downstream study at a size that a CPU can train."""

import json
import random
import re
from collections.abc import Iterator
from pathlib import Path

from jdococr.corpus.rules.markdown import table
from jdococr.models.settings import ModelSettings
from jdococr.refiner.run import ERROR_RATES, train_refiner
from jdococr.refiner.settings import RefinerConfig
from jdococr.runtime.files import read_json, write_text
from jdococr.train.settings import TrainSettings

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def refiner(articles: Path, pairs: int, folder: Path) -> Iterator[dict[str, str]]:
    """`articles` are JSON Lines of `title` and `paragraphs`. Each gets a table of its own words."""
    rng = random.Random(0)
    for number, line in enumerate(articles.read_text(encoding="utf-8").splitlines()):
        article = json.loads(line)
        words = re.findall("[一-鿿]{2,4}", "".join(article["paragraphs"])) or ["項目"]
        rows = [[rng.choice(words), str(rng.randint(1, 9999))] for _ in range(3)]
        blocks = [f"# {article['title']}", *article["paragraphs"], table([rng.choices(words, k=2), *rows])]
        write_text(folder / "clean" / f"{number}.md", "\n\n".join(blocks) + "\n")
    settings = TrainSettings(pages_per_step=4, lr=1e-3, warmup_steps=5, lora_rank=16)
    config = RefinerConfig(str(folder / "refiner"), None, [str(folder / "clean")], 50, pairs, 30)
    config.model, config.train = ModelSettings(path=SMALL_MODEL), settings
    for noise, row in read_json(train_refiner(config) / ERROR_RATES)["noises"].items():
        yield {
            "Noise": noise,
            "Pairs": str(row["pairs"]),
            "Before": f"{row['before']:.2f}",
            "After": f"{row['after']:.2f}",
        }
