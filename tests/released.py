"""Running commands with the code of the first release. As a program, this is the process that runs them."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

FIRST_RELEASE = "f07b8c5"


def first_release(folder):
    """Unpack it, and return the environment that runs it."""
    import pytest

    archive = subprocess.run(["git", "archive", FIRST_RELEASE], cwd=Path(__file__).parents[1], capture_output=True)
    if archive.returncode:
        pytest.skip("needs the project's git history")
    folder.mkdir()
    subprocess.run(["tar", "x", "-C", folder], input=archive.stdout, check=True)
    return {"PYTHONPATH": str(folder.absolute() / "src")}


def run_released(commands):
    """Run each command into `out=NAME`. `NAME.killed` gets the folder as a kill would have left it, partway."""
    environment = os.environ | first_release(Path("released")) | {"OMP_NUM_THREADS": "1"}
    done = subprocess.run([sys.executable, "-P", __file__, json.dumps(commands)], env=environment, capture_output=True)
    assert not done.returncode, done.stderr.decode()[-3000:]


def _main(commands):
    from jdococr.cli.main import main

    assert "released" in sys.modules["jdococr"].__file__
    state, lock = {"writes_left": 0}, threading.RLock()

    def copy_before_a_write(event, arguments):
        if event == "os.rename" or (event == "open" and arguments[1] == "a"):
            with lock:
                if Path(str(arguments[0])).absolute().is_relative_to(state["out"]):
                    state["writes_left"] -= 1
                    if not state["writes_left"]:
                        subprocess.run(["cp", "-a", state["out"], f"{state['out']}.killed"], capture_output=True)

    state["out"] = Path("nowhere").absolute()
    sys.addaudithook(copy_before_a_write)
    for name, (words, writes) in commands.items():
        state.update(out=Path(name).absolute(), writes_left=writes)
        main(words=[*words, f"out={name}"])


if __name__ == "__main__":
    _main(json.loads(sys.argv[1]))
