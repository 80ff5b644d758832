import itertools
import random
from collections import Counter

import pytest

from jdococr.errors import UserError
from jdococr.synth.elements.captions import caption_numbers
from jdococr.synth.elements.composer import figure_slots
from jdococr.synth.plan import EarlierPage, Planner
from jdococr.synth.settings import SplitSettings, SynthConfig
from jdococr.synth.texts.text import Text

TEXTS = [Text(f"d{n}", (f"本文{n}。",)) for n in range(20)]


def plans(texts=TEXTS, earlier=None, **settings):
    return list(Planner(texts, SynthConfig(**settings)).remaining(earlier or {}))


def test_shares_are_exact():
    made = plans(pages=400, seed=3)
    assert Counter(plan.noise for plan in made) == {0: 160, 1: 120, 2: 120}
    assert set(Counter((plan.vertical, plan.columns) for plan in made).values()) == {50}
    assert sum(plan.titled for plan in made) == 100
    assert set(Counter(plan.choose_evenly("font", 50) for plan in made).values()) == {8}
    assert len({(plan.vertical, plan.columns, plan.noise) for plan in made}) == 24


def test_texts_go_in_order_and_cycle_and_more_pages_change_none_of_the_first():
    assert [plan.text for plan in plans(pages=45)] == (TEXTS * 3)[:45]
    assert plans(pages=45)[:7] == plans(pages=7) != plans(pages=7, seed=1)


def test_a_long_text_has_its_turn_and_then_the_rest_of_it():
    long = Text("long", tuple(f"{n}番目の段落。" * 40 for n in range(30)))
    made = plans([long, *TEXTS[:2]])
    assert [plan.text.document for plan in made[:4]] == ["long", "d0", "d1", "long"]
    assert tuple(p for plan in made if plan.text.document == "long" for p in plan.text.paragraphs) == long.paragraphs


def test_a_document_and_its_copies_stay_in_one_split():
    texts = TEXTS + [Text(f"copy of {text.document}", text.paragraphs) for text in TEXTS]
    made = plans(texts, pages=120, splits=SplitSettings(0.1, 0.2))
    assert Counter(split for _, split in {(plan.text.paragraphs, plan.split) for plan in made}) == {
        "train": 14,
        "validation": 2,
        "test": 4,
    }
    with pytest.raises(UserError, match="too few"):
        plans(TEXTS[:2], splits=SplitSettings(0.1, 0.1))


def test_new_texts_get_new_pages_and_move_no_document_to_another_split():
    splits = SplitSettings(test=0.5)
    first = plans(TEXTS[10:], splits=splits)
    earlier = {plan.key: EarlierPage(plan.index, plan.split, True) for plan in first}
    later = plans(TEXTS, earlier, splits=splits, pages=40)
    assert [plan.index for plan in later] == list(range(10, 40))
    assert len({(plan.text.document, plan.split) for plan in first + later}) == 20


def test_figures_take_the_nearest_paragraphs():
    paragraphs, counts = ["長い段落。" * 30] * 7, set()
    for seed in range(60):
        slots = figure_slots(paragraphs, 5, random.Random(seed))
        counts.add(len(slots))

        def cost(chosen, slots=slots):
            return sum((slot - 0.5 - paragraph) ** 2 for slot, paragraph in zip(slots, chosen, strict=True))

        assert len(set(slots.values())) == len(slots)
        assert cost(slots.values()) == min(map(cost, itertools.permutations(range(7), len(slots))))
    assert counts == {0, 1, 2, 3}


def test_captions_are_numbered_in_22_styles():
    firsts = {next(caption_numbers(random.Random(seed))) + "絵" for seed in range(20000)}
    assert {"図一　絵", "図１：絵", "第十二図　絵", "Fig. 1 絵", "▲絵", "図二十一 絵"} <= firsts
    assert (
        len(
            {
                first
                for first in firsts
                if not set(first) & set("023456789０２３４５６７８９二三四五六七八九十")
                and "11" not in first
                and "１１" not in first
            }
        )
        == 22
    )
