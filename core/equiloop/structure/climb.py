"""The search: restarts that climb on the draft, then exact scores for the leaders."""

import math
from typing import NamedTuple

import numpy as np

from equiloop.kernels import inner_kernel, kernel, lean_kernel
from equiloop.model.algebra import assign
from equiloop.reference import by_reference
from equiloop.structure.descent import LOOSE, STALE, Search, descend, score, settle, step
from equiloop.structure.kicks import KICKS, REVERSE, Snapshot, copy_snapshot, force, kick, reverse
from equiloop.structure.ledger import SCORE, graph_verdict
from equiloop.structure.pool import WINDOW, Pool, better, record


class Climb(NamedTuple):
    now: Snapshot  # the search's own draft and moves
    kept: Snapshot  # where it returns to after a kick that fails
    loss: np.ndarray  # (d, d, KICKS) by effect and cause: what each kick cost; NaN if not tried
    pool: Pool
    tune: np.ndarray


@lean_kernel
def _sweep(search: Search) -> None:
    """Descend with every variable looked at anew."""
    search.moves.state.fill(STALE if search.rules.acyclic[0] else LOOSE)
    search.rules.round[0] += 1
    descend(search, math.inf)


@lean_kernel
def _accept(search: Search, climb: Climb) -> None:
    """Keep the draft, and try the kicks near what changed again."""
    graph, before = search.draft.graph, climb.kept.draft.graph
    edges = 0
    for j in range(len(graph)):
        edges += search.draft.degree[j]
        differs = False
        for i in range(len(graph) if search.draft.revision[j] != climb.kept.draft.revision[j] else 0):
            if graph[i, j] != before[i, j]:
                climb.loss[i].fill(math.nan)
                differs = True
        if differs:
            climb.loss[j].fill(math.nan)
            for child in range(len(graph)):
                climb.loss[child, j].fill(math.nan)
    if edges == search.rules.limit and climb.tune[0]:  # all edges compete for the same places
        climb.loss.fill(math.nan)
    copy_snapshot(climb.kept, climb.now)


@lean_kernel
def _try_kicks(search: Search, climb: Climb, first: int, take_gains: bool) -> None:
    """Try each kick whose loss is not known, going round the variables from `first`."""
    d, kept = len(climb.loss), climb.kept.draft
    j, idle = first, 0
    while idle < d:
        j, idle = (j + 1) % d, idle + 1
        for place in range(d):
            if place > kept.degree[j]:
                break
            i = kept.parents[j, place] if place < kept.degree[j] else j
            for kind in range(KICKS):
                if not math.isnan(climb.loss[j, i, kind]):
                    continue
                clock, loss = search.bench.clock[0], math.inf
                if kick(search, kind, i, j) and descend(search, score(kept)):
                    loss = score(search.draft) - score(kept)
                climb.loss[j, i, kind] = loss
                if take_gains and loss < -climb.tune[1]:
                    search.rules.round[0] += 1
                    descend(search, math.inf)
                    _accept(search, climb)
                    idle = 0
                    break
                if search.bench.clock[0] != clock:
                    copy_snapshot(climb.now, climb.kept)


@lean_kernel
def _leader(climb: Climb) -> tuple[int, int, int]:
    kept, least, leader = climb.kept.draft, math.inf, (-1, -1, -1)
    for j in range(len(climb.loss)):
        for place in range(kept.degree[j] + 1):
            i = kept.parents[j, place] if place < kept.degree[j] else j
            for kind in range(KICKS):
                if climb.loss[j, i, kind] < least:
                    least, leader = climb.loss[j, i, kind], (kind, i, j)
    return leader


@inner_kernel
def _judge(search: Search, climb: Climb) -> tuple[np.ndarray, bool]:
    """The draft's exact verdict, and whether the graph is new."""
    verdict = graph_verdict(search.sample, search.model, search.ledger, search.draft)
    return verdict, record(climb.pool, search.ledger, search.draft, verdict)


