import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from jdococr.errors import Halt, UserError
from jdococr.synth.elements.composer import Composer
from jdococr.synth.elements.page import PICTURE_SIZES, Figure
from jdococr.synth.elements.roles import PAPER_MODELS
from jdococr.synth.plan import Planner
from jdococr.synth.settings import ModelRoles, Preset, Served, SynthConfig
from jdococr.synth.texts.text import Text
from tests.samples import read_jsonl
from tests.servers import Gemini, serving
from tests.synth.samples import CLEAN_ONLY, SENTENCES, hashes, need_chromium

STAGES = {"解説文": "text", "題名を一つ": "title", "image generator": "prompt", "この画像": "caption"}
ANSWERS = {
    "text": "## 見出し\n\n" + "\n\n".join(f"**{sentence}**{sentence}" for sentence in SENTENCES),
    "title": "題名：「書いた題」",
    "prompt": "A quiet lake",
    "caption": "「湖の絵」\n",
}


def stage_of(prompt):
    return "judge" if "safe or unsafe" in prompt else next(stage for word, stage in STAGES.items() if word in prompt)


@pytest.fixture
def server(model_server):
    model_server.models = list(PAPER_MODELS.values())
    model_server.say = lambda prompt, body: ANSWERS.get(stage_of(prompt), "Safe.")
    return model_server


def composed(server, pages=8, **models):
    settings = ModelRoles(url=server.url, painter=Served(server.url), **models)
    config = SynthConfig(preset=Preset(title_share=1), pages=pages, models=settings)
    composer = Composer(config)
    return [composer.compose(plan) for plan in Planner([Text("猫", (), noun="猫")], config).remaining({})]


def figures_of(results):
    return [block for elements, _ in results if elements for block in elements.blocks if isinstance(block, Figure)]


def test_every_stage_asks_the_papers_model_and_a_second_job_pays_nothing(server, synth, tmp_path):
    Path("nouns.txt").write_text("猫\n犬\n")
    words = ("nouns=nouns.txt", "pages=8", f"models.url={server.url}", f"models.painter.url={server.url}", *CLEAN_ONLY)
    synth(*words, "out=a")
    bodies = [request["body"] for request in server.requests if request["body"]]
    assert {body["model"] for body in bodies} == set(PAPER_MODELS.values())
    for body in (body for body in bodies if "size" in body):
        assert (body["num_inference_steps"], body["guidance_scale"], body["prompt"]) == (9, 0, "A quiet lake")
        assert tuple(sorted(map(int, body["size"].split("x")), reverse=True)) in PICTURE_SIZES
    labels = [row["text"] for row in read_jsonl(tmp_path / "a/metadata.jsonl")]
    assert sum(label.startswith("書いた題\n\n") for label in labels) == 2
    assert all(SENTENCES[0] * 2 in label and not set(label) & set("*#") for label in labels)
    assert any("湖の絵\n" in label and "「湖" not in label for label in labels)
    assert server.url not in (tmp_path / "a/config.yaml").read_text()
    server.requests.clear()
    synth(*words, "out=b")
    synth(*words, "preset=no_captions", "out=c")
    assert server.requests == []
    assert hashes(tmp_path / "a") == hashes(tmp_path / "b")


@pytest.mark.parametrize("stage", ["text", "title", "prompt", "picture", "caption"])
def test_the_filter_is_on_at_every_stage(server, stage):
    def say(prompt, body):
        if stage_of(prompt) != "judge":
            return "危険" + ANSWERS[stage].strip("# ") if stage_of(prompt) == stage else ANSWERS[stage_of(prompt)]
        return "unsafe\nS1" if "危険" in prompt or (stage == "picture" and "this picture" in prompt) else "Safety: Safe"

    server.say = say
    results = composed(server)
    assert {rejected for _, rejections in results for rejected in rejections} == {stage}
    assert all((elements is None) == (stage == "text") for elements, _ in results)
    assert not any("危険" in elements.label() for elements, _ in results if elements)
    assert bool(figures_of(results)) == (stage == "title")
    assert all(elements and not rejections for elements, rejections in composed(server, safety=False))


