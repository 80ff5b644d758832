"""Writing the networks as ONNX files, and loading them again to go on training.

Weights are stored in half precision under their own names, so that one small file serves both purposes.
"""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.nn import functional

from jdococr.reader.networks import CLASSIFIER, DETECTOR, LOCATORS
from jdococr.reader.strips import STRIP_PX
from jdococr.runtime.files import atomic_file
from jdococr.train_reader.networks import LineDetector, Recogniser, gather

_CANDIDATES = 8
# The exported modules hold the network under this name, and a stored weight has this suffix.
_PREFIX, _SUFFIX = "network.", ".half"


class _Part(nn.Module):
    def __init__(self, network: nn.Module, vertical: bool = False) -> None:
        super().__init__()
        self.network, self.vertical = network, vertical


class _Detecting(_Part):
    def forward(self, pages: Tensor) -> Tensor:
        return self.network(pages)


class _Locating(_Part):
    def forward(self, strips: Tensor) -> tuple[Tensor, ...]:
        return self.network.get_submodule("locator")(strips, self.vertical)


class _Classifying(_Part):
    def forward(self, columns: Tensor, context: Tensor, centres: Tensor, vertical: Tensor) -> tuple[Tensor, ...]:
        logits, embedding = self.network.get_submodule("classifier")(*gather(columns, context, centres, vertical))
        return *logits.log_softmax(1).topk(_CANDIDATES), functional.normalize(embedding)


def save_detector(network: LineDetector, folder: Path) -> None:
    _export(_Detecting(_plain(network)), (torch.zeros(1, 64, 96),), [(1, 2)], folder / DETECTOR)


def save_recogniser(network: Recogniser, folder: Path) -> None:
    strips = torch.zeros(1, STRIP_PX, 160)
    for vertical, name in enumerate(LOCATORS):
        _export(_Locating(_plain(network), bool(vertical)), (strips,), [(2,)], folder / name)
    columns, context, _ = (part.detach().contiguous() for part in network.locator(strips, True))
    inputs = columns, context, torch.zeros(3), torch.tensor(True)
    _export(_Classifying(network), inputs, [(1,), (1,), (0,), ()], folder / CLASSIFIER)


def load_network(network: nn.Module, files: list[Path]) -> None:
    stored = {
        tensor.name.removeprefix(_PREFIX).removesuffix(_SUFFIX): torch.from_numpy(numpy_helper.to_array(tensor).copy())
        for file in files
        for tensor in onnx.load(file).graph.initializer
    }
    own = network.state_dict()
    network.load_state_dict({name: own[name] if name.endswith("num_batches_tracked") else stored[name] for name in own})


def _plain(network: nn.Module) -> nn.Module:
    return network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]


def _export(part: nn.Module, inputs: tuple[Tensor, ...], free_axes: list[tuple[int, ...]], path: Path) -> None:
    shapes = [dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in free_axes]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        # The exporter's optimiser would fold batch normalisation into the weights. ONNX Runtime does that on loading.
        program = torch.onnx.export(part.eval(), inputs, dynamic_shapes=shapes, optimize=False, verbose=False)
    assert program is not None
    model = program.model_proto
    used = {name for node in model.graph.node for name in node.input}
    weights = [tensor for tensor in model.graph.initializer if tensor.name in used]
    del model.graph.initializer[:], model.graph.value_info[:], model.graph.metadata_props[:]
    for tensor in weights:
        array = numpy_helper.to_array(tensor)
        if array.dtype == np.float32 and "running" not in tensor.name:
            cast = onnx.helper.make_node("Cast", [tensor.name + _SUFFIX], [tensor.name], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
            tensor = numpy_helper.from_array(array.astype(np.float16), tensor.name + _SUFFIX)
        model.graph.initializer.append(tensor)
    for node in model.graph.node:  # The exporter notes each node's source, with the paths of this machine.
        del node.metadata_props[:]
    with atomic_file(path) as file:
        file.write(model.SerializeToString())
