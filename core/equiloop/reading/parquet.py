"""Parquet, read a column at a time."""

from itertools import takewhile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from equiloop.basics.errors import InputError
from equiloop.basics.names import quoted
from equiloop.reading.files import File, partitions, stem
from equiloop.reading.intake import Intake
from equiloop.reading.table import HEAD, ColumnTable, Rows, Table


class ParquetTable(ColumnTable):
    def __init__(self, file: File, intake: Intake) -> None:
        self.path = file.path
        self.metadata = pq.read_metadata(file.path)
        self.schema = self.metadata.schema.to_arrow_schema()
        groups = [self.metadata.row_group(i) for i in range(self.metadata.num_row_groups)]
        length = sum(group.num_rows for group in groups)
        # A column of one repeated value takes almost no room in the file, however long it is.
        unpacked = max(sum(group.total_byte_size for group in groups), 8 * length)
        intake.unpack(unpacked - file.path.stat().st_size)
        names = self.schema.names
        self.constants = {k: v for k, v in partitions(file.name).items() if k not in names}
        folders = list(takewhile(lambda part: "=" not in part, file.name.split("/")[:-1]))
        is_part = bool(partitions(file.name) or (folders and stem(folders[-1]) != folders[-1]))
        name = stem((folders or ["data"])[-1] if is_part else file.name)
        super().__init__(name, file.name, [*names, *self.constants], length, intake)
        self.is_part = is_part
        self.numeric = {j for j, field in enumerate(self.schema) if _is_number(field.type)}
        self.fractional = _with_fractions(groups[0]) if groups else set()
        self.index = (self.schema.pandas_metadata or {}).get("index_columns", [])

    def holds_numbers(self, column: int) -> bool:
        return column in self.numeric and self.schema.field(column).name not in self.index

    def may_be_whole(self, position: int) -> bool:
        return self.schema.field(position).name not in self.fractional

    def groups(self, position: int) -> pd.Series | None:
        nested = position < len(self.schema) and pa.types.is_nested(
            self.schema.field(position).type
        )
        return None if nested or position in self.numeric else self.column(position)

    def row_names(self) -> tuple[int | None, pd.Series] | None:
        position = next((j for j, name in enumerate(self.schema.names) if name in self.index), 0)
        names = self.groups(position)
        return None if names is None else (position, names)

    def _open(self, texts: list[str]) -> pq.ParquetFile:
        # As a dictionary, a long text that is repeated in every row is held once.
        return pq.ParquetFile(
            self.path, metadata=self.metadata, read_dictionary=texts, pre_buffer=False
        )

    def head(self, position: int) -> pd.Series:
        with self._open([]) as file:
            name = self.schema.field(position).name
            first = next(file.iter_batches(HEAD, columns=[name], use_threads=False), None)
        return pd.Series() if first is None else first.column(0).to_pandas()

    def column(self, position: int) -> pd.Series:
        rows = pd.RangeIndex(1, self.length + 1)
        if position >= len(self.schema):
            value = list(self.constants.values())[position - len(self.schema)]
            return pd.Series(pd.Categorical([value]).repeat(self.length), rows)
        field = self.schema.field(position)
        if pa.types.is_nested(field.type):
            raise InputError(f"column {quoted(field.name)} holds lists, not single values.")
        with self._open([field.name]) as file:
            column = file.read([field.name], use_threads=False).column(0)
        series = (column.cast("f8") if pa.types.is_decimal(field.type) else column).to_pandas()
        return series.set_axis(rows)

    def values(self, columns: list[int], rows: Rows) -> np.ndarray:
        if not self.numeric.issuperset(columns):
            return super().values(columns, rows)
        values = np.empty((len(np.arange(self.length)[rows]), len(columns)), order="F")
        with self._open([]) as file:
            for j, position in enumerate(columns):
                column = file.read([self.schema.field(position).name], use_threads=False).column(0)
                stored = column.cast("f8", safe=False).to_numpy()
                if isinstance(rows, slice):
                    values[:, j] = stored[rows]
                else:
                    stored.take(rows, out=values[:, j], mode="clip")
        return values


def _with_fractions(group: pq.RowGroupMetaData) -> set[str]:
    """The columns whose least or greatest value is one."""
    columns = map(group.column, range(group.num_columns))
    floats = (c for c in columns if c.physical_type in ("FLOAT", "DOUBLE") and c.is_stats_set)
    ranged = ((c.path_in_schema, c.statistics) for c in floats if c.statistics.has_min_max)
    return {name for name, ends in ranged if ends.min % 1 or ends.max % 1}


def _is_number(kind: pa.DataType) -> bool:
    return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)


def tables(file: File, intake: Intake) -> list[Table]:
    return [ParquetTable(file, intake)]
