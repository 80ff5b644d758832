"""Making VJRODa's images from its list of links."""

import tempfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import httpx

from jdococr.errors import UserError, first_line
from jdococr.metrics.text import normalise, normalise_reference
from jdococr.pages.page import Page, id_key, id_of
from jdococr.pages.pdf import Pdf
from jdococr.runtime.bulk import each
from jdococr.runtime.files import Row, atomic_file, digest, read_json, read_rows, write_json
from jdococr.runtime.progress import progress

URL_LIST, FETCHED = "url_list.jsonl", "fetched.json"
DPI = 150
_MAX_BYTES = 2**30
# These are shares of the characters that a page's text layer has in common with its reference, in any order.
_SAME_PAGE, _CLEARLY_BETTER = 0.6, 0.1
# A page with fewer Japanese letters has no usable text layer.
_MIN_LETTERS = 20


@dataclass(frozen=True)
class _Link:
    page: Page
    url: str
    number: int


def fetch_images(folder: Path, pages: Sequence[Page], first_page: int | None) -> None:
    """Render each page that has no image into `images/`. The list does not say whether it counts pages from 0 or 1."""
    links = _links(folder, pages)
    if first_page is None and (folder / FETCHED).exists():
        first_page = read_json(folder / FETCHED)["first_page"]
    if first_page is None and any(link.number == 0 for link in links):
        first_page = 0
    links = [link for link in links if not link.page.image]
    if not links:
        return
    urls, failures = list(dict.fromkeys(link.url for link in links)), {}
    with tempfile.TemporaryDirectory() as scratch, progress("fetching", len(urls), unit="PDFs") as bar:
        files = {}
        for url, outcome in each(partial(_download, Path(scratch)), urls, 4):
            files[url] = outcome
            bar.update()
        dead = {url: str(outcome) for url, outcome in files.items() if isinstance(outcome, UserError)}
        alive = [(link, pdf) for link in links if isinstance(pdf := files[link.url], Pdf)]
        similarities = [{first: _similarity(link, pdf, first) for first in (0, 1)} for link, pdf in alive]
        first_page = _vote(similarities) if first_page is None and alive else first_page
        for (link, pdf), similarity in zip(alive, similarities, strict=True):
            assert first_page is not None
            if (same := similarity[first_page]) is not None and same < _SAME_PAGE:
                failures[link.page.id] = "the PDF no longer has the reference's text on that page"
                continue
            with atomic_file(folder / "images" / f"{link.page.id}.png") as file:
                pdf.render(link.number + 1 - first_page).save(file, "PNG")
    failures |= {link.page.id: dead[link.url] for link in links if link.url in dead}
    write_json(
        folder / FETCHED, {"first_page": first_page, "dpi": DPI, "dead_links": len(dead), "unavailable": failures}
    )
    print(
        f"Drew {len(links) - len(failures)} of {len(links)} pages, counting from {first_page}; "
        f"{len(dead)} of {len(urls)} links are dead. {folder / FETCHED} has the reasons."
    )


def _links(folder: Path, pages: Sequence[Page]) -> list[_Link]:
    by_id, links = {id_key(page.id): page for page in pages}, []
    for place, row in read_rows(folder / URL_LIST):
        if page := by_id.get(id_key(id_of(row, place) or "")):
            links.append(_link(place, row, page))
    return links


def _link(place: str, row: Row, page: Page) -> _Link:
    if not isinstance(row.get("url"), str) or not str(row.get("page")).strip().isdecimal():
        raise UserError(f"{place}: this row needs a 'url' and a whole number as its 'page'; correct it")
    if Path(page.id).name != page.id or page.id.startswith("."):
        raise UserError(f"{place}: the id '{page.id}' cannot be a file's name; rename it")
    return _Link(page, row["url"].strip(), int(row["page"]))


def _download(folder: Path, url: str) -> Pdf:
    pdf = Pdf(folder / f"{digest(url)}.pdf", DPI)
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=60) as reply, pdf.path.open("wb") as file:
            for block in reply.raise_for_status().iter_bytes():
                if file.write(block) and file.tell() > _MAX_BYTES:
                    raise UserError(f"{url}: this is over {_MAX_BYTES >> 30} GiB")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise UserError(f"{url}: {first_line(error)}") from None
    try:
        pdf.page_count()  # A site that has moved often answers with its front page.
    except UserError as error:
        raise UserError(str(error).replace(str(pdf), url).partition(";")[0]) from None
    return pdf


def _similarity(link: _Link, pdf: Pdf, first_page: int) -> float | None:
    """Return None if the page has no usable text. Bigrams would compare better, but need the reading order."""
    number = link.number + 1 - first_page
    if not 1 <= number <= pdf.page_count():
        return 0.0
    layer, reference = normalise(pdf.text_layer(number)), normalise_reference(link.page.text)
    if sum("ぁ" <= character <= "ヺ" for character in layer) < min(_MIN_LETTERS, len(reference) // 10 + 1):
        return None
    return 2 * (Counter(layer) & Counter(reference)).total() / (len(layer) + len(reference))


def _vote(similarities: list[dict[int, float | None]]) -> int:
    votes = Counter[int]()
    for similarity in similarities:
        for first in (0, 1):
            this, other = similarity[first], similarity[1 - first]
            votes[first] += this is not None and this >= _SAME_PAGE and this > (other or 0) + _CLEARLY_BETTER
    if votes[0] == votes[1]:
        raise UserError(f"the PDFs' text does not show whether {URL_LIST} counts pages from 0 or 1; set first_page=")
    return int(votes[1] > votes[0])
