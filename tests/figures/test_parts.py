import random
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from benchmarks.figures.finding import average_precision, detection_scores, labelled_pages
from jdococr.figures.classes import class_of
from jdococr.figures.extract import Extractor
from jdococr.figures.grouping import first_in_group, with_neighbours
from jdococr.figures.networks import Classifier, Detector, load_fused, load_network
from jdococr.figures.settings import FiguresConfig
from jdococr.pages.figures import CHART, MUSIC, OTHER
from jdococr.pages.images import read_image, top_of
from jdococr.pages.page import Page
from jdococr.runtime.bundled import FINDER
from tests.figures.samples import overlap, scan


@pytest.fixture(scope="module")
def extractor():
    return Extractor(FiguresConfig(), FINDER)


def page_at(path):
    return Page(path.stem, "", str(path), path)


def test_the_shipped_networks_are_small():
    assert sum(file.stat().st_size for file in FINDER.iterdir()) < 15e6
    assert all(sum(part.numel() for part in kind().parameters()) < 3e6 for kind in (Detector, Classifier))


@pytest.mark.parametrize("kind", [Detector, Classifier])
def test_folding_the_normalisations_changes_no_output(kind):
    pixels = torch.rand(1, 1, 128, 128, generator=torch.Generator().manual_seed(0))
    plain = load_network(kind, FINDER).eval()(pixels)
    torch.testing.assert_close(load_fused(kind, FINDER)(pixels), plain, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("suffix", ["jpg", "jp2", "png"])
def test_a_reduced_decode_finds_what_the_full_one_does(extractor, suffix):
    scan("coffee", 2, scale=2.5).save(path := Path(f"a.{suffix}"))
    image = read_image(page_at(path))
    fast, plain = extractor(page_at(path)), extractor.crop_figures(image, image.size, extractor.detect(image))
    assert len(fast) == len(plain) == 2
    for (one, _), (other, _) in zip(fast, plain, strict=True):
        assert overlap(one["bbox"], other["bbox"]) > 0.95
        assert one["guess"] == other["guess"]


@pytest.mark.parametrize("mode", ["RGB", "L", "CMYK"])
@pytest.mark.parametrize(
    "options", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"comment": b"\xff\xc0" * 9}]
)
def test_the_top_of_a_jpeg_is_that_of_the_whole(mode, options):
    scan("coffee").convert(mode).save(path := Path("a.jpg"), **options)
    top, whole = top_of(page_at(path), 400), read_image(page_at(path))
    assert top.height < 500
    assert (np.asarray(top)[:400] == np.asarray(whole)[:400]).all()


@pytest.mark.parametrize("size", [(1, 1), (3, 4000), (5000, 9)])
def test_an_odd_shape_has_no_figure(extractor, size):
    Image.new("L", size, 255).save("a.png")
    assert extractor(page_at(Path("a.png"))) == []


@pytest.mark.parametrize(
    ("guess", "confidence", "caption", "expected"),
    [
        (MUSIC, 0.995, "", MUSIC),
        (MUSIC, 0.99, "A ruled table.", OTHER),
        (MUSIC, 0.5, "Two staves of Music.", MUSIC),
        (MUSIC, 0.5, "唱歌の楽譜。", MUSIC),
        (CHART, 0.69, "", OTHER),
        (CHART, 0.7, "Sales of music.", CHART),
    ],
)
def test_the_rule_for_music_and_for_other(guess, confidence, caption, expected):
    assert class_of({"guess": guess, "confidence": confidence, "caption": {"text": caption}}, 0.7) == expected


@pytest.mark.parametrize("seed", range(3))
def test_the_index_groups_as_comparing_all_pairs_would(seed):
    rng = random.Random(seed)
    originals = [rng.getrandbits(64) for _ in range(300)]
    sources = [rng.choice([0, rng.randrange(300), rng.randrange(300)]) for _ in range(600)]
    hashes = [originals[source] ^ sum(1 << bit for bit in rng.sample(range(64), 5)) for source in sources]
    # Some crops share a hash with an original and nothing else.
    vectors = np.eye(310, dtype=np.float16)[[s if rng.random() < 0.9 else 300 + s % 10 for s in sources]]
    expected = []
    for index, phash in enumerate(hashes):
        firsts = (other for other, leader in enumerate(expected) if other == leader)
        agreeing = (n for n in firsts if (phash ^ hashes[n]).bit_count() <= 10 and vectors[n] @ vectors[index])
        expected.append(next(agreeing, index))
    near = with_neighbours(hashes, 10)
    assert len(near) < len(hashes)
    assert first_in_group(hashes, {index: vectors[index] for index in near}, 10, 0.8) == expected


def test_one_embedding_with_two_hashes_is_two_groups():
    assert first_in_group([0, 2**64 - 1, 1], dict.fromkeys(range(3), np.ones(1)), 12, 0.8) == [0, 1, 0]


def test_average_precision_by_hand():
    boxes = [{"label": "GraphicZone", "bbox": [x, 0, x + 10, 10]} for x in (0, 20)]
    pages = [{"id": "a", "boxes": [*boxes, {"label": "StampZone", "bbox": [40, 0, 50, 10]}]}]
    found = [{"page": "a", "bbox": [x, 0, x + 10, 10], "detection": -rank} for rank, x in enumerate((40, 0, 1, 20))]
    assert average_precision(pages, found) == pytest.approx((1 + 2 / 3) / 2)


def test_real_books(extractor, real_data):
    pages = labelled_pages(real_data, held_out=False)
    found = [{"page": page["id"], **metadata} for page in pages for metadata, _ in extractor(page_at(page["image"]))]
    figures = detection_scores(pages, found, 0)
    assert float(figures["precision"].split()[0]) >= 0.94
    assert float(figures["recall"].split()[0]) >= 0.94
    assert not any(extractor(page_at(path)) for path in (real_data / "scans").glob("*.jpg"))
