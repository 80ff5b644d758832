"""Each peer's own environment. It falls back on ours for what it does not pin, so all share one build of torch."""

import subprocess
import sys
import sysconfig
import venv
from functools import cache
from pathlib import Path

REQUIREMENTS = {"trl": ["trl==1.21.0"], "ms-swift": ["ms-swift==4.6.0", "qwen-vl-utils", "timm"]}
REQUIREMENTS["rapidocr"] = ["rapidocr==3.10.0"]


@cache
def python_of(peer: str) -> Path | None:
    """Installs the peer on first use. None if that fails, as it does with no network."""
    home = Path(sys.prefix, "peers", peer)
    python, done = home / "bin" / "python", home / "-".join(REQUIREMENTS[peer])
    if not done.exists():
        print(f"Installing {peer} in {home}", file=sys.stderr)
        try:
            venv.create(home, with_pip=True)
            next(home.glob("lib/*/site-packages")).joinpath("shared.pth").write_text(sysconfig.get_path("purelib"))
            install = [str(python), "-m", "pip", "install", "--quiet", "--retries=0", *REQUIREMENTS[peer]]
            subprocess.run(install, check=True, stdout=sys.stderr)
        except (OSError, subprocess.CalledProcessError):
            print(f"{peer} could not be installed, and is not measured", file=sys.stderr)
            return None
        done.touch()
    return python
