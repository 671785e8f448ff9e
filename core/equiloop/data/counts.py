"""Counts as the models take them: log(1 + count at the median depth), less what still follows
the depth. What counting does to those values is worked out on the way."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from equiloop.data.study import DEPTH, Condition, Study
from equiloop.data.wells import regress_out, within_wells

LEAST_DEPTH = 0.01
"""Of the median. An emptier cell is taken to have so much."""


@dataclass(frozen=True, eq=False)
class Counting:
    """For each variable, whose count is Poisson about depth × rate. All is within wells."""

    gain: np.ndarray  # of the transformed mean, for each unit that log rate moves
    spread: np.ndarray  # the variance of log rate between cells, which counting noise is not in
    covered: float  # the share of the depth that all variables hold together; 0 if it is unknown


def are_counts(study: Study) -> bool:
    whole = all((c.cells == np.rint(c.cells)).all() for c in study.conditions)
    return bool(study.ranges[0].min(initial=0) >= 0) and whole


def is_counted(study: Study) -> bool:
    """Whole numbers with a depth, which an instrument's whole numbers lack."""
    return any(DEPTH in c.covariates for c in study.conditions) and are_counts(study)


def relative_depths(conditions: Sequence[Condition]) -> list[np.ndarray]:
    """Each cell's, over the median. They are all 1 where no depth is known."""
    depths = [c.covariates.get(DEPTH, np.ones(len(c.cells))) for c in conditions]
    usual = np.median(np.concatenate(depths)) or 1
    return [np.maximum(depth / usual, LEAST_DEPTH) for depth in depths]


def normalized(study: Study) -> tuple[list[np.ndarray], Counting]:
    """Each condition's values.

    For a Poisson count y of mean μ, E[μ f(y + 1)] = E[y f(y)]. So the gain is the mean of y times
    the step that its last count made, and counting's share of any covariance with y is known.
    """
    conditions, depths = study.conditions, relative_depths(study.conditions)
    cells = [
        np.log1p(c.cells / s[:, None], order="C") for c, s in zip(conditions, depths, strict=True)
    ]
    gain, counted, rate, together = np.zeros((4, len(study.variables)))
    for c, x, s in zip(conditions, cells, depths, strict=True):
        steps = c.cells * (x - np.log1p(np.maximum(c.cells - 1, 0) / s[:, None]))
        gain, counted = gain + steps.sum(0), counted + (1 / s) @ steps
    regress_out(
        cells, [np.log(s)[:, None] ** [1, 2] for s in depths], [c.wells for c in conditions]
    )
    for c, x, s in zip(conditions, cells, depths, strict=True):
        rate += (1 / s) @ c.cells
        together += (1 / s) @ (c.cells * within_wells(x, c.wells))
    total = sum(map(len, cells))
    freedom = max(total - sum(c.wells.max(initial=-1) + 1 for c in conditions), 1)
    gain = np.maximum(gain / total, 1e-9)
    linear = np.maximum(together / freedom - counted / total, 0) / np.maximum(
        gain * rate / total, 1e-18
    )
    bend = np.maximum(1 - gain, 1e-3)  # few counts follow the rate, and not its logarithm
    depth = sum(np.sum(c.covariates.get(DEPTH, np.inf)) for c in conditions)
    covered = sum(c.cells.sum() for c in conditions) / max(depth, 1)
    return cells, Counting(gain, np.log1p(bend * linear) / bend, covered)
