"""The HTML pages that jobs leave in their folders. They open from disk, and users' text in them stays text."""

import json
from pathlib import Path

import jinja2

from jdococr.runtime.files import write_text

INDEX = "index.html"
_TEMPLATES = jinja2.Environment(loader=jinja2.PackageLoader("jdococr", "."), autoescape=True)


def write_page(folder: Path, template: str, **context: object) -> None:
    """Write `index.html`. `template` is a path in the package, and extends `runtime/base.html`."""
    write_text(folder / INDEX, _TEMPLATES.get_template(template).render(context))


def write_data(path: Path, data: object) -> None:
    """Write data for the page's `load()`. It is a script, because a page opened from disk may not fetch JSON."""
    write_text(path, f"loaded({json.dumps(data, ensure_ascii=False, separators=(',', ':'))});\n", sync=False)
