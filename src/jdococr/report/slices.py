"""Slicing a benchmark's pages by length, and by each column of their metadata."""

import numpy as np

from jdococr.runtime.files import Row

_MAX_SLICES = 12
_NAMES = {"is_vertical": "direction", "num_columns": "columns", "noise_type": "noise"}
_VALUES: dict[str, dict[object, str]] = {
    "is_vertical": {True: "vertical", False: "horizontal"},
    "noise_type": dict(enumerate(("clean", "scan", "Augraphy", "copied"))),
}


def slices_of(pages: list[Row]) -> dict[str, dict[str, list[int]]]:
    """For each column, map the name of each slice to the indices of its pages."""
    keys = dict.fromkeys([*_NAMES, *(key for page in pages for key in page["facts"])])
    columns = {key: [page["facts"].get(key) for page in pages] for key in keys}
    sliced = {_NAMES.get(key, key): _slice(values, _VALUES.get(key, {})) for key, values in columns.items()}
    sliced["length in characters"] = _quartiles([page["length"] for page in pages])
    return {name: slices for name, slices in sliced.items() if len(slices) > 1}


def _slice(values: list[object], names: dict[object, str]) -> dict[str, list[int]]:
    """Group pages by value. If there are too many values, use quartiles for numbers, or else the commonest values."""
    slices: dict[str, list[int]] = {}
    for index, value in enumerate(values):
        slices.setdefault("not given" if value is None else names.get(value, str(value)), []).append(index)
    if len(slices) <= _MAX_SLICES:
        return dict(sorted(slices.items(), key=lambda item: item[0].rjust(20) if item[0].isdecimal() else item[0]))
    if all(isinstance(value, int | float) for value in values):
        return _quartiles(values)
    if len(slices) == len(values):
        return {}
    ranked = sorted(slices.items(), key=lambda item: -len(item[1]))
    others = [index for _, indices in ranked[_MAX_SLICES - 1 :] for index in indices]
    return dict(ranked[: _MAX_SLICES - 1]) | {"all others": others}


def _quartiles(numbers: object) -> dict[str, list[int]]:
    values = np.asarray(numbers)
    quartile = np.searchsorted(np.quantile(values, [0.25, 0.5, 0.75]), values)
    slices = (np.flatnonzero(quartile == number) for number in np.unique(quartile))
    return {f"{values[indices].min():,g} to {values[indices].max():,g}": indices.tolist() for indices in slices}
