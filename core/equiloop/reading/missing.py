"""A missing value costs only itself. A row that cannot be placed, or has none, is left out."""

from itertools import compress

import numpy as np

from equiloop.basics.errors import InputError
from equiloop.basics.names import counted, listed, quoted
from equiloop.data.gaps import admit_loss, worst
from equiloop.reading.intake import Intake
from equiloop.reading.table import Rows


def usable_rows(
    cells: dict[str, list[np.ndarray]],
    unlabelled: dict[str, int],
    variables: list[str],
    covariates: list[str],
    intake: Intake,
) -> dict[str, Rows]:
    """Each condition's rows that have some variable and all covariates, which are its two arrays.

    `unlabelled` counts each file's rows with no condition.
    """
    names, limit = variables + covariates, intake.options.max_missing
    kept: dict[str, Rows] = dict.fromkeys(cells, slice(None))
    sizes = {name: (len(arrays[0]),) * 2 for name, arrays in cells.items()}
    fatal, gaps = np.zeros(len(names), int), np.zeros(len(variables), int)
    for name, arrays in cells.items():
        if all(np.isfinite(array).all() for array in arrays):
            continue
        if (infinite := np.isinf(np.hstack(arrays)).any(axis=0)).any():
            raise InputError(
                f"Condition {quoted(name)} has infinite values in "
                f"{listed(compress(names, infinite))}. Correct "
                "or empty them; if they are logarithms of 0, give the values before the logarithm."
            )
        own, beside = map(np.isnan, arrays)
        empty = np.asarray(own.all(axis=1, keepdims=True))
        kept[name] = usable = ~(empty[:, 0] | beside.any(axis=1))
        sizes[name] = len(own), int(usable.sum())
        fatal += np.hstack([own & empty, beside]).sum(axis=0)
        gaps += own[usable].sum(axis=0)

    causes = worst(fatal, names)
    causes += [f"the condition in {n:,} of {where}" for where, n in unlabelled.items() if n][:5]
    if causes:
        intake.notes.append(admit_loss(sizes, sum(unlabelled.values()), causes, limit, ""))
    if gaps.any():
        _admit_gaps(gaps, sum(after for _, after in sizes.values()), variables, intake)
    return kept


def _admit_gaps(gaps: np.ndarray, rows: int, variables: list[str], intake: Intake) -> None:
    limit = max(intake.options.max_missing, 0.5)
    if (scarce := gaps > limit * rows).any():
        raise InputError(
            f"Of {counted(rows, 'cell')}, more than {limit:.0%} lack a value "
            f"({'; '.join(worst(gaps * scarce, variables))}). Fill them in, leave the column out "
            "with --exclude, or raise --max-missing."
        )
    intake.notes.append(
        f"Missing: {gaps.sum():,} of {counted(rows * len(gaps), 'value')} "
        f"({'; '.join(worst(gaps, variables))})."
    )
