"""Reversing edges in all groups at once, by the rotations of `rewrites`.

Where all cells together do not tell an edge's direction, the groups may. A cause that only varies
more in one group leaves its own slope alike, but makes the reversed one differ.
"""

import math
from typing import NamedTuple

import numpy as np

from equiloop.models.full.fit import Fit
from equiloop.models.full.rewrites import Equations, movable, rewritten
from equiloop.models.full.terms import Kind
from equiloop.numerics.algebra import assign
from equiloop.numerics.kernels import inner_kernel, kernel

DIFFERENCE = 4.0
"""About what a slope that differs adds to the score."""
HEATS = np.geomspace(4, 1, 100)
"""For each variable, a step at each. The first can take on a difference to be rid of two."""


class Stack(NamedTuple):
    """The groups' `Equations`, padded with zeros to one width."""

    entries: np.ndarray  # groups by equations by entries
    noise: np.ndarray  # groups by equations: the variance
    information: np.ndarray  # groups by entries
    prices: np.ndarray  # equations by entries

    @classmethod
    def of(cls, each: list[Equations]) -> "Stack":
        width = max(len(e.information) for e in each)
        entries, information, prices = (
            np.array([np.c_[x, np.zeros((len(x), width - x.shape[1]))] for x in parts])
            for parts in zip(
                *((e.entries, e.information[None], e.prices) for e in each), strict=True
            )
        )
        noise = np.array([np.diag(e.noise) for e in each])
        return cls(entries, noise, information[:, 0].copy(), prices.max(0))


@inner_kernel
def _slope(s: Stack, j: int, r: int) -> tuple[float, float]:
    """What entry r of equation j costs if no group has it, and if they do."""
    weights = total = squares = 0.0
    for g in range(len(s.noise)):
        weight, entry = s.information[g, r] / s.noise[g, j], s.entries[g, j, r]
        weights, total = weights + weight, total + weight * entry
        squares += weight * entry * entry
    apart = (squares - total * total / weights) / 2
    return squares / 2, s.prices[j, r] + min(apart, DIFFERENCE + (len(s.noise) - 1) / 2)


@inner_kernel
def _cost(s: Stack, j: int) -> float:
    """The groups share the slopes of equation j, and have their own pushes and hidden states."""
    cost, (groups, d, width) = 0.0, s.entries.shape
    for r in range(d):
        cost += min(_slope(s, j, r)) if r != j else 0.0
    for g in range(groups):
        for r in range(d, width):
            square = s.entries[g, j, r] ** 2 * s.information[g, r] / s.noise[g, j]
            cost += min(square / 2, s.prices[j, r])
    return cost


@inner_kernel
def _rotate(s: Stack, i: int, j: int) -> bool:
    """Clears entry i of equation j, unless that changes the sign of a group's det(I − B)."""
    for g in range(len(s.noise)):
        x, y, (u, v) = s.entries[g, i], s.entries[g, j], (s.noise[g, i], s.noise[g, j])
        slope = -y[i]
        first, second = v + slope * slope * u, 1 + slope * x[j]
        if not second > 0:
            return False
        for r in range(len(x)):
            x[r], y[r] = (v * x[r] - slope * u * y[r]) / first, (y[r] + slope * x[r]) / second
        s.noise[g, i], s.noise[g, j] = u * v / first, first / second**2
    return True


@kernel
def _walk(s: Stack, allowed: np.ndarray, heats: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Metropolis's steps, in place. Gives the slopes worth their price: effects by causes."""
    groups, d, width = s.entries.shape
    kept, entries, noise = (
        np.zeros((d, d), np.bool_),
        np.empty((2, groups, width)),
        np.empty((2, groups)),
    )
    for heat in heats:
        j = int(d * rng.random())
        i, parents = j, 0
        for r in range(d):
            without, within = _slope(s, j, r)
            if allowed[r, j] and within < without:
                parents += 1
                i = r if parents * rng.random() < 1 else i
        if i != j:
            before = _cost(s, i) + _cost(s, j)
            _swap(s, i, j, entries, noise, False)
            bound = before - heat * math.log(rng.random())
            if not (_rotate(s, i, j) and _cost(s, i) + _cost(s, j) < bound):
                _swap(s, i, j, entries, noise, True)
    for j in range(d):
        for r in range(d):
            without, within = _slope(s, j, r)
            kept[j, r] = within < without
    return kept


@inner_kernel
def _swap(s: Stack, i: int, j: int, entries: np.ndarray, noise: np.ndarray, back: bool) -> None:
    """Copies two equations aside, or back."""
    for k, own in enumerate((i, j)):
        for g in range(len(s.noise)):
            if back:
                assign(s.entries[g, own], entries[k, g])
                s.noise[g, own] = noise[k, g]
            else:
                assign(entries[k, g], s.entries[g, own])
                noise[k, g] = s.noise[g, own]


def turned(fits: list[Fit], rng: np.random.Generator) -> list[Fit]:
    """Systems that fit the groups as well, each about as often as it is probable. They may be the
    very same ones."""
    rules, paired = fits[0].setting.constraints, np.any([f.has(Kind.PAIR) for f in fits], axis=0)
    free = np.all([movable(fit) for fit in fits], axis=0) & ~(paired | paired.T).any(0)
    allowed = np.outer(free, free) & ~(
        rules.required | rules.forbidden.T | np.eye(len(free), dtype=bool)
    )
    allowed &= ~np.any([fit.links > fit.has(Kind.EDGE) for fit in fits], axis=0)
    if not (allowed & fits[0].graph).any() or not any(f.setting.moments.replicated for f in fits):
        return fits
    each, d = [Equations.of(fit) for fit in fits], len(free)
    before, stack = Stack.of(each), Stack.of(each)
    kept = _walk(stack, allowed, HEATS.repeat(d), rng)
    same = np.isclose(stack.entries, before.entries).all(0)[:, :d]
    if same.all():
        return fits
    stack.entries[:, :, :d] *= np.where(same, before.entries[:, :, :d].any(0), kept)
    new = []
    for fit, e, entries, noise in zip(fits, each, stack.entries, stack.noise, strict=True):
        e.entries[:], e.prices[:, :d] = entries[:, : len(e.information)], 0
        np.fill_diagonal(e.noise, noise)
        if (own := rewritten(fit, e)) is None:
            return fits
        new.append(own)
    return new
