"""What was done in each condition, as a design file says."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import pandas as pd

from equiloop.basics.errors import InputError, located
from equiloop.basics.names import find, fold, listed, quoted, unknown
from equiloop.basics.options import DesignType
from equiloop.data.study import INTERVENTION_TYPES, Intervention, Study
from equiloop.reading import doses
from equiloop.reading.annotations import as_label
from equiloop.reading.columns import Selection
from equiloop.reading.files import stem
from equiloop.reading.guides import UNTREATED
from equiloop.reading.intake import Intake
from equiloop.reading.options import ReadOptions
from equiloop.reading.records import Source, open_sheets

COLUMNS = ("condition", "target", "type")
OPTIONAL = ("reagent", "dose", "batch")

NOTHING = {"", "na", "n/a", "nan", "none", "-"}

Design = dict[str, tuple[Intervention, ...]]


@dataclass(frozen=True)
class Entry:
    """A row of a design file."""

    where: str
    condition: str
    target: str
    type: str
    reagent: str
    amount: doses.Amount | None
    batch: str


def read_entries(source: Source, intake: Intake) -> list[Entry]:
    sheets = open_sheets(source, "design", intake.limits)
    needed = COLUMNS[:2] if intake.options.intervention_type else COLUMNS
    records = sheets.records([needed], COLUMNS[len(needed) :] + OPTIONAL)
    amounts = doses.amounts([(where, cells[4]) for where, cells in records], intake)
    spelt: dict[str, str] = dict.fromkeys(NOTHING, "")
    for name in sorted({cells[3] for _, cells in records}):
        spelt.setdefault(fold(name), name)
    entries = [
        Entry(where, condition, target, kind, spelt[fold(reagent)], amount, as_label(batch))
        for (where, (condition, target, kind, reagent, _, batch)), amount in zip(
            records, amounts, strict=True
        )
    ]
    if not entries:
        raise InputError(f"{sheets.where} lists no conditions. Add one row for each.")
    for entry in entries:
        if not entry.condition:
            intake.fault(f"{entry.where}: the condition is empty. Name it in every row.")
    if not (entries := [entry for entry in entries if entry.condition]):
        intake.refuse_faults()
    intake.admit_conditions(len({entry.condition for entry in entries}))
    return entries


def match_conditions(
    entries: Sequence[Entry], found: Sequence[str], intake: Intake
) -> dict[str, list[Entry]]:
    """The design's rows for each condition of the data that it lists."""
    exact, folded = set(found), {fold(name): name for name in found}
    matched = defaultdict(list)
    for entry in entries:
        name = entry.condition
        if name not in exact:
            name = folded.get(fold(name)) or folded.get(fold(stem(name)), "")
        matched[name].append(entry)
    strange = matched.pop("", [])
    # If no row fits, the fault is one, and lies in how the data are read.
    for entry in strange if matched else strange[:1]:
        problem = unknown(entry.condition, found, "a condition in the data")
        if len(found) == 1:
            problem += " If a column names the conditions, give it with --condition-column."
        intake.fault(f"{entry.where}: {problem}")
    if not matched:
        intake.refuse_faults()
    return dict(matched)


def from_entries(matched: dict[str, list[Entry]], selection: Selection, intake: Intake) -> Design:
    """Refuses with every fault that the design's rows have shown so far."""
    given: list[tuple[str, Intervention, doses.Amount | None]] = []
    for condition, entries in matched.items():
        # A reagent at the dose 0 was not given.
        entries = [entry for entry in entries if not entry.amount or entry.amount[0]]
        rows: dict[Entry, list[Intervention]] = {}
        for entry in entries:
            with intake.going_on():
                rows[entry] = _interventions(entry, selection, intake.options)
        if any(rows.values()) and (idle := [entry for entry, row in rows.items() if not row]):
            intake.fault(
                f"{idle[0].where}: {quoted(condition)} is a control here, but has a target in "
                "another row. Remove one of them."
            )
        for entry, row in rows.items():
            given += [(condition, intervention, entry.amount) for intervention in row]
            intake.notes += [
                f"The target {quoted(part)} is taken as {quoted(intervention.target)}."
                for part, intervention in zip(_parts(entry, selection), row, strict=False)
                if fold(part) not in {fold(intervention.target), *NOTHING}
                and fold(part) not in selection.aliases
            ]
            if entry.reagent and not row and not is_control(entry.reagent, intake.options):
                intake.notes.append(
                    f"The reagent {quoted(entry.reagent)} has no target and no type, so it counts "
                    "as a control. If it does something, give it the type unknown."
                )
    units = defaultdict(set)
    for condition, intervention, amount in given:
        if amount:
            units[_dosed_as(intervention, condition)].add(amount[1])
    factors = {}
    for reagent, own in units.items():
        with intake.going_on(), located(f"The design, {quoted(reagent)}"):
            factors[reagent] = doses.factors(own)
    intake.refuse_faults()
    design: Design = dict.fromkeys(matched, ())
    for condition, intervention, amount in given:
        dose = (
            amount[0] * factors[_dosed_as(intervention, condition)][amount[1]] if amount else None
        )
        design[condition] += (replace(intervention, dose=dose),)
    return design


