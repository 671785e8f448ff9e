"""A study's design, as the full model sees it."""

from dataclasses import dataclass
from functools import cached_property
from typing import get_args

import numpy as np
from scipy.sparse import csr_array

from equiloop.basics.options import InterventionType
from equiloop.data.study import Study
from equiloop.models.full.doses import Strengths

CUTS = "abundance", "perfect"
MOST_DENSE = 40
"""Conditions."""
MOST_ENTRIES = 40_000
"""Of the regimes' covariances together. A larger study pools them, and learns from its shifts what
the reagents do: a step then takes about as long at 100 variables as at 45."""


@dataclass(frozen=True, eq=False)
class Layout:
    """An *exposure* is a set of conditions in which a term acts. The first is all of them. Then
    comes each reagent, and then each condition alone, for what departs from its reagents' rule.

    A *regime* is a set of conditions whose cells share one covariance.
    """

    strengths: Strengths
    stated: dict[str, np.ndarray]  # by type: exposures by variables
    regime: np.ndarray  # of each condition
    members: np.ndarray  # regimes by conditions: the share of the cells

    @classmethod
    def of(cls, study: Study, freedom: np.ndarray) -> "Layout":
        """`freedom` is each condition's cells less its wells."""
        given, d = study.given, len(study.variables)
        conditions, reagents = given.shape
        shape = 1 + reagents + conditions, d
        stated = {type: np.zeros(shape, bool) for type in get_args(InterventionType)}
        free = np.ones(reagents, bool)
        for r, reagent in enumerate(study.reagents):
            # A level that is set from outside may be set anew each time, and stays cut.
            free[r] = all(i.type not in CUTS for i in reagent.interventions)
            # Without a name, it may be several reagents.
            several = given[:, r].sum() > 1 and not (reagent.named and free[r])
            alone = 1 + reagents + np.flatnonzero(given[:, r] & several)
            for i in reagent.interventions:
                if i.type in stated:
                    stated[i.type][[1 + r, *alone], study.index(i.target)] = True
        regime = _regimes(study, freedom)
        cells = (regime == np.arange(regime.max() + 1)[:, None]) * freedom
        members = cells / np.maximum(cells.sum(1, keepdims=True), 1e-9)
        return cls(Strengths.of(given, study.doses, free), stated, regime, members)

    @cached_property
    def exposed(self) -> np.ndarray:
        """Conditions by exposures: the strength."""
        conditions = len(self.regime)
        return np.hstack([np.ones((conditions, 1)), self.strengths.table, np.eye(conditions)])

    @cached_property
    def sums(self) -> np.ndarray | csr_array:
        """`exposed`, in the form that multiplies fastest."""
        return csr_array(self.exposed) if len(self.regime) > MOST_DENSE else self.exposed

    @cached_property
    def is_condition(self) -> np.ndarray:
        return np.arange(self.exposed.shape[1]) > len(self.strengths.free)

    @cached_property
    def is_reagent(self) -> np.ndarray:
        return np.r_[False, ~self.is_condition[1:]]

    @cached_property
    def regimes(self) -> np.ndarray:
        """Regimes by exposures: the cells' mean strength."""
        return self.members @ self.exposed

    @cached_property
    def with_rest(self) -> np.ndarray:
        """`regimes`, and last one that is exposed to nothing."""
        return np.pad(self.regimes, ((0, 1), (0, 0)))

    @cached_property
    def aimed(self) -> np.ndarray:
        """Exposures by variables: the stated targets, of any type."""
        return np.logical_or.reduce([*self.stated.values()])

    @cached_property
    def inhibited(self) -> np.ndarray:
        """Of each exposure: its one stated target, if that is of the type activity, or else −1."""
        sole = self.stated["activity"].any(1) & (self.aimed.sum(1) == 1)
        return np.where(sole, self.aimed.argmax(1), -1)


def enough_cells(variables: int) -> int:
    """For a covariance whose misfit can be judged."""
    return 2 * variables + 10


def _regimes(study: Study, freedom: np.ndarray) -> np.ndarray:
    """Conditions that are alike are one regime. Small ones are pooled."""
    group, d = study.treatments, len(study.variables)
    large = np.bincount(group, freedom) >= enough_cells(d)
    own = large[group] & (large.sum() * d * d <= MOST_ENTRIES)
    return np.unique(np.where(own, group, -1), return_inverse=True)[1]
