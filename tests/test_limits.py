"""Input past a stated limit is refused before it is read, in a process that has too little memory to read it."""

import resource
import struct
import subprocess
import zlib
from pathlib import Path

import pytest
from PIL import Image

from tests.pdfs import write_pdf
from tests.samples import command, write_jsonl

CAP_BYTES, TORCH_BYTES = 900 * 2**20, 700 * 2**20


def capped(*words):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (CAP_BYTES + TORCH_BYTES * (words[0] == "eval"),) * 2)

    line = ["env", "OMP_NUM_THREADS=1", "MALLOC_ARENA_MAX=1", *command("jdococr", *words, "out=out")]
    return subprocess.run(line, capture_output=True, text=True, timeout=120, preexec_fn=cap)


@pytest.fixture(autouse=True)
def too_large():
    for name in ("huge.txt", "huge.json"):
        with Path(name).open("wb") as file:
            file.truncate(2**30 + 1)
    Image.new("RGB", (1, 1)).save("huge.png")
    data = bytearray(Path("huge.png").read_bytes())
    data[16:24] = struct.pack(">II", 13_000, 13_000)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    Path("huge.png").write_bytes(data)
    write_jsonl(Path("metadata.jsonl"), [{"file_name": "huge.png", "text": "あ"}])
    write_jsonl(Path("titled.jsonl"), [{"title": "題" * 201, "text": "あ"}])


@pytest.mark.parametrize(
    ("words", "sentence"),
    [
        (("synth", "huge.txt"), "huge.txt: this is over 1 GiB"),
        (("synth", "titled.jsonl"), "the title has over 200 characters"),
        (("synth", "titled.jsonl", "max_characters=3001"), "from 20 to 3000"),
        (("corpus", "huge.json"), "huge.json: the file is over 1 GiB"),
        (("figures", "huge.png"), "huge.png: the image has over 150,000,000 pixels"),
        (("degrade", "benchmark.path=metadata.jsonl"), "huge.png: the image has over 150,000,000 pixels"),
        (("eval", "model.size=tiny", "benchmark.path=metadata.jsonl"), "the image has over 150,000,000 pixels"),
    ],
)
def test_what_is_past_a_limit_is_refused(words, sentence):
    result = capped(*words)
    assert result.returncode == 1
    assert sentence in result.stderr.splitlines()[-1]


def test_a_poster_is_drawn_within_the_limit():
    write_pdf("poster.pdf", [""], size=(14_400, 14_400))
    assert capped("label", "poster.pdf", "workers=1").returncode == 0
    assert Image.open("out/images/poster/1.png").size == (5000, 5000)
