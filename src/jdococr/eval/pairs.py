"""`pairs.jsonl`: for each page that a model looped on, the text to prefer and the loop to unlearn."""

from collections.abc import Sequence
from pathlib import Path

from jdococr.inference.loops import find_loop
from jdococr.pages.page import id_key
from jdococr.pages.predictions import LENGTH
from jdococr.runtime.files import FORMAT, Row, write_rows


def write_pairs(path: Path, scored_pages: Sequence[Row], rows: Sequence[Row]) -> int:
    """Write the pairs, and return their number. A loop is cut after its second copy, which holds the mistake."""
    unfinished = {id_key(row["id"]) for row in rows if row["finish"] == LENGTH}
    pairs = []
    for page in scored_pages:
        # The score counts only ten exact copies as a loop, but many loops change as they repeat.
        suspect = page["looped"] or id_key(page["id"]) in unfinished
        if suspect and (loop := find_loop(page["pred"], at_limit=True)):
            rejected = page["pred"][: loop.second_end]
            if page["reference"].startswith(rejected):  # The page itself repeats, but not for as long.
                rejected = page["pred"]
            if not page["reference"].startswith(rejected):
                pairs.append({"format": FORMAT, "id": page["id"], "chosen": page["reference"], "rejected": rejected})
    write_rows(path, pairs)
    return len(pairs)
