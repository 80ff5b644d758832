"""The paper's method: a new browser context for each page, a wait for network idle, a screenshot, stock Augraphy.

python -m benchmarks.synthesis.reference FOLDER noise|clean PART PARTS
"""

import json
import os
import random
import sys
from pathlib import Path

import cv2
import numpy as np
from playwright.sync_api import sync_playwright

from jdococr.synth.layout.boxes import Boxes
from jdococr.synth.layout.browser import FLAGS, STAGE, find_chromium, layout_script
from jdococr.synth.layout.markup import Markup
from jdococr.synth.noise.scan import scan_page
from jdococr.synth.plan import AUGRAPHY, SCAN


def write_page(path: Path, markup: Markup, pictures: list[Path]) -> None:
    """Write the page as a standalone HTML file that includes its pictures."""
    html = markup.html
    for picture in pictures:
        html = html.replace("<span class=picture></span>", f'<img class=picture src="{picture.as_uri()}">', 1)
    script = layout_script(Markup(html, fonts=markup.fonts)).replace("</", "<\\/")
    stage = STAGE.read_text().replace("overflow: hidden;", "")
    path.write_text(stage.replace("<body></body>", f"<body><script>window.done = {script}</script></body>"))


def screenshot(browser, path: Path) -> tuple[bytes, dict]:
    context = browser.new_context(viewport={"width": 160, "height": 160})
    page = context.new_page()
    page.goto(path.as_uri(), wait_until="networkidle")
    measured = json.loads(page.evaluate("window.done"))
    png = page.screenshot(full_page=True)
    context.close()
    return png, measured


def stock_augraphy():
    import augraphy as a

    ink = [a.InkBleed((0.2, 0.4), severity=(0.2, 0.4), p=1 / 3), a.InkMottling((0.1, 0.2), p=1 / 3)]
    paper = [
        a.ColorPaper((28, 45), (10, 40), p=2 / 3),
        a.OneOf([a.DelaunayTessellation(), a.PatternGenerator(), a.VoronoiTessellation()], p=0.5),
        a.AugmentationSequence([a.NoiseTexturize(), a.BrightnessTexturize()], p=0.8),
    ]
    after = [
        a.Stains(p=1 / 6),
        a.OneOf([a.DirtyDrum(), a.DirtyRollers()], p=1 / 3),
        a.SubtleNoise(p=0.9),
        a.OneOf([a.Markup(), a.Scribbles("lines")], p=0.5),  # By default, Scribbles would download fonts.
        a.OneOf([a.ShadowCast(), a.LightingGradient()], p=2 / 3),
        a.Folding(p=1 / 3),
    ]
    return a.AugraphyPipeline(ink, paper, after)


def main(folder: Path, noisy: bool, part: int, parts: int) -> None:
    os.chdir(folder)  # Augraphy writes into the working folder.
    pages = json.loads(Path("pages.json").read_text())[part::parts]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(None), args=FLAGS)
        for page in pages:
            png, measured = screenshot(browser, folder / f"{page['id']}.html")
            Path(f"{page['id']}.png").write_bytes(png)
            Path(f"{page['id']}.json").write_text(json.dumps(measured))
    if not noisy:
        return
    Path(f"part{part}").mkdir(exist_ok=True)
    os.chdir(f"part{part}")
    pipeline, no_boxes = stock_augraphy(), Boxes((), (), np.zeros((0, 4, 2)), np.zeros((1, 4, 2)))
    random.seed(0)
    for page in pages:
        path = str(folder / f"{page['id']}.png")
        if page["noise"] == SCAN:
            cv2.imwrite(path, scan_page(cv2.imread(path), no_boxes, random.Random(0))[0])
        elif page["noise"] == AUGRAPHY:
            cv2.imwrite(path, pipeline(cv2.imread(path)))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2] == "noise", int(sys.argv[3]), int(sys.argv[4]))
