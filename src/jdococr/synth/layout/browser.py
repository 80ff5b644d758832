"""Chromium, kept open from page to page and cut off from the network."""

import base64
import json
import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from jdococr.errors import Halt, UserError, first_line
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
_ATTEMPTS = 3


@dataclass(frozen=True)
class Shot:
    # Grey, and white where the pictures will go.
    pixels: np.ndarray
    # Rows of x0, y0, x1, y1.
    cells: np.ndarray
    pictures: np.ndarray

    @classmethod
    def of(cls, png: bytes, measured: dict[str, Any]) -> "Shot":
        cells, pictures = (np.array(measured[key], float).reshape(-1, 4) / 10 for key in ("cells", "pictures"))
        return cls(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_GRAYSCALE), cells, pictures.round())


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
    def __init__(self, program: str | None) -> None:
        from playwright.sync_api import sync_playwright

        self._program = find_chromium(program)
        # Chromium would keep its settings and caches in the user's home.
        self._home = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._playwright = sync_playwright().start()
        self._launch()

    def shoot(self, markup: Markup) -> Shot:
        from playwright.sync_api import Error

        for _ in range(_ATTEMPTS):
            try:
                return self._shoot(markup)
            except Error as error:
                cause = first_line(error)
                with suppress(Error):
                    self._browser.close()
                self._launch()
        raise UserError(f"Chromium failed on this page {_ATTEMPTS} times ({cause}); if memory is short, lower workers=")

    def close(self) -> None:
        self._browser.close()
        self._playwright.stop()
        self._home.cleanup()

    def _launch(self) -> None:
        from playwright.sync_api import Error

        home = dict.fromkeys(("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "HOME"), self._home.name)
        try:
            self._browser = self._playwright.chromium.launch(
                executable_path=self._program, args=FLAGS, env={**os.environ, **home}, handle_sigint=False
            )
            page = self._browser.new_page(offline=True, no_viewport=True)
            page.goto(STAGE.as_uri())
            self._session = page.context.new_cdp_session(page)
            # A call to a renderer that has crashed would otherwise wait for ever.
            page.on("crash", lambda page: page.close())
        except Error as error:
            raise Halt(f"{self._program} did not start ({first_line(error)}); set chromium= to one that runs") from None

    def _shoot(self, markup: Markup) -> Shot:
        call = {"expression": typesetting(markup), "awaitPromise": True}
        measured = json.loads(self._session.send("Runtime.evaluate", call)["result"]["value"])
        if measured["refused"]:
            raise Halt(f"Chromium will not load the font {measured['refused'][0]}; leave it out of fonts=")
        size = {"width": measured["width"], "height": measured["height"]}
        self._session.send("Emulation.setDeviceMetricsOverride", size | {"deviceScaleFactor": 1, "mobile": False})
        png = self._session.send("Page.captureScreenshot", {"optimizeForSpeed": True})["data"]
        return Shot.of(base64.b64decode(png), measured)
