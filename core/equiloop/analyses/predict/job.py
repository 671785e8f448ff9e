"""The systems of each subsample respond to the treatment, and to each of its parts alone."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from equiloop.analyses.predict.options import PredictOptions
from equiloop.analyses.predict.question import Treatment, inactive_levels, parts, together
from equiloop.basics.errors import InputError, located
from equiloop.basics.names import listed, quoted
from equiloop.data.pieces import Piece
from equiloop.data.study import Study
from equiloop.result import Result
from equiloop.structure.forecast import Rest, Systems, beyond_network, settle, summarize
from equiloop.structure.posing import pose
from equiloop.structure.problem import Problem, Unit, convergence_notes

MOST_PARTS = 8
"""A treatment with more is not compared with the sum of its parts."""
ROUNDING, LIKELY = 1e-9, 0.5


@dataclass(frozen=True, eq=False)
class Question:
    problem: Problem
    options: PredictOptions
    rest: Rest
    treatments: list[Treatment]  # the whole, and then any parts
    inactive: np.ndarray


def split(study: Study, options: PredictOptions) -> tuple[Question, list[Unit]]:
    problem = pose(study, options)
    with located("--intervene"):
        targets = {p.target: study.index(p.target) for p in options.interventions}
    if silent := [name for name, target in targets.items() if problem.silent[target]]:
        raise InputError(
            f"This screen cannot tell what {listed(silent)} affects: its edges rest on the "
            "experiments alone, and none has that target. Ask about a target that it has."
        )
    each, inactive = parts(problem.prepared, options), inactive_levels(problem.prepared, options)
    treatments = [together(each), *each * (1 < len(each) <= MOST_PARTS)]
    question = Question(problem, options, problem.rest(), treatments, inactive)
    return question, problem.units(0, options.subsamples, options.subsample_restarts)


def run(question: Question, unit: Unit) -> Piece:
    doses = np.array([treatment.doses for treatment in question.treatments])
    drawn, failures, regressed = [np.zeros((4, 0, len(question.inactive)))], 0, False
    for believed in question.problem.systems(unit, question.rest, doses):
        drawn.append(_answers(question, believed))
        failures, regressed = failures + believed.failures, believed.regressed
    counts = {"failures": np.array(failures), "regressed": np.array(regressed and doses.any())}
    return counts | {"answers": np.concatenate(drawn, 1)}


def _answers(question: Question, believed: Systems) -> np.ndarray:
    """For each system: its resting means, the network's shifts, what comes on top of those, and
    how far the shifts depart from the sum of the parts'."""
    actions = [
        action.holding(~np.isnan(level), level - believed.origins).damping(
            fraction, question.inactive - believed.origins
        )
        for action, (_, level, fraction) in zip(believed.actions, question.treatments, strict=True)
    ]
    network = [settle(believed, action, question.rest) for action in actions]
    whole, *each = (x + action.unexplained for x, action in zip(network, actions, strict=True))
    departure = whole - sum(each)
    departure[np.abs(departure) < ROUNDING] = 0
    return np.array(
        [believed.origins, network[0], actions[0].unexplained + actions[0].odd, departure]
    )


def combine(question: Question, pieces: Sequence[Piece]) -> Result:
    prepared, level = question.problem.prepared, question.options.level
    answers = np.concatenate([piece["answers"] for piece in pieces], 1) * prepared.scale
    origins, network, unexplained, departure = answers
    names, (shift, lower, upper) = prepared.study.variables, summarize(network + unexplained, level)
    regressed = any(piece["regressed"] for piece in pieces)
    unknown = np.isnan(shift) | regressed
    table: dict[str, Any] = {
        "variable": names,
        "shift": shift,
        "lower": lower,
        "upper": upper,
        "resting_mean": origins.mean(0) + prepared.centre,
        "resting_sd": np.sqrt(np.diag(question.rest.covariance)) * prepared.scale,
        "probability_affected": np.where(unknown, np.nan, (network != 0).mean(0)),
        "is_target": _targets(question),
        "network_alone": np.where(unknown, np.nan, summarize(network, level)[0]),
    }
    if len(question.treatments) > 1:
        apart, least, most = summarize(departure, level)
        table |= {"sum_of_parts": shift - apart, "departure": apart}
        table |= {"departure_lower": least, "departure_upper": most}
    failures = sum(int(piece["failures"]) for piece in pieces)
    notes = convergence_notes(failures) + list(_notes(question, np.isnan(shift)))
    notes += beyond_network(
        shift / prepared.scale, table["network_alone"] / prepared.scale, regressed
    )
    others = table["probability_affected"][~table["is_target"]]
    if len(others) and (others < LIKELY).all():
        notes.append(
            "In most graphs nothing lies downstream of this treatment. That may only mean that the "
            "study does not show its target's edges: `design` plans experiments that would."
        )
    inactive = question.inactive * prepared.scale + prepared.centre
    summary = {
        "inactive_levels": {n: x for n, x in zip(names, inactive, strict=True) if not np.isnan(x)},
        "unconverged_fits": failures,
        "notes": notes,
    }
    return Result(summary, {"prediction": pd.DataFrame(table)})


def _targets(question: Question) -> np.ndarray:
    study, doses = question.problem.study, question.treatments[0].doses
    aimed = [i.target for r in np.flatnonzero(doses) for i in study.reagents[r].interventions]
    aimed += [study.variables[study.index(p.target)] for p in question.options.interventions]
    return np.isin(study.variables, aimed)


def _notes(question: Question, unknown: np.ndarray) -> Iterator[str]:
    study, options = question.problem.study, question.options
    names, (doses, level, _) = np.array(study.variables, object), question.treatments[0]
    if options.transform != "none":
        yield f"Shifts and levels in this result are of the values after {options.transform}."
    if unknown.any():
        unseen = study.targets("perfect", "abundance", "mechanism").all(0) & np.isnan(level)
        reason = (
            f"{listed(names[unseen])} was never seen undisturbed. Add a control"
            if unseen.any() and options.model == "paper"
            else "a feedback loop upstream would not settle. Try a milder treatment or --acyclic"
        )
        other = ", or use the full model" * (options.model == "paper")
        yield f"The model cannot say what happens to {listed(names[unknown])}: {reason}{other}."
    least, greatest = study.ranges
    if (outside := (level < least.min(0)) | (level > greatest.max(0))).any():
        yield (
            f"No cell had such a level of {listed(names[outside])}, so the prediction extends "
            "straight lines beyond the data."
        )
    for r in np.flatnonzero(doses > np.fmax.reduce(study.doses)):
        name, highest = quoted(study.reagents[r].name), np.nanmax(study.doses[:, r])
        yield f"{name} was given at {highest:g} at most, so what {doses[r]:g} does is a guess."
