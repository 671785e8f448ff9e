"""The service's work on cells. Each function here is run `apart`."""

import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from pydantic import Field

from equiloop import reading
from equiloop.analyses import options_model
from equiloop.analyses.check import findings
from equiloop.basics.errors import InputError
from equiloop.basics.options import DataOptions
from equiloop.data.prepare import domain_problem
from equiloop.data.study import Study
from equiloop.data.transforms import chosen, transformed
from equiloop.reading.design import as_table
from equiloop.reading.mending import redesigned
from equiloop.reading.options import Limits, ReadOptions
from equiloop.running.seam import Job
from equiloop_service.errors import Lost
from equiloop_service.schemas import Cells, ConditionCells, DesignRow, Inspection, Origin, Text

STUDY, SAMPLE = "study.npz", "sample.npz"
SAMPLE_CELLS = 10_000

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
    limit: int = Field(5000, ge=1, le=SAMPLE_CELLS)
    """The most cells to give, over all conditions."""
    standardize: ClassVar[bool] = False  # type: ignore[misc]
    where: ClassVar[list[str]] = []  # type: ignore[misc]
    transform: Literal["auto", "none", "log", "log1p", "arcsinh"] = "none"
    """The cells are given as measured, unless this asks otherwise."""


def inspect(data: Files, options: ReadOptions, limits: Limits) -> Inspection:
    found = reading.survey(data, options, limits)
    return Inspection(variables=list(found.variables), design=_rows(found.template))


def ingest(
    data: Files, design: Files | None, options: ReadOptions, limits: Limits, folder: Path
) -> dict[str, Any]:
    origin = Origin(files=list(data), reading_options=options.model_dump(exclude_defaults=True))
    return _shelve(reading.read_study(data, design, options, limits), origin, folder)


def mend(
    source: Path, design: Files, limits: Limits, origin: Origin, folder: Path
) -> dict[str, Any]:
    return _shelve(redesigned(_stored(source / STUDY), design, limits), origin, folder)


def _shelve(study: Study, origin: Origin, folder: Path) -> dict[str, Any]:
    """Write the study into a new `folder`, and give the columns of its record."""
    folder.mkdir()
    reading.save_study(study, folder / STUDY)
    reading.save_study(_sample(study), folder / SAMPLE)
    return {
        "cell_count": sum(len(condition.cells) for condition in study.conditions),
        "variable_count": len(study.variables),
        "condition_count": len(study.conditions),
        "data_hash": study.fingerprint,
        "contents": {
            "variables": study.variables,
            "conditions": [{"name": c.name, "cells": len(c.cells)} for c in study.conditions],
            "design": [row.model_dump() for row in _rows(as_table(study))],
            "notes": study.notes,
            "data_check": findings(study),
            "origin": origin.model_dump(),
        },
    }


def plan(kind: str, folder: Path | None, options: dict[str, Any], **limits: Any) -> Planned:
    """`limits` are those of `Job.plan`."""
    study = _stored(folder / STUDY) if folder else Study()
    job = Job.plan(kind, study, options_model(kind).model_validate(options), **limits)
    pickled = pickle.dumps(job, pickle.HIGHEST_PROTOCOL)
    return Planned(len(job.units), job.memory, len(study.variables), pickled)


def cells(folder: Path, sizes: list[int], scatter: Scatter) -> Cells:
    """From the stored sample, whose conditions had `sizes` cells in the study."""
    study = _stored(folder / SAMPLE)
    scatter = chosen(study, scatter)
    columns = [study.index(scatter.x), study.index(scatter.y)]
    shown = sorted(set(columns))
    pair = Study(
        tuple(study.variables[j] for j in shown),
        tuple(replace(c, cells=c.cells[:, shown], interventions=()) for c in study.conditions),
    )
    if problem := domain_problem(pair, scatter):
        raise InputError(problem)
    counts = _even_shares([len(c.cells) for c in study.conditions], scatter.limit)
    conditions = []
    for condition, size, count in zip(study.conditions, sizes, counts, strict=True):
        xs, ys = transformed(condition.cells[:count, columns], scatter).T.tolist()
        conditions.append(ConditionCells(name=condition.name, cells=size, x=xs, y=ys))
    return Cells(
        x=study.variables[columns[0]], y=study.variables[columns[1]], conditions=conditions
    )


def _stored(path: Path) -> Study:
    try:
        return reading.load_study(path)
    except InputError:
        raise
    except (FileNotFoundError, BadZipFile, EOFError, ValueError) as error:
        raise Lost from error


def _rows(design: pd.DataFrame) -> list[DesignRow]:
    rows = design.fillna("").to_dict("records")
    return [DesignRow(**{key: value for key, value in row.items() if value}) for row in rows]


def _sample(study: Study) -> Study:
    """Some cells of each condition in random order, so that any first few are a sample too."""
    rng = np.random.default_rng(0)
    counts = _even_shares([len(c.cells) for c in study.conditions], SAMPLE_CELLS)
    conditions = (
        c.take(rng.choice(len(c.cells), count, replace=False))
        for c, count in zip(study.conditions, counts, strict=True)
    )
    return replace(study, conditions=tuple(conditions))


def _even_shares(sizes: list[int], total: int) -> list[int]:
    """`total` divided evenly, except that what the small cannot use goes to the others."""
    shares = [0] * len(sizes)
    for taken, index in enumerate(np.argsort(sizes, kind="stable")):
        shares[index] = min(sizes[index], total // (len(sizes) - taken))
        total -= shares[index]
    return shares
