"""A graph with working slopes, whose score can be estimated one variable at a time.

The draft is the linear Gaussian model. det(I − B) is linear in each variable's slopes, so with the
other variables held, one mechanism's optimum has a closed form even in a loop: for the moments S of
its columns, and w the variable's total effects on them, −log likelihood is −n/2 log(wᵀ S⁻¹ w) and
a constant. One more parent is one more row of a Cholesky factor.
"""

import math
from typing import NamedTuple

import numpy as np

from equiloop.kernels import lean_kernel
from equiloop.model.algebra import add_scaled, assign, change_slopes, dot, half_log_determinant
from equiloop.model.algebra import cholesky, solve_lower, solve_upper
from equiloop.model.prior import LOG_2PI
from equiloop.model.sample import EXACT_FIT, OWN, SHIFTED, SPARE_CELLS, Sample, assign_roles


class Draft(NamedTuple):
    """For d variables in K conditions. As an index of conditions, K stands for the baseline."""

    graph: np.ndarray  # (d, d), row causes column
    parents: np.ndarray  # (d, d): each variable's list
    degree: np.ndarray  # (d,): its length
    changed: np.ndarray  # (d, K): the conditions in which a variable's slopes are not the baseline's
    changes: np.ndarray  # (d,): how many they are
    slopes: np.ndarray  # (d, K + 1, d): by effect, condition and place in the list of parents
    total: np.ndarray  # (d, d): the baseline's total effects, (I − B)⁻¹
    ridge: np.ndarray  # (d,): α² / λ², which stands in for the prior on the slopes
    cost: np.ndarray  # (d,): each variable's share of the score, without the determinant
    feedback: np.ndarray  # (1,): the determinant's share
    revision: np.ndarray  # (d,): equal in two drafts where a variable's entries are equal


class Bench(NamedTuple):
    """Room to work on one variable."""

    effects: np.ndarray  # (K + 1, d + 1): its total effects in each condition; last, Σ over cells
    altered: np.ndarray  # (K, d): in each condition, who has other slopes than the baseline's
    alterations: np.ndarray  # (K,)
    role: np.ndarray  # (K,)
    apart: np.ndarray  # (K,): the conditions where its role is not the baseline
    columns: np.ndarray  # (d + 1,): the constant, the parents on trial, the variable
    room: np.ndarray  # (d + 1,)
    factor: np.ndarray  # (d + 1, d + 1)
    cross: np.ndarray  # (d + 4, d + 1): the columns' moments with every candidate parent
    vector: np.ndarray  # (2, d + 1)
    slopes: np.ndarray  # (K + 1, d): those that the trial found
    change: np.ndarray  # (d,): in the score, if a candidate is added
    found: np.ndarray  # (2,): the trial's cost and α²
    clock: np.ndarray  # (1,): the last revision number


def empty_draft(sample: Sample) -> Draft:
    d, k = sample.role.shape
    return Draft(
        np.zeros((d, d), bool),
        *(np.zeros(shape, np.int64) for shape in ((d, d), d, (d, k), d)),
        np.zeros((d, k + 1, d)),
        np.eye(d),
        *(np.zeros(size) for size in (d, d, 1)),
        np.zeros(d, np.int64),
    )


def empty_bench(sample: Sample) -> Bench:
    d, k = sample.role.shape
    return Bench(
        np.zeros((k + 1, d + 1)),
        np.zeros((k, d), np.int64),
        np.zeros(k, np.int64),
        np.zeros(k, np.int8),
        np.zeros(k, np.int64),
        np.zeros(d + 1, np.int64),
        np.zeros(d + 1, np.int64),
        *(np.zeros(s) for s in ((d + 1, d + 1), (d + 4, d + 1), (2, d + 1), (k + 1, d), d, 2)),
        np.zeros(1, np.int64),
    )


@lean_kernel
def copy_draft(into: Draft, draft: Draft) -> None:
    for j in range(len(draft.degree)):
        if into.revision[j] == draft.revision[j]:
            continue
        for a in range(into.degree[j]):
            into.graph[into.parents[j, a], j] = False
        for a in range(draft.degree[j]):
            into.parents[j, a] = draft.parents[j, a]
            into.graph[draft.parents[j, a], j] = True
            into.slopes[j, -1, a] = draft.slopes[j, -1, a]
        for k in range(draft.changes[j]):
            c = into.changed[j, k] = draft.changed[j, k]
            for a in range(draft.degree[j]):
                into.slopes[j, c, a] = draft.slopes[j, c, a]
        into.degree[j], into.changes[j] = draft.degree[j], draft.changes[j]
        into.ridge[j], into.cost[j] = draft.ridge[j], draft.cost[j]
        into.revision[j] = draft.revision[j]
    into.feedback[0] = draft.feedback[0]
    assign(into.total, draft.total)


@lean_kernel
def _detour(draft: Draft, row: int, v: int, c: int) -> float:
    """How the total effect of `row` on v, by way of v's parents, differs in condition c."""
    through = 0.0
    for a in range(draft.degree[v]):
        change = draft.slopes[v, c, a] - draft.slopes[v, -1, a]
        through += draft.total[row, draft.parents[v, a]] * change
    return through


