"""One search of one sample, from Python."""

from dataclasses import dataclass

import numpy as np

from equiloop.model.sample import Model, Sample
from equiloop.structure.climb import Climb, explore
from equiloop.structure.descent import FOREVER, Moves, Rules, Search
from equiloop.structure.draft import empty_bench, empty_draft
from equiloop.structure.ensemble import Ensemble
from equiloop.structure.kicks import KICKS, Snapshot
from equiloop.structure.ledger import empty_ledger
from equiloop.structure.pool import empty_pool

AUTO = True
TUNE = np.array([1, 0.5, 2, 2, 1, 1, 0.3, 5000.0, 0.03, 6, 0.2, 1, 0, 0, 3, 1])


@dataclass(frozen=True, eq=False)
class Constraints:
    acyclic: bool
    limit: int
    required: np.ndarray
    forbidden: np.ndarray


def _snapshot(sample: Sample) -> Snapshot:
    d = len(sample.centre)
    moves = Moves(np.zeros((d, 3)), np.zeros((d, 3), np.int64), np.zeros(d, np.int64))
    return Snapshot(empty_draft(sample), moves)


def find_graphs(
    sample: Sample, model: Model, constraints: Constraints, restarts: int, rng: np.random.Generator
) -> Ensemble:
    d = len(sample.centre)
    fixed = constraints.required | constraints.forbidden | np.eye(d, dtype=bool)
    rules = Rules(
        limit=constraints.limit,
        acyclic=np.array([constraints.acyclic]),
        held=np.ascontiguousarray(fixed.T * FOREVER),
        round=np.ones(1, np.int64),
        eagerness=np.ones(d),
        acts=sample.child_role.any(1),
        below=np.zeros(d, bool),
        queue=np.zeros(d, np.int64),
        tune=TUNE,
    )
    now, kept, best = (_snapshot(sample) for _ in range(3))
    ledger = empty_ledger(rng.integers(1, 2**63, (d, d)))
    bench, spare = empty_bench(sample), empty_bench(sample)
    family = np.zeros((d, d), bool)
    search = Search(sample, model, rules, now.draft, now.moves, bench, ledger, spare, family)
    pool = empty_pool(d)
    tune = TUNE.copy()
    if model.nonlinear and AUTO:
        tune[[2, 7, 15]] = 300, 3e5, 0
    climb = Climb(now, kept, np.full((d, d, KICKS), np.nan), pool, tune)
    explore(search, climb, best, constraints.required.copy(), constraints.acyclic, restarts, tune[7], rng)
    found = Ensemble.of(pool.graphs, pool.slopes, pool.verdicts, int(ledger.failures[0]))
    vars(found)["work"] = (bench.clock[0], ledger.work[0])
    return found
