"""What is cut from a page, and what never is. Pages are trimmed to their minimum size."""

import io

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from jdococr.pages.trimming.cuts import Cuts, trim_keeping_shape
from jdococr.pages.trimming.masks import find_runs
from tests.samples import picture, read_jsonl, tiny_encoder
from tests.trimming.samples import TEXT, sample_page, write


def trimmed(page):
    cuts = Cuts.find(page)
    return cuts.picture(cuts.min_size)


def kept_mask(page):
    """Return a mask of the page's pixels that stay."""
    cuts, indices = Cuts.find(page), np.arange(page.width * page.height).reshape(page.size[::-1])
    return np.isin(indices, cuts.apply(indices, cuts.min_size), kind="table")


def are_whole(kept, boxes):
    return all(kept[top:bottom, left:right].all() for left, top, right, bottom in boxes)


def text_page(vertical, paper="white", ink="black", pitch=36):
    """Return a page with twelve lines in its middle, and the em boxes of their characters."""
    page, boxes = Image.new("RGB", (800, 1000), paper), []
    for line in range(12):
        position = (180 + pitch * line, 250) if vertical else (150, 250 + pitch * line)
        boxes += write(page, TEXT[line : line + 24], *position, ink=ink, vertical=vertical)
    return page, boxes


def scanned(page, sigma=5):
    """Add noise, a shadow and JPEG ringing."""
    light = np.linspace(0.6, 0.97, page.width)[:, None]
    pixels = np.asarray(page) * light + np.random.default_rng(0).normal(0, sigma, (*page.size[::-1], 3))
    Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file := io.BytesIO(), "JPEG", quality=70)
    return Image.open(file)


def gaps_between_lines(page, vertical):
    starts, ends = find_runs((np.asarray(page.convert("L")) < 200).any(axis=0 if vertical else 1))
    return starts[1:] - ends[:-1]


@pytest.mark.parametrize("vertical", [True, False])
@pytest.mark.parametrize(
    ("paper", "ink"),
    [("white", "black"), ("black", "white"), ("white", "#e4e4e4"), ("white", "yellow"), ("#00a000", "#ff1e1e")],
    ids=["black", "light on dark", "faint", "yellow", "as light as its paper"],
)
def test_margins_and_gaps_go_and_every_em_box_stays(paper, ink, vertical):
    page, boxes = text_page(vertical, paper, ink)
    kept = kept_mask(page)
    assert are_whole(kept, boxes)
    assert kept.sum() < 0.85 * 480 * 416  # The block of text, with its gaps, has 480 x 416 pixels.


@pytest.mark.parametrize("vertical", [True, False])
@pytest.mark.parametrize("noisy", [False, True])
@pytest.mark.parametrize(
    ("text", "px", "ink"),
    [("7", 12, "black"), ("。", 20, "black"), ("・", 14, "black"), ("一", 20, "black"), ("12頁", 16, "#b4b4b4")],
)
def test_a_small_or_faint_mark_far_from_the_text_stays(text, px, ink, noisy, vertical):
    page, _ = text_page(vertical)
    plain = np.asarray(page).copy()
    for left, top in ((20, 960), (730, 25), (400, 850)):
        write(page, text, left, top, px, ink)
    kept = kept_mask(scanned(page) if noisy else page)
    assert kept[np.abs(np.asarray(page, int) - plain).max(axis=2) > 20].all()
    assert kept.mean() < 0.5


def test_very_faint_type_beside_black_stays():
    page, _ = text_page(vertical=False)
    boxes = write(page, TEXT[:20], 100, 100, ink="#e0e0e0") + write(page, "23", 700, 940, 16, "#d8d8d8")
    write(page, "24", 300, 984, 16, "#d8d8d8")
    kept = kept_mask(page)
    assert are_whole(kept, boxes)
    assert kept[np.asarray(page.convert("L")) < 240].all()


def test_light_type_on_a_tab_at_the_edge_stays():
    page, boxes = text_page(vertical=True)
    ImageDraw.Draw(page).rectangle((768, 100, 800, 400), "black")
    boxes += write(page, "第一章", 774, 130, ink="white", vertical=True)
    assert are_whole(kept_mask(page), boxes)


@pytest.mark.parametrize("px", [90, 180])
def test_the_straight_strokes_of_large_type_are_not_taken_for_rules(px):
    page, _ = text_page(vertical=False)
    write(page, "口川一", 100, 30, px)
    assert kept_mask(page)[np.asarray(page.convert("L")) < 200].all()


@pytest.mark.parametrize("degrees", [-2, 1])
@pytest.mark.parametrize("vertical", [True, False])
def test_a_skewed_scan_loses_its_dark_border_and_the_gaps_between_its_lines(vertical, degrees):
    page, _ = text_page(vertical)
    ink = np.asarray(page.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="white").convert("L")) < 230
    kept = kept_mask(scanned(page.rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor="#101010")))
    assert kept[ink].all()
    assert kept.mean() < 0.27
    assert kept[400:600, 300:500].mean() < 0.9


