"""The transforms of measured values, and the choice among them."""

from typing import TypeVar

import numpy as np

from equiloop.basics.options import DataOptions
from equiloop.data.counts import is_counted
from equiloop.data.study import Study

Settings = TypeVar("Settings", bound=DataOptions)

LEVELS = 0.02, 0.5, 0.8, 0.98
NORMAL_TAIL = 1.44
"""From the 80th percentile to the 98th, over the way there from the median. The upper half alone
counts, since a detection limit cuts off the lower."""
LONG_TAIL = 1.2 * NORMAL_TAIL
"""That of a log-normal variable that varies by a fifth. Below that, a transform changes little."""
ENOUGH_CELLS, MOST_CELLS, MOST_CONDITIONS = 15, 2000, 20
"""The largest conditions show the shape well enough. Only tiny ones are pooled, since a reagent's
shifts then look like a tail."""


def transformed(values: np.ndarray, options: DataOptions) -> np.ndarray:
    match options.transform:
        case "log":
            return np.log(values)
        case "log1p" | "counts":  # a count at the median depth
            return np.log1p(values)
        case "arcsinh":
            return np.arcsinh(values / options.cofactor)
    return values


def chosen(study: Study, options: Settings) -> Settings:
    """The options with a transform in place of `auto`.

    Whole numbers with a depth are counts. Intensities and other counts start at about zero and have
    a long upper tail. They get the transform that their lowest values allow, if it brings that tail
    nearer to a normal one.
    """
    if options.transform != "auto":
        return options
    plain = options.model_copy(update={"transform": "none"})
    if not study.variables or not (groups := _samples(study)):
        return plain
    if is_counted(study):
        return options.model_copy(update={"transform": "counts"})
    quantiles = np.array([np.quantile(x, LEVELS, axis=0) for x in groups])
    low, middle, _, high = np.median(quantiles, axis=0)
    from_zero = (middle > -high / 10) & (low > -high / 2)
    if from_zero.mean() < 0.9 or _tail(quantiles) < LONG_TAIL:
        return plain
    least = study.ranges[0].min()
    update: dict[str, str | float] = {"transform": "log" if least > 0 else "arcsinh"}
    if least == 0 and all((x == np.round(x)).all() for x in groups):
        return options.model_copy(update={"transform": "log1p"})
    if least < 0 and options.cofactor == DataOptions().cofactor:  # as wide as the negative cells
        update["cofactor"] = max(options.cofactor, float(f"{np.quantile(-low, 0.75):.1g}"))
    bent = options.model_copy(update=update)
    before, after = _tail(quantiles), _tail(transformed(quantiles, bent))
    return bent if abs(np.log(after / NORMAL_TAIL)) < 0.9 * np.log(before / NORMAL_TAIL) else plain


def choice_notes(asked: DataOptions, used: DataOptions) -> list[str]:
    if asked.transform != "auto" or used.transform == "none":
        return []
    if used.transform == "counts":
        return ["The values are counts, and are modelled as shares of each cell's depth."]
    cofactor = f", with the cofactor {used.cofactor:g}" * (used.transform == "arcsinh")
    return [f"The values have long upper tails, so their transform is {used.transform}{cofactor}."]


def _samples(study: Study) -> list[np.ndarray]:
    cells = sorted((c.cells for c in study.conditions), key=len, reverse=True)
    large = [x for x in cells[:MOST_CONDITIONS] if len(x) >= ENOUGH_CELLS]
    groups = large or [np.vstack(cells)] if cells else []
    return [x[:: len(x) // MOST_CELLS + 1] for x in groups if len(x)]


def _tail(quantiles: np.ndarray) -> float:
    """The typical one, of groups by `LEVELS` by variables. Mostly zeros count as a long tail."""
    _, middle, upper, high = np.moveaxis(quantiles, 1, 0)
    ratios = np.divide(
        high - upper, upper - middle, np.full(high.shape, 99.0), where=upper > middle
    )
    return max(float(np.median(ratios)), 1e-9)
