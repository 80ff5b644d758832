"""Where `conf/`, `recipes/` and `eval/` are: inside an installed wheel, or at the top of a checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
ROOT = _PACKAGE / "_bundled" if (_PACKAGE / "_bundled").is_dir() else _PACKAGE.parents[1]
CONF = ROOT / "conf"
RECIPES = ROOT / "recipes"
PUBLISHED = ROOT / "eval" / "published.csv"
