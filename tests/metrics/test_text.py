import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jdococr.metrics.text import normalise, normalise_reference, remove_repetition
from tests.metrics.oracle import LOOPING, without_repetition


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("…", "..."),
        ("㈱", "(株)"),
        ("ＡＢＣ１２３", "ABC123"),
        ("ｶﾞｷﾞ", "ガギ"),
        ("か\u3099", "が"),
        ("葛\U000e0100", "葛\U000e0100"),
        ("〜～", "〜~"),
        ("\ufa19", "神"),
        ("⼀", "一"),
        (" a\tb\r\nc\u3000d\u00a0e\u2028", "abcde"),
        ("゛", "\u3099"),
    ],
)
def test_what_normalising_does_and_leaves(text, expected):
    assert normalise(text) == expected


def test_tags_leave_references_only_and_their_contents_stay():
    text = "<header>白書</header>本文<caption>図1</caption><footer>3</footer><b>"
    assert normalise_reference(text) == "白書本文図13<b>"
    assert normalise(text) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("前文" + "あいう" * 12 + "あ", "前文あいう"),
        ("前文" + "あいう" * 9 + "あい", "前文" + "あいう" * 9 + "あい"),
        ("前文" + "あ" * 10 + "\ufffd", "前文あ"),
        ("前文\ufffd", "前文\ufffd"),
        ("あ" * 30 + "終", "あ" * 30 + "終"),
        ("", ""),
    ],
)
def test_a_closing_loop_is_cut_to_one_copy(text, expected):
    assert remove_repetition(text) == expected


@given(LOOPING | st.text("ab", max_size=60))
def test_repetition_removal_equals_brute_force(text):
    assert remove_repetition(text) == without_repetition(text)


@pytest.mark.parametrize(
    "make", [lambda n: "あ" * n, lambda n: "い" + "あ" * n, lambda n: ("あ" * 99 + "い") * (n // 100)]
)
def test_repetition_removal_takes_steps_in_proportion_to_the_text(make):
    steps = 0

    def count(*_):
        nonlocal steps
        steps += 1
        return count

    before = sys.gettrace()
    sys.settrace(count)
    try:
        remove_repetition(make(50_000))
    finally:
        sys.settrace(before)
    assert 0 < steps < 6 * 50_000
