"""Reading the user's texts: files, folders, data sets and lists of nouns."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

from jdococr.errors import UserError, and_more
from jdococr.pages.folders import Folder
from jdococr.pages.page import id_key, id_of
from jdococr.pages.sets import is_hub_id
from jdococr.runtime.bulk import Failures
from jdococr.runtime.files import Row, parse_row, read_lines, read_rows
from jdococr.runtime.text import read_text
from jdococr.synth.settings import SynthConfig
from jdococr.synth.texts.aozora import is_aozora, read_aozora, readings_of
from jdococr.synth.texts.markdown import read_markdown
from jdococr.synth.texts.text import Text, make_text, one_line, paragraphs_of

# There is a limit because a file is read into memory whole.
MAX_FILE_BYTES = 2**30
_MAX_INDEX_BYTES = 2**23
_SUFFIXES = (".txt", ".md", ".markdown", ".jsonl", ".ndjson", ".parquet")
_JUMAN_HEADWORD = re.compile(r"\(見出し語\s+\(?([^\s()]+)")
# An entry is a text's location and a function that reads it. Reading is deferred, so a bad text stops no other.
_Entry = tuple[str, Callable[[], Text]]
log = logging.getLogger(__name__)


def read_texts(config: SynthConfig, failures: Failures) -> list[Text]:
    """Read at most as many texts as there are pages. Each text that cannot be read is added to `failures`."""
    if not config.paths and not config.nouns:
        raise UserError("no texts were named; give files or folders, as in jdococr synth texts.jsonl, or set nouns=")
    sources = [source for path in config.paths for source in _sources(path)]
    nouns = _nouns(Path(config.nouns).expanduser()) if config.nouns else []

    def readable() -> Iterator[Text]:
        for name, source in sources:
            try:
                for location, read in _entries(name, source, config):
                    try:
                        yield read()
                    except UserError as error:
                        failures.add(location, error)
            except UserError as error:
                failures.add(str(source), error)
        yield from nouns

    texts = list(islice(readable(), config.pages))
    if not texts:
        empty = f"{config.paths[0]}: there is no text here; add some"
        raise UserError(failures.rows[0]["error"] if failures.rows else empty)
    return texts


def _sources(argument: str) -> list[tuple[str, Path | str]]:
    """Expand one argument into files or a hub id, each paired with the name for its documents."""
    path = Path(argument).expanduser()
    if not path.exists():
        if is_hub_id(argument) and path.suffix.lower() not in _SUFFIXES:
            return [(argument, argument)]
        raise UserError(f"{path}: there is no such folder or file; check the path")
    if path.is_file():
        if path.suffix.lower() not in _SUFFIXES:
            raise UserError(f"{path}: texts are .txt, .md, .jsonl or .parquet files; save it as one of those")
        return [(id_key(path.stem), path)]
    folder = Folder(path)
    files = [name for name in folder.without_generated(folder.with_suffix(_SUFFIXES)) if not _is_index(path / name)]
    if others := sorted(str(name) for name in set(folder.names) - set(files) if not folder.is_generated(name)):
        log.warning("%s: not read, because they do not hold texts: %s", path, and_more(others))
    return [(id_key(str(name.with_suffix(""))), path / name) for name in files]


def _is_index(path: Path) -> bool:
    """Tell whether a file is a small JSONL list of a folder's files, which holds no texts."""
    if path.suffix.lower() != ".jsonl" or path.stat().st_size > _MAX_INDEX_BYTES:
        return False
    with suppress(UserError):
        return not any({"text", "paragraphs"} & row.keys() for _, row in read_rows(path))
    return False


def _entries(name: str, source: Path | str, config: SynthConfig) -> Iterator[_Entry]:
    if isinstance(source, str) or source.suffix.lower() == ".parquet":
        from jdococr.synth.texts.tables import table_rows  # `datasets` takes a second to import.

        for number, row in enumerate(table_rows(source, config.table, config.pages), 1):
            yield f"{source} row {number}", partial(_from_row, f"{source} row {number}", f"{name}:{number}", row)
    elif source.stat().st_size > MAX_FILE_BYTES:
        raise UserError(f"{source}: this is over {MAX_FILE_BYTES >> 30} GiB; split it, or save it as Parquet")
    elif source.suffix.lower() in (".jsonl", ".ndjson"):
        for number, (location, line) in enumerate(read_lines(source), 1):
            yield location, partial(_from_line, location, f"{name}:{number}", line)
    else:
        yield str(source), partial(_from_file, name, source)


def _from_file(name: str, path: Path) -> Text:
    title, paragraphs = (_read_plain if path.suffix.lower() == ".txt" else read_markdown)(source := read_text(path))
    return replace(make_text(str(path), name, paragraphs, title), readings=tuple(readings_of(source).items()))


def _from_line(location: str, name: str, line: str) -> Text:
    return _from_row(location, name, parse_row(location, line))


def _from_row(location: str, name: str, row: Row) -> Text:
    paragraphs, text, title = row.get("paragraphs"), row.get("text"), None
    if not paragraphs and isinstance(text, str):
        title, paragraphs = _read_plain(text.replace("\r\n", "\n"))
    if not isinstance(paragraphs, list) or not all(isinstance(paragraph, str) for paragraph in paragraphs):
        raise UserError(f"{location}: this row has neither 'text' nor a list of 'paragraphs'; give one, in quotes")
    if isinstance(row.get("title"), list | dict):
        raise UserError(f"{location}: 'title' is not text; give it in quotes")
    document = id_of({"id": row.get("document")}, location) or id_of(row, location) or name
    return make_text(location, document, paragraphs, title if row.get("title") is None else str(row["title"]))


def _read_plain(text: str) -> tuple[str | None, list[str]]:
    return read_aozora(text) if is_aozora(text) else (None, paragraphs_of(text))


def _nouns(path: Path) -> list[Text]:
    lines = [line for _, line in read_lines(path)]
    headwords = [match[1] for line in lines if line.startswith("(名詞") and (match := _JUMAN_HEADWORD.search(line))]
    nouns = dict.fromkeys(filter(None, map(one_line, headwords or lines)))
    if not nouns:
        raise UserError(f"{path}: there are no nouns here; put one a line")
    return [Text(noun, (), noun=noun) for noun in nouns]
