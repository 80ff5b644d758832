"""The few mask operations that trimming needs. Written as NumPy slices, they are much faster than SciPy's filters."""

import numpy as np


def row_groups(values: np.ndarray, rows: int) -> np.ndarray:
    """Group the rows along a new second axis. The last row is repeated to fill the last group."""
    if missing := -len(values) % rows:
        values = np.concatenate([values, values[-1:].repeat(missing, axis=0)])
    return values.reshape(-1, rows, values.shape[1])


def any_per_strip(mask: np.ndarray, rows: int) -> np.ndarray:
    """Return, for each strip of `rows` rows, a mask of the columns in which anything is true."""
    return np.asarray(row_groups(mask, rows).any(axis=1))


def pool(values: np.ndarray, side: int, reducer: np.ufunc) -> np.ndarray:
    """Reduce each square with this side to one value."""
    for _ in range(2):
        values = np.ascontiguousarray(reducer.reduce(row_groups(values, side), axis=1, dtype=values.dtype).T)
    return values


def unpool(values: np.ndarray, side: int, shape: tuple[int, ...]) -> np.ndarray:
    """Repeat each value over its square, which reverses `pool`."""
    return values.repeat(side, axis=1).repeat(side, axis=0)[: shape[0], : shape[1]]


def dilate_x(values: np.ndarray, radius: int = 1) -> np.ndarray:
    """Return the maximum within `radius` to the left and right."""
    for _ in range(radius):
        narrow, values = values, values.copy(order="K")
        np.maximum(values[..., 1:], narrow[..., :-1], out=values[..., 1:])
        np.maximum(values[..., :-1], narrow[..., 1:], out=values[..., :-1])
    return values


def dilate(values: np.ndarray, radius: int = 1) -> np.ndarray:
    """Return the maximum within `radius` in every direction."""
    return dilate_x(dilate_x(values, radius).T, radius).T


def find_runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the starts and the ends of the runs of true values."""
    closed = np.concatenate([[False], mask, [False]])
    edges = np.flatnonzero(closed[1:] != closed[:-1])
    return edges[::2], edges[1::2]


def runs_to_mask(starts: np.ndarray, ends: np.ndarray, length: int) -> np.ndarray:
    """Reverse `find_runs`. The runs may overlap, and may extend outside the mask."""
    opened, closed = (np.bincount(edges.clip(0, length).astype(int), minlength=length + 1) for edges in (starts, ends))
    return np.asarray((opened - closed).cumsum()[:length] > 0)
