"""What fitted systems say that an intervention will do."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from equiloop.data.study import Study
from equiloop.models.action import Action
from equiloop.numerics.graphs import components, growth, paths

DRAWS = 25
"""So many systems in a row share a graph."""
MOST_UNKNOWN = 0.25
"""If a greater share of the systems has no answer for a variable, none is given."""
NOTABLE = 0.02
"""The share of a forecast that may come from beyond the network without a word."""
BENDS = 4
"""Rounds in which curved slopes follow the levels."""


class Systems(NamedTuple):
    """What one subsample believes. Each array has one row a system."""

    slopes: np.ndarray  # undisturbed: causes by effects. NaN where a fit failed.
    origins: np.ndarray  # the undisturbed means
    errors: np.ndarray  # of the mean of a condition of weight 1
    actions: list[Action]  # of each treatment that was asked for
    failures: int
    regressed: bool = False  # that the reagents' shifts are all in `unexplained`


@dataclass(frozen=True, eq=False)
class Rest:
    """The undisturbed cells that shifts are measured from.

    They are the controls'. With no control, each variable is measured in all conditions that do
    not target it.
    """

    study: Study
    means: np.ndarray  # of each condition
    weights: np.ndarray  # the precision of each condition's mean, up to a factor
    held_out: tuple[int, ...] = ()

    @cached_property
    def seen(self) -> np.ndarray:
        return ~np.isin(np.arange(len(self.means)), self.held_out)

    @cached_property
    def counts(self) -> np.ndarray:
        """Conditions by variables: the cells that count."""
        conditions = self.study.conditions
        control = self.seen & [not condition.interventions for condition in conditions]
        free = ~self.study.targets("perfect", "abundance", "mechanism")
        counted = (control if control.any() else self.seen)[:, None] & free
        return counted * np.array([[len(condition.cells)] for condition in conditions])

    @cached_property
    def mean(self) -> np.ndarray:
        """NaN for a variable that was never undisturbed."""
        with np.errstate(invalid="ignore"):
            return (self.counts * self.means).sum(0) / self.counts.sum(0)

    @cached_property
    def covariance(self) -> np.ndarray:
        """Between cells of one condition; of all cells where conditions have about one each."""
        groups = [c.cells for k, c in enumerate(self.study.conditions) if self.counts[k].any()]
        if sum(map(len, groups)) < len(groups) + 10:
            others = (c.cells for k, c in enumerate(self.study.conditions) if self.seen[k])
            groups = [np.vstack(list(others))]
        deviations = np.vstack([x - x.mean(0) for x in groups])
        return deviations.T @ deviations / max(len(deviations) - len(groups), 1)

    @cached_property
    def span(self) -> tuple[np.ndarray, np.ndarray]:
        """The least and the greatest of the conditions' shifts."""
        shifts = self.means[self.seen] - self.mean
        return shifts.min(0, initial=0), shifts.max(0, initial=0)


def settle(believed: Systems, action: Action, rest: Rest) -> np.ndarray:
    """The shifts that each system's network gives. Slopes curve only within the levels seen."""
    slopes = np.where(action.held[:, None], 0, believed.slopes)
    damped, offset = np.where(slopes != 0, slopes * action.left[..., None], 0), action.offset
    for _ in range(BENDS if action.curve.any() else 1):
        passed = np.where((slopes != 0) & (offset != 0)[..., None], offset[..., None] * slopes, 0)
        pushes = action.push + passed.sum(1)
        shifts = respond(damped, pushes, (pushes != 0).any(0))
        within = np.nan_to_num(np.clip(shifts, *rest.span))
        offset = action.offset + action.curve * within**2 / 2
    return shifts


def respond(systems: np.ndarray, pushes: np.ndarray, pushed: np.ndarray) -> np.ndarray:
    """Each system's shifts at equilibrium, shift = shift · B + push, where `pushed` marks the
    variables that are pushed. NaN downstream of an unknown slope or of a loop that runs away."""
    shifts = np.zeros(pushes.shape)
    for first in range(0, len(systems), DRAWS):  # these share a graph
        same = slice(first, first + DRAWS)
        reach = paths(systems[first] != 0) | np.eye(len(pushed), dtype=bool)
        moved = np.flatnonzero(reach[pushed].any(0))
        slopes, reach = systems[same][:, moved[:, None], moved], reach[np.ix_(moved, moved)]
        push = pushes[same, moved]
        unknown = np.isnan(slopes[0]).any(0) | np.isnan(push).any(0)
        slopes = np.nan_to_num(slopes)
        for loop in (members for members in components(reach) if len(members) > 1):
            unknown[loop] |= growth(slopes.mean(0)[np.ix_(loop, loop)]) >= 1
        equations = np.swapaxes(np.eye(len(moved)) - slopes, 1, 2)
        solved = np.linalg.solve(equations, np.nan_to_num(push)[..., None])[..., 0]
        shifts[same, moved] = np.where(reach[unknown].any(0), np.nan, solved)
    return shifts


def summarize(shifts: np.ndarray, level: float) -> np.ndarray:
    """Rows: the mean, and the interval's ends. The mean leaves out the farthest 1% on each side,
    since a loop near its limit gives shifts of any size."""
    summary = np.full((3, shifts.shape[1]), np.nan)
    known = np.isnan(shifts).mean(0) <= MOST_UNKNOWN
    if known.any():
        tails = [0.01, 0.99, (1 - level) / 2, (1 + level) / 2]
        low, high, *interval = np.nanquantile(shifts[:, known], tails, axis=0)
        summary[:, known] = [np.nanmean(shifts[:, known].clip(low, high), axis=0), *interval]
    return summary


def beyond_network(shifts: np.ndarray, network_alone: np.ndarray, regressed: bool) -> list[str]:
    """A note, if much of a forecast does not come from the network."""
    if regressed:
        return [
            "A regression on the reagents explains this study better than a network does, so what "
            "they do is predicted by that, and says nothing for the edges. Replicates would help."
        ]
    share = np.nansum((shifts - network_alone) ** 2) / max(np.nansum(shifts**2), 1e-300)
    sentence = (
        f"Not all of this comes from the network: {min(share, 1):.0%} of the predicted shifts' "
        "squares is what the reagents did elsewhere that it leaves unexplained. The column "
        "network_alone is without that."
    )
    return [sentence] if share >= NOTABLE else []
