"""A choice of terms with their values, and its exact score."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack
from scipy.special import betaln

from equiloop.data.pieces import Piece
from equiloop.models.full.derivatives import Tangent, information
from equiloop.models.full.dispersion import Dispersion, Wells, learn_misfit
from equiloop.models.full.doses import LEARNT
from equiloop.models.full.setting import Setting
from equiloop.models.full.system import System
from equiloop.models.full.terms import FAMILIES, PUSHES, USUAL_LOSS, Kind
from equiloop.models.paper.charge import INSTABILITY
from equiloop.numerics.batched import invert
from equiloop.numerics.graphs import has_unstable_loop

SETTLED, MOST_STEPS = 0.3, 8
"""Fisher scoring gains less with each step, so one that gains this little ends it."""
OF_COVARIANCE = Kind.EDGE, Kind.PAIR, Kind.NOISE, Kind.BLUR, Kind.DIM, Kind.SIZE, Kind.STATE
OF_SHIFTS = *PUSHES, Kind.ACTIVITY, Kind.RELAY


@dataclass(frozen=True, eq=False)
class Fit:
    setting: Setting
    inside: np.ndarray  # the terms' numbers, rising
    system: System

    @classmethod
    def of(cls, setting: Setting, inside: np.ndarray, values: np.ndarray) -> "Fit":
        return cls(setting, inside, System(setting.terms, setting.layout, setting.moments, values))

    @classmethod
    def at(cls, setting: Setting, values: np.ndarray) -> "Fit":
        """With the terms that these values use, and those that must be in."""
        terms = setting.terms
        used = (values != terms.initial).flat[terms.table.place] & setting.free
        inside = np.flatnonzero(used | setting.required)
        kept = terms.initial.copy()
        kept.flat[terms.table.place[inside]] = values.flat[terms.table.place[inside]]
        return cls.of(setting, inside, kept)

    def pack(self) -> Piece:
        learnt = self.setting.layout.strengths
        parts = {name: getattr(learnt, name) for name in LEARNT}
        return parts | {"inside": self.inside, "values": self.system.values}

    @classmethod
    def unpack(cls, setting: Setting, piece: Piece) -> "Fit":
        """Its dispersion is learnt again."""
        learnt = replace(setting.layout.strengths, **{name: piece[name] for name in LEARNT})
        fit = cls.of(setting.at_strengths(learnt), piece["inside"], piece["values"])
        return fit.dispersed().dispersed()

    @cached_property
    def chosen(self) -> np.ndarray:
        """Where the parameters' matrix has a term that is in."""
        chosen = np.zeros(self.system.values.shape, bool)
        chosen.flat[self.setting.terms.table.place[self.inside]] = True
        return chosen

    @cached_property
    def sizes(self) -> np.ndarray:
        """The values of the terms that are in."""
        return self.system.values.flat[self.setting.terms.table.place[self.inside]]

    def has(self, kind: Kind) -> np.ndarray:
        return self.setting.terms.of_kind(self.chosen, kind)

    @cached_property
    def links(self) -> np.ndarray:
        """How many terms make each edge."""
        return self.setting.terms.by_edge(self.inside).astype(np.int8)

    @cached_property
    def per_slope(self) -> np.ndarray:
        """Of each term that is in: what one unit of it adds to its edge's slope.

        A relay counts as the slope that would give its push if the cause fell to its lowest level,
        or rose as far where the cells show that the reagent is an activator.
        """
        s, table = self.system, self.setting.terms.table
        relay = np.flatnonzero(table.kind[self.inside] == Kind.RELAY)
        row, cause = table.row[self.inside[relay]], table.cause[self.inside[relay]]
        lowest = np.minimum(s.terms.of_kind(s.terms.initial, Kind.INACTIVE)[0, cause], -1)
        units = (table.cause[self.inside] >= 0).astype(float)
        units[relay] = np.where(s[Kind.ACTIVITY][row, cause] < -USUAL_LOSS, -1, 1) / lowest
        return units

    @property
    def effects(self) -> np.ndarray:
        """Each edge's slope, as experiments show it."""
        return self.setting.terms.by_edge(self.inside, self.sizes * self.per_slope)

    @property
    def graph(self) -> np.ndarray:
        return self.links > 0

    @cached_property
    def members(self) -> np.ndarray:
        family = self.setting.terms.table.family[self.inside]
        return np.bincount(family[family >= 0], minlength=FAMILIES)

    @cached_property
    def inverted(self) -> tuple[np.ndarray, np.ndarray]:
        """Each regime's Σ⁻¹, and the deviance of one of its cells; inf if Σ is no covariance, or
        that of the undisturbed system, which the wells' errors follow."""
        m = self.setting.moments
        with np.errstate(over="ignore", invalid="ignore"):  # of a wild step, which is then refused
            precisions, logs = invert(self.system.covariances, self.system.varies)
        precisions, logs = precisions[:-1], logs[:-1] if logs[-1] < np.inf else logs[:-1] + np.inf
        return precisions, logs + np.einsum("gij,gij->g", precisions, m.covariances) - m.saturated

    @cached_property
    def complexity(self) -> float:
        """−log prior of the choice of terms and of their values, Occam's factors, and the echo."""
        setting, table, k = self.setting, self.setting.terms.table, self.members
        expected, absent = setting.expected, setting.terms.sizes - k
        choice = betaln(expected, 1) - betaln(expected + k, absent + 1)
        prior = (self.sizes - table.centre[self.inside]) ** 2 @ setting.precision[self.inside] / 2
        prices = setting.prices[self.inside].sum() + setting.layout.strengths.prices.sum()
        return choice.sum() + prices + prior + self.system.echo

    @cached_property
    def value(self) -> float:
        """The score, for comparing fits under one dispersion."""
        dispersion, deviances = self.setting.dispersion, self.inverted[1]
        if not np.isfinite(deviances).all():
            return np.inf
        misfit = dispersion.counts @ deviances
        misfit += np.vdot(dispersion.wells.precision, self.system.scatter)
        if not np.isfinite(value := misfit / 2 + self.complexity):
            return np.inf
        try:
            return value + INSTABILITY * has_unstable_loop(self.system.slopes)
        except ValueError:  # a wild step's slopes, whose eigenvalues LAPACK cannot find
            return np.inf

    @cached_property
    def tangent(self) -> Tangent:
        dispersion = self.setting.dispersion
        return Tangent.of(
            self.system, self.inverted[0], dispersion.counts, dispersion.wells.precision
        )

    def equations(self, listed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """H and b, where the score is about ½ θᵀ H θ − bᵀ θ in the listed terms."""
        table, recipe = self.setting.terms.table, self.setting.recipe
        gradient, hessian = information(recipe, self.tangent, listed)
        target = hessian @ self.system.values.flat[table.place[listed]] - gradient
        hessian.flat[:: len(listed) + 1] += self.setting.precision[listed]
        return hessian, target + self.setting.precision[listed] * table.centre[listed]

    def moved(self, inside: np.ndarray, aim: np.ndarray, length: float = 1.0) -> "Fit":
        """With these terms alone, moved a part of the way to the values `aim`."""
        table, old = self.setting.terms.table, self.system.values
        place, kind = table.place[inside], table.kind[inside]
        step = length * (aim - old.flat[place])
        logarithm = (kind == Kind.NOISE) | (kind == Kind.SPREAD)  # the covariance is linear in exp
        step[logarithm] = np.log1p(np.maximum(step[logarithm], -0.8))
        values = self.setting.terms.initial.copy()
        values.flat[place] = old.flat[place] + step
        for variance in (Kind.BLUR, Kind.DIM):
            blur = self.setting.terms.of_kind(values, variance)
            np.maximum(blur, 0, out=blur)
        # A shift is the activity lost times the inactive level: keep that product as aimed at.
        lost = self.setting.layout.sums @ self.setting.terms.of_kind(values, Kind.ACTIVITY)
        ratio = (np.sum(lost * self.system.lost, 0) + 1e-3) / (np.sum(lost * lost, 0) + 1e-3)
        inactive = self.setting.terms.of_kind(values, Kind.INACTIVE)
        before = self.system[Kind.INACTIVE]
        inactive[:] = before + ratio * (inactive - before)
        return Fit.of(self.setting, inside, values)

    def step(self, first: Kind = Kind.EDGE) -> "Fit":
        """One step of Fisher scoring, cut short until it gains, in the kinds from `first` on."""
        table = self.setting.terms.table
        free = table.kind[self.inside] >= first
        aim = self.sizes.copy()
        _, aim[free], failed = lapack.dposv(*self.equations(self.inside[free]), overwrite_a=True)
        for length in () if failed else (1, 0.5, 0.2, 0.05):
            if (moved := self.moved(self.inside, aim, length)).value < self.value:
                return moved
        return self

    def settled(self, goal: float = np.inf) -> "Fit":
        """Steps until one gains little, or too little to get below `goal`."""
        fit = self
        for _ in range(MOST_STEPS if self.value < np.inf else 0):
            before, fit = fit.value, fit.step()
            if before - fit.value < max(SETTLED, (fit.value - goal) / 3):
                break
        return fit

    def under(self, setting: Setting) -> "Fit":
        """In another setting of the same moments."""
        fit = Fit(setting, self.inside, self.system)
        vars(fit)["inverted"] = self.inverted
        return fit

    def _misfit(self) -> tuple[np.ndarray, float, float]:
        shared = sum(int(self.has(kind).sum()) for kind in OF_COVARIANCE)
        return learn_misfit(self.system, *self.inverted, shared)

    def with_wells(self, wells: Wells) -> "Fit":
        dispersion = replace(self.setting.dispersion, wells=wells)
        return self.under(replace(self.setting, dispersion=dispersion))

    def with_own_wells(self) -> "Fit":
        m = self.setting.moments
        pushes = sum(self.has(kind).sum() for kind in OF_SHIFTS)
        pushes -= np.sum(1 - m.missing[m.missing > 0])  # these strays take up only what was drawn
        count = max(m.wells - pushes / m.shifts.shape[1], m.wells / 2)
        return self.with_wells(self.setting.dispersion.wells.learnt(self.system, count))

    def with_own_misfit(self) -> "Fit":
        if self.value == np.inf:
            return self
        dispersion = Dispersion(*self._misfit()[:2], self.setting.dispersion.wells)
        return self.under(replace(self.setting, dispersion=dispersion))

    def dispersed(self) -> "Fit":
        """Under the dispersion that its residuals show."""
        return self.with_own_misfit().with_own_wells() if self.value < np.inf else self

    @property
    def trust(self) -> float:
        """The share of its cells that the covariances count as."""
        cells = self.setting.moments.freedom.sum()
        return float(self.setting.dispersion.counts.sum() / cells) if cells else 1.0

    @property
    def beyond_cells(self) -> np.ndarray:
        """The covariance of a well's mean, beyond what sampling its cells gives."""
        m, wells = self.setting.moments, self.setting.dispersion.wells
        return (wells.covariance - wells.cells / m.cells) * m.replicated

    @property
    def factors(self) -> int:
        """Those that reach three variables; fewer are noise, or a pair."""
        return sum(int(np.sum(self.has(kind).sum(1) >= 3)) for kind in (Kind.SIZE, Kind.STATE))

    @property
    def hints_at_factor(self) -> bool:
        """Three pairs could be one factor, and so could misfit that all regimes share."""
        return bool(self.has(Kind.PAIR).sum() >= 3 or self._misfit()[1] < 0.5)

    @property
    def _price_of_wells(self) -> float:
        wells = self.setting.dispersion.wells
        spread = self.setting.moments.wells * np.linalg.slogdet(wells.covariance)[1]
        return float(spread / 2 + wells.improbability)

    @property
    def value_with_wells(self) -> float:
        """The score, for comparing fits under one misfit."""
        return self.value + self._price_of_wells

    @cached_property
    def evidence(self) -> float:
        """−log evidence, of a fit that is `dispersed`."""
        m, wells = self.setting.moments, self.setting.dispersion.wells
        means = np.vdot(wells.precision, self.system.scatter)
        cells = self._misfit()[2] + m.freedom @ m.saturated
        constant = (m.freedom @ m.varies.sum(1) + m.wells * m.shifts.shape[1]) * np.log(2 * np.pi)
        return float((cells + means + constant) / 2 + self.complexity + self._price_of_wells)
