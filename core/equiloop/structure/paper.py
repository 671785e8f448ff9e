"""The search under the paper's model. A unit is one random half, or a few restarts."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import pandas as pd

from equiloop.basics.errors import InputError
from equiloop.basics.options import ModelOptions
from equiloop.data.halves import Halves
from equiloop.data.prepare import Prepared, mean_row
from equiloop.models.action import Action, paired_errors
from equiloop.models.constraints import Constraints
from equiloop.models.judgement import Judgement, shift_table
from equiloop.models.paper.evidence import Evidence, fit_graph
from equiloop.models.paper.parameters import baseline_slopes, draw_baselines, parameter_table
from equiloop.models.paper.sample import Sample, Source
from equiloop.models.paper.scoring import PaperScore
from equiloop.structure.cautions import left_out
from equiloop.structure.ensemble import Ensemble
from equiloop.structure.explore import find_graphs
from equiloop.structure.forecast import DRAWS, Rest, Systems
from equiloop.structure.problem import Account, Found, Problem, Unit

BATCH = 4
"""Restarts on the full data in one unit."""
GRAPHS = 2
"""From each half, by their weight, for a forecast."""


@dataclass(frozen=True, eq=False)
class PaperProblem(Problem):
    source: Source
    systems_each = GRAPHS * DRAWS

    @classmethod
    def of(
        cls, prepared: Prepared, options: ModelOptions, constraints: Constraints, seed: int
    ) -> Self:
        problem = cls(prepared, options, constraints, seed, Source.of(prepared.study, options))
        if constraints.required.any():
            half = problem.source.sample(problem.halves.rows(problem.random(1, 0)))
            fitted = fit_graph(half, problem.source.model, constraints.required, starts=3)
            if reason := fitted.failure(prepared.study):
                raise InputError(f"On half of the cells, {reason}. Require fewer edges.")
        return problem

    @cached_property
    def whole(self) -> Sample:
        return self.source.sample()

    @cached_property
    def halves(self) -> Halves:
        return Halves.of(self.study)

    @cached_property
    def _nothing(self) -> Ensemble:
        return Ensemble.empty(len(self.study.variables))

    def units(self, restarts: int, subsamples: int, subsample_restarts: int) -> list[Unit]:
        halves = [Unit(k, 0, range(k, k + 1), subsample_restarts) for k in range(subsamples)]
        sizes = (min(BATCH, restarts - done) for done in range(0, restarts, BATCH))
        return halves + [Unit(k, size, range(0), 0) for k, size in enumerate(sizes)]

    def search(self, unit: Unit, limit: int | None = None) -> Found:
        nothing = self._nothing
        if unit.subsamples:
            half = self._search_half(unit)
            return Found(nothing, half, half.expected()[None][: len(half.weights)], {})
        constraints = self.constraints if limit is None else replace(self.constraints, limit=limit)
        score = PaperScore.of(self.whole, self.source.model, thorough=unit.number % 2 == 1)
        whole = find_graphs(score, constraints, unit.restarts, self.random(0, unit.number))
        return Found(whole, nothing, np.zeros((0, *nothing.shape)), {})

    def _search_half(self, unit: Unit, held_out: tuple[int, ...] = ()) -> Ensemble:
        rng = self.random(1, unit.number)
        sample = self.source.sample(_without(self.halves.rows(rng), held_out))
        score = PaperScore.of(sample, self.source.model)
        return find_graphs(score, self.constraints, unit.subsample_restarts, rng)

    def _fitted(self, graph: np.ndarray) -> Evidence:
        """The last fit is kept, since that graph is usually the best."""
        last = vars(self).get("last")
        if last is None or not np.array_equal(last.graph, graph):
            last = vars(self)["last"] = fit_graph(self.whole, self.source.model, graph)
        return last

    def judge(self, graph: np.ndarray) -> Judgement:
        found = self._fitted(graph)
        if failure := found.failure(self.study):
            return Judgement(graph, found.score, found.score, failure)
        unstable = [np.flatnonzero(fitted.part.inside >= 0) for fitted in found.unstable]
        table = parameter_table(found, self.prepared, self.whole, self.source.model)
        return Judgement(graph, found.score, found.charged_score, None, unstable, table)

    def systems(self, unit: Unit, rest: Rest, doses: np.ndarray) -> Iterator[Systems]:
        """Graphs from a half, and their slopes from the posterior on all the cells."""
        held_out, rng = rest.held_out, self.random(2, *rest.held_out[:1], unit.number)
        found, sample = self._search_half(unit, held_out), _training(self, held_out)
        slopes = np.full((GRAPHS, DRAWS, *found.shape), np.nan)
        marks = (rng.random() + np.arange(GRAPHS)) / GRAPHS
        chosen = np.searchsorted(np.cumsum(found.weights), marks)
        for k, graph in zip(range(chosen.max() + 1), found.graphs(), strict=False):
            if k in chosen and len(found.weights):
                fitted = fit_graph(sample, self.source.model, graph, starts=2)
                if math.isfinite(fitted.score):
                    drawn = draw_baselines(fitted, DRAWS * int(np.sum(chosen == k)), rng)
                    slopes[chosen == k] = drawn.reshape(-1, DRAWS, *found.shape)
        errors, doubts = (paired_errors(GRAPHS * DRAWS, rest.covariance, rng) for _ in range(2))
        origins = rest.mean + doubts / np.sqrt(np.maximum(rest.counts.sum(0), 1))
        actions = [Action.none(origins.shape)] * len(doses)
        yield Systems(
            slopes.reshape(-1, *found.shape), origins, errors, actions, int(found.failures)
        )

    def rest(self, held_out: tuple[int, ...] = ()) -> Rest:
        cells = [condition.cells for condition in self.study.conditions]
        means, counts = np.array([*map(mean_row, cells)]), np.array([len(x) for x in cells])
        return Rest(self.study, means, counts, held_out)

    def account(self, searches: Sequence[Found], best: Judgement, edges: pd.DataFrame) -> Account:
        fitted = self._fitted(best.graph)
        shifts = _shifts(self.rest(), best.graph, baseline_slopes(fitted)[..., 0])
        return left_out(self.study, fitted, self.whole)._replace(tables={"shifts": shifts})


def _shifts(rest: Rest, graph: np.ndarray, slopes: np.ndarray) -> pd.DataFrame:
    """A mechanism that a condition changes is free to have the observed mean. The rest follow."""
    study, observed = rest.study, np.nan_to_num(rest.means - rest.mean)
    free = study.targets("perfect", "abundance", "mechanism") | study.targets("activity") @ graph
    total = np.linalg.pinv(np.eye(len(graph)) - np.nan_to_num(slopes))
    fitted, alike = np.zeros(observed.shape), defaultdict(list)
    for c, own in enumerate(free):
        alike[own.tobytes()].append(c)
    for rows in alike.values():
        onward = total[own := free[rows[0]]]
        fitted[rows] = np.linalg.lstsq(onward[:, own].T, observed[rows][:, own].T)[0].T @ onward
    errors = np.sqrt(np.diag(rest.covariance) / rest.weights[:, None])
    return shift_table(study, observed, fitted, errors)


@lru_cache(maxsize=1)  # a fold's units follow each other
def _training(problem: PaperProblem, held_out: tuple[int, ...]) -> Sample:
    rows = [np.arange(len(condition.cells)) for condition in problem.study.conditions]
    return problem.source.sample(_without(rows, held_out)) if held_out else problem.whole


def _without(rows: list[np.ndarray], conditions: tuple[int, ...]) -> list[np.ndarray]:
    return [kept[:0] if c in conditions else kept for c, kept in enumerate(rows)]
