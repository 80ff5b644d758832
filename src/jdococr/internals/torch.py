"""The private parts of PyTorch that training leans on. Tests on the oldest and the newest torch hold each of them."""

import os
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import torch
from torch import Tensor, nn


def use_expandable_segments() -> None:
    """Micro-batches fill the GPU and no two are of one length, which fragments memory that comes in fixed blocks.

    The variable reaches only the processes that this one starts, because torch reads it when it is imported.
    """
    if not {"PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF"} & os.environ.keys():
        os.environ["PYTORCH_ALLOC_CONF"] = "expandable_segments:True"
        torch._C._accelerator_setAllocatorSettings(os.environ["PYTORCH_ALLOC_CONF"])


def flash_varlen(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    query_starts: Tensor,
    key_starts: Tensor,
    longest: int,
    scale: float,
    causal: bool,
    window: int | None,
) -> Tensor:
    """FlashAttention over many sequences in one call. Where queries are fewer than keys, they are the last ones.

    The public `varlen_attn` takes other arguments in each release, and may choose cuDNN, which builds a new plan for
    every new length of row.
    """
    reach = {"window_size_left": window - 1, "window_size_right": 0 if causal else longest} if window else {}
    attended: Tensor = torch.ops.aten._flash_attention_forward(
        query, key, value, query_starts, key_starts, longest, longest, 0.0, causal, False, scale=scale, **reach
    )[0]
    return attended


def compiled(function: Callable, backend: Any = None) -> Callable:
    """Compile once for any number of tokens, which is the first dimension of each tensor argument.

    The backward pass keeps only the results of matrix products, and works the rest out again inside kernels that it
    runs anyway. That halves a page's activations.
    """
    from torch._functorch import config

    graph = torch.compile(function, **({"backend": backend} if backend else {"options": _inductor_options()}))

    @wraps(function)
    def run(*arguments: Any, **named: Any) -> Any:
        for argument in arguments:
            if isinstance(argument, Tensor):
                torch._dynamo.maybe_mark_dynamic(argument, 0)
        with config.patch(aggressive_recomputation=True):
            return graph(*arguments, **named)

    return run


def _inductor_options() -> dict[str, Any]:
    # That fusion depends on the number of tokens, and each threshold that a row crossed would compile the layer again.
    return {"triton.mix_order_reduction": False}


def prepack_linear_layers(model: nn.Module) -> None:
    """A CPU's matrix product rearranges the weights on every call, which for a few rows is most of its work."""
    if not torch.backends.mkldnn.is_available():
        return
    for linear in (module for module in model.modules() if type(module) is nn.Linear):
        weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), 32)
        linear.forward = partial(_prepacked_product, weight, linear.bias)  # type: ignore[method-assign]
        linear.weight = nn.Parameter(linear.weight.new_empty(0))


def _prepacked_product(weight: Tensor, bias: Tensor | None, rows: Tensor) -> Tensor:
    product: Tensor = torch.ops.mkldnn._linear_pointwise(rows, weight, bias, "none", [], "")
    return product


def cpu_has_bf16() -> bool:
    return bool(torch.cpu._is_avx512_bf16_supported())
