"""Moves that no greedy step would make. Each is forced, and then the neighbourhood adapts."""

import math
from typing import NamedTuple

import numpy as np

from equiloop.kernels import lean_kernel
from equiloop.model.algebra import assign
from equiloop.structure.descent import ADD, FOREVER, LOOP, Moves, Search, mark_descendants, step
from equiloop.structure.draft import Draft, copy_draft

# What a kick does to the edge i → j
REVERSE = 0
REMOVE = 1
MIRROR = 2  # adds j → i; for i = j, the edge into j that closes the best longer loop
EXCHANGE = 3  # i and j exchange their other parents, and the edge is reversed unless it is mutual
KICKS = 4


class Snapshot(NamedTuple):
    draft: Draft
    moves: Moves


@lean_kernel
def copy_snapshot(into: Snapshot, snapshot: Snapshot) -> None:
    copy_draft(into.draft, snapshot.draft)
    assign(into.moves.change, snapshot.moves.change)
    assign(into.moves.cause, snapshot.moves.cause)
    assign(into.moves.state, snapshot.moves.state)


@lean_kernel
def force(search: Search, cause: int, effect: int, hold: bool) -> bool:
    """Add or drop the edge whatever it costs, unless that is not allowed."""
    held = search.rules.held
    if held[effect, cause] == FOREVER or not step(search, effect, cause, math.inf):
        return False
    if hold:
        held[effect, cause] = search.rules.round[0]
    return True


@lean_kernel
def reverse(search: Search, i: int, j: int) -> bool:
    """Without loops, the other paths from i to j are cut at their last edge."""
    graph, rules = search.draft.graph, search.rules
    if graph[j, i] or rules.held[i, j] == FOREVER or not force(search, i, j, True):
        return False
    if rules.acyclic[0]:
        mark_descendants(graph, i, rules.below, rules.queue)
        for k in range(len(graph) if rules.below[j] else 0):
            if graph[k, j] and rules.below[k] and not force(search, k, j, False):
                return False
    return force(search, j, i, True)


@lean_kernel
def _exchange(search: Search, i: int, j: int) -> bool:
    graph, moved = search.draft.graph, False
    mutual = graph[j, i]
    if mutual and i > j:
        return False
    for k in range(len(graph)):
        moved |= k != i and k != j and graph[k, i] != graph[k, j]
    if not moved or not force(search, i, j, True):
        return False
    if mutual and not force(search, j, i, True):
        return False
    for k in range(len(graph)):
        differs = k != i and k != j and graph[k, i] != graph[k, j]
        if differs and not (force(search, k, i, False) and force(search, k, j, False)):
            return False
    return force(search, j, i, True) and (not mutual or force(search, i, j, True))


@lean_kernel
def kick(search: Search, kind: int, i: int, j: int) -> bool:
    """False if it does not apply. The draft may then be half changed."""
    rules = search.rules
    rules.round[0] += 1
    if i == j:
        move = LOOP if kind == MIRROR else ADD
        possible = kind in (MIRROR, REMOVE) and search.moves.change[j, move] < math.inf
        if move == ADD and not (search.model.nonlinear or search.model.sech or rules.tune[12]):
            return False
        return possible and force(search, search.moves.cause[j, move], j, True)
    if kind == REVERSE:
        return reverse(search, i, j)
    if kind == REMOVE:
        if rules.tune[13] and abs(search.draft.total[j, i]) < 1e-9 and rules.limit >= search.draft.graph.size:
            return False
        return force(search, i, j, True)
    if kind == MIRROR:
        return not (rules.acyclic[0] or search.draft.graph[j, i]) and force(search, j, i, True)
    return search.draft.graph[j, i] and _exchange(search, i, j)
