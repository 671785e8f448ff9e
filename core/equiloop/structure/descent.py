"""Greedy steps on a draft: add, remove, and at the edge limit swap."""

import math
from typing import NamedTuple

import numpy as np

from equiloop.kernels import inner_kernel, lean_kernel
from equiloop.model.algebra import assign
from equiloop.model.sample import Model, Sample
from equiloop.structure.draft import (
    Bench,
    Draft,
    commit,
    estimate,
    feedback_change,
    ignore_feedback,
    trace_effects,
)
from equiloop.structure.ledger import INSTABILITY, SCORE, Ledger, component_verdict, family_key

ADD, DROP, LOOP = range(3)  # a variable's best moves; LOOP is the best addition that closes a loop
FRESH, STALE, LOOSE = range(3)  # its moves are known; need ranking; its slopes need fitting too
FOREVER = 1 << 62
SLACK = 0.05
"""A smaller gain in the score is not worth a step."""


class Moves(NamedTuple):
    change: np.ndarray  # (d, 3): in the score, by each variable's best ADD, DROP and LOOP
    cause: np.ndarray  # (d, 3): the parent that each of them adds or drops
    state: np.ndarray  # (d,): FRESH, STALE or LOOSE


class Rules(NamedTuple):
    limit: int  # of edges
    acyclic: np.ndarray  # (1,)
    held: np.ndarray  # (d, d) by effect and cause: the last round in which an edge may not change
    round: np.ndarray  # (1,)
    eagerness: np.ndarray  # (d,): weighs each variable's gains, to vary the order of steps
    acts: np.ndarray  # (d,): whether a variable is the target of an activity intervention
    below: np.ndarray  # (d,): marks descendants
    queue: np.ndarray  # (d,)
    tune: np.ndarray


class Search(NamedTuple):
    sample: Sample
    model: Model
    rules: Rules
    draft: Draft
    moves: Moves
    bench: Bench
    ledger: Ledger
    spare: Bench
    family: np.ndarray  # (d, d): an empty graph, to fit one variable's parents in


@lean_kernel
def score(draft: Draft) -> float:
    total = draft.feedback[0]
    unstable = False
    for j in range(len(draft.cost)):
        total += draft.cost[j]
        unstable |= draft.total[j, j] < 0.5  # 1 / (1 − the gain of all loops through j)
    return total + INSTABILITY * unstable


@lean_kernel
def mark_descendants(graph: np.ndarray, j: int, below: np.ndarray, queue: np.ndarray) -> None:
    below.fill(False)
    below[j], queue[0], count = True, j, 1
    while count:
        count -= 1
        children = graph[queue[count]]
        for i in range(len(children)):
            if children[i] and not below[i]:
                below[i], queue[count], count = True, i, count + 1


@lean_kernel
def _propose(draft: Draft, columns: np.ndarray, j: int, toggled: int) -> int:
    """List j's columns with one parent added or dropped (−1: none), and return their number."""
    columns[0], q = len(draft.degree), 1
    for a in range(draft.degree[j]):
        if draft.parents[j, a] != toggled:
            columns[q], q = draft.parents[j, a], q + 1
    if toggled >= 0 and not draft.graph[toggled, j]:
        columns[q], q = toggled, q + 1
    columns[q] = j
    return q + 1


@inner_kernel
def _correction(search: Search, j: int, toggled: int) -> float:
    """How the chosen model's score differs from the draft's, for these parents outside any loop."""
    sample, model, ledger, spare = search.sample, search.model, search.ledger, search.spare
    q = _propose(search.draft, spare.columns, j, toggled)
    key = family_key(ledger, j, spare.columns[1 : q - 1])
    place = ~key & (len(ledger.keys) - 1)
    if ledger.keys[place] != ~key:
        for a in range(1, q - 1):
            search.family[spare.columns[a], j] = True
        alone = spare.columns[q - 1 : q]
        exact = component_verdict(sample, model, ledger, search.draft, search.family, alone, key)
        search.family.fill(False)
        ignore_feedback(sample, spare, j)
        drafted = estimate(sample, spare, q, search.draft.ridge[j], model.slope_scale, False, False)
        ledger.verdicts[place, SCORE] = exact[SCORE] - drafted if drafted < math.inf else 0.0
        ledger.keys[place] = ~key
    return ledger.verdicts[place, SCORE]


@lean_kernel
def _look_from(search: Search, j: int) -> None:
    if search.rules.acyclic[0]:
        ignore_feedback(search.sample, search.bench, j)
    else:
        trace_effects(search.sample, search.draft, search.bench, j)


@lean_kernel
def _loosen_loops(draft: Draft, state: np.ndarray, j: int) -> None:
    """The neighbours that share a loop with j must follow a change in its slopes."""
    for k in range(len(state)):
        if (draft.graph[k, j] and abs(draft.total[j, k]) > 1e-9) or (
            draft.graph[j, k] and abs(draft.total[k, j]) > 1e-9
        ):
            state[k] = LOOSE


