import functools
import json
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from PIL import Image

from jdococr.pages.pdf import Pdf
from tests.pdfs import write_pdf
from tests.samples import write_jsonl
from tests.servers import free_port, serving
from tests.synth.samples import SENTENCES

WORDS = ("eval", "model.size=tiny", "decode.max_new_tokens=2", "benchmark=vjroda", "benchmark.path=copy", "fetch=true")


@pytest.fixture
def site(tmp_path):
    write_pdf("site/報告.pdf", SENTENCES[:4], vertical=True)
    write_pdf("site/revised.pdf", SENTENCES[:4])
    write_pdf("site/scan.pdf", ["", "", ""])
    Path("site/moved.pdf").write_text("<html>front page</html>")
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "site")
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), handler)) as server:
        yield f"http://127.0.0.1:{server.server_port}"


def write_copy(entries):
    write_jsonl(
        Path("copy/rw_data_texts.jsonl"), [{"id": i, "text": f"<header>{text}</header>"} for i, _, _, text in entries]
    )
    write_jsonl(Path("copy/url_list.jsonl"), [{"id": i, "url": url, "page": page} for i, url, page, _ in entries])


@pytest.mark.parametrize("first", [0, 1])
def test_pages_are_found_however_they_are_counted_and_dead_links_are_told(site, jdococr, first):
    dead = [
        f"{site}/gone.pdf",
        f"{site}/moved.pdf",
        f"http://127.0.0.1:{free_port()}/a.pdf",
        Path("site/scan.pdf").absolute().as_uri(),
    ]
    write_copy(
        [
            ("001", f"{site}/報告.pdf", 1 + first, SENTENCES[1]),
            ("002", f"{site}/報告.pdf", str(2 + first), SENTENCES[2]),
            ("003", f"{site}/scan.pdf", 1 + first, SENTENCES[0]),
            ("004", f"{site}/revised.pdf", 1 + first, SENTENCES[4]),
            *((f"dead{n}", url, 1, SENTENCES[0]) for n, url in enumerate(dead)),
        ]
    )
    said = jdococr(*WORDS, "out=run")
    assert f"Drew 3 of 8 pages, counting from {first}; 4 of 7 links are dead" in said and "5 unavailable" in said
    assert Image.open("copy/images/002.png").tobytes() == Pdf(Path("site/報告.pdf"), 150).render(3).tobytes()
    assert "no longer has" in json.loads(Path("copy/fetched.json").read_text())["unavailable"]["004"]
    write_pdf("site/gone.pdf", ["", ""])
    assert "Drew 1 of 5 pages" in jdococr(*WORDS, "out=run")


def test_the_numbering_is_never_guessed(site, jdococr, refusal):
    write_copy([("001", f"{site}/scan.pdf", 1, SENTENCES[0])])
    assert "set first_page=" in refusal(*WORDS)
    assert "add fetch=true" in refusal(*WORDS[:-1])
    assert "counting from 1" in jdococr(*WORDS, "first_page=1")
