"""The one optimizer: Newton's method on a component, and Laplace's approximation at its end."""

import math
from typing import NamedTuple

import numpy as np

from equiloop.kernels import inner_kernel, lean_kernel
from equiloop.model.algebra import (
    add_scaled,
    assign,
    cholesky,
    dot,
    half_log_determinant,
    solve_lower,
    solve_upper,
)
from equiloop.model.component import Component
from equiloop.model.likelihood import (
    add_feedback,
    add_noise,
    inner_edges,
    regimes,
    residual_moments,
)
from equiloop.model.prior import LOG_2PI, add_prior, prior_of
from equiloop.model.sample import EXACT_FIT, SPARE_CELLS, Model, Sample


class Fit(NamedTuple):
    score: float  # −log evidence; inf if the mechanisms are not allowed, NaN if not converged
    peak: float  # −log of likelihood times prior, at the optimum
    misfit: float  # −log likelihood at the optimum
    steps: int
    theta: np.ndarray
    factor: np.ndarray  # U in its upper triangle, where UᵀU is the Hessian


@inner_kernel
def least_squares(part: Component) -> tuple[np.ndarray, bool]:
    """Each site's regression slopes, and whether every site has enough cells and some noise."""
    theta, widest = np.zeros(part.size), part.slot.shape[1]
    factor, solution = np.zeros((widest, widest)), np.zeros(widest)
    for s in range(len(part.owner)):
        last = part.width[part.owner[s]] - 1
        assign(factor, part.moments[s])
        for a in range(last):  # a parent may be constant here
            factor[a, a] = factor[a, a] * (1 + 1e-13) + 1e-100
        if part.cells[s] < last - 1 + SPARE_CELLS or not cholesky(factor, last + 1):
            return theta, False
        if factor[last, last] ** 2 <= EXACT_FIT * part.moments[s, last, last]:
            return theta, False
        for a in range(last):
            solution[a] = factor[a, last]
        solve_upper(factor, solution, last)
        for a in range(last):
            theta[part.slot[s, a]] = solution[a]
    return theta, True


@inner_kernel
def _complete(model: Model, part: Component, theta: np.ndarray) -> None:
    """Give each site the μ and α that go with its slopes."""
    sums = np.zeros(part.slot.shape[1])
    for s in range(len(part.owner)):
        squares, count = residual_moments(part, s, theta, sums), part.moments[s, 0, 0]
        theta[part.slot[s, 0]] += sums[0] / count
        spread = math.sqrt((squares - sums[0] ** 2 / count) / part.cells[s])
        deviation = math.pi / 2 if model.sech else 1.0
        theta[part.slot[s, part.width[part.owner[s]] - 1]] = math.log(spread / deviation)


@lean_kernel
def _factorize(hessian: np.ndarray, damping: float, factor: np.ndarray) -> bool:
    assign(factor, hessian)
    for a in range(len(factor)):
        factor[a, a] += damping * abs(factor[a, a])
    return cholesky(factor, len(factor))


@inner_kernel
def optimize(
    sample: Sample, model: Model, part: Component, theta: np.ndarray, tolerance: float, limit: int
) -> Fit:
    """From the slopes in `theta`, until the Newton decrement is below `tolerance`."""
    n, prior, edges = part.size, prior_of(sample, model, part), inner_edges(part)
    cells = regimes(sample, part) if edges.shape[1] else np.zeros(0)
    gradient, step = np.zeros(n), np.zeros(n)
    hessian, factor = np.empty((n, n)), np.empty((n, n))
    _complete(model, part, theta)
    trial, value, decrement, length, damping = theta.copy(), math.inf, 0.0, 1.0, 1e-2
    for steps in range(1, limit + 1):
        gradient.fill(0.0)
        hessian.fill(0.0)
        misfit = add_noise(sample, model, part, trial, gradient, hessian)
        if len(cells):
            misfit += add_feedback(part, edges, cells, trial, gradient, hessian)
        reached = misfit + add_prior(prior, trial, gradient, hessian)
        rounding = 1e-12 * abs(value)
        if reached <= value - 1e-4 * length * decrement + rounding:
            assign(theta, trial)
            value, length = reached, min(1.0, 4 * length)
            convex = _factorize(hessian, 0.0, factor)
            if not convex:
                damping = max(damping / 4, 1e-9)
                while not _factorize(hessian, damping, factor):
                    damping *= 4
                    if damping > 1e12:
                        return Fit(math.nan, math.nan, math.nan, steps, theta, factor)
            assign(step, gradient)
            solve_lower(factor, step, n)
            decrement = dot(step, step)
            if convex and decrement < tolerance:
                occam = half_log_determinant(factor, n) - n * LOG_2PI / 2
                return Fit(value + occam, value, misfit, steps, theta, factor)
            solve_upper(factor, step, n)
        else:
            length /= 3
        assign(trial, theta)
        add_scaled(trial, -length, step)
    return Fit(math.nan, math.nan, math.nan, limit, theta, factor)


@inner_kernel
def loop_gain(part: Component, theta: np.ndarray) -> float:
    """The spectral radius of the baseline's slopes. From 1, a disturbance grows without end."""
    m, rounds, growth = len(part.width), 128, 0.0
    now, then = np.zeros(m), np.zeros(m)
    for v in range(m):
        now[v] = math.sin(v + 1.0)
    for turn in range(2 * rounds if m > 1 else 0):
        then.fill(0.0)
        for s in range(len(part.owner)):
            v = part.owner[s]
            if s == 0 or part.owner[s - 1] != v:  # the variable's first site
                for a in range(1, part.width[v] - 1):
                    if part.inside[part.columns[v, a]] >= 0:
                        then[v] += theta[part.slot[s, a]] * now[part.inside[part.columns[v, a]]]
        size = math.sqrt(dot(then, then))
        if size == 0:
            return 0.0
        now.fill(0.0)
        add_scaled(now, 1 / size, then)
        growth += math.log(size) if turn >= rounds else 0.0
    return math.exp(growth / rounds) if m > 1 else 0.0
