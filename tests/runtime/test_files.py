import pytest
from hypothesis import given
from hypothesis import strategies as st

from jdococr.errors import UserError
from jdococr.runtime.files import atomic_folder, read_json, read_log, read_text
from jdococr.runtime.outputs import hold

JAPANESE = st.text("吾輩は猫である。名前はまだ無いカタカナ「」、表ソ能㈱①第条年月日 ABC123\n", min_size=20, max_size=60)


@given(text=JAPANESE, encoding=st.sampled_from(["utf-8", "utf-8-sig", "cp932", "utf-16"]))
def test_text_reads_the_same_however_it_was_saved(text, encoding, tmp_path_factory):
    file = tmp_path_factory.getbasetemp() / "label.txt"
    file.write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert read_text(file) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp932", "utf-16"])
@pytest.mark.parametrize("text", ["", "あ", "猫", "第一条", "あ" * 5000])
def test_so_do_very_short_and_very_dull_texts(text, encoding, tmp_path):
    (tmp_path / "label.txt").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "label.txt") == text


def test_a_row_that_a_kill_cut_short_is_dropped(tmp_path):
    (tmp_path / "log").write_bytes('{"step": 1}\n{"pred": "あ'.encode()[:-1])
    assert read_log(tmp_path / "log") == [{"step": 1}]


def test_a_folder_appears_whole_or_not_at_all(tmp_path):
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path / "model") as partial:
        (partial / "half").touch()
        raise KeyboardInterrupt
    assert not (tmp_path / "model").exists()
    with atomic_folder(tmp_path / "model") as partial:
        (partial / "whole").touch()
    assert [file.name for file in (tmp_path / "model").iterdir()] == ["whole"]


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "scores.json").write_text('{"format": 2}')
    with pytest.raises(UserError, match="upgrade"):
        read_json(tmp_path / "scores.json")


def test_a_folder_takes_one_job_at_a_time(tmp_path):
    with hold(tmp_path / "run"), pytest.raises(UserError, match="another job"), hold(tmp_path / "run"):
        pass
