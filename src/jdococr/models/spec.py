"""Resolving `model=` into a `ModelSpec`. Keys that the user gives win over an export's, and those over the family's."""

import json
import math
import re
import zlib
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import yaml

from jdococr.errors import UserError, require_choice
from jdococr.models import hub
from jdococr.models.settings import PROMPT, RESOLUTION_KEYS, FamilyDefaults, ModelSettings
from jdococr.pages.sets import is_hub_id
from jdococr.runtime.bundled import CONF
from jdococr.runtime.files import Row, digest, read_json, write_json

DEFAULT_FAMILY = "qwen3vl"
# Models with no family of their own get one of these: OTHER if they take images, and TEXT if they do not.
OTHER, TEXT = UNLISTED = "other", "text"
EXPORT_FILE = "jdococr.json"
_SAMPLES_PER_FILE, _SAMPLE_BYTES = 256, 4096


@dataclass(frozen=True)
class ModelSpec:
    family: str
    # This is a hub id or a folder. It is None for a tiny model, whose weights come from the seed.
    path: str | None
    revision: str | None
    size: str
    prompt: str
    resolution: dict[str, int]
    repetition_penalty: float
    attention: str = "sdpa"
    # This is known beforehand only for a family's default model.
    parameters: int | None = None
    # These weights were trained on these page sets, in order.
    trained_on: list[str] = field(default_factory=list)
    # Training started from this model.
    origin: str | None = None
    # This describes the job that made an export, so that its evaluations are grouped with those of its other seeds.
    training: Row | None = None
    trim: bool = False

    @property
    def is_local(self) -> bool:
        return self.path is not None and not is_hub_id(self.path)

    @property
    def base_name(self) -> str:
        """The name of the untuned model."""
        return self.origin or (Path(self.path).name if self.path else f"{self.family}-tiny")

    @property
    def short_name(self) -> str:
        name = self.base_name if self.family in UNLISTED else self.family
        return "-".join([name, *(["tiny"] if self.size == "tiny" else []), *self.trained_on[-1:]])

    def description(self) -> Row:
        """Describe the model for a leaderboard."""
        return {"model": self.base_name, "trained_on": self.trained_on, "training": self.training}

    def record(self) -> Row:
        """Return the record for `config.yaml`. Its `path_contents` changes when the same folder is trained again."""
        left_out = ("parameters", "resolution", "training", "trim")
        record = {key: value for key, value in asdict(self).items() if key not in left_out}
        contents = _sample_folder(Path(str(self.path))) if self.is_local else self.path
        return with_trim({**record, **self.resolution, "path_contents": contents}, "path_contents", self.trim)

    def save(self, folder: Path, trained_on: str, training: Row | None = None) -> None:
        """Write into an export the settings that a later `model.path=` needs to read pages as in training."""
        kept = {key: getattr(self, key) for key in ("family", "size", "prompt", "resolution", "trim")}
        history = {"origin": self.base_name, "trained_on": [*self.trained_on, trained_on], "training": training}
        write_json(folder / EXPORT_FILE, kept | history)


def with_trim(record: Row, key: str, trim: bool) -> Row:
    """Add `trim` to a record only if it is on, so that an untrimmed job's folder has the same name in every release.

    A resumed job is compared only by the keys that both records have, so trimming also shows in `key`.
    """
    return record | {"trim": True, key: f"{record[key]} with model.trim=true"} if trim else record


def family_names() -> list[str]:
    return sorted(file.stem for file in (CONF / "model").glob("*.yaml"))


def family_defaults(family: str) -> FamilyDefaults:
    if family in UNLISTED:
        return FamilyDefaults()
    require_choice("model.family", family, family_names())
    return FamilyDefaults(**yaml.safe_load((CONF / "model" / f"{family}.yaml").read_bytes())["stock"])


