import json
import signal
from pathlib import Path

import datasets
import numpy as np
import pytest
import torch
from PIL import Image
from transformers import YolosConfig, YolosForObjectDetection, YolosImageProcessor

from benchmarks.corpus.typeset import printer
from jdococr.pages.figures import CHART as CHART_CLASS
from jdococr.pages.figures import ILLUSTRATION
from jdococr.runtime.files import read_log
from tests.figures.samples import CHART, PHOTO, overlap, scan
from tests.launch import Launch
from tests.samples import read_jsonl, write_jsonl
from tests.synth.samples import need_chromium, texts_file

ALONE = ("workers=1", "duplicates.enabled=false")


def found(out="out"):
    return read_jsonl(Path(out, "figures.jsonl"))


def save(name, image, **options):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    image.save(name, **options)


class Thumbnail(torch.nn.Module):
    """Stands in for SSCD: a TorchScript file that takes a batch of images to vectors."""

    def forward(self, pixels):
        small = torch.nn.functional.adaptive_avg_pool2d(pixels, 6).flatten(1)
        return small - small.mean(1, keepdim=True)


def test_every_kind_of_file_gives_the_figure_in_its_own_pixels(jdococr):
    page, turned = scan("rocket", 1), Image.Exif()
    turned[0x0112] = 6
    save("本/large.JPG", scan("rocket", 1, scale=3))
    save("本/sideways.jpg", page.transpose(Image.Transpose.ROTATE_90), exif=turned)
    save("本/wavelets.jp2", scan("rocket", 1, scale=2), num_resolutions=1)
    save("本/deep.png", Image.fromarray(np.asarray(page.convert("L")).astype(np.uint16) * 257))
    save("本/frames.tif", scan(), save_all=True, append_images=[page])
    save("本/book.pdf", scan(), save_all=True, append_images=[page], resolution=100)
    printed = jdococr("figures", "本", "out=out", *ALONE, "parquet=true")
    scales = {"large": 3, "sideways": 1, "wavelets": 2, "deep": 1, "frames/2": 1, "book/2": 2}
    assert "12 figures on 6 pages" in printed
    for page_id, scale in scales.items():
        photo, chart = (row for row in found() if row["page"] == page_id)
        assert (photo["class"], chart["class"]) == (ILLUSTRATION, CHART_CLASS)
        assert overlap(photo["bbox"], np.multiply(PHOTO, scale)) > 0.85
        assert overlap(chart["bbox"], np.multiply(CHART, scale)) > 0.6
        x0, y0, x1, y1 = photo["bbox"]
        assert Image.open(Path("out", photo["crop"])).size == (x1 - x0, y1 - y0)
    assert {row["book"] for row in found()} == {"本", "frames", "book"}
    table = datasets.load_dataset("parquet", data_files="out/figures.parquet", split="train")
    assert list(table["id"]) == [row["id"] for row in found()]
    assert table[0]["image"].size == Image.open(Path("out", found()[0]["crop"])).size


