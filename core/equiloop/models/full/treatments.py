"""What reagents would do, at doses and in combinations that a fit may never have seen.

A treatment is a row like those of `Study.doses`. Its own shifts are never used.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from equiloop.data.study import Reagent, Study
from equiloop.models.action import Action, paired_normals
from equiloop.models.full.fit import Fit
from equiloop.models.full.layout import CUTS
from equiloop.models.full.leftover import Leftover
from equiloop.models.full.system import System
from equiloop.models.full.terms import Kind
from equiloop.numerics.graphs import has_unstable_loop


class Draw(NamedTuple):
    """One system from the posterior."""

    slopes: np.ndarray
    levels: np.ndarray  # of the conditions that it learnt from, with what it leaves unexplained
    action: Action  # with one row a treatment


@dataclass(frozen=True, eq=False)
class Treatments:
    """`best` is a fit of the conditions of `study` that are `seen`."""

    best: Fit
    study: Study
    seen: np.ndarray
    doses: np.ndarray  # treatments by the study's reagents

    @cached_property
    def known(self) -> np.ndarray:
        """The reagents that the fit has."""
        return self.study.given[self.seen].any(0)

    def strengths(self, rng: np.random.Generator) -> np.ndarray:
        """Treatments by reagents, on one of the curves that each reagent may have."""
        strengths, learnt = (self.doses != 0).astype(float), self.best.setting.layout.strengths
        for own, r, hill in self._curves:
            strengths[self.doses[:, r] != 0, r] = hill[rng.choice(len(hill), p=learnt.curves[own])]
        return strengths

    @cached_property
    def _curves(self) -> list[tuple[int, int, np.ndarray]]:
        """A reagent's number in the fit and in the study, and Hill's curves at the doses asked for.
        One that sets a level has none."""
        learnt, doses = self.best.setting.layout.strengths, self.doses
        return [
            (own, r, learnt.hill(own, doses[doses[:, r] != 0, r]))
            for own, r in enumerate(np.flatnonzero(self.known).tolist())
            if (doses[:, r] > 0).any() and not _cuts(self.study.reagents[r])
        ]

    @cached_property
    def leftover(self) -> Leftover:
        """Of the residuals, or of the whole shifts if that has the better evidence. It cannot hold
        a target at a level, and knows no condition's own strength."""
        s, reagents = self.best.system, self.study.reagents
        given, usual = np.zeros((2, len(s.levels), len(reagents)))
        given[:, self.known] = s.layout.strengths.table
        usual[:, self.known] = s.layout.strengths.by_curves
        if not s.moments.replicated and all(r.named and not _cuts(r) for r in reagents):
            alone = Leftover.of(self.best, usual, None)
            if (
                has_unstable_loop(s.slopes)
                or alone.score < Leftover.of(self.best, given, _misses(s)).score
            ):
                return alone
        return Leftover.of(self.best, given, s.residuals)

    @cached_property
    def wells(self) -> np.ndarray:
        """The covariance of a well's mean about a forecast."""
        covariance = self.best.setting.dispersion.wells.covariance
        share = np.sqrt(self.leftover.variance / np.diag(covariance))
        return covariance * np.outer(share, share)

    def draws(self, fit: Fit, count: int, rng: np.random.Generator) -> Iterator[Draw]:
        """From the posterior of a fit in the setting of `best`, in pairs that lie opposite."""
        values = fit.sizes
        root = np.linalg.cholesky(fit.equations(fit.inside)[0])
        steps = solve_triangular(root.T, paired_normals(count, values.shape, rng).T).T
        left, shape = self.leftover, (len(self.doses), len(fit.graph))
        normals = paired_normals(count, left.shrinkage.shape, rng)
        # A new condition may be as odd as any that was seen, either way.
        oddities, within = rng.choice(_oddities(fit.system), count // 2), not left.alone
        for k in range(count):
            s, strengths = fit.moved(fit.inside, values + steps[k]).system, self.strengths(rng)
            effects = left.effects(s.residuals if within else s.moments.shifts, normals[k])
            action = Action.none(shape)._replace(
                unexplained=left.basis.at(strengths) @ effects,
                odd=within * np.outer(self.doses.any(1), (-1) ** k * oddities[k // 2]),
            )
            action = self._acting(action, s, within * strengths[:, self.known], rng)
            yield Draw(s.slopes, within * s.levels + left.seen @ effects, action)

    def _acting(
        self, action: Action, s: System, strengths: np.ndarray, rng: np.random.Generator
    ) -> Action:
        own = s.layout.is_reagent
        each = s[Kind.ACTIVITY][own]
        # Two inhibitors of one target cannot take more than all of its activity.
        lost = np.minimum(strengths @ each, each.max(0, initial=1))
        offset = lost * s[Kind.INACTIVE] - strengths @ s[Kind.READING][own]  # nothing follows that
        level = np.full(lost.shape, np.nan)
        for t, r, j, kind in self._special:
            if kind == "activity":
                lost[t, j], offset[t, j] = _typical_inhibitor(s, rng)
            else:
                level[t, j] = self._level(s, r, j, self.doses[t, r], rng)
        push, curve = strengths @ s.pushes[own], s[Kind.CURVE] * np.ones_like(lost)
        action = action._replace(push=push, left=1 - lost, offset=offset, curve=curve)
        return action.holding(~np.isnan(level), level)

    @cached_property
    def _special(self) -> list[tuple[int, int, int, str]]:
        """Treatment, reagent, target and type, where no term of the reagent says what it does."""
        return [
            (t, r, self.study.index(i.target), i.type)
            for t, r in np.argwhere(self.doses != 0).tolist()
            for i in self.study.reagents[r].interventions
            if i.type in (CUTS if self.known[r] else ("activity",))
        ]

    def _level(self, s: System, r: int, j: int, dose: float, rng: np.random.Generator) -> float:
        """Where a reagent holds its target: as in one of its conditions at each dose, and on a
        straight line between the doses."""
        doses = np.nan_to_num(self.study.doses[self.seen, r], nan=1)
        order = rng.permutation(np.flatnonzero(doses))
        distinct, first = np.unique(doses[order], return_index=True)
        levels = np.r_[0, s.levels[order[first], j]]
        return float(np.interp(np.nan_to_num(dose, nan=1), np.r_[0, distinct], levels))


def _cuts(reagent: Reagent) -> bool:
    return any(i.type in CUTS for i in reagent.interventions)


def _misses(s: System) -> np.ndarray:
    """The residuals of a forecast, to first order. The fit's own are smaller, since an inhibited or
    curved variable acts there from the level that it was seen at."""
    follows = (s[Kind.CURVE] * s.moments.shifts - s.lost)[..., None] * (s.slopes @ s.total[-1])
    return np.linalg.solve((np.eye(len(s.slopes)) - follows).mT, s.residuals[..., None])[..., 0]


def _typical_inhibitor(s: System, rng: np.random.Generator) -> tuple[float, float]:
    """The activity that one of the study's inhibitors takes, and the offset that comes with it.
    Only a target with children shows these."""
    stated = s.layout.stated["activity"] & s.layout.is_reagent[:, None]
    shown = stated & s.slopes.any(1)
    r, j = rng.choice(np.argwhere(shown if shown.any() else stated))
    return s[Kind.ACTIVITY][r, j], s[Kind.ACTIVITY][r, j] * s[Kind.INACTIVE][0, j]


def _oddities(s: System) -> np.ndarray:
    """Conditions by variables: the shifts that come from a condition's own terms and strengths. A
    cut target's level is no oddity, since it is free in every condition."""
    layout = s.layout
    free = (layout.stated["abundance"] | layout.stated["perfect"])[layout.is_condition]
    pushes, lost, strays = (
        s[kind][layout.is_condition] for kind in (Kind.SHIFT, Kind.ACTIVITY, Kind.STRAY)
    )
    excess = layout.strengths.table - layout.strengths.by_curves
    pushes = pushes * ~free + excess @ s.pushes[layout.is_reagent]
    lost = lost + excess @ s[Kind.ACTIVITY][layout.is_reagent]
    return (pushes + (lost * s.reach) @ s.slopes) @ s.total[-1] + strays
