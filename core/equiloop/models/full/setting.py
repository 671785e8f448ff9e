"""What stays fixed while choices of terms are compared, and the price of each term."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from equiloop.models.constraints import Constraints
from equiloop.models.full.derivatives import Recipe
from equiloop.models.full.dispersion import Dispersion
from equiloop.models.full.doses import Strengths
from equiloop.models.full.layout import Layout
from equiloop.models.full.moments import Measured, Moments
from equiloop.models.full.terms import FAMILIES, GROUPS, LINKS, PUSHES, UNKNOWN, Kind, Terms

FIRST_CELLS = 100
"""For each variable: the cells that the covariances count as until a fit shows their misfit."""
OFF_TARGET = 2.0
"""Log odds against a target that a lab did not state, beyond how rare such targets prove to be.
Without them, one that stands in for a missing edge makes the next one cheaper."""
MOVED, UNSUPPORTED = 2.0, 1000.0
"""A shift of fewer standard errors supports no edge or push, and no gain pays for one without."""
LEAST_TOLD = 1000.0
"""A bend too small to be seen would cost nothing, and so be as probable as its prior. It costs at
least what a slope does in so many cells, or in all that count."""
BEND = 4.0
"""A slope between conditions may differ from that between cells by twice what the regimes' slopes
differ from each other."""


@dataclass(frozen=True, eq=False)
class Setting:
    terms: Terms
    recipe: Recipe
    layout: Layout
    moments: Moments
    dispersion: Dispersion
    constraints: Constraints
    required: np.ndarray  # of each term: that it is always in
    free: np.ndarray  # that it may come and go

    @classmethod
    def of(cls, measured: Measured, constraints: Constraints) -> "Setting":
        terms, m, layout = Terms.of(measured), measured.moments, measured.layout
        dispersion = Dispersion.guess(measured, FIRST_CELLS * m.shifts.shape[1])
        choices = _choices(terms, constraints)
        return cls(terms, Recipe.of(terms, layout), layout, m, dispersion, constraints, *choices)

    def tempered(self, factor: float) -> "Setting":
        """With the covariances counting as so many times their cells."""
        shared = min(self.dispersion.shared * factor, 1)
        return replace(self, dispersion=replace(self.dispersion, shared=shared))

    def without(self, *kinds: Kind) -> "Setting":
        return replace(self, free=self.free & ~np.isin(self.terms.table.kind, kinds))

    def at_strengths(self, strengths: Strengths) -> "Setting":
        layout = replace(self.layout, strengths=strengths)
        return replace(self, layout=layout, recipe=self.recipe.under(layout))

    def within(self, constraints: Constraints) -> "Setting":
        required, free = _choices(self.terms, constraints)
        return replace(self, constraints=constraints, required=required, free=free)

    @cached_property
    def expected(self) -> np.ndarray:
        """Each family's odds start as if so many of its terms had been seen to be true: an edge
        for each variable, a target for every other reagent that states none, and else one."""
        d = self.moments.shifts.shape[1]
        expected = np.ones((len(Kind), GROUPS))
        expected[[*LINKS]] = d
        unknown = np.sum(self.terms.table.family == GROUPS * Kind.SHIFT + UNKNOWN) / d
        expected[Kind.SHIFT, UNKNOWN] = max(unknown / 2, 1)
        return expected.reshape(FAMILIES)

    @cached_property
    def precision(self) -> np.ndarray:
        """Of each term's prior. A slope may bend about as far as the regimes' slopes stray."""
        m, table = self.moments, self.terms.table
        excess = 1 / self.dispersion.own[m.judged] - 1 / m.freedom[m.judged]
        misfit = excess.sum() / max(len(excess), 1)
        return table.precision / np.where(np.isin(table.kind, LINKS[1:]), BEND * misfit + 1e-6, 1)

    @cached_property
    def prices(self) -> np.ndarray:
        """Of each term that may be left out: the log of its prior's width over its posterior's.

        That width is a typical one, and not Laplace's, which would hardly charge for a term that
        adds nothing.
        """
        m, dispersion, table = self.moments, self.dispersion, self.terms.table
        moved = np.sum(m.shifts * m.weigh(m.shifts), axis=0) / dispersion.error
        pushed = self.terms.shift_scale**2 * m.weights.mean() / dispersion.error
        told = np.full(len(Kind), dispersion.counts.sum())
        told[[Kind.GAIN, Kind.SPREAD]] = dispersion.counts.mean()
        told[[*PUSHES]] = pushed
        told[Kind.ACTIVITY] = pushed + dispersion.counts.mean()
        edge, bend, curve = (table.kind == kind for kind in (Kind.EDGE, Kind.BEND, Kind.CURVE))
        each = told[table.kind]
        each[edge] += moved[table.row[edge]]
        least = min(LEAST_TOLD, dispersion.counts.sum())
        each[bend] = moved[table.row[bend]] / self.precision[bend] + least
        relay = table.kind == Kind.RELAY
        each[relay] = m.weights.mean() / dispersion.error / self.precision[relay] + least
        each[curve] += moved[table.column[curve]]
        prices = np.log1p(each) / 2 + OFF_TARGET * self.terms.off_target
        prices += UNSUPPORTED * (self._unsupported.flat[table.place] & self.free)
        return prices * (table.family >= 0)

    @property
    def _unsupported(self) -> np.ndarray:
        """Of the parameters: those that would claim what no experiment shows.

        A push that the design does not state needs its variable to have moved. Else it could cancel
        an edge that only the cells want, just where the experiment refutes it.

        An inhibitor may well raise its target's reading, by locking it or through feedback. That
        is no rise in activity, so it is no push that the target's children would follow.

        With no replicates, an edge needs its cause's own experiments to move its effect. Two
        children of one parent bend alike, so one seems to drive the other wherever that parent
        moves. Replicates would show that they do not covary.
        """
        m, layout, terms = self.moments, self.layout, self.terms
        controls = m.weights @ (layout.strengths.given.sum(1) == 0) or np.inf
        errors = self.dispersion.error * (1 / m.weights[:, None] + 1 / controls)
        moved = m.measured * m.shifts**2 > MOVED**2 * errors
        rose, moved = (abs(layout.sums).T @ x > 0 for x in (moved & (m.shifts > 0), moved))
        lacking = np.zeros(terms.initial.shape, bool)
        for kind in (Kind.SHIFT, Kind.STRAY, Kind.RELAY):
            terms.of_kind(lacking, kind)[:] = ~moved & ~layout.aimed
        terms.of_kind(lacking, Kind.SHIFT)[:] |= rose & layout.stated["activity"]
        if not m.replicated:
            shown = layout.aimed.T @ moved.astype(float) > 0
            terms.of_kind(lacking, Kind.EDGE)[:] = ~shown & layout.aimed.any(0).reshape(-1, 1)
        return lacking

    def entry(self, members: np.ndarray) -> np.ndarray:
        """The whole price of each term, if its family has so many."""
        odds = np.log(np.maximum(self.terms.sizes - members, 1) / (members + self.expected))
        family = self.terms.table.family
        return np.where(family >= 0, self.prices + odds[family], 0)


def _choices(terms: Terms, constraints: Constraints) -> tuple[np.ndarray, np.ndarray]:
    """The terms that are required, and those that are free."""
    table = terms.table
    required = (table.kind == Kind.EDGE) & constraints.required[table.cause, table.column]
    barred = (table.cause >= 0) & constraints.forbidden[table.cause, table.column]
    always = (table.family < 0) | required
    return always, ~always & ~barred
