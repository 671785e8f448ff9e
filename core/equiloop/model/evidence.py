"""A graph's evidence, as it is reported: it depends on the graph and the data alone."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from equiloop.errors import InputError
from equiloop.model.algebra import paths
from equiloop.model.component import Component, component
from equiloop.model.fit import Fit, least_squares, optimize
from equiloop.model.sample import Model, Sample
from equiloop.options import Edge
from equiloop.study import Study

STARTS = 12
"""A loop's parameters have several optima. The best from this many fixed starts counts."""
TOLERANCE, STEPS = 1e-9, 1000


@dataclass(frozen=True, eq=False)
class Evidence:
    """`score` is −log evidence: inf if the data cannot carry the graph, NaN if not converged."""

    graph: np.ndarray
    fits: list[tuple[Component, Fit]]

    @property
    def score(self) -> float:
        return sum(fit.score for _, fit in self.fits)


def adjacency(study: Study, edges: Iterable[Edge]) -> np.ndarray:
    """Row causes column."""
    graph = np.zeros((len(study.variables),) * 2, dtype=bool)
    for cause, effect in edges:
        if study.index(cause) == study.index(effect):
            raise InputError(
                f"Remove the edge {cause} → {effect}: "
                "equilibrium data cannot show that a variable causes itself."
            )
        graph[study.index(cause), study.index(effect)] = True
    return graph


def edge_list(study: Study, graph: np.ndarray) -> list[list[str]]:
    return [[study.variables[i], study.variables[j]] for i, j in np.argwhere(graph)]


def components(graph: np.ndarray) -> list[np.ndarray]:
    reach = paths(graph)
    together = (reach & reach.T) | np.eye(len(graph), dtype=bool)
    return [np.flatnonzero(together[first]) for first in np.unique(together.argmax(1))]


def _best_fit(sample: Sample, model: Model, part: Component, starts: int) -> Fit:
    theta, allowed = least_squares(part)
    if not allowed:
        return Fit(math.inf, math.inf, math.inf, 0, theta, np.empty((0, 0)))
    rng = np.random.default_rng(0)
    best = optimize(sample, model, part, theta.copy(), TOLERANCE, STEPS)
    for _ in range(starts - 1 if len(part.width) > 1 else 0):
        start = theta.copy()
        factors = rng.normal(0.5, 1, part.columns.shape)  # one an edge, alike at all its sites
        for slot, v in zip(part.slot, part.owner, strict=True):
            last = part.width[v] - 1
            inner = np.flatnonzero(part.inside[part.columns[v, :last]] >= 0)
            start[slot[inner]] *= factors[v, inner]
        fit = optimize(sample, model, part, start, TOLERANCE, STEPS)
        if math.isnan(best.score) or fit.peak < best.peak - 1e-3:
            best = fit
    return best


def evidence(sample: Sample, model: Model, graph: np.ndarray, starts: int = STARTS) -> Evidence:
    """Least squares is the first of the starts."""
    parts = [component(sample, model, graph, variables) for variables in components(graph)]
    return Evidence(graph, [(part, _best_fit(sample, model, part, starts)) for part in parts])