def test_a_skewed_cut_moves_each_character_whole():
    page = text_page(vertical=True)[0].rotate(1.5, Image.Resampling.BICUBIC, fillcolor="white")
    assert Cuts.find(page).columns.offsets.any()

    def steps(image):
        """Sum the gradients. The sums stay the same only if every inked pixel keeps its neighbours."""
        grey = np.asarray(image.convert("L"), int)
        return [np.abs(np.diff(grey, axis=axis)).sum() for axis in (0, 1)]

    assert steps(trimmed(page)) == steps(page)


@pytest.mark.parametrize("vertical", [True, False])
def test_a_wider_gap_stays_wider(vertical):
    page, offset, widths = Image.new("RGB", (1100, 1100), "white"), 60, [14, 14, 34, 14, 14, 60, 14, 14, 120, 14, 300]
    for gap in [*widths, 0]:
        write(page, "国語問題" * 6, *((offset, 100) if vertical else (100, offset)), vertical=vertical)
        offset += 20 + gap
    before, after = gaps_between_lines(page, vertical), gaps_between_lines(trimmed(page), vertical)
    assert (after < before).all()
    widths = np.array(widths)
    assert (after[:, None] > after + 3)[widths[:, None] > widths].all()


def test_ruby_stays_beside_its_line_and_tiers_stay_apart():
    page = Image.new("RGB", (800, 1000), "white")
    for top in (100, 520):
        for left in range(100, 600, 50):
            write(page, "国語問題" * 4, left, top, vertical=True)
            write(page, "こくごもんだい", left + 21, top, 10, vertical=True)
    before, after = gaps_between_lines(page, True), gaps_between_lines(trimmed(page), True)
    assert (after[::2] == before[::2]).all()
    assert after[::2].max() + 3 < after[1::2].min() < before[1::2].min()
    assert 20 <= gaps_between_lines(trimmed(page), False).max() < 100


def test_a_frame_shrinks_around_its_text_and_a_rule_between_tiers_stays():
    page, boxes = text_page(vertical=True)
    ImageDraw.Draw(page).rectangle((100, 120, 700, 880), outline="black", width=3)
    ImageDraw.Draw(page).line((100, 800, 700, 800), "black", 2)
    assert are_whole(kept_mask(page), boxes)
    dark = np.asarray(trimmed(page).convert("L")) < 128
    assert dark.size < 0.5 * 600 * 760
    assert [len(find_runs(dark.mean(axis=axis) > 0.9)[0]) for axis in (0, 1)] == [2, 3]


def test_any_size_from_the_minimum_up_has_all_the_ink():
    page = sample_page(paper="#f0e8d0")
    cuts, ink = Cuts.find(page), (np.asarray(page) < 150).sum()
    for size in [cuts.min_size, (cuts.min_size[0] + 1, 555), page.size, (900, 400)]:
        assert cuts.picture(size).size == size
        assert (np.asarray(cuts.picture(size)) < 150).sum() == ink
    assert cuts.picture(page.size).tobytes() == page.tobytes()
    assert cuts.picture((900, 400)).getpixel((0, 0)) == page.getpixel((0, 0))


def test_a_page_on_which_nothing_is_found_is_not_cut():
    for page in (Image.new("RGB", (300, 400), "white"), sample_page(ink="#fcfcfc").filter(ImageFilter.GaussianBlur(1))):
        assert Cuts.find(page).min_size == page.size


def test_images_of_any_size_and_content_are_accepted():
    rng = np.random.default_rng(0)
    sizes = [(1, 1), (2, 700), (700, 3), *rng.integers(1, 90, (40, 2)).tolist()]
    for seed, (width, height) in enumerate(sizes):
        for page in (picture(width, height, seed), sample_page().crop((70, 85, 70 + width, 85 + height))):
            assert trimmed(page).width <= width and trimmed(page).height <= height
            assert trim_keeping_shape(page.convert("L")).width <= width


@pytest.mark.parametrize(("folder", "share"), [("pages", 0.65), ("labelled_scans/ndl", 0.8)])
def test_real_pages_shrink(folder, share, real_data):
    trimmer, before, after = tiny_encoder().trimmer, 0, 0
    for row in read_jsonl(real_data / folder / "metadata.jsonl"):
        page = Image.open(real_data / folder / row["file_name"])
        scaled, small = trimmer.scaled(page), trimmer(page)
        before, after = before + np.prod(scaled.size), after + np.prod(small.size)
        if folder == "pages" and small is not page:
            assert len({(np.asarray(image.convert("L")) < 230).sum() for image in (scaled, small)}) == 1
    assert after < share * before
