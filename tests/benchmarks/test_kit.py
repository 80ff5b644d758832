import os

from benchmarks.gpu import pack
from tests.samples import run_process

BLOCKING = """
import sys
sys.modules.update(dict.fromkeys(sys.argv[1:]))
import benchmarks.__main__, benchmarks.trainers.ours, benchmarks.trainers.sft, tests.conftest, tests.train.test_gpu
"""


def test_the_kit_carries_what_a_pytorch_image_lacks_and_nothing_large():
    names = {pin.partition("==")[0] for pin in pack.missing({"peft"})}
    assert {"hydra-core", "omegaconf", "datasets", "torchao", "pytest"} <= names
    assert not names & {"torch", "transformers", "wandb", "peft"}


def test_the_gpu_tests_and_benchmarks_import_nothing_that_the_kit_leaves_out():
    absent = {"wandb", "faiss", "augraphy", "playwright", "uharfbuzz", "fontTools", "cv2", "skimage"}
    result = run_process("python", "-c", BLOCKING, *absent, PYTHONPATH=os.fspath(pack.ROOT))
    assert result.returncode == 0, result.stderr[-2000:]
