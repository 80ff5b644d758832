"""A job's output folder: its default name, and the guard that keeps two jobs from mixing in it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import yaml
from filelock import FileLock, Timeout

from jdococr.errors import UserError, and_more
from jdococr.runtime.checked import Checked
from jdococr.runtime.files import FORMAT, Row, digest, require_format, write_text

CONFIG = "config.yaml"
# What each verb writes that another could take for the user's own scans, texts or labels.
_GENERATED = {
    "synth": ("images", "train", "validation", "test", "metadata.jsonl", "boxes.jsonl", "excluded.txt", "parquet"),
    "label": ("images", "metadata.jsonl", "declined.jsonl"),
    "degrade": ("test",),
    "train": ("model", "checkpoints", "wandb"),
    "finder": ("model", "books"),
    "train_reader": ("model",),
    **dict.fromkeys(("eval", "score"), ("scores.json", "references.json", "page_scores.jsonl", "pairs.jsonl")),
    "figures": ("crops", "figures.jsonl", "figures.parquet"),
    "report": ("pages", "leaderboard.md", "leaderboard.json"),
    "check": ("smallest.png", "median.png"),
}


@dataclass
class JobConfig(Checked):
    """The settings that every verb takes."""

    # The output folder. None is a readable name under runs/ that ends in a hash of the settings.
    out: str | None = None
    # The command line sets this to the swept values of a `-m` job, which then gets its own folder under `out`.
    sweep: str | None = None

    @property
    def names_its_own_folder(self) -> bool:
        return not self.out or self.sweep is not None


@dataclass(frozen=True)
class JobRecord:
    """A job's verb and settings, as `config.yaml` stores them."""

    verb: str
    name: str
    settings: Row
    # These keys, or whole sections, may differ when a job resumes. They change how the work is done but not its result.
    free: tuple[str, ...] = ()

    @property
    def variant(self) -> str:
        """Return a name that is shared by jobs that differ only in their seed."""
        return f"{self.name}-{digest(self._fixed_settings(self.settings | {'seed': None}))[:6]}"

    def for_inputs(self, job: JobConfig, paths: Sequence[str]) -> "JobRecord":
        """Add the input paths, so that they decide a default folder's name. A named folder accepts any inputs."""
        if not job.names_its_own_folder:
            return self
        return replace(
            self, settings=self.settings | {"paths": sorted(str(Path(p).expanduser().resolve()) for p in paths)}
        )

    def folder(self, job: JobConfig) -> Path:
        if not job.names_its_own_folder:
            return Path(str(job.out)).expanduser()
        # Release 0.1.0 named a server's folders without the server's identity. They stay in use for one server.
        older = replace(self, free=(*self.free, "engine.server", "engine.root", "engine.revision")).default_folder(job)
        if older != (folder := self.default_folder(job)) and (earlier := read_record(older)):
            return folder if self._changes(earlier) else older
        return folder

    def default_folder(self, job: JobConfig) -> Path:
        name = re.sub(r"[^\w.+-]+", "-", f"{self.name}-{job.sweep or ''}")[:70].strip("-.")
        identity = digest([self.verb, self._fixed_settings(self.settings), job.sweep])
        return Path(job.out or "runs").expanduser() / f"{name}-{identity[:8]}"

    @contextmanager
    def resume(self, folder: Path, products: tuple[str, ...]) -> Iterator[None]:
        """Lock `folder` for this job, unless it has another job's work. `products` are the names the job writes."""
        with hold(folder):
            earlier = self.earlier(folder, products)
            has_work = any((folder / product).exists() for product in products)
            if earlier and has_work and (changes := self._changes(earlier)):
                raise UserError(f"{folder} was started with other settings ({and_more(changes)}); choose another out=")
            self.save(folder)
            yield

    def earlier(self, folder: Path, products: tuple[str, ...]) -> Row | None:
        """Return the record that this verb left in `folder`. Raise if we would overwrite anyone else's files."""
        earlier = read_record(folder)
        if earlier is None:
            for product in products:
                if (folder / product).exists():
                    raise UserError(f"{folder / product} is not from jdococr {self.verb}; choose another out=")
        elif earlier["verb"] != self.verb:
            raise UserError(f"{folder} holds the output of jdococr {earlier['verb']}; choose another out=")
        return earlier

    def save(self, folder: Path) -> None:
        record = {"format": FORMAT, "verb": self.verb, **self.settings}
        write_text(folder / CONFIG, yaml.safe_dump(record, allow_unicode=True, sort_keys=False))

    def _changes(self, earlier: Row) -> list[str]:
        before, now = self._fixed_settings(earlier), self._fixed_settings(self.settings)
        return [f"{key} was {before[key]}, now {now[key]}" for key in now if key in before and before[key] != now[key]]

    def _fixed_settings(self, settings: Row) -> Row:
        free = tuple(f"{key}." for key in self.free)
        return {key: value for key, value in _flatten(settings) if not f"{key}.".startswith(free)}


def read_record(folder: Path) -> Row | None:
    path = folder / CONFIG
    if not path.exists():
        return None
    try:
        return require_format(path, yaml.safe_load(path.read_bytes()))
    except yaml.YAMLError:
        raise UserError(f"{path}: this is not valid YAML; repair it or choose another folder") from None


def generated_names(folder: Path) -> tuple[str, ...]:
    """If `folder` is the output of one of our jobs, return the names in it that are never the user's inputs."""
    try:
        return _GENERATED.get((read_record(folder) or {}).get("verb", ""), ())
    except (UserError, OSError):  # Many other programs also write a config.yaml.
        return ()


@contextmanager
def hold(folder: Path) -> Iterator[None]:
    """Make `folder` and keep other jobs out of it. The lock ends with the process, however that ends."""
    if folder.is_file():
        raise UserError(f"{folder} is a file; give out= a folder")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise UserError(f"another job is writing to {folder}; wait for it or choose another out=") from None
    with lock:
        yield


def _flatten(settings: Row, prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