@inner_kernel
def _confirm(search: Search, climb: Climb, verdict: np.ndarray, budget: float) -> None:
    """Score the kicks exactly, best first, for as long as the draft's errors leave them a chance."""
    error, end = climb.tune[2], search.ledger.work[0] + budget
    while search.ledger.work[0] < end:
        kind, i, j = _leader(climb)
        if kind < 0 or climb.loss[j, i, kind] > climb.tune[14] + 2 * error:
            return
        climb.loss[j, i, kind] = math.inf
        if kick(search, kind, i, j) and descend(search, score(climb.kept.draft)):
            found, new = _judge(search, climb)
            expected = score(search.draft) - score(climb.kept.draft)
            if found[SCORE] < math.inf and verdict[SCORE] < math.inf:
                error = max(error, abs(expected - found[SCORE] + verdict[SCORE]))
            if new and better(found, verdict):
                assign(verdict, found)
                _accept(search, climb)
                _try_kicks(search, climb, j, False)
        copy_snapshot(climb.now, climb.kept)


@inner_kernel
def _wander(
    search: Search, climb: Climb, verdict: np.ndarray, budget: float, rng: np.random.Generator
) -> None:
    """A random walk of reversals, to meet the graphs that the data can hardly tell from the best."""
    kept, end = climb.kept.draft, search.ledger.work[0] + budget
    for _ in range(12):
        for j in range(len(climb.loss)):
            for i in range(len(climb.loss)):
                if not kept.graph[i, j] or climb.loss[j, i, REVERSE] > WINDOW:
                    continue
                search.rules.round[0] += 1
                loss = math.inf
                if search.ledger.work[0] < end and reverse(search, i, j):
                    settle(search, 6, 0.2)
                    loss = score(search.draft) - score(kept)
                climb.loss[j, i, REVERSE] = loss
                if loss < WINDOW:
                    found, _ = _judge(search, climb)
                    if rng.random() * (1 + math.exp(found[SCORE] - verdict[SCORE])) < 1:
                        assign(verdict, found)
                        _accept(search, climb)
                copy_snapshot(climb.now, climb.kept)


@inner_kernel
def _restart(
    search: Search, climb: Climb, share: float, acyclic: bool, rng: np.random.Generator
) -> None:
    """Take all edges from a random `share` of the variables, grow them anew, and climb."""
    graph, rules, d = search.draft.graph, search.rules, len(climb.loss)
    for j in range(d):
        rules.eagerness[j] = math.exp(-climb.tune[3] * rng.random())
        for k in range(d if rng.random() < share else 0):
            if graph[k, j]:
                force(search, k, j, False)
            if graph[j, k]:
                force(search, j, k, False)
    for stage in range(2):
        if stage == 0 and share < 1 and not acyclic:
            continue
        rules.acyclic[0] = acyclic or stage == 0
        _sweep(search)
        rules.eagerness.fill(1.0)
        _sweep(search)
        _accept(search, climb)
        if share == 1:
            climb.loss.fill(math.nan)
        if (stage == 1 and climb.tune[15]) or acyclic or (stage == 0 and climb.tune[4]):
            _try_kicks(search, climb, int(rng.random() * d), True)
        if acyclic:
            break
    if not climb.tune[15]:
        climb.loss.fill(math.nan)
        _try_kicks(search, climb, 0, False)


@kernel
def explore(
    whole_search: Search,
    whole_climb: Climb,
    whole_best: Snapshot,
    required: np.ndarray,
    acyclic: bool,
    restarts: int,
    budget: float,
    rng: np.random.Generator,
) -> None:
    """Fill the pool."""
    d, search = len(required), by_reference(whole_search)
    climb, best = by_reference(whole_climb), by_reference(whole_best)
    for j in range(d):

        step(search, j, -1, math.inf)
    for j in range(d):
        for i in range(d):
            if required[i, j] and not step(search, j, i, math.inf):
                return
    losses, verdict = climb.loss.copy(), np.full(4, math.inf)
    for restart in range(restarts):
        share = 1.0 if restart == 0 or rng.random() < climb.tune[5] else climb.tune[6]
        _restart(search, climb, share, acyclic, rng)
        found, _ = _judge(search, climb)
        if restart == 0 or better(found, verdict):
            verdict = found
            copy_snapshot(best, climb.now)
            assign(losses, climb.loss)
        copy_snapshot(climb.now, best)
        copy_snapshot(climb.kept, best)
        assign(climb.loss, losses)
    _confirm(search, climb, verdict, budget)
    climb.loss.fill(math.nan)
    _wander(search, climb, verdict, budget / 2, rng)
