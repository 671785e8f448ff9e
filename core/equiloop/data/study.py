"""What a lab measured: cells, grouped by the condition that they were in."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, get_args

import numpy as np
import pandas as pd

from equiloop.basics.errors import InputError, located
from equiloop.basics.names import find, listed, natural, quoted, repeated
from equiloop.basics.options import MAX_MISSING, DesignType, InterventionType

INTERVENTION_TYPES: tuple[DesignType, ...] = get_args(DesignType)

DEPTH = "total_counts"
"""The covariate that holds each cell's sequencing depth."""


@dataclass(frozen=True, order=True)
class Intervention:
    """The type `unknown` has the target "". A dose compares only with those of the same reagent."""

    target: str
    type: DesignType
    reagent: str = ""
    dose: float | None = None

    def __post_init__(self) -> None:
        what = f"a type of intervention ({', '.join(INTERVENTION_TYPES)})"
        spelt = INTERVENTION_TYPES[find(self.type, INTERVENTION_TYPES, what)]
        object.__setattr__(self, "type", spelt)
        if spelt == "unknown" and self.target:
            raise InputError(
                f"the type unknown has no target. Remove {quoted(self.target)}, or give the type "
                "that is most likely."
            )
        if self.dose is not None:
            object.__setattr__(self, "dose", float(self.dose))
            if not 0 < self.dose < math.inf:
                raise InputError(f"a dose must be a number above 0, not {self.dose}.")

    def __str__(self) -> str:
        return f"{self.target} ({self.type})" if self.target else "unknown targets"


@dataclass(frozen=True)
class Reagent:
    """What acts alike wherever it is given. Its interventions have no dose.

    Without a name from the design, it stands for all interventions of one target and type, which
    may differ in strength, or for one condition's unknown targets.
    """

    name: str
    interventions: tuple[Intervention, ...]
    named: bool = True


@dataclass(frozen=True, eq=False)
class Condition:
    """`cells` has one row a cell and one column a variable. A control has no interventions.

    `labels` has one string a cell for each column that tells wells or batches apart, as an array
    of objects in which equal strings are held once. `covariates` has one number a cell. `groups`
    are like labels, for the other columns that sort the cells, such as their type.

    `missing` marks the values that were not measured, if there are any. They are NaN in `cells`,
    until a job puts stand-ins there.
    """

    name: str
    cells: np.ndarray
    interventions: tuple[Intervention, ...] = ()
    labels: Mapping[str, np.ndarray] = field(default_factory=dict)
    covariates: Mapping[str, np.ndarray] = field(default_factory=dict)
    groups: Mapping[str, np.ndarray] = field(default_factory=dict)
    missing: np.ndarray | None = None

    def __post_init__(self) -> None:
        cells = np.asarray(self.cells, dtype=float)
        interventions = sorted(
            set(self.interventions), key=lambda i: (natural(i.target), i.type, i.reagent)
        )
        with located(f"Condition {quoted(self.name)}"):
            if cells.ndim != 2:
                raise InputError("the cells need one row a cell and one column a variable.")
            for name, values in (
                *self.labels.items(),
                *self.covariates.items(),
                *self.groups.items(),
            ):
                if np.shape(values) != (len(cells),):
                    raise InputError(f"{quoted(name)} needs one value for each of the cells.")
            labels = {name: _strings(self.labels[name]) for name in sorted(self.labels)}
            groups = {name: _strings(self.groups[name]) for name in sorted(self.groups)}
            covariates = {n: np.asarray(self.covariates[n], float) for n in sorted(self.covariates)}
            if not all(np.isfinite(values).all() for values in covariates.values()):
                raise InputError("some covariates are missing or infinite.")
            missing = self.missing if np.isfinite(cells).all() else _gaps(cells)
            _require_consistent(interventions)
        object.__setattr__(self, "cells", cells)
        object.__setattr__(self, "interventions", tuple(interventions))
        object.__setattr__(self, "labels", labels)
        object.__setattr__(self, "covariates", covariates)
        object.__setattr__(self, "groups", groups)
        object.__setattr__(
            self, "missing", None if missing is None or not missing.any() else missing
        )

    def take(self, rows: np.ndarray | slice) -> "Condition":
        """Some of the cells, with all that describes them."""
        labels, covariates, groups = (
            {name: values[rows] for name, values in columns.items()}
            for columns in (self.labels, self.covariates, self.groups)
        )
        missing = None if self.missing is None else self.missing[rows]
        return Condition(
            self.name, self.cells[rows], self.interventions, labels, covariates, groups, missing
        )

    @cached_property
    def wells(self) -> np.ndarray:
        """Each cell's well: its combination of labels, numbered from 0 in their sorted order."""
        wells = np.zeros(len(self.cells), dtype=np.intp)
        for values in self.labels.values():
            codes, distinct = coded(values)
            wells = pd.factorize(wells * len(distinct) + codes, sort=True)[0]
        return wells


