from dataclasses import replace

import cv2
import numpy as np
import pytest

from jdococr.errors import UserError
from jdococr.fonts.library import Library, find_fonts
from jdococr.fonts.run import fetch_fonts
from jdococr.fonts.settings import FontsConfig
from jdococr.synth.elements.drawings import KINDS, draw
from jdococr.synth.elements.page import Drawing, Elements
from jdococr.synth.layout.boxes import Boxes, bounds_of, whole_pixels
from jdococr.synth.layout.style import Style
from jdococr.synth.layout.verify import RenderError, verify_page
from jdococr.synth.renderer import Renderer, paste_pictures, render_figure
from jdococr.synth.settings import Preset
from tests.synth import audit
from tests.synth.samples import ELEMENTS, IPA, LIBRARY, SENTENCES, incomplete_font, plan

LAYOUTS = [(vertical, columns) for vertical in (False, True) for columns in (1, 2, 3, 4)]


def render(browser, elements=ELEMENTS, library=LIBRARY, **layout):
    return Renderer(Preset(), library, "png", browser.screenshot).render(plan(**layout), elements)


def audited(page, pixels=None, boxes=None, fonts=(IPA,)):
    row = {"text": page.markup.elements.label(), "is_vertical": page.markup.blocks[0].vertical, "font": page.font.name}
    pixels = page.pixels if pixels is None else pixels
    return audit.failures(row, (boxes or page.boxes).record(), pixels, {font.name: font.path for font in fonts})[0]


def ink_of(page, character):
    """Return the character's pixels and the box of their largest stroke, because a neighbour may reach into them."""
    index = page.boxes.characters.index(character)
    x0, y0, x1, y1 = whole_pixels(bounds_of(page.boxes.character_corners))[index]
    patch = page.pixels[y0:y1, x0:x1]
    strokes = cv2.connectedComponentsWithStats((patch < 200).view(np.uint8))[2][1:]
    return patch, strokes[strokes[:, 4].argmax(), :4]


def assert_vertical_forms(page):
    name = page.font.name
    _, (_, _, width, height) = ink_of(page, "ー")
    assert height > width, name
    _, (_, _, width, height) = ink_of(page, "（")
    assert width > height, name
    for stop in "、。":
        patch, (left, _, width, _) = ink_of(page, stop)
        assert left + width / 2 > patch.shape[1] / 2, name


@pytest.mark.parametrize(("vertical", "columns"), LAYOUTS)
def test_every_layout_shows_its_label(browser, vertical, columns):
    for index in range(3):
        page = render(browser, vertical=vertical, columns=columns, index=index)
        assert page.errors == []
        assert page.markup.elements.label() == ELEMENTS.label()
        assert page.pixels.shape[0 if vertical else 1] == 800 + 200 * (columns - 1)
        assert audited(page) == set()


def test_vertical_text_runs_down_then_left_then_to_the_next_tier(browser):
    page = render(browser, Elements(None, ("".join(SENTENCES) * 3,)), columns=2)
    lines = page.boxes.line_bounds()
    upper, lower = lines[lines[:, 1] < 400], lines[lines[:, 1] > 400]
    assert len(lower) and np.array_equal(np.concatenate([upper, lower]), lines)
    assert (np.diff(upper[:, 0]) < 0).all() and lower[0, 0] == upper[0, 0]


def test_short_numbers_stand_upright_in_one_square(browser):
    page = render(browser, Elements(None, ("第12回、3.45倍",)))
    one, two, _, _, three, _, four = bounds_of(page.boxes.character_corners)[1:8]
    assert one[1] == two[1] and one[2] == two[0]
    assert three[0] == four[0] and three[1] < four[1]


def test_markup_in_a_text_is_shown_as_text(browser):
    text = "</main><script>typeset = 0</script><b>太字</b> &amp; \"'`${x}` {{ 1 }} <!-- \\u3042"
    for vertical in (False, True):
        page = render(browser, Elements(text, (text,)), vertical=vertical)
        assert page.markup.elements.label() == f"{text}\n\n{text}"
        assert audited(page) == set()


def test_text_that_cannot_break_or_has_many_lines_stays_on_the_page(browser):
    for vertical in (False, True):
        blocks = ("W" * 400, "ー" * 150, "「" * 80 + "。" * 80, "あ\n" * 60 + "ん", "甲" + "　" * 8 + "乙")
        page = render(browser, Elements("題" * 200, blocks), vertical=vertical, columns=4)
        assert audited(page) == set()


def test_a_character_that_no_font_has_is_geta_in_picture_and_label(browser):
    page = render(browser, Elements(None, ("猫😀とשと\ue000。",)))
    assert (page.markup.elements.label(), page.markup.replaced) == ("猫〓と〓と〓。", "😀ש\ue000")
    assert ink_of(page, "〓")[0].min() < 100


def test_what_a_font_lacks_or_fakes_or_cannot_turn_comes_from_another(browser, tmp_path):
    incomplete = incomplete_font(tmp_path / "poor.ttf")
    page = render(browser, Elements(None, ("日本の猫、犬と鳥ー（あ）。",)), Library((incomplete,), (IPA,)))
    block = page.markup.blocks[0]
    assert "".join(cell for cell, font in zip(block.cells, block.fonts, strict=True) if font == "poor") == "日本あ"
    assert audited(replace(page, font=IPA)) == set()
    assert_vertical_forms(page)


@pytest.mark.slow
def test_all_49_fonts_show_their_labels_and_turn_their_punctuation(browser):
    try:
        fetch_fonts(FontsConfig())
    except UserError as error:
        pytest.skip(str(error))
    library = find_fonts(None)
    assert len(library.fonts) == 49
    for index, font in enumerate(library.fonts):
        for vertical in (False, True):
            page = render(browser, library=Library((font,), library.fallback_fonts), vertical=vertical, index=index)
            assert page.errors == []
            assert audited(page, fonts=library.fallback_fonts) == set(), font.name
        assert_vertical_forms(page)


