"""A graph's evidence, as it is reported: it depends on the graph and the data alone."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from equiloop.basics.names import listed
from equiloop.data.study import Study
from equiloop.models.paper.component import Component
from equiloop.models.paper.fit import Fit, fit_component
from equiloop.models.paper.sample import SPARE_CELLS, Model, Sample
from equiloop.numerics.graphs import components

STARTS = 12
"""A loop's parameters have several optima. The best from this many fixed starts counts."""
RIVAL = 2.0
"""An optimum within this much log probability of the best is about as good."""
SAME_PEAK = 1e-3
"""Of optima that differ by less, the earliest start's counts, so that rounding decides nothing."""


class Fitted(NamedTuple):
    part: Component
    fit: Fit
    charge: float  # on its loops, when graphs are compared
    unstable: bool
    disagreement: np.ndarray  # in each parameter, among optima that are about as good


@dataclass(frozen=True, eq=False)
class Evidence:
    """`score` is −log evidence: inf if the data cannot carry the graph, NaN if not converged."""

    graph: np.ndarray
    fits: list[Fitted]

    @property
    def score(self) -> float:
        return sum(fitted.fit.score for fitted in self.fits)

    @property
    def charged_score(self) -> float:
        """What graphs are compared by: the score, and the charge on its loops."""
        return self.score + sum(fitted.charge for fitted in self.fits)

    @property
    def unstable(self) -> list[Fitted]:
        return [fitted for fitted in self.fits if fitted.unstable]

    def failure(self, study: Study) -> str | None:
        """Why there is no score."""
        for part, fit, *_ in self.fits:
            names = listed(study.variables[j] for j in np.flatnonzero(part.inside >= 0))
            if math.isnan(fit.score):
                return f"the fit of {names} did not converge"
            if math.isinf(fit.score):
                return (
                    f"a mechanism of {names} has no noise left, or too few cells for its parents "
                    f"({SPARE_CELLS} more than their number are needed)"
                )
        return None


def _best_fit(
    sample: Sample, model: Model, graph: np.ndarray, variables: np.ndarray, starts: int
) -> Fitted:
    stretch = np.ones(graph.shape)
    fits = [fit_component(sample, model, graph, variables, stretch)]
    if len(variables) == 1:
        return Fitted(*fits[0], np.zeros(fits[0][0].size))
    rng, inner = np.random.default_rng(0), np.ix_(variables, variables)
    for _ in range(starts - 1):
        stretch[inner] = rng.normal(0.5, 1, (len(variables),) * 2)
        fits.append(fit_component(sample, model, graph, variables, stretch))
    peaks = np.nan_to_num([fit.peak for _, fit, *_ in fits], nan=math.inf, posinf=math.inf)
    best = fits[np.argmax(peaks <= peaks.min() + SAME_PEAK)]
    rivals = [fit.theta for _, fit, *_ in fits if fit.peak < peaks.min() + RIVAL]
    return Fitted(*best, np.ptp(rivals or [best[1].theta], axis=0))


def fit_graph(sample: Sample, model: Model, graph: np.ndarray, starts: int = STARTS) -> Evidence:
    """Least squares is the first of the starts."""
    return Evidence(graph, [_best_fit(sample, model, graph, v, starts) for v in components(graph)])
