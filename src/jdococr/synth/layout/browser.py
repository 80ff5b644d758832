"""Chromium, kept open from page to page and cut off from the network."""

import base64
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from jdococr.errors import Halt, UserError, first_line
from jdococr.runtime.workers.process import WorkerLost
from jdococr.synth.layout.markup import Markup, family

STAGE = Path(__file__).with_name("stage.html")
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
FLAGS = (
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--disable-quic",
    # The same pixels on any machine, whatever was drawn before.
    "--disable-gpu",
    "--font-render-hinting=none",
    "--disable-lcd-text",
    "--disable-partial-raster",
    "--force-color-profile=srgb",
)
_MAX_TMPDIR_BYTES = 55


@dataclass(frozen=True)
class Shot:
    # Grey unless the page is in two inks, and white where the pictures will go.
    pixels: np.ndarray
    # Rows of x0, y0, x1, y1.
    cells: np.ndarray
    pictures: np.ndarray

    @classmethod
    def of(cls, png: bytes, measured: dict[str, Any], in_colour: bool = False) -> "Shot":
        cells, pictures = (np.array(measured[key], float).reshape(-1, 4) for key in ("cells", "pictures"))
        mode = cv2.IMREAD_COLOR if in_colour else cv2.IMREAD_GRAYSCALE
        return cls(np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), mode)), cells, pictures)


def find_chromium(asked: str | None) -> str:
    names = [str(Path(asked).expanduser())] if asked else _PROGRAMS
    if program := next(filter(None, map(shutil.which, names)), None):
        return program
    found = f"chromium={asked} is not a program" if asked else "Chromium is not on PATH"
    raise Halt(f"{found}; install it (apt install chromium), or set chromium= to its path")


def typesetting(markup: Markup) -> str:
    """The script that sets the page on the stage and measures it."""
    fonts = sorted((family(font), font.path.as_uri()) for font in markup.fonts)
    return f"typeset({json.dumps(markup.html)}, {json.dumps(fonts)})"


class Browser:
    """Any failure of it raises `WorkerLost`, on which the bulk job replaces the worker and asks again."""

    def __init__(self, program: str | None) -> None:
        from playwright.sync_api import sync_playwright

        program = find_chromium(program)
        # Chromium would keep its settings and caches in the user's home.
        self._home = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        own = dict.fromkeys(("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "HOME"), self._home.name)
        # It also puts a socket in TMPDIR, and dies if that path is as long as a scheduler's often is.
        if len(os.fsencode(tempfile.gettempdir())) > _MAX_TMPDIR_BYTES:
            own["TMPDIR"] = "/tmp"
        with _or_lost(Halt, f"{program} did not start ({{}}); set chromium= to one that runs"):
            self._playwright = sync_playwright().start()
            self._browser = self._playwright.chromium.launch(
                executable_path=program, args=FLAGS, env={**os.environ, **own}, handle_sigint=False
            )
            page = self._browser.new_page(offline=True, no_viewport=True)
            page.goto(STAGE.as_uri())
            self._session = page.context.new_cdp_session(page)
        # A call to a renderer that has crashed would otherwise wait for ever.
        page.on("crash", lambda page: page.close())

    def shoot(self, markup: Markup) -> Shot:
        call = {"expression": typesetting(markup), "awaitPromise": True}
        measured = json.loads(self._send("Runtime.evaluate", call)["result"]["value"])
        if measured["refused"]:
            raise Halt(f"Chromium will not load the font {measured['refused'][0]}; leave it out of fonts=")
        size = {"width": measured["width"], "height": measured["height"]}
        self._send("Emulation.setDeviceMetricsOverride", size | {"deviceScaleFactor": 1, "mobile": False})
        png = self._send("Page.captureScreenshot", {"optimizeForSpeed": True})["data"]
        return Shot.of(base64.b64decode(png), measured, markup.in_two_inks)

    def close(self) -> None:
        self._playwright.stop()
        self._home.cleanup()

    def _send(self, method: str, parameters: dict[str, Any]) -> dict[str, Any]:
        with _or_lost(UserError, "Chromium keeps failing on this page ({}); if memory is short, lower workers="):
            return self._session.send(method, parameters)


@contextmanager
def _or_lost(kind: type[UserError], sentence: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # when its driver dies, Playwright raises nothing narrower
        raise WorkerLost(kind(sentence.replace("{}", first_line(error)))) from None
