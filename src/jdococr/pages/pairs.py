"""Reading `pairs.jsonl`, the preference pairs that `eval pairs=true` writes and DPO trains on."""

from pathlib import Path

from jdococr.errors import UserError
from jdococr.pages.page import Page, id_key, id_of, require_unique, text_of
from jdococr.pages.sets import PageSet
from jdococr.runtime.files import read_rows

PAIRS = "pairs.jsonl"


def read_pairs(path: Path, data: PageSet) -> tuple[list[Page], list[str]]:
    """Return the pages of `data` for which the file has a pair, and the rejected answer of each."""
    path = path / PAIRS if path.is_dir() else path
    by_id = {id_key(page.id): page for page in data.pages}
    pages, rejected, places = [], [], []
    for place, row in read_rows(path):
        page = by_id.get(id_key(id_of(row, place) or ""))
        if page is None or row.get("chosen", page.text) != page.text:
            raise UserError(f"{place}: {data.name} has no page with this id and text; set data= to the pages mined")
        pages.append(page)
        rejected.append(text_of(row, place, ("rejected",)))
        places.append((page.id, place))
    require_unique(places)
    if not pages:
        raise UserError(f"{path} has no pairs, so the model did not loop on those pages; mine more or harder ones")
    return pages, rejected
