"""Restarts on the full data give the best graph, and searches of subsamples the probabilities."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from equiloop.analyses.search.options import SearchOptions
from equiloop.basics.names import counted, listed
from equiloop.data.edges import edge_list, labelled
from equiloop.data.pieces import Piece, edge_probabilities
from equiloop.data.study import Study
from equiloop.models.judgement import Judgement
from equiloop.result import Result
from equiloop.structure.ensemble import Ensemble
from equiloop.structure.loops import frequent_loops
from equiloop.structure.posing import pose
from equiloop.structure.problem import Found, Problem, Unit, convergence_notes
from equiloop.views.network import expected_false
from equiloop.views.view import THRESHOLD

AGREEMENT = 0.9
"""An edge has a sign if this share of its weight agrees on it. Its interval holds as much."""
MOST_SHIFTS = 100_000
"""Of more, only those that stand out from their errors are listed."""


def split(study: Study, options: SearchOptions) -> tuple[Problem, list[Unit]]:
    problem = pose(study, options)
    return problem, problem.units(options.restarts, options.subsamples, options.subsample_restarts)


def run(problem: Problem, unit: Unit) -> Piece:
    return problem.search(unit).pack()


def combine(problem: Problem, pieces: Sequence[Piece]) -> Result:
    study, every = problem.study, [Found.unpack(piece) for piece in pieces]
    searches, failures = problem.contenders(every), sum(found.failures for found in every)
    best, notes = problem.best_graph(searches), convergence_notes(failures)
    if lost := len(every) - len(searches):
        notes.append(f"{lost} of the {len(every)} searches found no good graph, and do not count.")
    if estimate := edge_probabilities([{"edges": found.edges} for found in searches]):
        subsampled = [found for found in searches if len(found.edges)]
        ensemble = Ensemble.mean(
            [f.subsampled for f in subsampled], [len(f.edges) for f in subsampled]
        )
        probability, error, _ = estimate
    else:
        ensemble = problem.pooled(searches)
        probability, error = ensemble.expected(), np.full(ensemble.shape, np.nan)
        notes.append("With no subsamples, the probabilities are shares of the evidence: too sure.")
    probability = np.minimum(probability, 1)
    reach = np.maximum(problem.reach(searches, ensemble), probability)

    loops, all_loops = frequent_loops(ensemble)
    named = [([study.variables[v] for v in loop], share) for loop, share in loops]
    if not all_loops:
        notes.append("There are too many loops to list; these are the shortest.")
    edges = _edge_table(study, ensemble, best, probability, error, reach)
    account = problem.account(searches, best, edges)
    unstable = [[study.variables[j] for j in loop] for loop in best.unstable]
    summary = {
        "neg_log_evidence": best.score,
        "best_graph": edge_list(study, best.graph),
        "loops": [{"variables": loop, "share": share} for loop, share in named],
        "expected_false_edges": expected_false(probability[probability >= THRESHOLD]),
        **_shares(account.tables["shifts"]),
        "unconverged_fits": failures,
        "unstable": unstable,
        "notes": notes + _doubts(unstable, best) + account.notes,
    }
    rows = [(" → ".join([*loop, loop[0]]), len(loop), share) for loop, share in named]
    for matrix in (probability, error, reach):
        matrix[problem.silent] = np.nan
    tables = {
        "edge_probabilities": labelled(study, probability),
        "edge_standard_errors": labelled(study, error),
        "edges": edges,
        "path_probabilities": labelled(study, reach),
        "parameters": best.parameters,
        "loops": pd.DataFrame(rows, columns=["loop", "length", "share"]),
    }
    tables |= account.tables | {"shifts": _notable(account.tables["shifts"])}
    return Result(summary | account.summary, tables)


def _notable(shifts: pd.DataFrame) -> pd.DataFrame:
    if len(shifts) <= MOST_SHIFTS:
        return shifts
    clarity = np.maximum(shifts.observed.abs(), 3 * shifts.fitted.abs()) / shifts.standard_error
    return shifts.loc[clarity[clarity > 3].nlargest(MOST_SHIFTS).index.sort_values()].reset_index(
        drop=True
    )


def _shares(shifts: pd.DataFrame) -> dict[str, float]:
    """Of the observed shifts' squares: what the network leaves, and what chance alone would."""
    condition, names = pd.factorize(shifts.condition.to_numpy())
    if len(names) < 2:
        return {}
    columns = shifts.observed, shifts.unexplained, shifts.standard_error
    squares = np.square([column.to_numpy() for column in columns])
    # The noise of a few conditions with hardly any cells would else be all.
    known, squares = np.bincount(condition, np.isfinite(squares[2])), np.nan_to_num(squares)
    noisiness = np.bincount(condition, squares[2]) / np.maximum(known, 1) + 1e-300
    sums = squares @ np.minimum(np.median(noisiness[condition]) / noisiness, 1)[condition]
    _, left, noise = (sums / max(sums[0], 1e-300)).tolist()
    return {"unexplained_share": left, "noise_share": min(noise, 1.0)}


def _doubts(unstable: list[list[str]], best: Judgement) -> list[str]:
    notes = [
        f"The fitted feedback among {listed(members)} is unstable: such a system could hardly "
        "have reached equilibrium, so do not rely on its slopes."
        for members in unstable
    ]
    if loose := int(np.sum(~best.parameters.pinned_down.to_numpy(bool))):
        notes.append(f"The data do not pin down {counted(loose, 'slope')}; see parameters.csv.")
    return notes


def _edge_table(
    study: Study,
    ensemble: Ensemble,
    best: Judgement,
    probability: np.ndarray,
    error: np.ndarray,
    reach: np.ndarray,
) -> pd.DataFrame:
    """An effect and its interval are of the same graphs as the probability."""
    edges = np.nonzero((probability > 0) | best.graph)
    levels = (1 - AGREEMENT) / 2, 0.5, (1 + AGREEMENT) / 2
    lower, size, upper = (matrix[edges] for matrix in ensemble.slope_quantiles(levels))
    up, down = (ensemble.expected(ensemble.slopes * sign > 0)[edges] for sign in (1, -1))
    agreed = np.where(size > 0, up, down) >= AGREEMENT * ensemble.expected()[edges]
    names = np.array(study.variables, object)
    table = {
        "cause": names[edges[0]],
        "effect": names[edges[1]],
        "probability": probability[edges],
        "standard_error": error[edges],
        "effect_size": size,
        "sign": np.sign(np.nan_to_num(size)).astype(int) * agreed,
        "in_best_graph": best.graph[edges],
        "path_probability": reach[edges],
        "effect_lower": lower,
        "effect_upper": upper,
    }
    order = np.argsort(-probability[edges], kind="stable")
    return pd.DataFrame({name: column[order] for name, column in table.items()})
