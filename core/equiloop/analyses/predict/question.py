"""From what a user asks to what is done, in the modelled units."""

from typing import NamedTuple

import numpy as np

from equiloop.analyses.predict.options import Given, Planned, PredictOptions
from equiloop.basics.errors import InputError, located
from equiloop.basics.names import find, listed, quoted, repeated
from equiloop.data.prepare import Prepared
from equiloop.data.study import Study
from equiloop.data.transforms import transformed

INACTIVE_QUANTILE = 0.01


class Treatment(NamedTuple):
    doses: np.ndarray  # of each of the study's reagents, as in `Study.doses`
    level: np.ndarray  # of each variable; NaN if it is not held
    fraction: np.ndarray  # of its activity that is left


def parts(prepared: Prepared, options: PredictOptions) -> list[Treatment]:
    """Each reagent and each intervention alone."""
    study = prepared.study
    if options.reagents and options.model == "paper":
        raise InputError(
            "The paper's model does not learn what a reagent does. Use the full model, or give "
            "the target and a strength with --intervene."
        )
    if twice := repeated(study.reagents[_reagent(study, g)].name for g in options.reagents):
        raise InputError(f"{listed(twice)} is given twice. Give it once, at the whole dose.")
    for activity in (True, False):
        alike = (p for p in options.interventions if (p.type == "activity") == activity)
        if twice := repeated(study.variables[study.index(p.target)] for p in alike):
            raise InputError(f"{listed(twice)} has two strengths. Give one.")
    planned = (_planned(prepared, options, one) for one in options.interventions)
    return [*(_given(study, one) for one in options.reagents), *planned]


def together(treatments: list[Treatment]) -> Treatment:
    doses, levels, fractions = zip(*treatments, strict=True)
    return Treatment(np.sum(doses, 0), np.fmax.reduce(levels), np.prod(fractions, 0))


def inactive_levels(prepared: Prepared, options: PredictOptions) -> np.ndarray:
    """NaN for a variable that is no planned target of the type activity."""
    study, given = prepared.study, options.inactive_level
    levels = np.full(len(study.variables), np.nan)
    for t in (study.index(p.target) for p in options.interventions if p.type == "activity"):
        seen = np.concatenate([c.cells[:, t] for c in study.conditions])
        levels[t] = (
            np.quantile(seen, INACTIVE_QUANTILE)
            if given is None
            else _modelled(prepared, options, given, t)
        )
    return levels


def _nothing(study: Study) -> Treatment:
    d = len(study.variables)
    return Treatment(np.zeros(len(study.reagents)), np.full(d, np.nan), np.ones(d))


def _reagent(study: Study, given: Given) -> int:
    if not study.reagents:
        raise InputError("The design has no reagents. Name a target with --intervene.")
    with located("--reagent"):
        return find(
            given.name, [reagent.name for reagent in study.reagents], "a reagent of the design"
        )


def _given(study: Study, given: Given) -> Treatment:
    r, treatment = _reagent(study, given), _nothing(study)
    name, doses = quoted(study.reagents[r].name), np.unique(study.doses[study.given[:, r], r])
    stated = ", ".join(f"{dose:g}" for dose in doses[~np.isnan(doses)])
    if given.dose is None and len(doses) > 1:
        raise InputError(f"{name} was given at several doses ({stated}). Say which: NAME:DOSE.")
    if given.dose is not None and len(doses) == 1 and not np.isclose(given.dose, doses[0], atol=0):
        known = f"was given only at {stated}" if stated else "has no dose in the design"
        raise InputError(
            f"{name} {known}, so nothing shows what it does at {given.dose:g}. Leave the dose "
            "out, or add a second dose to the study."
        )
    treatment.doses[r] = doses[0] if len(doses) == 1 else given.dose
    return treatment


def _planned(prepared: Prepared, options: PredictOptions, planned: Planned) -> Treatment:
    t, treatment = prepared.study.index(planned.target), _nothing(prepared.study)
    if planned.type != "activity":
        treatment.level[t] = _modelled(prepared, options, planned.strength, t)
    elif 0 <= planned.strength <= 1000:
        treatment.fraction[t] = planned.strength
    else:
        raise InputError(
            f"The activity of {quoted(planned.target)} must be between 0 and 1000: it is the "
            "fraction left, so 0 blocks it, 1 changes nothing and 2 doubles it."
        )
    return treatment


def _modelled(prepared: Prepared, options: PredictOptions, value: float, t: int) -> float:
    with np.errstate(all="ignore"):
        x = (transformed(np.array(value), options) - prepared.centre[t]) / prepared.scale[t]
    if not abs(x) < 1e100:
        raise InputError(
            f"The level {value:g} of {quoted(prepared.study.variables[t])} cannot be modelled with "
            f"the transform {options.transform}. Give one near the levels that were measured."
        )
    return float(x)
