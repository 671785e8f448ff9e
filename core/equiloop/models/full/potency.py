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


def _stepped(fit: Fit, reagent: int) -> Fit:
    """A strength's derivative is the sum of the reagent's terms', each acting in one condition."""
    setting, table, layout = fit.setting, fit.setting.terms.table, fit.setting.layout
    own = np.isin(table.kind[fit.inside], OF_EXPOSURES) & (table.row[fit.inside] == 1 + reagent)
    terms, where = fit.inside[own], np.flatnonzero(layout.strengths.given[:, reagent])
    values, pull, told = fit.system.values.copy(), np.zeros(len(where)), np.zeros(len(where))
    sizes = values.flat[table.place[terms]]
    for k, exposure in enumerate(np.flatnonzero(layout.is_condition)[where]):
        recipe = setting.recipe.of_terms(terms, exposure)
        gradient, matrix = information(recipe, fit.tangent, np.arange(len(terms)))
        pull[k], told[k] = sizes @ gradient, sizes @ matrix @ sizes + 1e-9
    if told.sum() < LEAST_TOLD:
        return fit
    seen = layout.strengths.table[where, reagent] - pull / told
    strengths, scale = layout.strengths.learnt(reagent, seen, told)
    values.flat[table.place[terms]] *= scale
    return Fit.of(setting.at_strengths(strengths), fit.inside, values)
