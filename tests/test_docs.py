"""The commands in the docs, as they stand."""

import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from jdococr.cli.verbs import VERBS
from jdococr.runtime.bundled import ROOT
from tests.figures.samples import scan
from tests.pdfs import write_pdf
from tests.samples import read_jsonl, write_jsonl
from tests.synth.samples import SENTENCES, need_chromium, texts_file

DOCS = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
TINY = ["model.size=tiny"]
BRIEF = ["decode.max_new_tokens=12"]
SMALL = {
    "check": TINY,
    "synth": ["pages=4", "workers=1", "fonts=IPAexGothic"],
    "train": [*TINY, "train.max_steps=12", "train.pages_per_step=2", "train.lr=3e-3"],
    "eval": BRIEF,
    "ocr": BRIEF,
}


def lines_of(page):
    blocks = re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)
    return [line for block in blocks for line in block.replace("\\\n", "").splitlines()]


@pytest.mark.parametrize("page", DOCS, ids=lambda page: page.name)
def test_every_link_leads_somewhere_and_every_command_composes(page, jdococr):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        file = page.parent / target if target else page
        assert file.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings]
    write_jsonl(Path("my_conf/data/letters.yaml"), [{"name": "letters"}])
    for command in (part for line in lines_of(page) for part in line.split("&&")):
        words = shlex.split(command, comments=True)
        if words[:1] == ["jdococr"]:
            # Hydra shows one job, so a sweep's first stands for it.
            words = [w.split(",")[0] if "-m" in words else w for w in words if not re.match("-m$|--cfg$|job$|hydra", w)]
            assert "out: " in jdococr(*words[1:], "--cfg", "job"), command


def test_every_verb_is_in_the_list_of_commands():
    assert set(VERBS) <= set(re.findall(r"`(\w+)`", (ROOT / "docs/commands.md").read_text()))


def test_the_week(jdococr):
    need_chromium()
    if not shutil.which("tesseract"):
        pytest.skip("needs Tesseract")
    texts_file(Path("texts.jsonl"))
    write_pdf("pdfs/報告.pdf", [SENTENCES[0], SENTENCES[4]])
    write_pdf("own.pdf", ["吾輩は猫である名前はまだ無い", "親譲りの無鉄砲で小供の時から損ばかり"], vertical=True)
    jdococr("label", "own.pdf", "out=own", "workers=1", "dpi=250")
    rows = [
        row | {"file_name": f"p{n}.png", "id": f"p{n}"}
        for n, row in enumerate(read_jsonl(Path("own/metadata.jsonl")), 1)
    ]
    write_jsonl(Path("my_pages/metadata.jsonl"), rows)
    for number in (1, 2):
        shutil.copy(f"own/images/own/{number}.png", f"my_pages/p{number}.png")
    Path("scans").mkdir()
    scan("coffee").save("scans/1.jpg")
    for line in lines_of(ROOT / "docs/week.md"):
        if line.startswith("jdococr"):
            verb, *words = shlex.split(line)[1:]
            small = {word.partition("=")[0]: word for word in SMALL.get(verb, [])}
            jdococr(verb, *(word for word in words if word.partition("=")[0] not in small), *small.values())
        else:
            subprocess.run(line, shell=True, check=True)
    ranked = [row["run"] for row in json.loads(Path("week/board/leaderboard.json").read_text())["runs"]]
    assert ranked[0] == "tesseract"
    assert sorted(ranked) == ["ours", "ours-worn", "tesseract"]
    assert [row["id"] for row in read_jsonl(Path("week/texts/predictions.jsonl"))] == ["1", "報告/1", "報告/2"]
    assert SENTENCES[0] in Path("week/corpus/報告.md").read_text()
    assert [row["page"] for row in read_jsonl(Path("week/figures/figures.jsonl"))] == ["1"]
