"""Ways to divide a benchmark's pages: by length, and by any column of its metadata."""

import numpy as np

from jdococr.runtime.files import Row

_MOST_VALUES = 12
_NAMES = {"is_vertical": "direction", "num_columns": "columns", "noise_type": "noise"}
_VALUES: dict[str, dict[object, str]] = {
    "is_vertical": {True: "vertical", False: "horizontal"},
    "noise_type": dict(enumerate(("clean", "scan", "Augraphy", "copied"))),
}


def slices_of(pages: list[Row]) -> dict[str, dict[str, list[int]]]:
    """For each way, the places of each part's pages."""
    keys = dict.fromkeys([*_NAMES, *(key for page in pages for key in page["facts"])])
    columns = {key: [page["facts"].get(key) for page in pages] for key in keys}
    ways = {_NAMES.get(key, key): _parts(values, _VALUES.get(key, {})) for key, values in columns.items()}
    ways["length in characters"] = _quarters([page["length"] for page in pages])
    return {name: parts for name, parts in ways.items() if len(parts) > 1}


def _parts(values: list[object], names: dict[object, str]) -> dict[str, list[int]]:
    """Many numbers go in quarters. Of many words, the commonest stand alone, unless no two pages share one."""
    parts: dict[str, list[int]] = {}
    for place, value in enumerate(values):
        parts.setdefault("not given" if value is None else names.get(value, str(value)), []).append(place)
    if len(parts) <= _MOST_VALUES:
        return dict(sorted(parts.items(), key=lambda part: part[0].rjust(20) if part[0].isdecimal() else part[0]))
    if all(isinstance(value, int | float) for value in values):
        return _quarters(values)
    if len(parts) == len(values):
        return {}
    ranked = sorted(parts.items(), key=lambda part: -len(part[1]))
    return dict(ranked[: _MOST_VALUES - 1]) | {
        "all others": [place for _, places in ranked[_MOST_VALUES - 1 :] for place in places]
    }


def _quarters(numbers: object) -> dict[str, list[int]]:
    values = np.asarray(numbers)
    quarter = np.searchsorted(np.quantile(values, [0.25, 0.5, 0.75]), values)
    parts = (np.flatnonzero(quarter == index) for index in np.unique(quarter))
    return {f"{values[places].min():,g} to {values[places].max():,g}": places.tolist() for places in parts}
