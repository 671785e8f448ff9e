"""Cells without a design count as untreated, unless a column of text says otherwise."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from equiloop.basics.names import fold, listed, quoted, tidy
from equiloop.data.groups import sample, shifted
from equiloop.reading.columns import Selection
from equiloop.reading.design import is_control
from equiloop.reading.guides import Reader
from equiloop.reading.intake import Intake, parsing
from equiloop.reading.table import Table

_TREATMENT = re.compile(
    r"(conditions?|treatment|perturbation|intervention|stimulation|drug|inhibitor|knockout"
    r"|guide|sgrna|target|experiment)([ _.]?(name|id|ids|gene|label))?"
)
_UNTREATED = re.compile(
    r"[ck]ontr[oô]l+[aeo]?|t[ée]moin|vehikel|v[ée]h[ií]cul[eo]|unbehandelt|non trait[ée]e?"
    r"|sin tratar|对照组?|対照|대조군|контроль"
    r"|(un|non[- ]?)stim[a-zé]*|sin est[ií]mulo|no[-_ ]?(drug|stim[a-z]*|treatment)"
    r"|mock|sham|placebo|pbs|0([.,]0+)? ?([pnμum]m|[pnμum]g/ml)"
)
"""A control, in other words and languages."""
_NAMES = 1000
"""So many of a column's texts show what they name."""
_COLUMNS = 500
"""Of a file whose genes are yet to be chosen, so many are compared."""


def doubts(tables: Sequence[Table], selection: Selection, intake: Intake) -> Iterator[str]:
    """A message for each column that seems to name conditions. `tables` hold one condition."""
    options, where = intake.options, tables[0].where
    if any(table.about_cells.condition_index is not None for table in tables):
        return
    named = options.exclude + options.batch_column + options.group_column + options.variables
    explained = set(map(fold, named))
    about = tables[0].about_cells
    batches = {p.table.columns[p.position] for p in selection.annotations[0].labels.values()}
    for name in dict.fromkeys(about.columns):
        with parsing(where):
            parts = [None if fold(name) in explained else _groups(t, name) for t in tables]
            if any(part is None for part in parts):
                continue
            codes, levels = pd.factorize(pd.concat(parts))
            if not 1 < len(levels) < (codes >= 0).sum():
                continue
            names = list(map(tidy, levels[:_NAMES]))
            if _TREATMENT.fullmatch(fold(name)) or _name_treatments(names, selection, intake):
                reason = f"it holds {listed(names, 3)}"
            elif name not in batches and _few_differ(tables, selection, codes):
                reason = f"the cells of {listed(names, 3)} differ"
            else:
                continue
        yield (
            f"{where}: column {quoted(name)} seems to name conditions, as {reason}. Give it with "
            "--condition-column, and add a design or --intervention-type. Give kinds of cell with "
            "--group-column, and batches with --batch-column. To pool all cells as untreated, "
            "leave it out with --exclude."
        )


def _groups(table: Table, name: str) -> pd.Series | None:
    about = table.about_cells
    return about.groups(about.columns.index(name)) if name in about.columns else None


def _name_treatments(names: list[str], selection: Selection, intake: Intake) -> bool:
    """Whether one names a control, or most name variables."""
    read = map(Reader(selection, intake.options.control).read, names)
    targets = sum(any(map(selection.has, named.genes)) for named in read if named)
    controls = (is_control(n, intake.options) or _UNTREATED.fullmatch(fold(n)) for n in names)
    return 2 * targets > len(names) or any(controls)


def _few_differ(tables: Sequence[Table], selection: Selection, codes: np.ndarray) -> bool:
    """Whether the groups differ as under treatments. Kinds of cell differ in most variables."""
    rows = np.flatnonzero(codes >= 0)
    rows = rows[sample(len(rows), len(selection.variables[:_COLUMNS]))]
    starts = np.cumsum([0, *(table.length for table in tables)])
    shares = np.split(rows, np.searchsorted(rows, starts[1:-1]))
    parts = zip(tables, selection.positions, shares, starts, strict=False)
    values = [table.values(columns[:_COLUMNS], own - start) for table, columns, own, start in parts]
    return bool(0 < shifted(np.vstack(values), 0 * rows, [codes[rows]]).mean() <= 0.5)
