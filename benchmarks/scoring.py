"""`score` and `report` as whole processes. Run as a program, this is the plain script that they are timed against."""

import json
import random
import subprocess
import sys
import time
import unicodedata
from collections.abc import Iterator
from pathlib import Path


def scoring(folder: Path) -> Iterator[dict[str, str]]:
    for count in (100, 10_000):
        refs, (preds,) = _write(folder, count, 1)
        ours = _seconds("-m", "jdococr.score", preds, f"refs={refs}", f"out={folder / 'run'}")
        plain = _seconds(__file__, preds, refs)
        yield {
            "Pages": f"{count:,}",
            "`score`, s": f"{ours:.2f}",
            "Plain script, s": f"{plain:.2f}",
            "Ours is": f"{plain / ours:.1f}x",
        }


def reporting(folder: Path) -> Iterator[dict[str, str]]:
    from jdococr.score.run import score
    from jdococr.score.settings import ScoreConfig
    from jdococr.synth.layout.browser import Browser

    refs, files = _write(folder, 2000, 20)
    for file in files:
        score(ScoreConfig(str(folder / "runs" / file.stem), paths=[str(file)], refs=str(refs)))
    building = _seconds("-m", "jdococr.report", folder / "runs", f"out={folder / 'board'}")
    browser = Browser(None)
    page, started = browser._browser.new_page(), time.monotonic()
    page.goto((folder / "board/index.html").as_uri())
    page.locator(".panels p").first.wait_for()
    yield {
        "Runs x pages": "20 x 2,000",
        "To build, s": f"{building:.0f}",
        "To open, s": f"{time.monotonic() - started:.2f}",
    }
    browser.close()


def _write(folder: Path, count: int, systems: int) -> tuple[Path, list[Path]]:
    """Pages of about 1,100 characters, as VJRODa's. A tenth loop, a tenth skip a third, and 1 to 9 % are misread."""
    rng = random.Random(0)
    letters = [chr(code) for code in (*range(0x3042, 0x3094), *range(0x4E00, 0x5600))]
    words = ["".join(rng.choices(letters, [40] * 82 + [1] * 2048, k=rng.randint(1, 4))) for _ in range(5000)]
    weights = [1 / rank for rank in range(1, 5001)]
    texts = ["".join(rng.choices(words, weights, k=rng.randint(150, 750))) for _ in range(count)]

    def read(text: str) -> str:
        characters, draw = list(text), rng.random()
        for place in rng.sample(range(len(text)), int(len(text) * rng.uniform(0.01, 0.09))):
            characters[place] = rng.choice(letters)
        text = "".join(characters)
        return text[:300] + text[270:300] * 110 if draw < 0.1 else text[len(text) // 3 :] if draw < 0.2 else text

    def write(name: str, rows: Iterator[dict]) -> Path:
        (folder / name).write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8")
        return folder / name

    refs = write("refs.jsonl", ({"id": n, "text": text, "is_vertical": n % 2 == 0} for n, text in enumerate(texts)))
    return refs, [
        write(f"s{s}.jsonl", ({"id": n, "pred": read(t)} for n, t in enumerate(texts))) for s in range(systems)
    ]


def _seconds(*words: object) -> float:
    started = time.monotonic()
    subprocess.run([sys.executable, *map(str, words)], check=True, stdout=subprocess.DEVNULL)
    return time.monotonic() - started


def _plain(preds: str, refs: str) -> None:
    """Raw CER and BLEU alone: it neither removes repetition nor looks for causes."""
    import sacrebleu
    from rapidfuzz.distance import Levenshtein

    ours, theirs = (
        [
            "".join(unicodedata.normalize("NFKC", json.loads(line)[key]).split())
            for line in Path(file).read_text().splitlines()
        ]
        for file, key in ((preds, "pred"), (refs, "text"))
    )
    cer = sum(100 * Levenshtein.distance(a, b) / len(b) for a, b in zip(ours, theirs, strict=True)) / len(ours)
    print(cer, sacrebleu.corpus_bleu(ours, [theirs], tokenize="char").score)


if __name__ == "__main__":
    _plain(*sys.argv[1:])