def test_what_is_rejected_is_written_again(server):
    texts = iter(["禁句がある。", {"finish_reason": "content_filter", "message": {"content": None}}, "よい文章。"])
    server.say = lambda prompt, body: (
        next(texts) if stage_of(prompt) == "text" else ANSWERS.get(stage_of(prompt), "safe")
    )
    Path("words.txt").write_text("禁句\n")
    for _ in range(2):
        ((elements, rejections),) = composed(server, 1, blocked_words="words.txt")
        assert (elements.blocks, rejections) == (("よい文章。",), ["text", "text"])


@pytest.mark.parametrize("verdict", ["", "Safe or Unsafe.", "<think>It is safe", "safety first"])
def test_nothing_passes_without_a_verdict(server, verdict):
    server.say = lambda prompt, body: ANSWERS.get(stage_of(prompt), verdict)
    with pytest.raises(UserError, match="not safe or unsafe"):
        composed(server)


def test_a_text_cut_by_the_token_limit_ends_with_its_last_sentence(server):
    cut = {"finish_reason": "length", "message": {"content": "一文目。二文目の途"}}
    server.say = lambda prompt, body: cut if stage_of(prompt) == "text" else "safe"
    assert composed(server, 1)[0][0].blocks == ("一文目。",)


def test_another_models_answers_are_not_taken_for_the_papers(server):
    server.models = ["small"]
    with pytest.raises(Halt, match=r"serves small.*models\.model="):
        composed(server)


def test_z_image_paints_through_diffusers(tmp_path, monkeypatch):
    import diffusers
    import transformers

    from tests.samples import tiny_encoder

    tokenizer = tiny_encoder().processor.tokenizer
    tokenizer.chat_template = "{{ messages[0].content }}"
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2, "num_key_value_heads": 2}
    reader = transformers.Qwen3Model(
        transformers.Qwen3Config(vocab_size=len(tokenizer), num_hidden_layers=2, head_dim=8, **sizes)
    )
    painter = diffusers.ZImageTransformer2DModel(
        dim=32, n_layers=1, n_refiner_layers=1, n_heads=2, n_kv_heads=2, cap_feat_dim=16, axes_dims=[8, 4, 4]
    )
    for token in (painter.x_pad_token, painter.cap_pad_token):
        token.data.zero_()
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 5, "up_block_types": ["UpDecoderBlock2D"] * 5}
    vae = diffusers.AutoencoderKL(
        **blocks, block_out_channels=[4] * 5, latent_channels=16, norm_num_groups=2, shift_factor=0.1
    )
    diffusers.ZImagePipeline(
        diffusers.FlowMatchEulerDiscreteScheduler(), vae, reader, tokenizer, painter
    ).save_pretrained("z")
    pictures = []
    for cache, seed in (("a", 1), ("b", 1), ("b", 2)):
        monkeypatch.setenv("JDOCOCR_CACHE", cache)
        composer = Composer(SynthConfig(models=ModelRoles(painter=Served(model="z"), diffusers=True, safety=False)))
        pictures.append(np.asarray(Image.open(composer._painter.paint("a lake", 96, 64, seed))))
    assert pictures[0].shape == (64, 96, 3)
    assert np.array_equal(pictures[0], pictures[1]) and not np.array_equal(pictures[0], pictures[2])


@pytest.mark.slow
@pytest.mark.exhaustive
def test_the_stages_run_on_a_real_server(real_server, model_server, synth, refusal, tmp_path):
    """These two models can write, but cannot judge. No image generator is small enough, so the mock server paints."""
    Path("nouns.txt").write_text("猫\n")
    Path("t.txt").write_text("\n\n".join(SENTENCES[:2]))
    words = (
        *(f"models.url={real_server.url}", "models.model=HuggingFaceTB/SmolLM2-135M-Instruct", "models.max_tokens=80"),
        *("models.captioner.model=HuggingFaceTB/SmolVLM-256M-Instruct", "models.concurrency=1"),
        *(f"models.painter.url={model_server.url}", "models.painter.model=stand-in"),
        *("preset.title_share=1", *CLEAN_ONLY),
    )
    synth("t.txt", "nouns=nouns.txt", *words, "models.safety=false", "seed=1", "out=out")
    given, written = read_jsonl(tmp_path / "out/metadata.jsonl")
    title, *blocks = given["text"].split("\n\n")
    assert title not in SENTENCES and given["num_figures"] == 1 and len(blocks) == 3
    assert written["document"] == "猫" and len(written["text"]) > 10
    assert "illustrating" not in model_server.requests[0]["body"]["prompt"]
    assert "not safe or unsafe" in refusal("synth", "nouns=nouns.txt", *words, "out=judged")
    assert not (tmp_path / "judged/metadata.jsonl").exists()


