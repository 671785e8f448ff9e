"""Each unit searches all cells together, and then fits what it found to each group."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

from equiloop.analyses.contrast.options import ContrastOptions
from equiloop.basics.errors import InputError, located
from equiloop.basics.names import counted, listed, natural, quoted
from equiloop.data.groups import column, only
from equiloop.data.pieces import Piece
from equiloop.data.prepare import SMALL_CONDITION
from equiloop.data.study import Study, coded
from equiloop.result import Result
from equiloop.structure.full import FullProblem
from equiloop.structure.groups import Groups
from equiloop.structure.posing import pose, problem_for
from equiloop.structure.problem import Found, Unit
from equiloop.views.network import expected_false
from equiloop.views.view import THRESHOLD

MOST_GROUPS = 40
LEAST_LISTED = 0.01
"""Of the probability that an edge is there at all."""
LEVEL = 0.9


@dataclass(frozen=True, eq=False)
class Contrast:
    groups: Groups
    notes: list[str]


def split(study: Study, options: ContrastOptions) -> tuple[Contrast, list[Unit]]:
    with located("--by"):
        by, (codes, texts) = quoted(options.by), coded(column(study, options.by))
    cells = dict(zip(texts, np.bincount(codes).tolist(), strict=True))
    kept = [text for text in texts if text and cells[text] >= SMALL_CONDITION]
    if len(kept) < 2:
        raise InputError(
            f"A contrast takes two groups of {SMALL_CONDITION} rows or more, and {by} has "
            f"{f'only {listed(kept)}' if kept else 'none'}. Choose another column with --by."
        )
    if len(kept) > MOST_GROUPS:
        raise InputError(
            f"{by} has {len(kept):,} groups, and the limit is {MOST_GROUPS}. Choose some with "
            "--where, or merge them."
        )
    notes = []
    if small := sorted({*texts} - {*kept, ""}, key=natural):
        notes.append(f"Left out, with fewer than {SMALL_CONDITION} rows each: {listed(small)}.")
    if "" in cells:
        notes.append(f"Left out, with nothing under {by}: {counted(cells[''], 'row')}.")
    if notes:
        study = only(study, np.isin(texts, kept)[codes])
    if problem_for(study, options) is not FullProblem:
        raise InputError(
            "The groups of a screen cannot be compared edge by edge. Run each alone, with "
            f"--where {options.by}=VALUE."
        )
    problem = pose(study, options)
    units = problem.units(options.restarts, options.subsamples, options.subsample_restarts)
    return Contrast(Groups.of(problem, study, options.by), notes), units


def run(contrast: Contrast, unit: Unit) -> Piece:
    found = contrast.groups.problem.search(unit._replace(subsamples=range(0)))
    return found.pack() | contrast.groups.compared(found, unit)


def combine(contrast: Contrast, pieces: Sequence[Piece]) -> Result:
    groups, every = contrast.groups, {Found.unpack(piece): piece for piece in pieces}
    belief = groups.believed([every[found] for found in groups.problem.contenders(list(every))])
    at = np.nonzero(belief.present >= LEAST_LISTED)
    order = np.lexsort((-belief.present[at], -belief.differs[at]))
    at, names = (at[0][order], at[1][order]), np.array(groups.problem.study.variables, object)
    edges = pd.DataFrame({"cause": names[at[0]], "effect": names[at[1]]})
    size, spread = (x[at] for x in belief.sizes())
    table = edges.assign(probability=belief.differs[at], edge_probability=belief.present[at])
    table[[f"size_{name}" for name in groups.cells]] = size
    reach = ndtri((1 + LEVEL) / 2) * spread
    sizes = edges.merge(pd.DataFrame({"group": list(groups.cells)}), how="cross").assign(
        size=size.ravel(), lower=(size - reach).ravel(), upper=(size + reach).ravel()
    )
    summary = {
        "groups": groups.cells,
        "expected_false_differences": expected_false(table.probability[lambda p: p >= THRESHOLD]),
        "usual_difference": float(belief.usual),
        "notes": contrast.notes + list(_doubts(table)),
    }
    return Result(summary, {"contrast": table, "group_sizes": sizes})


def _doubts(table: pd.DataFrame) -> Iterator[str]:
    pairs = table.merge(table, left_on=["cause", "effect"], right_on=["effect", "cause"])
    either = pairs.probability_x + pairs.probability_y >= THRESHOLD
    neither = pairs[["probability_x", "probability_y"]].max(axis=1) < THRESHOLD
    unsure = pairs[either & neither & (pairs.cause_x < pairs.effect_x)]
    if len(unsure):
        yield (
            "These links probably differ, but the data do not tell their direction: "
            f"{listed(unsure.cause_x + ' – ' + unsure.effect_x)}."
        )
