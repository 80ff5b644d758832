import csv
import json
import shutil
from pathlib import Path

import pytest

from jdococr.synth.layout.browser import Browser
from tests.samples import picture, write_jsonl
from tests.synth.samples import SENTENCES, need_chromium

MARKUP = "</script><img/src=x/onerror=document.title=1><b>"
FORMULA = "=1+1 & 100%_縦"


@pytest.fixture
def runs(jdococr, tmp_path):
    """Score two runs on 24 pages. `good` misreads one character a page; the other skips half of each vertical page."""
    rows = [
        {"file_name": f"p{n:02}.png", "text": SENTENCES[n % 6] + SENTENCES[(n + 1) % 6], "is_vertical": n % 2 == 0}
        | {"document": f"d{n // 2}", "年代": "明治" if n < 8 else "令和"}
        for n in range(24)
    ]
    write_jsonl(tmp_path / "set/metadata.jsonl", rows)
    for row in rows:
        picture(40, 60).save(tmp_path / "set" / row["file_name"])
    good = [row["text"].replace("。", "0", 1) for row in rows]
    good[5] += MARKUP
    other = [row["text"][: 20 + n // 2] if row["is_vertical"] else row["text"] for n, row in enumerate(rows)]
    for name, texts in (("good", good), (FORMULA, other)):
        write_jsonl(tmp_path / "preds.jsonl", [{"id": f"p{n:02}", "pred": text} for n, text in enumerate(texts)])
        jdococr("score", "preds.jsonl", "refs=set", f"out=runs/{name}")


def board():
    return {row["run"]: row for row in json.loads(Path("board/leaderboard.json").read_text())["runs"]}


def describe(folder, **system):
    scores = json.loads(Path(folder, "scores.json").read_text())
    Path(folder, "scores.json").write_text(json.dumps(scores | {"system": system, "benchmark": "vjroda"}))


def test_a_report_says_which_is_better_and_why(runs, jdococr, refusal):
    jdococr("report", "runs", f"baseline={FORMULA}", "out=board")
    good, other = board()["good"], board()[FORMULA]
    assert good["cer_low"] < good["cer"] < good["cer_high"]
    assert good["difference_low"] < good["difference"] == good["cer"] - other["cer"] < good["difference_high"] < 0
    assert good["p_value"] < 0.01 and other["p_value"] is None
    assert other["cer_skipped"] == pytest.approx(other["cer"])
    text = Path("board/leaderboard.md").read_text()
    for expected in (
        "| better |",
        "| horizontal (12) | vertical (12) |",
        "縦 | 0.00 | ",
        "CER by 年代",
        "。→0 24",
        "12 documents",
    ):
        assert expected in text
    assert "did you mean good" in refusal("report", "runs", "baseline=god")


def test_other_rules_and_decodings_are_ranked_apart(runs, jdococr):
    jdococr("score", "runs/good", "rule=strict", "out=runs/strict")
    describe("runs/good", decode={"name": "paper", "max_new_tokens": 9})
    jdococr("report", "runs", "out=board")
    assert [board()[name]["rank"] for name in ("good", FORMULA, "strict")] == [1, 2, 1]
    describe(f"runs/{FORMULA}", decode={"name": "guarded", "max_new_tokens": 9})
    jdococr("report", "runs", "out=board")
    assert {row["rank"] for row in board().values()} == {1}
    assert len({row["group"] for row in board().values()}) == 3


def test_the_papers_layout_has_means_over_seeds_beside_the_published_rows(runs, jdococr):
    for name in ("good", FORMULA):
        describe(f"runs/{name}", model="Qwen3-VL-8B-Instruct", trained_on=["synthjdoc"], training={"variant": "v"})
    jdococr("report", "runs", "out=board")
    lines = Path("board/leaderboard.md").read_text().splitlines()
    theirs = next(index for index, line in enumerate(lines) if line.startswith("| Qwen3-VL-8B † | 116 / 32.6"))
    mean = sum(row["cer"] for row in board().values()) / 2
    assert lines[theirs + 1].startswith(f"| Qwen3-VL-8B-Instruct |  |  |  | {mean:.1f} / ")
    assert any(line.startswith(f"| v | 2 | {mean:.2f} ± ") for line in lines)


def test_a_run_that_kept_only_its_scores_is_still_ranked(runs, jdococr):
    scores = json.loads(Path("runs/good/scores.json").read_text())
    shutil.rmtree("runs/good")
    Path("runs/good").mkdir()
    later = ("cer_median", "cer_order_free", "loop_rate", "kinds", "scripts", "confusions", "pages_per_s")
    Path("runs/good/scores.json").write_text(json.dumps({key: scores[key] for key in scores if key not in later}))
    shutil.rmtree("set")
    jdococr("report", "runs", "out=board")
    assert (board()["good"]["rank"], board()["good"]["cer_low"]) == (1, None)


def test_the_csv_opens_in_japanese_excel_and_latex_is_escaped(runs, jdococr, refusal):
    jdococr("report", "runs", "out=board")
    data = Path("board/leaderboard.csv").read_bytes()
    assert data.startswith(b"\xef\xbb\xbf") and data.count(b"\r\n") == 3
    rows = list(csv.DictReader(data.decode("utf-8-sig").splitlines()))
    assert (rows[1]["run"], rows[1]["variant"]) == (f"'{FORMULA}",) * 2
    assert r"2 & =1+1 \& 100\%\_縦 & " in Path("board/leaderboard.tex").read_text()
    Path("mine/pages").mkdir(parents=True)
    assert "pages is not from jdococr" in refusal("report", "runs", "out=mine")


def test_the_viewer_works_in_a_browser_and_markup_stays_text(runs, jdococr, tmp_path):
    need_chromium()
    jdococr("report", "runs", "images=3", "out=board")
    browser = Browser(None)
    try:
        page, errors = browser._browser.new_page(offline=True), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((tmp_path / "board/index.html").as_uri())

        def shown(title):
            page.locator(".panels h4", has_text=title).first.wait_for()
            page.wait_for_function("document.querySelector('.spread img').naturalWidth")
            mode = page.locator(".panels p").first.evaluate("p => getComputedStyle(p).writingMode")
            return page.locator(".page option:checked").text_content().split(), mode

        (cer, _), mode = shown(FORMULA)
        assert float(cer) > 55 and mode == "vertical-rl" and page.locator(".panels p").count() == 3
        assert page.locator(".panels p").first.locator("del").count() > 0
        page.select_option(".order", "gains")
        assert shown(f"{FORMULA}: CER 0.00") == (["0.0", "p05"], "horizontal-tb")
        assert MARKUP in "".join(page.locator(".panels ins").all_text_contents())
        for _ in range(4):
            page.click(".next")
        page.wait_for_function("document.querySelector('.spread img').src.includes('/set/p')")
        assert (errors, page.title(), page.locator("img").count()) == ([], "jdococr report", 1)
    finally:
        browser.close()
