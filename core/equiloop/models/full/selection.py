"""Choosing terms: steps on a quadratic stand-in for the score, which the exact score confirms."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from scipy.linalg import blas, lapack

from equiloop.models.full.derivatives import slopes_and_curvatures
from equiloop.models.full.fit import Fit
from equiloop.models.full.potency import dosed
from equiloop.models.full.stepwise import Quadratic, descend
from equiloop.models.full.terms import Kind

SHORTLIST = 3
"""Candidates for each variable: more than a round can take in."""
MOST_NEAR = 200
"""Candidate edges between variables two steps apart. Hubs make thousands; memory is the square."""
LEAST_GAIN = 0.2
FORESEEN = 0.25
"""A quadratic that misses the exact change by a smaller share of it, and 1 more, can be trusted.
A change counts as 1 a term at most, twice a redraw's: a greater one would excuse any miss."""
RESCUES = 3
"""Steps of fitting for a trial that starts worse, while each closes over half of the gap."""
MOST_DOUBTS = 2
"""A round ends when the exact score has refused so many single steps."""


def shortlist(fit: Fit, wide: bool) -> np.ndarray:
    """The terms that pull hardest for their price, and those that could stand in for one that is
    in, and so show no pull."""
    setting, terms, table = fit.setting, fit.setting.terms, fit.setting.terms.table
    chosen = np.zeros(len(table.kind) + 1, bool)  # the last stands for no term
    listed = np.flatnonzero(setting.free)
    gradient, curvature = slopes_and_curvatures(setting.recipe, fit.tangent, listed)
    price = np.maximum(setting.entry(fit.members)[listed], 0.1)
    merit = gradient**2 / (curvature + setting.precision[listed]) / price
    length = min(SHORTLIST * (len(fit.graph) + 5), len(listed) - 1)
    chosen[listed[np.argpartition(-merit, length)[: length + 1]]] = True
    graph, pairs = fit.graph, fit.has(Kind.PAIR)
    edge, pair, blur = (terms.of_kind(terms.number, k) for k in (Kind.EDGE, Kind.PAIR, Kind.BLUR))
    chosen[edge[graph | graph.T | pairs | pairs.T]] = True
    if wide:
        links = graph.astype(np.float32)
        near = np.flatnonzero(np.isin(listed, edge[(links + links.T) @ links > 0]))
        chosen[listed[near[np.argsort(-merit[near])[:MOST_NEAR]]]] = True
    if wide or pairs.any():
        chosen[pair[graph | graph.T]] = True
    shift, relay = (terms.of_kind(terms.number, k) for k in (Kind.SHIFT, Kind.RELAY))
    chosen[relay[fit.has(Kind.SHIFT)]] = chosen[shift[fit.has(Kind.RELAY)]] = True
    chosen[blur[0, graph.any(1)]] = True
    chosen[fit.inside] = False
    return np.flatnonzero(chosen[:-1] & setting.free)


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    """A fit's own terms and a shortlist of others, with the quadratic in them."""

    fit: Fit
    listed: np.ndarray
    quadratic: Quadratic
    fall: float  # what the quadratic expects of fitting the terms that are in

    @classmethod
    def of(cls, fit: Fit, wide: bool = False) -> "Neighbourhood | None":
        """None if the fit is too degenerate to have one."""
        if fit.value == np.inf:
            return None
        setting, table, p = fit.setting, fit.setting.terms.table, len(fit.inside)
        listed = np.r_[fit.inside, shortlist(fit, wide)]
        swept, target = fit.equations(listed)
        pull = target - fit.sizes @ swept[:p]
        root, failed = lapack.dpotrf(swept[:p, :p], lower=True)
        if failed:
            return None
        root = lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
        whitened = blas.dtrmm(1, root, swept[p:, :p].T, lower=True)
        swept[p:, p:] -= whitened.T @ whitened
        cross = blas.dtrmm(1, root, whitened, lower=True, trans_a=True, overwrite_b=True)
        swept[:p, :p], swept[:p, p:], swept[p:, :p] = -(root.T @ root), cross, cross.T
        value, fall = _solved(fit, swept, pull)
        quadratic = Quadratic(
            swept,
            value,
            inside=np.arange(len(listed)) < p,
            held=~setting.free[listed],
            positive=table.positive[listed],
            family=table.family[listed],
            cause=table.cause[listed],
            effect=table.column[listed],
            graph=fit.links.copy(),
            members=fit.members + setting.expected,
            sizes=setting.terms.sizes + setting.expected,
            prices=setting.prices[listed],
            limit=setting.constraints.limit,
            acyclic=setting.constraints.acyclic,
        )
        return cls(fit, listed, quadratic, fall)

    def about(self, fit: Fit) -> "Neighbourhood":
        """Of the same terms and values on other data. Only the pulls and the prices change."""
        setting, q, inside = fit.setting, self.quadratic, fit.inside
        pull = -slopes_and_curvatures(setting.recipe, fit.tangent, self.listed)[0]
        apart = fit.sizes - setting.terms.table.centre[inside]
        pull[: len(inside)] -= setting.precision[inside] * apart
        value, fall = _solved(fit, q.swept, pull)
        q = q._replace(value=value, held=q.held.copy(), prices=setting.prices[self.listed])
        return Neighbourhood(fit, self.listed, q, fall)

    def copy(self) -> Quadratic:
        changing = "swept", "value", "inside", "held", "graph", "members"
        return self.quadratic._replace(**{n: getattr(self.quadratic, n).copy() for n in changing})

    def realized(self, stepped: Quadratic) -> Fit | None:
        """The fit that the steps lead to, unless it is worse than with no steps."""
        inside = np.flatnonzero(stepped.inside)
        inside = inside[np.argsort(self.listed[inside])]
        for length in (1, 0.5, 0):
            fit = self.fit.moved(self.listed[inside], stepped.value[inside], length)
            if fit.value < np.inf:
                break
        if fit.value < self.fit.value - self.fall / 2:  # the next round will fit it further
            return fit
        goal = self.refitted.value
        for _ in range(RESCUES if fit.value < np.inf else 0):
            before, fit = fit.value, fit if fit.value < goal else fit.step()
            if not 0 < fit.value - goal < before - fit.value:
                break
        return fit if fit.value < goal else None

    @cached_property
    def refitted(self) -> Fit:
        """With the same terms."""
        fit = self.fit.moved(self.fit.inside, self.quadratic.value[: len(self.fit.inside)])
        return fit if fit.value < self.fit.value else self.fit.step()