@lean_kernel
def trace_effects(sample: Sample, draft: Draft, bench: Bench, j: int) -> None:
    """Row j of (I − B)⁻¹ in each condition, from the baseline's by Woodbury's identity."""
    d, system, right = len(draft.degree), bench.factor, bench.vector[0]
    bench.alterations.fill(0)
    for v in range(d):
        for k in range(draft.changes[v] if draft.degree[v] else 0):
            c = draft.changed[v, k]
            bench.altered[c, bench.alterations[c]] = v
            bench.alterations[c] += 1
    bench.effects[-1].fill(0.0)
    for c in range(len(bench.role)):
        effects, altered = bench.effects[c, :d], bench.altered[c, : bench.alterations[c]]
        for i in range(d):
            effects[i] = draft.total[j, i]
        reached = False
        for a in range(len(altered)):
            right[a] = _detour(draft, j, altered[a], c)
            reached |= abs(right[a]) > 1e-12
        if reached:
            for a in range(len(altered)):
                for b in range(len(altered)):
                    system[a, b] = (a == b) - _detour(draft, altered[b], altered[a], c)
            for a in range(len(altered)):  # Gauss and Jordan
                for b in range(len(altered)):
                    if b != a and system[b, a] != 0:
                        ratio = -system[b, a] / system[a, a]
                        right[b] += ratio * right[a]
                        for k in range(a + 1, len(altered)):
                            system[b, k] += ratio * system[a, k]
            for a in range(len(altered)):
                add_scaled(effects, right[a] / system[a, a], draft.total[altered[a]])
        add_scaled(bench.effects[-1, :d], sample.squares[c, -1], effects)


@lean_kernel
def ignore_feedback(sample: Sample, bench: Bench, j: int) -> None:
    """Instead of `trace_effects`, where no parent can be a descendant."""
    bench.effects.fill(0.0)
    for c in range(len(bench.role)):
        bench.effects[c, j] = 1.0
    bench.effects[-1, j] = sample.squares[-1, -1]


@lean_kernel
def _gather(sample: Sample, bench: Bench, q: int, site: int, apart: int) -> tuple[float, float]:
    """A site's moments into `factor`, and mean total effects into `vector[0]`.

    The baseline is all conditions less the first `apart` of `bench.apart`. Returns its cells, and
    those less one for each shifted condition.
    """
    columns, factor, w = bench.columns, bench.factor, bench.vector[0]
    cells, shifts = sample.squares[site, -1], 0
    for a in range(q):
        w[a] = bench.effects[site, columns[a]]
        for b in range(a, q):
            factor[a, b] = sample.moments[site, columns[a], columns[b]]
    for k in range(apart):
        c = bench.apart[k]
        moments, count = sample.moments[c], sample.squares[c, -1]
        if bench.role[c] == SHIFTED:
            shifts += 1
            for a in range(q):
                for b in range(a, q):
                    factor[a, b] -= moments[-1, columns[a]] * moments[-1, columns[b]] / count
        else:
            cells -= count
            for a in range(q):
                w[a] -= count * bench.effects[c, columns[a]]
                for b in range(a, q):
                    factor[a, b] -= moments[columns[a], columns[b]]
    for a in range(q if site == len(bench.role) else 0):
        w[a] /= cells
    return cells, cells - shifts


@lean_kernel
def _gather_candidates(
    sample: Sample, bench: Bench, q: int, site: int, apart: int, cells: float
) -> None:
    """The same for every candidate: `cross` gets q rows of moments, then squares and effects."""
    columns, cross = bench.columns, bench.cross
    for a in range(q):
        assign(cross[a], sample.moments[site, columns[a]])
    assign(cross[q], sample.squares[site])
    share = 1 / cells if site == len(bench.role) else 1.0
    for i in range(cross.shape[1]):
        cross[q + 1, i] = bench.effects[site, i] * share
    for k in range(apart):
        c = bench.apart[k]
        sums, count = sample.moments[c, -1], sample.squares[c, -1]
        if bench.role[c] == SHIFTED:
            for a in range(q):
                add_scaled(cross[a], -sums[columns[a]] / count, sums)
            for i in range(len(sums)):
                cross[q, i] -= sums[i] * sums[i] / count
        else:
            for a in range(q):
                add_scaled(cross[a], -1.0, sample.moments[c, columns[a]])
            add_scaled(cross[q], -1.0, sample.squares[c])
            add_scaled(cross[q + 1], -count * share, bench.effects[c])


@lean_kernel
def _add_candidates(bench: Bench, q: int, free: float, ridge: float, slope_scale: float) -> None:
    """Add to `change` what each candidate would do to this site's score."""
    factor, cross, y = bench.factor, bench.cross, bench.vector[0, :q]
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
    for i in range(len(bench.change)):
        left = spread[i] + ridge
        given_parents = left + last[i] * last[i]
        if bench.change[i] < math.inf and left > 1e3 * EXACT_FIT * given_parents:
            gain = math.log(1 + effect[i] * effect[i] / (left * fit))
            occam = math.log(slope_scale**2 * given_parents * fit * free)
            bench.change[i] += (occam - (free - q) * gain) / 2
        else:
            bench.change[i] = math.inf
    if free < q - 1 + SPARE_CELLS:
        bench.change.fill(math.inf)


