"""A fit of all cells, carried to each group of them.

Every group gets the terms that any group needs, with values of its own. A term that only one had
would make its slopes differ: measurement noise that goes unmodelled flattens them.
"""

from dataclasses import dataclass, replace

import numpy as np

from equiloop.data.groups import column
from equiloop.data.study import Study
from equiloop.models.full.fit import Fit
from equiloop.models.full.moments import Measured
from equiloop.models.full.potency import dosed
from equiloop.models.full.selection import climb
from equiloop.models.full.setting import Setting
from equiloop.models.full.sparser import simplified
from equiloop.models.full.terms import OF_EXPOSURES, SLOPE_SCALE, Kind, Terms
from equiloop.models.full.turning import turned

MOST_BLUR = 0.98
"""Of a variance. A gene that is hardly counted may show no signal at all."""
FAINT_BLUR = 0.1
"""Of a variance: about so much measurement noise may go unnoticed."""
SLACK = 10.0
"""Of a group's fit, what turning edges may lose: it also drops those that only chance gave."""


@dataclass(frozen=True, eq=False)
class Part:
    """Some of a study's cells. They may lack some of its reagents and conditions."""

    measured: Measured
    exposures: np.ndarray  # the number that each has in the whole study
    blur: np.ndarray  # the variance that measuring is known to add

    @classmethod
    def of(cls, study: Study, whole: Study, signal: np.ndarray | None = None) -> "Part":
        """`signal` is the variance of the true levels within wells, where that is known."""
        numbers = {name: k for k, name in enumerate(_exposures(whole))}
        varied = [name for name in study.conditions[0].groups if len({*column(study, name)}) > 1]
        plain = (replace(c, groups={n: c.groups[n] for n in varied}) for c in study.conditions)
        study = replace(study, conditions=tuple(plain))
        measured = Measured.of(study)
        variance = np.diag(measured.moments.pooled) * measured.moments.replicated
        blur = (
            0 * variance if signal is None else np.clip(variance - signal, 0, MOST_BLUR * variance)
        )
        return cls(measured, np.array([numbers[name] for name in _exposures(study)]), blur)

    def start(self, whole: Fit) -> Fit:
        """The whole study's terms, fitted to these cells."""
        setting, rows = (
            Setting.of(self.measured, whole.setting.constraints),
            self.rows(whole.setting.terms),
        )
        setting.terms.of_kind(setting.terms.initial, Kind.BLUR)[:] = self.blur
        values = np.where(whole.chosen[rows], whole.system.values[rows], setting.terms.initial)
        return dosed(Fit.at(setting, values).settled()).dispersed()

    def rows(self, whole: Terms) -> np.ndarray:
        """Of the whole study's parameters, those that this part has, in its own order."""
        exposed = (whole.starts[kind] + self.exposures for kind in OF_EXPOSURES)
        return np.concatenate([np.arange(whole.starts[OF_EXPOSURES[0]]), *exposed])


def fitted_apart(whole: Fit, parts: list[Part], rounds: int, rng: np.random.Generator) -> list[Fit]:
    """`rounds` are the steps in which each part looks for terms of its own."""
    fits = [_extended(part.start(whole), rounds, rng) for part in parts]
    return _alike(fits, parts, whole, whole.chosen.copy())


def _extended(start: Fit, rounds: int, rng: np.random.Generator) -> Fit:
    """With the terms of its own optimum that add to those it has. One that only stands in for
    another, as an edge may for its reverse, would leave neither pinned down."""
    own = simplified(climb(start, rounds, learn=True), rng)
    setting, place = own.setting, own.setting.terms.table.place
    had = start.chosen.flat[place]
    if not (new := own.chosen.flat[place] & ~had).any():
        return start.under(replace(start.setting, dispersion=setting.dispersion))
    both = _with(own, start.chosen | own.chosen, start.graph | own.graph).settled()
    return climb(both.under(replace(setting, required=had, free=new)), rounds).under(setting)


def equal_fits(
    whole: Fit, parts: list[Part], fits: list[Fit], rng: np.random.Generator
) -> list[Fit]:
    """With some edges turned, if the exact scores bear that out."""
    if (new := turned(fits, rng)) is fits or any(fit.value == np.inf for fit in new):
        return fits
    new = _alike(new, parts, whole, np.zeros_like(whole.chosen))
    return new if _deviance(new) < _deviance(fits) + SLACK * len(fits) else fits


def _deviance(fits: list[Fit]) -> float:
    return sum(fit.evidence - fit.complexity if fit.value < np.inf else np.inf for fit in fits)


def _alike(fits: list[Fit], parts: list[Part], whole: Fit, wanted: np.ndarray) -> list[Fit]:
    """All with each other's terms, and the `wanted` parameters of the whole, as far as the
    constraints allow their edges together."""
    terms, rules = whole.setting.terms, whole.setting.constraints
    graph = terms.by_edge(np.flatnonzero(wanted.flat[terms.table.place])) > 0
    graph |= rules.required
    for fit, part in zip(fits, parts, strict=True):
        wanted[part.rows(terms)] |= fit.chosen
        for edge in map(tuple, np.argwhere(fit.graph & ~graph)):
            graph[edge] = True
            graph[edge] = rules.allow(graph)
    pairs = zip(fits, parts, strict=True)
    return [
        _with(fit, wanted[part.rows(terms)], graph).settled().dispersed() for fit, part in pairs
    ]


def _with(fit: Fit, wanted: np.ndarray, graph: np.ndarray) -> Fit:
    """With the wanted parameters that it can have, but no edge beyond the graph."""
    setting, table = fit.setting, fit.setting.terms.table
    allowed = setting.free & ((table.cause < 0) | graph[table.cause, table.column])
    inside = np.flatnonzero(setting.required | (allowed & wanted.flat[table.place]))
    return fit.moved(inside, fit.system.values.flat[table.place[inside]], 0)


def slopes_of(fit: Fit, graph: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The graph's slopes and their covariance. One that the fit cannot have keeps its prior.

    Measurement noise that is too faint to be a term of any group may still differ between them.
    """
    setting, table = fit.setting, fit.setting.terms.table
    causes = np.isin(table.column, np.nonzero(fit.graph)[0]) & ~fit.chosen.flat[table.place]
    faint = np.flatnonzero((table.kind == Kind.BLUR) & causes)
    hessian, target = fit.equations(np.r_[fit.inside, faint])
    doubt = (FAINT_BLUR * np.diag(setting.moments.pooled)[table.column[faint]]) ** -2
    last = slice(len(fit.inside), None)
    hessian[last, last] += np.diag(doubt)
    target[last] += doubt * fit.system.values.flat[table.place[faint]]
    cause, effect = np.nonzero(graph)
    parts = (cause[:, None] == table.cause[fit.inside]) & (
        effect[:, None] == table.column[fit.inside]
    )
    parts = np.pad(parts * fit.per_slope, ((0, 0), (0, len(faint))))
    solved = np.linalg.solve(hessian, parts.T)
    return target @ solved, parts @ solved + np.diag(SLOPE_SCALE**2 * ~fit.graph[graph])


def _exposures(study: Study) -> list[tuple[str, str]]:
    reagents = (("reagent", reagent.name) for reagent in study.reagents)
    return [("all", ""), *reagents, *(("condition", c.name) for c in study.conditions)]
