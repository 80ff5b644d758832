"""RapidOCR as a whole command. It runs in an environment of its own, and imports nothing of ours.

python rapid.py OUT IMAGE...
"""

import json
import os
import sys
from pathlib import Path

if __name__ == "__main__":
    from rapidocr import RapidOCR

    # Left alone, ONNX Runtime starts a thread for every core of the machine, even those that this process may not use.
    threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else -1
    # Its classifier of upside-down lines turns many upright vertical ones over, so it reads better without.
    settings = {"Global.use_cls": False, "Global.log_level": "error"}
    engine = RapidOCR(params=settings | {"EngineConfig.onnxruntime.intra_op_num_threads": threads})
    for image in map(Path, sys.argv[2:]):
        result = engine(image)
        lines = [] if result.boxes is None else list(zip(result.txts, result.boxes.tolist(), strict=True))
        Path(sys.argv[1], f"{image.stem}.json").write_text(json.dumps(lines))
