"""Features of the data that mislead a causal analysis. All take time linear in the data."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from equiloop.analyses.check.cells import extreme_cells, repeated_cells
from equiloop.basics.names import counted, listed, quoted
from equiloop.data.counts import is_counted
from equiloop.data.gaps import with_stand_ins
from equiloop.data.prepare import SMALL_CONDITION
from equiloop.data.study import Study

Finding = dict[str, Any]

_WINDOW = 16
_WINDOW_STARTS = (0, 64, 512)
"""Columns are compared where they agree in one of these windows of rows."""
_DISTINCT = 5
"""A window with fewer different values, such as a gene's zeros, could agree by chance."""
_NAMED_CELLS = 20
_MONTH = "jan|feb|m[aä]r|mrz|apr|ma[iy]|jun|jul|aug|sep|o[ck]t|nov|d[eé][cz]"
_DATE = re.compile(
    rf"\d\d?[-./ ]+({_MONTH})[a-zäé]*\.?([-./ ]\d+)?|({_MONTH})t?\.?[-/ ]\d\d"
    r"|\d{4}-\d\d-\d\d( 00:00:00)?|\d\d?[./]\d\d?[./](\d\d){1,2}|(3[6-9]|4\d)\d{3}",
    re.IGNORECASE,
)
"""As spreadsheets show a date, or as the number of days that they store."""


def faults(study: Study) -> list[Finding]:
    if not any(c.cells.size for c in study.conditions):
        return []
    study = with_stand_ins(study)
    checks = (
        _copies,
        _repeated_cells,
        _extreme_cells,
        _dates,
        _piles,
        _constants,
        _constant_in_conditions,
        _small_conditions,
        _design,
    )
    # Zeros and long tails are what counting gives.
    usual = [_extreme_cells, _piles, _constant_in_conditions] * is_counted(study)
    return [found for check in checks if check not in usual for found in check(study)]


def finding(
    kind: str, message: str, variables: Iterable[str] = (), conditions: Iterable[str] = ()
) -> Finding:
    return {
        "kind": kind,
        "message": message,
        "variables": list(variables),
        "conditions": list(conditions),
    }


def _copies(study: Study) -> Iterator[Finding]:
    """Columns that repeat, row for row, a column of another condition."""
    shared: dict[tuple[int, int], dict[tuple[int, int], int]] = defaultdict(dict)
    for start in _WINDOW_STARTS:
        seen: dict[bytes, tuple[int, int]] = {}
        for c, condition in enumerate(study.conditions):
            window = np.ascontiguousarray(condition.cells[start : start + _WINDOW].T)
            if window.shape[1] < _WINDOW:
                continue
            for j, values in enumerate(window.view(f"V{window[0].nbytes}")[:, 0].tolist()):
                b, i = seen.setdefault(values, (c, j))
                telling = (b, i) != (c, j) and len(set(window[j].tolist())) >= _DISTINCT
                if telling and (i, j) not in shared[b, c]:
                    original = study.conditions[b].cells[:, i]
                    if rows := _rows_copied(original, condition.cells[:, j], start):
                        shared[b, c][i, j] = rows
    for (b, c), pairs in sorted(item for item in shared.items() if item[1]):
        first, second = study.conditions[b].name, study.conditions[c].name
        left, right = ([study.variables[j] for j in side] for side in zip(*pairs, strict=True))
        fewest, rows = min(pairs.values()), max(pairs.values())
        yield finding(
            "copied_column",
            f"The values of {listed(left)} in {quoted(first)} are repeated "
            f"{'' if left == right else f'as {listed(right)} '}in {quoted(second)}, row for row "
            f"({'up to ' * (fewest < rows)}{rows:,} rows). They look copied: check the files "
            "before trusting edges of these variables.",
            dict.fromkeys(left + right),
            dict.fromkeys([first, second]),
        ) | {"rows": rows}


def _rows_copied(first: np.ndarray, second: np.ndarray, start: int) -> int:
    """How many rows agree, if the rows after the window confirm it; otherwise 0."""
    overlap = min(len(first), len(second))
    same = first[:overlap] == second[:overlap]
    return int(same.sum()) if same[start : start + 2 * _WINDOW].all() else 0


def _repeated_cells(study: Study) -> Iterator[Finding]:
    if (counts := repeated_cells(study)).any():
        conditions = _conditions(study, counts > 0)
        yield finding(
            "duplicated_rows",
            f"{counted(int(counts.sum()), 'cell')} of {listed(conditions, 4)} repeat an earlier "
            "cell in every variable, far more than by chance. A file or a block of rows may be "
            "there twice, which makes edges look surer than they are. Remove the copies.",
            conditions=conditions,
        ) | {"rows": int(counts.sum())}


