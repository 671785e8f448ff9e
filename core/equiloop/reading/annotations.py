"""What the data say of each cell beside its variables: its well, batch, groups and covariates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from equiloop.basics.errors import InputError
from equiloop.basics.names import fold, listed, quoted, tidy, unknown
from equiloop.data.groups import CONDITION
from equiloop.data.study import DEPTH
from equiloop.reading.grouping import groupings
from equiloop.reading.intake import Intake, parsing
from equiloop.reading.table import Rows, Table

_LABEL = re.compile(r"(replicate|batch|donor|plate|lane|well)([ _.]?(id|no|number))?")


@dataclass(frozen=True)
class Place:
    """A column of a table, or of an AnnData's obs."""

    table: Table
    position: int


@dataclass(frozen=True)
class Annotations:
    """Where one table has each label, covariate and grouping."""

    labels: dict[str, Place] = field(default_factory=dict)
    covariates: dict[str, Place] = field(default_factory=dict)
    groups: dict[str, Place] = field(default_factory=dict)

    def positions(self, table: Table) -> set[int]:
        places = *self.labels.values(), *self.covariates.values(), *self.groups.values()
        return {place.position for place in places if place.table is table}

    def label(self, name: str, rows: Rows, count: int, spelt: dict[str, str]) -> np.ndarray:
        """One text for each of the `count` rows, empty where the table has none.

        `spelt` keeps the first spelling of each text, so that D1 in one file is d1 in another.
        """
        if not (place := self.labels.get(name) or self.groups.get(name)):
            return np.full(count, "", dtype=object)
        codes, distinct = pd.factorize(place.table.column(place.position))
        texts = list(map(as_label, distinct))
        for text in sorted(texts):
            spelt.setdefault(fold(text), text)
        return np.array([*(spelt[fold(text)] for text in texts), ""], dtype=object)[codes[rows]]

    def values(self, table: Table, columns: list[int], rows: Rows) -> list[np.ndarray]:
        """The variables, and the covariates by name. One table has one decimal mark."""
        places = [self.covariates[name] for name in sorted(self.covariates)]
        if all(place.table is table for place in places):
            values = table.values(columns + [place.position for place in places], rows)
            return np.hsplit(values, [len(columns)])
        beside = [place.table.values([place.position], rows) for place in places]
        return [table.values(columns, rows), np.hstack(beside)]


def as_label(value: object) -> str:
    """A whole number is the same label with or without a decimal point."""
    return re.sub(r"^(\d+)\.0+$", r"\1", tidy(value))


def is_label(name: str) -> bool:
    return bool(_LABEL.fullmatch(fold(name)))


def is_depth(name: str) -> bool:
    return bool(re.fullmatch(r"total[ _.-]?counts", fold(name)))


def annotate(tables: Sequence[Table], intake: Intake) -> list[Annotations]:
    """What each table says of its cells. All have the same covariates."""
    every = []
    for table in tables:
        with parsing(table.where):
            every.append(_annotations(table, intake))
    lacking = [t.where for t, own in zip(tables, every, strict=True) if DEPTH not in own.covariates]
    if 0 < len(lacking) < len(tables):
        raise InputError(
            f"{lacking[0]} has no {quoted(DEPTH)}, unlike other files. Add it, or leave it out "
            "with --exclude."
        )
    _add_groups(tables, every, intake)
    if labels := sorted({name for own in every for name in own.labels}):
        intake.notes.append(f"Wells and batches are told apart by {listed(labels)}.")
    if covariates := sorted(every[0].covariates):
        intake.notes.append(f"Covariates, and not variables: {listed(covariates)}.")
    return every


def _add_groups(tables: Sequence[Table], every: list[Annotations], intake: Intake) -> None:
    named = set(map(fold, [*intake.options.exclude, *intake.options.variables, CONDITION]))
    named |= {fold(name) for own in every for name in own.labels}
    abouts, taken = [table.about_cells for table in tables], []
    for about, own in zip(abouts, every, strict=True):
        columns = enumerate(about.columns)
        aside = {j for j, name in columns if fold(name) in named or j == about.condition_index}
        taken.append(aside | own.positions(about))
    for about, own, found in zip(abouts, every, groupings(abouts, taken), strict=True):
        own.groups.update({name: Place(about, position) for name, position in found.items()})
    if names := sorted({name for own in every for name in own.groups}):
        intake.notes.append(f"Groups of cells, and not variables: {listed(names)}.")


def _annotations(table: Table, intake: Intake) -> Annotations:
    options, about = intake.options, table.about_cells
    variables = set(map(fold, options.variables))
    described = map(fold, options.batch_column + options.covariates)
    if both := variables & {*filter(is_depth, variables), *described}:
        raise InputError(
            f"{listed(sorted(both))} describes the cells, as a batch or a covariate, and cannot be "
            "a variable too. Take it out of --variables."
        )
    found = Annotations(
        {_key(name): _place(table, name) for name in options.batch_column},
        {DEPTH if is_depth(n) else tidy(n): _place(table, n) for n in options.covariates},
    )
    taken = {*found.positions(about), about.condition_index}
    aside = variables | set(map(fold, [*options.exclude, *options.rename]))
    for key, position in sorted((fold(name), at) for at, name in enumerate(about.columns)):
        if position in taken or key in aside:
            continue
        if is_label(key):
            found.labels[key if _key(key) in found.labels else _key(key)] = Place(about, position)
        elif is_depth(key) and about.holds_numbers(position):
            found.covariates[DEPTH] = Place(about, position)
    for name, place in found.covariates.items():
        if not place.table.holds_numbers(place.position):
            raise InputError(
                f"the covariate {quoted(name)} holds no numbers. If it names groups of cells, give "
                "it with --batch-column."
            )
    return found


def _key(name: str) -> str:
    """'Donor ID' in one file is 'donor' in another."""
    usual = _LABEL.fullmatch(fold(name))
    return usual[1] if usual else tidy(name)


def _place(table: Table, name: str) -> Place:
    holders = dict.fromkeys([table.about_cells, table])
    for spelling in (tidy, fold):
        for holder in holders:
            for names in (holder.columns, holder.channels or []):
                at = [j for j, known in enumerate(names) if spelling(known) == spelling(name)]
                if len(at) > 1:
                    raise InputError(f"{quoted(name)} fits {len(at)} columns. Rename all but one.")
                if at:
                    return Place(holder, at[0])
    raise InputError(unknown(name, [c for holder in holders for c in holder.columns], "a column"))
