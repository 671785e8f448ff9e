"""Tables and a design, put together as a study."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd

from equiloop.basics.errors import InputError
from equiloop.basics.names import counted, fold, listed, natural, quoted, tidy
from equiloop.data.study import Condition, Study
from equiloop.reading import design as designs
from equiloop.reading import genes, screens
from equiloop.reading.columns import Selection, select
from equiloop.reading.counts import depths_of, with_depth
from equiloop.reading.intake import Intake, intake_for, parsing
from equiloop.reading.missing import usable_rows
from equiloop.reading.options import DEFAULT_LIMITS, DEFAULT_OPTIONS, Limits, ReadOptions
from equiloop.reading.pooling import doubts
from equiloop.reading.records import Source
from equiloop.reading.sources import Data, open_data
from equiloop.reading.table import Rows, Table

Cells = dict[str, list[np.ndarray]]
"""By condition, the variables and the covariates."""
Labels = dict[str, dict[str, np.ndarray]]
"""By condition and by column, one string a cell."""


@dataclass(frozen=True, eq=False)
class Survey:
    """What the data hold, before there is a design."""

    variables: tuple[str, ...]
    cells: dict[str, int]
    """The number of rows of each condition."""
    template: pd.DataFrame
    notes: tuple[str, ...]


@dataclass(eq=False)
class _Labelled:
    """A table whose row i belongs to `conditions[codes[i]]`, or to none if that code is -1."""

    table: Table
    conditions: list[str]
    codes: np.ndarray

    def recoded(self, place: dict[str, int]) -> np.ndarray:
        """Each row's condition as its `place`, or -1."""
        places = [place.get(name, -1) for name in self.conditions]
        return np.array([*places, -1], dtype=np.int32)[self.codes]


def read_study(
    data: Data,
    design: Source | None = None,
    options: ReadOptions = DEFAULT_OPTIONS,
    limits: Limits = DEFAULT_LIMITS,
) -> Study:
    """Read cells and their design, or raise `InputError` with the cause.

    `data` is one or several paths of files, folders or zips, a DataFrame, an AnnData, or a dict
    of DataFrames by condition. A `Study`, or one saved as a `.equiloop` file, is taken as it is.
    `design` is a path or a DataFrame. A path may be given as {the user's name for it: the path}.
    """
    with intake_for(options, limits) as intake:
        entries = [] if design is None else designs.read_entries(design, intake)
        if isinstance(opened := open_data(data, intake), Study):
            if entries or options.changes():
                raise InputError(
                    "A finished study has its design and variables already. Give it without a "
                    "design or options for reading."
                )
            return opened
        if not entries and (stated := _stated_design(opened, intake)) is not None:
            entries = designs.read_entries(stated, intake)
        tables = _label(opened, {e.condition for e in entries}, intake)
        found = list(_sizes(tables))
        matched = designs.match_conditions(entries, found, intake)
        if entries:
            tables = [t for t in tables if not matched.keys().isdisjoint(t.conditions)]
        selection, depths = _select(tables, intake)
        unlabelled = {t.table.where: int((t.codes < 0).sum()) for t in tables}
        if entries:
            done = designs.from_entries(matched, selection, intake)
        elif len(found) > 1 or options.intervention_type:
            done = screens.Names(found, selection, intake).design(counts=bool(depths))
        else:
            if doubt := next(doubts([t.table for t in tables], selection, intake), None):
                raise InputError(doubt)
            done = {found[0]: ()}
        intake.admit_conditions(len(done))
        if left_out := [name for name in found if name not in done]:
            intake.notes.append(
                f"{counted(len(left_out), 'condition')} not in the design, and left out: "
                f"{listed(left_out, 100)}."
            )
        if depths:
            if without := sum(unlabelled.values()):  # a screen has many cells with no guide
                intake.notes.append(f"Left out, with no condition: {counted(without, 'cell')}.")
            unlabelled = {}
            selection = _choose_genes(tables, selection, depths, done, intake)
        cells, labels = _load(tables, selection, done, intake)
        _add_batches(labels, designs.batches(matched), cells)
        variables, covariates = selection.variables, sorted(selection.annotations[0].covariates)
        kept = usable_rows(cells, unlabelled, variables, covariates, intake)
        if depths and not options.variables:
            variables = _without_silent_genes(cells, variables, intake)
        conditions, grouped = [], {key for own in selection.annotations for key in own.groups}
        for name, interventions in screens.within(done, variables, intake).items():
            values, beside = (array[kept[name]] for array in cells.pop(name))
            own = {key: label[kept[name]] for key, label in labels[name].items()}
            about = dict(zip(covariates, beside.T, strict=True))
            groups = {key: own.pop(key) for key in grouped}
            conditions.append(Condition(name, values, interventions, own, about, groups))
        return Study(tuple(variables), tuple(conditions), _notes(intake), options.max_missing)


