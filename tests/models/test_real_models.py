"""The published processors and configs, on real pages."""

import json

import pytest
import torch
from transformers import AutoConfig, AutoModelForImageTextToText

from benchmarks.shapes import published_config
from jdococr.models.encoder import Encoder
from jdococr.models.load import load_encoder, load_model, skeleton
from jdococr.models.settings import PROMPT, ModelSettings
from jdococr.models.spec import family_defaults, resolve
from jdococr.pages.images import read_image
from jdococr.pages.sets import PageSetSettings, open_page_set
from tests.samples import TEXTS, page_set, picture, tiny_encoder, weights_of

PARAMETERS = {
    "qwen25vl": 8_292_166_656,
    "qwen3vl": 8_767_123_696,
    "internvl3": 7_944_373_760,
    "internvl35": 8_528_318_464,
    "gemma3": 12_187_325_040,
}


@pytest.fixture(scope="module", params=["qwen25vl", "qwen3vl", "internvl35", "gemma3"])
def encoder(request, real_models, real_data):
    if request.param != "gemma3":
        return load_encoder(resolve(ModelSettings(path=str(real_models[request.param]))))
    tiny = tiny_encoder("gemma3")  # only its chat template is public
    tiny.processor.chat_template = (real_data / "models/gemma-3-12b-it/chat_template.jinja").read_text()
    return Encoder(tiny.spec, tiny.config, tiny.processor)


def test_supervised_tokens_are_exactly_the_answer_and_its_end_of_turn(encoder, real_data):
    pages = open_page_set(PageSetSettings(path=str(real_data / "pages")), "train").pages
    cases = [(read_image(page), page.text) for page in pages[::6]]
    cases += [(cases[0][0], text) for text in [*TEXTS, "\ufa19田"]]
    end = "<end_of_turn>" if encoder.spec.family == "gemma3" else "<|im_end|>"
    for image, text in cases:
        example = encoder.encode(image, text)
        assert encoder.tokenizer.decode(example.answer_ids) == text + end
        assert example.answer_ids.tolist().count(encoder.stop_ids[0]) == 1
        turn = {"role": "user", "content": [{"type": "image", "image": image}, {"type": "text", "text": PROMPT}]}
        stock = encoder.processor.apply_chat_template([turn], add_generation_prompt=True, tokenize=True)
        assert example.input_ids[: example.prompt_tokens].tolist() == stock[0]
    texts = [page.text for page in pages]
    assert encoder.decode(encoder.answer_ids(texts)) == texts


def test_real_resolutions_are_the_papers(real_models):
    page = picture(1240, 1754)
    pixels = {
        family: load_encoder(resolve(ModelSettings(path=str(folder)))).encode(page).pixels
        for family, folder in real_models.items()
    }
    assert pixels["internvl35"]["pixel_values"].shape == (7, 3, 448, 448)
    for family, patch_px in (("qwen25vl", 14), ("qwen3vl", 16)):
        assert 0.93 * 1_003_520 < pixels[family]["image_grid_thw"].prod() * patch_px**2 <= 1_003_520


@pytest.mark.parametrize("family", PARAMETERS)
def test_full_size_models_have_their_published_parameter_counts(family):
    with torch.device("meta"):
        model = AutoModelForImageTextToText.from_config(published_config(family))
    assert model.num_parameters() == PARAMETERS[family] == family_defaults(family).parameters


@pytest.mark.parametrize("family", ["qwen25vl", "qwen3vl", "internvl35"])
def test_the_published_config_files_give_the_same_counts(family, real_models):
    encoder = load_encoder(resolve(ModelSettings(path=str(real_models[family]))))
    assert encoder.spec.family == family
    assert skeleton(encoder).num_parameters() == PARAMETERS[family]


def test_internvl35s_head_survives_loading_training_and_export(tmp_path, jdococr):
    tiny = tiny_encoder("internvl35")
    start = load_model(tiny, torch.float32)
    start.save_pretrained("start")
    tiny.processor.save_pretrained("start")
    config = json.loads((tmp_path / "start/config.json").read_text())
    del config["tie_word_embeddings"], config["text_config"]["tie_word_embeddings"]
    (tmp_path / "start/config.json").write_text(json.dumps(config))

    jdococr("train", "model.path=start", f"data.path={page_set(tmp_path / 'pages')}", "out=run")
    head = next(value for name, value in weights_of(tmp_path / "run").items() if name.endswith("lm_head.weight"))
    torch.testing.assert_close(head, start.lm_head.weight, rtol=0, atol=1e-4)
    assert not torch.equal(head, start.lm_head.weight)
    assert not AutoConfig.from_pretrained("run/model").tie_word_embeddings
