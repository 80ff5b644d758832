import pytest

from jdococr.synth.layout.browser import Browser
from tests.synth.samples import need_chromium, texts_file


@pytest.fixture(scope="module")
def browser():
    """Playwright allows one browser for each thread, so a module that uses this fixture must start no other."""
    need_chromium()
    browser = Browser(None)
    yield browser
    browser.close()


@pytest.fixture
def texts(tmp_path):
    return texts_file(tmp_path / "texts.jsonl")


@pytest.fixture
def synth(jdococr):
    """Run `jdococr synth` with the one font that every machine has."""
    need_chromium()
    return lambda *words: jdococr("synth", "fonts=IPAexGothic", "workers=1", *words)
