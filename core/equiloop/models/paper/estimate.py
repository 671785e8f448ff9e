"""The score of one variable's parents in a draft, in closed form.

In the linear Gaussian model, det(I − B) is linear in each variable's slopes. So with the other
variables held, a mechanism's optimum has a closed form even in a loop: for the moments S of its
columns, and w the variable's total effects on them, −log likelihood is −n/2 log(wᵀ S⁻¹ w) and a
constant. One more parent is one more row of a Cholesky factor. docs/search.md derives this.
"""

import math
from typing import NamedTuple

import numpy as np

from equiloop.models.paper.draft import Draft, Family
from equiloop.models.paper.effects import Effects
from equiloop.models.paper.mechanisms import OWN, SHIFTED, assign_roles
from equiloop.models.paper.prior import LOG_2PI
from equiloop.models.paper.sample import EXACT_FIT, SPARE_CELLS, Sample
from equiloop.numerics.algebra import (
    add_scaled,
    assign,
    cholesky,
    dot,
    half_log_determinant,
    solve_lower,
    solve_upper,
)
from equiloop.numerics.kernels import inlined_kernel, lean_kernel

STALE_RIDGE = 100.0
"""The ridge comes from the variable's last noise variance. If that is this many times a site's
own, the ridge would pass for noise, and is found anew. Below, a slope of 1 errs by under ½."""
ALL_RIDGE = 0.99
"""A site whose ridge is a greater share of its residual squares has no noise."""
SMALL_GAIN = 0.01
"""Below this, three terms of the series give log(1 + x) to 1e-8, and faster."""


class Regression(NamedTuple):
    """The sums for one site of a family, with its q columns."""

    family: Family
    effects: Effects
    apart: np.ndarray  # (K,): the list of conditions where the variable's role is not the baseline
    factor: np.ndarray  # (d + 1, d + 1): S, and in its place U, where UᵀU = S
    solution: np.ndarray  # (d + 1,): w, and in its place U⁻ᵀ w, and then S⁻¹ w
    nonzero: np.ndarray  # (d + 1,): for `cholesky`
    cross: np.ndarray  # (d + 4, d + 1): for every candidate, q moments, its squares, and its w

    @classmethod
    def empty(cls, d: int, conditions: int) -> "Regression":
        return cls(
            Family.empty(d, conditions),
            Effects.empty(d, conditions),
            apart=np.zeros(conditions, np.int64),
            factor=np.zeros((d + 1, d + 1)),
            solution=np.zeros(d + 1),
            nonzero=np.zeros(d + 1, np.int64),
            cross=np.zeros((d + 4, d + 1)),
        )


@inlined_kernel
def _add_detours(draft: Draft, sums: Regression, c: int, weight: float, q: int) -> None:
    """Add to w how the total effects on the columns differ in condition c."""
    w, columns, effects = sums.solution, sums.family.columns, sums.effects
    for k in range(effects.length[c]):
        share, total = weight * effects.shares[c, k], draft.total[effects.altered[c, k]]
        for a in range(1, q):
            w[a] += share * total[np.uint64(columns[a])]


@lean_kernel
def _gather(
    sample: Sample, draft: Draft, sums: Regression, q: int, site: int, apart: int
) -> tuple[float, float]:
    """A site's moments S, and its mean total effects w.

    The baseline is all conditions less the first `apart` of `sums.apart`. Returns its cells, and
    those less one for each shifted condition.
    """
    columns, role, factor, w = sums.family.columns, sums.family.role, sums.factor, sums.solution
    cells, shifts, end = sample.squares[site, -1], 0, np.uint64(q)
    for a in range(end):
        w[a], row = 0.0, sample.moments[site, np.uint64(columns[a])]
        for b in range(a, end):
            factor[a, b] = row[np.uint64(columns[b])]
    for k in range(apart):
        c = sums.apart[k]
        moments, count, shifted = sample.moments[c], sample.squares[c, -1], role[c] == SHIFTED
        for a in range(end):
            row = moments[-1] if shifted else moments[columns[a]]
            weight = row[columns[a]] / count if shifted else 1.0
            for b in range(a, end):
                factor[a, b] -= weight * row[np.uint64(columns[b])]
        if shifted:
            shifts += 1
        else:
            cells -= count
            _add_detours(draft, sums, c, -count, q)
    _add_detours(draft, sums, site, 1.0, q)
    for a in range(q):
        w[a] = sums.effects.baseline[columns[a]] + w[a] / (cells if site == len(role) else 1.0)
    return cells, cells - shifts


@lean_kernel
def _gather_candidates(
    sample: Sample, draft: Draft, sums: Regression, q: int, site: int, apart: int, cells: float
) -> None:
    """The same for every candidate parent, into `cross`."""
    columns, role, effects, cross = sums.family.columns, sums.family.role, sums.effects, sums.cross
    squares, w = cross[q], cross[q + 1]
    for a in range(q):
        assign(cross[a], sample.moments[site, columns[a]])
    assign(squares, sample.squares[site])
    share = 1 / cells if site == len(role) else 1.0
    assign(w, effects.baseline)
    for k in range(effects.length[site]):
        add_scaled(w, share * effects.shares[site, k], draft.total[effects.altered[site, k]])
    for k in range(apart):
        c = sums.apart[k]
        totals, count = sample.moments[c, -1], sample.squares[c, -1]
        if role[c] == SHIFTED:
            for a in range(q):
                add_scaled(cross[a], -totals[columns[a]] / count, totals)
            for i in range(len(totals)):
                squares[i] -= totals[i] * totals[i] / count
        else:
            for a in range(q):
                add_scaled(cross[a], -1.0, sample.moments[c, columns[a]])
            add_scaled(squares, -1.0, sample.squares[c])
            for a in range(effects.length[c]):
                detour = draft.total[effects.altered[c, a]]
                add_scaled(w, -count * share * effects.shares[c, a], detour)


