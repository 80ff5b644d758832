import resource
import signal

import pytest

from jdococr.errors import UserError
from jdococr.runtime.files import atomic_folder, read_json, read_log, write_text
from jdococr.runtime.outputs import hold
from jdococr.runtime.resume import ResumeLog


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


@pytest.mark.parametrize(
    "write", [lambda path: write_text(path, "本" * 9999), lambda path: ResumeLog(path, "id").add({"id": "本" * 9999})]
)
def test_a_full_disks_error_names_the_file(write, tmp_path):
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError) as raised:
            write(tmp_path / "本.txt")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert raised.value.filename == str(tmp_path / "本.txt")
