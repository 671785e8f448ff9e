"""Groups of cells within wells, such as types. Their means differ for reasons that are no edges.

They are not wells of their own, since they share the error of the well that they are in.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from equiloop.data.groups import column, share_of_well
from equiloop.data.prepare import SMALL_CONDITION
from equiloop.data.study import Study, coded

ROUNDS = 30
"""Of fitting the offsets in turn. Three are enough where most wells have most groups."""


@dataclass(frozen=True, eq=False)
class Strata:
    """A stratum is one group's cells in one well, or the cells of all its small groups."""

    well: np.ndarray  # of each cell
    stratum: np.ndarray  # of each cell, in the order of the wells
    groups: list[np.ndarray]  # each cell's, in each grouping
    spent: np.ndarray  # each cell's share of the means that are fitted, beyond its well's

    @classmethod
    def of(cls, study: Study) -> "Strata":
        well = stratum = study.wells
        groups = [coded(column(study, name))[0] for name in study.conditions[0].groups]
        if not groups:
            return cls(well, stratum, groups, np.zeros(len(well)))
        for codes in groups:
            stratum = pd.factorize(stratum * (codes.max() + 1) + codes, sort=True)[0]
        large = np.bincount(stratum)[stratum] >= SMALL_CONDITION
        stratum = pd.factorize(well * (len(well) + 1) + (stratum + 1) * large, sort=True)[0]
        means = 1 / np.bincount(stratum)[stratum] - 1 / np.bincount(well)[well]
        offsets = [(1 - share_of_well(g, stratum)) / np.bincount(g)[g] for g in groups]
        return cls(well, stratum, groups, means + np.max(offsets, axis=0))

    def take(self, rows: np.ndarray) -> "Strata":
        groups = [codes[rows] for codes in self.groups]
        return Strata(self.well[rows], self.stratum[rows], groups, self.spent[rows])

    def levelled(self, cells: np.ndarray) -> np.ndarray:
        """The cells, as if every well had the same mix of groups, and all had one mean in it.

        Each group has an offset, learnt within the wells. A stratum also loses what it departs
        from that, as where a drug acts on one type alone.
        """
        if not self.groups:
            return cells
        keys = pd.DataFrame(np.column_stack([self.well, *self.groups]))
        kind = keys.groupby(list(keys)).ngroup().to_numpy()
        first, sizes = np.unique(kind, return_index=True, return_counts=True)[1:]
        means = group_means(cells, kind)[first]
        offsets = np.zeros_like(means)
        for codes in self.groups * ROUNDS:
            left = means - offsets
            offsets += group_means(
                left - group_means(left, self.well[first], sizes), codes[first], sizes
            )
        cells = cells - offsets[kind]
        return cells - group_means(cells, self.stratum) + group_means(cells, self.well)


def group_means(
    rows: np.ndarray, codes: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """For each row, the mean of all that have its code."""
    weights = np.ones(len(rows)) if weights is None else weights
    shares = weights / np.bincount(codes, weights)[codes]
    return (sparse.csr_array((shares, (codes, np.arange(len(rows))))) @ rows)[codes]
