"""The service's work on cells. Each function here is run `apart`."""

import pickle
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
import pandas as pd
from pydantic import Field

from equiloop import reading
from equiloop.analyses import options_model
from equiloop.analyses.check import findings
from equiloop.basics.errors import InputError
from equiloop.basics.names import natural
from equiloop.basics.options import DataOptions
from equiloop.data import groups
from equiloop.data.gaps import with_stand_ins
from equiloop.data.prepare import domain_problem
from equiloop.data.study import Study
from equiloop.data.transforms import chosen, transformed
from equiloop.reading.design import as_table
from equiloop.reading.mending import redesigned
from equiloop.reading.options import Limits, ReadOptions
from equiloop.running.seam import Job
from equiloop_service import cellfiles
from equiloop_service.schemas import Cells, ConditionCells, DesignRow, Inspection, Origin, Text

Files = dict[str, Path]
"""Uploaded files, by the names that their user gave them."""


class Planned(NamedTuple):
    units: int
    memory: int
    variables: int
    pickled: bytes
    """The `Job`. It goes to the actors, and never to disk."""


class Scatter(DataOptions):
    x: Text
    y: Text
    limit: int = Field(5000, ge=1, le=cellfiles.SAMPLE_CELLS)
    """The most cells to give, over all conditions."""
    standardize: ClassVar[bool] = False  # type: ignore[misc]
    transform: Literal["auto", "none", "log", "log1p", "arcsinh"] = "none"
    """The cells are given as measured, unless this asks otherwise."""


def inspect(data: Files, options: ReadOptions, limits: Limits) -> Inspection:
    found = reading.survey(data, options, limits)
    return Inspection(variables=list(found.variables), design=_rows(found.template))


def ingest(
    data: Files, design: Files | None, options: ReadOptions, limits: Limits, folder: Path
) -> dict[str, Any]:
    files = [file for name, path in data.items() for file in _sources(name, path)]
    origin = Origin(files=files, reading_options=options.model_dump(exclude_defaults=True))
    study = reading.read_study(data, design, options, limits)
    cellfiles.write(study, folder)
    return _record(study, origin)


def _sources(name: str, path: Path) -> list[str]:
    """A file's name, or those in a folder. The dashboard sends what is not read as empty files."""
    sent = (file for file in path.rglob("*") if file.is_file() and file.stat().st_size)
    inside = [f"{name}/{f.relative_to(path)}" for f in sent if not f.name.startswith("~$")]
    return sorted(inside, key=natural) or [name]


def mend(
    source: Path, design: Files, limits: Limits, origin: Origin, folder: Path
) -> dict[str, Any]:
    study = redesigned(cellfiles.study(source), design, limits)
    cellfiles.write_copy(study, source, folder)
    return _record(study, origin)


def _record(study: Study, origin: Origin) -> dict[str, Any]:
    """The columns of the dataset's record."""
    return {
        "cell_count": sum(len(condition.cells) for condition in study.conditions),
        "variable_count": len(study.variables),
        "condition_count": len(study.conditions),
        "data_hash": study.fingerprint,
        "contents": {
            "variables": study.variables,
            "conditions": [{"name": c.name, "cells": len(c.cells)} for c in study.conditions],
            "design": [row.model_dump() for row in _rows(as_table(study))],
            "reagents": [reagent.name for reagent in study.reagents],
            "groups": _groups(study),
            "notes": study.notes,
            "data_check": findings(study),
            "origin": origin.model_dump(),
        },
    }


def _groups(study: Study) -> dict[str, list[str]]:
    texts: dict[str, set[str]] = defaultdict(set)
    for c in study.conditions:
        for name, own in (*c.groups.items(), *c.labels.items()):
            texts[name].update(filter(None, own))
    return {name: sorted(own, key=natural)[:100] for name, own in texts.items()}


def plan(kind: str, folder: Path | None, options: dict[str, Any], **limits: Any) -> Planned:
    """`limits` are those of `Job.plan`."""
    study = cellfiles.study(folder) if folder else Study()
    job = Job.plan(kind, study, options_model(kind).model_validate(options), **limits)
    pickled = pickle.dumps(job, pickle.HIGHEST_PROTOCOL)
    return Planned(len(job.units), job.memory, len(study.variables), pickled)


def cells(folder: Path, sizes: dict[str, int], scatter: Scatter) -> Cells:
    """From the stored sample, for the conditions that have `sizes` cells in the study."""
    study = cellfiles.sample(folder, sizes)
    study = groups.where(study, scatter.where) if scatter.where else study
    scatter = chosen(with_stand_ins(study), scatter)
    columns = [study.index(scatter.x), study.index(scatter.y)]
    shown = sorted(set(columns))
    measured = [c.take(~np.isnan(c.cells[:, shown]).any(1)) for c in study.conditions]
    pair = Study(
        tuple(study.variables[j] for j in shown),
        tuple(
            replace(c, cells=c.cells[:, shown], interventions=(), missing=None) for c in measured
        ),
    )
    if problem := domain_problem(pair, scatter):
        raise InputError(problem)
    counts = cellfiles.even_shares([len(c.cells) for c in measured], scatter.limit)
    conditions = []
    for condition, count in zip(measured, counts, strict=True):
        size = sizes[condition.name]
        xs, ys = transformed(condition.cells[:count, columns], scatter).T.tolist()
        conditions.append(ConditionCells(name=condition.name, cells=size, x=xs, y=ys))
    return Cells(
        x=study.variables[columns[0]], y=study.variables[columns[1]], conditions=conditions
    )


def _rows(design: pd.DataFrame) -> list[DesignRow]:
    rows = design.fillna("").to_dict("records")
    return [DesignRow(**{key: value for key, value in row.items() if value}) for row in rows]
