"""Counts are shares of a cell's depth, so when abundant genes fall, all others seem to rise."""

import numpy as np

from equiloop.data.counts import Counting

FEWEST_GENES = 50
"""Of fewer, most may truly move one way."""
MOST_OF_DEPTH = 0.5
"""Genes that hold less of the depth cannot move it much, and what they do together is real."""
FAR, ROUNDS = 2.0, 10
"""A shift that lies so many standard errors from the common one has half its weight."""
LEAST_ERROR = 0.05
"""Or the few most abundant genes would decide."""


def is_closed(counting: Counting) -> bool:
    """Whether a shift that most genes share is such arithmetic."""
    return len(counting.gain) >= FEWEST_GENES and counting.covered > MOST_OF_DEPTH


def common_shifts(shifts: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Conditions by genes: what most genes do together. `errors` are variances.

    A gene that rather keeps its share of the depth, as an antibody may, has no part in it.
    """
    common, wider = np.median(shifts, 1, keepdims=True), errors + LEAST_ERROR**2
    for _ in range(ROUNDS):
        weights = 1 / (wider + ((shifts - common) / FAR) ** 2)
        common = np.average(shifts, 1, weights, keepdims=True)
    moving, staying = (np.log1p(x**2 / errors / FAR**2).sum(0) for x in (shifts - common, shifts))
    return np.asarray(common * (moving < staying))
