"""A Chromium that stays open from page to page and has no network access."""

import base64
import json
import os
import shutil
import tempfile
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
    # These flags give the same pixels on any machine, whatever was drawn before.
    "--disable-gpu",
    "--font-render-hinting=none",
    "--disable-lcd-text",
    "--disable-partial-raster",
    "--force-color-profile=srgb",
)
_MAX_TMPDIR_BYTES = 55


@dataclass(frozen=True)
class Screenshot:
    # The pixels are grey unless the markup keeps its colour. The areas for the pictures are white.
    pixels: np.ndarray
    # Each row of these two is x0, y0, x1, y1.
    cells: np.ndarray
    pictures: np.ndarray


def find_chromium(requested: str | None) -> str:
    names = [str(Path(requested).expanduser())] if requested else _PROGRAMS
    if program := next(filter(None, map(shutil.which, names)), None):
        return program
    problem = f"chromium={requested} is not a program" if requested else "Chromium is not on PATH"
    raise Halt(f"{problem}; install it (apt install chromium), or set chromium= to its path")


def layout_script(markup: Markup) -> str:
    """Return the script that lays out the page in `stage.html` and measures it."""
    fonts = sorted((family(font), font.path.as_uri()) for font in markup.fonts)
    return f"typeset({json.dumps(markup.html)}, {json.dumps(fonts)})"


class Browser:
    """Takes screenshots of pages. A failure raises `WorkerLost`, so the job replaces the worker and tries again."""

    def __init__(self, program: str | None) -> None:
        from playwright.sync_api import sync_playwright

        program = find_chromium(program)
        # Without a temporary home, Chromium would write its settings and caches into the user's.
        self._home = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        environment = dict.fromkeys(("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "HOME"), self._home.name)
        # Chromium also puts a socket in TMPDIR, and crashes if that path is long, as it often is under a scheduler.
        if len(os.fsencode(tempfile.gettempdir())) > _MAX_TMPDIR_BYTES:
            environment["TMPDIR"] = "/tmp"
        try:
            self._playwright = sync_playwright().start()
            self._browser = self._playwright.chromium.launch(
                executable_path=program, args=FLAGS, env={**os.environ, **environment}, handle_sigint=False
            )
            page = self._browser.new_page(offline=True, no_viewport=True)
            page.goto(STAGE.as_uri())
            self._session = page.context.new_cdp_session(page)
        except Exception as error:  # Playwright raises a plain Exception when its driver dies.
            message = f"{program} did not start ({first_line(error)}); set chromium= to one that runs"
            raise WorkerLost(Halt(message)) from None
        # Without this, a call to a tab that has crashed would wait for ever.
        page.on("crash", lambda page: page.close())

    def screenshot(self, markup: Markup) -> Screenshot:
        call = {"expression": layout_script(markup), "awaitPromise": True}
        measured = json.loads(self._send("Runtime.evaluate", call)["result"]["value"])
        if measured["refused"]:
            raise Halt(f"Chromium will not load the font {measured['refused'][0]}; leave it out of fonts=")
        size = {"width": measured["width"], "height": measured["height"]}
        self._send("Emulation.setDeviceMetricsOverride", size | {"deviceScaleFactor": 1, "mobile": False})
        png = base64.b64decode(self._send("Page.captureScreenshot", {"optimizeForSpeed": True})["data"])
        mode = cv2.IMREAD_COLOR if markup.keep_colour else cv2.IMREAD_GRAYSCALE
        cells, pictures = (np.array(measured[key], float).reshape(-1, 4) for key in ("cells", "pictures"))
        return Screenshot(np.asarray(cv2.imdecode(np.frombuffer(png, np.uint8), mode)), cells, pictures)

    def close(self) -> None:
        self._playwright.stop()
        self._home.cleanup()

    def _send(self, method: str, parameters: dict[str, Any]) -> dict[str, Any]:
        try:
            return self._session.send(method, parameters)
        except Exception as error:
            message = f"Chromium keeps failing on this page ({first_line(error)}); if memory is short, lower workers="
            raise WorkerLost(UserError(message)) from None
