import json
import random
from pathlib import Path

import pytest
import torch
from PIL import Image, ImageDraw
from safetensors.torch import load_file

from jdococr.errors import UserError
from jdococr.figures.extract import Extractor
from jdococr.figures.settings import FiguresConfig
from jdococr.finder import trainer
from jdococr.finder.books.assets import Assets
from jdococr.finder.books.scanner import scanned_book
from jdococr.finder.datasets import DetectorDataset
from jdococr.finder.labels import read_labels
from jdococr.pages.figures import CHART, CLASSES, DECORATIVE, ILLUSTRATION, Mark
from jdococr.pages.page import Page
from jdococr.runtime.bundled import FINDER
from tests.figures.samples import overlap, scan

PLACE = (90, 400, 810, 700)


def voc(name, *things):
    sides = ("xmin", "ymin", "xmax", "ymax")
    boxes = ((label, "".join(f"<{s}>{v}</{s}>" for s, v in zip(sides, box, strict=True))) for label, box in things)
    objects = "".join(f"<object><name>{label}</name><bndbox>{box}</bndbox></object>" for label, box in boxes)
    return f'<?xml version="1.0"?>\r\n<annotation><filename>{name}</filename>{objects}</annotation>'


def coco(path, names, label, box):
    x0, y0, x1, y1 = box
    record = {
        "images": [{"id": number, "file_name": name} for number, name in enumerate(names)],
        "categories": [{"id": 7, "name": label}],
        "annotations": [{"image_id": 0, "category_id": 7, "bbox": [x0, y0, x1 - x0, y1 - y0]}],
    }
    Path(path).write_text(json.dumps(record, ensure_ascii=False), "utf-8-sig")


def test_both_formats_are_read_as_tools_save_them():
    for folder in ("set/Annotations", "set/JPEGImages"):
        Path(folder).mkdir(parents=True)
    for name in ("頁1.JPG", "blank.png"):
        Image.new("L", (50, 50)).save(f"set/JPEGImages/{name}")
    things = [
        ("図版", (1, 2, 30, 40)),
        ("5_stamp", (9, 9, 5, 5)),
        ("paragraph", (0, 0, 9, 9)),
        ("Figure caption", PLACE),
    ]
    Path("set/Annotations/頁1.xml").write_bytes(voc("C:\\old\\name.jpg", *things).encode("cp932"))
    (page,) = read_labels(["set/Annotations"], ["図版:Illustration"])
    assert page.page.image.name == "頁1.JPG"
    assert page.marks == (Mark((1, 2, 30, 40), ILLUSTRATION), Mark((5, 5, 9, 9), DECORATIVE))
    coco("set/labels.json", ["JPEGImages\\頁1.jpg", "blank.png"], "Bar graph", (1, 2, 30, 40))
    assert [page.marks for page in read_labels(["set/labels.json"], [])] == [(Mark((1, 2, 30, 40), CHART),), ()]


@pytest.mark.parametrize(
    ("text", "classes", "sentence"),
    [
        (voc("a.png", ("絵", PLACE)), [], "none of the labels (絵)"),
        (voc("a.png", ("絵", PLACE)), ["図:chart"], "classes= names '図'"),
        (voc("a.png", ("絵", PLACE)), ["絵:picturs"], "is not known"),
        (voc("gone.png", ("figure", PLACE)), [], "gone.png is not in or beside"),
        (voc("a.png", ("figure", PLACE))[:-9], [], "not COCO or Pascal VOC"),
        (voc("a.png", ("figure", ("x", 1, 2, 3))), [], "not COCO or Pascal VOC"),
    ],
)
def test_bad_labels_are_named(text, classes, sentence):
    Path("set").mkdir()
    Image.new("L", (50, 50)).save("set/a.png")
    Path("set/labels.xml").write_text(text)
    with pytest.raises(UserError) as error:
        read_labels(["set"], classes)
    assert sentence in str(error.value)


def test_made_up_books_follow_their_seed_and_have_every_class_and_bare_pages():
    assets = Assets([], [])
    books = [scanned_book(assets, random.Random(seed), 0.1) for seed in range(40)]
    assert (scanned_book(assets, random.Random(3), 0.1)[0] == books[3][0]).all()
    assert {mark.kind for _, marks in books for mark in marks} == set(CLASSES)
    assert sum(all(mark.kind == "Artifact" for mark in marks) for _, marks in books) >= 5
    for pixels, marks in books:
        assert all(0 <= m.bbox[0] < m.bbox[2] <= pixels.shape[1] and m.bbox[3] <= len(pixels) for m in marks)


def test_a_stopped_run_ends_with_the_same_weights(jdococr, monkeypatch):
    command = ("finder", "books.pages=40", "workers=1", "detector.steps=3", "detector.batch=2", "classifier.steps=2")
    jdococr(*command, "out=whole")
    monkeypatch.setattr(trainer, "_SAVE_EVERY_S", -1)
    with monkeypatch.context() as patch:
        batch = DetectorDataset.__getitem__
        patch.setattr(DetectorDataset, "__getitem__", lambda self, step: batch(self, step) if step < 2 else 1 / 0)
        with pytest.raises(ZeroDivisionError):
            jdococr(*command, "out=stopped")
    jdococr(*command, "out=stopped")
    for name in ("detector.safetensors", "classifier.safetensors"):
        whole, stopped = (load_file(Path(run, "model", name)) for run in ("whole", "stopped"))
        torch.testing.assert_close(stopped, whole, rtol=0, atol=0)
        assert not torch.equal(whole["answer.weight"], load_file(FINDER / name)["answer.weight"])


def test_own_labels_teach_it_a_new_kind_of_figure(jdococr):
    page = scan()
    ImageDraw.Draw(page).rectangle(PLACE, outline="black", width=3)
    page.save("a.png")
    coco("labels.json", ["a.png"], "figure", PLACE)
    printed = jdococr("finder", "labels.json", "detector.steps=25", "detector.batch=2", "detector.lr=1e-3", "out=own")
    assert "The classifier stays as it was" in printed
    before, after = (
        Extractor(FiguresConfig(), w)(Page("a", "", "a", Path("a.png"))) for w in (FINDER, Path("own/model"))
    )
    assert not before
    assert overlap(after[0][0]["bbox"], PLACE) > 0.6
