"""The cells and the design as the kernels see them."""

from typing import NamedTuple

import numpy as np

from equiloop.basics.options import ModelOptions
from equiloop.data.prepare import SMALL_CONDITION
from equiloop.data.study import Study
from equiloop.models.paper.mechanisms import BASELINE, CUT, OWN, SHIFTED, Mechanisms
from equiloop.numerics.kernels import kernel

SPARE_CELLS = 3
"""A mechanism with p slopes needs p + 3 cells."""
EXACT_FIT = 1e-11
"""A mechanism that leaves a smaller share of the squares has no noise, and so no likelihood."""


class Model(NamedTuple):
    nonlinear: bool
    sech: bool
    slope_scale: float
    sigma_in: float
    sigma_out: float
    jitter: float

    @classmethod
    def of(cls, o: ModelOptions) -> "Model":
        scales = map(float, (o.slope_scale, o.sigma_in, o.sigma_out, o.jitter))
        return cls(o.prior == "nonlinear", o.noise == "sech", *scales)


class Sample(NamedTuple):
    """d variables in K conditions, about `centre`. Column d of the moments is the constant 1."""

    moments: np.ndarray  # (K + 1, d + 1, d + 1): Σ x xᵀ in each condition, and last in all
    squares: np.ndarray  # (K + 1, d + 1): their diagonals
    mechanisms: Mechanisms
    centre: np.ndarray  # (d,)
    cells: np.ndarray  # (d, cells), for sech noise only
    first_cell: np.ndarray  # (K + 1,)
    order: np.ndarray  # (K,): the conditions, largest first, for a choice that no name may decide

    @classmethod
    def of_moments(
        cls, counts: np.ndarray, means: np.ndarray, covariances: np.ndarray, mechanisms: Mechanisms
    ) -> "Sample":
        """For Gaussian noise, from each condition's number of cells (K,), which is positive but
        need not be whole, its mean (K, d), and its covariance (K, d, d) with that divisor."""
        (conditions, d), centre = means.shape, np.average(means, axis=0, weights=counts)
        about = np.column_stack([means - centre, np.ones(conditions)])
        moments = about[:, :, None] * about[:, None, :]
        moments[:, :d, :d] += covariances
        moments *= np.reshape(counts, (-1, 1, 1))
        moments = np.concatenate([moments, moments.sum(0, keepdims=True)])
        squares, first = np.einsum("cii->ci", moments).copy(), np.zeros(conditions + 1, np.int64)
        return cls(moments, squares, mechanisms, centre, np.empty((d, 0)), first, _by_size(squares))


class Source(NamedTuple):
    """What all samples of one prepared study have in common."""

    study: Study
    model: Model
    centre: np.ndarray
    stated: Mechanisms  # before a sample's small and constant conditions are allowed for

    @classmethod
    def of(cls, study: Study, options: ModelOptions) -> "Source":
        cells = [condition.cells for condition in study.conditions]
        centre = np.sum([np.ones(len(x)) @ x for x in cells], axis=0) / sum(map(len, cells))
        return cls(study, Model.of(options), centre, Mechanisms.stated(study))

    def sample(self, rows: list[np.ndarray] | None = None) -> Sample:
        """Summarize these rows of each condition; by default, all."""
        conditions, d = self.study.conditions, len(self.centre)
        rows = rows or [np.arange(len(condition.cells)) for condition in conditions]
        sizes = np.array([len(kept) for kept in rows])
        first = np.r_[0, np.cumsum(sizes)]
        moments = np.empty((len(rows) + 1, d + 1, d + 1))
        cells = np.empty((d, first[-1] if self.model.sech else 0))
        above = np.zeros((len(rows), d), np.int64)
        for c, (condition, kept) in enumerate(zip(conditions, rows, strict=True)):
            x = _gather(condition.cells, kept, self.centre, above[c])
            np.matmul(x.T, x, out=moments[c])
            if self.model.sech:
                cells[:, first[c] : first[c + 1]] = x[:, :d].T
        moments[:-1].sum(0, out=moments[-1])

        stated, small = self.stated.role.T, sizes[:, None] < SMALL_CONDITION
        cut = (stated == CUT) | ((above == 0) & ~small) | (sizes[:, None] == 0)
        new = np.where(cut, CUT, np.where(above < SMALL_CONDITION - 1, SHIFTED, OWN))
        role = np.where(cut | (stated != BASELINE), new, BASELINE)
        squares = np.einsum("cii->ci", moments).copy()
        if (new == SHIFTED).any():
            unfit = _unfit_baselines(moments, squares, role)
            role[unfit] = new[unfit] = CUT
        mechanisms = Mechanisms.of(role, self.stated.inhibited.T, new)
        return Sample(
            moments, squares, mechanisms, self.centre.copy(), cells, first, _by_size(squares)
        )


def _by_size(squares: np.ndarray) -> np.ndarray:
    """Of conditions of one size, that goes first whose cells lie nearest to the centre."""
    counts, spread = squares[:-1, -1], squares[:-1, :-1]
    distance = spread @ (1 / np.maximum(squares[-1, :-1], np.finfo(float).tiny))
    return np.lexsort((distance, -counts))


@kernel
def _gather(
    cells: np.ndarray, rows: np.ndarray, centre: np.ndarray, above: np.ndarray
) -> np.ndarray:
    """The rows about the centre, with a column of ones. Counts the cells above each least value."""
    x, least = np.ones((len(rows), len(centre) + 1)), np.full(len(centre), np.inf)
    for k in range(len(rows)):
        cell = cells[rows[k]]
        for i in range(len(centre)):
            x[k, i] = cell[i] - centre[i]
            least[i] = x[k, i] if x[k, i] < least[i] else least[i]
    for k in range(len(rows)):
        for i in range(len(centre)):
            above[i] += x[k, i] > least[i]
    return x


def _unfit_baselines(moments: np.ndarray, squares: np.ndarray, role: np.ndarray) -> np.ndarray:
    """Where small conditions leave a baseline too few cells, or no spread, even without parents."""
    counts, sums = squares[:-1, -1:], moments[:-1, -1, :-1]
    baseline, shifted = role == BASELINE, role == SHIFTED
    shared = (baseline * counts).sum(0)
    cells = shared + (shifted * (counts - 1)).sum(0) + (shared == 0)
    raw = ((baseline | shifted) * squares[:-1, :-1]).sum(0)
    of_means = (baseline * sums).sum(0) ** 2 / np.maximum(shared, 1)
    of_means += (shifted * sums**2 / np.maximum(counts, 1)).sum(0)
    return (baseline | shifted) & ((cells < SPARE_CELLS) | (raw - of_means <= EXACT_FIT * raw))
