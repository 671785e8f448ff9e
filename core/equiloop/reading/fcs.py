"""Flow and mass cytometry files: their channels, scaled and compensated."""

import re
from contextlib import suppress
from itertools import islice

import numpy as np
import pandas as pd

from equiloop.basics.errors import InputError, located
from equiloop.basics.names import fold, listed, repeated, tidy
from equiloop.reading.bookkeeping import is_compensated
from equiloop.reading.files import File, stem
from equiloop.reading.intake import Intake
from equiloop.reading.numbers import is_missing
from equiloop.reading.segments import DataSet, data_sets
from equiloop.reading.table import HEAD, Rows, Table

_BLOCK = 2048
"""Cells scaled at a time, so that the work stays in the processor's cache."""


class FcsTable(Table):
    """One data set. Its columns are named by marker, or by channel where it has none."""

    channels: list[str]

    def __init__(self, file: File, data: DataSet, intake: Intake) -> None:
        self.data, channels = data, _channels(data)
        self.markers = [tidy(m) or c for m, c in zip(data.each("s"), channels, strict=True)]
        shared = repeated(self.markers)
        pairs = zip(self.markers, channels, strict=True)
        names = [f"{m} ({c})" if m in shared else m for m, c in pairs]
        super().__init__(stem(file.name), file.name, names, data.extent[1], intake)
        self.channels = channels
        self.top = data.events(0, min(HEAD, self.length))

    def head(self, position: int) -> pd.Series:
        return pd.Series(self.top[:, position])

    def values(self, columns: list[int], rows: Rows) -> np.ndarray:
        gains, logarithmic = self._amplification()
        mixed, unmixing = self._compensation()
        values = np.empty((self.length, len(columns)))
        for start in range(0, self.length, _BLOCK):
            block = self.data.events(start, min(_BLOCK, self.length - start))
            for j, decades in logarithmic.items():
                block[:, j] = 10 ** (decades * block[:, j])
            block /= gains
            if mixed:
                block[:, mixed] = block.take(mixed, axis=1) @ unmixing
            block.take(columns, axis=1, out=values[start : start + _BLOCK], mode="clip")
        return values[rows]

    def _amplification(self) -> tuple[np.ndarray, dict[int, float]]:
        """What divides each channel, and the decades a step of those that are logarithmic.

        Only integers can be: with floats, $PnE tells how the instrument displayed them.
        """
        data, logarithmic = self.data, {}
        gains = np.array([_factor(gain) for gain in data.each("g")])
        for j, (stated, steps) in enumerate(zip(data.each("e", "0"), data.each("r"), strict=True)):
            decades, _, lowest = stated.partition(",")
            if data.fields[j].kind == "u" and float(decades) > 0:
                logarithmic[j] = float(decades) / float(steps)
                gains[j] /= float(lowest or 0) or 1
            if fold(self.channels[j]) == "time":
                gains[j] = 1 / _factor(data.keywords.get("timestep", ""))
        return gains, logarithmic

    def _compensation(self) -> tuple[list[int], np.ndarray]:
        """The channels that spill into each other, and the matrix that undoes it.

        $COMP and $DFCiTOj, of older files, record a compensation that was already applied.
        """
        text, notes = self.data.keywords, self.intake.notes
        stated = text.get("spillover") or text.get("spill") or ""
        fields = [tidy(field) for field in stated.rstrip(", ").split(",")]
        count = int(fields[0]) if fields[0].isdecimal() else 0
        names, numbers = fields[1 : count + 1], fields[count + 1 :]
        if not self.intake.options.compensate or len(fields) == 1:
            return [], np.eye(0)
        position = {str(j + 1): j for j in range(len(self.channels))}
        if not repeated(bare := list(map(_bare, self.channels))):
            position |= {name: bare.index(_bare(name)) for name in names if _bare(name) in bare}
        for known in (self.markers, self.channels):
            position |= {name: j for j, name in enumerate(known)}
        absent = [name for name in names if name not in position]
        # FlowJo compensates and renames the channels, and may or may not rename the matrix's.
        if any(map(is_compensated, self.channels if absent else names)):
            notes.append("FCS channels that are named as compensated are not compensated again.")
            return [], np.eye(0)
        if not any(number.strip("0.") for number in numbers):
            notes.append("FCS files whose spillover matrix has no numbers are read as they are.")
            return [], np.eye(0)
        advice = "Correct the file, or read it with --no-compensate."
        if absent:
            raise InputError(f"the spillover matrix names {listed(absent)}, not channels. {advice}")
        try:
            spillover = np.array(numbers, dtype=float).reshape(count, count)
            unmixing = np.linalg.inv(spillover)
        except ValueError:
            raise InputError(f"the spillover matrix is incomplete or singular. {advice}") from None
        if np.array_equal(spillover, np.eye(count)):
            return [], np.eye(0)
        notes.append("FCS files are compensated with their own spillover matrices.")
        return [position[name] for name in names], unmixing


def _factor(text: str) -> float:
    """1 where it is not stated. Some instruments write a decimal comma."""
    return 1 if is_missing(text) else float(text.replace(",", ".")) or 1


def _bare(channel: str) -> str:
    """Programs that save a file again respell its channels, as 530/30-A to 530_30-A."""
    return re.sub(r"[\W_]", "", fold(channel))


def _channels(data: DataSet) -> list[str]:
    return [tidy(name) or f"P{n}" for n, name in enumerate(data.each("n"), 1)]


def tables(file: File, intake: Intake) -> list[Table]:
    """Data sets with the same channels are samples. Others are views of one sample, as in LMD."""
    chosen = intake.options.data_set
    sets = list(islice(data_sets(file.path, intake), chosen or intake.limits.conditions + 1))
    intake.admit_conditions(len(sets), "data sets")
    if chosen and chosen > len(sets):
        raise InputError(f"there is no data set {chosen}; it has {len(sets)}.")
    if chosen or len(sets) == 1:
        return [FcsTable(file, sets[-1], intake)]
    if len({tuple(_channels(data)) for data in sets}) > 1:
        return [_first_readable(file, sets, intake)]
    found: list[Table] = []
    for number, data in enumerate(sets, 1):
        with located(f"data set {number} (--data-set reads another alone)"):
            found.append(table := FcsTable(file, data, intake))
        table.name, table.where = f"{table.name} {number}", f"{file.name}, data set {number}"
    return found


def _first_readable(file: File, sets: list[DataSet], intake: Intake) -> Table:
    for number, data in enumerate(sets, 1):
        with suppress(InputError):
            table = FcsTable(file, data, intake)
            which = "the first" if number == 1 else f"number {number}, the first readable one,"
            intake.notes.append(
                f"{file.name}: read {which} of {len(sets)} data sets with different channels; "
                "--data-set chooses another."
            )
            return table
    return FcsTable(file, sets[0], intake)  # which says why it cannot be read