def survey(
    data: Data, options: ReadOptions = DEFAULT_OPTIONS, limits: Limits = DEFAULT_LIMITS
) -> Survey:
    """The variables and conditions in `data`, and a design to fill in."""
    with intake_for(options, limits) as intake:
        if isinstance(opened := open_data(data, intake), Study):
            sizes = {c.name: len(c.cells) for c in opened.conditions}
            return Survey(opened.variables, sizes, designs.as_table(opened), opened.notes)
        tables = _label(opened, (), intake)
        sizes = _sizes(tables)
        intake.admit_conditions(len(sizes))
        selection, depths = _select(tables, intake)
        if len(sizes) == 1:
            intake.notes += doubts([t.table for t in tables], selection, intake)
        if (template := _stated_design(opened, intake)) is None:
            template = screens.Names(list(sizes), selection, intake).template(counts=bool(depths))
        return Survey(tuple(selection.variables), sizes, template, _notes(intake))


def design_template(
    data: Data, options: ReadOptions = DEFAULT_OPTIONS, limits: Limits = DEFAULT_LIMITS
) -> pd.DataFrame:
    """A design with a row for each condition in `data`, to fill in."""
    return survey(data, options, limits).template


def _notes(intake: Intake) -> tuple[str, ...]:
    return tuple(sorted(set(intake.notes), key=natural))


def _stated_design(tables: Sequence[Table], intake: Intake) -> pd.DataFrame | None:
    """The design that the files hold themselves, if all do."""
    if any(table.design is None for table in tables):
        return None
    design = pd.concat([table.design for table in tables]).drop_duplicates(ignore_index=True)
    aimed = design[design.target != ""].drop_duplicates(["reagent", "target"])
    pairs = sorted(f"{row.reagent} ⊣ {row.target}" for row in aimed.itertuples())
    intake.notes.append(
        "The design comes from the treatments' columns. Reagents have the type unknown"
        + (f", but for the inhibitors {listed(pairs, 100)}." if pairs else ".")
    )
    return design.reindex(columns=[*designs.COLUMNS, *designs.OPTIONAL], fill_value="")


def _select(tables: Sequence[_Labelled], intake: Intake) -> tuple[Selection, list[np.ndarray]]:
    """The variables, and each table's depths if they are counts."""
    plain = [t.table for t in tables]
    selection = select(plain, intake)
    wanted, present = intake.options.genes, len(selection.variables)
    if wanted or intake.options.variables:
        intake.admit_variables(min(wanted or present, present))
    if depths := depths_of(plain, selection):
        return with_depth(plain, selection, depths, intake), depths
    if wanted and wanted < present:
        raise InputError(
            "--genes chooses among counts, but these values are not counts. Give the raw counts "
            "(--layer, for AnnData), or choose with --variables."
        )
    intake.admit_variables(present)
    return selection, []


def _choose_genes(
    tables: Sequence[_Labelled],
    selection: Selection,
    depths: list[np.ndarray],
    design: designs.Design,
    intake: Intake,
) -> Selection:
    usual = len(selection.variables) if intake.options.variables else genes.USUAL
    count = intake.options.genes or min(usual, intake.limits.variables)
    if len(selection.variables) <= count:
        return selection
    place = {name: i for i, name in enumerate(design)}
    files = [
        genes.Counts(t.table, columns, depth, t.recoded(place))
        for t, columns, depth in zip(tables, selection.positions, depths, strict=True)
    ]
    return selection.only(genes.choose(files, selection.variables, design, count, intake))


def _without_silent_genes(cells: Cells, variables: list[str], intake: Intake) -> list[str]:
    """Takes their columns out of `cells`."""
    heard = np.any([(values > 0).any(axis=0) for values, _ in cells.values()], axis=0)
    if heard.all() or not heard.any():
        return variables
    intake.notes.append(f"Genes left out, with no counts: {listed(compress(variables, ~heard))}.")
    for arrays in cells.values():
        arrays[0] = arrays[0][:, heard]
    return list(compress(variables, heard))


