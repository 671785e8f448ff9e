"""What the parameters predict: each regime's covariance, and each condition's shifts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from equiloop.models.full.layout import Layout
from equiloop.models.full.moments import Moments
from equiloop.models.full.terms import Kind, Terms
from equiloop.numerics.batched import total_effects


@dataclass(frozen=True, eq=False)
class System:
    """Arrays over regimes have one more at their end: the undisturbed system, for the wells."""

    terms: Terms
    layout: Layout
    moments: Moments
    values: np.ndarray

    def __getitem__(self, kind: Kind) -> np.ndarray:
        return self.terms.of_kind(self.values, kind)

    def _in_regimes(self, kind: Kind) -> np.ndarray:
        return self.layout.with_rest @ self[kind]

    @cached_property
    def slopes(self) -> np.ndarray:
        """Between conditions: what an experiment on the row does to the column."""
        return self[Kind.EDGE] + self[Kind.BEND]

    @cached_property
    def varies(self) -> np.ndarray:
        return np.vstack([self.moments.varies, np.ones(self.values.shape[1], bool)])

    @cached_property
    def outgoing(self) -> np.ndarray:
        """Regimes by variables: the fraction that is left of the slopes."""
        return 1 - self._in_regimes(Kind.ACTIVITY) + self[Kind.CURVE] * self.moments.regime_shifts

    @cached_property
    def incoming(self) -> np.ndarray:
        return (1 - self._in_regimes(Kind.GAIN)) * self.varies

    @cached_property
    def noise(self) -> np.ndarray:
        return np.exp(self[Kind.NOISE] + self._in_regimes(Kind.SPREAD)) * self.varies

    @cached_property
    def hidden(self) -> np.ndarray:
        """The covariance of what hidden causes add to the variables' noises."""
        return self[Kind.PAIR] + self[Kind.PAIR].T + self[Kind.STATE].T @ self[Kind.STATE]

    @cached_property
    def total(self) -> np.ndarray:
        """(I − B)⁻¹ in each regime."""
        slopes = self.outgoing[:, :, None] * self[Kind.EDGE] * self.incoming[:, None]
        slopes[-1] = self.slopes
        return total_effects(slopes)

    @cached_property
    def entering(self) -> np.ndarray:
        """The total effects of what comes into a variable from its causes."""
        return self.incoming[:, :, None] * self.total

    @cached_property
    def states(self) -> np.ndarray:
        """The covariance of the true levels."""
        entering = (
            self.incoming[:, :, None] * self.hidden @ self.entering if self.hidden.any() else 0
        )
        return self.total.mT.copy() @ (self.noise[:, :, None] * self.total + entering)

    @cached_property
    def measurement(self) -> np.ndarray:
        """The covariance that measuring adds."""
        return self[Kind.SIZE].T @ self[Kind.SIZE] + np.diag(self[Kind.BLUR][0] + self[Kind.DIM][0])

    @cached_property
    def covariances(self) -> np.ndarray:
        covariances = self.states + self.measurement
        np.einsum("gii->gi", covariances)[:] += self[Kind.DIM] * (self.moments.dimness - 1)
        return covariances

    @cached_property
    def lost(self) -> np.ndarray:
        """Conditions by variables: the fraction of the activity."""
        return self.layout.sums @ self[Kind.ACTIVITY]

    @cached_property
    def reach(self) -> np.ndarray:
        """Conditions by variables: how far a complete inhibitor would move the acting level."""
        return self[Kind.INACTIVE] - self.moments.shifts

    @cached_property
    def beyond(self) -> np.ndarray:
        """Conditions by variables: the level that acts on the children, less its own."""
        bent = self[Kind.CURVE] * self.moments.shifts**2 / 2
        return self.lost * self.reach + bent - self.layout.sums @ self[Kind.READING]

    @property
    def pushes(self) -> np.ndarray:
        """Exposures by variables: direct, relayed by an inhibited target, and on its reading."""
        return self[Kind.SHIFT] + self[Kind.RELAY] + self[Kind.READING]

    @cached_property
    def levels(self) -> np.ndarray:
        """Conditions by variables: the shifts that the network gives."""
        return (self.layout.sums @ self.pushes + self.beyond @ self.slopes) @ self.total[-1]

    @cached_property
    def residuals(self) -> np.ndarray:
        return self.moments.shifts - self.levels - self.layout.sums @ self[Kind.STRAY]

    @cached_property
    def echo(self) -> float:
        """−log of the residuals' Jacobian, if that is a loss. `beyond` takes the observed shifts,
        and a strong loop could hand them back as the fitted ones, noise and all."""
        onward = self.total[-1] - np.eye(len(self.slopes))
        taken = self.lost - self[Kind.CURVE] * self.moments.shifts
        if not (looped := (np.abs(np.diag(onward)) > 1e-9) & taken.any(0)).any():
            return 0.0
        taken = taken[:, looped]
        passed = taken[taken.any(1), :, None] * onward[looped][:, looped]
        return max(-np.linalg.slogdet(np.eye(looped.sum()) + passed)[1].sum(), 0.0)

    @cached_property
    def scatter(self) -> np.ndarray:
        """Of the wells about the model."""
        return self.residuals.T @ self.moments.weigh(self.residuals) + self.moments.replicates
