"""The full model, fitted to a screen. A unit is one chain, and a subsample one of its draws."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import expit

from equiloop.basics.options import ModelOptions
from equiloop.data.edges import labelled
from equiloop.data.prepare import Prepared
from equiloop.data.study import Study
from equiloop.models.action import paired_normals
from equiloop.models.constraints import Constraints
from equiloop.models.full.account import resting_on, target_tables_of, unexpected_targets
from equiloop.models.judgement import Judgement, slope_table
from equiloop.models.screen import account
from equiloop.models.screen.actions import actions
from equiloop.models.screen.agreement import KNOCKOUT, Agreement
from equiloop.models.screen.chain import Chain
from equiloop.models.screen.equations import CLEAR
from equiloop.models.screen.guides import guide_table
from equiloop.models.screen.layout import Layout
from equiloop.models.screen.readings import Readings
from equiloop.models.screen.score import score
from equiloop.numerics.graphs import components, has_unstable_loop
from equiloop.structure.ensemble import Ensemble
from equiloop.structure.forecast import Rest, Systems
from equiloop.structure.problem import Account, Found, Problem, Unit
from equiloop.structure.regulators import module_table, regulator_table
from equiloop.structure.routes import alike_notes, likeness, route_table

RESTARTS, DRAWS = 16, 10
"""One chain stands for so many restarts, and gives so many draws, at most."""
SYSTEMS = 4
"""Of each draw, in a forecast. They differ in their errors alone."""
LEAST_EFFECT = 0.05
"""A gene affects another if knocking it out moves that one so far: counts by 5%."""
AT_FACE_VALUE = 0.4
"""That a gene's guides truly moved what the fit puts down to off-targets or to scaling."""
NEGLIGIBLE, DIGITS = 0.005, 4
"""A smaller probability is given as 0, and the others are rounded, which keeps a result small."""


@dataclass(frozen=True, eq=False)
class _Fitted(Judgement):
    chain: Chain = field(kw_only=True)


