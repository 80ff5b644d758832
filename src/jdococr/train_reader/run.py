"""`jdococr train_reader`: the entry point, which checks that the libraries for training are installed."""

from pathlib import Path

from jdococr.errors import require_extra
from jdococr.train_reader.settings import TrainReaderConfig


def train_reader(config: TrainReaderConfig) -> Path:
    """Train the built-in reader, and return the folder of its weights."""
    for module in ("freetype", "onnxscript", "cv2", "uharfbuzz"):
        require_extra("reader", module, "jdococr train_reader")
    from jdococr.train_reader.job import ReaderJob

    return ReaderJob(config).run()
