"""LLC on one study: which conditions count, what they identify, and the fit."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from equiloop.confounding.equations import Equations
from equiloop.confounding.estimate import Estimate, estimate
from equiloop.confounding.faithfulness import absent_effects
from equiloop.confounding.identification import Design
from equiloop.confounding.moments import NO_VARIANCE, TINY, Moments
from equiloop.confounding.selection import Selection, select
from equiloop.data.study import Study

LEVEL = 0.05
"""The chance of calling any unconfounded pair confounded, and of an interval's missing."""


@dataclass(frozen=True, eq=False)
class Problem:
    """`moments` are of the variables divided by `scale`, which gives the priors their unit."""

    variables: tuple[str, ...]
    moments: Moments
    scale: np.ndarray
    by_experiment: Design
    design: Design

    @classmethod
    def of(cls, variables: tuple[str, ...], moments: Moments, *, faithfulness: bool) -> "Problem":
        scale = _scale(moments)
        means = None if moments.means is None else moments.means / scale
        moments = replace(moments, means=means, factor=moments.factor / scale)
        by_experiment = design = Design.of(moments)
        if faithfulness:
            design = replace(design, absent=absent_effects(moments, design.pairs & ~design.effects))
        return cls(variables, moments, scale, by_experiment, design)

    @classmethod
    def of_study(cls, study: Study, *, faithfulness: bool) -> "Problem":
        """`study` is prepared, and has only `usable` conditions."""
        cells, targets = [c.cells for c in study.conditions], study.targets("perfect", "abundance")
        return cls.of(study.variables, Moments.of_cells(cells, targets), faithfulness=faithfulness)

    @cached_property
    def candidates(self) -> np.ndarray:
        """The effects to solve for: all on a variable with any that is identified."""
        unknown = self.design.pairs & ~self.design.absent
        return unknown & (unknown & self.design.effects).any(0)

    @cached_property
    def covariances(self) -> np.ndarray:
        """The identified entries of Σ for which there is more than one cell to a condition."""
        return self.design.covariances & (self.moments.together > 0)

    def select(self, moments: Moments, rng: np.random.Generator) -> Selection:
        return select(moments, Equations.of(moments), self.candidates, self.covariances, rng)

    def estimate(self, start: np.ndarray, weights: np.ndarray) -> Estimate:
        return estimate(self.moments, Equations.of(self.moments), self.candidates, start, weights)

    def fit(self) -> tuple[Selection, Estimate]:
        """On all the cells."""
        selection = self.select(self.moments, np.random.default_rng(0))
        return selection, self.estimate(selection.effects, selection.weights)

    def confounding(self, fit: Estimate) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The pairs whose noise covariance is identified, and Bonferroni p-values."""
        first, second = np.nonzero(np.triu(self.covariances, 1))
        z = np.abs(fit.noise[first, second]) / np.maximum(fit.noise_errors[first, second], TINY)
        return first, second, np.minimum(2 * ndtr(-z) * len(z), 1)


def _scale(moments: Moments) -> np.ndarray:
    """The standard deviation within conditions, or between them where there is none within."""
    within = np.diag(moments.scatter) / max((moments.sizes - 1).sum(), 1)
    between = 0 * within if moments.means is None else moments.means.var(0)
    variance = np.where(within > NO_VARIANCE * between, within, between)
    return np.sqrt(np.where(variance > 0, variance, 1))


def usable(study: Study) -> tuple[Study, list[str]]:
    """The controls and the experiments that cut their targets off, and the names of the rest."""
    cutting = {"perfect", "abundance"}
    kept = tuple(c for c in study.conditions if {i.type for i in c.interventions} <= cutting)
    names = {c.name for c in kept}
    left_out = [c.name for c in study.conditions if c.name not in names]
    return replace(study, conditions=kept) if left_out else study, left_out


def confounded_pairs(study: Study) -> list[tuple[str, str]]:
    """The pairs that a prepared study shows to be confounded, with a family-wise error of 5%."""
    study, _ = usable(study)
    targeted = study.targets("perfect", "abundance").any(0)
    if not targeted.all():  # an effect of each variable must be ruled out on at least one other
        return []
    problem = Problem.of_study(study, faithfulness=False)
    if not np.triu(problem.covariances, 1).any():
        return []
    names = study.variables
    tests = zip(*problem.confounding(problem.fit()[1]), strict=True)
    return [(names[i], names[j]) for i, j, p in tests if p < LEVEL]
