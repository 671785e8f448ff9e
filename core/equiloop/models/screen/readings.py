"""All that the fit of a screen needs of the cells: each condition's shifts with their errors, and
one covariance. Counts are in natural logarithms of their rates, and else in standard deviations."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from equiloop.data.prepare import Prepared
from equiloop.data.study import DEPTH, Condition
from equiloop.data.wells import regress_out, well_means, within_wells
from equiloop.models.full.cleaning import covariate_terms
from equiloop.models.full.moments import batch_members
from equiloop.models.full.strata import Strata
from equiloop.models.screen.shares import common_shifts, is_closed
from equiloop.models.screen.spreads import FAR

QUIET = 0.7
"""The share of the cells, from the conditions that moved least, that give the covariance. Where a
guide acts and some cells escape it, all that it moves covaries."""
BETWEEN_CONDITIONS = 0.1
"""The weight of their differences in a batch's offset. It decides only where none spans batches."""
BORROWED = 20
"""The degrees of freedom that one gene's or one condition's variance borrows from all."""


@dataclass(frozen=True, eq=False)
class Readings:
    means: np.ndarray  # conditions by genes, as prepared, less the batches' offsets
    shifts: np.ndarray  # conditions by genes, from the typical condition
    common: np.ndarray  # what most genes did together, which is in neither of these
    sampling: np.ndarray  # the variance of each condition's mean, over that of a cell
    wells: np.ndarray  # the same, over that of a well
    variance: np.ndarray  # of each gene between cells, as measured
    spread: np.ndarray  # the same, less counting noise
    well_variance: np.ndarray
    covariance: np.ndarray  # within wells, as measured
    freedom: int  # of the covariance
    unit: np.ndarray  # a prepared value's, in these units
    offsets: list[np.ndarray]  # of each condition: its wells' batches', as prepared
    batch_spread: float | None

    @classmethod
    def of(cls, prepared: Prepared) -> "Readings":
        conditions, counting = prepared.study.conditions, prepared.counting
        cells = without_covariates(prepared)
        sizes = np.array([len(x) for x in cells])
        size = np.concatenate([np.bincount(c.wells) for c in conditions])
        owner = np.repeat(np.arange(len(cells)), [c.wells.max() + 1 for c in conditions])
        freedom = sizes - np.bincount(owner)
        squares = np.array(
            [(within_wells(x, c.wells) ** 2).sum(0) for x, c in zip(cells, conditions, strict=True)]
        )
        variance = np.maximum(squares.sum(0) / freedom.sum(), 1e-12)
        # Shallow cells are noisier, and so are mixtures of hit and escaping cells.
        noisier = ((squares / variance).mean(1) + 1) / (freedom + 1)

        wells = np.vstack([well_means(x, c.wells) for x, c in zip(cells, conditions, strict=True)])
        offsets, batches = _batch_offsets(wells, size, owner, conditions)
        means = _averages(wells - offsets, size, owner)
        scatter = wells - offsets - means[owner]
        well_variance = _well_variance(scatter, size, owner, noisier, variance, batches)

        unit, sampling = variance**-0.5, np.maximum(noisier, 0.8) / sizes
        shifts, spread = means * unit, np.ones(len(unit))
        if counting:
            unit = prepared.scale / counting.gain
            levels = means + prepared.centre / prepared.scale
            shifts = _stabilized(levels, sizes, variance) * unit
            sampling *= 1 + 0.5 / sizes**2  # the root stretches the zeros of a cell or two
            spread = np.clip(counting.spread, 0.01, variance * unit**2)
        shifts -= _typical(shifts, sizes)

        moved = np.maximum(shifts**2 / (variance * unit**2) - 4 * sampling[:, None], 0).sum(1)
        order = np.argsort(moved, kind="stable")
        quiet = order[: np.searchsorted(np.cumsum(freedom[order]), QUIET * freedom.sum()) + 1]
        errors, common = np.outer(sampling, variance * unit**2), 0 * shifts
        most = FAR * np.sqrt(errors[quiet])
        shifts -= np.average(np.clip(shifts[quiet], -most, most), 0, sizes[quiet])
        if counting and is_closed(counting):
            common = common_shifts(shifts, errors)
        products = np.zeros((len(unit), len(unit)))
        for part in np.array_split(quiet, min(len(quiet), 20)):
            x = np.vstack([within_wells(cells[k], conditions[k].wells) for k in part]) * unit
            products += x.T @ x
        return cls(
            means=means - common / unit,
            shifts=shifts - common,
            common=common,
            sampling=sampling,
            wells=np.bincount(owner, size**2) / sizes**2,
            variance=variance * unit**2,
            spread=spread,
            well_variance=well_variance * unit**2,
            covariance=products / freedom[quiet].sum(),
            freedom=int(freedom[quiet].sum()),
            unit=unit,
            offsets=np.split(offsets, np.cumsum(np.bincount(owner))[:-1]),
            batch_spread=float(np.sqrt((offsets.var(0) / variance).mean())) if batches else None,
        )

    @cached_property
    def errors(self) -> np.ndarray:
        """The variance of each shift, from its cells and its wells."""
        return np.outer(self.sampling, self.variance) + np.outer(self.wells, self.well_variance)