def _solved(fit: Fit, swept: np.ndarray, pull: np.ndarray) -> tuple[np.ndarray, float]:
    """A quadratic's `value` and `fall`, from the pull on each listed term."""
    p = len(fit.inside)
    step = -pull[:p] @ swept[:p]
    return np.r_[fit.sizes, pull[p:]] + step, float(pull[:p] @ step[:p]) / 2


def _rounds(
    fit: Fit, learn: bool, near: Neighbourhood | None = None
) -> Iterator[tuple[Neighbourhood, bool, bool]]:
    """Where each round ends, whether it changed any term, and whether its quadratic held.

    A round takes many steps at once. If the exact score refuses them it tries fewer, and a single
    step that is refused is not tried again.
    """
    most = steps = len(fit.graph) + 5
    refused = np.zeros(len(fit.setting.free), bool)
    while near := near or Neighbourhood.of(fit, wide=learn):
        near.quadratic.held[refused[near.listed]] = True
        goal, doubts = fit.value - near.fall, 0
        while True:
            stepped = near.copy()
            change, taken = descend(stepped, steps * (doubts < MOST_DOUBTS), LEAST_GAIN)
            if not len(taken):
                found = near.refitted
                break
            if realized := near.realized(stepped):
                found = realized
                break
            if steps == 1:
                near.quadratic.held[taken[-1]] = refused[near.listed[taken[-1]]] = True
                doubts += 1
            steps = max(min(steps, len(taken)) // 3, 1)
            del stepped
        foreseen = min(near.fall - change, len(fit.inside))
        held = abs(found.value - goal - change) < 1 + FORESEEN * foreseen
        held, steps = held and len(taken) < steps, min(2 * steps, most)
        stuck = not len(taken) and fit.value - found.value < 1
        fit = dosed(found).dispersed() if learn else found
        listed, near = near.listed, None
        yield Neighbourhood(fit, listed, stepped, 0.0), bool(len(taken)), held or stuck
        del stepped  # it is large, and the next is made before this name is bound


def climb(fit: Fit, rounds: int, learn: bool = False) -> Fit:
    """Add, drop and swap terms until none gains. With `learn` the dispersion follows, and the
    shortlists are longer."""
    for near, changed, held in islice(_rounds(fit, learn), rounds):
        fit = near.fit
        if held and not changed:
            break
        del near
    return fit


def climb_near(start: Neighbourhood, rounds: int) -> Neighbourhood | None:
    """For a fit that starts near its optimum, where one quadratic that holds is enough."""
    left = rounds
    for near, _, held in _rounds(start.fit, False, start):
        if held or (left := left - 1) <= 0:
            return near
        del near
    return None
