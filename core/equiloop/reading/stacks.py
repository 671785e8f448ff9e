"""Many small text files with one header, read as one table. Each by itself would take longer to
look over than to read. Any that needs a closer look is left to be read by itself."""

from collections.abc import Iterator
from itertools import compress, groupby

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from equiloop.basics.errors import InputError
from equiloop.basics.names import counted, fold, repeated
from equiloop.reading import text
from equiloop.reading.files import File, stem
from equiloop.reading.intake import Intake, parsing
from equiloop.reading.layout import is_summary, is_total
from equiloop.reading.numbers import parse_plain
from equiloop.reading.table import FrameTable, Table

_LEAST_FILES = 16
_MOST_BYTES = 2**18
"""A larger file takes longer to read than to look over."""


def stacked(files: list[File], intake: Intake) -> Iterator[File | Table]:
    """In the files' order: a table for each run of them that are plain, and the other files."""
    options = intake.options
    special = options.transpose or options.rows_are_conditions
    if special or len(files) < _LEAST_FILES or repeated(fold(stem(f.name)) for f in files):
        yield from files
        return
    for header, run in groupby(((file, _lines(file)) for file in files), lambda pair: pair[1][:1]):
        pairs = list(run)
        first = _first(pairs[0][0], intake) if header and len(pairs) >= _LEAST_FILES else None
        if first and _stack(first, pairs[:1], intake):
            yield from _by_halves(first, pairs, intake)
        else:
            yield from (file for file, _ in pairs)


def _lines(file: File) -> list[bytes]:
    """None, unless it is a small text file without empty lines."""
    if file.format != "text" or file.path.stat().st_size > _MOST_BYTES:
        return []
    with parsing(file.name):
        lines = file.path.read_bytes().rstrip(b"\r\n").splitlines()
    return lines if all(lines) else []


def _first(file: File, intake: Intake) -> text.TextTable | None:
    """The file read by itself, if its first line is its header and its rows need no mending."""
    apart = Intake(intake.options, intake.limits, intake.scratch)
    try:
        with parsing(file.name):
            table = text.table(file, apart)
            table.labels()
    except InputError:
        return None
    return table if not apart.notes and table.frame.index[:1].tolist() == [2] else None


def _by_halves(
    first: text.TextTable, pairs: list[tuple[File, list[bytes]]], intake: Intake
) -> Iterator[File | Table]:
    if len(pairs) < _LEAST_FILES // 2:
        yield from (file for file, _ in pairs)
    elif table := _stack(first, pairs, intake):
        yield table
    else:
        yield from _by_halves(first, pairs[: len(pairs) // 2], intake)
        yield from _by_halves(first, pairs[len(pairs) // 2 :], intake)


def _stack(
    first: text.TextTable, pairs: list[tuple[File, list[bytes]]], intake: Intake
) -> Table | None:
    """None unless every line is a row of cells, with plain numbers where `first` has numbers."""
    files, sizes = [file for file, _ in pairs], np.array([len(own) - 1 for _, own in pairs])
    content = b"\n".join(line for _, own in pairs for line in own[1:]) + b"\n"
    try:
        body = text.parse(
            pa.BufferReader(content), len(content), first.separator, len(first.columns)
        )
    except (InputError, ValueError):
        return None
    numeric = [*map(first.holds_numbers, range(len(first.columns)))]
    if not any(numeric) or not sizes.all() or len(body) != sizes.sum():
        return None
    # With no point anywhere, no two files can differ in their decimal marks.
    commas = first.separator != "," and b"." not in content and intake.options.decimal != "point"
    texts = [pc.replace_substring(c, ",", ".") if commas else c for c in body.columns]
    if not _are_plain(texts, numeric, sizes):
        return None
    frame = body.to_pandas(types_mapper=pd.ArrowDtype, use_threads=False)
    frame.columns = first.columns
    if first.condition_index is None:
        frame["condition"] = pd.Categorical([stem(file.name) for file in files]).repeat(sizes)
    where = f"{files[0].name} and the {counted(len(files) - 1, 'file')} after it"
    return FrameTable(first.name, where, frame, intake)


def _are_plain(texts: list[pa.ChunkedArray], numeric: list[bool], sizes: np.ndarray) -> bool:
    """Whether each file has numbers in just these columns, no empty row, and no summary."""
    parsed, ends = list(map(parse_plain, texts)), np.cumsum(sizes)
    if [column is not None and not np.isnan(column).all() for column in parsed] != numeric:
        return False
    values = np.column_stack([column for column in compress(parsed, numeric) if column is not None])
    seen, last = ~np.isnan(values), values[ends - 1]
    with np.errstate(all="ignore"):
        totals = is_total(last, np.add.reduceat(values, ends - sizes) - last)[sizes > 3]
    words = (column.take(ends - 1) for column, own in zip(texts, numeric, strict=True) if not own)
    return bool(
        seen.any(axis=1).all()
        and np.logical_or.reduceat(seen, ends - sizes).all()
        and (totals.sum(axis=1) < 2).all()
        and not any(is_summary(cell) for column in words for cell in column.to_pylist())
    )
