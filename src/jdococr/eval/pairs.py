"""`pairs.jsonl`: for each page that a model looped on, the text to prefer and the loop to unlearn."""

from collections.abc import Sequence
from pathlib import Path

from jdococr.errors import UserError
from jdococr.files import FORMAT, Row, read_rows, write_rows
from jdococr.ocr.loops import find_loop
from jdococr.pages.page import Page, id_key, id_of, require_unique, text_of
from jdococr.pages.sets import PageSet

PAIRS = "pairs.jsonl"


def write_pairs(path: Path, scored_pages: Sequence[Row], rows: Sequence[Row]) -> int:
    """A loop is kept up to the end of its second copy. The wrong turn is in there, and the rest only follows it."""
    unfinished = {id_key(row["id"]) for row in rows if row["finish"] == "length"}
    pairs = []
    for page in scored_pages:
        # The score counts only ten exact copies as a loop, and many drift.
        suspect = page["looped"] or id_key(page["id"]) in unfinished
        if suspect and (loop := find_loop(page["pred"], at_limit=True)):
            rejected = page["pred"][: loop.second_end]
            if page["reference"].startswith(rejected):  # the page itself repeats, only not for as long
                rejected = page["pred"]
            if not page["reference"].startswith(rejected):
                pairs.append({"format": FORMAT, "id": page["id"], "chosen": page["reference"], "rejected": rejected})
    write_rows(path, pairs)
    return len(pairs)


def read_pairs(path: Path, data: PageSet) -> tuple[list[Page], list[str]]:
    """The pages of `data` that the file has a pair for, and each one's rejected answer."""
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
