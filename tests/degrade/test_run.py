from pathlib import Path

import numpy as np
from PIL import Image

from jdococr.pages.sets import PageSetSettings, open_page_set
from tests.figures.samples import scan
from tests.samples import read_jsonl, write_jsonl


def test_damage_grows_by_grade_and_the_report_shows_each(jdococr, refusal):
    rows = [{"file_name": f"{n}.png", "id": f"本/{n}", "text": "あいうえ", "is_vertical": False} for n in (1, 2)]
    write_jsonl(Path("pages/metadata.jsonl"), rows)
    for row in rows:
        scan(scale=0.5).save(Path("pages", row["file_name"]))
    jdococr("degrade", "benchmark.path=pages", "strengths=0,2", "out=worn")
    jdococr("degrade", "benchmark.path=pages", "out=worn")
    benchmark = open_page_set(PageSetSettings(path="worn"), "test")
    assert benchmark.is_benchmark
    assert [(page.id, page.document, page.text) for page in benchmark.pages[:5]] == [
        (f"本/1@{strength}", "本", "あいうえ") for strength in range(5)
    ]
    clean = np.asarray(scan(scale=0.5), float)
    distances = [abs(np.asarray(Image.open(page.image)) - clean).mean() for page in benchmark.pages[:5]]
    assert distances[0] == 0
    assert (np.diff(distances) > 0).all()
    listed = read_jsonl(Path("worn/test/metadata.jsonl"))
    write_jsonl(Path("preds.jsonl"), [{"id": row["id"], "pred": row["text"][row["degradation"] :]} for row in listed])
    jdococr("score", "preds.jsonl", "refs=worn", "out=run")
    jdococr("report", "run", "out=board")
    board = Path("board/leaderboard.md").read_text().partition("degradation")[2]
    assert all(cer in board for cer in ("25.0", "50.0", "75.0", "100.0"))
    assert "did you mean defects=jpeg" in refusal("degrade", "benchmark.path=pages", "defects=jpg")
    assert "strengths from 0 to 4" in refusal("degrade", "benchmark.path=pages", "strengths=5")