def _extreme_cells(study: Study) -> Iterator[Finding]:
    variables, cells = extreme_cells(study)
    if cells:
        rows: dict[str, list[int]] = defaultdict(list)
        for c, row in cells[:_NAMED_CELLS]:
            rows[study.conditions[c].name].append(row + 1)
        places = "; ".join(f"{', '.join(map(str, own))} of {quoted(c)}" for c, own in rows.items())
        names = _variables(study, variables)
        yield finding(
            "extreme_cells",
            f"Far from all other cells in {listed(names, 5)}: {counted(len(cells), 'cell')}, "
            f"{'among them ' * (len(cells) > _NAMED_CELLS)}number {places}. They may be debris, "
            "clumps or a stand-in for missing values, and a few such cells can make edges. Look "
            "at them, and remove or empty what was not measured.",
            names,
            dict.fromkeys(study.conditions[c].name for c, _ in cells),
        ) | {"cells": dict(rows), "rows": len(cells)}


def _dates(study: Study) -> Iterator[Finding]:
    if names := [name for name in study.variables if _DATE.fullmatch(name)]:
        yield finding(
            "date_as_name",
            f"Named like dates: {listed(names)}. A spreadsheet makes dates of genes such as MARCH1 "
            "and SEPT2, and may have given two genes the same. Restore the names with --rename.",
            names,
        )


def _piles(study: Study) -> Iterator[Finding]:
    """Many cells at exactly a variable's lowest or highest value, in conditions where it varies."""
    least, greatest = study.ranges
    sizes = np.array([[len(c.cells)] for c in study.conditions])
    sides = [
        ("detection_limit", "lowest", "a detection limit", least, least.min(axis=0)),
        ("saturation", "highest", "saturation", greatest, greatest.max(axis=0)),
    ]
    for kind, side, cause, extremes, limit in sides:
        counts = np.zeros(least.shape, dtype=int)
        for c, j in np.argwhere((extremes == limit) & (least < greatest)):
            counts[c, j] = np.count_nonzero(study.conditions[c].cells[:, j] == limit[j])
        heavy = (counts >= 5) & (counts >= 0.01 * sizes)
        piled = heavy.any(axis=0) & (counts.sum(axis=0) >= 10)
        for value in np.unique(limit[piled]):
            columns = np.flatnonzero(piled & (limit == value))
            shares = counts[:, columns] / np.maximum(sizes, 1)
            c, j = np.unravel_index(shares.argmax(), shares.shape)
            names = [study.variables[column] for column in columns]
            yield finding(
                kind,
                f"{counts[:, columns].sum():,} values of {listed(names)} are piled at {value:g}, "
                f"their {side} value, which suggests {cause}: up to {shares[c, j]:.0%} of the "
                f"cells, for {quoted(names[j])} in {quoted(study.conditions[c].name)}. That can "
                "bend slopes and add edges. Only the full model allows for it, at a lowest value.",
                names,
                _conditions(study, heavy[:, columns].any(axis=1)),
            ) | {"value": float(value)}


def _constants(study: Study) -> Iterator[Finding]:
    least, greatest = study.ranges
    everywhere = least.min(axis=0) == greatest.max(axis=0)
    if names := _variables(study, everywhere):
        yield finding(
            "constant_column",
            f"Constant in all cells: {listed(names)}. Leave out such columns with --exclude.",
            names,
        )


def _constant_in_conditions(study: Study) -> Iterator[Finding]:
    least, greatest = study.ranges
    everywhere = least.min(axis=0) == greatest.max(axis=0)
    large = np.array([[len(c.cells) >= SMALL_CONDITION] for c in study.conditions])
    unexpected = (least == greatest) & large & ~everywhere & ~study.targets("perfect")
    if unexpected.any():
        names = _variables(study, unexpected.any(axis=0))
        conditions = _conditions(study, unexpected.any(axis=1))
        yield finding(
            "constant_in_condition",
            f"A variable is constant within a condition {counted(int(unexpected.sum()), 'time')}: "
            f"{listed(names, 4)}, in {listed(conditions, 4)}. There it counts as set from "
            "outside, like a knockout.",
            names,
            conditions,
        )


def _small_conditions(study: Study) -> Iterator[Finding]:
    if small := [c.name for c in study.conditions if len(c.cells) < SMALL_CONDITION]:
        yield finding(
            "small_condition",
            f"Fewer than {SMALL_CONDITION} cells in {counted(len(small), 'condition')}: "
            f"{listed(small, 4)}. These inform only about shifts of the mean.",
            conditions=small,
        )


def _design(study: Study) -> Iterator[Finding]:
    if len(study.conditions) > 1 and not any(c.interventions for c in study.conditions):
        yield finding(
            "no_interventions",
            f"The design makes all {len(study.conditions):,} conditions controls, so they are "
            "pooled as one. If cells were treated, fill in the targets and types.",
            conditions=(c.name for c in study.conditions),
        )


def _variables(study: Study, mask: np.ndarray) -> list[str]:
    return [study.variables[j] for j in np.flatnonzero(mask)]


def _conditions(study: Study, mask: np.ndarray) -> list[str]:
    return [study.conditions[c].name for c in np.flatnonzero(mask)]
