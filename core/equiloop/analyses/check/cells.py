"""Single cells that are not what they seem: copies of others, and strays far from all others."""

import numpy as np
import pandas as pd

from equiloop.data.prepare import SMALL_CONDITION
from equiloop.data.study import Study

_BLOCK = 2048
_BEYOND_CHANCE = 3
"""By chance, fewer rows repeat than have a near miss. This leaves room for uneven counts."""
_TELLING = 3
"""A row with fewer values off the ends of the scale, as of a dim cell, repeats by itself."""
_NOTABLE = 0.01
"""Copies of a smaller share of every condition change no result."""

_SAMPLE = 512
"""So many of a condition's cells give its centre and spread to within a tenth."""
_LEVELS = np.array([0.16, 0.5, 0.84])
_MOST_STRAYS = 0.05
"""A larger share of the cells is a population."""
_FEW = 50
"""Among so few cells a heavy tail leaves wide gaps, and one must be twice as wide to count."""
_BULK = 3.0
"""In standard deviations. Beyond it, distances count by their logarithm, as in a heavy tail."""


def repeated_cells(study: Study) -> np.ndarray:
    """For each condition, the cells that repeat an earlier one; all 0 if chance explains them."""
    least, greatest = study.ranges[0].min(axis=0), study.ranges[1].max(axis=0)
    needed = min(_TELLING, max(np.count_nonzero(least < greatest), 1))
    weights = np.random.default_rng(0).integers(2**63, size=len(least), dtype=np.uint64) * 2 + 1
    groups = [c.cells for c in study.conditions]
    blocks = [x[start : start + _BLOCK] for x in groups for start in range(0, len(x), _BLOCK)]
    hashes = np.concatenate([_bits(x) @ weights for x in blocks])
    repeated = pd.Index(hashes).duplicated()
    if repeated.sum() < 2:
        return np.zeros(len(groups), dtype=int)
    inner = [np.count_nonzero((least < x) & (x < greatest), axis=1) for x in blocks]
    telling, sizes = np.concatenate(inner) >= needed, np.array(list(map(len, groups)))
    conditions = np.repeat(np.arange(len(groups)), sizes)
    repeats = np.bincount(conditions[repeated & telling], minlength=len(groups))

    # Where rows repeat by chance, as many miss another by one step in the finest variable.
    j = np.argmax([len(set(column)) for column in np.vstack(blocks[:20])[:_BLOCK].T])
    values = np.concatenate([x[:, j] for x in groups])
    levels, places = np.unique(values, return_inverse=True)
    stepped = hashes + (_bits(np.append(levels, np.inf)[places + 1]) - _bits(values)) * weights[j]
    misses = pd.Index(stepped[telling]).isin(hashes).sum()
    notable = repeats.sum() > _BEYOND_CHANCE * (misses + 1) and (repeats > _NOTABLE * sizes).any()
    return np.bincount(conditions[repeated], minlength=len(groups)) * (notable & (repeats > 0))


def _bits(values: np.ndarray) -> np.ndarray:
    """Each value as an integer whose low bits vary too, so that weighted sums serve as hashes."""
    bits = values.view(np.uint64)
    return bits ^ (bits >> 32)


def _quantiles(cells: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Levels by variables. Sorting so few cells is ten times as fast as `np.quantile`."""
    ordered, (part, below) = np.sort(cells.T), np.modf(levels * (len(cells) - 1))
    lower, upper = ordered[:, below.astype(int)], ordered[:, below.astype(int) + 1]
    return (lower + part * (upper - lower)).T


def extreme_cells(study: Study) -> tuple[np.ndarray, list[tuple[int, int]]]:
    """The variables in which some cells lie beyond a gap, and each such cell's condition and row.

    Distances are from the condition's median. The gap is wider than all distances below it, on a
    scale that shrinks a heavy tail, so that skewed values alone leave none.
    """
    variables, found = np.zeros(len(study.variables), dtype=bool), set()
    large = [k for k, c in enumerate(study.conditions) if len(c.cells) >= SMALL_CONDITION]
    if not large:
        return variables, []
    groups = [study.conditions[k].cells for k in large]
    samples = (x[:: len(x) // _SAMPLE + 1] for x in groups)
    low, centre, high = np.stack([_quantiles(x, _LEVELS) for x in samples], 1)
    spread = np.maximum(high - low, np.median(high - low, axis=0)) / 2
    spread[spread == 0] = np.inf
    least, greatest = (side[large] for side in study.ranges)
    farthest = (np.maximum(greatest - centre, centre - least) / spread).max(axis=0)
    starts = np.cumsum([0, *map(len, groups)])
    for j in np.flatnonzero(farthest > 2 * _BULK):
        parts = zip(groups, centre[:, j], spread[:, j], strict=True)
        distances = np.concatenate([np.abs(x[:, j] - middle) / unit for x, middle, unit in parts])
        count = int(_MOST_STRAYS * len(distances)) + 2
        top = np.sort(np.partition(distances, -count)[-count:])
        shrunk = np.arcsinh(np.maximum(top, _BULK) / _BULK)
        if len(gaps := np.flatnonzero(shrunk[1:] > (2 + _FEW / len(distances)) * shrunk[:-1])):
            variables[j] = True
            found.update(np.flatnonzero(distances > top[gaps[0]]).tolist())
    cells = sorted(found)
    places = np.searchsorted(starts, cells, side="right") - 1
    return variables, [
        (large[k], int(cell - starts[k])) for k, cell in zip(places, cells, strict=True)
    ]
