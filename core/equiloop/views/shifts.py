"""What the experiment did, beside what the network makes of it."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from equiloop.data.outcome import Outcome
from equiloop.views.heatmaps import TWO_SIDED
from equiloop.views.labels import labels
from equiloop.views.sheet import MARGIN, Picture, Sheet, text_width

_PANELS = "observed", "fitted", "unexplained"
_MOST_CONDITIONS, _MOST_VARIABLES = 60, 30
_CELL, _GAP = 11, 18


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
    sides = [table[side].unique() for side in ("condition", "variable")]
    table = table.set_index(["condition", "variable"])  # a large study lists only clear shifts
    table = table.reindex(pd.MultiIndex.from_product(sides), fill_value=0)
    down, across = map(labels, sides)
    left, top = (MARGIN + 8 + max(text_width(t, 8) for t in texts) for texts in (down, across))
    cell = max(_CELL, 70 / len(across))
    top, width, height = top + 16, cell * len(across), _CELL * len(down)
    sheet = Sheet(left + len(_PANELS) * (width + _GAP), top + height + 64)
    reach = float(np.nanquantile(table.observed.abs(), 0.99)) or 1
    colours = ScalarMappable(Normalize(-reach, reach), TWO_SIDED)
    for row, text in enumerate(down):
        sheet.text(left - 5, top + (row + 0.5) * _CELL, text, 8, ha="right")
    for number, name in enumerate(_PANELS):
        x = left + number * (width + _GAP)
        sheet.text(x, MARGIN, name, 10, weight="bold")
        for column, text in enumerate(across):
            sheet.text(x + (column + 0.5) * cell, top - 5, text, 8, rotation=90)
        axes = sheet.axes(x, top, width, height)
        values = table[name].to_numpy().reshape(len(down), len(across))
        axes.imshow(colours.to_rgba(values), aspect="auto", interpolation="none")
        axes.set_axis_off()
    key = sheet.axes(left, top + height + 14, 160, 8)
    sheet.figure.colorbar(colours, key, orientation="horizontal", label=unit)
    return sheet