def coded(label: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Each cell's place among a label's distinct strings, and these in sorted order."""
    codes, distinct = pd.factorize(label, sort=True)
    return codes, list(distinct)


def _gaps(cells: np.ndarray) -> np.ndarray:
    if np.isinf(cells).any():
        raise InputError("some values are infinite.")
    return np.isnan(cells)


def _strings(values: Any) -> np.ndarray:
    codes, distinct = pd.factorize(np.asarray(values, dtype=object))
    return np.array([*map(str, distinct), ""], dtype=object)[codes]


def _require_consistent(interventions: list[Intervention]) -> None:
    changed = {(i.target, i.type) for i in interventions if i.type != "activity"}
    if twice := sorted(repeated(target for target, _ in changed)):
        raise InputError(
            f"give {listed(twice)} only one of the types abundance, mechanism and perfect."
        )
    doses = {(i.reagent or str(i), i.dose) for i in interventions}
    if twice := sorted(repeated(reagent for reagent, _ in doses)):
        raise InputError(f"{listed(twice)} has several doses. Give it one in each condition.")


@dataclass(frozen=True, eq=False)
class Study:
    """Variables and conditions get sorted by name, so that no result depends on a file's order.

    The cells' columns move with the variables: find a column with `index`.
    `notes` tell the user what reading the files left out or changed. A job that leaves out
    the cells with missing values may lose a share of `max_missing`.
    """

    variables: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()
    notes: tuple[str, ...] = ()
    max_missing: float = MAX_MISSING

    def __post_init__(self) -> None:
        given = [str(name) for name in self.variables]
        if twice := repeated(given) or repeated(c.name for c in self.conditions):
            raise InputError(f"Variables and conditions need names of their own: {listed(twice)}.")
        order = sorted(range(len(given)), key=lambda i: natural(given[i]))
        object.__setattr__(self, "variables", tuple(given[i] for i in order))
        conditions = sorted(self.conditions, key=lambda c: natural(c.name))
        object.__setattr__(self, "conditions", tuple(self._fitted(c, order) for c in conditions))
        object.__setattr__(self, "notes", tuple(self.notes))
        for condition in conditions[1:]:
            _require_same_columns(conditions[0], condition)
        if any(i.reagent for c in conditions for i in c.interventions):
            _ = self.reagents  # refuses one whose targets differ between conditions

    def _fitted(self, condition: Condition, order: list[int]) -> Condition:
        """The condition with its columns in `order` and its targets spelt as the variables are."""
        with located(f"Condition {quoted(condition.name)}"):
            if (width := condition.cells.shape[1]) != len(order):
                raise InputError(f"there are {width} columns for {len(order)} variables.")
            interventions = tuple(
                i
                if i.type == "unknown" or i.target in self.variables
                else replace(i, target=self.variables[self.index(i.target)])
                for i in condition.interventions
            )
        if order == sorted(order) and interventions == condition.interventions:
            return condition
        missing = None if condition.missing is None else condition.missing[:, order]
        cells = condition.cells.take(order, axis=1)
        return replace(condition, cells=cells, interventions=interventions, missing=missing)

    def index(self, name: str) -> int:
        """The column of the variable that a user named, or a refusal with the nearest names."""
        return find(name, self.variables, "a variable")

    def targets(self, *types: InterventionType) -> np.ndarray:
        """Conditions by variables: where an intervention of one of these types acts."""
        hit = np.zeros((len(self.conditions), len(self.variables)), dtype=bool)
        for row, condition in zip(hit, self.conditions, strict=True):
            stated = (i.target for i in condition.interventions if i.target and i.type in types)
            row[list(map(self.index, stated))] = True
        return hit

    @cached_property
    def reagents(self) -> tuple[Reagent, ...]:
        """Sorted by name. No two have the same."""
        first: dict[str, tuple[Reagent, Condition]] = {}
        for condition, given in zip(self.conditions, self._dosed, strict=True):
            for reagent in given:
                known, where = first.setdefault(reagent.name, (reagent, condition))
                if known != reagent:
                    raise InputError(
                        f"The reagent {quoted(reagent.name)} acts on "
                        f"{', '.join(map(str, known.interventions))} in {quoted(where.name)}, but "
                        f"on {', '.join(map(str, reagent.interventions))} in "
                        f"{quoted(condition.name)}. Give it the same targets and types wherever it "
                        "is given, or use two names."
                    )
        return tuple(first[name][0] for name in sorted(first, key=natural))

    @cached_property
    def doses(self) -> np.ndarray:
        """Conditions by reagents: 0 where it is not given, and NaN where no dose is stated."""
        column = {reagent: j for j, reagent in enumerate(self.reagents)}
        doses = np.zeros((len(self.conditions), len(column)))
        for row, given in zip(doses, self._dosed, strict=True):
            for reagent, dose in given.items():
                row[column[reagent]] = dose or np.nan
        return doses

    @cached_property
    def given(self) -> np.ndarray:
        """Conditions by reagents: where each is given."""
        return self.doses != 0

    @cached_property
    def treatments(self) -> np.ndarray:
        """One number for all conditions with the same reagents and doses."""
        doses = np.where(self.given, np.nan_to_num(self.doses, nan=-1), -2)
        return np.unique(doses, axis=0, return_inverse=True)[1].ravel()

    @property
    def wells(self) -> np.ndarray:
        """Each cell's well. Both are numbered through all conditions."""
        firsts = np.cumsum([0, *(c.wells.max(initial=-1) + 1 for c in self.conditions)])
        return np.concatenate([c.wells + k for c, k in zip(self.conditions, firsts, strict=False)])

    @cached_property
    def _dosed(self) -> list[dict[Reagent, float | None]]:
        """Each condition's reagents, with their doses."""
        names = {i.reagent for c in self.conditions for i in c.interventions}
        dosed = []
        for condition in self.conditions:
            rows: dict[str, list[Intervention]] = {}
            for i in condition.interventions:
                called = str(i) if i.target else condition.name
                name = i.reagent or (f"{called} (unnamed)" if called in names else called)
                rows.setdefault(name, []).append(i)
            dosed.append({_reagent(name, own): own[0].dose for name, own in rows.items()})
        return dosed

    @cached_property
    def ranges(self) -> tuple[np.ndarray, np.ndarray]:
        """Conditions by variables: the least and the greatest value."""
        shape = len(self.conditions), len(self.variables)
        least = [c.cells.min(axis=0, initial=np.inf) for c in self.conditions]
        greatest = [c.cells.max(axis=0, initial=-np.inf) for c in self.conditions]
        return np.reshape(least, shape), np.reshape(greatest, shape)

    @cached_property
    def fingerprint(self) -> str:
        """SHA-256 of the names, the design and the cells, with all that describes them."""
        design = [
            (c.name, len(c.cells), [_as_row(i) for i in c.interventions]) for c in self.conditions
        ]
        digest = hashlib.sha256(json.dumps([self.variables, design]).encode())
        for condition in self.conditions:
            cells, missing = condition.cells, condition.missing
            cells = cells if missing is None else np.where(missing, np.nan, cells)  # NaNs differ
            digest.update(np.ascontiguousarray(cells).data)
            for name, values in (*condition.labels.items(), *condition.groups.items()):
                codes, distinct = coded(values)
                digest.update(json.dumps([name, distinct]).encode() + codes.astype("<i4").tobytes())
            for name, values in condition.covariates.items():
                digest.update(json.dumps(name).encode() + values.tobytes())
        return digest.hexdigest()


def _reagent(name: str, rows: list[Intervention]) -> Reagent:
    return Reagent(name, tuple(replace(i, dose=None) for i in rows), named=bool(rows[0].reagent))


def _as_row(i: Intervention) -> tuple[object, ...]:
    """Stored results name their data by the fingerprint, so what is not stated adds nothing."""
    return (i.target, i.type, i.reagent, i.dose) if i.reagent or i.dose else (i.target, i.type)


def _require_same_columns(first: Condition, other: Condition) -> None:
    labels, covariates = (
        {*first.labels} ^ {*other.labels},
        {*first.covariates} ^ {*other.covariates},
    )
    if odd := labels | covariates | ({*first.groups} ^ {*other.groups}):
        raise InputError(
            f"Only one of the conditions {listed([first.name, other.name])} has "
            f"{listed(sorted(odd))}. Give all conditions the same labels, groups and covariates."
        )
