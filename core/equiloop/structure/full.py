"""The search under the full model. A unit starts from nothing on all the data, and then follows
its optimum, and the systems that are as good, through some redraws of the data."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress, cycle, islice
from typing import Self

import numpy as np
import pandas as pd

from equiloop.basics.errors import InputError
from equiloop.basics.options import ModelOptions
from equiloop.data.prepare import Prepared, standardized
from equiloop.data.study import Study
from equiloop.models.action import Action, paired_errors
from equiloop.models.constraints import Constraints
from equiloop.models.full import account
from equiloop.models.full.filling import much_missing
from equiloop.models.full.fit import Fit
from equiloop.models.full.moments import Measured
from equiloop.models.full.posterior import beliefs, slope_spread
from equiloop.models.full.redraw import draws, optima_of_redraws
from equiloop.models.full.responses import dose_tables
from equiloop.models.full.selection import Neighbourhood
from equiloop.models.full.setting import Setting
from equiloop.models.full.sparser import equals
from equiloop.models.full.treatments import Treatments
from equiloop.models.judgement import Judgement, slope_table
from equiloop.models.score import SCORE
from equiloop.numerics.graphs import components, has_unstable_loop
from equiloop.structure.ensemble import Ensemble
from equiloop.structure.forecast import Rest, Systems
from equiloop.structure.problem import Account, Found, NoGraph, Problem, Unit
from equiloop.structure.refine import best_fit, optima

RESTARTS, REDRAWS = 16, 25
"""In one unit, at most. The defaults then make four searches that share nothing."""
SYSTEMS = 10
"""Drawn from each redraw's fit, for a forecast."""
LOST = 20.0
"""A search that ends so far behind the best has failed. Misfit makes scores less exact, and the
bound as much wider."""
MOST_CONDITIONS = 3000
"""Each may have terms of its own, and a step's time grows with the cube of the terms."""


