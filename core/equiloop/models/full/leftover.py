"""What each reagent does beyond the network, wherever it is given.

A network keeps only the terms that are clear alone. Many small effects that it leaves out may still
recur with a reagent, and a ridge regression of the residuals on the reagents finds them. Each
variable's penalty is learnt, and is infinite where the residuals are only noise.

Combinations that move the cells alike may also depart alike from the sum of their parts, as where a
response saturates. A Gaussian process over the summed effects finds that.

Where the shifts are all that a network is learnt from, this regression alone may do better.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp, softmax

from equiloop.models.full.fit import Fit
from equiloop.models.full.moments import Moments

RATIOS = np.r_[0, np.geomspace(0.03, 300, 9)]
"""The variance of such an effect, over that of a well."""
NOTHING_LEFT = 2.0
"""The prior: as if so many variables had been seen to have no such effects."""
KNOWN_WELLS = 2.0
"""The fit's own estimate of the wells' variance counts as so many wells."""
INTERPLAYS, INTERPLAY_ODDS = (0.5, 1.0, 2.0, 4.0), 5.0
"""Sizes of the departures from a sum, over those of the effects; and the log odds against any."""
FEWEST_COMBINATIONS, MOST_KNOTS = 10, 100


class Basis(NamedTuple):
    """What is regressed on: the strengths, and a bump about each of some treatments (Nyström)."""

    profiles: np.ndarray  # reagents by variables; a typical treatment's sum of them has length 1
    knots: np.ndarray  # such sums
    mix: np.ndarray  # makes the bumps independent, and gives them their size

    @classmethod
    def choices(cls, m: Moments, given: np.ndarray) -> list["Basis"]:
        """The first has no bumps."""
        weighed, reagents = m.weigh(given), given.shape[1]
        plain = cls(np.zeros((reagents, 1)), np.zeros((0, 1)), np.zeros((0, 0)))
        if np.sum(np.count_nonzero(given, axis=1) > 1) < FEWEST_COMBINATIONS:
            return [plain]
        profiles = np.linalg.solve(given.T @ weighed + 0.1 * np.eye(reagents), weighed.T @ m.shifts)
        profiles /= np.sqrt(np.mean(np.sum((given @ profiles) ** 2, axis=1))) or 1
        knots = (given @ profiles)[:: len(given) // MOST_KNOTS + 1]
        sizes, vectors = np.linalg.eigh(_bumps(knots, knots))
        mix = vectors[:, sizes > 1e-4] / np.sqrt(sizes[sizes > 1e-4])
        return [plain, *(cls(profiles, knots, mix * size) for size in INTERPLAYS)]

    def at(self, strengths: np.ndarray) -> np.ndarray:
        """One row a treatment. With no reagent it is all zeros."""
        sums = strengths @ self.profiles
        bumps = _bumps(sums, self.knots) - _bumps(0 * sums[:1], self.knots)
        return np.c_[strengths, bumps @ self.mix]


def _bumps(points: np.ndarray, knots: np.ndarray) -> np.ndarray:
    return np.exp(-cdist(points, knots, "sqeuclidean") / 2)


@dataclass(frozen=True, eq=False)
class Leftover:
    basis: Basis
    seen: np.ndarray  # conditions by the basis
    directions: np.ndarray  # the basis by directions, along which the effects are independent
    reader: np.ndarray  # directions by conditions: from residuals to the pull on each direction
    shrinkage: np.ndarray  # directions by variables: the posterior variance, over the wells'
    variance: np.ndarray  # of a well, without these effects
    score: float  # −log evidence, up to a constant of the study
    alone: bool  # that it is of the whole shifts, and takes the network's place

    @classmethod
    def of(cls, fit: Fit, strengths: np.ndarray, residuals: np.ndarray | None) -> "Leftover":
        """`strengths` are conditions by reagents. With no residuals, it stands alone."""
        bases = Basis.choices(fit.setting.moments, strengths)
        each = (cls._on(basis, fit, basis.at(strengths), residuals) for basis in bases)
        return min(each, key=lambda leftover: leftover.score)

    @classmethod
    def _on(
        cls, basis: Basis, fit: Fit, columns: np.ndarray, left: np.ndarray | None
    ) -> "Leftover":
        m, wells = fit.setting.moments, np.diag(fit.setting.dispersion.wells.covariance)
        weighed, alone, residuals = (
            m.weigh(columns),
            left is None,
            m.shifts if left is None else left,
        )
        told, directions = np.linalg.eigh(columns.T @ weighed)
        reader, growth = (weighed @ directions).T, 1 + np.outer(RATIOS, np.maximum(told, 0))
        shrinkage = RATIOS[:, None] / growth
        known = KNOWN_WELLS + m.freedom.sum() * (m.cells == 1)  # bulk replicates are wells too
        whole = np.sum(residuals * m.weigh(residuals), 0) + np.diag(m.replicates) + known * wells
        squares = whole - shrinkage @ (reader @ residuals) ** 2
        evidence = -((m.wells + known) * np.log(squares) + np.log(growth).sum(1)[:, None]) / 2
        shares = np.ones(len(RATIOS))
        for _ in range(30):  # the variables share a prior on their ratios
            posterior = softmax(evidence + np.log(shares)[:, None], axis=0)
            shares = posterior.sum(1) + NOTHING_LEFT * (RATIOS == 0) + 1e-9
        each = 1 / (m.wells + known) if alone else wells / whole  # the fit took up some noise
        variance = each * np.sum(posterior * squares, axis=0)
        score = -logsumexp(evidence, 0, shares[:, None] / shares.sum()).sum()
        score += INTERPLAY_ODDS * bool(basis.knots.size) + fit.complexity * (not alone)
        return cls(
            basis, columns, directions, reader, shrinkage.T @ posterior, variance, score, alone
        )

    def effects(self, residuals: np.ndarray, normals: np.ndarray) -> np.ndarray:
        """The basis by variables: a draw from the posterior, by standard normals of that shape."""
        doubt = np.sqrt(self.shrinkage * self.variance)
        return self.directions @ (self.shrinkage * (self.reader @ residuals) + doubt * normals)
