from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from jdococr.metrics.rules import RULES
from jdococr.pages.transcription import Policy, to_default_policy

WORDS = st.text("漢字あア1a|-:。", min_size=1, max_size=5).map("表{}字".format)


def written(policy, head, word, rows):
    return policy.label(
        [("header", head), ("paragraph", policy.with_ruby(word, "よみ") + "。"), ("table", policy.table(rows))]
    )


@given(WORDS, WORDS, st.lists(st.tuples(WORDS, WORDS), min_size=1, max_size=3))
def test_the_policy_rule_scores_every_form_of_a_label_as_the_default(head, word, rows):
    rule, default = RULES["policy"], written(Policy(), head, word, rows)
    for options in product(("omit", "brackets"), ("keep", "tagged"), ("rows", "markdown")):
        assert rule.normalise(written(Policy(*options), head, word, rows)) == RULES["paper"].reference(default)


def test_html_goes_and_titles_in_brackets_stay():
    html = '<table border="1"><tr><td><ruby>猫<rp>(</rp><rt>ねこ</rt><rp>)</rp></ruby></td></tr></table>'
    assert to_default_policy(html) == "猫"
    assert to_default_policy("絵画《睡蓮》と、《こころ》の a | b") == "絵画《睡蓮》と、《こころ》の a | b"
