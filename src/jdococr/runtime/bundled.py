"""Where the files that come with jdococr are: inside an installed wheel, or at the top of a checkout."""

from importlib import metadata
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parents[1]
CONF = ROOT / "conf"
RECIPES = ROOT / "recipes"
TASKS = ROOT / "eval" / "tasks"
PUBLISHED = ROOT / "eval" / "published.csv"
READER = _PACKAGE / "reader" / "weights"
FINDER = _PACKAGE / "figures" / "weights"


def bundled_font() -> Path:
    """Return the path of IPAexGothic, without importing its package, which would import matplotlib."""
    return Path(str(metadata.distribution("matplotlib-fontja").locate_file("matplotlib_fontja/fonts/ipaexg.ttf")))
