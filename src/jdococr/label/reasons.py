"""The reasons why a page is left out. A declined page is not an error, since most collections have some."""

REASONS = {
    "no_layer": "it is a picture with no text layer",
    "unmapped": "its fonts do not say which characters they draw",
    "hidden": "its text is only partly visible, or is an earlier OCR's layer",
    "wrong_shapes": "its glyphs do not look like the characters that they claim to be",
    "unlabelled": "it is mostly pictures or charts, in which there may be text",
    "order": "its reading order is not certain",
}


class Declined(Exception):
    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(REASONS[reason] + f" ({detail})" * bool(detail))
        self.reason = reason