def test_a_corrupt_scan_costs_one_row_and_a_second_run_takes_in_what_changed(jdococr, refusal):
    for name in ("a", "b", "c"):
        save(f"scans/{name}.jpg", scan("chelsea"))
    whole = Path("scans/b.jpg").read_bytes()
    Path("scans/b.jpg").write_bytes(whole[: len(whole) // 2])
    command = ("figures", "scans", "out=scans/out", *ALONE)
    assert "3 in, 2 done, 1 failed" in refusal(*command)
    (error,) = read_jsonl(Path("scans/out/errors.jsonl"))
    assert error["id"] == "b"
    assert "b.jpg: the image is damaged or cut short" in error["error"]
    Path("scans/b.jpg").write_bytes(whole)
    save("scans/c.jpg", scan())
    jdococr(*command)
    assert [(row["page"], row["duplicate_group"]) for row in found("scans/out")] == [("a", "a-1"), ("b", "a-1")]
    assert sorted(crop.name for crop in Path("scans/out/crops").iterdir()) == ["a-1.jpg", "b-1.jpg"]
    assert "detector.threshold was" in refusal(*command, "detector.threshold=0.9")


def test_a_killed_job_goes_on_where_it_was(jdococr):
    for number in range(16):
        save(f"scans/{number:02}.png", scan("rocket", number), compress_level=1)
    log = Path("out/.pages.jsonl")
    with Launch("figures", "scans", "out=out", *ALONE, each=[{}]) as job:
        job.wait_until(lambda: len(read_log(log)) >= 3)
        job.signal(signal.SIGKILL)
    with log.open("ab") as file:
        file.write(b'{"format": 1, "pa')
    assert len(read_log(log)) < 16
    jdococr("figures", "scans", "out=out", *ALONE)
    assert sorted(row["page"] for row in read_log(log)) == [f"{number:02}" for number in range(16)]
    assert len(found()) == 31


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_copies_are_grouped_captioned_once_shown_and_used_by_synth(jdococr, model_server):
    torch.jit.script(Thumbnail()).save("sscd.pt")
    save("scans/和書/a.png", scan("rocket"))
    save("scans/和書/<b> #2.jpg", scan("rocket", scale=1.4), quality=50)
    save("scans/livre/c.png", scan("chelsea"))
    save("scans/livre/d.png", scan())
    texts = {"a": "珈琲の話。" * 9, "<b> #2": "珈琲の話。" * 9, "c": "", "d": "Le chat est un animal domestique."}
    write_jsonl(Path("texts/predictions.jsonl"), [{"id": page, "pred": text} for page, text in texts.items()])
    script = "</script><script>document.title = 1</script>"
    model_server.say = lambda prompt, body: (
        f"{script}茶碗。" + "長い説明" * 40 if "珈琲" in prompt else "Un chat. " * 40
    )
    command = ("figures", "scans", "out=out", "workers=1", "duplicates.model=sscd.pt", "texts=texts")
    for _ in range(2):
        jdococr(*command, f"captions.url={model_server.url}")
    rows = {row["page"]: row for row in found()}
    assert rows["a"]["duplicate_group"] == rows["<b> #2"]["duplicate_group"] != rows["c"]["duplicate_group"]
    prompts = sorted(request["body"]["messages"][0]["content"][1]["text"] for request in model_server.requests)
    assert len(prompts) == 2
    assert "Le chat" in prompts[0]
    assert "50 words" in prompts[0]
    assert "日本語で100字以内" in prompts[1]
    assert rows["a"]["caption"]["text"] == rows["<b> #2"]["caption"]["text"] == f"{script}茶碗。"
    assert rows["c"]["caption"]["text"] == ("Un chat. " * 25).strip()
    assert rows["c"]["caption"]["experimental"] is rows["c"]["caption"]["cut"] is True
    assert set(rows["c"]["caption"]["log_probabilities"]) == {-0.5}

    need_chromium()
    with printer() as page:
        page.goto(Path("out/index.html").absolute().as_uri())
        assert page.title() == "jdococr figures"
        page.wait_for_function("[...document.images].filter(image => image.naturalWidth).length === 3")
        page.select_option("#book", "livre")
        assert page.locator("figure b").all_inner_texts() == ["c"]
        page.select_option("#book", "")
        page.get_by_text("2 copies").first.click()
        assert sorted(page.locator("figure b").all_inner_texts()) == ["<b> #2", "a"]
    texts_file(Path("texts.jsonl"), 6)
    jdococr(
        "synth", "texts.jsonl", "figures=out", "fonts=IPAexGothic", "workers=1", "preset.augraphy_share=0", "out=made"
    )
    labels = "".join(row["text"] for row in read_jsonl(Path("made/metadata.jsonl")))
    assert "茶碗。" in labels or "Un chat." in labels


def test_a_detector_from_a_folder_finds_only_the_labels_that_are_figures(jdococr, refusal):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    model = YolosForObjectDetection(YolosConfig(**sizes, num_detection_tokens=2, id2label={0: "Text", 1: "Picture"}))
    model.class_labels_classifier.layers[-1].bias.data = torch.tensor([0.0, 9, 0])
    model.save_pretrained("yolos")
    YolosImageProcessor(size={"shortest_edge": 64, "longest_edge": 96}).save_pretrained("yolos")
    save("scans/a.png", scan())
    jdococr("figures", "scans", "detector.path=yolos", "out=out", *ALONE)
    assert [overlap(row["bbox"], (225, 320, 675, 960)) > 0.9 for row in found()] == [True, True]
    assert "has the labels Text, Picture" in refusal("figures", "scans", "detector.path=yolos", "detector.labels=cat")


@pytest.mark.parametrize(
    ("words", "sentence"),
    [
        ((), "no scans were named"),
        (("a.png", "finder=."), "has no classifier.safetensors"),
        (("a.png", "texts=texts.jsonl"), "has none of these pages"),
        (("a.png", "captions.url=localhost"), "is not a server's address"),
    ],
)
def test_refusals(refusal, words, sentence):
    save("a.png", scan())
    Path("texts.jsonl").write_text(json.dumps({"id": "other", "pred": "あ"}))
    assert sentence in refusal("figures", *words)


@pytest.mark.slow
def test_real_models_group_and_caption(jdococr, real_server):
    save("scans/a.png", scan("chelsea"))
    save("scans/b.jpg", scan("chelsea", scale=0.8), quality=40)
    model = "captions.model=HuggingFaceTB/SmolVLM-256M-Instruct"
    jdococr("figures", "scans", "out=out", f"captions.url={real_server.url}", model, "captions.language=English")
    first, second = found()
    assert first["duplicate_group"] == second["duplicate_group"]
    assert "cat" in first["caption"]["text"].lower()
    assert len(first["caption"]["text"].split()) <= 50


def test_one_worker_embeds_however_many_search(jdococr, monkeypatch):
    asked = []
    monkeypatch.setattr(
        "jdococr.figures.duplicates.WorkerPool", lambda _, config, *a, **k: asked.append(config.workers) or 1 / 0
    )
    for number in range(2):
        save(f"scans/{number}.jpg", scan("chelsea"), quality=50 + number)
    with pytest.raises(ZeroDivisionError):
        jdococr("figures", "scans", "workers=2")
    assert asked == [1]
