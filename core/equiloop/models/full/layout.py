"""A study's design, as the full model sees it."""

from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np

from equiloop.basics.options import InterventionType
from equiloop.data.study import Study

MOST_ENTRIES = 40_000
"""Of the regimes' covariances together. A larger study pools them, and learns from its shifts what
the reagents do: a step then takes about as long at 100 variables as at 45."""


@dataclass(frozen=True, eq=False)
class Layout:
    """An *exposure* is a set of conditions in which a term acts. The first is all of them. Then
    comes each reagent, and then each condition alone, for what departs from its reagents' rule.

    A *regime* is a set of conditions whose cells share one covariance.
    """

    exposed: np.ndarray  # conditions by exposures
    is_reagent: np.ndarray
    is_condition: np.ndarray
    stated: dict[str, np.ndarray]  # by type: exposures by variables
    regime: np.ndarray  # of each condition
    regimes: np.ndarray  # regimes by exposures: the share of the cells that are exposed

    @classmethod
    def of(cls, study: Study, freedom: np.ndarray) -> "Layout":
        """`freedom` is each condition's cells less its wells."""
        given, d = study.given, len(study.variables)
        conditions, reagents = given.shape
        exposed = np.hstack([np.ones((conditions, 1)), given, np.eye(conditions)])
        number = np.arange(exposed.shape[1])
        stated = {type: np.zeros((len(number), d), bool) for type in get_args(InterventionType)}
        for r, reagent in enumerate(study.reagents):
            # A reagent that was given once has no rule to depart from.
            alone = 1 + reagents + np.flatnonzero(given[:, r] & (given[:, r].sum() > 1))
            for i in reagent.interventions:
                if i.type in stated:
                    stated[i.type][[1 + r, *alone], study.index(i.target)] = True
        regime = _regimes(study, freedom)
        cells = np.zeros((regime.max() + 1, conditions))
        cells[regime, np.arange(conditions)] = freedom
        shares = cells @ exposed / np.maximum(cells.sum(1, keepdims=True), 1)
        is_condition = number > reagents
        return cls(exposed, (number > 0) & ~is_condition, is_condition, stated, regime, shares)

    @cached_property
    def with_rest(self) -> np.ndarray:
        """`regimes`, and last one that is exposed to nothing."""
        return np.pad(self.regimes, ((0, 1), (0, 0)))

    @cached_property
    def aimed(self) -> np.ndarray:
        """Exposures by variables: the stated targets, of any type."""
        return np.logical_or.reduce([*self.stated.values()])


def enough_cells(variables: int) -> int:
    """For a covariance whose misfit can be judged."""
    return 2 * variables + 10


def _regimes(study: Study, freedom: np.ndarray) -> np.ndarray:
    """Conditions that are alike are one regime. Small ones are pooled."""
    group, d = study.treatments, len(study.variables)
    large = np.bincount(group, freedom) >= enough_cells(d)
    own = large[group] & (large.sum() * d * d <= MOST_ENTRIES)
    return np.unique(np.where(own, group, -1), return_inverse=True)[1]
