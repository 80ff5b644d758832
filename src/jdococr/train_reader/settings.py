"""The settings of `jdococr train_reader`."""

from dataclasses import dataclass, field

from jdococr.finder.settings import Schedule
from jdococr.runtime.checked import Checked, Natural, Share
from jdococr.runtime.outputs import JobConfig


@dataclass
class FaceSettings(Checked, section="faces"):
    # Each list has font files, with #N for a face of a collection. The fonts that `synth` uses are always added.
    # These faces have the old shapes of kanji. The first two also give their kana.
    old: list[str] = field(default_factory=list)
    mincho: list[str] = field(default_factory=list)
    gothic: list[str] = field(default_factory=list)
    latin: list[str] = field(default_factory=list)
    # These faces have variant kana (hentaigana).
    variant_kana: list[str] = field(default_factory=list)


@dataclass
class LanguageSettings(Checked, section="language"):
    # The language model is counted from these files or folders of texts. With none, it stays as it was.
    texts: list[str] = field(default_factory=list)
    # These files add a word a line. Only what comes before a comma counts, so MeCab's dictionaries will do.
    words: list[str] = field(default_factory=list)


@dataclass
class TrainReaderConfig(JobConfig):
    # Your page sets. They need only images and their text, because the reader finds where each character is.
    paths: list[str] = field(default_factory=list)
    # This share of the recogniser's lines comes from those pages. The rest are generated, so that it forgets little.
    own_share: Share = 0.5
    # The generated lines take their prose from these files or folders, as `synth` would, and from the pages' labels.
    texts: list[str] = field(default_factory=list)
    # Training starts from these weights: shipped, scratch, or the model/ folder of an earlier run.
    start: str = "shipped"
    faces: FaceSettings = field(default_factory=FaceSettings)
    language: LanguageSettings = field(default_factory=LanguageSettings)
    # The detector finds lines, and learns only from generated pages.
    detector: Schedule = field(default_factory=lambda: Schedule(steps=0))
    recogniser: Schedule = field(default_factory=lambda: Schedule(steps=400, batch=36, lr=3e-4))
    seed: Natural = 0
