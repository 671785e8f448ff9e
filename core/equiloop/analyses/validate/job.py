"""Each fold is predicted from the rest. Shifts are in standard deviations within conditions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from equiloop.analyses.validate.folds import TYPICAL, Case, cases, folds
from equiloop.analyses.validate.options import ValidateOptions
from equiloop.basics.errors import InputError
from equiloop.basics.names import listed
from equiloop.data.gaps import gaps
from equiloop.data.pieces import Piece
from equiloop.data.prepare import standardized
from equiloop.data.study import Study
from equiloop.result import Result
from equiloop.structure.forecast import Rest, Systems, beyond_network, settle, summarize
from equiloop.structure.posing import pose, problem_for
from equiloop.structure.problem import Problem, Unit, convergence_notes

Fold = dict[int, Case]
"""By the conditions that it holds out."""
_WHAT_IT_TAKES = {
    "full": "a knockdown or knockout of a measured target, a reagent that is also given at another "
    "dose or with other reagents, or an inhibitor among others",
    "paper": "interventions of the type perfect or abundance alone, or else the full model",
}


@dataclass(frozen=True, eq=False)
class Trial:
    problem: Problem
    options: ValidateOptions
    folds: list[Fold]
    units: list[Unit]  # of one fold


def memory(study: Study, options: ValidateOptions) -> int:
    """Each system's two forecasts of every shift are held twice while they are combined."""
    kind, shifts = problem_for(study, options), len(study.conditions) * len(study.variables)
    forecasts = 2 * shifts * options.subsamples * kind.systems_each
    return kind.memory(study, options.subsamples) + 2 * np.float32().nbytes * forecasts


def split(study: Study, options: ValidateOptions) -> tuple[Trial, range]:
    if not (found := cases(study, options)):
        raise InputError(
            "No condition can be held out. That takes another condition to learn from, and "
            f"{_WHAT_IT_TAKES[options.model]}."
        )
    dealt = [{int(c): case for case in f for c in case.conditions} for f in folds(found, options)]
    problem = pose(study, options)
    units = problem.units(0, options.subsamples, options.subsample_restarts)
    return Trial(problem, options, dealt, units), range(len(dealt) * len(units))


@lru_cache(maxsize=1)  # a fold's units follow each other
def _rest(problem: Problem, held_out: tuple[int, ...]) -> Rest:
    return problem.rest(held_out)


def run(trial: Trial, unit: int) -> Piece:
    number, part = divmod(unit, len(trial.units))
    fold, study = trial.folds[number], trial.problem.study
    rest = _rest(trial.problem, tuple(fold))
    shifts, failures, regressed = [np.zeros((len(fold), 2, 0, len(study.variables)))], 0, False
    for believed in trial.problem.systems(trial.units[part], rest, study.doses[list(fold)]):
        shifts.append(np.array(list(_shifts(rest, fold, believed))))
        failures, regressed = failures + believed.failures, believed.regressed
    counts = {"failures": np.array(failures), "regressed": np.array(regressed)}
    return counts | {"shifts": np.concatenate(shifts, 2, dtype=np.float32)}


def _shifts(rest: Rest, fold: Fold, believed: Systems) -> Iterator[list[np.ndarray]]:
    """For each condition: what each system expects to be observed, and its network's part."""
    for (c, case), action in zip(fold.items(), believed.actions, strict=True):
        errors = believed.errors / np.sqrt(rest.weights[c])
        action = action.holding(case.measured, rest.means[c] - errors - believed.origins)
        network = settle(believed, action, rest) + believed.origins - rest.mean
        whole = network + action.unexplained + action.odd + errors
        yield [whole, network + np.nan if believed.regressed else network]


def combine(trial: Trial, pieces: Sequence[Piece]) -> Result:
    study, each = trial.problem.study, len(trial.units)
    unit = standardized(study).scale
    tables: dict[int, pd.DataFrame] = {}
    for k in range(len(trial.folds)):
        tables |= _fold(trial, k, pieces[k * each : (k + 1) * each], unit)
    table = pd.concat([tables[c] for c in sorted(tables)], ignore_index=True)
    known = table.dropna(subset=["observed", "predicted"])
    combined = known.dropna(subset="sum_of_singles")
    skipped = [
        c.name for k, c in enumerate(study.conditions) if c.interventions and k not in tables
    ]
    failures = sum(int(piece["failures"]) for piece in pieces)
    notes = convergence_notes(failures) + list(_notes(trial, skipped, table, known))
    regressed = any(piece["regressed"] for piece in pieces)
    notes += beyond_network(known.predicted.to_numpy(), known.network_alone.to_numpy(), regressed)
    summary = {
        "errors": _errors(known, "mean_of_others", "others_mean"),
        "errors_of_combinations": _errors(combined, "sum_of_singles", "sum_of_singles"),
        "coverage": _mean(known.observed.between(known.lower, known.upper)),
        "folds": len(trial.folds),
        "skipped": skipped,
        "unconverged_fits": failures,
        "notes": notes,
    }
    return Result(summary, {"validation": table})


