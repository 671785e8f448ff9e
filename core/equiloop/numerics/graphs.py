"""Paths, loops and stability. In every matrix, row causes column."""

import numpy as np

from equiloop.numerics.kernels import inner_kernel, kernel, lean_kernel

RINGING = 0.1
"""An oscillation is clearly unstable if it grows by this much a radian, and so about doubles in
each period. A slower one may well die away if the variables move at different speeds."""


@kernel
def paths(graph: np.ndarray) -> np.ndarray:
    """Where a path of one edge or more leads from row to column (Warshall)."""
    reach = graph.copy()
    for k in range(len(graph)):
        onward = reach[k]
        for i in range(len(graph)):
            if reach[i, k] and i != k:
                for j in range(len(graph)):
                    reach[i, j] |= onward[j]
    return reach


@kernel
def component_labels(graph: np.ndarray) -> np.ndarray:
    """For each variable, the first of its strongly connected component."""
    reach, label = paths(graph), np.full(len(graph), 0)
    for j in range(len(graph)):
        while label[j] < j and not (reach[label[j], j] and reach[j, label[j]]):
            label[j] += 1
    return label


def components(graph: np.ndarray) -> list[np.ndarray]:
    """The strongly connected components, in the order of their first variables."""
    label = component_labels(graph)
    return [np.flatnonzero(label == first) for first in np.unique(label)]


@lean_kernel
def mark_descendants(parents: np.ndarray, degree: np.ndarray, j: int, below: np.ndarray) -> None:
    """From each variable's list of parents, and its length. j counts as one."""
    for v in range(len(below)):
        below[v] = v == j
    grown = True
    while grown:
        grown = False
        for v in range(len(below)):
            for a in range(0 if below[v] else degree[v]):
                if below[np.uint64(parents[v, a])]:
                    below[v] = grown = True


@inner_kernel
def shortest_path(parents: np.ndarray, degree: np.ndarray, start: int, end: int) -> np.ndarray:
    """Its variables, from `start` to another one, `end`; none if there is no path."""
    onward, queue, queued = np.full(len(degree), -1), np.full(len(degree), end), 1
    onward[end], head = end, 0
    while head < queued:
        v, head = queue[head], head + 1
        for parent in parents[v, : degree[v]]:
            if onward[parent] < 0:
                onward[parent], queue[queued], queued = v, parent, queued + 1
    path, length = np.full(len(degree), start), int(onward[start] >= 0)
    while length and path[length - 1] != end:
        path[length], length = onward[path[length - 1]], length + 1
    return path[:length]


@inner_kernel
def heaviest_loops(weight: np.ndarray) -> float:
    """The greatest sum of edges' weights over loops that share no variable.

    An absent edge weighs −inf, and the diagonal 0. Such loops assign a row to each column, and
    Bellman and Ford's method finds a cycle of exchanges that gains, for as long as there is one.
    """
    m, total = len(weight), 0.0
    column, source = np.full(m, 0), np.full(m, 0)
    for v in range(m):
        column[v] = v
    while True:
        height, last = np.zeros(m), -1
        for _ in range(m):
            last = -1
            for v in range(m):
                for i in range(m):
                    reached = height[i] + (weight[i, column[v]] - weight[v, column[v]])
                    if reached > height[v] + 1e-9:
                        height[v], source[v], last = reached, i, v
            if last < 0:
                return total
        for _ in range(m):
            last = source[last]
        v, passed = last, column[last]
        while True:
            total += weight[source[v], passed] - weight[v, passed]
            v = source[v]
            column[v], passed = passed, column[v]
            if v == last:
                break


@inner_kernel
def _surely_stable(slopes: np.ndarray) -> bool:
    """Whether the loops would settle even if all slopes were positive, which needs no eigenvalues:
    eliminating the variables in turn leaves each a gain below 1."""
    gains = np.abs(slopes)
    for k in range(len(gains)):
        if not gains[k, k] < 1:
            return False
        for i in range(k + 1, len(gains)):
            for j in range(k + 1, len(gains) if gains[i, k] else 0):
                gains[i, j] += gains[i, k] * gains[k, j] / (1 - gains[k, k])
    return True


@inner_kernel
def clearly_unstable(slopes: np.ndarray) -> bool:
    """Whether `growth` is above 1, and not by way of a slowly growing oscillation alone."""
    if _surely_stable(slopes):
        return False
    matrix, unstable = np.empty(slopes.shape, np.complex128), False
    for i in range(len(slopes)):
        for j in range(len(slopes)):
            matrix[i, j] = slopes[i, j]
    for value in np.linalg.eigvals(matrix):
        unstable |= value.real - 1 > RINGING * abs(value.imag)
    return unstable


@kernel
def has_unstable_loop(slopes: np.ndarray) -> bool:
    """For a whole system, most of whose variables lie on no loop."""
    looped = np.flatnonzero(np.diag(paths(slopes != 0)))
    inner = np.zeros((len(looped), len(looped)))
    for a in range(len(looped)):
        for b in range(len(looped)):
            inner[a, b] = slopes[looped[a], looped[b]]
    return len(looped) > 0 and clearly_unstable(inner)


def growth(slopes: np.ndarray) -> np.ndarray:
    """The greatest real part of the eigenvalues, for a matrix or a stack of them.

    Cells follow dx/dt = xB − x + e, so they settle where this is below 1, however strong a
    negative feedback is.
    """
    return np.linalg.eigvals(slopes).real.max(-1, initial=0)
