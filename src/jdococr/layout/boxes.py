"""Rectangles, and the geometry of many of them."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np


class Box(NamedTuple):
    """A rectangle. The origin is the page's top left corner, and y grows downwards."""

    x0: float
    y0: float
    x1: float
    y1: float

    @classmethod
    def around(cls, boxes: Iterable["Box"]) -> "Box":
        x0, y0, x1, y1 = zip(*boxes, strict=True)
        return cls(min(x0), min(y0), max(x1), max(y1))

    @property
    def width(self) -> float:
        return self.x1 - self.x0

    @property
    def height(self) -> float:
        return self.y1 - self.y0

    @property
    def area(self) -> float:
        return self.width * self.height

    @property
    def centre(self) -> tuple[float, float]:
        return (self.x0 + self.x1) / 2, (self.y0 + self.y1) / 2

    @property
    def is_valid(self) -> bool:
        return self.x0 <= self.x1 and self.y0 <= self.y1

    def flipped(self) -> "Box":
        """Return the box after half a turn around the origin."""
        return Box(-self.x1, -self.y1, -self.x0, -self.y0)

    def intersection(self, other: "Box") -> "Box":
        """Return the part that both boxes have. It is not valid if there is none."""
        return Box(max(self.x0, other.x0), max(self.y0, other.y0), min(self.x1, other.x1), min(self.y1, other.y1))

    def turned(self, vertical: bool) -> "Box":
        """Return the box's span: the box in coordinates where lines run along x and follow each other along y."""
        return Box(self.y0, -self.x1, self.y1, -self.x0) if vertical else self

    def expanded(self, by: float) -> "Box":
        return Box(self.x0 - by, self.y0 - by, self.x1 + by, self.y1 + by)

    def contains(self, x: float, y: float) -> bool:
        return self.x0 <= x <= self.x1 and self.y0 <= y <= self.y1

    def overlap(self, other: "Box") -> tuple[float, float]:
        """Return how far the two boxes overlap along x and along y. A negative value is a gap."""
        return min(self.x1, other.x1) - max(self.x0, other.x0), min(self.y1, other.y1) - max(self.y0, other.y0)

    def share_in(self, other: "Box") -> float:
        """Return the share of this box's area that lies inside the other box."""
        width, height = self.overlap(other)
        return max(0, width) * max(0, height) / (self.area or 1)


def box_array(boxes: Iterable[Box]) -> np.ndarray:
    """Return one row for each box. NumPy would take five times as long to find that shape by itself."""
    return np.fromiter(chain.from_iterable(boxes), float).reshape(-1, 4)


def centres_of(boxes: np.ndarray) -> np.ndarray:
    return np.asarray((boxes[:, :2] + boxes[:, 2:]) / 2)


def indices_in(points: np.ndarray, box: Box) -> np.ndarray:
    """Return the indices of the points that lie in the box."""
    return np.flatnonzero(((points >= box[:2]) & (points <= box[2:])).all(1))


def cluster(boxes: Sequence[Box], max_gap: float) -> list[list[int]]:
    """Return clusters of indices. A box joins a cluster if it is within `max_gap` of the cluster's bounding box."""
    bounds, clusters = np.empty((0, 4)), list[list[int]]()
    for index in sorted(range(len(boxes)), key=lambda index: -boxes[index].width - boxes[index].height):
        box, members = np.array(boxes[index]), [index]
        while (near := ((bounds[:, :2] <= box[2:] + max_gap) & (bounds[:, 2:] >= box[:2] - max_gap)).all(1)).any():
            joined = np.vstack([box, bounds[near]])
            box, bounds = np.concatenate([joined[:, :2].min(0), joined[:, 2:].max(0)]), bounds[~near]
            for other in np.flatnonzero(near)[::-1]:
                clusters[other] += members
                members = clusters.pop(other)
        bounds = np.vstack([bounds, box])
        clusters.append(members)
    return clusters


def find_gaps(intervals: Iterable[tuple[float, float]], min_width: float) -> list[tuple[float, float]]:
    """Return the start and end of each gap between the intervals that is at least `min_width` wide."""
    gaps, max_end = [], None
    for start, end in sorted(intervals):
        if max_end is not None and start - max_end >= min_width:
            gaps.append((max_end, start))
        max_end = end if max_end is None else max(max_end, end)
    return gaps
