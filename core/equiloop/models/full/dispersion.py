"""How far the data may stray from a true model: the wells' errors, and the covariances' misfit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from equiloop.models.full.moments import Measured
from equiloop.models.full.system import System

USUAL_WELL = 0.1**2
"""The middle of the prior on the wells' variance: they differ by a tenth of the cells' spread."""
WELL_DOUBT, VARIABLE_DOUBT = 2.0, 0.7
"""Standard deviations of the priors on the logarithms of that variance, and of each variable's own
over it: the first may well be off fifty times, the second four times."""
UNSEEN = 0.25
"""Edges can take up shared misfit and hide it. It is taken to be at least half as large as that
between regimes, which they cannot."""
NO_MISFIT = 10.0
"""The prior on misfit: as if this many entries of the covariance had fitted."""


def _growth(seen: Any, expected: Any, ratio: Any, doubt: float) -> Any:
    """The factor on a variance that is `ratio` times the middle of its log-normal prior."""
    pull, damping = 2 * np.log(ratio) / doubt**2, 2 / doubt**2
    return (seen + np.maximum(-pull, 0) + damping) / (expected + np.maximum(pull, 0) + damping)


@dataclass(frozen=True, eq=False)
class Wells:
    """The error of a well's mean: `share` of the cells' covariance, and each variable's own."""

    cells: np.ndarray
    share: float
    common: float
    relative: np.ndarray  # each variable's own variance, over the common one

    @cached_property
    def covariance(self) -> np.ndarray:
        return self.share * self.cells + np.diag(self.common * self.relative)

    @cached_property
    def precision(self) -> np.ndarray:
        return np.linalg.inv(self.covariance)

    @property
    def improbability(self) -> float:
        """−log prior."""
        each = np.sum(np.log(self.relative) ** 2) / VARIABLE_DOUBT**2
        return float(each + np.log(self.common / USUAL_WELL) ** 2 / WELL_DOUBT**2) / 2

    def narrowed(self) -> "Wells":
        """Smaller, and mostly within the system, where it moves linked variables together."""
        return replace(self, share=self.share + self.common / 2, common=self.common / 8)

    def learnt(self, system: System, count: float) -> "Wells":
        """MacKay's fixed point, on the residuals of so many wells.

        Without replicates, a variable's error cannot be told from its response to the reagents, so
        all have the same.
        """
        wells, m = replace(self, cells=system.covariances[-1]), system.moments
        told = bool(m.replicated or m.replicates.any())
        for _ in range(6):
            seen, expected = (
                wells.precision @ system.scatter @ wells.precision,
                count * wells.precision,
            )
            ratio = (np.vdot(seen, wells.cells) + 1) / (np.vdot(expected, wells.cells) + 1)
            share = max(wells.share * ratio, 1 / m.cells) * m.replicated
            seen, expected = (np.diag(x) * wells.common * wells.relative for x in (seen, expected))
            common = wells.common * _growth(
                seen.sum(), expected.sum(), wells.common / USUAL_WELL, WELL_DOUBT
            )
            # Each variable's update must not count the common one's a second time.
            expected *= (seen.sum() + 1) / (expected.sum() + 1)
            relative = (
                wells.relative * _growth(seen, expected, wells.relative, VARIABLE_DOUBT) ** told
            )
            wells = Wells(wells.cells, share, common, relative)
        return wells


@dataclass(frozen=True, eq=False)
class Dispersion:
    own: np.ndarray  # each regime's cells, as they count after its own misfit
    shared: float  # the factor on those for misfit that all regimes have in common
    wells: Wells

    @classmethod
    def guess(cls, measured: Measured, cells: float) -> "Dispersion":
        """Before there is a fit, the covariances together count as at most so many cells."""
        m = measured.moments
        common = max(measured.well_variance, USUAL_WELL)
        wells = Wells(m.pooled, m.replicated / m.cells, common, np.ones(len(m.pooled)))
        return cls(m.freedom, min(cells / max(m.freedom.sum(), 1), 1), wells)

    @property
    def counts(self) -> np.ndarray:
        return self.own * self.shared

    @property
    def error(self) -> float:
        """The variance of a typical well's mean."""
        return self.wells.share + self.wells.common


def learn_misfit(
    system: System, precisions: np.ndarray, deviances: np.ndarray, fitted: int
) -> tuple[np.ndarray, float, float]:
    """`own`, `shared`, and the deviance that they leave, with what they cost.

    A covariance is a draw about the model's, so that n cells count as 1 / (1/n + 1/m) (Wu and
    Browne, 2015), and its excess deviance gives m. `deviances` are those of one cell, and `fitted`
    is the number of terms that all regimes share.
    """
    m = system.moments
    n, judged = m.freedom, m.judged
    if not judged.any():
        return n, 1.0, float(n @ deviances)
    chance = np.maximum(m.chance - fitted * n / n.sum(), 0) + NO_MISFIT
    excess = np.where(judged, np.maximum((n * deviances + NO_MISFIT) / chance, 1), 1)
    own = n / excess
    apart = np.tensordot(own * judged, precisions @ (m.covariances - system.covariances[:-1]), 1)
    common = np.clip(np.sum(apart * apart.T) / (own @ judged) / 2, 0, (own * judged) @ deviances)
    spare = max(m.entries.max() - fitted, 0) + NO_MISFIT
    shared = min(spare / (common + NO_MISFIT), 1) if judged.sum() > 1 else 1.0
    shared = min(shared, 1 / (1 + UNSEEN * own.sum() * np.median((1 / own - 1 / n)[judged])))
    total = own @ deviances - (1 - shared) * (common + NO_MISFIT) - spare * np.log(shared)
    return own, shared, float(total + chance @ np.log(excess) + NO_MISFIT * np.sum(1 / excess - 1))
