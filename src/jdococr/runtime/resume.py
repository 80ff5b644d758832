"""The resume log, in which every bulk job records the work that it has finished."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from operator import itemgetter
from pathlib import Path
from typing import Any

from jdococr.errors import UserError
from jdococr.runtime.files import Row, atomic_file, naming, row_line, scan_log


class ResumeLog(Mapping[Any, Row]):
    """An append-only JSON Lines file, read as a mapping from each key to the last row that has it.

    `key` is a field's name, or a function of a row. Memory holds only the offset of each row. A last row that a kill
    cut short is ignored. Opening the log does not write to it, so another job's log can be read safely.
    """

    def __init__(self, path: Path, key: str | Callable[[Row], Any]) -> None:
        self.path = path
        self._key = itemgetter(key) if isinstance(key, str) else key
        self._offsets: dict[Any, int] = {}
        self._rows_in_file = 0
        self._is_repaired = False
        try:
            for offset, row in scan_log(path):
                self._index(row, offset)
        except KeyError as error:
            raise UserError(f"{path}: a row has lost its {error}; restore the field or remove the row") from None

    def __getitem__(self, key: Any) -> Row:
        return next(self.rows([key]))

    def __contains__(self, key: object) -> bool:
        return key in self._offsets

    def __iter__(self) -> Iterator[Any]:
        return iter(self._offsets)

    def __len__(self) -> int:
        return len(self._offsets)

    def rows(self, keys: Iterable[Any] | None = None) -> Iterator[Row]:
        """Read the rows of `keys` in that order, or else all rows."""
        return map(json.loads, self._lines([self._offsets[key] for key in (self if keys is None else keys)]))

    def add(self, *rows: Row) -> None:
        if not self._is_repaired:
            self._repair()
        with naming(self.path), self.path.open("ab") as file:
            for row in rows:
                self._index(row, file.tell())
                file.write(row_line(row))

    def keep(self, keys: Iterable[Any]) -> None:
        """Rewrite the file with one row for each of `keys` that has one, in that order. Other rows are dropped."""
        kept = {key: self._offsets[key] for key in keys if key in self._offsets}
        offsets = list(kept.values())
        if len(kept) == self._rows_in_file and offsets == sorted(offsets):
            self._repair()
            return
        with atomic_file(self.path) as file:
            for key, line in zip(list(kept), self._lines(offsets), strict=True):
                kept[key] = file.tell()
                file.write(line.rstrip(b"\r\n") + b"\n")
        self._offsets, self._rows_in_file, self._is_repaired = kept, len(kept), True

    def _repair(self) -> None:
        """Cut off a half-written last row, and restore a final newline that an editor has removed."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a+b") as file:
            size = file.tell()
            file.seek(max(self._offsets.values(), default=0))
            if self._offsets and not file.readline().endswith(b"\n"):
                file.write(b"\n")
            elif file.tell() < size:
                file.truncate()
        self._is_repaired = True

    def _index(self, row: Row, offset: int) -> None:
        self._offsets[self._key(row)] = offset
        self._rows_in_file += 1

    def _lines(self, offsets: list[int]) -> Iterator[bytes]:
        if offsets:
            with self.path.open("rb") as file:
                for offset in offsets:
                    file.seek(offset)
                    yield file.readline()
