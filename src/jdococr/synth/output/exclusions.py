"""The pages that the user has struck out."""

import re
from pathlib import Path

from jdococr.errors import UserError
from jdococr.runtime.files import read_lines, write_text

EXCLUDED = "excluded.txt"
# An id, or its image's name. A spreadsheet drops the zeros in front.
_ID = re.compile(r"(?:.*[/\\])?(\d+)(?:\.(?:png|jpg))?", re.IGNORECASE)


def read_ids(path: Path, pages: int) -> set[str]:
    ids = set()
    for place, line in read_lines(path):
        for word in filter(None, re.split(r"[\s,;\"'、]+", line.partition("#")[0])):
            if not (match := _ID.fullmatch(word)) or int(match[1]) >= pages:
                raise UserError(f"{place}: '{word}' is not the id of one of the {pages:,} pages; correct or remove it")
            ids.add(f"{int(match[1]):06}")
    return ids


def in_force(folder: Path, given: set[str] | None, pages: int) -> set[str]:
    """A new list takes the place of the last. Without one the last holds, so no struck page comes back unasked."""
    if given is not None:
        write_text(folder / EXCLUDED, "".join(f"{page_id}\n" for page_id in sorted(given)))
    return read_ids(folder / EXCLUDED, pages) if (folder / EXCLUDED).exists() else set()
