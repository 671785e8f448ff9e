"""The gradient and Fisher's information of any terms, whether or not they are in the model.

A term changes a regime's covariance by c (u vᵀ + v uᵀ), and the conditions' shifts by z wᵀ. The
vectors u, v and w all come from one short list, so the products of that list with itself are all
that the derivatives need.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from equiloop.models.full.layout import Layout
from equiloop.models.full.system import System
from equiloop.models.full.terms import OF_EXPOSURES, Kind, Terms
from equiloop.numerics.algebra import assign, dot
from equiloop.numerics.kernels import inner_kernel, kernel

# Blocks of the list of vectors, each with one a variable; the factors' follow.
COVARIANCE, TOTAL, UNIT, ONWARD, INWARD, FACTORS = range(6)
# Blocks of the scales, whose product is c, and of the profiles, z. The first is all ones.
ONE, OUTGOING, INCOMING, NOISE, HALF, LOWER, VARIES, DIMNESS = range(8)
ONE, ACTING, REACH, LOST, SQUARE = range(5)
NONE = -1
BAND = 128
"""Rows of the information at a time, so that its products take little memory."""


class Recipe(NamedTuple):
    """Where each term finds its derivatives."""

    u: np.ndarray
    v: np.ndarray  # NONE if the term leaves the covariances alone
    u_scale: np.ndarray
    v_scale: np.ndarray
    w: np.ndarray  # NONE if it leaves the shifts alone
    profile: np.ndarray
    exposure: np.ndarray
    first: np.ndarray  # of each exposure, in `conditions`
    conditions: np.ndarray
    strengths: np.ndarray  # in each of those
    shares: np.ndarray  # exposures by regimes

    @classmethod
    def of(cls, terms: Terms, layout: Layout) -> "Recipe":
        table, d = terms.table, terms.initial.shape[1]
        i, j, factors = table.row, table.column, len(terms.of_kind(terms.initial, Kind.SIZE))
        total, unit, onward = TOTAL * d + j, UNIT * d + j, ONWARD * d + j
        entering, noise = INCOMING * d + j, NOISE * d + j
        recipes = {
            Kind.EDGE: (i, total, OUTGOING * d + i, entering, total, ACTING * d + i),
            Kind.BEND: (NONE, NONE, ONE, ONE, total, ACTING * d + i),
            Kind.PAIR: (TOTAL * d + i, total, INCOMING * d + i, entering, NONE, ONE),
            Kind.NOISE: (total, total, HALF * d, noise, NONE, ONE),
            Kind.BLUR: (unit, unit, HALF * d, ONE, NONE, ONE),
            Kind.DIM: (unit, unit, HALF * d, DIMNESS * d + j, NONE, ONE),
            Kind.INACTIVE: (NONE, NONE, ONE, ONE, onward, LOST * d + j),
            Kind.CURVE: (j, onward, LOWER * d + j, ONE, onward, SQUARE * d + j),
            Kind.SIZE: (FACTORS * d + i, unit, ONE, ONE, NONE, ONE),
            Kind.STATE: (FACTORS * d + factors + i, total, ONE, entering, NONE, ONE),
            Kind.SHIFT: (NONE, NONE, ONE, ONE, total, ONE),
            Kind.ACTIVITY: (j, onward, ONE, ONE, onward, REACH * d + j),
            Kind.GAIN: (INWARD * d + j, total, VARIES * d + j, ONE, NONE, ONE),
            Kind.SPREAD: (total, total, HALF * d, noise, NONE, ONE),
            Kind.STRAY: (NONE, NONE, ONE, ONE, unit, ONE),
            Kind.RELAY: (NONE, NONE, ONE, ONE, total, ONE),
            Kind.READING: (NONE, NONE, ONE, ONE, unit, ONE),
        }
        chosen = [table.kind == kind for kind in recipes]
        columns = (np.select(chosen, choices) for choices in zip(*recipes.values(), strict=True))
        return cls._make([*columns, i * np.isin(table.kind, OF_EXPOSURES), *_exposures(layout)])

    def under(self, layout: Layout) -> "Recipe":
        return Recipe._make([*self[:OF_TERMS], *_exposures(layout)])

    def of_terms(self, listed: np.ndarray, exposure: int) -> "Recipe":
        """For those terms alone, as if they belonged to that exposure."""
        own = Recipe._make([*(column[listed] for column in self[:OF_TERMS]), *self[OF_TERMS:]])
        return own._replace(exposure=np.full(len(listed), exposure))


OF_TERMS = Recipe._fields.index("first")


def _exposures(layout: Layout) -> tuple[np.ndarray, ...]:
    exposed = csc_array(layout.exposed)
    lists = exposed.indptr.astype(int), exposed.indices.astype(int), exposed.data
    return *lists, np.ascontiguousarray(layout.regimes.T)


class Tangent(NamedTuple):
    """The model at one point. After the regimes comes the system that the shifts follow."""

    vectors: np.ndarray  # regimes by vectors by variables
    scales: np.ndarray  # regimes by scales
    precisions: np.ndarray  # Σ⁻¹
    pulls: np.ndarray  # twice the gradient in Σ
    counts: np.ndarray
    profiles: np.ndarray  # profiles by conditions
    wells: np.ndarray  # the precision of a well's mean
    misses: np.ndarray  # vectors by conditions: the gradient in the shifts, along each vector
    weights: np.ndarray
    offsets: np.ndarray

    @classmethod
    def of(
        cls, s: System, precisions: np.ndarray, counts: np.ndarray, wells: np.ndarray
    ) -> "Tangent":
        m, slopes, (regimes, d) = s.moments, s[Kind.EDGE], s.noise.shape
        blocks = (
            s.states,
            s.total,
            np.eye(d),
            -slopes @ s.entering,
            -(slopes.T * s.outgoing[:, None]) @ s.states - s.hidden @ s.entering,
            s[Kind.SIZE],
            s[Kind.STATE] @ s.entering,
        )
        ends = np.cumsum([block.shape[-2] for block in blocks]).tolist()
        vectors = np.empty((regimes, ends[-1], d))
        for block, end in zip(blocks, ends, strict=True):
            vectors[:, end - block.shape[-2] : end] = block
        vectors[-1, ONWARD * d : INWARD * d] = np.eye(d) - s.total[-1]
        one, acting = np.ones((regimes, d)), s.levels + s.beyond
        scales = np.hstack(
            [one, s.outgoing, s.incoming, s.noise, one / 2, -m.regime_shifts, s.varies, m.dimness]
        )
        profiles = np.hstack([np.ones_like(acting), acting, -s.reach, -s.lost, -(m.shifts**2) / 2])
        pulls = counts[:, None, None] * (precisions - precisions @ m.covariances @ precisions)
        misses = vectors[-1] @ (wells @ -m.weigh(s.residuals).T)
        means = profiles.T.copy(), wells, misses, m.weights, m.offsets
        return cls(vectors, scales, precisions, pulls, counts, *means)


class _Regime(NamedTuple):
    """The listed terms that change one regime's covariance."""

    place: np.ndarray  # in the list
    u: np.ndarray  # in `products`
    v: np.ndarray
    c: np.ndarray
    products: np.ndarray  # xᵀ Σ⁻¹ y, for the vectors that the terms use


