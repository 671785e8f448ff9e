"""Random halves of a study's cells, for stability selection."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from equiloop.data.prepare import SMALL_CONDITION
from equiloop.data.study import Condition, Study


@dataclass(frozen=True, eq=False)
class Halves:
    """Cells are numbered through all conditions, and those of condition k start at `starts[k]`."""

    groups: list[np.ndarray]
    """Each is halved apart, so that a half has the study's proportions. Other cells all stay."""
    starts: np.ndarray

    @classmethod
    def of(cls, study: Study, *, keep_small: bool = False) -> "Halves":
        """Each well is a group. Small conditions are one group together, or stay whole."""
        starts = np.cumsum([0, *(len(c.cells) for c in study.conditions)])
        sizes = np.diff(starts)
        small = np.flatnonzero(np.repeat(sizes < SMALL_CONDITION, sizes))
        groups = [] if keep_small else [small]
        for start, condition in zip(starts, study.conditions, strict=False):
            if len(condition.cells) >= SMALL_CONDITION:
                groups += [start + rows for rows in _wells(condition)]
        return cls(groups, starts)

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        """Whether each cell is in a random half."""
        kept = np.ones(self.starts[-1], dtype=bool)
        for cells in self.groups:
            kept[cells] = rng.permutation(len(cells)) < (len(cells) + 1) // 2
        return kept

    def rows(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Each condition's rows in a random half."""
        kept = self.draw(rng)
        return [kept[start:end].nonzero()[0] for start, end in pairwise(self.starts.tolist())]


def _wells(condition: Condition) -> list[np.ndarray]:
    """The rows of each well. The small wells count as one."""
    if not (wells := condition.wells).any():
        return [np.arange(len(wells))]
    wells = np.where(np.bincount(wells)[wells] < SMALL_CONDITION, -1, wells)
    rows = np.argsort(wells, kind="stable")
    return np.split(rows, np.flatnonzero(np.diff(wells[rows])) + 1)
