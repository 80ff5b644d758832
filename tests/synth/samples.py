"""Texts, plans and fonts for the generator's tests."""

import hashlib
import random

import pytest
from fontTools import subset
from fontTools.ttLib import TTFont

from jdococr.errors import Halt
from jdococr.fonts.font import Font
from jdococr.fonts.library import Library
from jdococr.runtime.bundled import bundled_font
from jdococr.synth.elements.page import Drawing, Elements, Figure
from jdococr.synth.layout.browser import find_chromium
from jdococr.synth.plan import CLEAN, PagePlan
from jdococr.synth.texts.text import Text
from tests.samples import write_jsonl

SENTENCES = [
    "縦書きの文書は、上から下へ、右の行から左の行へと読む。",
    "令和5年12月の調査では、300人のうち2024件のデータを集めた。",
    "「コーヒーを一杯ください」と、旅人は静かに言った。",
    "山間の町（人口は約八千）には、古い図書館と小さな駅がある。",
    "新聞や雑誌では、紙面をいくつかの段に分けて記事を組む。",
    "研究の結果は、NHKの番組とWebの記事でも紹介された。",
]
CLEAN_ONLY = ("preset.scan_share=0", "preset.augraphy_share=0")
IPA = Font("IPAexGothic", bundled_font())
LIBRARY = Library((IPA,), (IPA,))
ELEMENTS = Elements(
    "読み順の話",
    (
        "".join(SENTENCES[:4]),
        Figure(Drawing("landscape", 1), 1.5, "図1　山並みの遠景"),
        "".join(SENTENCES[2:]),
        Figure(Drawing("bars", 2), 0.6, "図2　件数の比較。" + SENTENCES[4] * 2),
        "".join(SENTENCES),
    ),
)


def need_chromium():
    try:
        find_chromium(None)
    except Halt:
        pytest.skip("needs Chromium on PATH")


def rows_of_text(count=8):
    rng = random.Random(0)
    return [
        {"id": f"doc{n}", "title": f"第{n}の話", "paragraphs": ["".join(rng.sample(SENTENCES, 2)) for _ in range(4)]}
        for n in range(count)
    ]


def texts_file(path, count=8):
    return write_jsonl(path, rows_of_text(count))


def plan(index=0, vertical=True, columns=1, noise=CLEAN):
    return PagePlan(0, index, Text("doc", ()), "key", None, vertical, columns, True, noise)


def hashes(folder):
    """Return the hash of every file that is not hidden."""
    files = [file for file in sorted(folder.rglob("*")) if file.is_file() and not file.name.startswith(".")]
    return {str(file.relative_to(folder)): hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


def incomplete_font(path):
    """Save a font with no vertical forms, in which one kanji is absent, one is blank and one is a copy of 〓."""
    font = TTFont(bundled_font())
    subsetter = subset.Subsetter(subset.Options(layout_features=[], hinting=False))
    subsetter.populate(text="あアー「」、。日本語猫犬〓")
    subsetter.subset(font)
    names, glyphs = font.getBestCmap(), font["glyf"]
    glyphs[names[ord("猫")]] = type(glyphs[".notdef"])()
    glyphs[names[ord("犬")]] = glyphs[names[ord("〓")]]
    for metrics in (font["hmtx"], font["vmtx"]):
        metrics[names[ord("犬")]] = metrics[names[ord("〓")]]
    font.save(path)
    return Font(path.stem, path)
