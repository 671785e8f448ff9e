"""Other systems with the same covariance: two variables' equations, mixed.

A rotation keeps the two noises independent. It reverses an edge, or turns a loop into its mirror
image. A shear trades an edge for a hidden cause. Either may make the system sparser, in a way that
no single step can, or leave it as sparse, and then the data cannot tell the two apart.
"""

import math
from typing import NamedTuple

import numpy as np

from equiloop.models.full.fit import Fit
from equiloop.models.full.terms import SLOPE_SCALE, Kind
from equiloop.numerics.kernels import inner_kernel, kernel

FAINT = 2.0
"""An entry with a smaller z² is taken to be zero already."""
UNABSORBED = 0.4
"""Of an entry's information, about this much is left when the other entries may adjust."""
MOST_SHARED = 0.8
"""Two equations whose noises share more of their variance are one equation, written twice."""
SHEARS, SIBLINGS = 0.25, 0.4
"""Shares of a walk's steps. Two children of the same parents may be a loop in disguise, and at
this share the way there is taken about as often as the way back."""


class Equations(NamedTuple):
    """Equation j is Σ entries[j] × (the variables, the exposures, the hidden states) = noise j."""

    entries: np.ndarray
    noise: np.ndarray  # the covariance
    information: np.ndarray  # of each column of `entries`, for a noise of variance 1
    prices: np.ndarray  # like `entries`
    cells: float
    pair_price: float

    @classmethod
    def of(cls, fit: Fit) -> "Equations":
        s, setting, terms = fit.system, fit.setting, fit.setting.terms
        m, dispersion, entry = setting.moments, setting.dispersion, setting.entry(fit.members)
        d, cells, error = len(fit.graph), dispersion.counts.sum(), dispersion.error
        pushed = setting.layout.is_reagent
        price = np.append(entry, entry.max())[terms.number]
        prices = [terms.of_kind(price, kind) for kind in (Kind.EDGE, Kind.SHIFT, Kind.STATE)]
        prices[1] = prices[1][pushed]
        information = [
            cells * s.noise[-1] + m.weights @ s.levels**2 / error / 2,
            m.weights @ setting.layout.exposed[:, pushed] / error,
            np.full(len(s[Kind.STATE]), cells),
        ]
        entries = np.vstack([np.eye(d) - s[Kind.EDGE], -s[Kind.SHIFT][pushed], -s[Kind.STATE]])
        noise = s[Kind.PAIR] + s[Kind.PAIR].T + np.diag(s.noise[-1])
        return cls(
            entries.T.copy(),
            noise,
            np.concatenate(information) * UNABSORBED,
            np.vstack(prices).T.copy(),
            cells,
            terms.of_kind(price, Kind.PAIR)[0, -1],
        )

    def copy(self) -> "Equations":
        return self._replace(entries=self.entries.copy(), noise=self.noise.copy())


@inner_kernel
def _cost(e: Equations, i: int, j: int, mix: np.ndarray) -> float:
    """About what equations i and j add to the score, once mixed: an entry costs its price, or the
    fit that is lost without it. Scales `mix`, so that each equation has its own variable at 1."""
    cost, own, variance = 0.0, (i, j), np.zeros(2)
    for k in range(2):
        pivot = mix[k, 0] * e.entries[i, own[k]] + mix[k, 1] * e.entries[j, own[k]]
        a, b = mix[k, 0], mix[k, 1] = mix[k, 0] / pivot, mix[k, 1] / pivot
        variance[k] = a * a * e.noise[i, i] + 2 * a * b * e.noise[i, j] + b * b * e.noise[j, j]
        for r in range(e.entries.shape[1]):
            if r != own[k]:
                square = (a * e.entries[i, r] + b * e.entries[j, r]) ** 2
                cost += min(square * e.information[r] / variance[k] / 2, e.prices[own[k], r])
                cost += square / (2 * SLOPE_SCALE**2) * (r < len(e.noise))  # the prior on slopes
        for r in range(len(e.noise)):
            if r != i and r != j:
                square = (a * e.noise[i, r] + b * e.noise[j, r]) ** 2
                cost += min(square * e.cells / variance[k] / e.noise[r, r] / 2, e.pair_price)
    between = mix[0, 0] * mix[1, 0] * e.noise[i, i] + mix[0, 1] * mix[1, 1] * e.noise[j, j]
    between += (mix[0, 0] * mix[1, 1] + mix[0, 1] * mix[1, 0]) * e.noise[i, j]
    cost += min(between**2 * e.cells / variance[0] / variance[1] / 2, e.pair_price)
    distinct = (
        min(variance[0], variance[1]) > 0 and between**2 < MOST_SHARED * variance[0] * variance[1]
    )
    settles = mix[0, 0] * mix[1, 1] > mix[0, 1] * mix[1, 0]  # else det(I − B) changes its sign
    return cost if distinct and settles and cost < math.inf else math.inf


@inner_kernel
def _mix(e: Equations, i: int, j: int, r: int, shear: bool) -> np.ndarray:
    """The mix that clears entry r of equation j; past the entries, a covariance of its noise."""
    source, at = (e.entries, r) if r < e.entries.shape[1] else (e.noise, r - e.entries.shape[1])
    mix = np.zeros((2, 2))
    a, b = mix[1, 0], mix[1, 1] = -source[j, at], source[i, at]
    mix[0, 0] = 1.0 if shear else a * e.noise[i, j] + b * e.noise[j, j]
    mix[0, 1] = 0.0 if shear else -(a * e.noise[i, i] + b * e.noise[i, j])
    return mix


