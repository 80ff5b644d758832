import json
import unicodedata

import pytest

from tests.samples import read_jsonl, run_process, write_jsonl

REFS = [{"id": "007", "text": "吾輩は猫である"}, {"id": "がぞう.jpg", "text": "名前はまだ無い"}, {"id": 7, "text": ""}]
PREDS = [
    {"id": "007", "pred": "吾輩は犬である"},
    {"id": "がぞう.jpg", "pred": "名前はまだ無い"},
    {"id": "7", "pred": ""},
]


def scores_of(folder):
    return json.loads((folder / "scores.json").read_text(), parse_constant=pytest.fail)


@pytest.fixture(autouse=True)
def files(tmp_path):
    write_jsonl(tmp_path / "refs.jsonl", REFS)
    write_jsonl(tmp_path / "preds.jsonl", PREDS)


def test_a_run_has_the_promised_files_and_needs_no_torch(tmp_path):
    code = "import sys; sys.modules['torch'] = None; from jdococr.cli.main import main; main()"
    result = run_process("python", "-c", code, "score", "preds.jsonl", "refs=refs.jsonl", "out=run")
    assert result.returncode == 0, result.stderr
    scores = scores_of(tmp_path / "run")
    assert [scores[key] for key in ("format", "pages", "missing", "unavailable")] == [1, 3, 0, 0]
    assert scores["raw"]["cer"] == pytest.approx(100 / 7 / 3)
    assert scores["repetition_removed"]["cer_pooled"] == pytest.approx(100 / 14)
    assert {"rule", "references_hash", "versions"} <= scores.keys()
    assert read_jsonl(tmp_path / "run/predictions.jsonl") == PREDS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp932", "utf-16"])
@pytest.mark.parametrize("name", ["refs.jsonl", "preds.jsonl"])
def test_files_as_users_save_them_score_like_clean_ones(name, encoding, jdococr, tmp_path):
    jdococr("score", "preds.jsonl", "refs=refs.jsonl", "out=clean")
    file = tmp_path / name
    file.write_bytes(file.read_text().replace("\n", "\r\n\r\n").encode(encoding))
    jdococr("score", "preds.jsonl", "refs=refs.jsonl", "out=saved")
    assert scores_of(tmp_path / "saved") == scores_of(tmp_path / "clean")


def test_ids_that_macos_decomposed_match(jdococr, tmp_path):
    write_jsonl(tmp_path / "preds.jsonl", [row | {"id": unicodedata.normalize("NFD", row["id"])} for row in PREDS])
    jdococr("score", "preds.jsonl", "refs=refs.jsonl", "out=run")
    assert scores_of(tmp_path / "run")["missing"] == 0


def test_a_page_without_a_prediction_scores_as_empty(jdococr, tmp_path):
    write_jsonl(tmp_path / "preds.jsonl", PREDS[1:])
    assert "1 missing" in jdococr("score", "preds.jsonl", "refs=refs.jsonl", "out=run")
    assert scores_of(tmp_path / "run")["raw"]["cer"] == pytest.approx(100 / 3)


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ([*PREDS, PREDS[0]], "preds.jsonl:4: duplicate id '007'"),
        ([{"id": "007", "text": "x"}], "preds.jsonl:1: 'pred' is missing"),
        ([], "preds.jsonl: this file is empty"),
        ([{"pred": "x"}], "preds.jsonl:1: this row has no 'id'"),
        ([{"id": "other", "pred": "x"}], "check that they belong together"),
    ],
)
def test_bad_predictions_are_named(rows, complaint, refusal, tmp_path):
    write_jsonl(tmp_path / "preds.jsonl", rows)
    assert complaint in refusal("score", "preds.jsonl", "refs=refs.jsonl")


def test_nobody_elses_predictions_are_overwritten(jdococr, refusal, tmp_path):
    theirs = write_jsonl(tmp_path / "theirs/predictions.jsonl", [row | {"note": "keep"} for row in PREDS])
    before = theirs.read_bytes()
    refusal("score", "preds.jsonl", "refs=refs.jsonl", "out=theirs")
    jdococr("score", "theirs", "refs=refs.jsonl", "out=theirs")
    refusal("score", "preds.jsonl", "refs=refs.jsonl", "out=theirs")
    assert theirs.read_bytes() == before


@pytest.mark.parametrize(
    ("reference", "prediction", "wrong_under"),
    [
        ("\ufa19", "\u795e", "strict"),
        ("ＡＢ１", "AB1", "strict"),
        ("葛\U000e0100", "葛", "strict paper"),
        ("1〜2", "1～2", "strict paper"),
        ("上―下−", "上—下ー", "strict paper"),
        ("コーヒー", "コ―ヒ―", "strict paper lenient"),
        ("舊", "旧", "strict paper lenient"),
        ("が　き", "か\u3099き\n", ""),
    ],
)
def test_a_run_is_scored_again_by_another_rule_from_its_own_files(
    reference, prediction, wrong_under, jdococr, tmp_path
):
    write_jsonl(tmp_path / "refs.jsonl", [{"id": "a", "text": reference}])
    write_jsonl(tmp_path / "preds.jsonl", [{"id": "a", "pred": prediction}])
    jdococr("score", "preds.jsonl", "refs=refs.jsonl", "out=run")
    (tmp_path / "refs.jsonl").unlink()
    for rule in ("strict", "paper", "lenient"):
        jdococr("score", "run", f"rule={rule}", f"out={rule}")
        scores = scores_of(tmp_path / rule)
        assert (scores["rule"]["name"], scores["raw"]["cer"] > 0) == (rule, rule in wrong_under)


def test_a_folder_of_text_files_scores_like_predictions(jdococr, tmp_path):
    pages = [{"id": "本/1", "text": "一頁"}, {"id": "本/2", "text": "二頁"}, {"id": "Scan", "text": "三"}]
    write_jsonl(tmp_path / "refs.jsonl", REFS + pages)
    write_jsonl(tmp_path / "preds.jsonl", PREDS + [{"id": page["id"], "pred": page["text"]} for page in pages])
    files = {
        "007.TXT": "吾輩は犬である\r\n\f",
        "がぞう.jpg.txt": "名前はまだ無い",
        "7.txt": "",
        "本.txt": "一頁\f二頁\f",
        "x/scan.png.txt": "三",
    }
    for name, text in files.items():
        (tmp_path / "theirs" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "theirs" / name).write_bytes(text.encode("cp932"))
    jdococr("score", "preds.jsonl", "refs=refs.jsonl", "out=rows")
    jdococr("score", "theirs", "refs=refs.jsonl", "out=files")
    assert scores_of(tmp_path / "files") == scores_of(tmp_path / "rows")
