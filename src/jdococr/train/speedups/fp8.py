"""`train.precision=fp8`: the language model's matrix products in FP8, through torchao.

Weights, gradients and everything between the products stay in bf16, so checkpoints and exports are as usual. The head
is left out because the loss is sensitive to it. The vision tower is left out because its matrices are too narrow to
repay the scaling.
"""

from collections.abc import Callable

from torch import nn
from transformers import PreTrainedModel

# Every dimension of an FP8 product must be a multiple of this, including the number of tokens.
MULTIPLE = 16


def use_fp8(model: PreTrainedModel, emulate: bool) -> Callable[[], None]:
    """Swap the matrices for FP8 ones that share their weights, and return a function that swaps them back."""
    from torchao.float8 import Float8LinearConfig, convert_to_float8_training

    layers = model.get_decoder().layers
    matrices = {
        name: module
        for name, module in layers.named_modules()
        if isinstance(module, nn.Linear) and "lora_" not in name and not any(n % MULTIPLE for n in module.weight.shape)
    }
    config = Float8LinearConfig(emulate=emulate)
    convert_to_float8_training(layers, module_filter_fn=lambda _, name: name in matrices, config=config)

    def undo() -> None:
        for name, module in matrices.items():
            layers.set_submodule(name, module)

    return undo