@lean_kernel
def step(search: Search, j: int, toggled: int, worst: float) -> bool:
    """Add or drop a parent of j (−1: only fit its slopes), if the score changes by under `worst`."""
    sample, model, draft, bench = search.sample, search.model, search.draft, search.bench
    state, rules = search.moves.state, search.rules
    state[j] = STALE
    if rules.acyclic[0] and toggled >= 0 and not draft.graph[toggled, j]:
        mark_descendants(draft.graph, j, rules.below, rules.queue)
        if rules.below[toggled]:
            return False
    _look_from(search, j)
    q = _propose(draft, bench.columns, j, toggled)
    if not estimate(sample, bench, q, draft.ridge[j], model.slope_scale, False, True) < math.inf:
        return False
    if model.nonlinear or model.sech:
        bench.found[0] += _correction(search, j, toggled)
    feedback = 0.0 if rules.acyclic[0] else feedback_change(sample, draft, bench, q)
    if not bench.found[0] + feedback - draft.cost[j] < worst:
        return False
    if not rules.acyclic[0]:
        _loosen_loops(draft, state, j)
    commit(draft, bench, q, model.slope_scale)
    draft.feedback[0] += feedback
    if toggled >= 0:
        state[toggled] = max(state[toggled], STALE)
        if not rules.acyclic[0]:
            _loosen_loops(draft, state, j)
    return True


@lean_kernel
def _correct(search: Search, j: int) -> None:
    """Turn the draft's changes into the chosen model's, for each parent and the best candidates."""
    change, parents, left = search.bench.change, search.draft.graph[:, j], search.spare.change
    now = _correction(search, j, -1)
    assign(left, change)
    for i in range(len(change)):
        if parents[i] and change[i] < math.inf:
            change[i] += _correction(search, j, i) - now
            left[i] = math.inf
        else:
            change[i] = math.inf
    shortlist = max(2, 100 // len(search.bench.role)) if search.model.nonlinear else 2
    for _ in range(shortlist):
        best = 0
        for i in range(len(left)):
            best = i if left[i] < left[best] else best
        if left[best] < math.inf:
            change[best], left[best] = left[best] + _correction(search, j, best) - now, math.inf


@lean_kernel
def rank(search: Search, j: int) -> None:
    """Find j's best moves."""
    sample, model, draft, bench = search.sample, search.model, search.draft, search.bench
    rules, moves, change = search.rules, search.moves, bench.change
    ridge, held = draft.ridge[j], rules.held[j]
    _look_from(search, j)
    if rules.acyclic[0]:
        mark_descendants(draft.graph, j, rules.below, rules.queue)
    for i in range(len(change)):
        barred = held[i] >= rules.round[0] or (rules.acyclic[0] and rules.below[i])
        change[i] = math.inf if barred or rules.acts[i] or draft.graph[i, j] else 0.0
    q = _propose(draft, bench.columns, j, -1)
    now = estimate(sample, bench, q, ridge, model.slope_scale, True, False)
    for i in range(len(change)):
        barred = held[i] >= rules.round[0] or (rules.acyclic[0] and rules.below[i])
        if not barred and (rules.acts[i] or draft.graph[i, j]):
            q = _propose(draft, bench.columns, j, i)
            change[i] = estimate(sample, bench, q, ridge, model.slope_scale, False, False) - now
    if model.nonlinear or model.sech:
        _correct(search, j)
    moves.change[j].fill(math.inf)
    for i in range(len(change)):
        kind = DROP if draft.graph[i, j] else ADD
        looped = abs(draft.total[j, i]) > 1e-9 and not rules.acyclic[0]
        if change[i] < moves.change[j, kind] and not (looped and model.nonlinear and rules.tune[11]):
            moves.change[j, kind], moves.cause[j, kind] = change[i], i
        closes = kind == ADD and looped and not draft.graph[j, i]
        if closes and change[i] < moves.change[j, LOOP]:
            moves.change[j, LOOP], moves.cause[j, LOOP] = change[i], i
    moves.state[j] = FRESH


@lean_kernel
def settle(search: Search, passes: int, slack: float) -> None:
    """Let the slopes in loops adjust to each other."""
    state = search.moves.state
    for _ in range(passes):
        moved = False
        for j in range(len(state)):
            if state[j] == LOOSE:
                moved |= step(search, j, -1, -slack)
        if not moved:
            break
    for j in range(len(state)):
        state[j] = min(state[j], STALE)


@lean_kernel
def descend(search: Search, goal: float) -> bool:
    """Take the best step until none gains. An edge dropped stays out for the round.

    False if the graph could not be brought within the limit.
    """
    draft, moves, rules = search.draft, search.moves, search.rules
    while True:
        slack = max(SLACK, rules.tune[8] * (score(draft) - goal))
        settle(search, int(rules.tune[9]), max(rules.tune[10], slack))
        edges = add = drop = 0
        for j in range(len(draft.degree)):
            if moves.state[j] != FRESH:
                rank(search, j)
            edges += draft.degree[j]
            gain, best = moves.change[j, ADD], moves.change[add, ADD]
            add = j if gain * rules.eagerness[j] < best * rules.eagerness[add] else add
            drop = j if moves.change[j, DROP] < moves.change[drop, DROP] else drop
        loss = moves.change[drop, DROP]
        price = loss if edges == rules.limit else 0.0
        if edges > rules.limit or loss < -slack:
            if loss == math.inf:
                return False
            j, i, worst = drop, moves.cause[drop, DROP], math.inf if edges > rules.limit else 0.0
            rules.held[j, i] = rules.round[0]
            step(search, j, i, worst)
        elif moves.change[add, ADD] + price < -slack:
            if not step(search, add, moves.cause[add, ADD], -price):
                rules.held[add, moves.cause[add, ADD]] = rules.round[0]
        else:
            return True
