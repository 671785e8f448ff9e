"""Which slopes differ between groups, given each group's estimates and their errors.

An edge follows one of a few patterns: it is absent, or shared, or one group departs from the
others, or each has its own slope. A Gibbs sampler draws the patterns, the slopes integrated out.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import softmax

ABSENT, SHARED, OWN = range(3)
"""The first patterns. After them comes one for each group that departs alone."""
COMMON, DEPARTURE = 1.0, 0.5
"""Standard deviations, on standardized variables: of the slope that the groups have in common, and
of a departure from it."""
USUAL = np.array([0.01, 0.02, 0.04, 0.07, 0.1])
"""No two groups are quite alike. A shared slope strays by one of these, as the study shows."""
USUAL_PRIOR = -USUAL / 0.03
"""Its logarithm. Else the one difference among few edges would pass for usual."""
ALIKE = 9.0
"""The prior on the share of edges that differ: as if one had been seen to, and so many not to."""
WARM_UP = 3
NOTHING = 1e-8
"""The variance of an absent edge's slope."""


class Slopes(NamedTuple):
    estimates: np.ndarray  # groups by edges
    errors: np.ndarray  # groups by edges by edges: their covariance


class Comparison(NamedTuple):
    present: np.ndarray  # of each edge: its probability
    differs: np.ndarray
    slopes: np.ndarray  # edges by groups: the posterior mean, with 0 for absent
    squares: np.ndarray
    usual: np.ndarray


@dataclass(frozen=True, eq=False)
class _State:
    """The estimates have the covariance Σ: their errors, and the prior that the patterns give."""

    slopes: Slopes
    patterns: np.ndarray  # of each edge
    usual: float

    @cached_property
    def variances(self) -> tuple[np.ndarray, np.ndarray]:
        """Under each pattern: of the common slope, and of each group's departure."""
        groups = len(self.slopes.estimates)
        departs = np.vstack([np.zeros((OWN, groups)), np.ones(groups), np.eye(groups)])
        present = np.arange(len(departs)) != ABSENT
        own = np.where(departs, DEPARTURE**2, self.usual**2) * present[:, None]
        return np.where(present, COMMON**2, NOTHING), own

    @cached_property
    def inverse(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By Woodbury's identity: each group's precision about the common slopes, the covariance of
        those, and Σ⁻¹ times the estimates."""
        (common, own), (estimates, errors) = (v[self.patterns] for v in self.variances), self.slopes
        each = np.linalg.inv(errors + own.T[:, None] * np.eye(len(common)))
        shared = np.linalg.inv(each.sum(0) + np.diag(1 / common))
        mean = shared @ np.einsum("gij,gj->i", each, estimates)
        return each, shared, np.einsum("gij,gj->gi", each, estimates - mean)

    @property
    def evidence(self) -> float:
        """Its logarithm, but for what depends on the patterns alone."""
        each, shared, pulls = self.inverse
        volume = np.linalg.slogdet(each)[1].sum() + np.linalg.slogdet(shared)[1]
        return float(volume - np.vdot(pulls, self.slopes.estimates)) / 2

    def alternatives(self, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Edges by patterns, if one edge alone changes: the gain in log evidence, and by groups the
        mean and the mean square of its slopes."""
        (each, shared, pulls), (common, own) = self.inverse, self.variances
        unit, rows = np.eye(len(each)), each[:, edges].swapaxes(0, 1)
        block = (each[:, edges, edges].T[:, None] * unit - rows @ shared @ rows.mT)[:, None]
        priors = common[:, None, None] + own[:, None] * unit
        change, pull = priors - priors[self.patterns[edges], None], pulls.T[edges, None, :, None]
        factor = np.linalg.inv(unit + block @ change)
        gain = (pull.mT @ change @ factor @ pull)[..., 0, 0] + np.linalg.slogdet(factor)[1]
        mean = (priors @ factor @ pull)[..., 0]
        variance = np.einsum("...ii->...i", priors - priors @ factor @ block @ priors)
        return gain / 2, mean, variance + mean**2


def compare(
    slopes: Slopes, effects: np.ndarray, chance: np.ndarray, draws: int, rng: np.random.Generator
) -> Comparison:
    """`chance` is each edge's prior probability of being there. Edges with different `effects` are
    all but independent, and are drawn together."""
    groups, edges = slopes.estimates.shape
    turn = pd.Series(effects).groupby(effects).cumcount().to_numpy()
    state, share = _State(slopes, np.full(edges, OWN), USUAL[0]), 1 / (1 + ALIKE)
    # Half of the odds of differing go to a lone departure, which is the only way for two groups.
    ways = np.r_[groups > 2, np.full(groups, 1 / groups)]
    drawn = []
    for _ in range(WARM_UP + draws):
        prior = np.c_[1 - chance, np.outer(chance, np.r_[1 - share, share * ways / ways.sum()])]
        weights, moments = np.zeros(prior.shape), np.zeros((2, edges, groups))
        for now in (np.flatnonzero(turn == k) for k in np.unique(turn)):
            gain, *each = state.alternatives(now)
            weights[now] = softmax(
                np.where(prior[now], gain + np.log(prior[now] + 1e-300), -np.inf), 1
            )
            moments[:, now] = np.einsum("ep,mepg->meg", weights[now], each)
            patterns = state.patterns.copy()
            patterns[now] = rng.multinomial(1, weights[now]).argmax(1)
            if (patterns != state.patterns).any():
                state = _State(slopes, patterns, state.usual)
        states = [_State(slopes, state.patterns, usual) for usual in USUAL]
        state = states[
            rng.choice(len(states), p=softmax(USUAL_PRIOR + [s.evidence for s in states]))
        ]
        share = rng.beta(
            1 + np.sum(state.patterns >= OWN), ALIKE + np.sum(state.patterns == SHARED)
        )
        drawn.append((1 - weights[:, ABSENT], weights[:, OWN:].sum(1), *moments, state.usual))
    return Comparison._make(np.mean(part, 0) for part in zip(*drawn[WARM_UP:], strict=True))
