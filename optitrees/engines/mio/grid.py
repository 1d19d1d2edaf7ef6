"""The family of planes that a model searches, and the way between it and the user's units."""

import math
from typing import NamedTuple

import numpy as np
from scipy.optimize import linprog

from optitrees.engines.mio.candidates import Candidates
from optitrees.model.arrays import Bools, Floats
from optitrees.model.splits import PlaneSplit

#: The least distance between the scores of a left row and a right row, with each column scaled to
#: a range of 1 and coefficients of 1-norm at most 1.
MARGIN = 1e-3
#: In CP-SAT a coefficient is a whole number of so many parts.
STEPS = 1000


class Plane(NamedTuple):
    """In the units of a `Grid`, over all the columns of its candidates."""

    terms: Bools
    coefficients: Floats
    offset: float
    missing_left: bool


def plane_columns(candidates: Candidates) -> Bools:
    return np.asarray(~candidates.data.is_categorical[candidates.features])


class Grid:
    """A point goes left if ``x @ a <= b - clearance``, and right if ``x @ a >= b + clearance``."""

    def __init__(self, candidates: Candidates, whole: bool) -> None:
        self._candidates, self._whole = candidates, whole
        self.columns = plane_columns(candidates)
        values = np.column_stack([candidates.values(j) for j in candidates.features])
        low, high = np.nanmin(values, axis=0) / 2, np.nanmax(values, axis=0) / 2
        self._centre, self._radius = high + low, np.where(high > low, high - low, 1.0)
        #: The greatest 1-norm of a, and the range of a column of x.
        self.norm, self._span = (STEPS, round(10 / MARGIN)) if whole else (1, 1)
        self.missing = np.isnan(values) & self.columns
        scaled = np.nan_to_num((values - self._centre) / self._radius / 2) * self.columns
        self.x = self._rounded(scaled * self._span)
        # Rounding x moves a score by up to half the norm. To allow for that keeps every plane of
        # the stated margin in the model; what is left of the clearance still exceeds it.
        half = MARGIN / 2 * self.norm * self._span
        self.clearance = math.floor(half - self.norm / 2 - 1) if whole else half
        self.greatest_offset = float(self._rounded(np.array(self.norm * self._span / 2 + 2 * half)))

    @property
    def family(self) -> str:
        grid = f", in steps of 1/{STEPS}" if self._whole else ""
        return (
            f"planes that leave a margin of {MARGIN} between their two sides, with each column "
            f"scaled to a range of 1 and coefficients of 1-norm at most 1{grid}"
        )

    def absent(self, terms: Bools) -> Bools:
        """The points that lack a value for one of the terms."""
        return np.asarray(terms @ self.missing.T)

    def goes_left(self, plane: Plane) -> Bools:
        below = self.x @ plane.coefficients < plane.offset
        return np.where(self.absent(plane.terms), plane.missing_left, below)

    def snap(self, split: PlaneSplit, points: Bools, left: Bools) -> tuple[Plane, bool]:
        """A plane of the family that divides the points as a split does, or else nearly so.

        Also returns whether it is mirrored, which it is if its offset would be negative.
        """
        terms = np.isin(self._candidates.features, split.features)
        present = points & ~self.absent(terms)
        coefficients = np.zeros(len(terms))
        widest = _widest_plane(self.x[present][:, terms] / self._span, left[present])
        coefficients[terms] = np.trunc(widest * self.norm) if self._whole else widest
        offset = self._best_offset(self.x[present] @ coefficients, left[present])
        sign = -1 if offset < 0 else 1
        missing_left = split.missing_left != (sign < 0)
        return Plane(terms, sign * coefficients, sign * offset, missing_left), sign < 0

    def split(self, plane: Plane) -> PlaneSplit:
        """The plane in the user's units, in the middle of its margin."""
        factors = plane.coefficients / self.norm
        # A term without weight still decides where missing values go, so it stays, too small to
        # carry a point across the margin.
        negligible = MARGIN / 4 / len(factors)
        idle = np.abs(factors) < 1e-9
        kept = plane.terms & (~idle | self.missing.any(axis=0))
        kept = kept if kept.any() else plane.terms
        coefficients = (np.where(idle, negligible, factors) / self._radius / 2)[kept]
        threshold = plane.offset / self.norm / self._span + coefficients @ self._centre[kept]
        features = tuple(self._candidates.features[kept].tolist())
        return PlaneSplit(
            features, tuple(coefficients.tolist()), float(threshold), plane.missing_left
        )

    def _rounded(self, values: Floats) -> Floats:
        return values.round() if self._whole else values

    def _best_offset(self, scores: Floats, left: Bools) -> float:
        """Of the offsets that are clear of every score, one that moves the fewest points."""
        order = scores.argsort()
        edges = np.concatenate([[-np.inf], scores[order], [np.inf]])
        middles = np.clip((edges[:-1] + edges[1:]) / 2 if len(scores) else np.zeros(1), *self._ends)
        offsets = self._rounded(middles)
        clear = np.minimum(offsets - edges[:-1], edges[1:] - offsets) >= self.clearance
        moved = np.concatenate([[0], np.cumsum(np.where(left[order], -1, 1))])
        return float(offsets[np.where(clear, moved, np.inf).argmin()])

    @property
    def _ends(self) -> tuple[float, float]:
        return -self.greatest_offset, self.greatest_offset


def _widest_plane(x: Floats, left: Bools) -> Floats:
    """Maximise m, with a = p - q: side * (x @ a - b) >= m, and sum(p + q) <= 1."""
    side, size = np.where(left, -1.0, 1.0)[:, None], x.shape[1]
    rows = np.hstack([-side * x, side * x, side, np.ones_like(side)])
    norm = np.append(np.ones(2 * size), [0, 0])
    found = linprog(
        np.append(np.zeros(2 * size + 1), -1),
        np.vstack([rows, norm]),
        np.append(np.zeros(len(rows)), 1),
        bounds=[*[(0, 1)] * (2 * size), (-1, 1), (-1, 1)],
    )
    return np.asarray(found.x[:size] - found.x[size:-2])