def without_covariates(prepared: Prepared) -> list[np.ndarray]:
    """Each condition's cells, less what groups and covariates add. Counts have lost their depth."""
    conditions = prepared.study.conditions
    cells = [c.cells for c in conditions]
    grouped, names = bool(conditions[0].groups), set(conditions[0].covariates)
    if not grouped and names <= ({DEPTH} if prepared.counting else set()):
        return cells
    strata, ends = Strata.of(prepared.study), np.cumsum([len(x) for x in cells])[:-1]
    cells = np.split(strata.levelled(np.vstack(cells)), ends)
    if names:
        terms = strata.levelled(np.vstack([covariate_terms(c) for c in conditions]))
        regress_out(cells, np.split(terms, ends), [c.wells for c in conditions])
    return cells


def _averages(values: np.ndarray, size: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """Over each condition's wells, by their cells."""
    firsts = np.flatnonzero(np.diff(owner, prepend=-1))
    return np.add.reduceat(values * size[:, None], firsts) / np.bincount(owner, size)[:, None]


def _batch_offsets(
    wells: np.ndarray, size: np.ndarray, owner: np.ndarray, conditions: tuple[Condition, ...]
) -> tuple[np.ndarray, int]:
    """Each well's, and how many were free."""
    firsts = [np.unique(c.wells, return_index=True)[1] for c in conditions]
    labels = [
        np.concatenate([c.labels[name][at] for c, at in zip(conditions, firsts, strict=True)])
        for name in conditions[0].labels
    ]
    batches = batch_members(labels, owner) if labels else np.zeros((len(owner), 0))
    batches = batches - np.average(batches, 0, size)

    def contrasts(x: np.ndarray) -> np.ndarray:
        own = (1 - BETWEEN_CONDITIONS) * _averages(x, size, owner)[owner]
        return np.sqrt(size)[:, None] * (x - own)

    effects, _, rank, _ = np.linalg.lstsq(contrasts(batches), contrasts(wells), rcond=1e-9)
    return batches @ effects, int(rank)


def _well_variance(
    scatter: np.ndarray,
    size: np.ndarray,
    owner: np.ndarray,
    noisier: np.ndarray,
    variance: np.ndarray,
    batches: int,
) -> np.ndarray:
    """How far wells of one condition differ, beyond the sampling of their cells."""
    if (spare := len(owner) - len(noisier) - batches) <= 0:
        return 0 * variance
    free = 1 - size / np.bincount(owner, size)[owner]
    squares = size @ scatter**2 / variance * free.sum() / spare
    share = (squares - free @ noisier[owner]) / (size @ free)
    return variance * np.maximum((spare * share + BORROWED * share.mean()) / (spare + BORROWED), 0)


def _stabilized(levels: np.ndarray, sizes: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Shifts whose error does not grow with the level, by the square root.

    A few counts of a rare gene in a few cells are then no surprise.
    """
    usual = np.maximum(np.average(levels, 0, sizes), 1e-9)
    quarter = variance / usual / sizes[:, None] / 4  # of a count
    # Within 1%, the mean of the root under Poisson's law. Small conditions would else seem to fall.
    expected = np.sqrt(usual + quarter * np.exp(-0.4 * usual / quarter))
    return np.asarray(2 * np.sqrt(usual) * (np.sqrt(np.maximum(levels, 0) + quarter) - expected))


def _typical(shifts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    weights = np.broadcast_to(sizes[:, None], shifts.shape)
    return np.quantile(shifts, 0.5, axis=0, weights=weights, method="inverted_cdf")
