"""A Gibbs sampler over a screen's terms.

In condition k, gene j shifts by Σᵢ actingₖᵢ Bᵢⱼ and by the pushes on it. A gene acts by its shift,
and a target also by what it loses unseen. A reagent's terms are scaled by its efficiency in each
condition. The regressors are the shifts that the system gives, and not the measured ones, whose
noise in a thousand idle conditions would drown the few that count.
"""

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack
from scipy.special import ndtr, ndtri

from equiloop.models.constraints import Constraints
from equiloop.models.screen.agreement import Agreement
from equiloop.models.screen.covariation import Covariation
from equiloop.models.screen.equations import CLEAR, Equations, draw_parents
from equiloop.models.screen.layout import Layout
from equiloop.models.screen.pairs import draw_links
from equiloop.models.screen.priors import log_odds, precisions
from equiloop.models.screen.readings import Readings
from equiloop.models.screen.spreads import USUAL_MISFIT, misfit_after, scoring_step
from equiloop.numerics.graphs import components, growth

SHORTLIST = 8
"""For each gene: the sources that would add most, and as many that would explain most alone."""
EFFICIENCY_SD = 0.5
FOLLOW = 0.5
"""The share of the way that the regressors go to the fitted shifts in a sweep. All equations change
at once, and around a loop they would else overshoot each other in turn."""
FAINT = 0.3
"""Standard errors. A smaller shift says nothing about its gene's children."""
FEW_CELLS = 20
"""Rarer combinations of guides count only together. None has strengths of its own, which would
follow its noise."""
BLURS = 0.1, 0.1, 0.05, 0.05, 0.03, 0.03, 0.02, 0.01, 0, 0, 0, 0
"""In the first sweeps that use the covariance, each correlation may err by so much more."""
MOST_GAIN = 0.9
FIRST_SWEEPS, SETTLING = 4, 8


