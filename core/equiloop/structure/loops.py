"""The feedback loops of an ensemble."""

import numpy as np

from equiloop.numerics.graphs import component_labels
from equiloop.structure.ensemble import Ensemble

LEAST_SHARE = 0.05
MOST_LOOPS = 200
MOST_PATHS = 5000

Loop = tuple[tuple[int, ...], float]


def frequent_loops(ensemble: Ensemble) -> tuple[list[Loop], bool]:
    """Loops with the weight of the graphs that hold all of it, and whether the list is whole.

    A dense graph has more loops than anyone can read. Then the shortest are given.
    """
    weights, frequent = ensemble.weights, ensemble.expected() >= LEAST_SHARE
    part = component_labels(frequent)
    frequent &= part[:, None] == part
    holders = {(i, j): np.zeros(len(weights), bool) for i, j in np.argwhere(frequent).tolist()}
    for graph, i, j in ensemble.links[:, frequent[tuple(ensemble.links[1:])]].T.tolist():
        holders[i, j][graph] = True
    children = [np.flatnonzero(row).tolist() for row in frequent]

    # Paths grow from their lowest variable, so that each loop is met once.
    paths: list[tuple[tuple[int, ...], np.ndarray, float]]
    paths = [((i,), np.ones(len(weights), bool), 1.0) for i in range(len(frequent))]
    loops: list[Loop] = []
    whole = True
    while paths and len(loops) < MOST_LOOPS:
        longer, closed = [], []
        for path, holding, _ in paths:
            for child in children[path[-1]]:
                if child == path[0] or (child > path[0] and child not in path):
                    still = holding & holders[path[-1], child]
                    if (share := min(float(weights @ still), 1.0)) < LEAST_SHARE:
                        continue
                    if child == path[0]:
                        closed.append((path, share))
                    else:
                        longer.append(((*path, child), still, share))
        loops += sorted(closed, key=lambda loop: -loop[1])
        whole &= len(longer) <= MOST_PATHS
        paths = sorted(longer, key=lambda path: -path[2])[:MOST_PATHS]
    whole &= not paths and len(loops) <= MOST_LOOPS
    return sorted(loops[:MOST_LOOPS], key=lambda loop: -loop[1]), whole
