"""What a search remembers, and its exact scores, component by component."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from equiloop.models.paper.charge import loop_charge
from equiloop.models.paper.component import Component, component
from equiloop.models.paper.draft import Draft
from equiloop.models.paper.fit import least_squares, optimize
from equiloop.models.paper.mechanisms import Mechanisms
from equiloop.models.paper.sample import Model, Sample
from equiloop.models.score import MISFIT, PARAMETERS, SCORE, VERDICT, Tally
from equiloop.numerics.kernels import inlined_kernel, inner_kernel, lean_kernel

TOLERANCE = 1e-2
"""Of Newton's decrement: the score is then good to well within the least gain that counts."""
ROWS_AN_EDGE, FEWEST_ROWS, MOST_ROWS = 32, 2**14, 2**20
"""Of a memo: collisions are rare in a small search, and a large one's take under 100 MB."""
STEP_WORK, HESSIAN_ENTRIES, CELL_READINGS = 2, 300, 150
"""Work is in about microseconds. A step of Newton's method takes the first number of them, and one
more for so many entries of its Hessian, or readings of a cell."""


class Memo(NamedTuple):
    """A table that forgets on collision, so that its size, a power of two, is fixed."""

    keys: np.ndarray
    values: np.ndarray


class Ledger(NamedTuple):
    """A family's key joins, by exclusive or, the tokens of the variable and of its edges."""

    edge_bits: np.ndarray  # (d, d): random, for each edge and, on the diagonal, each variable
    table_bits: np.ndarray  # (3, K): random, for each table of the mechanisms in each condition
    token: np.ndarray  # (d, d): the edge's bits, mixed with the mechanisms that bear on it
    verdicts: Memo  # on components
    corrections: Memo  # from the draft's cost of a family to the exact one
    moves: Memo  # the change in a family's cost from one parent more or fewer

    @classmethod
    def empty(cls, d: int, conditions: int) -> "Ledger":
        rows = min(max(ROWS_AN_EDGE << (d * d).bit_length(), FEWEST_ROWS), MOST_ROWS)
        shapes = (rows, VERDICT), rows, rows
        memos = (Memo(np.zeros(rows, np.int64), np.empty(shape)) for shape in shapes)
        return cls(*_random_bits(d, conditions), np.zeros((d, d), np.int64), *memos)


@lru_cache(maxsize=1)
def _random_bits(d: int, conditions: int) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    return rng.integers(1, 2**63, (d, d)), rng.integers(1, 2**63, (3, conditions))


@inlined_kernel
def row_of(memo: Memo, key: int) -> int:
    return key & (len(memo.keys) - 1)


@inlined_kernel
def sign_mechanisms(ledger: Ledger, mechanisms: Mechanisms) -> None:
    """Make the tokens, so that a change in the table changes the keys of the families that it
    touches, and no others. The factors stay odd, and so lose no bits."""
    bits = ledger.table_bits
    for i in range(len(ledger.token)):
        as_effect = as_cause = 1
        for c in range(bits.shape[1]):
            as_effect += 2 * bits[0, c] * mechanisms.role[i, c]
            as_effect += 2 * bits[1, c] * mechanisms.renewed[i, c]
            as_cause += 2 * bits[2, c] * mechanisms.inhibited[i, c]
        for j in range(len(ledger.token)):
            ledger.token[i, j] = ledger.edge_bits[i, j] * (as_effect if i == j else as_cause)


@lean_kernel
def family_key(ledger: Ledger, j: int, parents: np.ndarray) -> int:
    key = ledger.token[j, j]
    for k in range(len(parents)):
        key ^= ledger.token[parents[k], j]
    return key


@lean_kernel
def _warm_start(draft: Draft, part: Component, theta: np.ndarray) -> None:
    for s in range(len(part.owner)):
        v = part.owner[s]
        j = part.columns[v, part.width[v] - 1]
        for a in range(1, part.width[v] - 1):
            for place in range(draft.degree[j]):
                if draft.parents[j, place] == part.columns[v, a]:
                    theta[part.slot[s, a]] = draft.slopes[j, part.mechanism[s], place]


@inner_kernel
def component_verdict(
    sample: Sample,
    model: Model,
    memo: Memo,
    tally: Tally,
    draft: Draft,
    graph: np.ndarray,
    variables: np.ndarray,
    key: int,
    ceiling: float,
) -> np.ndarray:
    """Fit the component unless it is remembered. A loop starts from the draft's slopes.

    Above `ceiling`, the score may be only a lower bound.
    """
    row = row_of(memo, key)
    verdict = memo.values[row]
    if memo.keys[row] == key and (verdict[SCORE] > ceiling or not math.isnan(verdict[MISFIT])):
        return verdict
    memo.keys[row] = key
    verdict.fill(math.inf)
    part = component(sample, model, graph, variables)
    theta, allowed = least_squares(part)
    if not allowed:
        return verdict
    if len(variables) > 1 and not model.nonlinear:
        _warm_start(draft, part, theta)
    fit = optimize(sample, model, part, theta, TOLERANCE, ceiling)
    on_cells = len(variables) * sample.cells.shape[1] / CELL_READINGS
    tally.work[0] += fit.steps * (STEP_WORK + part.size**2 / HESSIAN_ENTRIES + on_cells)
    if math.isnan(fit.score):
        tally.failures[0] += 1
        return verdict
    verdict[SCORE], verdict[MISFIT], verdict[PARAMETERS] = fit.score, fit.misfit, part.size
    if not math.isnan(fit.misfit):
        verdict[SCORE] += loop_charge(model, part, fit.theta)[0]
    return verdict
