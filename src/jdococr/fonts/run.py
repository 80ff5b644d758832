"""`jdococr fonts`: fetch the paper's 49 Google Fonts and one of variant kana, so that rendering needs no network."""

import csv
import hashlib
import io
import tarfile
from functools import partial
from pathlib import Path

from jdococr.errors import Halt, UserError, and_more, first_line, require_choice, require_extra
from jdococr.fonts.settings import FontsConfig
from jdococr.runtime.bulk import each
from jdococr.runtime.files import atomic_file, cache_folder
from jdococr.runtime.progress import progress

CATALOGUE = Path(__file__).with_name("catalogue.csv")


def fetch_fonts(config: FontsConfig) -> Path:
    require_extra("synth", "uharfbuzz", "jdococr fonts")
    folder = Path(config.out).expanduser() if config.out else cache_folder("fonts")
    entries = {entry["family"]: entry for entry in csv.DictReader(CATALOGUE.read_text().splitlines())}
    families = [name.strip() for name in config.only.split(",")] if config.only else list(entries)
    for family in families:
        require_choice("only", family, list(entries))
    missing = [entries[family] for family in families if not (folder / f"{family}.ttf").exists()]
    failures = []
    with progress("fetching", len(families), len(families) - len(missing), unit="fonts") as bar:
        for _, error in each(partial(_fetch, config.registry, folder), missing, 4):
            failures += [str(error)] if error else []
            bar.update()
    if failures:
        raise UserError(f"{len(failures)} of {len(families)} fonts were not fetched: {and_more(sorted(failures), 1)}")
    print(f"{len(families)} fonts are in {folder}")
    return folder


def _fetch(registry: str, folder: Path, entry: dict[str, str]) -> None:
    import httpx
    from fontTools.ttLib import TTFont

    package = entry["package"]
    url = f"{registry.rstrip('/')}/{package}/-/{package.rpartition('/')[2]}-{entry['version']}.tgz"
    try:
        archive = httpx.get(url, follow_redirects=True, timeout=120).raise_for_status().content
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            member = files.extractfile(f"package/{entry['member']}")
            data = member.read() if member else b""
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.UnsupportedProtocol) as error:
        raise Halt(
            f"the registry does not answer ({first_line(error)}); set registry= to a mirror, "
            f"or run this on another machine and copy the fonts to {folder}"
        ) from None
    except (httpx.HTTPError, tarfile.TarError, KeyError, EOFError) as error:
        raise UserError(f"{package} could not be fetched ({type(error).__name__}); try another registry=") from None
    if hashlib.sha256(data).hexdigest() != entry["sha256"]:
        raise UserError(f"{package} does not hold the font that is pinned; try another registry=")
    # Some fonts are published only as WOFF, which HarfBuzz cannot read.
    font = TTFont(io.BytesIO(data), recalcTimestamp=False)
    font.flavor = None
    with atomic_file(folder / f"{entry['family']}.ttf", shared=True) as file:
        font.save(file)
