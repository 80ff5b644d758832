"""Reading text as users save it, and writing files atomically."""

import csv
import errno
import hashlib
import io
import json
import os
import re
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import platformdirs

from jdococr.errors import UserError
from jdococr.runtime.text import read_text

FORMAT = 1
Row = dict[str, Any]
_FORMULA = re.compile(r"^(?=\s*[=+@＝＋＠－-])")
_UNDECODED = re.compile("[\udc80-\udcff]")
_MAX_NAME_BYTES = 255


def read_lines(path: Path) -> Iterator[tuple[str, str]]:
    """Yield each line of a user's file that is not blank, after its place, such as `preds.jsonl:7`."""
    if not path.is_file():
        raise UserError(f"{path}: there is no such file; check the path")
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if line := line.strip().removeprefix("\ufeff"):
            yield f"{path}:{number}", line


def read_rows(path: Path) -> Iterator[tuple[str, Row]]:
    """Yield each row of a user's JSON Lines file, after its place."""
    return ((place, parse_row(place, line)) for place, line in read_lines(path))


def parse_row(place: str, line: str) -> Row:
    """Parse one JSON object, and put its keys in lower case."""
    try:
        row = json.loads(line, strict=False)
    except json.JSONDecodeError as error:
        raise UserError(f"{place}: this is not valid JSON ({error.msg}); put one whole object a line") from None
    if not isinstance(row, dict):
        raise UserError(f"{place}: this is not a JSON object; put one whole object a line")
    return {key.strip().lower(): value for key, value in row.items()}


def read_log(path: Path) -> list[Row]:
    return [row for _, row in scan_log(path)]


def scan_log(path: Path) -> Iterator[tuple[int, Row]]:
    """Yield each row of one of our own JSON Lines files, after its offset. A half-written last row is skipped."""
    if not path.exists():
        return
    with path.open("rb") as log:
        offset = 0
        for number, line in enumerate(log, 1):
            try:
                if line.strip():
                    yield offset, json.loads(line)
            except ValueError:
                if line.endswith(b"\n"):
                    raise UserError(f"{path}:{number}: this line is not JSON in UTF-8; repair or remove it") from None
            offset += len(line)


def append_rows(path: Path, rows: Iterable[Row]) -> None:
    with naming(path), path.open("ab") as log:
        log.write(b"".join(map(row_line, rows)))


def write_rows(path: Path, rows: Iterable[Row]) -> None:
    with atomic_file(path) as file:
        file.writelines(map(row_line, rows))


def row_line(row: Row) -> bytes:
    return to_utf8(json.dumps(row, ensure_ascii=False, allow_nan=False) + "\n")


def as_csv(columns: Sequence[str], rows: Iterable[Row]) -> str:
    """Format rows for a spreadsheet: quote cells that it would run as formulas, and add a BOM unless all is ASCII."""
    text = io.StringIO()
    writer = csv.DictWriter(text, columns)
    writer.writeheader()
    for row in rows:
        writer.writerow({key: _FORMULA.sub("'", cell) if isinstance(cell, str) else cell for key, cell in row.items()})
    return "\ufeff" * (not text.getvalue().isascii()) + text.getvalue()


def read_json(path: Path) -> Row:
    """Read one of our own JSON files. Refuse it if it is damaged or from a later release."""
    try:
        record = json.loads(path.read_bytes())
    except ValueError:
        raise UserError(f"{path}: this file is damaged; make it again") from None
    return require_format(path, record)


def require_format(path: Path, record: object) -> Row:
    if not isinstance(record, dict) or "format" not in record:
        raise UserError(f"{path}: jdococr did not write this file; choose another folder")
    if record["format"] != FORMAT:
        raise UserError(f"{path}: this has format {record['format']} and we read {FORMAT}; upgrade jdococr")
    return record


def write_json(path: Path, record: Row) -> None:
    write_text(path, json.dumps({"format": FORMAT, **record}, ensure_ascii=False, allow_nan=False, indent=2) + "\n")


def write_text(path: Path, text: str, *, sync: bool = True) -> None:
    with atomic_file(path, sync=sync) as file:
        file.write(to_utf8(text))


@contextmanager
def atomic_file(path: Path, *, sync: bool = True, shared: bool = False) -> Iterator[IO[bytes]]:
    """Yield a temporary file that replaces `path` when the block ends. With `shared`, other jobs may write it too."""
    partial = partial_name(path.with_name(f"{path.name}.{uuid.uuid4().hex}") if shared else path)
    partial.parent.mkdir(parents=True, exist_ok=True)
    try:
        with naming(path), partial.open("wb") as file:
            yield file
            if sync:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield a temporary folder that becomes `path` when the block ends."""
    partial = partial_name(path)
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    with naming(path):
        yield partial
    # safetensors writes its files for their owner alone. They get the permissions of any other new file.
    for file in filter(Path.is_file, partial.rglob("*")):
        file.chmod(partial.stat().st_mode & 0o666)
    partial.rename(path)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Add the file's name to an error from writing it. A full disk's error has none."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            error.filename = str(path)
        raise


def readable_name(name: str) -> str:
    """Decode each part of a path that is in Shift_JIS, as unpacking a ZIP from Windows leaves it."""
    if not _UNDECODED.search(name):
        return name
    return "/".join(
        os.fsencode(part).decode("cp932", "replace") if _UNDECODED.search(part) else part for part in name.split("/")
    )


def fit_name(stem: str, suffix: str) -> str:
    """Join a relative path and a suffix. A file name that would be too long is cut, and ends in a hash instead."""
    folder, slash, name = stem.rpartition("/")
    if len(os.fsencode(name + suffix)) > _MAX_NAME_BYTES:
        name = f"{name[:50]}-{digest(name)[:8]}"
    return f"{folder}{slash}{name}{suffix}"


def partial_name(path: Path) -> Path:
    # A Japanese name reaches the file system's limit of 255 bytes in 85 characters.
    return path.with_name(f".{path.name if len(os.fsencode(path.name)) < 200 else digest(path.name)}.partial")


def cache_folder(name: str) -> Path:
    return Path(os.environ.get("JDOCOCR_CACHE") or platformdirs.user_cache_dir("jdococr"), name).expanduser().absolute()


def digest(value: object) -> str:
    """Return a stable SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(to_utf8(json.dumps(value, ensure_ascii=False, sort_keys=True))).hexdigest()


def file_checksum(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def to_utf8(text: str) -> bytes:
    """File names that are not UTF-8 reach us as lone surrogates, which this writes as JSON escapes."""
    return text.encode("utf-8", "backslashreplace")