@inner_kernel
def _regime(
    recipe: Recipe, at: Tangent, listed: np.ndarray, g: int, gradient: np.ndarray
) -> _Regime:
    """Adds the regime's share to the terms' `gradient`."""
    indices, c = np.empty((3, len(listed)), np.uint64), np.empty(len(listed))
    vectors, scales = at.vectors[g], at.scales[g]
    used, slot, terms, count = np.empty(vectors.shape), np.full(len(vectors), -1), 0, 0
    for a in range(len(listed)):
        t = listed[a]
        share = recipe.shares[recipe.exposure[t], g]
        if recipe.v[t] == NONE or share == 0:
            continue
        for side in range(2):
            vector = recipe.v[t] if side else recipe.u[t]
            if slot[vector] < 0:
                assign(used[count], vectors[vector])
                slot[vector], count = count, count + 1
            indices[1 + side, terms] = slot[vector]
        indices[0, terms] = a
        c[terms], terms = share * scales[recipe.u_scale[t]] * scales[recipe.v_scale[t]], terms + 1
    used = used[:count]
    pulled = used @ at.pulls[g]
    for k in range(terms):
        gradient[indices[0, k]] += c[k] * dot(used[indices[1, k]], pulled[indices[2, k]])
    return _Regime(
        indices[0], indices[1], indices[2], c[:terms], (used @ at.precisions[g]) @ used.T
    )