def rate_limit(delay):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": delay}]
    error = {"code": 429, "message": "Quota exceeded", "status": "RESOURCE_EXHAUSTED", "details": details}
    return 429, {"error": error}


@pytest.fixture
def gemini(monkeypatch, texts):
    monkeypatch.setenv("GEMINI_API_KEY", "secret-key")
    with serving(Gemini()) as server:
        url = f"gemini.url={server.url}"
        server.words = ("synth", texts, "preset=nanobanana", url, "models.concurrency=1", "pages=4")
        yield server


def test_the_baseline_asks_first_and_draws_the_same_pages(gemini, jdococr, refusal, synth, texts, tmp_path):
    need_chromium()
    assert "4 paid requests" in refusal(*gemini.words, "out=a")
    assert gemini.requests == []
    jdococr(*gemini.words, "confirm=true", "out=a")
    jdococr(*gemini.words, "out=b")
    synth(texts, "pages=4", *CLEAN_ONLY, "out=set")
    rows = [read_jsonl(tmp_path / name / "metadata.jsonl") for name in ("a", "set")]
    for row, typeset, request in zip(*rows, gemini.requests, strict=True):
        assert row.items() <= typeset.items()
        assert Image.open(tmp_path / "a" / row["file_name"]).size == (30, 40)
        assert request["path"] == "/v1beta/models/gemini-3-pro-image:generateContent"
        assert request["headers"]["x-goog-api-key"] == "secret-key"
        prompt = request["body"]["contents"][0]["parts"][0]["text"]
        assert all(part in prompt for part in row["text"].split("\n\n"))
        assert f"{row['num_columns']}段組" in prompt and ("縦書き（" in prompt) == row["is_vertical"]
        assert {setting["threshold"] for setting in request["body"]["safetySettings"]} == {"BLOCK_MEDIUM_AND_ABOVE"}
    assert not any(b"secret-key" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_the_baseline_waits_out_limits_and_tells_refusals_from_errors(gemini, jdococr, refusal, monkeypatch, tmp_path):
    waits = []
    monkeypatch.setattr("tenacity.nap.time", type("Clock", (), {"sleep": waits.append}))
    overloaded = (503, {"error": {"code": 503, "message": "The model is overloaded", "status": "UNAVAILABLE"}})
    gemini.script = [
        rate_limit("37s"),
        overloaded,
        (200, {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}),
        (200, {"candidates": [{"finishReason": "IMAGE_SAFETY"}]}),
        (200, {"candidates": [{"content": {"parts": [{"text": "No."}]}, "finishReason": "NO_IMAGE"}]}),
    ]
    words = (*gemini.words, "confirm=true", "out=out")
    assert "4 in, 3 done, 1 failed" in refusal(*words)
    assert waits[0] == 37 and len(waits) == 2 and 1 <= waits[1] <= 2
    gemini.script = [rate_limit("40000s")]
    assert "run the same command later" in refusal(*words) and len(waits) == 2
    gemini.script = [overloaded] * 8
    assert refusal(*words).startswith("Gemini: 503 The model is overloaded; run the same command later")
    assert len(waits) == 9 and all(2**attempt / 2 <= wait <= 2**attempt for attempt, wait in enumerate(waits[2:]))
    gemini.script = [(400, {"error": {"code": 400, "message": "API key not valid", "status": "INVALID_ARGUMENT"}})]
    assert refusal(*words).startswith("Gemini: 400 API key not valid")
    assert "left 2 pages unmade" in jdococr(*words)
    assert [json.loads(line)["id"] for line in (tmp_path / "out/metadata.jsonl").open()] == ["000002", "000003"]


def test_the_baseline_retries_when_the_connection_breaks(gemini, jdococr, refusal, monkeypatch, tmp_path):
    waits = []
    monkeypatch.setattr("tenacity.nap.time", type("Clock", (), {"sleep": waits.append}))
    cut_short = (200, {}, {"Content-Length": 999})
    words = (*gemini.words, "pages=1", "confirm=true", "out=out")
    gemini.script = [cut_short] * 8
    assert "run the same command later" in refusal(*words) and len(waits) == 7
    gemini.script = [cut_short]
    jdococr(*words)
    assert len(waits) == 8 and len(read_jsonl(tmp_path / "out/metadata.jsonl")) == 1
