"""What every format is turned into: named columns whose values are read only when chosen."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from equiloop.basics.errors import InputError
from equiloop.basics.names import find, fold, quoted, tidy
from equiloop.reading import bookkeeping, numbers
from equiloop.reading.intake import Intake

Rows = np.ndarray | slice
HEAD = 100
"""So many of its first values show what a column is."""
_NO_VALUES = pd.Series()
BLOCK = 2**22
"""The most values of a matrix, zeros included, that are looked at together."""


class Tile(NamedTuple):
    """Some rows and columns of a table. `values` leaves out zeros and missing values."""

    rows: slice
    columns: np.ndarray
    values: sparse.coo_array
    zeros: int

    @classmethod
    def of(cls, rows: slice, columns: Sequence[int] | np.ndarray, block: Any) -> "Tile":
        values = sparse.coo_array(block, dtype=float)
        zeros = values.shape[0] * values.shape[1] - values.nnz
        if np.isnan(values.data).any():
            values.data = np.where(np.isnan(values.data), 0, values.data)
            values.eliminate_zeros()
        return cls(rows, np.asarray(columns), values, zeros)


class Table(ABC):
    """`name` is the condition, unless a column names them; `where` is for messages."""

    def __init__(
        self, name: str, where: str, columns: Sequence[object], length: int, intake: Intake
    ) -> None:
        self.name, self.where, self.length, self.intake = name, where, length, intake
        self.columns = [tidy(column) for column in columns]
        self.channels: list[str] | None = None
        """A cytometer's own names for the columns."""
        self.condition_index: int | None = None
        self.is_part = False
        """Whether other tables of this name hold the rest of the cells."""
        self.not_variables: dict[int, str] = {}
        """The columns that the format itself sets apart, each with the reason."""
        self.guides: dict[str, str] = {}
        """Each guide's gene, where the file states it."""
        self.design: pd.DataFrame | None = None
        """What was done in each condition, where the file states it."""

    @property
    def about_cells(self) -> "Table":
        """The table whose columns may describe the cells."""
        return self

    def column(self, position: int) -> pd.Series:
        return pd.Series(self.values([position], slice(None))[:, 0])

    def labels(self) -> pd.Series | None:
        """Each row's condition, if the table says."""
        return None

    def head(self, position: int) -> pd.Series:
        """A column's first values as they are stored, where that is quick."""
        return _NO_VALUES

    def may_be_whole(self, position: int) -> bool:
        """False if the column is known, without reading it, to hold fractions."""
        return True

    def groups(self, position: int) -> pd.Series | None:
        """The column, if it holds texts or categories."""
        return None

    def advice(self, name: str) -> str:
        """How to read the table so that `name`, which is no column, becomes one."""
        return ""

    def holds_numbers(self, column: int) -> bool:
        return True

    @abstractmethod
    def values(self, columns: list[int], rows: Rows) -> np.ndarray:
        """Rows by columns, as float64, with NaN where a value is missing."""

    def genes(self, aside: Collection[int]) -> np.ndarray:
        """For each column, whether it may add to a cell's depth. `aside` seem not to be genes."""
        return ~np.isin(np.arange(len(self.columns)), list(aside))

    def tiles(self, columns: list[int], *, strict: bool = True) -> Iterator[Tile]:
        """These columns and maybe more, a piece at a time.

        Unless `strict`, those that count the rows or cannot be read as numbers may be skipped.
        """
        every = slice(None)
        for j in columns:
            if strict:
                yield Tile.of(every, [j], self.values([j], every))
            elif self.holds_numbers(j) and not bookkeeping.counts_rows(
                self.columns[j], self.head(j)
            ):
                with suppress(InputError):
                    yield from self.tiles([j])

    def find_condition_column(self, names: list[str]) -> int | None:
        """Only the default column may be absent."""
        wanted = self.intake.options.condition_column
        if wanted == "condition" and "condition" not in map(fold, names):
            return None
        position = find(wanted, names, "a column")
        if names.count(names[position]) > 1:
            raise InputError(f"two columns are named {quoted(wanted)}. Rename one.")
        return position


