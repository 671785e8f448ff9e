"""What each reagent does beyond the network, wherever it is given.

A network keeps only the terms that are clear alone. Many small effects that it leaves out may still
recur with a reagent, and a ridge regression of the residuals on the reagents finds them. Each
variable's penalty is learnt, and is infinite where the residuals are only noise.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from equiloop.models.full.fit import Fit

RATIOS = np.r_[0, np.geomspace(0.03, 300, 9)]
"""The variance of such an effect, over that of a well."""
NOTHING_LEFT = 2.0
"""The prior: as if so many variables had been seen to have no such effects."""
KNOWN_WELLS = 2.0
"""The fit's own estimate of the wells' variance counts as so many wells."""


@dataclass(frozen=True, eq=False)
class Leftover:
    directions: np.ndarray  # reagents by directions, along which the effects are independent
    reader: np.ndarray  # directions by conditions: from residuals to the pull on each direction
    shrinkage: np.ndarray  # directions by variables: the posterior variance, over the wells'
    variance: np.ndarray  # of a well, without these effects

    @classmethod
    def of(cls, fit: Fit, strengths: np.ndarray) -> "Leftover":
        """`strengths` are conditions by reagents."""
        m, residuals = fit.setting.moments, fit.system.residuals
        weighed, wells = m.weigh(strengths), np.diag(fit.setting.dispersion.wells.covariance)
        told, directions = np.linalg.eigh(strengths.T @ weighed)
        reader, growth = (weighed @ directions).T, 1 + np.outer(RATIOS, np.maximum(told, 0))
        shrinkage = RATIOS[:, None] / growth
        known = KNOWN_WELLS + m.freedom.sum() * (m.cells == 1)  # bulk replicates are wells too
        squares = (
            np.diag(fit.system.scatter) + known * wells - shrinkage @ (reader @ residuals) ** 2
        )
        evidence = -((m.wells + known) * np.log(squares) + np.log(growth).sum(1)[:, None]) / 2
        shares = np.ones(len(RATIOS))
        for _ in range(30):  # the variables share a prior on their ratios
            posterior = softmax(evidence + np.log(shares)[:, None], axis=0)
            shares = posterior.sum(1) + NOTHING_LEFT * (RATIOS == 0) + 1e-9
        variance = wells * np.sum(posterior * squares, axis=0) / squares[0]
        return cls(directions, reader, shrinkage.T @ posterior, variance)

    def effects(self, residuals: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """Reagents by variables: a draw from the posterior, by standard normals of that shape."""
        doubt = np.sqrt(self.shrinkage * self.variance)
        return self.directions @ (self.shrinkage * (self.reader @ residuals) + doubt * normals)
