"""MIDAS tables: what each sample was given (TR:), when it was read (DA:), and its values (DV:)."""

import re

import numpy as np
import pandas as pd

from equiloop.basics.errors import InputError
from equiloop.basics.names import fold, listed, quoted, repeated
from equiloop.reading.table import ColumnTable, FrameTable

_COLUMN = re.compile(r"(TR|DA|DV|ID) ?: ?([^:]+?)(?: ?: ?(.*))?", re.IGNORECASE)
_NOTHING = re.compile(r"no[-_ ]?(cyto|lig|inhib|stim)[a-z]*")
"""Some programs add a column that marks the samples with no stimulus, or with no inhibitor."""
LINE, CONTROL = "cell line", "control"


def is_midas(table: ColumnTable) -> bool:
    return {"tr", "dv"} <= {
        fold(name).partition(":")[0].strip() for name in table.columns if ":" in name
    }


def as_cells(table: ColumnTable) -> FrameTable:
    """The samples of one time, with a condition for each treatment, and the design of these."""
    parts = {j: _COLUMN.fullmatch(name) for j, name in enumerate(table.columns)}
    tr, da, dv = (
        {j: part for j, part in parts.items() if part and part[1].upper() == kind}
        for kind in ("TR", "DA", "DV")
    )
    if twice := repeated(fold(table.columns[j]) for j in (*tr, *da, *dv)):
        raise InputError(f"several columns are named {listed(twice)}. Keep one.")
    numbers = table.values([*tr, *da, *dv], slice(None))
    doses, times, values = (
        pd.DataFrame(block, columns=list(own))
        for block, own in zip(
            np.hsplit(numbers, np.cumsum([len(tr), len(da)])), (tr, da, dv), strict=True
        )
    )
    values.columns = [table.columns[j].partition(":")[2].strip() for j in dv]
    times.columns = [fold(table.columns[j].partition(":")[2]) for j in da]
    rows = _at_one_time(values, times, table)
    if (wrong := ~(doses[rows].fillna(0) >= 0).all()).any():
        raise InputError(f"{quoted(table.columns[wrong.idxmax()])} has a dose below 0. Correct it.")
    doses = doses[rows].fillna(0)

    lines = [j for j, part in tr.items() if "cellline" in fold(part[0]).replace(" ", "")]
    reagents = {
        j: p for j, p in tr.items() if j not in lines and not _NOTHING.fullmatch(fold(p[2]))
    }
    names, design = _design(doses, reagents, list(values.columns))
    about = {table.intake.options.condition_column: names}
    if lines:
        about[LINE] = doses[lines].idxmax(axis=1).map(lambda j: tr[j][2])
    for j, part in parts.items():
        if j not in (*tr, *da, *dv) and fold(table.columns[j]) not in map(fold, about):
            described = table.column(j).array[rows]
            about[part[2] if part else table.columns[j]] = pd.Categorical(described)
    frame = pd.concat([values[rows], pd.DataFrame(about, doses.index)], axis=1)
    cells = FrameTable(table.name, table.where, frame, table.intake)
    cells.design = design
    return cells


def _at_one_time(values: pd.DataFrame, times: pd.DataFrame, table: ColumnTable) -> np.ndarray:
    """Empties the values of other times, and gives the rows that have some left."""
    wanted, chosen, every = table.intake.options.time, set[float](), set[float]()
    for name in values:
        own = times.get(fold(name), times.get("all"))
        if own is not None and len(when := own[values[name].notna()].dropna()):
            time = when.max() if wanted is None else wanted
            values[name] = values[name].where(own == time)
            chosen, every = chosen | {time}, every | set(when)
    shown = ", ".join(f"{time:g}" for time in sorted(every)) or "none"
    if wanted is not None and wanted not in every:
        raise InputError(f"nothing was measured at the time {wanted:g}. Its times are: {shown}.")
    if len(every) > 1:
        table.intake.notes.append(
            f"{table.where}: of the times {shown}, the values are those of "
            f"{', '.join(f'{time:g}' for time in sorted(chosen))}. --time chooses another."
        )
    return values.notna().any(axis=1).to_numpy()


def _design(
    doses: pd.DataFrame, reagents: dict[int, re.Match[str]], variables: list[str]
) -> tuple[pd.Series, pd.DataFrame]:
    """Each row's condition, and the design. A column of only 0 and 1 states no dose."""
    dosed = {j for j in reagents if not doses[j].isin([0, 1]).all()}
    order = sorted(reagents, key=lambda j: (bool(_inhibited(reagents[j])), fold(reagents[j][2])))
    spelt = {fold(name): name for name in variables}
    names, rows = [], {}
    for row in doses[order].to_numpy():
        given = [
            (j, f"{dose:.12g}" * (j in dosed)) for j, dose in zip(order, row, strict=True) if dose
        ]
        name = " + ".join(f"{reagents[j][2]} {dose}".strip() for j, dose in given) or CONTROL
        names.append(name)
        rows[name] = [] if given else [(name, "", "", "", "")]
        for j, dose in given:
            target = next((spelt[key] for key in _inhibited(reagents[j]) if key in spelt), "")
            rows[name].append(
                (name, target, "activity" if target else "unknown", reagents[j][2], dose)
            )
    columns = ["condition", "target", "type", "reagent", "dose"]
    design = pd.DataFrame([row for own in rows.values() for row in own], columns=columns)
    return pd.Series(names, doses.index), design


def _inhibited(column: re.Match[str]) -> list[str]:
    """What an inhibitor's target may be called: 'TR:mek12i' and 'TR:mek12:Inhibitors' say mek12."""
    name, role = fold(column[2]), fold(column[3] or "")
    stems = [name[:-1].rstrip("-_ ")] * (name.endswith("i") and not role.startswith("stim"))
    return [name] * role.startswith("inhib") + stems
