"""All that the full model needs of the cells: each regime's covariance, and each condition's mean.

The wells, not the cells, are the sample for the means. A well's error has one covariance, divided
by the well's weight, and each batch's offset is projected out.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import orth
from scipy.special import digamma, expit

from equiloop.data.study import Study
from equiloop.data.wells import well_means, within_wells
from equiloop.models.full.cleaning import Cells
from equiloop.models.full.filling import much_missing
from equiloop.models.full.layout import Layout, enough_cells

LEAST_REPLICATION, FEW_SAMPLES = 0.5, 20
"""For each variable: with fewer spare cells or replicates, nothing shows how samples covary."""
MEDIAN_SQUARE = 0.455
"""Of a standard normal variable."""


@dataclass(frozen=True, eq=False)
class Moments:
    covariances: np.ndarray  # regimes by variables by variables, within wells
    freedom: np.ndarray  # of each regime: its cells less its wells
    varies: np.ndarray  # regimes by variables: False where a variable is constant
    shifts: np.ndarray  # conditions by variables: the means, from the resting mean
    regime_shifts: np.ndarray  # their means in each regime; last, zeros
    weights: np.ndarray  # of each condition: the sum of its wells'
    offsets: np.ndarray  # conditions by offsets: the shifts' precision is diag(weights) − O Oᵀ
    replicates: np.ndarray  # the scatter between wells of one condition
    wells: int  # less the offsets
    cells: float  # in a well of weight 1
    missing: np.ndarray  # the share of the values behind each shift, where it is much

    def weigh(self, rows: np.ndarray) -> np.ndarray:
        """The shifts' precision times a matrix with one row a condition."""
        return self.weights[:, None] * rows - self.offsets @ (self.offsets.T @ rows)

    @property
    def measured(self) -> np.ndarray:
        """Conditions by variables: False where a shift rests on no value."""
        return self.missing < 1

    @property
    def replicated(self) -> bool:
        return bool(self.freedom.any())

    @cached_property
    def pooled(self) -> np.ndarray:
        """The covariance of the cells, with one imaginary cell to keep it positive."""
        squares = np.tensordot(self.freedom, self.covariances, 1)
        return (squares + np.eye(len(squares)) * 1e-3 ** self.judged.any()) / (
            self.freedom.sum() + 1
        )

    @cached_property
    def judged(self) -> np.ndarray:
        """The regimes with cells enough to show misfit."""
        return self.freedom >= enough_cells(self.varies.shape[1])

    @cached_property
    def dimness(self) -> np.ndarray:
        """Regimes by variables: what is left of a detector's noise, over that at rest."""
        return 2 * expit(-2 * self.regime_shifts)

    @cached_property
    def entries(self) -> np.ndarray:
        """The distinct entries of each regime's covariance."""
        return self.varies.sum(1) * (self.varies.sum(1) + 1) / 2

    @cached_property
    def roots(self) -> np.ndarray:
        """R, where a covariance is R Rᵀ: the symmetric one, which no eigenvector's sign changes."""
        values, vectors = np.linalg.eigh(self.covariances)
        roots = vectors * np.sqrt(np.maximum(values, 0))[:, None] @ vectors.mT
        return roots * self.varies[:, :, None]

    @cached_property
    def inverse_roots(self) -> np.ndarray:
        return np.linalg.pinv(self.roots)

    @cached_property
    def saturated(self) -> np.ndarray:
        """The least that log det Σ + tr(Σ⁻¹ S) can be, in each regime that is judged."""
        padded = self.covariances + np.eye(self.varies.shape[1]) * ~self.varies[:, None]
        return np.where(self.judged, np.linalg.slogdet(padded)[1] + self.varies.sum(1), 0)

    @cached_property
    def chance(self) -> np.ndarray:
        """The deviance that the true covariance would have, on average, in each regime."""
        n = np.maximum(self.freedom, self.varies.shape[1] + 1)[:, None]
        terms = np.log(n / 2) - digamma((n - np.cumsum(self.varies, 1) + 1) / 2)
        return (n * terms * self.varies).sum(1)