@dataclass(frozen=True, eq=False)
class FullProblem(Problem):
    """The model always works on standardized values, those of `standard`."""

    measured: Measured
    standard: Prepared
    systems_each = SYSTEMS

    @classmethod
    def of(
        cls, prepared: Prepared, options: ModelOptions, constraints: Constraints, seed: int
    ) -> Self:
        if len(prepared.study.conditions) > MOST_CONDITIONS:
            raise InputError(
                f"The full model takes {MOST_CONDITIONS:,} conditions at most, and this study has "
                f"{len(prepared.study.conditions):,}. Make replicates one condition, with a "
                "replicate column, or use --model paper."
            )
        if empty := [c.name for c in prepared.study.conditions if not len(c.cells)]:
            raise InputError(f"There are no cells in {empty[0]!r}. Leave it out.")
        if (doubted := np.count_nonzero(much_missing(prepared.study))) > MOST_CONDITIONS:
            raise InputError(
                f"{doubted:,} times, a condition lacks a fourth or more of a variable's values; "
                f"the limit is {MOST_CONDITIONS:,}. Leave out such variables with --exclude."
            )
        ones = np.ones(len(prepared.scale))
        standard = (
            Prepared(prepared.study, 0 * ones, ones)
            if options.standardize
            else standardized(prepared.study)
        )
        return cls(prepared, options, constraints, seed, Measured.of(standard.study), standard)

    @classmethod
    def memory(cls, study: Study, subsamples: int) -> int:
        """With some fits' terms, and three of their Hessians."""
        width, conditions = len(study.variables), len(study.conditions)
        fits = 1000 * width * conditions + 12 * (10 * width + conditions) ** 2
        return super().memory(study, subsamples) + 2 * fits

    @cached_property
    def setting(self) -> Setting:
        return Setting.of(self.measured, self.constraints)

    @cached_property
    def _per_slope(self) -> np.ndarray:
        return self.standard.scale / self.standard.scale[:, None]

    def units(self, restarts: int, subsamples: int, subsample_restarts: int) -> list[Unit]:
        count = max(math.ceil(restarts / RESTARTS), math.ceil(subsamples / REDRAWS))
        each = math.ceil(restarts / count) or RESTARTS
        return [
            Unit(k, each, range(k, subsamples, count), subsample_restarts) for k in range(count)
        ]

    def search(self, unit: Unit, limit: int | None = None) -> Found:
        setting, rng = self.setting, self.random(0, unit.number)
        if limit is not None:
            setting = setting.within(replace(self.constraints, limit=limit))
        fits = optima(setting, unit.restarts, rng, unit.number)
        fit, followed, believed = fits[0], [], []
        for near in _followed(fits, unit, rng):  # a quadratic is large, so none is kept
            followed.append(_graph_of(near.fit))
            believed.append(beliefs(near))
            del near
        if not believed and (own := Neighbourhood.of(fit)):
            believed.append(beliefs(own))
        if not believed:
            raise NoGraph("The model cannot be fitted. Leave out columns that follow from others.")
        edges, acts = zip(*believed, strict=True)
        more = fit.pack() | {"acts": np.mean(acts, axis=0)}
        more["trust"] = np.array(fit.trust)
        # With no redraws, the fit's equals still share its weight.
        alike = [] if followed else list(islice(_in_turn(fits, rng), REDRAWS))
        whole = self._ensemble(
            [*map(_graph_of, [fit, *alike])], [self._score(fit)] + [math.inf] * len(alike)
        )
        subsampled = self._ensemble(followed, [0.0] * len(followed))
        unfit = len(unit.subsamples) - len(followed)
        subsampled = replace(subsampled, failures=np.array(unfit))
        return Found(whole, subsampled, np.array(edges)[: len(followed)], more)

    def _ensemble(
        self, found: list[tuple[np.ndarray, np.ndarray]], scores: list[float]
    ) -> Ensemble:
        graphs, slopes = [graph for graph, _ in found], [b * self._per_slope for _, b in found]
        return Ensemble.alike(graphs, slopes, scores, len(self.study.variables))

    def _score(self, fit: Fit) -> float:
        m = self.measured.moments
        return fit.evidence + float((m.freedom @ m.varies + m.wells) @ np.log(self.standard.scale))

    def judge(self, graph: np.ndarray) -> Judgement:
        fit = best_fit(self.setting.within(Constraints.exactly(graph)), 0, np.random.default_rng(0))
        if not math.isfinite(fit.value):
            return Judgement(graph, math.nan, math.nan, "the fit did not converge")
        loops, (edges, spread) = fit.system.slopes, slope_spread(fit)
        unstable = [v for v in components(graph) if has_unstable_loop(loops[np.ix_(v, v)])]
        slopes, per_slope = fit.effects * self._per_slope, self._per_slope
        rows = [
            (i, j, "baseline", None, slopes[i, j], sd * per_slope[i, j], sd)
            for i, j, sd in zip(*edges, np.linalg.norm(spread, axis=1), strict=True)
        ]
        score = self._score(fit)
        return Judgement(graph, score, score, None, unstable, slope_table(rows, self.prepared))

    def best_graph(self, searches: Sequence[Found]) -> Judgement:
        """A fresh fit may choose other nuisance terms, so the searches' own scores decide."""
        return self.judge(next(_leader(searches).whole.graphs()))

    def pooled(self, searches: Sequence[Found]) -> Ensemble:
        return Ensemble.mean([found.whole for found in searches])

    def contenders(self, searches: Sequence[Found]) -> list[Found]:
        best = _leader(searches)
        bound = _ended_at(best) + LOST / float(best.more["trust"])
        return [found for found in searches if _ended_at(found) <= bound]

    def systems(self, unit: Unit, rest: Rest, doses: np.ndarray) -> Iterator[Systems]:
        """Terms from a redraw, and their values from the posterior on the data."""
        setting, rng = self.setting, self.random(2, unit.number, *rest.held_out[:1])
        if rest.held_out:
            study = self.standard.study
            others = replace(study, conditions=tuple(compress(study.conditions, rest.seen)))
            setting = Setting.of(Measured.of(others), self.constraints)
        best, scale = best_fit(setting, unit.restarts, rng, unit.number), self.standard.scale
        treatments, weights = (
            Treatments(best, self.study, rest.seen, doses),
            rest.weights[rest.seen],
        )
        for near in _followed([best], unit, rng):
            fit = Fit.of(best.setting, near.fit.inside, near.fit.system.values).settled()
            slopes, levels, actions = zip(*treatments.draws(fit, SYSTEMS, rng), strict=True)
            errors, doubts = (paired_errors(SYSTEMS, treatments.wells, rng) for _ in range(2))
            origins = np.average(rest.means[rest.seen] - np.array(levels) * scale, 1, weights)
            parts = [np.stack(part, axis=1) for part in zip(*actions, strict=True)]
            yield Systems(
                np.array(slopes) * self._per_slope,
                origins + doubts * scale / np.sqrt(weights.sum()),
                errors * scale,
                [Action(*action).scaled(scale) for action in zip(*parts, strict=True)],
                failures=0,
                regressed=treatments.leftover.alone,
            )

    def rest(self, held_out: tuple[int, ...] = ()) -> Rest:
        m = self.measured.moments
        means = (m.shifts + self.measured.rest) * self.standard.scale + self.standard.centre
        return Rest(self.study, means, m.weights, held_out)

    def account(self, searches: Sequence[Found], best: Judgement, edges: pd.DataFrame) -> Account:
        fit = Fit.unpack(self.setting, _leader(searches).more)
        counts = [len(found.edges) for found in searches]
        acts = np.average([f.more["acts"] for f in searches], 0, counts if any(counts) else None)
        tables = account.target_tables(fit, self.study, acts)
        summary = {
            "terms": account.term_sizes(fit, self.measured),
            "confounded_pairs": account.hidden_pairs(fit, self.study),
        }
        notes = account.target_notes(fit, self.study, acts, tables["targets"])
        tables["shifts"] = account.fitted_shifts(fit, self.study, self.standard.scale)
        tables["edges"] = account.with_support(fit, self.study, edges, self.standard.scale)
        return Account(summary, tables | dose_tables(fit, self.study), notes)


def _in_turn(fits: list[Fit], rng: np.random.Generator) -> Iterator[Fit]:
    return map(next, cycle([equals(fit, rng) for fit in fits]))


def _followed(fits: list[Fit], unit: Unit, rng: np.random.Generator) -> Iterator[Neighbourhood]:
    """The optimum on each redraw, unless its fit is degenerate."""
    every, by_start = draws(fits[0], len(unit.subsamples), rng), defaultdict(list)
    for draw, fit in zip(every, _in_turn(fits, rng), strict=False):
        by_start[fit].append(draw)
    for fit, own in by_start.items():
        yield from optima_of_redraws(fit, own, unit.subsample_restarts)


def _graph_of(fit: Fit) -> tuple[np.ndarray, np.ndarray]:
    return fit.graph, fit.effects


def _ended_at(found: Found) -> float:
    return float(found.whole.verdicts[0, SCORE])


def _leader(searches: Sequence[Found]) -> Found:
    return min(searches, key=_ended_at)
