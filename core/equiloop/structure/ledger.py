"""Exact scores during a search, remembered by component."""

import math
from typing import NamedTuple

import numpy as np

from equiloop.kernels import inner_kernel, lean_kernel
from equiloop.model.algebra import paths
from equiloop.model.component import Component, component
from equiloop.model.fit import least_squares, loop_gain, optimize
from equiloop.model.sample import Model, Sample
from equiloop.structure.draft import Draft

TOLERANCE, STEPS = 1e-3, 300
INSTABILITY = 12.0
"""Added to the score of an unstable loop, which could hardly have come to equilibrium. Many loops
have an unstable twin with the same likelihood, and a wide prior on slopes favours that twin."""

# The entries of a verdict on a graph, each a sum over its components
SCORE, MISFIT, PARAMETERS, DOUBT = range(4)
VERDICT = 4


class Ledger(NamedTuple):
    """A table that forgets on collision, so that its size is fixed."""

    token: np.ndarray  # (d, d): random bits of each edge and, on the diagonal, of each variable
    keys: np.ndarray
    verdicts: np.ndarray  # (len(keys), VERDICT)
    work: np.ndarray  # (1,): about how many microseconds the fits took, counted rather than timed
    failures: np.ndarray  # (1,): fits that did not converge


def empty_ledger(token: np.ndarray) -> Ledger:
    size = 1 << (64 * len(token) ** 2).bit_length() - 3
    size = min(size, 1 << 20)
    keys, verdicts = np.zeros(size, np.int64), np.empty((size, VERDICT))
    return Ledger(token, keys, verdicts, np.zeros(1), np.zeros(1, np.int64))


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
    ledger: Ledger,
    draft: Draft,
    graph: np.ndarray,
    variables: np.ndarray,
    key: int,
) -> np.ndarray:
    """Fit the component unless it is remembered. A loop starts from the draft's slopes."""
    place = key & (len(ledger.keys) - 1)
    verdict = ledger.verdicts[place]
    if ledger.keys[place] == key:
        return verdict
    ledger.keys[place] = key
    verdict.fill(math.inf)
    part = component(sample, model, graph, variables)
    theta, allowed = least_squares(part)
    if not allowed:
        return verdict
    if len(variables) > 1 and not model.nonlinear:
        _warm_start(draft, part, theta)
    fit = optimize(sample, model, part, theta, TOLERANCE, STEPS)
    on_cells = len(variables) * sample.cells.shape[1] / 100
    ledger.work[0] += fit.steps * (2 + part.size**2 / 300 + on_cells)
    if math.isnan(fit.score):
        ledger.failures[0] += 1
        return verdict
    verdict[SCORE], verdict[MISFIT], verdict[PARAMETERS] = fit.score, fit.misfit, part.size
    verdict[DOUBT] = INSTABILITY * (loop_gain(part, fit.theta) >= 1)
    verdict[SCORE] += verdict[DOUBT]
    return verdict


@inner_kernel
def graph_verdict(sample: Sample, model: Model, ledger: Ledger, draft: Draft) -> np.ndarray:
    d, reach = len(draft.degree), paths(draft.graph)
    done, variables, total = np.zeros(d, np.bool_), np.full(d, 0), np.zeros(VERDICT)
    for first in range(d):
        count = key = 0
        for j in range(first, d if reach[first, first] else first + 1):
            if not done[j] and (j == first or (reach[first, j] and reach[j, first])):
                done[j], variables[count], count = True, j, count + 1
                key ^= family_key(ledger, j, draft.parents[j, : draft.degree[j]])
        if count:
            members = variables[:count]
            verdict = component_verdict(sample, model, ledger, draft, draft.graph, members, key)
            for entry in range(VERDICT):
                total[entry] += verdict[entry]
    return total
