import pytest
import torch
from transformers import GenerationConfig

from jdococr.models.load import load_encoder
from jdococr.models.machine import Machine
from jdococr.models.settings import ModelSettings
from jdococr.models.spec import resolve
from jdococr.ocr.engine import Engine
from jdococr.ocr.settings import DecodeSettings, EngineSettings
from jdococr.pages.sets import PageSetSettings, open_page_set
from tests.samples import FAMILIES, picture, tiny_encoder, tiny_model, write_jsonl


def engine_for(encoder, batch_size=None):
    decode = DecodeSettings(max_new_tokens=12)
    return Engine(encoder, decode, EngineSettings(batch_size=batch_size), Machine.here(), seed=1)


def read(engine, folder, order=1):
    pages = open_page_set(PageSetSettings(path=str(folder)), "test").pages[::order]
    return {reading.page.id: (reading.text, reading.finish) for batch in engine.read(pages) for reading in batch}


@pytest.mark.parametrize("family", FAMILIES)
def test_any_batch_and_order_gives_each_page_its_own_text(family, pages):
    encoder = tiny_encoder(family)
    singly = read(engine_for(encoder, 1), pages)
    assert read(engine_for(encoder, 6), pages) == read(engine_for(encoder, 4), pages, -1) == singly


@pytest.mark.parametrize("family", FAMILIES)
def test_a_trained_model_reads_its_pages_and_stops_at_the_end_of_the_turn(family, jdococr, tmp_path):
    write_jsonl(tmp_path / "metadata.jsonl", [{"file_name": "p.png", "text": "たてがき"}])
    picture(60, 60).save(tmp_path / "p.png")
    training = ("train.max_steps=40", "train.lr=5e-3", "model.prompt=", "data.path=.", "out=run")
    jdococr("train", f"model={family}", "model.size=tiny", *training)
    engine = engine_for(load_encoder(resolve(ModelSettings(path="run/model"))))
    assert read(engine, tmp_path) == {"p": ("たてがき", "stop")}


def test_a_checkpoints_own_generation_settings_change_nothing(pages):
    encoder = tiny_encoder()
    model = tiny_model(encoder)
    model.generation_config = GenerationConfig(
        do_sample=True, temperature=5.0, repetition_penalty=3.0, no_repeat_ngram_size=1, num_beams=2, max_length=5
    )
    model.save_pretrained("odd")
    encoder.processor.save_pretrained("odd")
    assert read(engine_for(load_encoder(resolve(ModelSettings(path="odd")))), pages) == read(engine_for(encoder), pages)


def test_only_qwen25vl_has_a_repetition_penalty():
    penalties = {
        family: engine_for(tiny_encoder(family)).model.generation_config.repetition_penalty for family in FAMILIES
    }
    assert penalties == dict.fromkeys(FAMILIES, 1.0) | {"qwen25vl": 1.05}


def test_a_batch_that_overflows_the_gpu_is_halved(pages, monkeypatch):
    engine = engine_for(tiny_encoder())
    expected, generate = read(engine, pages), engine.model.generate

    def small_gpu(**inputs):
        if len(inputs["input_ids"]) > 2:
            raise torch.OutOfMemoryError
        return generate(**inputs)

    monkeypatch.setattr(engine.model, "generate", small_gpu)
    assert read(engine, pages) == expected