class ColumnTable(Table):
    """A table that is stored a column at a time, as numbers or as text."""

    @abstractmethod
    def column(self, position: int) -> pd.Series:
        """Indexed by the row numbers that the user sees."""

    def labels(self) -> pd.Series | None:
        self.condition_index = self.find_condition_column(self.columns)
        return None if self.condition_index is None else self.column(self.condition_index)

    def head(self, position: int) -> pd.Series:
        return self.column(position).iloc[:HEAD]

    def groups(self, position: int) -> pd.Series | None:
        return None if self.holds_numbers(position) else self.column(position)

    def row_names(self) -> tuple[int | None, pd.Series] | None:
        """The column that may name the rows, None for an index, and the names."""
        texts = (j for j in range(len(self.columns)) if not self.holds_numbers(j))
        return next(((j, self.column(j)) for j in texts), None)

    def advice(self, name: str) -> str:
        named = self.row_names()
        if named is None or self.intake.options.transpose or (named[1] == name).sum() != 1:
            return ""
        return " It names a row: if the rows are the variables, read the table with --transpose."

    def holds_numbers(self, column: int) -> bool:
        series = self.column(column)
        if series.dtype.kind in "iuf":
            return bool(series.notna().any())
        if series.dtype.kind not in "OU" or isinstance(series.dtype, pd.CategoricalDtype):
            return False
        for sample in (series.iloc[:: len(series) // 200 + 1], series):
            cells = [cell for cell in map(_text, sample.dropna()) if not numbers.is_missing(cell)]
            if cells:
                return 2 * sum(map(numbers.looks_numeric, cells)) >= len(cells)
        return False

    def values(self, columns: list[int], rows: Rows) -> np.ndarray:
        values = np.empty((len(np.arange(self.length)[rows]), len(columns)), order="F")
        written: dict[int, pa.Array] = {}
        for j, column in enumerate(columns):
            values[:, j], texts = self.stored(column, rows)
            if texts is not None:
                written[j] = texts
        for j, parsed in self._parse(written, columns, rows).items():
            np.copyto(values[:, j], parsed, where=~np.isnan(parsed))
        return values

    def stored(self, position: int, rows: Rows) -> tuple[np.ndarray | float, pa.Array | None]:
        """The cells that are stored as numbers, and those that are stored as text."""
        return _split(self.column(position), rows)

    def _parse(
        self, written: dict[int, pa.Array], columns: list[int], rows: Rows
    ) -> dict[int, np.ndarray]:
        mark = self.intake.options.decimal
        plain = {j: None if mark == "comma" else numbers.parse_plain(t) for j, t in written.items()}
        parsed = {j: values for j, values in plain.items() if values is not None}
        if len(parsed) == len(written):
            return parsed
        if mark == "auto":
            mark = numbers.decimal_mark(written.values())
        for j, texts in written.items():
            parsed[j], wrong = numbers.parse(texts, mark)
            if wrong.any():
                first = int(wrong.argmax())
                raise InputError(
                    f"{quoted(texts[first].as_py())} in column {quoted(self.columns[columns[j]])}, "
                    f"row {self.column(columns[j]).index[rows][first]}, is not a number with a "
                    f"decimal {mark}. Correct or empty it, or leave the column out with --exclude."
                )
        return parsed


class FrameTable(ColumnTable):
    def __init__(self, name: str, where: str, frame: pd.DataFrame, intake: Intake) -> None:
        super().__init__(name, where, list(frame.columns), len(frame), intake)
        self.frame = frame

    def column(self, position: int) -> pd.Series:
        return self.frame.iloc[:, position]

    def row_names(self) -> tuple[int | None, pd.Series] | None:
        if self.frame.index.dtype.kind in "iuf" or self.frame.index.nlevels > 1:
            return super().row_names()
        return None, self.frame.index.to_series()


def _split(series: pd.Series, rows: Rows) -> tuple[np.ndarray | float, pa.Array | None]:
    if series.dtype.kind in "iufb":
        return series.to_numpy(float, na_value=np.nan)[rows], None
    series = series.iloc[rows]
    if isinstance(series.dtype, pd.ArrowDtype) and series.dtype.kind == "U":
        return np.nan, pa.array(series)
    cells = series.astype(object).where(series.notna(), np.nan).tolist()
    real = [isinstance(cell, Real) and not isinstance(cell, bool) for cell in cells]
    pairs = list(zip(cells, real, strict=True))
    stored = np.array([cell if is_real else np.nan for cell, is_real in pairs], dtype=float)
    texts = pa.array([None if is_real else _text(cell) for cell, is_real in pairs], pa.string())
    return stored, None if all(real) else texts


def _text(cell: object) -> str:
    return cell.decode() if isinstance(cell, bytes) else str(cell)
