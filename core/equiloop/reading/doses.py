"""A design's doses, as plain numbers or with units."""

import re
import unicodedata
from collections.abc import Sequence

import pyarrow as pa

from equiloop.basics.errors import InputError
from equiloop.basics.names import listed, quoted
from equiloop.reading import numbers
from equiloop.reading.intake import Intake

_DOSE = re.compile(r"([\d.,'’ ]*\d(?:[eE][-+]?\d+)?) ?([^\d\s.,+-]\D*)?")
_UNIT = re.compile(r"([pnuμm]?)(m|mol/l|g/ml|g/l)")
_POWERS = {"p": -12, "n": -9, "u": -6, "μ": -6, "m": -3, "": 0}

Amount = tuple[float, str]
"""A number and its unit, which may be empty."""


def amounts(doses: Sequence[tuple[str, str]], intake: Intake) -> list[Amount | None]:
    """Each (place, text) as an amount, or None where it is empty."""
    parts = [_DOSE.fullmatch(unicodedata.normalize("NFKC", text)) for _, text in doses]
    texts = pa.array([part and part[1] for part in parts], pa.string())
    if all(numbers.is_missing(text) for _, text in doses):
        return [None] * len(doses)
    mark = intake.options.decimal
    values, wrong = numbers.parse(texts, numbers.decimal_mark([texts]) if mark == "auto" else mark)
    for (where, text), part, is_wrong in zip(doses, parts, wrong, strict=True):
        if is_wrong or not (part or numbers.is_missing(text)):
            intake.fault(
                f"{where}: the dose {quoted(text)} is not an amount, such as 0.5 or 10 nM. "
                "Correct or empty it."
            )
    return [
        (float(value), (part[2] or "").casefold()) if part and not is_wrong else None
        for part, value, is_wrong in zip(parts, values, wrong, strict=True)
    ]


def factors(units: set[str]) -> dict[str, float]:
    """What turns each of one reagent's units into the smallest of them."""
    if len(units) < 2:
        return dict.fromkeys(units, 1.0)
    known = [match for unit in units if (match := _UNIT.fullmatch(unit))]
    if len(known) < len(units) or len({match[2] for match in known}) > 1:
        raise InputError(f"its doses are in {listed(sorted(units))}. Give them in one unit.")
    least = min(_POWERS[match[1]] for match in known)
    return {match[0]: 10.0 ** (_POWERS[match[1]] - least) for match in known}