@dataclass(frozen=True, eq=False)
class Measured:
    """A prepared study in moments, and what was found on the way."""

    layout: Layout
    moments: Moments
    well_variance: float  # a first guess
    rest: np.ndarray  # the controls' mean, or else the median of the conditions
    lowest: np.ndarray  # each variable's first percentile, from its resting mean
    strays: int
    censored: np.ndarray  # the share of each variable's values
    batch_spread: float | None

    @classmethod
    def of(cls, study: Study) -> "Measured":
        cells = Cells.of(study)
        size, condition = np.bincount(cells.well), cells.condition
        means, counts = well_means(cells.values, cells.well), np.bincount(condition)
        batches = batch_members(cells.labels, condition)
        typical = float(np.median(size))
        guess = _well_variance(means, batches, np.median(1 / size) * (typical > 1))
        weight = (1 / typical + guess) / (1 / size + guess)
        weights = np.bincount(condition, weight)
        shifts, effects, between, spare = _condition_means(means, weight, condition, batches)
        control = ~study.given.any(1)
        rest = np.average(shifts, 0, weights * control) if control.any() else np.median(shifts, 0)
        basis = orth(np.sqrt(weight)[:, None] * np.c_[np.ones(len(weight)), batches])
        offsets = np.zeros((len(counts), basis.shape[1]))
        np.add.at(offsets, condition, np.sqrt(weight)[:, None] * basis)

        deviations, source = within_wells(cells.values, cells.well), condition[cells.well]
        freedom: np.ndarray = np.bincount(condition, cells.freedom)
        wells = len(weight) - basis.shape[1]
        if not _shows_covariation(max(freedom.sum(), spare), len(rest)):  # but it shows the errors
            between = np.vstack([between, deviations * np.sqrt(weight / size)[cells.well, None]])
            freedom, wells = 0 * freedom, wells + round(freedom.sum())
        elif freedom.sum() < spare:  # bulk samples: the replicates take the place of cells
            deviations, source, between = between, condition, between[:0]
            freedom, wells = (counts - 1) * spare / (len(weight) - len(counts)), wells - spare
            guess = 0.0
        layout = Layout.of(study, freedom)
        in_regime = np.bincount(layout.regime, freedom)
        parts = (deviations[layout.regime[source] == g] for g in range(len(in_regime)))
        covariances = np.array([x.T @ x for x in parts]) * freedom.any()
        covariances /= np.maximum(in_regime, 1e-9)[:, None, None]
        moments = Moments(
            covariances=covariances,
            freedom=in_regime,
            varies=(np.einsum("gii->gi", covariances) > 1e-12) | (in_regime == 0)[:, None],
            shifts=shifts - rest,
            regime_shifts=np.vstack([layout.members @ (shifts - rest), 0 * rest]),
            weights=weights,
            offsets=offsets,
            replicates=between.T @ between,
            wells=wells,
            cells=typical,
            missing=much_missing(study),
        )
        lowest = np.quantile(cells.values[:: len(source) // 100_000 + 1], 0.01, axis=0) - rest
        spread = float(np.sqrt(effects.var(0).mean())) if batches.size else None
        return cls(layout, moments, guess, rest, lowest, cells.strays, cells.censored, spread)


def _shows_covariation(freedom: float, variables: int) -> bool:
    """With only a few samples, a few causes explain any variable exactly."""
    return freedom >= min(variables + 3, max(LEAST_REPLICATION * variables, FEW_SAMPLES))


def batch_members(labels: list[np.ndarray], condition: np.ndarray) -> np.ndarray:
    """Wells by batches. A label that one condition has to itself names a well, and no batch."""
    members = [column == name for column in labels for name in np.unique(column)]
    shared = [wells for wells in members if np.ptp(condition[wells]) > 0 and not wells.all()]
    return np.array(shared, float).reshape(-1, len(condition)).T


def _well_variance(means: np.ndarray, batches: np.ndarray, sampling: float) -> float:
    """Most reagents leave most variables alone, so the typical departure is the wells' own."""
    means = means - np.median(means, 0)
    for wells in batches.T > 0:
        means[wells] -= np.median(means[wells], 0)
    return max(float(np.median(means**2) / MEDIAN_SQUARE - sampling), 0.0)


def _condition_means(
    means: np.ndarray, weight: np.ndarray, condition: np.ndarray, batches: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
    """By least squares: the conditions' means, each well's batch effect, what is left of each well
    at weight 1, and the degrees of freedom in that."""
    both, d = np.c_[means, batches], means.shape[1]
    sums = np.zeros((condition.max() + 1, both.shape[1]))
    np.add.at(sums, condition, weight[:, None] * both)
    averages = sums / np.maximum(np.bincount(condition, weight), 1e-300)[:, None]
    within = np.sqrt(weight)[:, None] * (both - averages[condition])
    within[np.abs(within) < 1e-12] = 0
    effects, _, rank, _ = np.linalg.lstsq(within[:, d:], within[:, :d], rcond=1e-9)
    left, spare = within[:, :d] - within[:, d:] @ effects, len(means) - len(sums) - int(rank)
    return averages[:, :d] - averages[:, d:] @ effects, batches @ effects, left, spare
