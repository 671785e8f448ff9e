"""Linear algebra on small matrices, in place, where a call to LAPACK would cost more than the work."""

import math

import numpy as np

from equiloop.kernels import kernel, lean_kernel


@lean_kernel
def add_scaled(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    for k in range(len(target)):
        target[k] += factor * source[k]


@lean_kernel
def assign(target: np.ndarray, source: np.ndarray) -> None:
    """target[...] = source, for contiguous arrays."""
    into, flat = target.flat, source.flat
    for k in range(source.size):
        into[k] = flat[k]


@lean_kernel
def dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@lean_kernel
def cholesky(a: np.ndarray, size: int, nonzero: np.ndarray) -> bool:
    """Replace the upper triangle of A by U, with A = UᵀU. False if A is not positive definite.

    Only runs of nonzeros are worked on, so leading blocks that do not touch each other cost little.
    `nonzero` is room for `size` indices.
    """
    for k in range(size):
        pivot, count, start = a[k], 0, 0
        if not pivot[k] > 0:
            return False
        pivot[k] = math.sqrt(pivot[k])
        scale = 1 / pivot[k]
        for i in range(k + 1, size):
            if pivot[i] != 0:
                pivot[i], nonzero[count], count = pivot[i] * scale, i, count + 1
        for end in range(1, count + 1):
            if end == count or nonzero[end] != nonzero[end - 1] + 1:
                for t in range(end):
                    row, factor = a[nonzero[t]], pivot[nonzero[t]]
                    first, last = nonzero[max(t, start)], nonzero[end - 1] + 1
                    for i in range(np.uint64(first), np.uint64(last)):  # unsigned: vectorizes
                        row[i] -= factor * pivot[i]
                start = end
    return True


@lean_kernel
def solve_lower(u: np.ndarray, x: np.ndarray, size: int) -> None:
    """x ← U⁻ᵀ x."""
    for k in range(size):
        x[k] /= u[k, k]
        if x[k] != 0:
            add_scaled(x[k + 1 : size], -x[k], u[k, k + 1 : size])


@lean_kernel
def solve_upper(u: np.ndarray, x: np.ndarray, size: int) -> None:
    """x ← U⁻¹ x."""
    for k in range(size - 1, -1, -1):
        x[k] = (x[k] - dot(u[k, k + 1 : size], x[k + 1 : size])) / u[k, k]


@lean_kernel
def half_log_determinant(u: np.ndarray, size: int) -> float:
    """½ log det(UᵀU)."""
    total, product = 0.0, 1.0
    for k in range(size):
        product *= u[k, k]
        if not 1e-100 < product < 1e100:
            total, product = total + math.log(product), 1.0
    return total + math.log(product)


@lean_kernel
def change_slopes(total: np.ndarray, j: int, causes: np.ndarray, change: np.ndarray) -> float:
    """Keep `total` = (I − B)⁻¹ when B[causes, j] grows by `change` (Sherman and Morrison).

    Returns the factor by which det(I − B) changes.
    """
    ratio = 1.0
    for k in range(len(causes)):
        ratio -= total[j, causes[k]] * change[k]
    for i in range(len(total)):
        total[j, i] /= ratio
    for row in range(len(total)):
        through = 0.0
        for k in range(len(causes)):
            through += total[row, causes[k]] * change[k]
        if row != j and abs(through) > 1e-14:
            add_scaled(total[row], through, total[j])
    return ratio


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
