"""Cell Ranger's matrices, as .h5 or as matrix.mtx with its two lists, and its guide calls."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import h5py
import pandas as pd
from scipy import io, sparse

from equiloop.basics.errors import InputError
from equiloop.basics.names import counted, listed, natural, tidy
from equiloop.reading import outs, text
from equiloop.reading.files import File
from equiloop.reading.h5ad import FEATURE_TYPES, GUIDES, TARGET, AnnDataTable
from equiloop.reading.hdf5 import Compressed, array_sizes
from equiloop.reading.intake import Intake, parsing
from equiloop.reading.records import sheets_of
from equiloop.reading.table import Table

_Matrix = tuple[list[str], pd.DataFrame, Callable[[], AbstractContextManager[Any]]]
"""The barcodes, the features, and the counts with one row a cell."""


def tables(files: list[File], intake: Intake) -> list[Table]:
    """One table for each sample. Several samples with guide calls are lanes."""
    parts = [(outs.part(file.name), file) for file in files]
    alone = len({part.role for part, _ in parts}) == len(parts)
    samples: dict[str, dict[str, File]] = defaultdict(dict)
    for part, file in parts:
        if samples["" if alone else part.sample].setdefault(part.role, file) is not file:
            raise InputError(
                f"{file.name} is one of two such files for one sample. Give each sample's files a "
                f"folder or a prefix of their own, as in lane1_{outs.CALLS}."
            )
    return [_table(own, lane, intake) for lane, own in samples.items()]


def _table(files: dict[str, File], lane: str, intake: Intake) -> Table:
    main = files.get("h5") or files.get("matrix")
    if not main or files.keys() - {"calls"} not in ({"h5"}, {"matrix", "features", "barcodes"}):
        raise InputError(
            "Cell Ranger's counts are one .h5, or matrix.mtx with features.tsv and barcodes.tsv, "
            f"but a sample has {listed(file.name for file in files.values())}. Give its whole "
            "folder, and give each sample's files a folder or a prefix of their own."
        )
    barcodes, var, matrix = _hdf5(main, intake) if "h5" in files else _market(files, intake)
    obs = pd.DataFrame(index=barcodes)
    if calls := files.get("calls"):
        obs[intake.options.condition_column] = _guides(calls, obs.index, intake)
        obs = obs.assign(lane=lane) if lane else obs
    elif (var[FEATURE_TYPES] == GUIDES).any():
        raise InputError(
            f"{main.name} counts guides, but does not say which cell has which. Give "
            f"crispr_analysis/{outs.CALLS} with it, or the whole folder of outputs."
        )
    name = outs.part(main.name).sample or "cells"
    return AnnDataTable(name, main.name, obs, var, matrix, intake)


def _guides(file: File, barcodes: pd.Index, intake: Intake) -> pd.Series:
    """Each cell's guides, in one order, or nothing."""
    sheets = sheets_of(file, intake, most=10 * len(barcodes) + 100)
    calls: dict[str, str | None] = {}
    for where, (barcode, call) in sheets.records([("cell_barcode", "feature_call")]):
        guides = None if call == "None" else "|".join(sorted(call.split("|"), key=natural))
        if calls.setdefault(barcode, guides) != guides:
            raise InputError(f"{where}: the cell has other guides in an earlier row. Keep one.")
    if 2 * (known := int(barcodes.isin(calls).sum())) <= min(len(calls), len(barcodes)):
        raise InputError(
            f"{file.name}: only {known:,} of its {len(calls):,} barcodes are in the matrix. Give "
            "the calls of the same sample."
        )
    if known < len(calls):
        strays = counted(len(calls) - known, "barcode")
        intake.notes.append(f"{file.name}: left out, as not in the matrix: {strays}.")
    return barcodes.to_series().map(calls)


def _features(identifiers: Any, names: Any, types: Any) -> pd.DataFrame:
    """As scanpy lays them out."""
    return pd.DataFrame({"gene_ids": identifiers, FEATURE_TYPES: types}, index=names)


def _market(files: dict[str, File], intake: Intake) -> _Matrix:
    barcodes = [row[0] for row in _list(files["barcodes"], intake)]
    rows = _list(files["features"], intake)
    with parsing(files["matrix"].name):
        features, cells, entries, *_ = io.mminfo(files["matrix"].path)
        if (features, cells) != (len(rows), len(barcodes)):
            raise InputError(
                f"it has {features:,} features and {cells:,} cells, but its lists have "
                f"{len(rows):,} and {len(barcodes):,}. Give the three files of one matrix."
            )
        intake.hold(3 * entries)
        matrix = sparse.csr_array(io.mmread(files["matrix"].path, spmatrix=False).T)
    var = _features(
        [row[0] for row in rows],
        [row[:2][-1] for row in rows],
        [row[2] if row[2:] else None for row in rows],
    )
    return barcodes, var, lambda: nullcontext(matrix)


def _list(file: File, intake: Intake) -> list[list[str]]:
    with parsing(file.name):
        rows = (list(map(tidy, row)) for _, sheet in text.sheets(file, intake) for row in sheet)
        return list(filter(any, rows))


def _hdf5(file: File, intake: Intake) -> _Matrix:
    with parsing(file.name), file.path.open("rb") as stream, h5py.File(stream) as root:
        sizes = array_sizes(root)
        intake.unpack(sum(sizes.values()) - file.path.stat().st_size)
        if "matrix/features/name" not in sizes:
            raise InputError(
                "it is not a feature-barcode matrix of Cell Ranger 3 or later. Give "
                "filtered_feature_bc_matrix.h5, or the folder with matrix.mtx. If it is AnnData, "
                "end its name in .h5ad."
            )
        names = "barcodes", "features/id", "features/name", "features/feature_type"
        barcodes, *features = (list(map(tidy, root["matrix"][name][:])) for name in names)
        var = _features(*features)
        if f"matrix/features/{TARGET}" in sizes:
            var[TARGET] = list(map(tidy, root["matrix/features"][TARGET][:]))

    @contextmanager
    def matrix() -> Iterator[Compressed]:
        with file.path.open("rb") as stream, h5py.File(stream) as root:
            # Features by cells in compressed columns is cells by features in compressed rows.
            yield Compressed(root["matrix"], "csr", root["matrix/shape"][:][::-1].tolist())

    return barcodes, var, matrix