class Chain:
    """`slopes` has a row an effect, and a column a source: the genes, and then the pushes."""

    def __init__(
        self,
        readings: Readings,
        layout: Layout,
        agreement: Agreement,
        constraints: Constraints,
        rng: np.random.Generator | None,
    ) -> None:
        """With no `rng`, each term takes its most probable value."""
        self.heat, self.rng = float(rng is not None), rng or np.random.default_rng(0)
        self.readings, self.layout, self.agreement = readings, layout, agreement
        self.constraints, self.sweeps, d = constraints, 0, layout.genes
        self.slopes = np.zeros((d, d + layout.reagents + len(layout.alone)))
        self.chances = self.doubts = csr_array(self.slopes.shape)
        self.exposure = layout.given.copy()
        self.rest, self.own = np.zeros(d), agreement.own.copy()
        self.unseen = self._positive(agreement.unseen, agreement.unseen_sd)
        self.guide_variance, self.misfit = np.zeros(d), USUAL_MISFIT
        self.moved = np.zeros(readings.shifts.shape)
        self.covariation: Covariation | None = None
        self._look()

    @property
    def edges(self) -> np.ndarray:
        """Row causes column."""
        return self.slopes[:, : self.layout.genes].T

    @property
    def pushes(self) -> np.ndarray:
        """Reagents by genes, beside the stated targets."""
        return self.slopes[:, self.layout.genes :][:, : self.layout.reagents].T

    @property
    def clarity(self) -> np.ndarray:
        """Of each edge: its slope in standard deviations."""
        doubts = self.doubts[:, : self.layout.genes].toarray().T
        return np.abs(self.edges) / np.maximum(doubts, 1e-12)

    def settle(self) -> None:
        """The experiments speak first, and the covariance comes in by degrees."""
        for _ in range(FIRST_SWEEPS):
            self.sweep()
        if self.agreement.trusted:
            self.covariation = cells = Covariation(self.readings)
            for blur in BLURS:
                for _ in range(2):
                    cells.look(csr_array(self.edges.T))
                    cells.learn_factors()
                self.sweep(blur**2)
        for _ in range(SETTLING):
            self.sweep()

    def sweep(self, blur: float = 0) -> None:
        """Draws every term once. `chances` and `doubts` are then those of `slopes`."""
        cells, rng = self.covariation, self.rng
        if cells:
            cells.look(csr_array(self.edges.T), blur)
            if not blur:
                cells.learn_spreads()
        equations, before = self._equations(), self.slopes.copy()
        if cells:
            draw_links(equations, cells.draw_hidden(self.edges != 0, self._uniform), rng)
        listed = csr_array(self._shortlists(equations))
        chances, doubts = np.zeros((2, listed.nnz))
        starts, sources = listed.indptr.astype(np.int64), listed.indices.astype(np.int64)
        draw_parents(equations, starts, sources, chances, doubts, rng)
        kept = self._undo_runaways(before)[:, None]
        self.chances, self.doubts = (
            csr_array(csr_array((new, sources, starts), listed.shape) * ~kept + old * kept)
            for new, old in ((chances, self.chances), (doubts, self.doubts))
        )
        self._draw_reagents()
        self._look()
        self._learn_errors()
        self.sweeps += 1

    def _undo_runaways(self, before: np.ndarray) -> np.ndarray:
        """The genes on a loop that would hardly settle keep their earlier equations. At a gain of
        1 their residuals cancel, which would explain any covariance. Returns which they are."""
        kept = np.zeros(self.layout.genes, bool)
        while self.heat:
            groups = components(np.ascontiguousarray(self.edges != 0))
            loops = (v for v in groups if len(v) > 1 and not kept[v].all())
            if not (wild := [v for v in loops if growth(self.edges[np.ix_(v, v)]) > MOST_GAIN]):
                break
            kept[np.concatenate(wild)] = True
            self.slopes[kept] = before[kept]
        return kept

    def _look(self) -> None:
        """Works out the shifts that the terms give, and from those each equation's rows."""
        readings, layout, d = self.readings, self.layout, self.layout.genes
        slopes, pushes = csr_array(self.edges), layout.pushes(self.exposure)
        lost = layout.on_aims(self.agreement.direction * self.unseen)
        direct = csr_array(self.slopes[:, d:].T)
        total = np.linalg.inv(np.eye(d) - self.edges)
        whole = direct[: layout.reagents] + layout.on_aims(self.own) + lost @ slopes
        self.signatures = whole @ total
        self.fitted = self.exposure @ self.signatures
        self.fitted[layout.alone] += direct[layout.reagents :] @ total

        self.shifts, error = readings.shifts - self.rest, np.sqrt(readings.errors)
        # A loop near its limit may give shifts of any size.
        most = np.abs(self.shifts) + CLEAR * error
        self.moved += (np.clip(self.fitted, -most, most) - self.moved) * (
            FOLLOW if self.sweeps else 1
        )
        faint = FAINT * np.minimum(error, np.sqrt(readings.variance / FEW_CELLS))
        seen = self.moved * ((np.abs(self.moved) > faint) | layout.aimed)
        acting = csr_array(seen) + self.exposure @ lost
        self.regressors = hstack([acting, pushes], "csr")

        # What a parent's reading has beyond its fitted shift is passed on, unless it is noise.
        real = readings.spread / readings.variance * self.agreement.trusted
        carried = csr_array(slopes.multiply(real[:, None]))
        self.responses = self.shifts - (self.shifts - seen) @ carried
        equations = (eye_array(d) - carried).T
        variance = equations.multiply(equations @ readings.covariance).sum(1)
        variance += readings.variance - np.diag(readings.covariance)
        unsure = seen**2 / (seen**2 + readings.errors) * readings.errors * ~layout.aimed
        passed = acting.power(2) @ slopes.power(2) + pushes.power(2) @ direct.power(2)
        self.passed = np.minimum(passed.toarray(), self.shifts**2)  # or a slope would excuse itself
        self.errors = (
            np.outer(readings.sampling, np.maximum(variance, readings.variance / 4))
            + np.outer(readings.wells, readings.well_variance)
            + unsure @ (slopes - carried).power(2)
        )

    @property
    def residuals(self) -> np.ndarray:
        """Conditions by genes. Those of the stated targets still hold their own pushes."""
        return self.responses - (self.regressors @ csr_array(self.slopes.T)).toarray()

    @property
    def weights(self) -> np.ndarray:
        """A target's own reading says nothing of its parents."""
        return ~self.layout.aimed / (self.errors + self.guide_variance + self.misfit * self.passed)

    def _equations(self) -> Equations:
        by_source, cells, readings = self.regressors.T.tocsr(), self.covariation, self.readings
        none, clear = np.zeros((0, 0)), np.abs(self.slopes) > CLEAR * self.doubts.toarray()
        odds = log_odds(clear, self.layout, self.constraints, bool(cells))
        if self.sweeps < FIRST_SWEEPS:  # no single step could trade each guide's push for an edge
            odds[:, self.layout.genes + self.layout.reagents :] = -np.inf
        return Equations(
            slopes=self.slopes,
            log_odds=odds,
            precision=precisions(self.slopes * clear),
            starts=by_source.indptr.astype(np.int64),
            conditions=by_source.indices.astype(np.int64),
            levels=by_source.data,
            responses=np.ascontiguousarray(self.responses.T),
            weights=np.ascontiguousarray(self.weights.T),
            covariance=cells.covariance if cells else none,
            crossed=cells.crossed if cells else none,
            gene_error=np.sqrt(readings.variance / readings.freedom),
            residual_error=cells.error if cells else np.zeros(0),
            tight=np.ascontiguousarray(cells.tight) if cells else none,
            loose=np.ascontiguousarray(cells.loose) if cells else none,
            hidden=cells.hidden if cells else none.astype(bool),
            hidden_log_odds=cells.hidden_log_odds if cells else 0.0,
            heat=self.heat,
        )

    def _shortlists(self, e: Equations) -> np.ndarray:
        information = e.weights @ self.regressors.power(2) + e.precision
        prior = e.log_odds - np.log(information / e.precision) / 2
        listed = (self.slopes != 0) | (e.log_odds == np.inf)
        for rows in (self.residuals.T, e.responses):
            gain = ((e.weights * rows) @ self.regressors) ** 2 / information / 2 + prior
            if self.covariation:
                gain[:, : len(gain)] += self.covariation.surprise / 2
            gain[listed] = -np.inf
            count = min(SHORTLIST, gain.shape[1])
            np.put_along_axis(listed, np.argpartition(-gain, count - 1)[:, :count], True, 1)
        return listed & (e.log_odds > -np.inf)

    def _draw_reagents(self) -> None:
        """Each target's own shift and unseen loss, and each reagent's efficiencies."""
        layout, agreement, exposure = self.layout, self.agreement, self.exposure
        residuals, weights, aims = self.residuals, self.weights, (layout.reagent, layout.target)
        direct = 1 / (self.errors + self.guide_variance)
        left = residuals - (exposure @ layout.on_aims(self.own)).toarray()
        self.own_information = information = (exposure.power(2).T @ direct)[aims] + 0.1
        self.own += ((exposure.T @ (direct * left))[aims] - 0.1 * self.own) / information

        children = self.edges[layout.target] * agreement.direction
        pull = ((exposure.T @ (weights * residuals))[layout.reagent] * children).sum(1)
        information = ((exposure.power(2).T @ weights)[layout.reagent] * children**2).sum(1)
        prior = np.maximum(agreement.unseen_sd, 1e-9) ** -2
        mean = (pull + information * self.unseen + prior * agreement.unseen) / (information + prior)
        self.unseen = self._positive(mean, (information + prior) ** -0.5)

        condition, reagent = exposure.tocoo().coords
        single = np.bincount(condition)[condition] == 1
        free = single | (self.readings.sampling[condition] < 1 / FEW_CELLS)
        shared = free & (np.bincount(reagent, free)[reagent] > 1)
        condition, reagent = condition[shared], reagent[shared]
        signature, weights = self.signatures[reagent], 1 / self._total_errors[condition]
        information = (weights * signature**2).sum(1)
        pull = (weights * signature * (self.shifts - self.fitted)[condition]).sum(1)
        pull += information * exposure.data[shared] + EFFICIENCY_SD**-2
        information += EFFICIENCY_SD**-2
        drawn = self._positive(pull / information, information**-0.5)
        cells = 1 / self.readings.sampling[condition]
        usual = np.bincount(reagent, cells * drawn)[reagent] / np.bincount(reagent, cells)[reagent]
        exposure.data[shared] = drawn / usual

    @property
    def _total_errors(self) -> np.ndarray:
        return self.readings.errors + self.guide_variance + self.misfit * self.passed

    def _learn_errors(self) -> None:
        """The resting level; how far guides differ for no reason, as clones do; and the misfit."""
        # Where little is fitted, little hangs on the slopes being right.
        weights = ~self.layout.aimed / (self._total_errors + (CLEAR * self.fitted) ** 2)
        information, most = weights.sum(0) + 1e-2, CLEAR * np.sqrt(self._total_errors)
        left = np.clip(self.shifts - self.fitted, -most, most)
        self.rest += (weights * left).sum(0) / information
        self.rest += ndtri(self._uniform(len(information))) / np.sqrt(information)

        residuals, weights, spread = self.residuals, self.weights, self.readings.spread
        step, information = scoring_step(residuals, weights, spread, axis=0)
        share = self.guide_variance / spread + step
        usual = max(np.average(share, weights=information), 1e-9)
        share = (share * information + 1 / usual) / (information + usual**-2)
        self.guide_variance = spread * np.maximum(share, 0)
        self.misfit = misfit_after(self.misfit, residuals, weights, self.passed)

    def _uniform(self, count: int) -> np.ndarray:
        return 0.5 + self.heat * self.rng.uniform(-0.5 + 1e-9, 0.5, count)

    def _positive(self, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
        """Normal draws, given that they are above 0."""
        share = ndtr(np.clip(mean / np.maximum(sd, 1e-9), -8, 8))
        return np.maximum(mean - sd * ndtri(share * self._uniform(len(mean))), 1e-9)