@lean_kernel
def _add_candidates(
    sums: Regression, q: int, free: float, ridge: float, slope_scale: float, change: np.ndarray
) -> None:
    """Add to `change` what each candidate would do to this site's score."""
    factor, cross, y = sums.factor, sums.cross, sums.solution[:q]
    spread, effect, last = cross[q], cross[q + 1], cross[q - 1]
    for a in range(q):
        row, scale = cross[a], 1 / factor[a, a]
        for b in range(a):
            add_scaled(row, -factor[b, a], cross[b])
        for i in range(len(row)):
            row[i] *= scale
            spread[i] -= row[i] * row[i]
            effect[i] -= row[i] * y[a]
    fit = dot(y, y)
    for i in range(len(change)):
        left = spread[i] + ridge
        given_parents = left + last[i] * last[i]
        if change[i] < math.inf and left > EXACT_FIT * given_parents:
            x = effect[i] * effect[i] / (left * fit)
            gain = math.log(1 + x) if x > SMALL_GAIN else x * (1 - x * (1 / 2 - x / 3))
            occam = math.log(slope_scale**2 * given_parents * fit * free)
            change[i] += (occam - (free - q) * gain) / 2
        else:
            change[i] = math.inf
    if free < q - 1 + SPARE_CELLS:
        change.fill(math.inf)


@lean_kernel
def _keep_slopes(
    sums: Regression, q: int, site: int, free: float, ridge: float
) -> tuple[float, float]:
    """Store the site's optimum. Returns the determinant's part in its estimate, and α²."""
    u, fit = sums.solution, dot(sums.solution[:q], sums.solution)
    solve_upper(sums.factor, u, q)
    for a in range(1, q - 1):
        sums.family.slopes[site, a - 1] = -u[a] / u[q - 1]
    if ridge * dot(u[1 : q - 1], u[1:]) > ALL_RIDGE * fit:
        return -math.inf, 0.0
    return -(free - q + 1) * math.log(abs(fit / u[q - 1])), fit / u[q - 1] ** 2 / free


@lean_kernel
def fit_family(
    sample: Sample,
    draft: Draft,
    sums: Regression,
    q: int,
    slope_scale: float,
    keep: bool,
    change: np.ndarray,
) -> tuple[float, float]:
    """The cost of the family's q columns, counting the change in the determinant; and its ridge.

    With `keep`, the best slopes stay in the family, and the cost is without the determinant.
    Where `change` is finite, it gets the change from adding that candidate, with the mechanisms as
    they are. It may be empty.
    """
    family, factor, apart, cost = sums.family, sums.factor, 0, 0.0
    j, baseline = family.columns[q - 1], len(family.role)
    assign_roles(sample.mechanisms, sample.order, j, family.columns[1 : q - 1], family.role)
    for c in range(baseline):
        if family.role[c]:
            sums.apart[apart], apart = c, apart + 1
            cost += math.log(sample.squares[c, -1]) / 2 if family.role[c] == SHIFTED else 0.0
    per_slope, new_ridge = math.log(slope_scale), draft.ridge[j]
    for k in range(apart + 1):
        site, without = (sums.apart[k], 0) if k < apart else (baseline, apart)
        if (k < apart and family.role[site] != OWN) or without == baseline:
            for a in range(q - 2):
                family.slopes[site, a] = 0.0
            continue
        ridge = draft.ridge[j]
        while True:
            cells, free = _gather(sample, draft, sums, q, site, without)
            squares = factor[q - 1, q - 1]
            for a in range(1, q - 1):
                factor[a, a] += ridge
            if free < q - 2 + SPARE_CELLS or not cholesky(factor, q, sums.nonzero):
                return math.inf, new_ridge
            left = factor[q - 1, q - 1] ** 2
            if left <= EXACT_FIT * squares:
                return math.inf, new_ridge
            solve_lower(factor, sums.solution, q)
            fit = dot(sums.solution[:q], sums.solution)
            noise = left * fit / sums.solution[q - 1] ** 2  # on a steep loop, far more than `left`
            if not ridge * free * slope_scale**2 > STALE_RIDGE * noise:
                break
            ridge = noise / (free * slope_scale**2)
        cost += free * (1 + LOG_2PI) / 2 - (free - q + 1) * math.log(fit * free) / 2 - LOG_2PI
        cost += half_log_determinant(factor, q - 1) + math.log(2 * free) / 2 + (q - 2) * per_slope
        if len(change):
            _gather_candidates(sample, draft, sums, q, site, without, cells)
            _add_candidates(sums, q, free, ridge, slope_scale, change)
        if keep:
            determinant, variance = _keep_slopes(sums, q, site, free, ridge)
            cost, new_ridge = cost - determinant, variance / slope_scale**2
            if new_ridge > ridge:  # which then charged less than the prior, so slopes could run off
                slopes = family.slopes[site, : q - 2]
                cost += (1 - ridge / new_ridge) * dot(slopes, slopes) / (2 * slope_scale**2)
    return cost, new_ridge
