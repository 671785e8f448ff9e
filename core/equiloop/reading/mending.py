"""Designs to be corrected: a file's rows as they stand, and a study under another design."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from equiloop.basics.errors import InputError
from equiloop.basics.names import counted, fold, listed
from equiloop.data.study import Condition, Study
from equiloop.reading import design as designs
from equiloop.reading.columns import Selection
from equiloop.reading.design import COLUMNS, NOTHING, OPTIONAL
from equiloop.reading.files import stem
from equiloop.reading.intake import intake_for
from equiloop.reading.options import DEFAULT_LIMITS, DEFAULT_OPTIONS, Limits
from equiloop.reading.records import Source, open_sheets


def written_rows(
    design: Source, conditions: Sequence[str], limits: Limits = DEFAULT_LIMITS
) -> list[dict[str, str]]:
    """A design file's rows, right or wrong. Conditions are spelt as in `conditions`, if there."""
    sheets = open_sheets(design, "design", limits)
    spelt = {fold(name): name for name in conditions} | {name: name for name in conditions}
    rows = []
    for where, cells in sheets.records([COLUMNS[:2]], COLUMNS[2:] + OPTIONAL):
        row = dict(zip(COLUMNS + OPTIONAL, cells, strict=True))
        if not (name := row["condition"]):
            raise InputError(f"{where}: the condition is empty. Name it in every row.")
        matches = (spelt[key] for key in (name, fold(name), fold(stem(name))) if key in spelt)
        kind = fold(row["type"])
        if kind in NOTHING or designs.is_control(kind, DEFAULT_OPTIONS):
            kind = ""
        # Beside a type, NA may be a variable's name.
        if kind in ("", "unknown") and fold(row["target"]) in NOTHING:
            row["target"] = ""
        rows.append(row | {"condition": next(matches, name), "type": kind})
    if not rows:
        raise InputError(f"{sheets.where} lists no conditions. Add one row for each.")
    return rows


def redesigned(study: Study, design: Source, limits: Limits = DEFAULT_LIMITS) -> Study:
    """The same cells under `design`. Without a batch column in it, the batches stay."""
    variables = list(study.variables)
    aliases = {fold(name): name for name in variables}
    selection = Selection(variables, [], aliases, {}, [], [], lambda name: "")
    with intake_for(DEFAULT_OPTIONS, limits) as intake:
        names = [condition.name for condition in study.conditions]
        matched = designs.match_conditions(designs.read_entries(design, intake), names, intake)
        done = designs.from_entries(matched, selection, intake)
    kept = [replace(c, interventions=done[c.name]) for c in study.conditions if c.name in done]
    if (batches := designs.batches(matched)) or _has_batch_column(design, limits):
        kept = _in_batches(kept, batches)
    notes = [f"From the original: {n.removeprefix('From the original: ')}" for n in study.notes]
    if left_out := [name for name in names if name not in done]:
        notes.append(
            f"{counted(len(left_out), 'condition')} left out of this copy: {listed(left_out, 100)}."
        )
    return replace(study, conditions=tuple(kept), notes=(*notes, *dict.fromkeys(intake.notes)))


def _has_batch_column(design: Source, limits: Limits) -> bool:
    """Without one, a batch that came from a column of the data would be lost."""
    sheets = open_sheets(design, "design", limits).rows
    return any({"condition", "batch"} <= set(map(fold, row)) for rows in sheets for row in rows)


def _in_batches(conditions: list[Condition], batches: dict[str, str]) -> list[Condition]:
    """A condition whose cells are in several batches keeps them: a design cannot say that."""
    labels = []
    for c in conditions:
        if len(stated := set(c.labels.get("batch", ()))) < 2:
            labels.append(np.array([batches.get(c.name, "")], dtype=object).repeat(len(c.cells)))
        elif c.name in batches:
            raise InputError(
                f"The cells of {listed([c.name])} are in the batches {listed(sorted(stated))}. "
                "Leave its batch empty in the design."
            )
        else:
            labels.append(c.labels["batch"])
    used = any(any(label) for label in labels)
    return [
        replace(
            c,
            labels={key: values for key, values in c.labels.items() if key != "batch"}
            | ({"batch": label} if used else {}),
        )
        for c, label in zip(conditions, labels, strict=True)
    ]
