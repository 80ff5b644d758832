"""The page-set writer of `synth`, `label`, `degrade` and the demo: images beside a `metadata.jsonl`."""

from collections.abc import Iterable

from jdococr.runtime.corrections import OutputFiles
from jdococr.runtime.files import Row
from jdococr.runtime.listing import Listing

METADATA, IMAGES = "metadata.jsonl", "images"


class PageSetWriter(Listing):
    """Writes one split, or a whole set that has no splits. The user's corrections to labels and images stay."""

    def __init__(self, files: OutputFiles, split: str | None = None, history: Iterable[Row] = ()) -> None:
        super().__init__(files, f"{split}/{METADATA}" if split else METADATA, "file_name", history)


def image_name(stem: str, image_format: str = "png") -> str:
    """Return the `file_name` of a page's image."""
    return f"{IMAGES}/{stem}.{image_format.replace('jpeg', 'jpg')}"
