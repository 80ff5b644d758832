"""The contact sheet: an HTML page that shows any number of pages, a hundred at a time, with no server."""

from collections.abc import Sequence
from pathlib import Path

from jdococr.runtime.files import Row
from jdococr.runtime.html import write_data, write_page
from jdococr.synth.plan import NOISE_NAMES

SHEET_PARTS = "sheet"
_PAGES_PER_PART = 100


def write_contact_sheet(folder: Path, entries: Sequence[Row], excluded: Sequence[str]) -> None:
    starts = range(0, len(entries), _PAGES_PER_PART)
    for part, start in enumerate(starts):
        write_data(folder / SHEET_PARTS / f"{part}.js", list(map(_card, entries[start : start + _PAGES_PER_PART])))
    write_page(folder, "synth/output/contact_sheet.html", parts=len(starts), excluded=excluded)


def _card(entry: Row) -> Row:
    """The user may have removed or changed any column of the row."""
    row = entry["row"]
    layout = f"{'vertical' if row.get('is_vertical') else 'horizontal'} × {row.get('num_columns')}"
    details = (layout, NOISE_NAMES.get(row.get("noise_type")), row.get("font"), entry["split"], row.get("document"))
    image = "/".join(filter(None, [entry["split"], row["file_name"]]))
    caption = " · ".join(str(detail) for detail in details if detail)
    return {"id": f"{entry['index']:06}", "image": image, "details": caption, "text": row.get("text")}
