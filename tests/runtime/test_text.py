"""Text as Japanese editors save it is read rightly or refused, and is never read as garbage."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jdococr.errors import UserError
from jdococr.pages.sets import PageSetSettings, open_page_set
from jdococr.runtime.text import read_text
from tests.samples import picture

JAPANESE = st.text("吾輩は猫である。名前はまだ無いカタカナ「」、表ソ能㈱①第条年月日 ABC123\n", min_size=20, max_size=60)
SHORT = ["本を棚へ", "窓を開け", "第一条", "日本国憲法", "あいうえ", "カタカナ", "株式会社", "令和六年", "目次"]
ENCODINGS = ["utf-8", "utf-8-sig", "cp932", "euc_jp", "iso2022_jp", "utf-16", "utf-16-le", "utf-16-be"]


def saved(text, encoding):
    Path("label.txt").write_bytes(text.encode(encoding))
    return Path("label.txt")


@given(text=JAPANESE, encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp932", "utf-16"]))
def test_text_reads_the_same_however_it_was_saved(text, encoding):
    assert read_text(saved(text.replace("\n", "\r\n"), encoding)) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp932", "utf-16", "iso2022_jp"])
@pytest.mark.parametrize("text", ["", "あ", "猫", "第一条", "あ" * 5000])
def test_so_do_very_short_and_very_dull_texts(text, encoding):
    assert read_text(saved(text, encoding)) == text


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("text", ["本を棚へ戻す。", "窓を開けて待つ。"])
def test_one_sentence_is_enough(text, encoding):
    assert read_text(saved(text, encoding)) == text


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_sets_short_labels_are_judged_together(encoding):
    Path("set").mkdir()
    for number, text in enumerate([*SHORT, "", "12"]):
        picture(9, 9).save(f"set/{number:02}.png")
        Path(f"set/{number:02}.txt").write_bytes(text.encode(encoding))
    assert [page.text for page in open_page_set(PageSetSettings(path="set"), "train").pages] == [*SHORT, "", "12"]


def test_a_set_may_mix_encodings():
    Path("set").mkdir()
    for number, encoding in enumerate(ENCODINGS):
        picture(9, 9).save(f"set/{number}.png")
        Path(f"set/{number}.txt").write_bytes("本を棚へ戻す。".encode(encoding))
    assert {page.text for page in open_page_set(PageSetSettings(path="set"), "train").pages} == {"本を棚へ戻す。"}


@pytest.mark.parametrize("data", [b"\x89PNG\r\n\x1a\n\x00\x00\xff\x80", "Ça coûte très cher, à côté".encode("latin-1")])
def test_what_is_none_of_these_is_refused(data):
    Path("label.txt").write_bytes(data)
    with pytest.raises(UserError, match=r"label\.txt: .*save it as UTF-8"):
        read_text(Path("label.txt"))
