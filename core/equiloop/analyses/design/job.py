"""One unit finds the plan; combining replays it to say what each experiment settles."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from equiloop.analyses.design.options import DesignOptions
from equiloop.analyses.llc.job import left_out_note
from equiloop.basics.errors import InputError, located
from equiloop.basics.names import find, natural
from equiloop.confounding.identification import Design
from equiloop.confounding.method import Problem, usable
from equiloop.confounding.planning import Limits, plan
from equiloop.data.pieces import Piece
from equiloop.data.prepare import prepare
from equiloop.data.study import Study
from equiloop.result import Result

KINDS = ("pair", "effect", "covariance")


@dataclass(frozen=True, eq=False)
class Shared:
    variables: tuple[str, ...]
    design: Design
    limits: Limits
    notes: list[str]


def split(study: Study, options: DesignOptions) -> tuple[Shared, list[None]]:
    if study.variables and options.names:
        raise InputError("Give either data or the variables' names, not both.")
    variables = study.variables or tuple(sorted(options.names, key=natural))
    if len(variables) < 2:
        raise InputError("A plan needs data, or the names of two or more variables.")
    if len(set(variables)) < len(variables) or not all(map(str.strip, variables)):
        raise InputError("Each variable needs a name of its own: one is empty or given twice.")
    allowed = np.ones(len(variables), dtype=bool)
    with located("--untargetable"):
        allowed[[find(name, variables, "a variable") for name in options.untargetable]] = False
    if not allowed.any():
        raise InputError("Every variable is untargetable, so there is no experiment to plan.")
    study, left_out = usable(study)
    design = Design.empty(len(variables))
    if study.conditions:
        prepared = prepare(study, options).study
        design = Problem.of_study(prepared, faithfulness=options.faithfulness).design
    limits = Limits(allowed, options.max_targets or len(variables))
    return Shared(variables, design, limits, left_out_note(left_out)), [None]


def run(shared: Shared, unit: None) -> Piece:
    steps = plan(shared.design, shared.limits)
    targets = np.zeros((len(steps), len(shared.variables)), dtype=bool)
    for row, step in zip(targets, steps, strict=True):
        row[step] = True
    return {"targets": targets}


def combine(shared: Shared, pieces: Sequence[Piece]) -> Result:
    names, design = np.array(shared.variables, dtype=object), shared.design
    experiments = [names[targets].tolist() for targets in pieces[0]["targets"]]
    before = first = _open(design)
    settled_at, rows = np.zeros(first.shape, dtype=int), []
    for step, targets in enumerate(pieces[0]["targets"], start=1):
        design = design.followed_by(np.flatnonzero(targets))
        after = before & _open(design)
        settled_at[before & ~after] = step
        counts = [*(before & ~after).sum((1, 2)), *after.sum((1, 2))]
        rows.append([step, ", ".join(names[targets]) or "(control)", *counts])
        before = after
    kind, cause, effect = np.nonzero(settled_at)
    settles = {
        "step": settled_at[kind, cause, effect],
        "what": np.array(KINDS, dtype=object)[kind],
        "cause": names[cause],
        "effect": names[effect],
    }
    columns = [f"{state}_{kind}s" for state in ("new", "open") for kind in KINDS]
    summary = {
        "variables": list(shared.variables),
        "experiments": experiments,
        "open_before": _counts(first),
        "open_after": _counts(before),
        "notes": shared.notes + _notes(len(experiments), _counts(before)["effects"]),
    }
    tables = {
        "plan": pd.DataFrame(rows, columns=["step", "targets", *columns]),
        "settles": pd.DataFrame(settles).sort_values("step", kind="stable", ignore_index=True),
    }
    return Result(summary, tables)


def _open(design: Design) -> np.ndarray:
    """One matrix for each of `KINDS`."""
    effects = design.pairs & ~design.effects
    return np.array([effects & ~design.measured, effects, np.triu(~design.covariances, 1)])


def _counts(masks: np.ndarray) -> dict[str, int]:
    return {f"{kind}s": int(mask.sum()) for kind, mask in zip(KINDS, masks, strict=True)}


def _notes(steps: int, open_effects: int) -> list[str]:
    notes = [
        "Each experiment must cut its targets off from their parents, and their levels must vary "
        "between cells, independently of each other. A lone knockout will do if there is a control."
        if steps
        else "No further experiment is needed for the pair and covariance conditions."
    ]
    if open_effects:
        notes.append(
            f"{open_effects} direct effects stay unidentified, because an untargetable variable "
            "could carry them. Faithfulness may settle some of them once there are data."
        )
    return notes
