"""What a prediction and a validation say, in words."""

from collections.abc import Iterator

import pandas as pd

from equiloop.basics.names import counted, listed
from equiloop.data.outcome import Outcome
from equiloop.views.methods import planned

_PREDICTORS = {
    "model": "the model",
    "no_change": "no change",
    "mean_of_others": "the others' mean",
    "sum_of_singles": "the sum of the single reagents",
}


def predicted(result: Outcome) -> Iterator[str]:
    table = result.prediction
    others = table[~table.is_target] if "is_target" in table else table
    rise, fall = _beside_zero(others, others["shift"], others.lower, others.upper)
    what = counted(len(others), "other variable" if len(others) < len(table) else "variable")
    moves = [f"{who} would clearly {how}" for who, how in ((rise, "rise"), (fall, "fall")) if who]
    clear = "; ".join(moves) or "none would clearly move"
    yield f"With {planned(result.options)}, of {what}, {clear}."
    if unknown := others["shift"].isna().sum():
        yield f"For {unknown}, the model cannot say."
    if "departure" in others:
        ends = others.departure_lower, others.departure_upper
        sides = zip(_beside_zero(others, others.departure, *ends), ("above", "below"), strict=True)
        where = "; ".join(f"{names} would end {side} it" for names, side in sides if names)
        yield (
            f"Together they depart from the sum of their parts: {where}."
            if where
            else "Together they do not clearly depart from the sum of their parts."
        )


def _beside_zero(
    table: pd.DataFrame, size: pd.Series, lower: pd.Series, upper: pd.Series
) -> tuple[str, str]:
    """The variables that are clearly above 0 and those clearly below, the farthest first."""
    order = (size / table.resting_sd).abs().sort_values(ascending=False, kind="stable").index
    names = table.variable[order]
    return listed(names[lower[order] > 0]), listed(names[upper[order] < 0])


def validated(result: Outcome) -> Iterator[str]:
    if "folds" in result.summary:
        held_out = counted(result.validation.condition.nunique(), "condition")
        yield f"Held out: {held_out}, in {counted(result.folds, 'fold')}."
    for start, errors in (
        ("The mean squared error is", result.errors),
        ("On the combinations alone it is", result.summary.get("errors_of_combinations", {})),
    ):
        if parts := [f"{x:.3g} for {_PREDICTORS[k]}" for k, x in errors.items() if x is not None]:
            yield f"{start} {', '.join(parts)}."
    if result.coverage is not None:
        level = result.options["level"]
        yield f"The {level:.0%} intervals cover {result.coverage:.0%} of the observed shifts."
