"""How strongly each reagent acts in each condition: by a curve in its dose, unless the evidence
says that the condition departs from that. A strength scales all that the reagent does."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logsumexp, rel_entr

STEEPNESS = np.array([0.5, 0.7, 1.0, 1.4, 2.0, 3.0, 4.0])[:, None]
MIDPOINTS = np.linspace(0, 1, 25)
"""A curve is a mixture of Hill's, with these slopes, and half-effects across the range."""
OVERHANG = 2.5
"""The half-effect may lie this far beyond the doses that were tried, in logarithms."""
STEEPNESS_DOUBT = 0.5
"""Of its logarithm: most curves are about as steep as simple binding."""
PRIOR = np.exp(-(np.log(STEEPNESS) ** 2) / STEEPNESS_DOUBT**2 / 2) + 0 * MIDPOINTS
PRIOR = (PRIOR / PRIOR.sum()).ravel()
DEPARTURE_ODDS = 3.0
"""Log odds against one: about one well in twenty gets a spoilt reagent, or none."""
LEARNT = "curves", "departures", "prices"


@dataclass(frozen=True, eq=False)
class Strengths:
    """A reagent has the strength 1 at its highest dose, and where it has none."""

    given: np.ndarray  # conditions by reagents
    doses: np.ndarray  # likewise; NaN where it is given without one
    free: np.ndarray  # of each reagent: that its strength may vary
    curves: np.ndarray  # reagents by Hill's curves: the weights
    departures: np.ndarray  # conditions by reagents: a strength of its own, or NaN
    prices: np.ndarray  # of each reagent: what its curve and its departures add to the score

    @classmethod
    def of(cls, given: np.ndarray, doses: np.ndarray, free: np.ndarray) -> "Strengths":
        curves, departures = np.tile(PRIOR, (len(free), 1)), np.full(given.shape, np.nan)
        return cls(given, doses, free & (given.sum(0) > 1), curves, departures, np.zeros(len(free)))

    def at(self, reagent: int, doses: np.ndarray) -> np.ndarray:
        """By its curve. Outside the doses that were tried, that is mostly the prior's guess."""
        return self.curves[reagent] @ self.hill(reagent, doses)

    def hill(self, reagent: int, doses: np.ndarray) -> np.ndarray:
        """Hill's curves by doses."""
        tried = np.log(self.doses[self.given[:, reagent], reagent])
        if np.isnan(tried).all():
            return np.ones((len(PRIOR), len(doses)))
        low, high = np.nanmin(tried), np.nanmax(tried)
        half = low - OVERHANG + MIDPOINTS * (high - low + 2 * OVERHANG)
        x = np.append(np.nan_to_num(np.log(doses), nan=high), high)
        curves = expit(STEEPNESS[..., None] * (x - half[:, None])).reshape(len(PRIOR), -1)
        return curves[:, :-1] / curves[:, -1:]

    @cached_property
    def by_curves(self) -> np.ndarray:
        """Conditions by reagents."""
        table = self.given.astype(float)
        for r in np.flatnonzero(self.free).tolist():
            table[self.given[:, r], r] = self.at(r, self.doses[self.given[:, r], r])
        return table

    @cached_property
    def table(self) -> np.ndarray:
        """The same, with the departures."""
        return np.where(np.isnan(self.departures), self.by_curves, self.departures)

    def learnt(self, r: int, seen: np.ndarray, told: np.ndarray) -> tuple["Strengths", float]:
        """From the strengths that a reagent's conditions show, with the information in each.

        Also the factor on the reagent's terms that keeps its highest dose at 1.
        """
        where = np.flatnonzero(self.given[:, r])
        hill = self.hill(r, self.doses[where, r])
        price = DEPARTURE_ODDS + np.log1p(np.median(told)) / 2
        follows, best = np.ones(len(where), bool), _Curve.through(hill, seen, told)
        while follows.sum() > max(len(where) / 2, 1):
            others = follows & (np.arange(len(where)) != best.furthest(seen, told * follows))
            if not (new := _Curve.through(hill, seen, told * others)).score + price < best.score:
                break
            follows, best = others, new
        curves, departures, prices = self.curves.copy(), self.departures.copy(), self.prices.copy()
        curves[r], departures[where, r] = (
            best.weights,
            np.where(follows, np.nan, seen / best.height),
        )
        prices[r] = price * np.sum(~follows) + rel_entr(best.weights, PRIOR).sum()
        return replace(self, curves=curves, departures=departures, prices=prices), best.height


class _Curve(NamedTuple):
    score: float  # −log evidence
    weights: np.ndarray  # of Hill's curves
    shape: np.ndarray  # their mixture, in each condition
    height: float

    @classmethod
    def through(cls, hill: np.ndarray, seen: np.ndarray, told: np.ndarray) -> "_Curve":
        heights = hill @ (told * seen) / (hill**2 @ told)
        logs = np.log(PRIOR) - (seen - heights[:, None] * hill) ** 2 @ told / 2
        weights = np.exp(logs - (total := logsumexp(logs)))
        shape = weights @ hill
        return cls(-total, weights, shape, float(shape @ (told * seen) / (shape**2 @ told)))

    def furthest(self, seen: np.ndarray, told: np.ndarray) -> int:
        """From the others' curve. Of two alone, the weaker: the rule is where a reagent acts."""
        if np.count_nonzero(told) == 2:
            return int(np.argmin(np.where(told > 0, np.abs(seen / self.shape), np.inf)))
        leverage = told * self.shape**2 / (told @ self.shape**2)
        return int(np.argmax(told * (seen - self.height * self.shape) ** 2 / (1 - leverage + 1e-9)))
