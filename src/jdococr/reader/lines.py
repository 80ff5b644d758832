"""The detector's map of a page becomes lines of text and printed rules."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

# The detector gives these numbers for each square cell. LINE is the logit that the middle of a line passes through the
# cell. The next four describe that line: is it vertical, is it white on black, the logarithm of its size, and how far
# off its middle is. The last two are the logits of a horizontal and of a vertical rule.
LINE, VERTICAL, REVERSED, SIZE, OFFSET, ROW_RULE, COLUMN_RULE = range(CHANNELS := 7)
CELL_PX = 4
# A size is given relative to this em. An offset is given in ems, times this scale.
UNIT_EM_PX, OFFSET_SCALE = 14, 4
# These lengths are in ems. Pieces of one line are joined across this gap, so that a character between them is read.
_MAX_GAP, _MIN_LENGTH, _MIN_RULE = 1.2, 0.7, 1.5
# A lone character has a weak mark on the map. The recogniser will tell it from dirt.
_MIN_LOGIT, _MIN_PEAK = -0.3, 0.2


@dataclass(frozen=True, eq=False)
class FoundLine:
    """A line, by points on its middle. `along` is y in a vertical line and x in a horizontal one, in page pixels."""

    vertical: bool
    reversed: bool
    along: np.ndarray
    across: np.ndarray
    ems: np.ndarray
    # This is the side of a cell in page pixels.
    cell_px: float

    @cached_property
    def em(self) -> float:
        return float(np.median(self.ems))

    @cached_property
    def start(self) -> float:
        return float(min(self.along.min() - self.cell_px / 2, self.along.mean() - _MIN_LENGTH / 2 * self.em))

    @cached_property
    def end(self) -> float:
        return float(max(self.along.max() + self.cell_px / 2, self.along.mean() + _MIN_LENGTH / 2 * self.em))

    @property
    def length(self) -> float:
        return self.end - self.start

    def middle(self, along: np.ndarray | float) -> np.ndarray:
        """Return where the line's middle is. A longer line may bend more, as it does near a book's gutter."""
        return np.asarray(np.polyval(self._curve, (np.clip(along, self.start, self.end) - self.start) / self.length))

    @cached_property
    def _curve(self) -> np.ndarray:
        powers = np.vander(
            (self.along - self.start) / self.length, 1 + sum(self.length / self.em > n for n in (3, 12, 24))
        )
        return np.linalg.lstsq(powers, self.across)[0]


def find_lines(cells: np.ndarray, scale: float) -> list[FoundLine]:
    """Return the lines of a map that was made from the page at this scale."""
    on_line, cell_px, lines = cells[LINE] > _MIN_LOGIT, CELL_PX / scale, []
    # Where type is set solid, a cell may take its row for a line, so its neighbours have a say in the direction.
    is_vertical = ndimage.uniform_filter(cells[VERTICAL] * on_line, 7) > 0
    for vertical in (False, True):
        view = cells.transpose(0, 2, 1) if vertical else cells
        labels, _ = ndimage.label((on_line & is_vertical).T if vertical else on_line & ~is_vertical)
        pieces = []
        for number, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
            ys, xs = np.nonzero(labels[rows, columns] == number)
            values = view[:, rows, columns][:, ys, xs]
            if values[LINE].max() > _MIN_PEAK:
                ems = np.exp(values[SIZE]) * UNIT_EM_PX / scale
                across = (ys + rows.start + 0.5) * cell_px + values[OFFSET] * ems / OFFSET_SCALE
                along = (xs + columns.start + 0.5) * cell_px
                pieces += _parted(FoundLine(vertical, values[REVERSED].mean() > 0, along, across, ems, cell_px))
        lines += _joined(pieces)
    return lines


def _parted(line: FoundLine) -> list[FoundLine]:
    """Part lines that touch on the map. Their cells still point at different middles."""
    residuals = line.across - line.middle(line.along)
    if residuals.std() < 0.2 * line.em:
        return [line]
    # Each group has its middle so far, and its points.
    groups: list[list] = []
    for column in np.unique(line.along):
        indices = np.flatnonzero(line.along == column)
        indices = indices[np.argsort(line.across[indices])]
        for part in np.split(indices, np.flatnonzero(np.diff(line.across[indices]) > 0.3 * line.em) + 1):
            middle = line.across[part].mean()
            group = next((group for group in groups if abs(group[0] - middle) < 0.3 * line.em), None)
            if group is None:
                groups.append([middle, part])
            else:
                group[:] = 0.7 * group[0] + 0.3 * middle, np.r_[group[1], part]
    kept = (part for _, part in groups if len(part) * line.cell_px**2 > 0.25 * line.em**2)
    return [replace(line, along=line.along[part], across=line.across[part], ems=line.ems[part]) for part in kept]


def _joined(pieces: list[FoundLine]) -> list[FoundLine]:
    lines: list[FoundLine] = []
    # Each row has a line's end, its middle there, and its em.
    tails = np.zeros((len(pieces), 3))
    for piece in sorted(pieces, key=lambda piece: piece.start):
        ends, middles, ems = tails[: len(lines)].T
        is_next = (piece.start - ends < _MAX_GAP * ems) & (abs(middles - piece.middle(piece.start)) < 0.25 * ems)
        is_next &= abs(np.log(piece.em / ems)) < 0.2
        number = next((n for n in np.flatnonzero(is_next) if lines[n].reversed == piece.reversed), len(lines))
        if number < len(lines):
            points = {name: np.r_[getattr(lines[number], name), getattr(piece, name)] for name in _POINTS}
            lines[number] = piece = replace(piece, **points)
        else:
            lines.append(piece)
        tails[number] = piece.end, piece.middle(piece.end), piece.em
    return lines


_POINTS = ("along", "across", "ems")


def find_rules(cells: np.ndarray, scale: float) -> list[np.ndarray]:
    """Return the two ends of each printed rule, as x and y in page pixels."""
    rules = []
    for vertical, view in ((False, cells[ROW_RULE]), (True, cells[COLUMN_RULE].T)):
        # A rule that runs between two rows of cells has half of its probability in each. Breaks are closed.
        on_rule = ndimage.maximum_filter1d(view > -0.8, 3, axis=1)
        labels, _ = ndimage.label(on_rule, np.ones((3, 3)))
        for number, (rows, columns) in enumerate(ndimage.find_objects(labels), 1):
            if (columns.stop - columns.start - 2) * CELL_PX >= _MIN_RULE * UNIT_EM_PX:
                ys, xs = np.nonzero(labels[rows, columns] == number)
                along = np.array([0, xs.max()])
                ends = np.stack([along + columns.start, np.polyval(np.polyfit(xs, ys, 1), along) + rows.start], 1)
                rules.append(((ends[:, ::-1] if vertical else ends) + 0.5) * CELL_PX / scale)
    return rules


def body_em(lines: list[FoundLine]) -> float:
    """Return the median size of the page's characters."""
    lines = sorted(lines, key=lambda line: line.em)
    counts = np.cumsum([line.length / line.em for line in lines])
    return lines[int(np.searchsorted(counts, counts[-1] / 2))].em


def skew_of(lines: list[FoundLine]) -> float:
    """Return the angle in radians by which the page is turned clockwise."""
    angles = [
        np.arctan((line.middle(line.end) - line.middle(line.start)) / line.length) * (-1 if line.vertical else 1)
        for line in sorted(lines, key=lambda line: -line.length / line.em)[:40]
        if line.length > 6 * line.em
    ]
    return float(np.median(angles)) if angles else 0.0
