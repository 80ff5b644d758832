"""The few operations on masks that trimming needs. As NumPy slices they are much faster than SciPy's filters."""

import numpy as np


def pieces(values: np.ndarray, rows: int) -> np.ndarray:
    """The rows in groups of so many, along a new second axis. The last row is repeated to fill the last group."""
    if missing := -len(values) % rows:
        values = np.concatenate([values, values[-1:].repeat(missing, axis=0)])
    return values.reshape(-1, rows, values.shape[1])


def in_strips(mask: np.ndarray, rows: int) -> np.ndarray:
    """For each group of so many rows, the columns in which anything is true."""
    return np.asarray(pieces(mask, rows).any(axis=1))


def pooled(values: np.ndarray, side: int, join: np.ufunc) -> np.ndarray:
    """One value for each square."""
    for _ in range(2):
        values = np.ascontiguousarray(join.reduce(pieces(values, side), axis=1, dtype=values.dtype).T)
    return values


def stretched(values: np.ndarray, side: int, shape: tuple[int, ...]) -> np.ndarray:
    """The reverse of `pooled`."""
    return values.repeat(side, axis=1).repeat(side, axis=0)[: shape[0], : shape[1]]


def widened(values: np.ndarray, reach: int = 1) -> np.ndarray:
    """The greatest value within reach to the left and right."""
    for _ in range(reach):
        narrow, values = values, values.copy(order="K")
        np.maximum(values[..., 1:], narrow[..., :-1], out=values[..., 1:])
        np.maximum(values[..., :-1], narrow[..., 1:], out=values[..., :-1])
    return values


def grown(values: np.ndarray, reach: int = 1) -> np.ndarray:
    """The greatest value within reach in any direction."""
    return widened(widened(values, reach).T, reach).T


def runs(mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of true values starts, and where it ends."""
    closed = np.concatenate([[False], mask, [False]])
    edges = np.flatnonzero(closed[1:] != closed[:-1])
    return edges[::2], edges[1::2]


def covered(starts: np.ndarray, ends: np.ndarray, length: int) -> np.ndarray:
    """The reverse of `runs`. The runs may overlap, and may reach outside."""
    opened, closed = (np.bincount(edges.clip(0, length).astype(int), minlength=length + 1) for edges in (starts, ends))
    return np.asarray((opened - closed).cumsum()[:length] > 0)
