"""A JSON Lines file that each run rebuilds, and in which the user may correct, add and delete rows."""

import filecmp
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from jdococr.runtime.corrections import OutputFiles
from jdococr.runtime.files import Row, atomic_file, read_rows, row_line, scan_log, write_rows

_EXCLUDED = "_excluded"


class Listing:
    """Each row names a file beside the listing, such as an image, in its field `file_key`.

    A hidden base file holds the rows as we generated them. What differs between the base and the listing is the
    user's edit, and a three-way merge applies it to the rows of the next run, field by field.

    `history` is read only for a folder of release 0.1.0, which has no base. It gives the rows that the resume log has
    ever held, oldest first. A field that they lack is taken to be unedited.
    """

    def __init__(self, files: OutputFiles, name: str, file_key: str, history: Iterable[Row] = ()) -> None:
        self.path, self.files, self._file_key = files.folder / name, files, file_key
        self._base = self.path.with_name(f".{self.path.stem}.base.jsonl")
        self._prefix = name.removesuffix(self.path.name)
        if self.path.exists() and not self._base.exists():
            write_rows(self._base, self._base_from(list(history)))
        self._read_edits()

    def is_edited(self, name: str) -> bool:
        """Return whether the user has corrected this file, or its row."""
        self.files.adopt(self._prefix + name)
        return name in self._corrected or self.files.is_corrected(self._prefix + name)

    def has_file(self, name: str) -> bool:
        """Return False if the file has to be made. One whose row the user has deleted is not made again."""
        return name in self.deleted or (self.path.parent / name).exists()

    def write_file(self, name: str, data: bytes) -> None:
        self.files.adopt(self._prefix + name)
        self.files.write(self._prefix + name, [data], sync=False)

    def remove_file(self, name: str) -> None:
        self.files.adopt(self._prefix + name)
        self.files.remove(self._prefix + name)

    def with_edits(self, row: Row) -> Row:
        base, listed = self._corrected.get(row[self._file_key], ({}, {}))
        merged = row | {key: value for key, value in listed.items() if key not in base or base[key] != value}
        return {key: value for key, value in merged.items() if key in listed or key not in base}

    def publish(self, rows: Iterable[Row], excluded: Collection[str] = ()) -> int:
        """Write the listing, and return its number of rows. `excluded` ids are left out, but keep their corrections."""
        self._read_edits()  # The user may have edited the file while the job ran.
        only_theirs, count = dict(self._corrected), 0
        with atomic_file(self._base) as base, atomic_file(self.path) as listing:
            for row in rows:
                only_theirs.pop(name := row[self._file_key], None)
                is_excluded = row["id"] in excluded and name not in self.deleted
                base.write(row_line(row | {_EXCLUDED: self.with_edits(row)} if is_excluded else row))
                if not is_excluded and name not in self.deleted:
                    listing.write(row_line(self.with_edits(row)))
                    count += 1
            base.writelines(row_line(ours) for ours, _ in only_theirs.values() if ours)
            listing.writelines(row_line(theirs) for _, theirs in only_theirs.values())
        return count + len(only_theirs)

    def rows(self) -> Iterator[Row]:
        """Read the listing as `publish` has just written it."""
        return (row for _, row in scan_log(self.path))

    def notes(self) -> list[str]:
        counts = f"{len(self._corrected):,} rows corrected or added, {len(self.deleted):,} deleted"
        return [f"Your edits to {self.path} are kept: {counts}."] * bool(self._corrected or self.deleted)

    def _read_edits(self) -> None:
        # For each corrected row, this has our version and the user's. A row that the user added has an empty base.
        self._corrected: dict[str, tuple[Row, Row]] = {}
        self.deleted: set[str] = set()
        if not self.path.exists() or filecmp.cmp(self.path, self._base, shallow=False):
            return
        listed = self._listed()
        for _, base in scan_log(self._base):
            name = base[self._file_key]
            if (row := listed.pop(name, base.pop(_EXCLUDED, None))) is None:
                self.deleted.add(name)
            elif row != base:
                self._corrected[name] = base, row
        self._corrected |= {name: ({}, row) for name, row in listed.items()}

    def _listed(self) -> dict[str, Row]:
        listed: dict[str, Row] = {}
        for place, row in read_rows(self.path):
            name = str(row.get(self._file_key))
            listed[place if name in listed else name] = row
        return listed

    def _base_from(self, history: list[Row]) -> Iterable[Row]:
        listed, base = self._listed(), dict[str, Row]()
        last_listed = max((index for index, row in enumerate(history) if row[self._file_key] in listed), default=-1)
        for index, row in enumerate(history):
            if (name := row[self._file_key]) in listed:
                if base.get(name) != listed[name]:
                    base[name] = listed[name] | {key: row[key] for key in row.keys() & listed[name]}
            # A row that is not listed was either deleted, or made by a run that was killed before it could list it.
            elif index < last_listed or not _is_newer(self.path.parent / name, self.path):
                base[name] = row
        return base.values()


def _is_newer(path: Path, other: Path) -> bool:
    return path.exists() and path.stat().st_mtime_ns > other.stat().st_mtime_ns
