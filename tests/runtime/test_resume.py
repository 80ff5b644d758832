"""The resume log, and the two guards of users' corrections."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jdococr.errors import UserError
from jdococr.runtime.corrections import OutputFiles
from jdococr.runtime.listing import Listing
from jdococr.runtime.resume import ResumeLog
from tests.samples import read_jsonl, write_jsonl

LOG = Path("log.jsonl")
ROWS = [{"id": key, "text": "縦" * length} for length, key in enumerate("abac")]


def test_a_log_cut_at_any_byte_keeps_every_whole_row_and_takes_new_ones():
    whole = write_jsonl(LOG, ROWS).read_bytes()
    for end in range(len(whole) + 1):
        LOG.write_bytes(whole[:end])
        expected = ROWS[: whole[: end + 1].count(b"\n")]
        log = ResumeLog(LOG, "id")
        assert dict(log) == {row["id"]: row for row in expected}
        assert LOG.read_bytes() == whole[:end]
        log.add({"id": "z"})
        assert read_jsonl(LOG) == [*expected, {"id": "z"}]
        assert log["z"] == {"id": "z"}


@given(st.lists(st.one_of(st.integers(0, 4), st.permutations(range(4)).map(lambda keys: keys[:3]))))
def test_a_log_behaves_as_a_dict_does(steps):
    LOG.unlink(missing_ok=True)
    log, model = ResumeLog(LOG, "id"), {}
    for number, step in enumerate(steps):
        if isinstance(step, int):
            log.add(model.setdefault(step, {"id": step}) | {"number": number})
            model[step] = {"id": step, "number": number}
        else:
            log.keep(step)
            model = {key: model[key] for key in step if key in model}
            assert read_jsonl(LOG) == list(model.values())
    assert dict(log) == dict(ResumeLog(LOG, "id")) == model


def test_a_log_saved_by_notepad_opens_and_a_damaged_one_names_its_line():
    LOG.write_bytes("\r\n\r\n".join(map(json.dumps, ROWS)).encode("utf-8-sig"))
    ResumeLog(LOG, "id").keep("cab")
    assert list(ResumeLog(LOG, "id").rows()) == [ROWS[3], ROWS[2], ROWS[1]]
    LOG.write_text('{"id": 1}\n{"id": \n{"id": 2}\n')
    with pytest.raises(UserError, match=r"log\.jsonl:2"):
        ResumeLog(LOG, "id")
    LOG.write_text('{"text": 1}\n')
    with pytest.raises(UserError, match="lost its 'id'"):
        ResumeLog(LOG, "id")


def test_a_corrected_file_stays_and_its_new_version_waits_beside_it():
    def write(data):
        (files := OutputFiles(Path("out"))).write("a/b.txt", [data])
        return Path("out/a/b.txt").read_bytes(), bool(files.notes())

    assert (write(b"1"), write(b"2")) == ((b"1", False), (b"2", False))
    Path("out/a/b.txt").write_bytes(b"mine")
    assert (write(b"2"), write(b"3"), write(b"3")) == ((b"mine", False), (b"mine", True), (b"mine", True))
    assert not OutputFiles(Path("out")).remove("a/b.txt")
    Path("out/.new/a/b.txt").unlink()
    assert (write(b"3"), write(b"4")) == ((b"mine", False), (b"mine", True))
    Path("out/.new/a/b.txt").replace("out/a/b.txt")
    assert write(b"5") == (b"5", False)


def test_a_kill_before_a_file_is_replaced_does_not_make_it_look_corrected(monkeypatch):
    OutputFiles(Path()).write("a.txt", [b"1"])
    with monkeypatch.context() as killed, pytest.raises(ZeroDivisionError):
        killed.setattr(Path, "replace", lambda *_: 1 / 0)
        OutputFiles(Path()).write("a.txt", [b"2"])
    assert not OutputFiles(Path()).is_corrected("a.txt")


def test_edits_to_a_listing_are_merged_field_by_field():
    def publish(version, names="abcd", excluded=()):
        rows = [{"id": name, "file": name, "text": version, "size": version, "secret": 1} for name in names]
        Listing(OutputFiles(Path()), "rows.jsonl", "file").publish(rows, excluded)
        return {row.pop("file"): row for row in read_jsonl(Path("rows.jsonl"))}

    publish(1)
    a, _, c, d = read_jsonl(Path("rows.jsonl"))
    del c["secret"]
    write_jsonl(Path("rows.jsonl"), [a | {"text": "mine", "note": "x"}, c, d, {"file": "e"}])
    expected = {
        "a": {"id": "a", "text": "mine", "size": 2, "secret": 1, "note": "x"},
        "c": {"id": "c", "text": 2, "size": 2},
        "d": {"id": "d", "text": 2, "size": 2, "secret": 1},
        "e": {},
    }
    assert publish(2) == publish(2) == expected
    assert publish(2, excluded="ab").keys() == publish(2, excluded="ab").keys() == {"c", "d", "e"}
    assert publish(2) == expected
    assert publish(2, names="b").keys() == {"a", "c", "e"}
