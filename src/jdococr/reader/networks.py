"""The reader's weights, run by ONNX Runtime. It starts in a tenth of the time that importing torch takes."""

import logging
import threading
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

from jdococr.errors import UserError, first_line
from jdococr.reader.language import LANGUAGE, LanguageModel
from jdococr.reader.likeness import Likeness

DETECTOR, CLASSIFIER = "detector.onnx", "classifier.onnx"
# The first is for horizontal strips, and the second for vertical ones.
LOCATORS = ("locator_horizontal.onnx", "locator_vertical.onnx")
NETWORKS = (DETECTOR, *LOCATORS, CLASSIFIER)
_CPU, _GPUS = "CPUExecutionProvider", ("CUDAExecutionProvider", "ROCMExecutionProvider", "DmlExecutionProvider")
_LOADING = threading.Lock()
log = logging.getLogger(__name__)


class Network:
    """One network. On a GPU, its first answer is checked against the CPU's, and the CPU takes over if they differ."""

    def __init__(self, path: Path) -> None:
        self._path, self._session = path, _session(path, _CPU)
        self._names = [node.name for node in self._session.get_inputs()]
        self._untried = next((name for name in _GPUS if name in onnxruntime.get_available_providers()), None)

    def __call__(self, *arrays: np.ndarray) -> list[np.ndarray]:
        inputs = dict(zip(self._names, arrays, strict=True))
        outputs: list[np.ndarray] = self._session.run(None, inputs)
        if provider := self._untried:
            self._untried = None
            try:
                session = _session(self._path, provider)
                np.testing.assert_allclose(session.run(None, inputs)[0], outputs[0], 0.05, 0.05)
                self._session = session
            except Exception as error:  # Each provider has exceptions of its own.
                log.warning(
                    "%s runs on the CPU, because the GPU failed a check: %s", self._path.name, first_line(error)
                )
        return outputs


def _session(path: Path, provider: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    # Pages are read side by side, which keeps cores busier than threads within a network do.
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    # Every page has another size, so memory that is kept for one shape is wasted.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(path, options, providers=[provider])


class Weights:
    def __init__(self, folder: Path) -> None:
        require_weights(folder)
        try:
            self.detector, *self.locators, self.classifier = (Network(folder / name) for name in NETWORKS)
            self.language = LanguageModel(folder / LANGUAGE)
            self.likeness = Likeness(self.language.classes)
        except Exception as error:  # ONNX Runtime's exceptions have no base class of their own.
            raise UserError(f"{folder}: the reader's weights are damaged ({first_line(error)}); replace them") from None


def require_weights(folder: Path) -> list[Path]:
    files = [folder / name for name in (*NETWORKS, LANGUAGE)]
    if missing := [file for file in files if not file.is_file()]:
        raise UserError(f"{missing[0]} is not there; give the model/ folder that jdococr train_reader wrote")
    return files


def load_weights(folder: Path) -> Weights:
    """Load a folder's weights once, however many threads ask for them."""
    with _LOADING:
        return _loaded(folder.absolute())


@cache
def _loaded(folder: Path) -> Weights:
    return Weights(folder)
