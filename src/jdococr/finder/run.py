"""`jdococr finder`: trains the networks of `figures` on labelled and synthetic pages."""

from dataclasses import asdict, astuple
from pathlib import Path

import torch

from jdococr.errors import UserError
from jdococr.figures.networks import Classifier, Detector, load_network, save_network, weights_path
from jdococr.finder.books.generate import BOOKS, make_books
from jdococr.finder.datasets import ClassifierDataset, DetectorDataset
from jdococr.finder.labels import read_labels
from jdococr.finder.settings import FinderConfig
from jdococr.finder.trainer import CHECKPOINT, METRICS, fit
from jdococr.pages.figures import CLASSES
from jdococr.runtime.bundled import FINDER
from jdococr.runtime.files import digest
from jdococr.runtime.outputs import JobRecord

MODEL = "model"


def train_finder(config: FinderConfig) -> Path:
    """Train the detector and the classifier, and return the folder of their weights."""
    if not config.paths and not config.books.pages:
        raise UserError("no labels were named; give COCO or Pascal VOC files, as in jdococr finder labels.json")
    pages = read_labels(config.paths, config.classes)
    torch.manual_seed(config.seed)
    start = FINDER if config.start == "shipped" else Path(config.start).expanduser()
    scratch = config.start == "scratch"
    detector = Detector() if scratch else load_network(Detector, start)
    classifier = Classifier() if scratch else load_network(Classifier, start)
    settings = {key: asdict(config)[key] for key in ("start", "books", "detector", "classifier", "seed")}
    settings["labels"] = digest([(page.page.id, list(map(astuple, page.marks))) for page in pages])[:16]
    record = JobRecord("finder", f"{Path(config.paths[0]).absolute().stem if pages else BOOKS}-finder", settings)
    folder = record.folder(config)
    with record.resume(folder, (MODEL, BOOKS, METRICS, CHECKPOINT)):
        pages += make_books(config, folder)
        if not weights_path(Detector, folder / MODEL).exists():
            fit(detector, DetectorDataset(pages, config.detector.batch, config.seed), config.detector, folder)
            save_network(detector, folder / MODEL)
        if not weights_path(Classifier, folder / MODEL).exists():
            # If it were trained on only some of the classes, it would forget the others.
            if missing := sorted(set(CLASSES) - {mark.kind for page in pages for mark in page.marks}):
                print(f"The classifier stays as it was: no box is {' or '.join(missing)}. books.pages=2000 adds some.")
            elif config.classifier.steps:
                fit(
                    classifier,
                    ClassifierDataset(pages, config.classifier.batch, config.seed),
                    config.classifier,
                    folder,
                )
            save_network(classifier, folder / MODEL)
        (folder / CHECKPOINT).unlink(missing_ok=True)
    print(f"Use the weights with: jdococr figures scans/ finder={folder / MODEL}")
    return folder / MODEL
