"""Finding the table on a sheet or in a text file, among titles, units and totals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from equiloop.basics.errors import InputError
from equiloop.basics.names import fold, quoted, repeated, tidy
from equiloop.reading.columns import admit_header
from equiloop.reading.intake import Intake, NoTable
from equiloop.reading.numbers import is_missing, looks_numeric
from equiloop.reading.table import FrameTable, Rows
from equiloop.reading.transposed import refuse_cells_as_columns

TOP = 100
"""The header is looked for in this many rows."""

_PLAIN = re.compile(r"-?[0-9.]*[0-9]")
"""Most cells, which need no tidying."""
_WHOLE = re.compile(r"[0-9]+([.,]0+)?")
_SUMMARY = re.compile(r"((grand |sub)?totals?|sum|mean|average|median|sd|stdev|std):?")


@dataclass(frozen=True)
class Header:
    names: list[str]
    body: int
    """The first row below the header, from 0."""
    numeric: list[int]


def find_header(top: Sequence[Sequence[object]], where: str, intake: Intake) -> Header:
    """The row of names above the numbers, in the first rows of a table of cells."""
    rows, numbers = [], []
    for row in top:
        plain = [isinstance(cell, str) and _PLAIN.fullmatch(cell) for cell in row]
        cells = [match[0] if match else tidy(cell) for cell, match in zip(row, plain, strict=True)]
        rows.append(cells)
        numbers.append([j for j, match in enumerate(plain) if match or looks_numeric(cells[j])])
    if not any(map(any, rows)):
        raise NoTable("it is empty.")
    if [fold(cell) for cell in rows[0] if cell] == ["condition", "target", "type"]:
        raise NoTable("this is a design, not data. Give it with --design.")
    numeric = max(reversed(numbers), key=len)
    if not numeric:
        raise NoTable("it has no rows of numbers. Data need one row a cell, one column a variable.")

    def over_numbers(i: int) -> list[str]:
        return [rows[i][j] if j < len(rows[i]) else "" for j in numeric]

    def names_conditions(i: int) -> bool:
        return fold(intake.options.condition_column) in map(fold, rows[i])

    def holds_names(i: int) -> bool:
        cells = over_numbers(i)
        words = sum(not is_missing(cell) and not looks_numeric(cell) for cell in cells)
        if names_conditions(i) and all(cells[1:]) and len(cells) > 1:
            return True
        return 2 * words >= len(cells) and words > sum(map(looks_numeric, cells))

    first = next(
        (i for i, found in enumerate(numbers) if found == numeric and not holds_names(i)), 0
    )
    candidates = [i for i in range(first) if holds_names(i)]
    if not candidates:
        mostly_text = 2 * len(numeric) < sum(map(bool, rows[first]))
        raise (NoTable if mostly_text else InputError)(
            f"no row names the columns above the numbers in row {first + 1}. Add a header, with "
            "names that are not plain numbers, and one name for each field."
        )
    block = [i for i in candidates if set(range(i, candidates[-1])) <= set(candidates)]
    if intake.options.transpose:  # the rows below may hold each cell's condition and batch
        return Header(rows[block[0]], block[0] + 1, numeric)
    header = block[0] if len(block) == 1 else None
    for test in (names_conditions, lambda i: _all_different(over_numbers(i))):
        if header is None and len(passed := list(filter(test, block))) == 1:
            header = passed[0]
    if header is None:
        raise InputError(
            f"rows {block[0] + 1} to {block[-1] + 1} could each be the header. Keep one row of "
            "names above the numbers, without units or group names."
        )
    names = rows[header]
    refuse_cells_as_columns(names, [row[0] for row in rows[block[-1] + 1 :] if row])
    if 2 * sum(bool(_WHOLE.fullmatch(cell)) for cell in over_numbers(first)) < len(numeric):
        admit_header([names[j] for j in numeric if j < len(names)], intake)
    if block[-1] > header or any(map(any, rows[:header])):
        intake.notes.append(
            f"{where}: the names are those of row {header + 1}, "
            f"and the cells start below row {block[-1] + 1}."
        )
    return Header(names, block[-1] + 1, numeric)


def _all_different(cells: list[str]) -> bool:
    """Units and group names repeat, leave gaps, or stand in brackets."""
    return all(cells[1:]) and not repeated(cells) and not cells[-1].startswith(("(", "["))


class SheetTable(FrameTable):
    """The rows below a header, less the empty ones and a summary at the end."""

    def __init__(
        self, name: str, where: str, header: Header, body: pd.DataFrame, intake: Intake
    ) -> None:
        body.index = pd.RangeIndex(header.body + 1, header.body + 1 + len(body))
        body = _without_empty_rows(body)
        while len(body) > 1 and (label := _summary_label(body)):
            intake.notes.append(f"{where}: row {body.index[-1]}, {quoted(label)}, is left out.")
            body = body.iloc[:-1]
        body.columns = _aligned(header.names, body)
        super().__init__(name, where, body, intake)

    def values(self, columns: list[int], rows: Rows) -> np.ndarray:
        values = super().values(columns, rows)
        if self.condition_index is None and len(values) > 3 and len(columns) > 1:
            with np.errstate(all="ignore"):
                total = values[:-1].sum(axis=0)
            if is_total(values[-1], total).all():
                raise InputError(
                    f"row {self.frame.index[-1]} is the total of the rows above it. Remove it."
                )
        return values


def is_total(row: np.ndarray, total: np.ndarray) -> np.ndarray:
    return np.isfinite(row) & (row != 0) & np.isclose(row, total, 1e-4, 0)


def is_summary(cell: object) -> bool:
    return isinstance(cell, str) and bool(_SUMMARY.fullmatch(fold(cell)))


def _without_empty_rows(body: pd.DataFrame) -> pd.DataFrame:
    empty = body.index
    for _, column in body.items():
        cells = column.loc[empty]
        texts = cells if isinstance(cells.dtype, pd.ArrowDtype) else cells.astype(str)
        empty = empty[(texts.str.strip() == "").to_numpy(bool)]
        if empty.empty:
            return body
    return body.drop(empty)


def _summary_label(body: pd.DataFrame) -> str | None:
    """A word such as 'Total' in the last row, unless it is a label that other rows have too."""
    for position, cell in enumerate(body.iloc[-1]):
        if is_summary(cell) and (body.iloc[:, position] == cell).sum() == 1:
            return tidy(cell)
    return None


def _aligned(names: list[str], body: pd.DataFrame) -> list[str]:
    """One name a column. R writes none, not even an empty one, above its row names."""
    width = body.shape[1]
    if len(names) == width - 1 and any(map(tidy, body.iloc[:TOP, -1])):
        first = [tidy(cell) for cell in body.iloc[:TOP, 0]]
        counts = all(cell.isdecimal() for cell in first) and all(
            int(a) < int(b) for a, b in pairwise(first)
        )
        if counts or not (repeated(first) or any(map(looks_numeric, first))):
            return ["", *names]
    if any(names[width:]):
        raise InputError(
            f"the header has {len(names)} names, but the rows have {width} fields. Make them agree."
        )
    return (names + [""] * width)[:width]
