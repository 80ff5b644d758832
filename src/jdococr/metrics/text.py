"""Preparing text for scoring: normalising it, and removing a loop at its end."""

import unicodedata

import numpy as np

from jdococr.pages.transcription import radicals_to_kanji, without_tags

MIN_COPIES = 10


def normalise(text: str) -> str:
    return "".join(unicodedata.normalize("NFKC", radicals_to_kanji(text)).split())


def normalise_reference(text: str) -> str:
    return normalise(without_tags(text))


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)


def remove_repetition(text: str) -> str:
    """If the text ends with ten or more copies of a string, keep only the first copy.

    A final U+FFFD is a character that the token limit cut in two, so it is removed with the copies.
    """
    whole = text.rstrip("\ufffd")
    run, period = trailing_repetition(whole, MIN_COPIES)
    return text[: len(whole) - run + period] if run else text


def trailing_repetition(text: str, min_copies: int) -> tuple[int, int]:
    """Return the length and period of the repetition that ends the text, or zeros. This takes linear time.

    The longest run wins, then the shortest period. A last copy that is cut short counts as part of the run.
    """
    backwards = text[::-1]
    size = len(backwards)
    run, run_period = 0, 0
    # This is the Z algorithm. matched[p] is how far the text agrees with itself shifted by p, counted from its end.
    matched = [0] * (size // min_copies + 1)
    box_start = box_end = 0
    for period in range(1, len(matched)):
        length = min(matched[period - box_start], box_end - period) if period < box_end else 0
        while period + length < size and backwards[length] == backwards[period + length]:
            length += 1
        matched[period] = length
        if period + length > box_end:
            box_start, box_end = period, period + length
        if period + length >= min_copies * period and period + length > run:
            run, run_period = period + length, period
    return run, run_period
