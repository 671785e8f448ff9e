"""A fit of all cells, carried to each group of them.

Every group gets the terms that any group needs, with values of its own. A term that only one had
would make its slopes differ: measurement noise that goes unmodelled flattens them.
"""

from dataclasses import dataclass

import numpy as np

from equiloop.data.study import Study
from equiloop.models.full.fit import Fit
from equiloop.models.full.moments import Measured
from equiloop.models.full.potency import dosed
from equiloop.models.full.selection import climb
from equiloop.models.full.setting import Setting
from equiloop.models.full.terms import OF_EXPOSURES, Terms


@dataclass(frozen=True, eq=False)
class Part:
    """Some of a study's cells. They may lack some of its reagents and conditions."""

    measured: Measured
    exposures: np.ndarray  # the number that each has in the whole study

    @classmethod
    def of(cls, study: Study, whole: Study) -> "Part":
        numbers = {name: k for k, name in enumerate(_exposures(whole))}
        return cls(Measured.of(study), np.array([numbers[name] for name in _exposures(study)]))

    def rows(self, whole: Terms) -> np.ndarray:
        """Of the whole study's parameters, those that this part has, in its own order."""
        exposed = (whole.starts[kind] + self.exposures for kind in OF_EXPOSURES)
        return np.concatenate([np.arange(whole.starts[OF_EXPOSURES[0]]), *exposed])


def fitted_apart(whole: Fit, parts: list[Part], rounds: int) -> list[Fit]:
    """`rounds` are the steps in which each part looks for terms of its own."""
    terms, rules = whole.setting.terms, whole.setting.constraints
    wanted, graph, fits = whole.chosen.copy(), whole.graph, []
    for part in parts:
        setting, rows = Setting.of(part.measured, rules), part.rows(terms)
        values = np.where(whole.chosen[rows], whole.system.values[rows], setting.terms.initial)
        fit = climb(_learnt(Fit.at(setting, values)), rounds, learn=True)
        for edge in map(tuple, np.argwhere(fit.graph & ~graph)):
            graph[edge] = True
            graph[edge] = rules.allow(graph)
        wanted[rows] |= fit.chosen
        fits.append(fit)
    pairs = zip(fits, parts, strict=True)
    return [_learnt(_with(fit, wanted[part.rows(terms)], graph)) for fit, part in pairs]


def _with(fit: Fit, wanted: np.ndarray, graph: np.ndarray) -> Fit:
    """With the wanted parameters that it can have, but no edge beyond the graph."""
    setting, table = fit.setting, fit.setting.terms.table
    allowed = setting.free & ((table.cause < 0) | graph[table.cause, table.column])
    inside = np.flatnonzero(setting.required | (allowed & wanted.flat[table.place]))
    return fit.moved(inside, fit.system.values.flat[table.place[inside]], 0)


def _learnt(fit: Fit) -> Fit:
    return dosed(fit.settled()).dispersed().settled().dispersed()


def _exposures(study: Study) -> list[tuple[str, str]]:
    reagents = (("reagent", reagent.name) for reagent in study.reagents)
    return [("all", ""), *reagents, *(("condition", c.name) for c in study.conditions)]