def _dosed_as(intervention: Intervention, condition: str) -> str:
    return intervention.reagent or (str(intervention) if intervention.target else condition)


def batches(matched: dict[str, list[Entry]]) -> dict[str, str]:
    """The batch of each condition that the design gives one."""
    found: dict[str, str] = {}
    for condition, entries in matched.items():
        for entry in entries:
            if fold(entry.batch) in NOTHING:
                continue
            if fold(found.setdefault(condition, entry.batch)) != fold(entry.batch):
                raise InputError(
                    f"{entry.where}: {quoted(condition)} is in the batch "
                    f"{quoted(found[condition])} in another row. Give each sample a condition of "
                    "its own, or put a batch column in the data."
                )
    return found


def _interventions(entry: Entry, selection: Selection, options: ReadOptions) -> list[Intervention]:
    has_type = fold(entry.type) not in NOTHING and not UNTREATED.fullmatch(fold(entry.type))
    kind = entry.type if has_type else options.intervention_type
    with located(entry.where):
        # With no type beside it, R's NA is an empty cell even if a variable has that name.
        if fold(entry.target) in NOTHING and not (has_type and _variable(entry.target, selection)):
            if fold(entry.type) == "unknown":
                return [Intervention("", "unknown", entry.reagent)]
            if has_type:
                raise InputError(
                    f"{quoted(entry.condition)} has a type but no target. Name the target, or "
                    "give the type unknown, or empty the type for a control."
                )
            return []
        targets = [_target(part, selection) for part in _parts(entry, selection)]
        if kind is None:
            raise InputError(
                f"the target {quoted(entry.target)} has no type. Give one of "
                f"{', '.join(INTERVENTION_TYPES)}."
            )
        return [Intervention(target, cast(DesignType, kind), entry.reagent) for target in targets]


def _parts(entry: Entry, selection: Selection) -> list[str]:
    if _variable(entry.target, selection):
        return [entry.target]
    return [part.strip() for part in re.split(r"[+,;]", entry.target)]


def _variable(name: str, selection: Selection) -> str | None:
    found = selection.columns(name)
    return found[0] if len(found) == 1 else None


def _target(name: str, selection: Selection) -> str:
    if len(found := selection.columns(name)) > 1:
        raise InputError(f"the target {quoted(name)} fits {listed(found)}. Give one in full.")
    if not found and (advice := selection.advice(name)):
        raise InputError(f"the target {quoted(name)} is not a variable.{advice}")
    variables = selection.variables
    return found[0] if found else variables[find(name, variables, "a variable")]


def is_control(name: str, options: ReadOptions) -> bool:
    return fold(name) in map(fold, options.control) or bool(UNTREATED.fullmatch(fold(name)))


def as_table(study: Study) -> pd.DataFrame:
    """A study's design, as a design file has it, with the optional columns that it uses."""
    rows = []
    for c in study.conditions:
        batch = set(c.labels.get("batch", ()))
        own = [[i.target, i.type, i.reagent, i.dose or ""] for i in c.interventions]
        rows += [(c.name, *row, min(batch) if len(batch) == 1 else "") for row in own or [[""] * 4]]
    table = pd.DataFrame(rows, columns=[*COLUMNS, *OPTIONAL])
    return table.drop(columns=[name for name in OPTIONAL if (table[name] == "").all()])
