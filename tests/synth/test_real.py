import random
import re
from dataclasses import replace

import numpy as np
import pytest
from fontTools.ttLib import TTFont

from benchmarks.labelling import real_preset
from jdococr.errors import UserError
from jdococr.fonts.font import Font
from jdococr.fonts.forms import ORDINARY_KANA
from jdococr.pages.transcription import Policy, to_default_policy
from jdococr.synth.elements.page import Drawing, Elements, Figure
from jdococr.synth.layout.verify import RenderError
from jdococr.synth.noise.defects import DEFECTS
from jdococr.synth.plan import AUGRAPHY, COPIED, SCAN, Planner
from jdococr.synth.real import renderer
from jdococr.synth.real.kinds import KINDS
from jdococr.synth.real.renderer import RealRenderer
from jdococr.synth.real.spelling import to_old_forms
from jdococr.synth.settings import RIGHT_TO_LEFT, VARIANT_KANA, WORN_TYPE, SplitSettings, SynthConfig
from jdococr.synth.texts.aozora import readings_of
from jdococr.synth.texts.text import Text
from tests.synth import audit
from tests.synth.samples import IPA, LIBRARY, SENTENCES, plan

LONG = tuple("".join(random.Random(n).sample(SENTENCES, 3)) for n in range(40))
ELEMENTS = Elements("読み順の話", (LONG[0], Figure(Drawing("map", 1), 1.4, "図1　町の位置"), *LONG[1:]))
BY_NAME = {f"{kind.name}-{'vertical' if kind.vertical else 'horizontal'}": kind for kind in KINDS}


@pytest.fixture
def renderer_for(browser, monkeypatch):
    def of(name, screenshot=browser.screenshot, without=(WORN_TYPE,), library=LIBRARY, **policy):
        monkeypatch.setattr(renderer, "KINDS", [BY_NAME[name]])
        return RealRenderer(real_preset(without=list(without)), library, "png", screenshot, Policy(**policy))

    return of


@pytest.mark.parametrize("name", BY_NAME)
def test_every_kind_shows_its_label_and_nothing_else(renderer_for, name):
    page = renderer_for(name).render(plan(), ELEMENTS)
    row = {"text": page.label, **page.metadata}
    assert not audit.failures(row, page.boxes.record(), page.pixels, {IPA.name: IPA.path})[0]
    assert page.pixels.shape[0] / page.pixels.shape[1] * BY_NAME[name].facing_pages == pytest.approx(1.414, abs=0.02)
    assert (len(page.label) < 150) == name.startswith(("blank", "sparse"))


def test_the_policy_changes_the_label_and_not_the_picture(renderer_for):
    other = {"ruby": "brackets", "running_heads": "tagged", "tables": "markdown"}
    labels = []
    for name, index in [(name, index) for name in ("book-vertical", "report-horizontal") for index in range(3)]:
        plain, marked = (renderer_for(name, **policy).render(plan(index), ELEMENTS) for policy in ({}, other))
        assert (plain.pixels == marked.pixels).all()
        assert to_default_policy(marked.label).split() == plain.label.split()
        labels.append(marked.label)
    for form in ("[一-鿿]《[ぁ-ん]+》", "<header>", "<footer>", r"\| --- \|"):
        assert re.search(form, "".join(labels))


@pytest.mark.parametrize(
    ("colour", "error"), [((255, 255, 255), "is missing"), ((0, 0, 255), "is missing"), (None, "is struck through")]
)
def test_an_injected_error_is_caught(renderer_for, browser, colour, error):
    def corrupted(markup):
        screenshot = browser.screenshot(markup)
        x0, y0, x1, y1 = screenshot.cells[30].round().astype(int)
        if colour:
            screenshot.pixels[y0 - 1 : y1 + 1, x0 - 1 : x1 + 1] = colour
        else:
            screenshot.pixels[y0:y1, x0:x1, :2] = 0
        return screenshot

    with pytest.raises(RenderError, match=error):
        renderer_for("book-vertical", corrupted).attempt(plan(), ELEMENTS, 0)


