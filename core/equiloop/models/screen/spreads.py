"""Variances that are learnt from residuals, a step at a time."""

import numpy as np

FAR = 3.5
"""Standard errors. A residual beyond is a term still missing, and says no more of the spread."""
LEAST_MISFIT, USUAL_MISFIT, MOST_MISFIT = 0.05**2, 0.1**2, 0.15**2
"""More would stand in for edges."""


def scoring_step(
    residuals: np.ndarray, weights: np.ndarray, part: np.ndarray | float, axis: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """By Fisher's scoring: how much more of `part` the variances 1 / weights should have, and the
    information about that."""
    share = weights * part
    information = np.maximum((share**2).sum(axis), 1e-12)
    excess = np.minimum(residuals**2 * weights, FAR**2) - 1
    return (share * excess).sum(axis) / information, information / 2


def misfit_after(
    misfit: float, residuals: np.ndarray, weights: np.ndarray, passed: np.ndarray
) -> float:
    """The share of what the edges pass on, squared, by which a straight line errs."""
    step, information = scoring_step(residuals, weights, passed)
    mean = ((misfit + step) * information + USUAL_MISFIT**-1) / (information + USUAL_MISFIT**-2)
    return float(np.clip(mean, LEAST_MISFIT, MOST_MISFIT))
