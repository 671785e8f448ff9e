"""Learning the reagents' strengths, given the terms."""

import numpy as np

from equiloop.models.full.derivatives import information
from equiloop.models.full.fit import Fit
from equiloop.models.full.terms import OF_EXPOSURES

LEAST_TOLD = 4.0
"""A reagent whose whole effect is within two standard errors says nothing of its strength."""


def dosed(fit: Fit) -> Fit:
    """With the strengths that its residuals show, where those gain."""
    for reagent in np.flatnonzero(fit.setting.layout.strengths.free).tolist():
        if fit.value < np.inf and (new := _stepped(fit, reagent)).value < fit.value:
            fit = new
    return fit


def shown(fit: Fit, reagent: int) -> tuple[np.ndarray, np.ndarray]:
    """The strength that each of a reagent's conditions shows, and the information in it.

    A strength's derivative is the sum of the reagent's terms', each acting in one condition.
    """
    setting, layout, terms = fit.setting, fit.setting.layout, _terms(fit, reagent)
    where = np.flatnonzero(layout.strengths.given[:, reagent])
    pull, told = np.zeros((2, len(where)))
    sizes = fit.system.values.flat[setting.terms.table.place[terms]]
    for k, exposure in enumerate(np.flatnonzero(layout.is_condition)[where]):
        recipe = setting.recipe.of_terms(terms, exposure)
        gradient, matrix = information(recipe, fit.tangent, np.arange(len(terms)))
        pull[k], told[k] = sizes @ gradient, sizes @ matrix @ sizes + 1e-9
    return layout.strengths.table[where, reagent] - pull / told, told


def _terms(fit: Fit, reagent: int) -> np.ndarray:
    table, inside = fit.setting.terms.table, fit.inside
    return inside[np.isin(table.kind[inside], OF_EXPOSURES) & (table.row[inside] == 1 + reagent)]


def _stepped(fit: Fit, reagent: int) -> Fit:
    setting, (seen, told), values = fit.setting, shown(fit, reagent), fit.system.values.copy()
    if told.sum() < LEAST_TOLD:
        return fit
    strengths, scale = setting.layout.strengths.learnt(reagent, seen, told)
    values.flat[setting.terms.table.place[_terms(fit, reagent)]] *= scale
    return Fit.of(setting.at_strengths(strengths), fit.inside, values)
