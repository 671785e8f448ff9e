"""Why two genes covary: an edge either way, both, a hidden cause, or chance.

One equation at a time could not reverse an edge, since the covariance forbids all that lies
between. Without the row that they share, two equations are independent, and each explanation
predicts that row.
"""

import math

import numpy as np

from equiloop.models.screen.equations import (
    Equations,
    normal_equations,
    pick,
    posterior,
    set_slopes,
)
from equiloop.numerics.algebra import dot, solve_lower, solve_upper
from equiloop.numerics.kernels import inner_kernel, kernel


@inner_kernel
def _parents_and(e: Equations, j: int, other: int) -> np.ndarray:
    """The other gene comes last."""
    sources, count = np.full(e.slopes.shape[1], other), 0
    for source in range(len(sources)):
        if e.slopes[j, source] and source != other:
            sources[count], count = source, count + 1
    return sources[: count + 1]


@inner_kernel
def _fitted(
    e: Equations, j: int, sources: np.ndarray, gram: np.ndarray, with_last: bool
) -> tuple[float, np.ndarray, np.ndarray, np.ndarray]:
    """The log odds, the root of the slopes' precision, their means, and which are there."""
    chosen = np.full(len(sources), True)
    chosen[-1] = with_last
    log_odds, root, means = posterior(e, j, sources, gram, chosen)
    solve_upper(root, means, len(means))
    return log_odds, root, means, chosen


@inner_kernel
def _with_residual(
    e: Equations, gene: int, j: int, sources: np.ndarray, slopes: np.ndarray
) -> float:
    """A gene's covariance with j's residual under these slopes."""
    total = e.covariance[gene, j]
    for a in range(len(slopes)):
        if sources[a] < len(e.covariance):
            total -= slopes[a] * e.covariance[gene, sources[a]]
    return total


@inner_kernel
def _predicted(
    e: Equations,
    i: int,
    own: np.ndarray,
    own_slopes: np.ndarray,
    root: np.ndarray,
    j: int,
    others: np.ndarray,
    other_slopes: np.ndarray,
) -> tuple[float, float]:
    """The two residuals' covariance, and its variance from the doubt about i's slopes."""
    gradient = np.zeros(len(own_slopes))
    for a in range(len(own_slopes)):
        if own[a] < len(e.covariance):
            gradient[a] = _with_residual(e, own[a], j, others, other_slopes)
    mean = _with_residual(e, i, j, others, other_slopes) - dot(gradient, own_slopes)
    solve_lower(root, gradient, len(gradient))
    return mean, dot(gradient, gradient)


@kernel
def draw_links(e: Equations, pairs: np.ndarray, rng: np.random.Generator) -> None:
    for p in range(len(pairs)):
        i, j = pairs[p, 0], pairs[p, 1]
        of_i, of_j = _parents_and(e, i, j), _parents_and(e, j, i)
        gram_i, gram_j = normal_equations(e, i, of_i, j), normal_equations(e, j, of_j, i)
        log_odds = np.full(8, -math.inf)
        for way in range(4):
            back, forth = way % 2 == 1, way >= 2
            if e.log_odds[i, j] == (-math.inf if back else math.inf):
                continue
            if e.log_odds[j, i] == (-math.inf if forth else math.inf):
                continue
            first, root_i, slopes_i, _ = _fitted(e, i, of_i, gram_i, back)
            second, root_j, slopes_j, _ = _fitted(e, j, of_j, gram_j, forth)
            mean, doubt = _predicted(e, i, of_i, slopes_i, root_i, j, of_j, slopes_j)
            doubt += _predicted(e, j, of_j, slopes_j, root_j, i, of_i, slopes_i)[1]
            for hidden in range(2):
                variance = doubt + (e.loose[i, j] if hidden else e.tight[i, j])
                prior = first + second + hidden * e.hidden_log_odds
                log_odds[way + 4 * hidden] = prior - (mean**2 / variance + math.log(variance)) / 2
        way = pick(log_odds, e.heat, rng)
        back, forth = way % 2 == 1, way % 4 >= 2
        e.hidden[i, j] = e.hidden[j, i] = way >= 4
        if back == (e.slopes[i, j] != 0) and forth == (e.slopes[j, i] != 0):
            continue
        if back and not forth:
            i, j, of_i, of_j, gram_i, back, forth = j, i, of_j, of_i, gram_j, forth, back
        _, _, slopes, chosen = _fitted(e, i, of_i, gram_i, back)
        set_slopes(e, i, of_i, chosen, slopes)
        _, _, slopes, chosen = _fitted(e, j, of_j, normal_equations(e, j, of_j, j), forth)
        set_slopes(e, j, of_j, chosen, slopes)
