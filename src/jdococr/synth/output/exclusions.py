"""`excluded.txt`: the pages that the user wants left out of the set."""

import re
from pathlib import Path

from jdococr.errors import UserError
from jdococr.pages.page_log import PAGE_LOG
from jdococr.runtime.corrections import OutputFiles
from jdococr.runtime.files import read_lines

EXCLUDED = "excluded.txt"
# A page is named by its id or by its image's file name. A spreadsheet drops the leading zeros.
_ID = re.compile(r"(?:.*[/\\])?(\d+)(?:\.(?:png|jpg))?", re.IGNORECASE)


def read_ids(path: Path, pages: int) -> set[str]:
    ids = set()
    for place, line in read_lines(path):
        for word in filter(None, re.split(r"[\s,;\"'、]+", line.partition("#")[0])):
            if not (match := _ID.fullmatch(word)) or int(match[1]) >= pages:
                raise UserError(f"{place}: '{word}' is not the id of one of the {pages:,} pages; correct or remove it")
            ids.add(f"{int(match[1]):06}")
    return ids


def read_exclusions(files: OutputFiles, pages: int = 10**9) -> set[str]:
    ids = read_ids(files.folder / EXCLUDED, pages) if (files.folder / EXCLUDED).exists() else set()
    if files.is_untracked and (files.folder / PAGE_LOG).exists():  # Release 0.1.0 wrote the list without a checksum.
        files.adopt(EXCLUDED, _as_file(ids))
    return ids


def update_exclusions(files: OutputFiles, given: set[str] | None, pages: int) -> set[str]:
    """A new list replaces the last one. Without one the last list holds, so that no page comes back unasked."""
    if (before := read_exclusions(files, pages)) == given or given is None:
        return before
    if files.is_corrected(EXCLUDED):
        path = files.folder / EXCLUDED
        raise UserError(f"{path} has a list of your own, which exclude= would replace; add the ids to it, or move it")
    files.write(EXCLUDED, [_as_file(given)])
    return given


def _as_file(ids: set[str]) -> bytes:
    return "".join(f"{page_id}\n" for page_id in sorted(ids)).encode()