@inner_kernel
def _clear(e: Equations, j: int) -> np.ndarray:
    """The entries of equation j that are clearly there."""
    found, count, width = (
        np.empty(e.entries.shape[1] + len(e.noise), np.int64),
        0,
        e.entries.shape[1],
    )
    for r in range(len(found)):
        if r < width:
            square = e.entries[j, r] ** 2 * e.information[r]
        else:
            square = e.noise[j, r - width] ** 2 * e.cells / e.noise[r - width, r - width]
        if square > FAINT * e.noise[j, j] and r != j and r != j + width:
            found[count], count = r, count + 1
    return found[:count]


@kernel
def apply(e: Equations, i: int, j: int, mix: np.ndarray) -> None:
    for table in (e.entries, e.noise):
        for r in range(table.shape[1]):
            x, y = table[i, r], table[j, r]
            table[i, r], table[j, r] = mix[0, 0] * x + mix[0, 1] * y, mix[1, 0] * x + mix[1, 1] * y
    for r in range(len(e.noise)):
        x, y = e.noise[r, i], e.noise[r, j]
        e.noise[r, i], e.noise[r, j] = mix[0, 0] * x + mix[0, 1] * y, mix[1, 0] * x + mix[1, 1] * y


@inner_kernel
def _unmixed(e: Equations, i: int, j: int) -> float:
    mix = np.zeros((2, 2))
    mix[0, 0] = mix[1, 1] = 1.0
    return _cost(e, i, j, mix)


@kernel
def best_mix(e: Equations, i: int, j: int) -> tuple[float, np.ndarray]:
    """Of those that clear an entry of equation j, with its change in the score."""
    least, best, now = math.inf, np.zeros((2, 2)), _unmixed(e, i, j)
    for r in _clear(e, j):
        for shear in range(2):
            mix = _mix(e, i, j, r, shear == 1)
            cost = _cost(e, i, j, mix)
            if cost < least:
                least, best = cost, mix
    return least - now, best


@inner_kernel
def _sibling(e: Equations, j: int, r: int, first: int) -> int:
    """From `first` on, another equation that clearly has entry r; j if there is none."""
    for k in range(len(e.noise)):
        i = (first + k) % len(e.noise)
        if i != j and e.entries[i, r] ** 2 * e.information[r] > FAINT * e.noise[i, i]:
            return i
    return j


@kernel
def walk(e: Equations, movable: np.ndarray, heats: np.ndarray, rng: np.random.Generator) -> float:
    """Metropolis's steps among the `movable` variables, one at each heat. Returns the change."""
    total, d, width = 0.0, len(e.noise), e.entries.shape[1]
    for heat in heats:
        j = int(d * rng.random())
        clear = _clear(e, j)
        if not (movable[j] and len(clear)):
            continue
        partner, r = clear[int(len(clear) * rng.random())], clear[int(len(clear) * rng.random())]
        i = partner if partner < width else partner - width
        if r < width and rng.random() < SIBLINGS:
            i = partner = _sibling(e, j, r, int(d * rng.random()))
        if d <= partner < width or i == j or not movable[i]:
            continue
        mix = _mix(e, i, j, r, rng.random() < SHEARS)
        change = _cost(e, i, j, mix) - _unmixed(e, i, j)
        if -math.inf < change < -heat * math.log(rng.random()):
            apply(e, i, j, mix)
            total += change
    return total


def movable(fit: Fit) -> np.ndarray:
    """Where a reagent changes a variable's slopes, no mix of its equation keeps the covariances."""
    acted_on = fit.has(Kind.ACTIVITY).sum(0) * fit.graph.sum(1) + fit.has(Kind.GAIN).sum(0)
    return acted_on == 0


def rewritten(fit: Fit, e: Equations) -> Fit | None:
    """The fit with the entries that are worth their price, or None if the constraints forbid it."""
    terms, d, variance = fit.setting.terms, len(e.noise), np.diag(e.noise)
    before, spread = Equations.of(fit), np.outer(variance, variance)
    worth = e.entries**2 * e.information >= 2 * e.prices * variance[:, None]
    entries = e.entries * (worth | np.isclose(e.entries, before.entries, atol=0))
    worth = e.noise**2 * e.cells > 2 * e.pair_price * spread
    noise = e.noise * (worth | np.isclose(e.noise, before.noise, atol=0))
    values, pushed = fit.system.values.copy(), fit.setting.layout.is_reagent
    slopes, shifts, states = np.split(-entries.T, [d, d + pushed.sum()])
    np.fill_diagonal(slopes, 0)
    terms.of_kind(values, Kind.EDGE)[:], terms.of_kind(values, Kind.STATE)[:] = slopes, states
    terms.of_kind(values, Kind.SHIFT)[pushed] = shifts
    terms.of_kind(values, Kind.PAIR)[:] = np.triu(noise, 1)
    terms.of_kind(values, Kind.NOISE)[:] = np.log(variance)
    allowed = fit.setting.constraints.allow((slopes != 0) | (fit.links > fit.has(Kind.EDGE)))
    return Fit.at(fit.setting, values) if allowed else None