def _fold(
    trial: Trial, number: int, pieces: Sequence[Piece], unit: np.ndarray
) -> dict[int, pd.DataFrame]:
    study, level, fold = trial.problem.study, trial.options.level, trial.folds[number]
    rest, targeted = (
        trial.problem.rest(tuple(fold)),
        study.targets("perfect", "abundance", "mechanism"),
    )
    measured = gaps(study) < [[len(c.cells)] for c in study.conditions]
    observed, tables = np.where(measured, rest.means - rest.mean, np.nan), {}
    others = (study.given.any(1) & rest.seen)[:, None] & ~targeted & measured
    others_mean = np.where(others, observed, 0).sum(0) / np.maximum(others.sum(0), 1)
    drawn = np.concatenate([piece["shifts"] for piece in pieces], 2)
    for (c, case), (whole, network) in zip(fold.items(), drawn, strict=True):
        predicted, lower, upper = summarize(whole.astype(float), level)
        columns = {
            "observed": observed[c],
            "predicted": predicted,
            "lower": lower,
            "upper": upper,
            "others_mean": others_mean,
            "sum_of_singles": _sum_of_singles(study, observed, c),
            "network_alone": summarize(network.astype(float), level)[0],
        }
        names = {"condition": study.conditions[c].name, "variable": study.variables}
        table = pd.DataFrame(names | {name: values / unit for name, values in columns.items()})
        table = table.assign(fold=number + 1, rests_on="; ".join(case.rests_on))
        tables[c] = table[~targeted[c] & measured[c]]
    return tables


def _sum_of_singles(study: Study, observed: np.ndarray, c: int) -> np.ndarray:
    """Of a combination whose reagents were each given alone, at the nearest dose. It takes them
    from any fold, which favours this baseline."""
    given, total = np.flatnonzero(study.given[c]), np.zeros(observed.shape[1])
    alone = study.given[:, given] & (study.given.sum(1, keepdims=True) == 1)
    if len(given) < 2 or not alone.any(0).all() or study.given.any(1).all():
        return total + np.nan  # with no control, a single's shift is not known
    for r, singles in zip(given, alone.T, strict=True):
        apart = np.nan_to_num(np.abs(np.log(study.doses[singles, r] / study.doses[c, r])))
        total += observed[singles][apart == apart.min()].mean(0)
    return total


def _errors(table: pd.DataFrame, baseline: str, column: str) -> dict[str, float | None]:
    guesses = {"model": table.predicted, "no_change": 0, baseline: table[column]}
    return {name: _mean((table.observed - guess) ** 2) for name, guess in guesses.items()}


def _notes(
    trial: Trial, skipped: list[str], table: pd.DataFrame, known: pd.DataFrame
) -> Iterator[str]:
    if trial.problem.silent.any():
        yield (
            "This screen's edges rest on the experiments alone, so it cannot tell what a gene "
            "does once all of its guides are held out. The model then predicts no change."
        )
    if skipped:
        yield (
            f"Not held out: {listed(skipped)}. The other conditions do not show how strongly these "
            "are treated."
        )
    if len(guessed := table.condition[table.rests_on.str.contains(TYPICAL)].unique()):
        yield (
            f"The inhibitors of {listed(guessed)} were given nowhere else, and are taken to be as "
            "strong as the study's other inhibitors."
        )
    if len(known) < len(table):
        yield (
            f"The model cannot say in {len(table) - len(known):,} of {len(table):,} cases, which "
            "are left out of all errors: a loop would not settle, or a variable was never seen "
            "undisturbed. Try --acyclic, or add a control."
        )
    if trial.problem.study.given.any(1).all():
        yield "With no control, shifts are from the mean of the other conditions."


def _mean(values: pd.Series) -> float | None:
    return float(values.mean()) if len(values) else None
