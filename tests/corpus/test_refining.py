"""Whatever a model answers, the refiner only ever makes the edits that are safe."""

import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jdococr.corpus.refining.edits import JUNK, KINDS
from jdococr.corpus.refining.pieces import pieces
from jdococr.corpus.refining.refine import INSTRUCTION, refine
from jdococr.corpus.settings import RefineSettings
from jdococr.refiner.noises import add_noise
from tests.samples import read_jsonl

CLEAN = (
    "# 決算\n\n当期の売上高は前年に比べて1,234百万円の減少となったが、配当は実施しない方針である。"
    "The loss is not final.\n\n"
    "| 科目 | 金額 |\n| --- | --- |\n| 売上 | △120 |\n| 原価 | 80 |\n| 利益 | 40 |\n\n"
    "監査人は財務諸表に重要な虚偽の表示がないと認めた。"
)
LIMITS = RefineSettings(characters=1000)


def words(text):
    return re.findall(r"\d[\d,.]*|[A-Za-z]+|[^\W\dA-Za-z]|△", text)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(8))
def test_a_right_answer_is_taken(kind, seed):
    noisy = add_noise(CLEAN, kind, random.Random(seed), ["注記を参照。"])
    text, notes, log = refine(noisy, lambda texts: [CLEAN] * len(texts), LIMITS)
    assert noisy != CLEAN
    assert text == CLEAN
    assert [note[-6:] for note in notes] == ["注記を参照。"] * (kind == KINDS[3])
    assert {row["reason"] for row in log} == {f"refiner: {kind}"}


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("しない", "する"),
        ("がない", "が"),
        (" not", ""),
        ("1,234", "1,34"),
        ("1,234", "1234"),
        ("△", ""),
        ("減少", "増加"),
        ("方針", "確定した方針"),
        ("| 原価 | 80 |\n", ""),
    ],
)
def test_a_rewrite_is_rejected_and_logged_while_the_mending_beside_it_stands(old, new):
    noisy = CLEAN.replace("前年に", "前年\n\nに")
    text, _, log = refine(noisy, lambda texts: [CLEAN.replace(old, new)], LIMITS)
    assert text == CLEAN
    assert any("rejected" in row["reason"] for row in log)


@given(st.randoms(), st.floats(0, 0.5))
def test_no_answer_adds_changes_or_loses_a_word(rng, share):
    noisy = CLEAN
    for kind in KINDS:
        noisy = add_noise(noisy, kind, rng, ["除くものとする。"]) if kind != KINDS[1] else noisy

    def careless(texts):
        return [
            "".join(c if rng.random() > share else rng.choice(["", "", "無"]) for c in text if c not in JUNK)
            for text in texts
        ]

    text, notes, _ = refine(noisy, careless, RefineSettings(characters=rng.choice([20, 60, 1000])))
    for note in notes:
        noisy = noisy.replace(note, "", 1)
    assert "".join(words(text)) == "".join(words(noisy))
    assert "1,234" in text


@pytest.mark.parametrize(
    "noisy",
    [
        "合計は12■34円で、残りは繰り越す。",
        "合計は12\n\n34円で、残りは繰り越す。",
        "回答は□該当■非該当とする。",
        "```\nx ■y\nz\n```",
    ],
)
def test_what_could_change_a_figure_or_an_answer_is_never_offered(noisy):
    answer = re.sub("■|\n", "", noisy)
    assert re.findall(r"\d+|■", refine(noisy, lambda texts: [answer] * len(texts), LIMITS)[0]) == re.findall(
        r"\d+|■", noisy
    )


def test_deletions_are_capped_and_an_answer_that_is_no_copy_counts_for_nothing():
    noisy = "これは※1 とても長い注記がここに入り込んでいて本文よりも長い。本文だ。"
    for answer, why in (("これは本文だ。", "too much"), ("", "strays")):
        text, _, (row,) = refine(noisy, lambda texts, answer=answer: [answer], LIMITS)
        assert text == noisy and why in row["reason"]


@given(st.randoms(), st.integers(20, 200))
def test_pieces_make_up_the_text(rng, characters):
    text = add_noise(CLEAN * 3, rng.choice(KINDS), rng, ["注記。"])
    assert "".join(text[start:end] for start, end in pieces(text, characters)) == text


def test_through_a_server_only_pieces_with_something_to_mend_are_sent(model_server, jdococr, tmp_path):
    first, second = (
        "一つ目の文には何の問題もなく、そのままでよい。",
        "二つ目の文には余計な記号■が※1 注記。入っていて、直さなければならない。",
    )
    (tmp_path / "a.txt").write_text(f"{first}\n{second}")
    model_server.say = lambda prompt, body: (
        prompt.removeprefix(f"{INSTRUCTION}\n\n").replace("■", "").replace("※1 注記。", "")
    )
    jdococr("corpus", "a.txt", "engine=server", f"engine.url={model_server.url}/v1", "refine.characters=30", "out=out")
    assert (
        tmp_path / "out/a.md"
    ).read_text() == f"{first}\n\n二つ目の文には余計な記号が入っていて、直さなければならない。\n\n[^1]: ※1 注記。\n"
    assert len([request for request in model_server.requests if request["body"]]) == 1
    assert [row["reason"] for row in read_jsonl(tmp_path / "out/removed.jsonl")] == [
        "refiner: noise character",
        "refiner: mixed-in note",
    ]
