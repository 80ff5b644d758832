"""The private and undocumented parts of transformers that the models and training use."""

import importlib
from typing import Any

from jdococr.errors import UserError

# These functions can be imported from here. Each loads on demand, so one that moves breaks only the code that needs it.
UNDOCUMENTED = {
    "get_optimal_tiled_canvas": "models.got_ocr2.image_processing_got_ocr2",
    "get_vision_interpolation_indices_and_weights": "vision_utils",
    "get_vision_position_ids": "vision_utils",
    "get_vision_window_index": "vision_utils",
    "is_torchvision_greater_or_equal": "utils.import_utils",
    "smart_resize": "models.qwen2_vl.image_processing_qwen2_vl",
    "unset_hf_deepspeed_config": "integrations.deepspeed",
}


def __getattr__(name: str) -> Any:
    if name not in UNDOCUMENTED:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"transformers.{UNDOCUMENTED[name]}"), name)


def can_build(auto_class: Any, config: Any) -> bool:
    """Return whether this `AutoModelFor...` class has a model for the config."""
    return type(config) in auto_class._model_mapping


def drop_unused_weight_conversions(model: Any) -> None:
    """Make a model that was loaded under ZeRO-3 save its weights under the keys that it was loaded from.

    There transformers records every key conversion that it knows, used or not, and reverses them all on saving.
    """
    try:
        model._weight_conversions = [conversion for conversion in model._weight_conversions if conversion.was_used()]
    except AttributeError as error:
        raise UserError(
            f"this transformers records renamed weights in an unknown way ({error}), so the export could get wrong "
            "keys; use train.zero_stage=2, or install an earlier transformers"
        ) from None
