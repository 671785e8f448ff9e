"""Missing values. A job either leaves out their rows, or holds their places with stand-ins."""

from dataclasses import replace
from itertools import compress

import numpy as np

from equiloop.basics.errors import InputError
from equiloop.basics.names import counted, listed, quoted
from equiloop.data.study import Study


def has_gaps(study: Study) -> bool:
    return any(c.missing is not None for c in study.conditions)


def gaps(study: Study) -> np.ndarray:
    """Conditions by variables: how many values are missing."""
    none = np.zeros(len(study.variables), int)
    return np.array([none if c.missing is None else c.missing.sum(0) for c in study.conditions])


def worst(counts: np.ndarray, names: list[str] | tuple[str, ...]) -> list[str]:
    """Where most values are missing, for a message."""
    most = np.argsort(-counts, kind="stable")[:5]
    return [f"{quoted(names[j])} in {counts[j]:,}" for j in most if counts[j]]


def admit_loss(
    sizes: dict[str, tuple[int, int]], unplaced: int, causes: list[str], limit: float, advice: str
) -> str:
    """The note on rows that are left out, unless they are too many.

    `sizes` are each condition's rows, before and after. `unplaced` rows had no condition.
    """
    total = sum(before for before, _ in sizes.values()) + unplaced
    lost = total - sum(after for _, after in sizes.values())
    account = f"{lost:,} of {counted(total, 'cell')} lack a value ({'; '.join(causes)})"
    advice += "Fill them in, leave the column out with --exclude, or raise --max-missing."
    if lost > limit * total:
        raise InputError(f"{account}, which is more than {limit:.0%}. {advice}")
    for name, (before, after) in sizes.items():
        if not after or after < (1 - max(limit, 0.5)) * before:
            raise InputError(
                f"{account}, and only {after:,} of {before:,} would remain in "
                f"condition {quoted(name)}. {advice}"
            )
    return f"{account} and are left out."


def complete_rows(study: Study) -> Study:
    """Without the cells that lack a value, and with a note of them."""
    if not has_gaps(study):
        return study
    kept = tuple(
        c if c.missing is None else c.take(c.missing.sum(1) == 0) for c in study.conditions
    )
    pairs = zip(study.conditions, kept, strict=True)
    sizes = {c.name: (len(c.cells), len(own.cells)) for c, own in pairs}
    causes = worst(gaps(study).sum(0), study.variables)
    advice = "Only the full model can use the rest of such cells. "
    note = admit_loss(sizes, 0, causes, study.max_missing, advice)
    return replace(study, conditions=kept, notes=(*study.notes, note))


def with_stand_ins(study: Study) -> Study:
    """Each gap holds another cell's value, of its own condition if that has any.

    Ranges, spreads and transforms are then as they would have been. `missing` still marks the gaps,
    and no model may take what is in them as measured.
    """
    if not has_gaps(study):
        return study
    rng, cells = np.random.default_rng(0), np.vstack([c.cells for c in study.conditions])
    if (empty := np.isnan(cells).all(0)).any():
        raise InputError(
            f"These cells have no values of {listed(compress(study.variables, empty))}. Leave "
            "such columns out with --exclude."
        )
    conditions = []
    for c in study.conditions:
        if c.missing is not None:
            filled = c.cells.copy()
            for j in np.flatnonzero(np.isnan(filled).any(0)):
                donors = cells[:, j] if c.missing[:, j].all() else c.cells[:, j]
                count = c.missing[:, j].sum()
                filled[c.missing[:, j], j] = rng.choice(donors[~np.isnan(donors)], count)
            c = replace(c, cells=filled)
        conditions.append(c)
    return replace(study, conditions=tuple(conditions))
