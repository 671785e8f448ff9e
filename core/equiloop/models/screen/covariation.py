"""How the genes' residuals covary between cells. Beyond the edges, that is by hidden factors, by
hidden causes of single pairs, by misfit and by chance; all are learnt."""

import math
from collections.abc import Callable

import numpy as np
from scipy.sparse import csr_array, eye_array
from scipy.special import expit

from equiloop.models.screen.equations import CLEAR
from equiloop.models.screen.readings import Readings
from equiloop.models.screen.spreads import USUAL_MISFIT, misfit_after, scoring_step

MOST_FACTORS = 20
LEAST_MEMBERS = 3
"""A factor that fewer genes share may be a regulator with its targets."""
HIDDEN_CORRELATION = 0.25
"""The usual one of a pair with a hidden cause."""
PAIRS = 4
"""For each gene: the unexplained pairs that a sweep looks at."""


class Covariation:
    """`look` must follow any change of the slopes, before the rest is used."""

    def __init__(self, readings: Readings) -> None:
        self.readings, d = readings, len(readings.variance)
        self.noise = np.diag(readings.variance - readings.spread)
        self.covariance = readings.covariance - self.noise
        self.hidden = np.zeros((d, d), bool)
        self.hidden_share = 1 / (d + 1)
        self.background, self.misfit = 0.0, USUAL_MISFIT

    def look(self, slopes: csr_array, blur: float = 0) -> None:
        """`slopes` has a row an effect. `blur` is a variance that is added to each correlation."""
        readings = self.readings
        self.equations = eye_array(slopes.shape[0], format="csr") - slopes
        self.crossed = np.ascontiguousarray((self.equations @ self.covariance).T)
        self.residuals = self.equations @ self.crossed
        self.error = np.sqrt(self.equations.multiply(self.equations @ readings.covariance).sum(1))
        self.sizes = np.outer(readings.spread, readings.spread)
        passed = slopes.power(2) @ self.crossed**2
        self.passed = passed + passed.T
        self.chance = np.outer(self.error**2, self.error**2) / readings.freedom
        self.tight = self.chance + (self.background + blur) * self.sizes + self.misfit * self.passed
        self.loose = self.tight + HIDDEN_CORRELATION**2 * self.sizes

    @property
    def hidden_log_odds(self) -> float:
        return math.log(self.hidden_share / (1 - self.hidden_share))

    @property
    def surprise(self) -> np.ndarray:
        squares = self.residuals**2 / self.tight
        np.fill_diagonal(squares, 0)
        return squares

    def draw_hidden(self, linked: np.ndarray, uniform: Callable[[int], np.ndarray]) -> np.ndarray:
        """Returns the pairs that have an edge or are unexplained, the least explained first."""
        surprise, d = self.surprise, len(linked)
        at = np.nonzero(np.triu(surprise > CLEAR**2) | np.triu(linked | linked.T))
        ratio = self.tight[at] / self.loose[at]
        log_odds = self.hidden_log_odds + (surprise[at] * (1 - ratio) + np.log(ratio)) / 2
        self.hidden[:] = False
        self.hidden[at] = self.hidden.T[at] = uniform(len(ratio)) < expit(log_odds)
        order = np.argsort(-surprise[at], kind="stable")
        kept = (np.arange(len(order)) < PAIRS * d) | (linked | linked.T)[at][order]
        return np.transpose(at)[order[kept]].copy()

    def learn_spreads(self) -> None:
        d = len(self.hidden)
        weights = np.triu(~self.hidden, 1) / self.tight
        step, _ = scoring_step(self.residuals, weights, self.sizes)
        self.background = max(self.background + float(step), 0)
        self.misfit = misfit_after(self.misfit, self.residuals, weights, self.passed)
        self.hidden_share = min((self.hidden.sum() + 2) / (d * (d - 1) + 2 * d), 0.5)

    def learn_factors(self) -> None:
        """Eigenvectors of the residuals' correlations that many genes share. Scaling by a depth
        that the genes themselves add up to makes one with a negative weight."""
        d, equations, scale = len(self.hidden), self.equations, np.outer(self.error, self.error)
        whole = self.readings.covariance - self.noise
        correlations = equations @ (equations @ whole).T / scale
        own = np.diag(correlations) - np.diag(self.residuals) / self.error**2
        np.fill_diagonal(correlations, own)
        values, vectors = np.linalg.eigh(correlations)
        by_chance = 2.5 * math.sqrt(d / self.readings.freedom) + d / self.readings.freedom
        shared = 1 / (vectors**4).sum(0) > min(LEAST_MEMBERS, d / 3)
        first = np.argsort(-np.abs(values))[: min(MOST_FACTORS, max(d // 8, 1))]
        kept = first[shared[first] & (np.abs(values[first]) > by_chance)]
        self.loadings = np.linalg.solve(equations.toarray(), vectors[:, kept] * self.error[:, None])
        self.factor_weights = values[kept]
        self.covariance = whole - self.loadings * self.factor_weights @ self.loadings.T
