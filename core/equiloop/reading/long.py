"""Long tables, with one row a value: a column names the variable, and others the sample."""

import re
from itertools import islice

import numpy as np
import pandas as pd

from equiloop.basics.errors import InputError
from equiloop.basics.names import counted, find, fold, listed, quoted
from equiloop.reading import bookkeeping
from equiloop.reading.annotations import as_label, is_depth, is_label
from equiloop.reading.table import ColumnTable, FrameTable

_VARIABLE = re.compile(
    r"(variable|(phospho)?protein|gene|marker|analyte|antibody|feature|readout|channel|node"
    r"|metabolite|parameter|name|key)([ _.]?(name|symbol))?"
)
_SETTING = re.compile(r"(dose|conc(entration)?|day|hours?|time ?point|rep|cell|row)([^a-z].*)?")
_STATISTIC = re.compile(r"(s[de]m?|std|stdev|err(or)?|cv|n|[pq]([-_. ]?val(ue)?)?|padj|fdr)")
_MOST_COLUMNS = 30
"""A table with more is long only if the options say so."""


def as_cells(table: ColumnTable) -> FrameTable | None:
    """The table with one row a sample, if it is a long one."""
    if (value := _value_column(table)) is None:
        return None
    others = {
        j: _codes(table.column(j))
        for j, name in enumerate(table.columns)
        if j != value and not bookkeeping.ROW_NAMES.fullmatch(fold(name))
    }
    if (variable := _variable_column(table, others)) is None:
        return None
    codes, names = others.pop(variable)
    if "" in names:
        row = table.column(variable).index[np.argmax(codes == names.index(""))]
        raise InputError(f"row {row} names no variable in {quoted(table.columns[variable])}.")
    sample = _samples(table, codes, {j: own for j, (own, _) in others.items()})
    first = np.unique(sample, return_index=True)[1]
    table.intake.hold(len(first) * len(names))
    values = np.full((len(first), len(names)), np.nan)
    values[sample, codes] = table.values([value], slice(None))[:, 0]
    frame = pd.DataFrame(values, columns=names)
    for j, (own, texts) in others.items():
        if (own == own[first][sample]).all():  # the rest describes variables or single values
            described = pd.Categorical.from_codes(own[first], texts)
            column = table.values([j], first)[:, 0] if _is_covariate(table, j) else described
            frame.insert(frame.shape[1], table.columns[j], column, allow_duplicates=True)
    table.intake.notes.append(
        f"{table.where} is read as a long table: {quoted(table.columns[variable])} names the "
        f"variables, and {quoted(table.columns[value])} holds their values."
    )
    return FrameTable(table.name, table.where, frame, table.intake)


def _codes(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's place among the column's texts. These are spelt as most of their rows are."""
    codes, distinct = pd.factorize(column, use_na_sentinel=False)
    texts = np.array(["" if pd.isna(value) else as_label(value) for value in distinct], object)
    merged = pd.factorize(np.array(list(map(fold, texts)), object))[0]
    usual = pd.Series(np.bincount(codes)).groupby(merged).idxmax().to_numpy()
    return merged[codes], list(texts[usual])


def _is_covariate(table: ColumnTable, j: int) -> bool:
    name = table.columns[j]
    return is_depth(name) or fold(name) in map(fold, table.intake.options.covariates)


def _places_sample(table: ColumnTable, j: int) -> bool:
    """Whether the column's name says that it tells samples apart."""
    options, key = table.intake.options, fold(table.columns[j])
    return is_label(key) or key in map(fold, [options.condition_column, *options.batch_column])


def _value_column(table: ColumnTable) -> int | None:
    """The one that is asked for, or else the only one that holds measurements."""
    options, keys = table.intake.options, map(fold, table.columns)
    if options.value_column:
        return find(options.value_column, table.columns, "a column")
    if not options.variable_column and not 1 < len(table.columns) <= _MOST_COLUMNS:
        return None
    numeric = (
        j
        for j, key in enumerate(keys)
        if not (bookkeeping.ROW_NAMES.fullmatch(key) or bookkeeping.by_name([key]))
        and not (_places_sample(table, j) or _is_covariate(table, j))
        and not (_SETTING.fullmatch(key) or _STATISTIC.fullmatch(key))
        and key != fold(options.variable_column or "")
        and table.holds_numbers(j)
    )
    found = list(islice(numeric, 2))
    if options.variable_column and len(found) != 1:
        raise InputError("say which column holds the values, with --value-column.")
    return found[0] if len(found) == 1 else None


def _variable_column(
    table: ColumnTable, others: dict[int, tuple[np.ndarray, list[str]]]
) -> int | None:
    """The one that is asked for, or is called so, or else the only one that could be."""
    options = table.intake.options
    if options.variable_column:
        places = list(others)
        return places[find(options.variable_column, [table.columns[j] for j in places], "a column")]
    aside = set(map(fold, options.exclude))
    possible = [
        j
        for j, (_, texts) in others.items()
        if 1 < len(texts) <= table.length / 2
        and not (_places_sample(table, j) or table.holds_numbers(j))
        and not (fold(table.columns[j]) in aside or bookkeeping.by_name([table.columns[j]]))
    ]
    possible = [j for j in possible if _VARIABLE.fullmatch(fold(table.columns[j]))] or possible
    if len(possible) > 1 or (options.value_column and not possible):
        among = f", {listed(table.columns[j] for j in possible).replace(' and ', ' or ')}" * bool(
            possible
        )
        raise InputError(
            f"it seems to have one row a value. Say which column names the variables{among}, "
            "with --variable-column."
        )
    return possible[0] if possible else None


def _samples(table: ColumnTable, variable: np.ndarray, others: dict[int, np.ndarray]) -> np.ndarray:
    """Each row's sample, numbered by first appearance.

    A column tells samples apart if its name says so, or if a variable is repeated without it, and
    most of its texts go with most variables. An identifier of genes or a flag of quality does not.
    """
    sample, count = np.zeros(len(variable), int), variable.max() + 1

    def repeats(codes: np.ndarray) -> int:
        return len(codes) - len(pd.unique(codes * count + variable))

    for j in sorted(others, key=lambda j: (not _places_sample(table, j), -others[j].max())):
        finer = pd.factorize(sample * (others[j].max() + 1) + others[j])[0]
        filled = (len(finer) - repeats(finer)) / (finer.max() + 1) / count
        if _places_sample(table, j) or (repeats(finer) < repeats(sample) and filled > 0.5):
            sample = finer
    if not repeats(sample):
        return sample
    counts = pd.crosstab(sample, variable).to_numpy()
    if (counts != counts[:, :1]).any():
        raise InputError(
            f"{counted(repeats(sample), 'row')} repeat a variable of a sample, and nothing says "
            "which values belong together. Add a column such as replicate or sample."
        )
    table.intake.notes.append(
        f"{table.where}: no column tells a condition's samples apart, so the first values of all "
        "variables are taken as one sample, the second as the next, and so on."
    )
    turn = pd.Series(sample).groupby([sample, variable]).cumcount().to_numpy()
    return pd.factorize(sample * len(sample) + turn)[0]