@kernel
def slopes_and_curvatures(
    recipe: Recipe, at: Tangent, listed: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each term's gradient, and its information if no other term moves, nor any offset."""
    gradient, curvature = np.zeros(len(listed)), np.zeros(len(listed))
    for g in range(len(at.counts)):
        place, u, v, c, products = _regime(recipe, at, listed, g, gradient)
        for k in range(len(c)):
            own = products[u[k], u[k]] * products[v[k], v[k]] + products[u[k], v[k]] ** 2
            curvature[place[k]] += at.counts[g] * c[k] * c[k] * own
    weighed = at.vectors[-1] @ at.wells
    for a in range(len(listed)):
        t = listed[a]
        w, r = recipe.w[t], recipe.exposure[t]
        own = dot(weighed[w], at.vectors[-1, w])
        for k in range(recipe.first[r], recipe.first[r + 1] if w != NONE else 0):
            condition = recipe.conditions[k]
            z = recipe.strengths[k] * at.profiles[recipe.profile[t], condition]
            gradient[a] += z * at.misses[w, condition]
            curvature[a] += z * z * at.weights[condition] * own
    return gradient, curvature


@kernel
def information(recipe: Recipe, at: Tangent, listed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The listed terms' gradient, and Fisher's information between them."""
    n = len(listed)
    gradient, matrix = np.zeros(n), np.zeros((n, n))
    for g in range(len(at.counts)):
        place, u, v, c, products = _regime(recipe, at, listed, g, gradient)
        for a in range(len(c)):
            row, left, right = matrix[place[a]], products[u[a]], products[v[a]]
            scale = c[a] * at.counts[g]
            for b in range(np.uint64(a + 1)):
                row[place[b]] += (
                    scale * c[b] * (left[u[b]] * right[v[b]] + left[v[b]] * right[u[b]])
                )

    m, z, along, at_row = (
        0,
        np.zeros((n, len(at.weights))),
        np.empty((n, len(at.wells))),
        np.full(n, 0),
    )
    weighed = np.zeros(z.shape)
    for a in range(n):
        t = listed[a]
        w, r = recipe.w[t], recipe.exposure[t]
        for k in range(recipe.first[r], recipe.first[r + 1] if w != NONE else 0):
            condition = recipe.conditions[k]
            z[m, condition] = recipe.strengths[k] * at.profiles[recipe.profile[t], condition]
            weighed[m, condition] = z[m, condition] * at.weights[condition]
            gradient[a] += z[m, condition] * at.misses[w, condition]
        if w != NONE:
            assign(along[m], at.vectors[-1, w])
            at_row[m], m = a, m + 1
    z, along = z[:m], along[:m]
    offset = z @ at.offsets
    for start in range(0, m, BAND):
        end = min(start + BAND, m)
        plain, lost = weighed[start:end] @ z[:end].T, offset[start:end] @ offset[:end].T
        among = (along[start:end] @ at.wells) @ along[:end].T
        for a in range(end - start):
            row = matrix[at_row[start + a]]
            for b in range(start + a + 1):
                row[at_row[b]] += (plain[a, b] - lost[a, b]) * among[a, b]
    for a in range(n):
        for b in range(a):
            matrix[b, a] = matrix[a, b]
    return gradient, matrix
