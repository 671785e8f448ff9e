"""Finding a column that follows exactly from others, which no model with noise can fit."""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

TOLERANCE = 1e-8
"""The share of unexplained variance that is put down to the rounding of a file."""

_SAMPLE, _ROWS_A_COLUMN = 512, 8
_SPARE_ROWS = 5
"""With fewer rows to spare, columns can fit each other by chance."""


def dependent_columns(groups: Sequence[np.ndarray]) -> list[int]:
    """Columns of which the last is a weighted sum of the others, up to a shift in each group."""
    each = (_SAMPLE + _ROWS_A_COLUMN * groups[0].shape[1]) // len(groups) + 2
    # What holds in all rows holds in a sample of them, so a sample clears most data.
    for rows in (slice(each), slice(None)):
        steps = np.vstack([np.diff(group[rows], axis=0) for group in groups])
        if len(steps) < _SPARE_ROWS:
            return []
        correlation = _correlation(steps)
        enough = len(steps) >= len(correlation) + _SPARE_ROWS
        found = _among_all(correlation) if enough else _among_three(correlation)
        sampled = any(len(group) > each for group in groups)
        if not sampled or (not found and enough and steps.any(axis=0).all()):
            break
    return found


def _correlation(steps: np.ndarray) -> np.ndarray:
    """Long rows are shortened: that keeps every linear relation, and one outlier makes none."""
    steps = np.array(steps.T, order="C")
    sizes = np.sort(np.abs(steps[:, :: steps.shape[1] // _SAMPLE + 1]))
    middle = sizes.shape[1] - 1 - np.count_nonzero(sizes, axis=1, keepdims=True) // 2
    typical = np.take_along_axis(sizes, middle, axis=1)  # the median of those that are not 0
    steps /= np.where(typical > 0, typical, 1)
    steps /= np.maximum(np.abs(steps).max(axis=0), 1)
    scatter = steps @ steps.T
    spread = np.sqrt(scatter.diagonal())
    spread[spread == 0] = 1
    correlation = scatter / np.outer(spread, spread)
    np.fill_diagonal(correlation, 1)
    return correlation


def _among_all(correlation: np.ndarray) -> list[int]:
    """The first columns to be dependent have exactly one relation: their null vector."""

    def dependent(count: int) -> bool:
        return np.linalg.eigvalsh(correlation[:count, :count])[0] < TOLERANCE

    if not dependent(len(correlation)):
        return []
    count = 1 + bisect_left(range(1, len(correlation)), True, key=dependent)
    weights = np.abs(np.linalg.eigh(correlation[:count, :count]).eigenvectors[:, 0])
    involved = np.flatnonzero(weights > np.sqrt(TOLERANCE)).tolist()
    last = max(reversed(involved), key=lambda j: round(weights[j], 3))
    return [*(j for j in involved if j != last), last]


def _among_three(correlation: np.ndarray) -> list[int]:
    """With few rows every column follows from all the others, so try only pairs and triples."""
    unexplained = 1 - correlation**2
    if len(pairs := np.argwhere(np.triu(unexplained < TOLERANCE, 1))):
        return pairs[0].tolist()
    for i in range(len(correlation)):
        later = slice(i + 1, None)
        partial = correlation[later, later] - np.outer(correlation[i, later], correlation[i, later])
        bound = np.outer(unexplained[i, later], unexplained[i, later])
        if len(pairs := np.argwhere(np.triu(partial**2 > (1 - TOLERANCE) * bound, 1))):
            return [i, *(pairs[0] + i + 1).tolist()]
    return []