def _label(tables: Sequence[Table], designed: Collection[str], intake: Intake) -> list[_Labelled]:
    """Give each row its condition. Spellings of one name are one, unless the design lists both."""
    labelled = []
    whole: dict[str, Table] = {}
    for table in tables:
        with parsing(table.where):
            labels = table.labels()
            alone = labels is None and not table.is_part
            if alone and (other := whole.setdefault(fold(table.name), table)) is not table:
                raise InputError(
                    f"it would be the condition {quoted(table.name)}, like {other.where}. Rename "
                    "one, or pool them in a table with a condition column."
                )
            labelled.append(_Labelled(table, *_codes(table, labels, intake)))
    names = {name for t in labelled for name in t.conditions}
    spellings = sorted(names, key=lambda name: (name not in designed, name), reverse=True)
    usual = {fold(name): name for name in spellings}
    if respelt := sorted(names - {*usual.values(), *designed}):
        intake.notes.append(f"Taken as other spellings of a condition's name: {listed(respelt)}.")
    for t in labelled:
        t.conditions = [name if name in designed else usual[fold(name)] for name in t.conditions]
    if not names:
        raise InputError(f"{tables[0].where}: there are no cells, or none has a condition.")
    return labelled


def _codes(table: Table, labels: pd.Series | None, intake: Intake) -> tuple[list[str], np.ndarray]:
    if labels is not None:
        codes, distinct = pd.factorize(labels)
        if len(distinct) > 10 * intake.limits.conditions:  # more than a design would cut down
            intake.admit_conditions(len(distinct))
        names = np.array([tidy(label).strip('"') or None for label in distinct], dtype=object)
        merged, conditions = pd.factorize(names)
        return list(conditions), np.append(merged, -1)[codes]
    if intake.options.rows_are_conditions:
        intake.admit_conditions(table.length)
        return [f"{table.name} {i + 1}" for i in range(table.length)], np.arange(table.length)
    return [table.name], np.broadcast_to(0, table.length)


def _sizes(tables: Sequence[_Labelled]) -> dict[str, int]:
    sizes: Counter[str] = Counter()
    for t in tables:
        for name, count in zip(t.conditions, _counts(t.codes, len(t.conditions)), strict=True):
            sizes[name] += int(count)
    return {name: sizes[name] for name in sorted(sizes, key=natural)}


def _counts(codes: np.ndarray, size: int) -> np.ndarray:
    return np.bincount(codes + 1, minlength=size + 1)[1:]


def _load(
    tables: Sequence[_Labelled], selection: Selection, wanted: Collection[str], intake: Intake
) -> tuple[Cells, Labels]:
    """The cells of the wanted conditions, in the order of the files' names and of their rows."""
    sizes = _sizes(tables)
    keys = sorted({key for own in selection.annotations for key in (*own.labels, *own.groups)})
    width = len(selection.variables) + len(keys) + len(selection.annotations[0].covariates)
    intake.hold(sum(sizes[name] for name in wanted) * width)
    spelt: dict[str, dict[str, str]] = defaultdict(dict)
    parts: dict[str, list[list[np.ndarray]]] = defaultdict(list)
    for t, columns, own in zip(tables, selection.positions, selection.annotations, strict=True):
        place = {
            name: i for i, name in enumerate(n for n in dict.fromkeys(t.conditions) if n in wanted)
        }
        codes = t.recoded(place)
        counts = _counts(codes, len(place))
        if not counts.any():
            continue
        rows: Rows = slice(None)
        if codes[0] < 0 or (codes[1:] < codes[:-1]).any():
            rows = np.argsort(codes, kind="stable")[len(codes) - counts.sum() :]
        with parsing(t.table.where):
            values = own.values(t.table, columns, rows)
            arrays = [*values, *(own.label(key, rows, len(values[0]), spelt[key]) for key in keys)]
        for name, stop, count in zip(place, np.cumsum(counts), counts, strict=True):
            parts[name].append([array[stop - count : stop] for array in arrays])
    if empty := [name for name in wanted if not sizes[name]]:
        raise InputError(f"There are no cells in {listed(empty)}. Check the file, or leave it out.")
    cells, labels = {}, {}
    for name in wanted:
        joined = [np.concatenate(p) if p[1:] else p[0] for p in zip(*parts[name], strict=True)]
        cells[name], labels[name] = joined[:2], dict(zip(keys, joined[2:], strict=True))
    return cells, labels


def _add_batches(labels: Labels, batches: dict[str, str], cells: Cells) -> None:
    """The design's batches, where the data give none."""
    for name, own in labels.items() if batches else ():
        batch = batches.get(name, "")
        stated = set(own.get("batch", ())) - {""}
        if batch and (others := sorted(b for b in stated if fold(b) != fold(batch))):
            raise InputError(
                f"The design puts {quoted(name)} in the batch {quoted(batch)}, but the data's "
                f"column says {listed(others)}. Keep one, or leave the column out with --exclude."
            )
        if batch or not stated:
            own["batch"] = np.array([batch], dtype=object).repeat(len(cells[name][0]))
