"""The contact sheet: one HTML file that shows any number of pages, a screenful at a time, with no server."""

import json
from itertools import count, islice
from pathlib import Path

from jdococr.runtime.files import Row, write_text
from jdococr.synth.output.store import Listing
from jdococr.synth.plan import NOISE_NAMES

SHEET, SHEET_PARTS = "index.html", "sheet"
_PAGES_PER_PART = 100


def write_sheet(listing: Listing) -> None:
    folder, cards = listing.store.folder, map(_card, listing.with_excluded())
    for part in count():
        if not (pages := list(islice(cards, _PAGES_PER_PART))):
            break
        # A page opened from disk may load a script, though it may not fetch JSON.
        write_text(folder / SHEET_PARTS / f"{part}.js", f"show({json.dumps(pages)});\n")
    state = json.dumps({"parts": part, "excluded": listing.excluded})
    write_text(
        folder / SHEET, Path(__file__).with_name("contact_sheet.html").read_text("utf-8").replace("$STATE", state)
    )


def _card(entry: Row) -> Row:
    row = entry["row"]
    layout = f"{'vertical' if row['is_vertical'] else 'horizontal'} × {row['num_columns']}"
    metadata = (layout, NOISE_NAMES[row["noise_type"]], row.get("font"), entry["split"], row["document"])
    image = "/".join(filter(None, [entry["split"], row["file_name"]]))
    return {"id": row["id"], "image": image, "facts": " · ".join(filter(None, metadata)), "text": row["text"]}
