"""Values that were not measured: those that are missing, and those below a detection limit.

They are drawn given the rest of their cells, and the means and the covariance follow the draws
(stochastic EM). The seeds are fixed, so that a score depends on the data alone.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import lsqr
from scipy.special import log_ndtr, ndtri_exp

from equiloop.data.gaps import gaps
from equiloop.data.groups import share_of_well
from equiloop.data.study import Study
from equiloop.models.full.strata import group_means

SWEEPS = 24
"""A well's mean then settles unless nine tenths of its values are drawn."""
RIDGE = 1e-6
CLEAR = 3.5
"""In standard errors: a missing value follows only the variables that the measured ones show it to
be linked to. Draws that followed a chance link would make it look sure."""
LEAST_OWN = 0.01
"""A variable with a smaller share of its variance left unexplained has nothing more to tell."""
DAMPING = 0.3
"""Of the reagents' effects on a variable, which are about three times its wells' errors."""
MUCH = 0.25
"""With a smaller share missing, a mean's standard error grows by less than a sixth."""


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
    """The cells, with each censored value drawn from below its limit."""
    filled, rng = cells.copy(), np.random.default_rng(0)
    groups = well if len(cells) >= 10 * (well[-1] + 1) else np.zeros_like(well)
    columns = _by_column(censored)
    for _ in range(SWEEPS):
        deviations = filled - group_means(filled, groups)
        precision = np.linalg.inv(_covariance(deviations, len(cells) - groups[-1] - 1))
        for j, rows in columns:
            spread = precision[j, j] ** -0.5
            expected = filled[rows, j] - deviations[rows] @ precision[j] * spread**2
            below = log_ndtr((cells[rows, j] - expected) / spread)
            drawn = expected + spread * ndtri_exp(below - rng.exponential(size=len(rows)))
            deviations[rows, j] += drawn - filled[rows, j]
            filled[rows, j] = drawn
    return filled


def with_missing_drawn(
    cells: np.ndarray,
    missing: np.ndarray,
    unit: np.ndarray,
    factors: list[np.ndarray],
    given: np.ndarray,
) -> np.ndarray:
    """The cells, with draws in place of the stand-ins.

    Each `unit` of cells has a mean, and a row of `given` reagents. Each of the `factors` sorts the
    cells into groups that have an offset. A unit with no value of a variable gets the mean that
    its reagents have elsewhere.
    """
    filled, rng = cells.copy(), np.random.default_rng(0)
    _, first, sizes = np.unique(unit, return_index=True, return_counts=True)
    columns, seen = _by_column(missing), 1.0 - missing
    spare = max(len(cells) - len(sizes) - sum(_offsets(codes, unit) for codes in factors), 0)
    pairs = np.maximum(seen.T @ seen, 1)
    unseen = {j: np.bincount(unit, seen[:, j]) == 0 for j, _ in columns}
    offsets, foretold, linked = np.zeros(cells.shape), {}, {}
    for sweep in range(SWEEPS):
        for codes in factors:
            offsets += group_means(filled - offsets - group_means(filled - offsets, unit), codes)
        means = group_means(filled - offsets, unit)
        deviations = filled - offsets - means
        covariance = _covariance(deviations, max(spare, 1))
        if sweep in (0, SWEEPS // 3):  # by then the offsets have settled
            measured = (deviations * seen).T @ (deviations * seen) / pairs
            for j, _ in columns:
                linked[j] = _linked(measured, pairs[j] * spare / len(cells), j)
                foretold[j] = _from_reagents(means[first, j], unseen[j], given)
        for j, rows in columns:
            others = np.array(linked[j], int)
            slopes = np.linalg.solve(covariance[np.ix_(others, others)], covariance[others, j])
            spread = np.sqrt(covariance[j, j] - covariance[j, others] @ slopes)
            own = means[first, j] + spread / np.sqrt(sizes) * rng.standard_normal(len(sizes))
            own[unseen[j]] = foretold[j]
            drawn = own[unit[rows]] + deviations[np.ix_(rows, others)] @ slopes
            drawn += spread * rng.standard_normal(len(rows)) * (sizes[unit[rows]] > 1)
            deviations[rows, j], filled[rows, j] = drawn - means[rows, j], drawn + offsets[rows, j]
    return filled


def much_missing(study: Study) -> np.ndarray:
    """Conditions by variables: the share of the values that is missing, or 0 if it is small."""
    share = gaps(study) / np.array([[len(c.cells)] for c in study.conditions])
    return share * (share >= MUCH)


def _offsets(codes: np.ndarray, unit: np.ndarray) -> float:
    """About how many means a factor adds to those of the units."""
    return float(np.sum((1 - share_of_well(codes, unit)) / np.bincount(codes)[codes]))


def _by_column(marked: np.ndarray) -> list[tuple[int, np.ndarray]]:
    return [(j, np.flatnonzero(marked[:, j])) for j in np.flatnonzero(marked.any(0)).tolist()]


def _covariance(deviations: np.ndarray, freedom: float) -> np.ndarray:
    return deviations.T @ deviations / freedom + RIDGE * np.eye(deviations.shape[1])


def _linked(covariance: np.ndarray, counts: np.ndarray, j: int) -> list[int]:
    """The variables that clearly tell of j, by forward selection. `counts` are each one's spare
    cells together with j."""
    chosen: list[int] = []
    steps, left, shared = np.zeros((0, len(counts))), np.diag(covariance), covariance[j]
    while left[j] > LEAST_OWN * covariance[j, j]:
        open_ = (left > LEAST_OWN * np.diag(covariance)) & (np.arange(len(left)) != j)
        told = np.divide(shared**2, left * left[j], np.zeros(len(left)), where=open_)
        gains = -np.log1p(-np.minimum(told, 1 - LEAST_OWN)) * np.maximum(counts - len(chosen), 0)
        if gains[best := int(gains.argmax())] <= CLEAR**2:
            break
        step = (covariance[best] - steps[:, best] @ steps) / np.sqrt(left[best])
        steps, left, shared = np.vstack([steps, step]), left - step**2, shared - step[j] * step
        chosen.append(best)
    return chosen


def _from_reagents(means: np.ndarray, unseen: np.ndarray, given: np.ndarray) -> np.ndarray:
    """The unseen units' means, by ridge regression. A reagent seen nowhere else does nothing."""
    if not unseen.any():
        return means[unseen]
    design = sparse.csr_array(np.c_[np.ones(len(given)), given])
    centre = np.median(means[~unseen])
    effects = lsqr(design[~unseen], means[~unseen] - centre, DAMPING)[0]
    return centre + design[unseen] @ effects
