"""A study as one file: NumPy's .npz, with a JSON description and no pickle."""

import json
import math
import zipfile
from dataclasses import astuple
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BaseModel, Field, StringConstraints

from equiloop.basics.errors import InputError
from equiloop.basics.options import MAX_MISSING, DesignType
from equiloop.data.study import Condition, Intervention, Study, coded
from equiloop.reading.files import File, admit_archive
from equiloop.reading.intake import Intake, parsing

FORMAT = 2

_Text = Annotated[str, StringConstraints(pattern=r"^[^\x00]+$")]
_TextOrEmpty = Annotated[str, StringConstraints(pattern=r"^[^\x00]*$")]
_TYPES = {
    "description": np.uint8,
    "cells": np.float64,
    "labels": np.int32,
    "covariates": np.float64,
}


class _Condition(BaseModel):
    name: _Text
    interventions: list[
        tuple[_Text, DesignType] | tuple[_TextOrEmpty, DesignType, _TextOrEmpty, float | None]
    ]
    labels: dict[_Text, list[_TextOrEmpty]] = {}
    """Each label's distinct strings. The array labels_K has a row of places among them for each."""
    groups: list[_Text] = []
    """Those of the labels that are groups."""
    covariates: list[_Text] = []
    """The rows of the array covariates_K."""


class _Description(BaseModel):
    variables: tuple[_Text, ...]
    conditions: list[_Condition]
    notes: tuple[_Text, ...]
    max_missing: float = Field(MAX_MISSING, ge=0, le=1)


def save_study(study: Study, path: str | Path, *, with_cells: bool = True) -> None:
    """Write `study` to exactly `path`. A reader finds the whole file or none."""
    arrays: dict[str, Any] = {}
    conditions = []
    for k, c in enumerate(study.conditions):
        labels = {name: coded(values) for name, values in {**c.labels, **c.groups}.items()}
        if with_cells:
            arrays[f"cells_{k}"] = c.cells
        if labels:
            arrays[f"labels_{k}"] = np.array([codes for codes, _ in labels.values()], np.int32)
        if c.covariates:
            arrays[f"covariates_{k}"] = np.array(list(c.covariates.values()))
        conditions.append(
            {
                "name": c.name,
                "interventions": list(map(astuple, c.interventions)),
                "labels": {name: distinct for name, (_, distinct) in labels.items()},
                "groups": list(c.groups),
                "covariates": list(c.covariates),
            }
        )
    description = {
        "format": FORMAT,
        "variables": study.variables,
        "conditions": conditions,
        "notes": study.notes,
        "max_missing": study.max_missing,
    }
    arrays["description"] = np.frombuffer(json.dumps(description).encode(), np.uint8)
    partial = Path(f"{path}.partial")
    try:
        with partial.open("wb") as file:
            np.savez(file, **arrays)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def load_study(path: str | Path, cells_of: Study | None = None) -> Study:
    """Open a file that this program wrote. `read_study` also takes one from elsewhere.

    One that was saved without its cells takes those of the same conditions in `cells_of`.
    """
    lent = {c.name: c.cells for c in cells_of.conditions} if cells_of else {}
    with np.load(path, allow_pickle=False) as arrays:
        description = _description(arrays)
        conditions = tuple(
            _condition(arrays, k, entry, lent[entry.name] if lent else arrays[f"cells_{k}"])
            for k, entry in enumerate(description.conditions)
        )
    return Study(description.variables, conditions, description.notes, description.max_missing)


def _condition(
    arrays: np.lib.npyio.NpzFile, k: int, entry: _Condition, cells: np.ndarray
) -> Condition:
    stored = zip(entry.labels.items(), arrays.get(f"labels_{k}", ()), strict=True)
    labels = {name: np.array(distinct, dtype=object)[codes] for (name, distinct), codes in stored}
    groups = {name: labels.pop(name) for name in entry.groups}
    return Condition(
        entry.name,
        cells,
        tuple(Intervention(*row) for row in entry.interventions),
        labels,
        dict(zip(entry.covariates, arrays.get(f"covariates_{k}", ()), strict=True)),
        groups,
    )


def _description(arrays: np.lib.npyio.NpzFile) -> _Description:
    text = arrays["description"].tobytes()
    if json.loads(text)["format"] > FORMAT:
        raise InputError("This study was saved by a newer Equiloop. Upgrade to open it.")
    return _Description.model_validate_json(text)


def read_saved(file: File, intake: Intake) -> Study:
    """`load_study` within the limits, for a file that anybody may have written."""
    with parsing(file.name):
        with zipfile.ZipFile(file.path) as archive:
            members = archive.infolist()
            kinds = [member.filename.removesuffix(".npy").partition("_")[0] for member in members]
            intake.admit_conditions(max(map(kinds.count, _TYPES)))
            admit_archive(members, intake)
            for member, kind in zip(members, kinds, strict=True):
                with archive.open(member) as stream:
                    np.lib.format.read_magic(stream)
                    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
                # NumPy sets aside as much memory as a header asks for.
                if (
                    kind not in _TYPES
                    or dtype != _TYPES[kind]
                    or not 0 < math.prod(shape) * dtype.itemsize < member.file_size
                ):
                    raise InputError("it has an empty condition, or is not a saved study.")
        with np.load(file.path, allow_pickle=False) as arrays:
            description = _description(arrays)
        intake.admit_variables(len(description.variables))
        if not description.conditions:
            raise InputError("it holds no cells.")
        return load_study(file.path)
