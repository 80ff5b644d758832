"""`jdococr synth`: turns texts into a labelled page set."""

from pathlib import Path

from jdococr.errors import require_extra
from jdococr.synth.settings import SynthConfig


def synthesise(config: SynthConfig) -> Path:
    """Make the pages that are not there yet, list them all, and return the page set's folder."""
    for module in ("playwright", "augraphy", "uharfbuzz"):
        require_extra("synth", module, "jdococr synth")
    from jdococr.synth.job import SynthJob

    return SynthJob(config).run()