def resolve(settings: ModelSettings) -> ModelSpec:
    """Decide everything from small files, so that a wrong choice fails before any large download."""
    family = settings.family or (None if settings.path else DEFAULT_FAMILY)
    stock = (settings.stock or family_defaults(family)) if family else None
    path, revision = settings.path, settings.revision
    export: Row = {}
    if path and (stock is None or path != stock.path):
        path = path if is_hub_id(path) else str(_model_folder(path))
        found, export = _identify(path, revision, family)
        if stock is None or family is None:
            family, stock = found, family_defaults(found)
        elif found != family:
            choice = "" if found in UNLISTED else f"use model={found} or "
            kind = "another kind of" if found == OTHER else f"a {found}"
            raise UserError(f"{path} is {kind} model, not {family}; {choice}leave model= out")
    assert family is not None and stock is not None

    size = export.get("size", "full") if path else settings.size
    if settings.size == "tiny" and size != "tiny":
        raise UserError(f"model.size=tiny makes random weights and would ignore {path}; leave one of the two out")
    spec = ModelSpec(
        family=family,
        path=path or (stock.path if size == "full" else None),
        revision=revision,
        size=size,
        prompt=export.get("prompt", PROMPT) if settings.prompt is None else settings.prompt,
        resolution=stock.resolution | export.get("resolution", {}) | _given_resolution(settings, family, stock),
        repetition_penalty=stock.repetition_penalty,
        attention=settings.attention,
        trained_on=export.get("trained_on", []),
        origin=export.get("origin"),
        training=export.get("training"),
        trim=export.get("trim", False) if settings.trim is None else settings.trim,
    )
    if spec.training and spec.trim != export.get("trim", False):  # a leaderboard must not take it for another seed
        variant = f"{spec.training['variant']}-{'trimmed' if spec.trim else 'untrimmed'}"
        spec = replace(spec, training=spec.training | {"variant": variant})
    if spec.trim and family == TEXT:
        raise UserError(f"{path} takes no images, so there is nothing to trim; leave model.trim out")
    if spec.resolution.get("min_pixels", 0) > spec.resolution.get("max_pixels", math.inf):
        raise UserError("model.max_pixels is below model.min_pixels; raise the one or lower the other")
    if spec.path == stock.path:
        spec = replace(spec, revision=revision or stock.revision, parameters=stock.parameters)
        hub.require_access(stock.path, spec.revision)
    return spec


def _given_resolution(settings: ModelSettings, family: str, stock: FamilyDefaults) -> dict[str, int]:
    given = {key: value for key in RESOLUTION_KEYS if (value := getattr(settings, key)) is not None}
    keys = ("min_pixels", "max_pixels") if family in UNLISTED else tuple(stock.resolution)
    for key in given.keys() - keys:
        valid = " or ".join(f"model.{name}" for name in keys)
        raise UserError(f"model.{key} means nothing to {'this model' if family == OTHER else family}; use {valid}")
    return given


def _model_folder(path: str) -> Path:
    folder = Path(path).expanduser()
    if not folder.is_dir():
        raise UserError(f"{path}: there is no such model folder; check model.path")
    if not (folder / "config.json").is_file():
        inner = folder / "model"
        fix = f"did you mean model.path={inner}?" if inner.is_dir() else "give the folder of a Hugging Face model"
        raise UserError(f"{path} has no config.json; {fix}")
    return folder.resolve()


def _identify(path: str, revision: str | None, given_family: str | None) -> tuple[str, Row]:
    """Return the family that the model's config belongs to, and our export settings if it has any."""
    if is_hub_id(path):
        config_file, export_file = hub.fetch(path, revision, "config.json"), hub.fetch(path, revision, EXPORT_FILE)
    else:
        config_file, export_file = Path(path, "config.json"), Path(path, EXPORT_FILE)
    if config_file is None:
        raise UserError(f"{path} has no config.json on the hub; give a model in transformers' format")
    try:
        config = json.loads(config_file.read_bytes())
    except ValueError:
        raise UserError(f"{config_file}: this is not valid JSON; copy the model again") from None
    export = read_json(export_file) if export_file and export_file.exists() else {}
    stocks = {name: family_defaults(name) for name in family_names()}
    matches = [name for name, stock in stocks.items() if stock.model_type == config.get("model_type")]
    if not matches:
        return OTHER if re.search("vision|visual|image", " ".join(config)) else TEXT, export
    text_type = config.get("text_config", {}).get("model_type")
    return max(matches, key=lambda name: (stocks[name].text_model_type == text_type, name == given_family)), export


def _sample_folder(folder: Path) -> str:
    """Fingerprint evenly spread samples of each weights file, because hashing all 17 GB would take a minute."""
    sums = []
    for file in sorted(folder.glob("*.safetensors")):
        size, checksum = file.stat().st_size, 0
        with file.open("rb") as weights:
            for offset in range(0, size, max(_SAMPLE_BYTES, size // _SAMPLES_PER_FILE)):
                weights.seek(offset)
                checksum = zlib.crc32(weights.read(_SAMPLE_BYTES), checksum)
        sums.append([file.name, size, checksum])
    return digest(sums)[:16]
