import csv
import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import ImageFilter

from jdococr.ocr.run import read
from jdococr.reader import networks
from jdococr.runtime.bundled import READER
from tests.ocr.test_run import image_of, rows_of
from tests.reader.samples import PROSE, blank, errors, horizontal, vertical
from tests.samples import picture, run_process, write_jsonl


@pytest.fixture
def scans():
    Path("scans").mkdir()
    vertical().save("scans/1.png")
    horizontal().rotate(180).save("scans/2.png")
    return "scans"


def test_with_no_model_ocr_reads_offline_and_without_torch(scans, tmp_path):
    result = run_process("python", "-X", "importtime", "-m", "jdococr", "ocr", scans, "out=out", HF_HUB_OFFLINE="1")
    assert result.returncode == 0 and "1 pages were turned upright" in result.stdout
    assert not {"torch", "transformers", "cv2"} & {line.split()[-1] for line in result.stderr.splitlines() if line}
    assert all(errors(Path(f"out/{number}.txt").read_text(), PROSE) <= 2 for number in (1, 2))
    assert [row.get("rotation") for row in rows_of("out").values()] == [None, 180]
    assert sum(file.stat().st_size for file in READER.iterdir()) < 30e6


def test_workers_a_pdf_and_python_give_the_same_text(scans, jdococr):
    vertical().save("book.pdf", resolution=200)
    jdococr("ocr", scans, "book.pdf", "workers=2", "out=out")
    assert {row["id"]: row for row in read(scans, "book.pdf")} == rows_of("out")
    assert errors(rows_of("out")["book/1"]["pred"], PROSE) <= 2


def test_doubtful_pages_are_listed_however_short_the_list(scans, jdococr):
    vertical().filter(ImageFilter.GaussianBlur(3.2)).save("scans/blurred.png")
    blank().save("scans/blank.png")
    picture(400, 600).save("scans/noise.png")
    jdococr("ocr", scans, "proofread=0", "out=out")
    assert {row["id"] for row in csv.DictReader(Path("out/proofread.csv").read_text().splitlines())} == {
        "blurred",
        "noise",
    }
    assert [rows_of("out")[name]["finish"] for name in ("blank", "noise")] == ["stop", "empty"]


def test_eval_scores_it(scans, jdococr):
    write_jsonl(Path(scans, "metadata.jsonl"), [{"file_name": f"{n}.png", "text": PROSE} for n in (1, 2)])
    jdococr("eval", "engine=builtin", f"benchmark.path={scans}", "out=run")
    jdococr("report", "run", "out=board")
    (run,) = (run for run in json.loads(Path("board/leaderboard.json").read_text())["runs"] if run["run"] == "run")
    assert run["cer"] < 2 and run["model"] == "builtin"


@pytest.mark.parametrize(("words", "size"), [((), (700, 900)), (("engine.upright=false",), (900, 700))])
def test_a_model_is_given_the_page_upright(model_server, jdococr, words, size):
    vertical().rotate(90, expand=True).save("page.png")
    model_server.say = lambda prompt, body: str(image_of(body).size)
    jdococr("ocr", "page.png", "engine=server", f"engine.url={model_server.url}", *words, "out=out")
    assert rows_of("out")["page"]["pred"] == str(size)


def test_wrong_weights_and_settings_are_refused(scans, refusal):
    assert "takes no model" in refusal("ocr", scans, "engine=builtin", "model=qwen3vl")
    assert "detector.onnx is not there" in refusal("ocr", scans, "engine.weights=scans")
    shutil.copytree(READER, "damaged")
    Path("damaged/classifier.onnx").write_bytes(b"cut short")
    assert "weights are damaged" in refusal("ocr", scans, "engine.weights=damaged")


def test_a_gpu_that_disagrees_with_the_cpu_is_not_used(monkeypatch, caplog):
    """No GPU is needed: another network stands in for one that computes wrongly."""
    session, page = networks._session, np.asarray(vertical(), np.float32)[None, :256, 444:]
    expected = networks.Network(READER / networks.DETECTOR)(page)[0]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    wrong = READER / networks.LOCATORS[0]
    monkeypatch.setattr(networks, "_session", lambda path, on: session(wrong if "CUDA" in on else path, networks._CPU))
    network = networks.Network(READER / networks.DETECTOR)
    assert all(np.array_equal(network(page)[0], expected) for _ in range(2))
    assert caplog.text.count("runs on the CPU") == 1
