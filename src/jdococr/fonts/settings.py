"""The settings of `jdococr fonts`."""

from dataclasses import dataclass

from jdococr.runtime.outputs import JobConfig


@dataclass
class FontsConfig(JobConfig):
    # The fonts are saved in this folder. The default is the cache, where synth finds them by itself.
    out: str | None = None
    # Fetch only these families, separated by commas. The default is the paper's 49, and one of variant kana.
    only: str | None = None
    # The fonts are downloaded from this npm registry or mirror, and checked against pinned hashes.
    registry: str = "https://registry.npmjs.org"
