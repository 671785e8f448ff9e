"""What is mended in the cells before they are summed up: missing values, detection limits, groups,
covariates and stray cells. `well` numbers each cell's well, and the cells are sorted by it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from equiloop.data.gaps import has_gaps
from equiloop.data.study import DEPTH, Condition, Study, coded
from equiloop.data.wells import regress_out, within_wells
from equiloop.models.full.filling import at_limit, below_limits, with_missing_drawn
from equiloop.models.full.layout import enough_cells
from equiloop.models.full.strata import Strata

FALSE_STRAYS = 1e-6
"""The share of Gaussian cells that would be taken for strays."""
MOST_STRAYS = 0.05
"""More than this share are a population, which a hidden factor describes."""
CORE = 0.8
"""The share of the cells that strays are held against."""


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
        free = ~clamped
        if has_gaps(study):
            missing = np.vstack([_missing(c) for c in conditions])[order]
            values = _filled(study, values, missing & free, strata, condition, labels)
            free &= ~missing
        censored = at_limit(values, free)
        if censored.any():
            values = below_limits(values, censored, strata.stratum)
        mended = strata.levelled(values)
        if conditions[0].covariates:
            covariates = np.vstack([covariate_terms(c) for c in conditions])[order]
            groups = well if has_cells(well) else 0 * well
            regress_out([mended := mended.copy()], [strata.levelled(covariates)], [groups])
        np.copyto(mended, values, where=clamped)
        kept = ~strays(mended, well, study.treatments[condition[well]])
        freedom = np.maximum(np.bincount(well[kept], 1 - strata.spent[kept]) - 1, 0)
        lost = int((~kept).sum())
        return cls(mended[kept], well[kept], condition, labels, freedom, lost, censored.mean(0))


def _missing(condition: Condition) -> np.ndarray:
    return np.zeros(condition.cells.shape, bool) if condition.missing is None else condition.missing


def _filled(
    study: Study,
    cells: np.ndarray,
    missing: np.ndarray,
    strata: Strata,
    condition: np.ndarray,
    labels: list[np.ndarray],
) -> np.ndarray:
    """Cells are drawn about their well's mean; bulk samples about their condition's and batch's."""
    if has_cells(strata.well):
        return with_missing_drawn(
            cells, missing, strata.well, strata.groups, study.given[condition]
        )
    # A label with a text for every row names wells, and no batches.
    batches = (coded(label)[0][strata.well] for label in labels)
    factors = [*strata.groups, *filter(lambda codes: has_cells(np.sort(codes)), batches)]
    return with_missing_drawn(cells, missing, condition[strata.well], factors, study.given)


def has_cells(well: np.ndarray) -> bool:
    """Whether wells have two rows on average, and so a spread within them."""
    return bool(len(well) >= 2 * (well[-1] + 1))


def covariate_terms(condition: Condition) -> np.ndarray:
    """Depth multiplies counts, so it enters by its logarithm, and bends where counts are few."""
    given = dict(condition.covariates)
    depth = [np.log1p(np.maximum(given.pop(DEPTH), 0))] if DEPTH in given else []
    return np.column_stack([*given.values(), *depth, *np.square(depth)])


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
