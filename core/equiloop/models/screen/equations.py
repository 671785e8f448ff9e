"""Each gene's equation, and the draws of its terms given all other equations.

A *source* is a gene or a push. A gene's equation says that its residual does not move: neither in
another gene's experiment (one row a condition), nor with another gene's residual between cells
(one row a gene, if the covariance counts). Both are linear in that gene's own slopes.
"""

import math
from typing import NamedTuple

import numpy as np

from equiloop.numerics.algebra import (
    cholesky,
    dot,
    half_log_determinant,
    solve_lower,
    solve_upper,
)
from equiloop.numerics.kernels import inner_kernel, kernel, lean_kernel

CLEAR = 3.0
"""Standard errors. A regressor's smaller entries are mostly noise, which would bias its slope."""


class Equations(NamedTuple):
    """In every matrix but the sparse one, a row belongs to the gene whose equation it is."""

    slopes: np.ndarray  # genes by sources; the genes come first among the sources
    log_odds: np.ndarray  # of each slope's being there: ±inf if it must or must not be
    precision: np.ndarray  # of the prior on each source's slopes
    starts: np.ndarray  # how far each source is moved in each condition, in compressed rows
    conditions: np.ndarray
    levels: np.ndarray
    responses: np.ndarray  # genes by conditions
    weights: np.ndarray
    covariance: (
        np.ndarray
    )  # less noise and factors. It and all below are empty if it does not count.
    crossed: np.ndarray  # each gene's covariance with each residual
    gene_error: np.ndarray  # the error of such an entry is the product of these two
    residual_error: np.ndarray
    tight: np.ndarray  # the variance of two residuals' covariance
    loose: np.ndarray  # the same, if they have a hidden cause
    hidden: np.ndarray
    hidden_log_odds: float
    heat: float  # 1 to draw, and 0 to take what is most probable


@lean_kernel
def _clear(e: Equations, gene: int, residual: int) -> float:
    entry = e.crossed[gene, residual]
    return entry * (abs(entry) > CLEAR * e.gene_error[gene] * e.residual_error[residual])


@inner_kernel
def normal_equations(e: Equations, j: int, sources: np.ndarray, without: int) -> np.ndarray:
    """Of gene j on the sources, less the row of one other gene. The response is the last."""
    experiments, genes, last = e.responses.shape[1], len(e.covariance), len(sources)
    rows = np.zeros((last + 1, experiments + genes))
    weights = np.zeros(experiments + genes)
    for k in range(experiments):
        rows[last, k], weights[k] = e.responses[j, k], e.weights[j, k]
    for i in range(genes):
        rows[last, experiments + i] = e.crossed[j, i]
        if i != j and i != without:
            weights[experiments + i] = 1 / (e.loose[j, i] if e.hidden[j, i] else e.tight[j, i])
    for a in range(last):
        source = sources[a]
        for at in range(e.starts[source], e.starts[source + 1]):
            rows[a, e.conditions[at]] = e.levels[at]
        for i in range(genes if source < genes else 0):
            rows[a, experiments + i] = entry = _clear(e, source, i)
            rows[last, experiments + i] -= (e.crossed[source, i] - entry) * e.slopes[j, source]
    gram = np.zeros((last + 1, last + 1))
    for a in range(last):
        gram[a, a] = e.precision[sources[a]]
        for k in range(len(weights)):
            for b in range(a, last + 1 if rows[a, k] else a):
                gram[a, b] += weights[k] * rows[a, k] * rows[b, k]
    return gram


@inner_kernel
def posterior(
    e: Equations, j: int, sources: np.ndarray, gram: np.ndarray, chosen: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log odds of the chosen sources against none; U and U b, of slopes N(b, (UᵀU)⁻¹)."""
    places, size, log_odds = np.zeros(len(sources), np.int64), 0, 0.0
    for a in range(len(sources)):
        if chosen[a]:
            places[size], size, prior = a, size + 1, e.log_odds[j, sources[a]]
            log_odds += math.log(e.precision[sources[a]]) / 2 + (prior if prior < math.inf else 0)
    root, scaled = np.zeros((size, size)), np.zeros(size)
    for a in range(size):
        scaled[a] = gram[places[a], len(sources)]
        for b in range(a, size):
            root[a, b] = gram[places[a], places[b]]
    cholesky(root, size, places)
    solve_lower(root, scaled, size)
    return log_odds + dot(scaled, scaled) / 2 - half_log_determinant(root, size), root, scaled


@lean_kernel
def set_slopes(
    e: Equations, j: int, sources: np.ndarray, chosen: np.ndarray, values: np.ndarray
) -> None:
    at = 0
    for a in range(len(sources)):
        source, value = sources[a], values[at] if chosen[a] else 0.0
        change, at = value - e.slopes[j, source], at + chosen[a]
        e.slopes[j, source] = value
        for i in range(len(e.covariance) if change and source < len(e.covariance) else 0):
            e.crossed[i, j] -= change * e.covariance[source, i]


@inner_kernel
def pick(log_odds: np.ndarray, heat: float, rng: np.random.Generator) -> int:
    """A place by its odds, with Gumbel's trick."""
    best, height = 0, -math.inf
    for a in range(len(log_odds)):
        drawn = log_odds[a] - heat * math.log(-math.log(rng.random()))
        if drawn > height:
            best, height = a, drawn
    return best


@kernel
def draw_parents(
    e: Equations,
    starts: np.ndarray,
    listed: np.ndarray,
    chances: np.ndarray,
    doubts: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """For each gene: which of its listed sources act on it, and then their slopes.

    Each may come or go, and then change places with another. `chances` gets the probability of
    each given the others, and `doubts` the standard deviation of each slope that is there.
    """
    for j in range(len(e.slopes)):
        sources = listed[starts[j] : starts[j + 1]]
        gram, chosen = normal_equations(e, j, sources, j), np.zeros(len(sources), np.bool_)
        for a in range(len(sources)):
            chosen[a] = e.slopes[j, sources[a]] != 0 or e.log_odds[j, sources[a]] == math.inf
        now = posterior(e, j, sources, gram, chosen)[0]
        for a in range(len(sources)):
            chances[starts[j] + a] = 1
            if e.log_odds[j, sources[a]] < math.inf:
                chosen[a] = not chosen[a]
                other = posterior(e, j, sources, gram, chosen)[0]
                change = 1 / (1 + math.exp(now - other))
                chances[starts[j] + a] = change if chosen[a] else 1 - change
                if 0.5 + e.heat * (rng.random() - 0.5) < change:
                    now = other
                else:
                    chosen[a] = not chosen[a]
        for a in range(len(sources)):
            if chosen[a] and e.log_odds[j, sources[a]] < math.inf:
                chosen[a], instead = False, np.zeros(len(sources))
                for b in range(len(sources)):
                    instead[b] = -math.inf
                    if not chosen[b]:
                        chosen[b] = True
                        instead[b], chosen[b] = posterior(e, j, sources, gram, chosen)[0], False
                chosen[pick(instead, e.heat, rng)] = True
        _, root, values = posterior(e, j, sources, gram, chosen)
        at = 0
        for a in range(len(sources)):
            if chosen[a]:
                column = np.zeros(len(values))
                column[at], at = 1, at + 1
                solve_lower(root, column, len(values))
                doubts[starts[j] + a] = math.sqrt(dot(column, column))
        for a in range(len(values)):
            values[a] += e.heat * rng.standard_normal()
        solve_upper(root, values, len(values))
        set_slopes(e, j, sources, chosen, values)
