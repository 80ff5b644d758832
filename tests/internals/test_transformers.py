"""Each private or undocumented part of transformers that we use is still there, and still does the same."""

import pytest
import torch
import transformers as hf
from safetensors.torch import load_file

from jdococr.errors import UserError
from jdococr.internals import transformers as internals
from tests.samples import saved_tiny_model


@pytest.mark.parametrize("name", internals.UNDOCUMENTED)
def test_an_undocumented_function_is_where_we_look_for_it(name):
    assert callable(getattr(internals, name))


def test_an_auto_class_says_what_it_can_build():
    assert internals.can_build(hf.AutoModelForCausalLM, hf.LlamaConfig())
    assert not internals.can_build(hf.AutoModelForImageTextToText, hf.LlamaConfig())


def test_the_recorded_conversions_decide_the_saved_keys():
    """Gemma 3's keys on disk differ from those in memory."""
    model = hf.AutoModelForImageTextToText.from_pretrained(saved_tiny_model("gemma3"))
    internals.drop_unused_weight_conversions(model)
    model.save_pretrained("kept")
    model._weight_conversions = []
    model.save_pretrained("emptied")
    start, kept, emptied = (load_file(f"{folder}/model.safetensors").keys() for folder in ("start", "kept", "emptied"))
    assert start == kept != emptied


def test_a_model_without_its_record_of_conversions_is_refused():
    with pytest.raises(UserError, match="the export could get wrong keys"):
        internals.drop_unused_weight_conversions(torch.nn.Linear(1, 1))
