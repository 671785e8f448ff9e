"""Whatever a user passes as data, as tables. A format's library is imported when it is met."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

import pandas as pd

from equiloop.basics.errors import InputError, located
from equiloop.basics.names import fold, natural, tidy
from equiloop.data.study import Study
from equiloop.reading import long, midas, outs
from equiloop.reading.files import File, files
from equiloop.reading.intake import Intake, NoTable, parsing
from equiloop.reading.layout import SheetTable
from equiloop.reading.storage import read_saved
from equiloop.reading.table import HEAD, ColumnTable, FrameTable, Table
from equiloop.reading.transposed import TransposedTable, refuse_cells_as_columns

Data = Any
"""Paths of files, folders and zips; a DataFrame or AnnData; a dict of these by name; a Study."""


def open_data(data: Data, intake: Intake) -> list[Table] | Study:
    """The tables in `data`, or the finished study that it is."""
    if isinstance(data, Study):
        return data
    if _in_memory(data):
        data = {"data": data}
    if isinstance(data, Mapping) and all(map(_in_memory, data.values())):
        names = sorted(data, key=lambda name: natural(tidy(name)))
        tables = [_from_memory(tidy(name), data[name], intake) for name in names]
    else:
        found = files(data, intake)
        if saved := [file for file in found if file.is_saved_study]:
            if len(found) > 1:
                raise InputError(f"{saved[0].name} is a whole study. Give it alone.")
            return read_saved(saved[0], intake)
        tables = _from_files(found, intake)
    if not tables:
        raise InputError(
            " ".join(["There are no data: no table of cells was given.", *intake.notes])
        )
    return [_upright(table, intake) for table in tables]


def _upright(table: Table, intake: Intake) -> Table:
    with parsing(table.where):
        if intake.options.transpose:
            return TransposedTable(table)
        # A sheet is looked at as soon as its header is found.
        if isinstance(table, ColumnTable) and not isinstance(table, SheetTable):
            named = table.row_names()
            refuse_cells_as_columns(table.columns, named[1].iloc[:HEAD].tolist() if named else [])
        if isinstance(table, ColumnTable):
            return midas.as_cells(table) if midas.is_midas(table) else long.as_cells(table) or table
    return table


def _in_memory(data: object) -> bool:
    return isinstance(data, pd.DataFrame) or hasattr(data, "obs_names")


def _from_memory(name: str, data: Any, intake: Intake) -> Table:
    with located(name):
        if not isinstance(data, pd.DataFrame):
            return import_module("equiloop.reading.h5ad").from_memory(name, data, intake)
        # A named index may hold the conditions or the batches, but is never a variable.
        wanted = fold(intake.options.condition_column)
        levels = [
            level
            for level in data.index.names
            if level is not None
            and level not in data.columns
            and (fold(level) == wanted or data.index.get_level_values(level).dtype.kind == "O")
        ]
        data = data.reset_index(levels)
        return FrameTable(name, name, data, intake)


def _from_files(found: list[File], intake: Intake) -> list[Table]:
    tables = []
    if outs.has_matrix([file.name for file in found]):
        parts = [file for file in found if outs.part(file.name).role]
        tables += import_module("equiloop.reading.cellranger").tables(parts, intake)
        found = [file for file in found if file not in parts]
    for file in import_module("equiloop.reading.stacks").stacked(found, intake):
        if isinstance(file, Table):
            tables.append(file)
            continue
        try:
            with parsing(file.name):
                tables += import_module(f"equiloop.reading.{file.format}").tables(file, intake)
        except NoTable:
            if not file.among_others:
                raise
            intake.notes.append(f"{file.name} holds no cells and is left out.")
    return tables
