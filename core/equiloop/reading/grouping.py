"""Columns that put the cells in groups, such as their type or line, whatever they are called."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import pandas as pd

from equiloop.basics.names import fold, tidy
from equiloop.reading import bookkeeping
from equiloop.reading.intake import parsing
from equiloop.reading.table import Table

MOST_GROUPS = 1000
"""A column with more texts names cells or guides."""


def groupings(tables: Sequence[Table], taken: Sequence[set[int]]) -> list[dict[str, int]]:
    """For each table, the column of each grouping, of those that are not `taken`.

    A grouping has several texts in all tables together, and two cells or more for each on average.
    """
    found: dict[str, dict[int, int]] = defaultdict(dict)
    texts: dict[str, set[str]] = defaultdict(set)
    for k, (table, others) in enumerate(zip(tables, taken, strict=True)):
        for position, key in enumerate(map(fold, table.columns)):
            if position in others or bookkeeping.ROW_NAMES.fullmatch(key):
                continue
            if len(texts[key]) <= MOST_GROUPS and (own := _texts(table, position)):
                found[key].setdefault(k, position)
                texts[key] |= own
    every: list[dict[str, int]] = [{} for _ in tables]
    for key, places in found.items():
        cells = sum(tables[k].length for k in places)
        if 1 < len(texts[key]) <= min(MOST_GROUPS, cells / 2):
            name = min(tables[k].columns[position] for k, position in places.items())
            for k, position in places.items():
                every[k][name] = position
    return every


def _texts(table: Table, position: int) -> set[str]:
    """The column's distinct texts, or enough to show that they are too many."""
    numbered = bookkeeping.numbers_groups(table.columns[position])
    with parsing(table.where):
        column = table.column(position) if numbered else table.groups(position)
    with suppress(TypeError, UnicodeError):  # lists and blobs name no groups
        for part in () if column is None else (column.iloc[: 2 * MOST_GROUPS], column):
            distinct = pd.unique(part)
            if len(distinct) > MOST_GROUPS or len(part) == table.length:
                own = distinct[: 2 * MOST_GROUPS]
                return {"" if pd.isna(value) else fold(tidy(value)) for value in own}
    return set()