@dataclass(frozen=True, eq=False)
class ScreenProblem(Problem):
    readings: Readings
    layout: Layout
    agreement: Agreement
    systems_each = SYSTEMS

    @classmethod
    def of(
        cls, prepared: Prepared, options: ModelOptions, constraints: Constraints, seed: int
    ) -> Self:
        readings, layout = Readings.of(prepared), Layout.of(prepared.study)
        agreement = Agreement.of(readings, layout, counts=prepared.counting is not None)
        return cls(prepared, options, constraints, seed, readings, layout, agreement)

    @classmethod
    def memory(cls, study: Study, subsamples: int) -> int:
        """The cells twice, a chain's matrices, and those that each chain hands back."""
        d, cells = len(study.variables), sum(len(c.cells) for c in study.conditions)
        matrices = 30 + subsamples // DRAWS
        return 8 * d * (2 * cells + matrices * (d + len(study.conditions) + len(study.reagents)))

    @property
    def _per_slope(self) -> np.ndarray:
        return self.readings.unit[:, None] / self.readings.unit

    def _settled(self, constraints: Constraints, rng: np.random.Generator | None) -> Chain:
        chain = Chain(self.readings, self.layout, self.agreement, constraints, rng)
        chain.settle()
        return chain

    def units(self, restarts: int, subsamples: int, subsample_restarts: int) -> list[Unit]:
        count = max(math.ceil(restarts / RESTARTS), math.ceil(subsamples / DRAWS))
        return [Unit(k, 1, range(k, subsamples, count), subsample_restarts) for k in range(count)]

    def search(self, unit: Unit, limit: int | None = None) -> Found:
        """A chain's draws are not independent, so it hands back one matrix of probabilities."""
        rules = self.constraints if limit is None else replace(self.constraints, limit=limit)
        chain, d = self._settled(rules, self.random(0, unit.number)), self.layout.genes
        draws, sweeps = len(unit.subsamples) or DRAWS, max(unit.subsample_restarts, 1)
        graphs, slopes, chances, reach = [], [], 0 * chain.chances, np.zeros((d, d))
        for _ in range(draws):
            for _ in range(sweeps):
                chain.sweep()
                chances += chain.chances / (draws * sweeps)
            graphs.append(rules.clearest(chain.clarity))
            slopes.append((chain.edges * graphs[-1] * self._per_slope).astype(np.float32))
            reach += self._affects(chain.edges * graphs[-1]) / draws
        drawn = Ensemble.alike(graphs, slopes, [math.inf] * draws, d)
        found = _rounded(chances.toarray().T)
        edges = drawn.expected() if rules.acyclic or _is_limited(rules) else found[:d]
        more = {"edges": edges, "reach": reach, "acts": found[d : d + self.layout.reagents]}
        more = {name: x.astype(np.float32) for name, x in more.items()}
        more["limit"] = np.array(rules.limit)
        return Found(drawn, drawn, edges[None][: len(unit.subsamples)], more)

    def _affects(self, slopes: np.ndarray) -> np.ndarray:
        """On the diagonal: whether a gene's loss comes back to it."""
        total = np.linalg.inv(np.eye(len(slopes)) - slopes)
        effects = total / np.diag(total)[:, None]
        np.fill_diagonal(effects, 1 - 1 / np.diag(total))
        return KNOCKOUT * np.abs(effects) > LEAST_EFFECT

    def pooled(self, searches: Sequence[Found]) -> Ensemble:
        return Ensemble.mean([found.whole for found in searches])

    def reach(self, searches: Sequence[Found], ensemble: Ensemble) -> np.ndarray:
        return self._reach(searches)

    def _reach(self, searches: Sequence[Found]) -> np.ndarray:
        drawn = np.maximum(_mean(searches, "reach"), _mean(searches, "edges"))
        if (rules := self.constraints).acyclic or rules.forbidden.any() or _is_limited(rules):
            return drawn
        z = self.layout.by_target(self.readings.shifts + self.readings.common, self.readings.errors)
        return np.maximum(drawn, _rounded(AT_FACE_VALUE * expit((z**2 - CLEAR**2) / 2)))

    @property
    def silent(self) -> np.ndarray:
        return ~(self.layout.tested | self.agreement.trusted | self.constraints.required.any(1))

    def best_graph(self, searches: Sequence[Found]) -> Judgement:
        """The edges that are more likely than not, or the likeliest that fill the limit."""
        rules = replace(self.constraints, limit=int(searches[0].more["limit"]))
        probability = _mean(searches, "edges")
        least = 0 if probability.sum() > rules.limit - 0.5 else 0.5
        return self.judge(rules.clearest(probability * (probability >= least)))

    def judge(self, graph: np.ndarray) -> Judgement:
        chain, scale = self._settled(Constraints.exactly(graph), None), self._per_slope
        slopes, doubts = chain.edges * scale, chain.doubts[:, : len(graph)].toarray().T
        unstable = [v for v in components(graph) if has_unstable_loop(slopes[np.ix_(v, v)])]
        rows = [
            (i, j, "baseline", None, slopes[i, j], doubts[i, j] * scale[i, j], doubts[i, j])
            for i, j in np.argwhere(graph)
        ]
        value, table = score(chain), slope_table(rows, self.prepared)
        return _Fitted(graph, value, value, None, unstable, table, chain=chain)

    def systems(self, unit: Unit, rest: Rest, doses: np.ndarray) -> Iterator[Systems]:
        trained = _training(self, rest.held_out)
        chain = trained._settled(self.constraints, self.random(2, *rest.held_out[:1], unit.number))
        readings, weights = trained.readings, rest.weights[rest.seen, None]
        for _ in unit.subsamples:
            for _ in range(unit.subsample_restarts):
                chain.sweep()
            slopes = chain.edges * self.constraints.clearest(chain.clarity) * trained._per_slope
            origin = np.average(
                rest.means[rest.seen] - chain.fitted / readings.unit, 0, weights[:, 0]
            )
            variance = np.mean((readings.errors + chain.guide_variance) * weights, 0)
            errors = paired_normals(SYSTEMS, origin.shape, chain.rng) * np.sqrt(variance)
            yield Systems(
                np.tile(slopes, (SYSTEMS, 1, 1)),
                np.tile(origin, (SYSTEMS, 1)),
                errors / readings.unit,
                list(actions(chain, trained.study, self.study, doses, SYSTEMS)),
                failures=0,
            )

    def rest(self, held_out: tuple[int, ...] = ()) -> Rest:
        readings = self.readings
        weights = 1 / (readings.errors / readings.variance).mean(1)
        return Rest(self.study, readings.means, weights, held_out)

    def account(self, searches: Sequence[Found], best: Judgement, edges: pd.DataFrame) -> Account:
        assert isinstance(best, _Fitted)
        chain, study, layout, unit = best.chain, self.study, self.layout, self.readings.unit
        causes, effects = (
            pd.Index(study.variables).get_indexer(edges[e]) for e in ("cause", "effect")
        )
        slopes = np.nan_to_num(edges.effect_size.to_numpy(float)) * unit[effects] / unit[causes]
        reach, guides = labelled(study, self._reach(searches)), guide_table(chain, self.prepared)
        drawn, alike = self.pooled(searches), likeness(account.experiments(chain, study))
        tables = {
            "regulators": regulator_table(edges, reach),
            "routes": route_table(reach, drawn.expected(drawn.slopes), unit, alike),
            "modules": module_table(edges),
            "guides": guides,
            "edges": resting_on(study, edges, account.support(chain, causes, effects, slopes)),
            "shifts": account.fitted_shifts(chain, study),
        }
        acts, aims = _mean(searches, "acts"), (layout.reagent, layout.target)
        acts[aims] = account.stated_probabilities(chain, _mean(searches, "edges").max(1))
        stated = layout.on_aims(np.ones(len(layout.target))).toarray() > 0
        pushes = chain.pushes + layout.on_aims(chain.own)
        tables |= target_tables_of(study, acts, stated, np.full(acts.shape, np.nan), pushes / unit)
        summary = {
            "terms": account.term_sizes(chain),
            "confounded_pairs": account.hidden_pairs(chain, study),
            "covariance_counts": self.agreement.trusted,
        }
        notes = account.notes(chain, study, guides) + alike_notes(alike)
        return Account(summary, tables, notes + unexpected_targets(tables["targets"]))


def _is_limited(rules: Constraints) -> bool:
    return rules.limit < rules.required.size - len(rules.required)


def _rounded(probabilities: np.ndarray) -> np.ndarray:
    return np.where(probabilities < NEGLIGIBLE, 0, probabilities.round(DIGITS))


def _mean(searches: Sequence[Found], name: str) -> np.ndarray:
    total = np.sum([found.more[name] for found in searches], 0, float)
    return np.round(total / len(searches), DIGITS)


@lru_cache(maxsize=1)  # a fold's units follow each other
def _training(problem: ScreenProblem, held_out: tuple[int, ...]) -> ScreenProblem:
    if not held_out:
        return problem
    others = tuple(c for k, c in enumerate(problem.study.conditions) if k not in held_out)
    prepared = replace(problem.prepared, study=replace(problem.study, conditions=others))
    return problem.of(prepared, problem.options, problem.constraints, problem.seed)
