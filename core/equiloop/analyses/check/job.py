"""The findings, and the tables behind Figure 3 of Mooij and Heskes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import kolmogorov

from equiloop.analyses.check.faults import faults, finding
from equiloop.analyses.check.options import CheckOptions
from equiloop.basics.errors import InputError, located
from equiloop.basics.names import find
from equiloop.data.gaps import gaps
from equiloop.data.pieces import Piece
from equiloop.data.prepare import domain_problem, prepare, rescaled
from equiloop.data.study import Study
from equiloop.result import Result

_VALUES_A_UNIT = 2_000_000


@dataclass(frozen=True, eq=False)
class Shared:
    study: Study
    options: CheckOptions
    reference: int | None
    """The condition that the others are compared with. With None, each is with all other cells."""


def memory(study: Study, options: CheckOptions) -> int:
    """The cells, as measured and as prepared. A check forms no covariances."""
    return 2 * sum(condition.cells.nbytes for condition in study.conditions)


def split(study: Study, options: CheckOptions) -> tuple[Shared, list[range]]:
    """A unit is a run of variables."""
    total = sum(len(c.cells) for c in study.conditions)
    if not total or not study.variables:
        raise InputError("There are no data to check. Give files with one row a cell.")
    if options.baseline is None:
        controls = (i for i, c in enumerate(study.conditions) if not c.interventions)
        reference = next(controls, None)
    else:
        with located("--baseline"):
            reference = find(options.baseline, [c.name for c in study.conditions], "a condition")
    columns, step = range(len(study.variables)), max(_VALUES_A_UNIT // total, 1)
    return Shared(study, options, reference), [columns[j : j + step] for j in columns[::step]]


def run(shared: Shared, unit: range) -> Piece:
    """Kolmogorov–Smirnov distances, which no transform changes: conditions by variables."""
    conditions = shared.study.conditions
    distances = np.full((len(conditions), len(unit)), np.nan)
    for column, j in enumerate(unit):
        samples = [
            np.sort(c.cells[:, j] if c.missing is None else c.cells[~c.missing[:, j], j])
            for c in conditions
        ]
        pooled = shared.reference is None
        base = np.sort(np.concatenate(samples)) if pooled else samples[shared.reference or 0]
        for row, sample in enumerate(samples):
            others = len(base) - pooled * len(sample)
            if len(sample) and others:
                # The pool includes the sample, which shrinks their distance by a known factor.
                distances[row, column] = min(_distance(sample, base) * len(base) / others, 1)
    return {"distances": distances}


def _distance(sample: np.ndarray, base: np.ndarray) -> float:
    """The widest gap between two sorted samples' distribution functions."""
    return max(
        np.abs(
            np.searchsorted(sample, sample, side) / len(sample)
            - np.searchsorted(base, sample, side) / len(base)
        ).max()
        for side in ("left", "right")
    )


def _neg_log_p(shared: Shared, distances: np.ndarray) -> np.ndarray:
    """From Kolmogorov's limiting distribution, whose tail is 2 exp(−2 z²)."""
    sizes = np.array([[len(c.cells)] for c in shared.study.conditions], float) - gaps(shared.study)
    others = sizes.sum(0) - sizes if shared.reference is None else sizes[shared.reference]
    z = distances * np.sqrt(sizes * others / np.maximum(sizes + others, 1))
    return np.where(z > 3, 2 * z**2 - np.log(2), np.abs(np.log(kolmogorov(np.minimum(z, 3)))))


def _heat_map(study: Study, options: CheckOptions) -> pd.DataFrame:
    share = min(options.heat_map_cells / sum(len(c.cells) for c in study.conditions), 1)
    parts, names = [], []
    for c in rescaled(study, options).study.conditions:
        shown = int(np.ceil(share * len(c.cells)))
        c = c.take(np.linspace(0, len(c.cells) - 1, shown).round().astype(int))
        parts.append(c.cells if c.missing is None else np.where(c.missing, np.nan, c.cells))
        names += [c.name] * shown
    index = pd.Index(names, name="condition")
    return pd.DataFrame(np.vstack(parts), index, list(study.variables))


def combine(shared: Shared, pieces: Sequence[Piece]) -> Result:
    study, options = shared.study, shared.options
    found, notes = faults(study), []
    try:
        prepare(study, options)
    except InputError as error:
        found.insert(0, finding("refusal", f"An analysis would refuse these data. {error}"))
    if domain_problem(study, options):
        options = CheckOptions(standardize=False, heat_map_cells=options.heat_map_cells)
        notes.append("The heat map shows the values as they were measured.")

    names = [c.name for c in study.conditions]
    distances = np.hstack([piece["distances"] for piece in pieces])
    index, columns = pd.Index(names, name="condition"), list(study.variables)
    conditions = [
        (c.name, len(c.cells), "; ".join(map(str, c.interventions))) for c in study.conditions
    ]
    listing = [
        (f["kind"], f["message"], "; ".join(f["variables"]), "; ".join(f["conditions"]))
        for f in found
    ]
    return Result(
        {
            "data_check": found,
            "reference": None if shared.reference is None else names[shared.reference],
            "cells": sum(len(c.cells) for c in study.conditions),
            "notes": notes,
        },
        {
            "findings": pd.DataFrame(
                listing, columns=["kind", "message", "variables", "conditions"]
            ),
            "conditions": pd.DataFrame(conditions, columns=["condition", "cells", "interventions"]),
            "ks_statistic": pd.DataFrame(distances, index, columns),
            "ks_neg_log_p": pd.DataFrame(_neg_log_p(shared, distances), index, columns),
            "cells": _heat_map(study, options),
        },
    )
