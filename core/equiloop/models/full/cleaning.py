"""What is mended in the cells before they are summed up: groups, covariates, stray cells and
detection limits. `well` numbers each cell's well, and the cells are sorted by it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri, log_ndtr, ndtri_exp

from equiloop.data.study import DEPTH, Condition, Study
from equiloop.models.full.layout import enough_cells
from equiloop.models.full.strata import Strata

FALSE_STRAYS = 1e-6
"""The share of Gaussian cells that would be taken for strays."""
MOST_STRAYS = 0.05
"""More than this share are a population, which a hidden factor describes."""
CORE = 0.8
"""The share of the cells that strays are held against."""
SWEEPS = 24
"""Of the values below a limit. A well's mean then settles unless nine tenths of it lie there."""


@dataclass(frozen=True, eq=False)
class Cells:
    """A study's cells, mended, and sorted by well."""

    values: np.ndarray
    well: np.ndarray  # of each cell
    condition: np.ndarray  # of each well
    labels: list[np.ndarray]  # of each well
    freedom: np.ndarray  # of each well: its cells, less the means that were fitted to them
    strays: int
    censored: np.ndarray  # the share of each variable's values

    @classmethod
    def of(cls, study: Study) -> "Cells":
        conditions, strata = study.conditions, Strata.of(study)
        order = np.argsort(strata.stratum, kind="stable")
        values, strata = np.vstack([c.cells for c in conditions])[order], strata.take(order)
        well = strata.well
        condition = np.repeat(np.arange(len(conditions)), [c.wells.max() + 1 for c in conditions])
        first = order[np.searchsorted(well, np.arange(len(condition)))]
        labels = [
            np.concatenate([c.labels[k] for c in conditions])[first] for k in conditions[0].labels
        ]

        least, greatest = study.ranges
        clamped = (study.targets("perfect") & (least >= greatest))[condition[well]]
        censored = at_limit(values, ~clamped)
        if censored.any():
            values = below_limits(values, censored, strata.stratum)
        mended = strata.levelled(values)
        if conditions[0].covariates:
            covariates = np.vstack([_covariates(c) for c in conditions])[order]
            mended = without_covariates(mended, strata.levelled(covariates), well)
        np.copyto(mended, values, where=clamped)
        kept = ~strays(mended, well, study.treatments[condition[well]])
        freedom = np.maximum(np.bincount(well[kept], 1 - strata.spent[kept]) - 1, 0)
        lost = int((~kept).sum())
        return cls(mended[kept], well[kept], condition, labels, freedom, lost, censored.mean(0))


def _covariates(condition: Condition) -> np.ndarray:
    """Depth multiplies counts, so it enters by its logarithm, and bends where counts are few."""
    given = dict(condition.covariates)
    depth = [np.log1p(np.maximum(given.pop(DEPTH), 0))] if DEPTH in given else []
    return np.column_stack([*given.values(), *depth, *np.square(depth)])


def well_means(cells: np.ndarray, well: np.ndarray) -> np.ndarray:
    sizes = np.bincount(well)
    return np.add.reduceat(cells, np.cumsum(sizes) - sizes) / sizes[:, None]


def within_wells(cells: np.ndarray, well: np.ndarray) -> np.ndarray:
    return cells - well_means(cells, well)[well]


def without_covariates(cells: np.ndarray, covariates: np.ndarray, well: np.ndarray) -> np.ndarray:
    """Slopes come from within the wells, where no reagent confounds them, if wells have cells."""
    covariates = covariates - covariates.mean(0)
    groups = well if len(cells) >= 2 * (well[-1] + 1) else np.zeros_like(well)
    slopes = np.linalg.lstsq(within_wells(covariates, groups), within_wells(cells, groups))[0]
    return cells - covariates @ slopes


def strays(cells: np.ndarray, well: np.ndarray, treatment: np.ndarray) -> np.ndarray:
    """Cells that lie far from their well, among all that were treated alike. Small groups are
    judged as one. Every well keeps some."""
    deviations, found = within_wells(cells, well), np.zeros(len(cells), bool)
    judged, enough = np.bincount(well)[well] >= 1 / MOST_STRAYS, 2 * enough_cells(cells.shape[1])
    group = np.where(np.bincount(treatment)[treatment] >= enough, treatment, -1)
    for number in np.unique(group):
        if len(rows := np.flatnonzero(judged & (group == number))) >= enough:
            found[rows] = _far(deviations[rows])
    return found & (np.bincount(well, ~found) > 0)[well]


def _far(x: np.ndarray) -> np.ndarray:
    """By Mahalanobis's distance from the core, so that a few strays cannot hide each other."""
    x = x[:, x.std(0) > 1e-9]
    if not x.size:
        return np.zeros(len(x), bool)
    core, whole, d = x, x.T @ x / len(x), x.shape[1]
    for _ in range(3):
        centre = core.mean(0)
        # A little of the whole, or a variable that is mostly at one value would have no spread.
        covariance = (core - centre).T @ (core - centre) / len(core) + MOST_STRAYS * whole
        distance = np.einsum("ij,ij->i", (x - centre) @ np.linalg.pinv(covariance), x - centre)
        core = x[distance <= np.quantile(distance, CORE)]
    bound = np.quantile(distance, CORE) * chdtri(d, FALSE_STRAYS) / chdtri(d, 1 - CORE)
    return distance > max(bound, np.quantile(distance, 1 - MOST_STRAYS))


def at_limit(cells: np.ndarray, free: np.ndarray) -> np.ndarray:
    """Values that pile up at a variable's least, far more than at the values just above it.

    Only the `free` values count: a knockout's zeros are exact.
    """
    found = np.zeros(cells.shape, bool)
    for j in range(cells.shape[1]):
        values = cells[free[:, j], j]
        if len(values) and (piled := np.sum(values == values.min())) >= max(5, len(values) / 200):
            counts = np.unique(values, return_counts=True)[1]
            if len(counts) > 20 and piled > 5 * counts[1:6].max():
                found[:, j] = free[:, j] & (cells[:, j] == values.min())
    return found


def below_limits(cells: np.ndarray, censored: np.ndarray, well: np.ndarray) -> np.ndarray:
    """The cells, with each censored value drawn from below its limit, given the rest of its cell.

    The means and the covariance follow the draws (stochastic EM). The seed is fixed, so that a
    score depends on the data alone.
    """
    filled, rng = cells.copy(), np.random.default_rng(0)
    groups = well if len(cells) >= 10 * (well[-1] + 1) else np.zeros_like(well)
    columns = [(j, np.flatnonzero(censored[:, j])) for j in np.flatnonzero(censored.any(0))]
    for _ in range(SWEEPS):
        deviations = within_wells(filled, groups)
        covariance = deviations.T @ deviations / (len(cells) - groups[-1] - 1)
        precision = np.linalg.inv(covariance + 1e-6 * np.eye(len(covariance)))
        for j, rows in columns:
            spread = precision[j, j] ** -0.5
            expected = filled[rows, j] - deviations[rows] @ precision[j] * spread**2
            below = log_ndtr((cells[rows, j] - expected) / spread)
            drawn = expected + spread * ndtri_exp(below - rng.exponential(size=len(rows)))
            deviations[rows, j] += drawn - filled[rows, j]
            filled[rows, j] = drawn
    return filled
