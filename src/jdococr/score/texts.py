"""Another system's output as a folder of text files."""

from pathlib import Path, PurePosixPath

from jdococr.pages.folders import IMAGE_SUFFIXES, Folder
from jdococr.pages.page import id_key, loose_key
from jdococr.pages.sets import PageSet
from jdococr.runtime.files import Row
from jdococr.runtime.text import read_text


def read_text_files(root: Path, benchmark: PageSet) -> list[tuple[str, Row]]:
    """Match each file to a page by its id or image name. `book.txt` with form feeds holds `book/1`, `book/2` ..."""
    ids = {loose_key(page.image.stem): page.id for page in benchmark.pages if isinstance(page.image, Path)}
    ids |= {loose_key(page.id): page.id for page in benchmark.pages}
    exact = {id_key(page.id) for page in benchmark.pages}
    books = {key.rpartition("/")[0] for key in ids}
    rows = []
    for name in (name for name in Folder(root).names if name.suffix.lower() == ".txt"):
        stem, text = name.with_suffix(""), read_text(root / name)
        bare = stem.with_suffix("") if stem.suffix.lower() in IMAGE_SUFFIXES | {".pdf"} else stem
        spellings = [str(spelling) for path in (stem, bare) for spelling in (path, PurePosixPath(path.name))]
        pages = [(s if id_key(s) in exact else ids[loose_key(s)], text) for s in spellings if loose_key(s) in ids][:1]
        if not pages and (book := next((s for s in spellings if loose_key(s) in books), None)):
            numbered = ((loose_key(f"{book}/{number}"), part) for number, part in enumerate(text.split("\f"), 1))
            pages = [(ids[key], part) for key, part in numbered if key in ids]
        rows += [(str(root / name), {"id": page_id, "pred": pred}) for page_id, pred in pages or [(str(stem), text)]]
    return rows