def erase(pixels, boxes):
    x0, y0, x1, y1 = whole_pixels(bounds_of(boxes.character_corners))[20]
    pixels[y0:y1, x0:x1] = 255
    return pixels, boxes


def crop(pixels, boxes):
    return pixels[: int(boxes.character_corners[..., 1].max()) - 5], boxes


def cover(pixels, boxes):
    return pixels, replace(boxes, figure_corners=boxes.character_corners[20:22] * 1.0)


def scribble(pixels, boxes):
    pixels[3:8, 3:8] = 0
    return pixels, boxes


def swap_characters(pixels, boxes):
    corners = boxes.character_corners.copy()
    corners[[8, 11]] = corners[[11, 8]]
    return pixels, replace(boxes, character_corners=corners)


def reordered(boxes, order):
    """Move the lines to each other's positions, and leave the label as it is."""
    lines, corners, start = [], [], 0
    for line in (boxes.lines[index] for index in order):
        lines.append(replace(line, start=start, end=start + line.end - line.start))
        corners.append(boxes.character_corners[line.start : line.end])
        start = lines[-1].end
    return Boxes(boxes.characters, tuple(lines), np.concatenate(corners), boxes.figure_corners)


def swap_lines(pixels, boxes):
    return pixels, reordered(boxes, [0, 2, 1, *range(3, len(boxes.lines))])


def swap_columns(pixels, boxes):
    half = (len(boxes.lines) + 1) // 2
    return pixels, reordered(boxes, [*range(half, len(boxes.lines)), *range(half)])


@pytest.mark.parametrize("vertical", [False, True])
@pytest.mark.parametrize(
    ("corrupt", "ours", "theirs"),
    [
        (erase, "is missing", "missing"),
        (crop, "outside the page", "clipped"),
        (cover, "covered", "covered"),
        (scribble, "no character accounts", "unlabelled ink"),
        (swap_characters, "reading order", "order"),
        (swap_lines, "reading order", "order"),
        (swap_columns, "reading order", "order"),
    ],
)
def test_both_checks_catch_an_injected_error(browser, vertical, corrupt, ours, theirs):
    page = render(browser, Elements(None, ("".join(SENTENCES) * 2,)), vertical=vertical, columns=2)
    pixels, boxes = corrupt(page.pixels.copy(), page.boxes)
    with pytest.raises(RenderError, match=ours):
        verify_page(pixels, boxes, page.label, Style.sample(vertical, 2, False, plan().rng("style/0")))
    assert theirs in audited(page, pixels, boxes)


def test_the_audit_catches_another_glyph_and_an_empty_frame(browser):
    page = render(browser, Elements(None, ("図書館と新聞の記事",)))
    pixels, bounds = page.pixels.copy(), whole_pixels(bounds_of(page.boxes.character_corners))
    for x0, y0, x1, y1 in bounds[[2, 4]]:
        pixels[y0:y1, x0:x1] = 255
    cv2.rectangle(pixels, tuple(bounds[2, :2] + 2), tuple(bounds[2, 2:] - 2), 0)
    other = ink_of(page, "事")[0]
    pixels[bounds[4, 1] :, bounds[4, 0] :][: other.shape[0], : other.shape[1]] = other
    assert audited(page, pixels) == {"wrong shape 館", "wrong shape 新"}


def test_a_page_that_fails_verification_is_rendered_again(browser):
    shots = []

    def blank_at_first(markup):
        shots.append(browser.screenshot(markup))
        return replace(shots[0], pixels=np.full_like(shots[0].pixels, 255)) if len(shots) == 1 else shots[-1]

    page = Renderer(Preset(), LIBRARY, "png", blank_at_first).render(plan(), ELEMENTS)
    assert page.errors == ["IPAexGothic: 読 is missing"]
    assert audited(page) == set()


@pytest.mark.parametrize(("vertical", "columns"), [(False, 3), (True, 2)])
def test_the_reused_page_gives_the_pixels_of_the_papers_method(browser, tmp_path, vertical, columns):
    from benchmarks.synthesis import reference

    render(browser, vertical=not vertical)
    page = render(browser, vertical=vertical, columns=columns)
    files = [tmp_path / "1.png", tmp_path / "2.png"]
    areas = bounds_of(page.boxes.figure_corners)
    for file, figure, (x0, y0, x1, y1) in zip(files, ELEMENTS.blocks[1::2], areas, strict=True):
        cv2.imwrite(str(file), render_figure(figure, int(x1 - x0), int(y1 - y0)))
    reference.write_page(tmp_path / "page.html", page.markup, files)
    png, _ = reference.screenshot(browser._browser, tmp_path / "page.html")
    np.testing.assert_array_equal(cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR), paste_pictures(page))


def test_the_browser_reaches_no_server(browser, model_server):
    markup = render(browser).markup
    browser.screenshot(replace(markup, html=f'{markup.html}<img src="{model_server.url}/a.png">'))
    call = {"expression": f"fetch('{model_server.url}/a', {{method: 'POST'}}).then(() => 'reached', () => 'cut off')"}
    assert browser._session.send("Runtime.evaluate", call | {"awaitPromise": True})["result"]["value"] == "cut off"
    assert model_server.requests == []


@pytest.mark.parametrize("kind", KINDS)
def test_a_drawing_has_ink_at_any_shape(kind):
    for seed, (width, height) in enumerate([(40, 160), (1200, 300), (250, 250)] * 4):
        picture = draw(Drawing(kind, seed), width, height)
        assert picture.shape == (height, width, 3) and picture.std() > 3
