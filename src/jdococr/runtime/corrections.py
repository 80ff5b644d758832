"""Output files that the user may correct. A corrected file is never overwritten or deleted."""

import zlib
from collections.abc import Iterable
from pathlib import Path

from jdococr.errors import and_more
from jdococr.runtime.files import FORMAT, atomic_file, file_checksum
from jdococr.runtime.resume import ResumeLog

# Where our new version of a file goes while the user's corrected one stays in place.
NEW_VERSIONS = ".new"


class OutputFiles:
    """Writes files under a folder, and keeps a checksum of each, by which it can tell that one was corrected."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._log = ResumeLog(folder / ".written.jsonl", "file")
        # No checksum was ever recorded here: the folder is new, or release 0.1.0 wrote it.
        self.is_untracked = not self._log

    def __contains__(self, name: str) -> bool:
        return name in self._log

    def is_corrected(self, name: str) -> bool:
        """Return whether the file exists and holds something that we did not write."""
        path = self.folder / name
        return path.exists() and file_checksum(path) not in self._checksums(name)

    def is_latest(self, name: str, data: bytes) -> bool:
        """Return whether `data` is what we last made for this file."""
        return zlib.crc32(data) in self._checksums(name)[:1]

    def adopt(self, name: str, data: bytes | None = None) -> None:
        """Record that we wrote a file that has no checksum yet, with `data`, or else with what it holds now."""
        if name not in self._log and (path := self.folder / name).exists():
            self._record(name, file_checksum(path) if data is None else zlib.crc32(data))

    def write(self, name: str, chunks: Iterable[bytes], *, sync: bool = True) -> None:
        """Write the file atomically. If the user has corrected it, a version that is new goes into `.new/`."""
        path, new_version = self.folder / name, self.folder / NEW_VERSIONS / name
        corrected, checksum = self.is_corrected(name), 0
        already_seen = [] if new_version.exists() else self._checksums(name)[:1]
        with atomic_file(new_version if corrected else path, sync=sync) as file:
            for chunk in chunks:
                file.write(chunk)
                checksum = zlib.crc32(chunk, checksum)
            self._record(name, checksum)
        if not corrected or checksum in (*already_seen, file_checksum(path)):
            new_version.unlink(missing_ok=True)

    def remove(self, name: str) -> bool:
        """Delete the file unless the user has corrected it. Return whether it is gone."""
        if self.is_corrected(name):
            return False
        (self.folder / name).unlink(missing_ok=True)
        return True

    def notes(self) -> list[str]:
        """Return the summary's line about corrected files that have a newer version."""
        root = self.folder / NEW_VERSIONS
        names = sorted(str(path.relative_to(root)) for path in root.rglob("*") if path.is_file())
        note = f"These files may hold your corrections, so they were not replaced: {and_more(names)}. "
        return [f"{note}Their new versions are in {root}; move or delete each one."] if names else []

    def _checksums(self, name: str) -> list[int]:
        return self._log[name]["checksums"] if name in self._log else []

    def _record(self, name: str, checksum: int) -> None:
        # The previous checksum stays valid, because a kill may come before the new file is in place.
        if (known := self._checksums(name)[:1]) != [checksum]:
            self._log.add({"format": FORMAT, "file": name, "checksums": [checksum, *known]})
