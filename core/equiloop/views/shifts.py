"""What the experiment did, beside what the network makes of it."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from equiloop.data.outcome import Outcome
from equiloop.views.heatmaps import Scale, panels
from equiloop.views.sheet import Picture, Sheet

_PANELS = ["observed", "fitted", "unexplained"]
_MOST_CONDITIONS, _MOST_VARIABLES = 60, 30


def findings(result: Outcome) -> Iterator[str]:
    if (share := result.summary.get("unexplained_share")) is not None:
        yield (
            f"The network leaves {share:.0%} of the observed shifts' squares unexplained. Their "
            f"own errors would leave about {result.noise_share:.0%}."
        )


def pictures(result: Outcome) -> Iterator[Picture]:
    table = result.shifts
    if table.condition.nunique() < 2:
        return
    squares = table.observed**2
    shown = table[
        table.condition.isin(
            squares.groupby(table.condition).sum().nlargest(_MOST_CONDITIONS).index
        )
        & table.variable.isin(squares.groupby(table.variable).sum().nlargest(_MOST_VARIABLES).index)
    ]
    caption = (
        "How far each condition moved each variable, what the network makes of that, and the "
        "difference. Colour in the third panel is what the network does not explain."
    )
    if len(shown) < len(table):
        caption += " These are the conditions and variables that moved most; shifts.csv has more."
    unit = "shift, in standard deviations" if result.options["standardize"] else "shift"
    yield Picture("shifts", "Observed beside fitted", caption, partial(_panels, shown, unit))


def _panels(table: pd.DataFrame, unit: str) -> Sheet:
    (down, rows), (across, columns) = map(pd.factorize, (table.condition, table.variable))
    values = np.zeros((len(_PANELS), len(rows), len(columns)))  # a large study lists only some
    values[:, down, across] = table[_PANELS].to_numpy().T
    reach = float(np.nanquantile(np.abs(values[0]), 0.99)) or 1
    scale = Scale(unit, -reach, reach, two_hues=True)
    return panels(dict(zip(_PANELS, values, strict=True)), rows, columns, scale)
