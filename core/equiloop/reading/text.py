"""CSV and TSV."""

import csv
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from equiloop.basics.errors import InputError
from equiloop.basics.names import counted
from equiloop.reading.files import File, stem
from equiloop.reading.intake import Intake
from equiloop.reading.layout import TOP, Header, SheetTable, find_header
from equiloop.reading.numbers import looks_numeric, refuse_doubtful_points
from equiloop.reading.table import Rows, Table

_LONGEST_LINE = 2**22
_GLANCE = 16
"""A column that starts with so many numbers is one of numbers."""


def sheets(file: File, intake: Intake) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """The file as one nameless sheet of rows."""
    yield "", _rows(file, _separator(file))


def tables(file: File, intake: Intake) -> list[Table]:
    return [table(file, intake)]


def table(file: File, intake: Intake) -> "TextTable":
    separator = _separator(file)
    top = list(islice(_rows(file, separator), TOP))
    header = find_header(top, file.name, intake)
    widths = Counter(len(row) for row in top[header.body :] if "".join(row).strip())
    width = max(widths, key=lambda width: (widths[width], width == len(header.names)))
    if separator != "," and intake.options.decimal == "auto":
        refuse_doubtful_points(top[header.body :])
    # An empty line takes one byte in the file, but a whole row in memory.
    size = file.path.stat().st_size
    intake.unpack(4 * (_count_lines(file) * width - size))
    with pa.input_stream(str(file.path), compression=None) as stream:
        body = parse(stream, size, separator, width, header.body)
    return TextTable(file, separator, header, body, intake)


def parse(stream: pa.NativeFile, size: int, separator: str, width: int, skip: int = 0) -> pa.Table:
    """Every field as text."""
    ragged = []

    def on_ragged(row: pyarrow.csv.InvalidRow) -> str:
        if not row.text.strip(f" \t`\x1a{separator}"):
            return "skip"
        ragged.append(row)
        return "error"

    names = [str(i) for i in range(width)]
    try:
        return pyarrow.csv.read_csv(
            stream,
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows_after_names=skip,
                use_threads=False,
                block_size=min(2 * _LONGEST_LINE, size + 1),
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if "UTF8" in str(error):
            raise UnicodeError from error
        if not ragged:
            raise
        raise InputError(
            f"row {ragged[0].number} has {counted(ragged[0].actual_columns, 'field')}, but others "
            f"have {width}. Correct or remove it; a value that holds {separator!r} needs quotes."
        ) from None


class TextTable(SheetTable):
    """Reaches its columns without pandas, which takes longer than the work in a small file."""

    def __init__(
        self, file: File, separator: str, header: Header, body: pa.Table, intake: Intake
    ) -> None:
        frame = body.to_pandas(types_mapper=pd.ArrowDtype, use_threads=False)
        super().__init__(stem(file.name), file.name, header, frame, intake)
        self.separator, self.body = separator, body
        self.rows = self.frame.index.to_numpy() - (header.body + 1)
        """Those of `body` that hold cells."""

    def holds_numbers(self, column: int) -> bool:
        first = self.body.column(column).slice(0, _GLANCE).to_pylist()
        return (self.length >= _GLANCE and all(map(looks_numeric, first))) or super().holds_numbers(
            column
        )

    def stored(self, position: int, rows: Rows) -> tuple[float, pa.Array]:
        column = self.body.column(position)
        whole = isinstance(rows, slice) and len(self.rows[rows]) == len(column)
        return np.nan, column if whole else column.take(self.rows[rows])


def _count_lines(file: File) -> int:
    with file.path.open(encoding="latin-1") as text:
        return sum(chunk.count("\n") for chunk in iter(lambda: text.read(2**20), ""))


def _lines(file: File) -> Iterator[str]:
    with file.path.open(encoding="utf-8-sig", newline="") as text:
        while line := text.readline(_LONGEST_LINE):
            if len(line) == _LONGEST_LINE:
                raise InputError(f"a line exceeds the limit of {_LONGEST_LINE:,} characters.")
            yield line


def _rows(file: File, separator: str) -> Iterator[list[str]]:
    return csv.reader(_lines(file), delimiter=separator, skipinitialspace=True)


def _separator(file: File) -> str:
    """The one that cuts most lines into the same number of fields. A name's ending often lies."""
    lines = [line for line in islice(_lines(file), TOP) if line.strip()]

    def agreement(separator: str) -> int:
        if not any(separator in line for line in lines):
            return 0
        try:
            widths = Counter(map(len, csv.reader(lines, delimiter=separator)))
        except csv.Error:  # with the wrong separator, a wide line is one overlong field
            return 0
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max("\t;,|", key=agreement)
    return best if agreement(best) or not agreement(" ") else " "
