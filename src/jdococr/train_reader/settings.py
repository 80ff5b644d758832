"""The settings of `jdococr train_reader`."""

from dataclasses import dataclass, field

from jdococr.runtime.checked import Checked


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