@lean_kernel
def _keep_slopes(bench: Bench, q: int, site: int, free: float) -> float:
    """Store the site's optimum; returns what turns its estimate into a cost without determinant."""
    u, fit = bench.vector[0], dot(bench.vector[0, :q], bench.vector[0])
    solve_upper(bench.factor, u, q)
    for a in range(1, q - 1):
        bench.slopes[site, a - 1] = -u[a] / u[q - 1]
    bench.found[1] = fit / u[q - 1] ** 2 / free
    return (free - q + 1) * math.log(abs(fit / u[q - 1]))


@lean_kernel
def estimate(
    sample: Sample, bench: Bench, q: int, ridge: float, slope_scale: float, widen: bool, keep: bool
) -> float:
    """The variable's cost with the q `bench.columns`, counting the change in the determinant.

    `widen` also estimates each candidate parent that leaves the mechanisms as they are, where
    `bench.change` is finite. `keep` leaves the optimum for `commit`.
    """
    factor, conditions, apart, score = bench.factor, len(bench.role), 0, 0.0
    assign_roles(sample, bench.columns[q - 1], bench.columns[1 : q - 1], bench.role)
    for c in range(conditions):
        if bench.role[c]:
            bench.apart[apart], apart = c, apart + 1
            score += math.log(sample.squares[c, -1]) / 2 if bench.role[c] == SHIFTED else 0.0
    bench.found[0], bench.found[1] = 0.0, ridge * slope_scale**2
    for k in range(apart + 1):
        site, without = (bench.apart[k], 0) if k < apart else (conditions, apart)
        if (k < apart and bench.role[site] != OWN) or without == conditions:
            for a in range(q - 2):
                bench.slopes[site, a] = 0.0
            continue
        cells, free = _gather(sample, bench, q, site, without)
        squares = factor[q - 1, q - 1]
        for a in range(1, q - 1):
            factor[a, a] += ridge
        if free < q - 2 + SPARE_CELLS or not cholesky(factor, q, bench.room):
            return math.inf
        if factor[q - 1, q - 1] ** 2 <= EXACT_FIT * squares:
            return math.inf
        solve_lower(factor, bench.vector[0], q)
        fit = dot(bench.vector[0, :q], bench.vector[0])
        score += free * (1 + LOG_2PI) / 2 - (free - q + 1) * math.log(fit * free) / 2 - LOG_2PI
        score += half_log_determinant(factor, q - 1) + math.log(2 * free * slope_scale ** (2 * q - 4)) / 2
        if widen:
            _gather_candidates(sample, bench, q, site, without, cells)
            _add_candidates(bench, q, free, ridge, slope_scale)
        if keep:
            bench.found[0] += _keep_slopes(bench, q, site, free)
    bench.found[0] += score
    return score


@lean_kernel
def feedback_change(sample: Sample, draft: Draft, bench: Bench, q: int) -> float:
    """What the kept slopes would do to the determinant's share, exactly."""
    j, change = bench.columns[q - 1], 0.0
    for c in range(len(bench.role)):
        site = c if bench.role[c] >= OWN else len(bench.role)
        ratio = bench.effects[c, j]
        for a in range(q - 2):
            ratio -= bench.effects[c, bench.columns[a + 1]] * bench.slopes[site, a]
        if abs(ratio - 1) > 1e-12:
            change -= sample.squares[c, -1] * math.log(abs(ratio))
    return change


@lean_kernel
def commit(draft: Draft, bench: Bench, q: int, slope_scale: float) -> None:
    """Give the variable the parents and the slopes that `estimate` kept."""
    j, causes, change, count = bench.columns[q - 1], bench.room, bench.vector[0], 0
    for a in range(q - 2):
        causes[a], change[a], count = bench.columns[a + 1], bench.slopes[-1, a], a + 1
    for old in range(draft.degree[j]):
        i, a = draft.parents[j, old], 0
        while a < q - 2 and causes[a] != i:
            a += 1
        if a == q - 2:
            a, causes[count], change[count], count = count, i, 0.0, count + 1
        change[a] -= draft.slopes[j, -1, old]
        draft.graph[i, j] = False
    change_slopes(draft.total, j, causes[:count], change)

    draft.degree[j], draft.changes[j] = q - 2, 0
    for a in range(q - 2):
        draft.parents[j, a], draft.slopes[j, -1, a] = causes[a], bench.slopes[-1, a]
        draft.graph[causes[a], j] = True
    for c in range(len(bench.role)):
        if bench.role[c] >= OWN:
            draft.changed[j, draft.changes[j]] = c
            draft.changes[j] += 1
            for a in range(q - 2):
                draft.slopes[j, c, a] = bench.slopes[c, a]
    draft.cost[j], draft.ridge[j] = bench.found[0], bench.found[1] / slope_scale**2
    bench.clock[0] += 1
    draft.revision[j] = bench.clock[0]
