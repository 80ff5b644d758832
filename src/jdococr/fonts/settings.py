"""What `jdococr fonts` takes."""

from dataclasses import dataclass

from jdococr.runtime.outputs import JobConfig


@dataclass
class FontsConfig(JobConfig):
    # The output folder. None is the cache, where synth looks by itself.
    out: str | None = None
    # Fetch only these families, separated by commas. None is all 49.
    only: str | None = None
    # An npm registry or a mirror of it. The fonts are published there, and their hashes are pinned here.
    registry: str = "https://registry.npmjs.org"
