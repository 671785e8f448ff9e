"""From measured values to the values that are modelled, and random halves of them."""

from dataclasses import dataclass, replace

import numpy as np

from equiloop.options import DataOptions
from equiloop.study import Study

SMALL_CONDITION = 10
"""With fewer cells, a condition cannot carry slopes and a noise scale of its own."""


@dataclass(frozen=True, eq=False)
class Prepared:
    """`study` holds (transformed value − centre) / scale, as C-ordered float64."""

    study: Study
    centre: np.ndarray
    scale: np.ndarray


def transformed(values: np.ndarray, options: DataOptions) -> np.ndarray:
    match options.transform:
        case "log":
            return np.log(values)
        case "log1p":
            return np.log1p(values)
        case "arcsinh":
            return np.arcsinh(values / options.cofactor)
    return values


def prepare(study: Study, options: DataOptions) -> Prepared:
    """Transform and standardize, or refuse data that no model can be fitted to."""
    cells = [transformed(np.array(c.cells, float, order="C"), options) for c in study.conditions]
    centre, scale = np.zeros(len(study.variables)), np.ones(len(study.variables))
    if options.standardize:
        total = sum(map(len, cells))
        centre = sum(x.sum(0) for x in cells) / total
        if total > len(cells):
            scale = np.sqrt(sum(x.var(0) * len(x) for x in cells) / (total - len(cells)))
        else:
            scale = np.vstack(cells).std(0, ddof=1)
    conditions = tuple(
        replace(c, cells=(x - centre) / scale) for c, x in zip(study.conditions, cells, strict=True)
    )
    return Prepared(replace(study, conditions=conditions), centre, scale)


def random_half(study: Study, rng: np.random.Generator) -> list[np.ndarray]:
    """Each condition's rows in a random half. Small conditions are halved as one pool."""
    sizes = np.array([len(c.cells) for c in study.conditions])
    small = sizes < SMALL_CONDITION
    pooled = rng.permutation(sizes[small].sum()) < (sizes[small].sum() + 1) // 2
    kept = iter(np.split(pooled, np.cumsum(sizes[small])))
    return [
        np.flatnonzero(next(kept) if is_small else rng.permutation(size) < (size + 1) // 2)
        for size, is_small in zip(sizes, small, strict=True)
    ]
