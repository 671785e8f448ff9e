"""A variable's total effects in each condition of a draft: all that it must know of the loops."""

import math
from typing import NamedTuple

import numpy as np

from equiloop.models.paper.draft import Draft, Family
from equiloop.models.paper.mechanisms import OWN
from equiloop.models.paper.sample import Sample
from equiloop.numerics.algebra import assign
from equiloop.numerics.kernels import inlined_kernel, lean_kernel

NO_DETOUR = 1e-12
"""A smaller difference between total effects is a rounding error."""


class Effects(NamedTuple):
    """In a condition they are the baseline's, plus shares of the baseline effects of the variables
    that have slopes of their own there. Row K has the sum over all cells."""

    baseline: np.ndarray  # (d + 1,)
    altered: np.ndarray  # (K + 1, d): the list of those variables
    length: np.ndarray  # (K + 1,): of that list
    shares: np.ndarray  # (K + 1, d)
    system: np.ndarray  # (d, d): the equations for one condition's shares

    @classmethod
    def empty(cls, d: int, conditions: int) -> "Effects":
        altered, count = np.zeros((conditions + 1, d), np.int64), np.zeros(conditions + 1, np.int64)
        return cls(np.zeros(d + 1), altered, count, np.zeros(altered.shape), np.zeros((d, d)))


@inlined_kernel
def _detour(draft: Draft, row: int, v: int, c: int) -> float:
    """How the total effect of `row` on v, by way of v's parents, differs in condition c."""
    through, slopes = 0.0, draft.slopes
    i, k, here, usual = np.uint64(row), np.uint64(v), np.uint64(c), np.uint64(slopes.shape[1] - 1)
    for a in range(np.uint64(draft.degree[k])):
        on_parent = draft.total[i, np.uint64(draft.parents[k, a])]
        through += on_parent * (slopes[k, here, a] - slopes[k, usual, a])
    return through


@lean_kernel
def _solve_shares(draft: Draft, effects: Effects, c: int) -> None:
    """From the detours in their place, by Gauss and Jordan."""
    count, system = effects.length[c], effects.system
    altered, shares = effects.altered[c], effects.shares[c]
    for a in range(count):
        for b in range(count):
            system[a, b] = (a == b) - _detour(draft, altered[b], altered[a], c)
    for a in range(count):
        for b in range(count):
            if b != a and system[b, a] != 0:
                ratio = -system[b, a] / system[a, a]
                shares[b] += ratio * shares[a]
                for k in range(a + 1, count):
                    system[b, k] += ratio * system[a, k]
    for a in range(count):
        shares[a] /= system[a, a]


@lean_kernel
def trace_effects(sample: Sample, draft: Draft, effects: Effects, j: int, acyclic: bool) -> None:
    """Row j of (I − B)⁻¹ in each condition, from the baseline's by Woodbury's identity.

    With `acyclic`, no parent can be a descendant, and only j's effect on itself matters. Indices
    are unsigned, which spares the tests for negative ones.
    """
    d, summed, length = len(draft.degree), effects.shares[-1], effects.length
    for c in range(len(length)):
        length[c] = 0
    if acyclic:
        for i in range(d + 1):
            effects.baseline[i] = i == j
        return
    assign(effects.baseline, draft.total[j])
    for v in range(d):
        summed[v] = 0.0
        for k in range(np.uint64(draft.owned[v] if draft.degree[v] else 0)):
            c = draft.own[v, k]
            own, at = np.uint64(c), np.uint64(length[c])
            effects.altered[own, at], effects.shares[own, at] = v, _detour(draft, j, v, c)
            length[own] += 1
    for c in range(len(length) - 1):
        reached = False
        for a in range(np.uint64(length[c])):
            reached |= abs(effects.shares[c, a]) > NO_DETOUR
        length[c] *= reached
        if reached:
            _solve_shares(draft, effects, c)
            for a in range(np.uint64(length[c])):
                summed[effects.altered[c, a]] += sample.squares[c, -1] * effects.shares[c, a]
    count = 0
    for v in range(d):
        if summed[v] != 0:
            effects.altered[-1, count], summed[count], count = v, summed[v], count + 1
    length[-1] = count


@lean_kernel
def _determinant_ratio(family: Family, total: np.ndarray, site: int, q: int) -> float:
    ratio = total[family.columns[q - 1]]
    for a in range(q - 2):
        ratio -= total[family.columns[a + 1]] * family.slopes[site, a]
    return ratio


@lean_kernel
def feedback_change(
    sample: Sample, draft: Draft, effects: Effects, family: Family, q: int
) -> float:
    """What the family's slopes would do to the determinant's share of the score, exactly."""
    baseline, last, log_ratio, change = len(family.role), 1.0, 0.0, 0.0
    usual = _determinant_ratio(family, effects.baseline, baseline, q)
    for c in range(baseline):
        site = c if family.role[c] >= OWN else baseline
        ratio = usual if site == baseline else _determinant_ratio(family, effects.baseline, site, q)
        for k in range(effects.length[c]):
            detour = draft.total[effects.altered[c, k]]
            ratio += effects.shares[c, k] * _determinant_ratio(family, detour, site, q)
        if ratio != last:
            last, log_ratio = ratio, math.log(abs(ratio))
        change -= sample.squares[c, -1] * log_ratio
    return change