@pytest.mark.parametrize("text", ["あ", "<b>&amp;</b> a\nb", "😀" * 60, "「" * 80, "ｶﾞｷﾞ" * 50, "x" * 900])
def test_an_odd_text_is_rendered_with_a_matching_label(renderer_for, text):
    for name in ("book-vertical", "notice-horizontal", "newspaper-vertical"):
        page = renderer_for(name).render(plan(), Elements(None, (text,)))
        assert "".join(page.boxes.characters) == "".join(page.label.split())


@pytest.mark.parametrize("noise", [SCAN, AUGRAPHY, COPIED])
def test_a_blank_page_takes_any_noise(renderer_for, noise):
    labels = [renderer_for("blank-vertical")((plan(index, noise=noise), ELEMENTS)).label for index in range(3)]
    assert "" in labels


@pytest.mark.parametrize("name", DEFECTS)
def test_a_defect_moves_nothing_and_keeps_the_ink(renderer_for, name):
    pixels = renderer_for("book-vertical").render(plan(), ELEMENTS).pixels
    corrupted = DEFECTS[name](pixels.copy(), 0.7, random.Random(0))
    assert 0.75 < np.corrcoef(pixels.ravel(), corrupted.ravel())[0, 1] < 0.9999


def test_a_page_borrows_no_text_from_another_split():
    texts = [Text(f"doc{n}", tuple(f"{n}の{paragraph}" for paragraph in LONG)) for n in range(10)]
    config = SynthConfig(preset=real_preset(), splits=SplitSettings(test=0.3))
    plans = list(Planner(texts, config).remaining({}))
    splits = {page.text.document: page.split for page in plans}
    assert all(splits[text.document] == page.split for page in plans for text in (*page.rest, *page.others))
    assert all(page.rest and page.others for page in plans[:10])
    with pytest.raises(UserError, match="choose their own columns"):
        replace(real_preset(), max_columns=2)


def test_old_spelling_is_old_throughout():
    assert to_old_forms("学校で説明を聞いている、というようだ。", False) == "學校で說明を聞いてゐる、といふやうだ。"
    assert to_old_forms("内閣が定めず", True) == "內閣カ定メス"


def test_an_old_head_runs_from_the_right_and_its_label_is_in_reading_order(renderer_for):
    old, modern = (renderer_for("old-vertical", without=w).render(plan(), ELEMENTS) for w in ([], [RIGHT_TO_LEFT]))
    assert old.label == modern.label and "讀み順の話" in old.label
    for page, sign in ((old, -1), (modern, 1)):
        head = page.boxes.record()["lines"][0]
        assert "讀み順の話" in "".join(head["characters"])
        assert (sign * np.diff([box[0] for box in head["character_boxes"]]) > 0).all()


def test_wear_and_variant_kana_change_the_picture_and_not_the_label(renderer_for, tmp_path, monkeypatch):
    # This font draws every variant kana as a star.
    font = TTFont(IPA.path)
    for table in (table for table in font["cmap"].tables if table.format == 12):
        table.cmap |= {ord(variant[0]): table.cmap[ord("★")] for variant in ORDINARY_KANA}
    font.save(tmp_path / "variants.ttf")
    library = replace(LIBRARY, variant_kana=Font("Variants", tmp_path / "variants.ttf"))
    monkeypatch.setattr(renderer, "_VARIANT_SHARES", (0.3,))
    plain, *changed = (
        renderer_for("old-vertical", without=without, library=library).render(plan(), ELEMENTS)
        for without in ([WORN_TYPE, VARIANT_KANA], [WORN_TYPE], [VARIANT_KANA])
    )
    for page in changed:
        assert (page.label, page.boxes.characters) == (plain.label, plain.boxes.characters)
        assert (abs(page.pixels.astype(int) - plain.pixels) > 60).sum() > 200


def test_ruby_is_the_reading_that_the_text_gives(renderer_for):
    readings = tuple(readings_of("ある｜下人《げにん》が羅生門《らしょうもん》の下で").items())
    elements = Elements(None, ("一人の下人が、羅生門の下で雨を待つ。" * 30,))
    plans = (replace(plan(index), text=Text("a", elements.blocks, readings=readings)) for index in range(4))
    labels = "".join(renderer_for("book-vertical", ruby="brackets").render(each, elements).label for each in plans)
    assert set(re.findall("《(.*?)》", labels)) == {"げにん", "らしょうもん"}
