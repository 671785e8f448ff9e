"""Each reagent's strength over its doses."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import NullLocator

from equiloop.data.outcome import Outcome
from equiloop.views.colours import BLUE, INK, MUTED, VERMILION
from equiloop.views.labels import labels
from equiloop.views.sheet import MARGIN, Picture, Sheet

_MOST_PANELS, _ACROSS, _MOST_TICKS = 24, 4, 5
_WIDTH, _HEIGHT = 170, 110
_ERRORS = 1.645
"""Standard errors on each side of a 90% interval."""
_MARKS: dict[str, dict[str, Any]] = {
    "one condition": {"color": INK, "marker": "o", "ms": 3, "ls": ""},
    "off the curve": {"color": VERMILION, "marker": "x", "ms": 5, "ls": ""},
}


def pictures(result: Outcome) -> Iterator[Picture]:
    reagents = list(result.dose_curves.reagent.unique())
    caption = (
        "How strongly each reagent acts, where 1 is all that it does at its highest dose. The line "
        "is the fitted curve, and each point what one condition shows, with 90% intervals."
    )
    if len(reagents) > _MOST_PANELS:
        caption += f" These are the first {_MOST_PANELS} reagents; dose_curves.csv has all."
    draw = partial(_panels, result.dose_curves, result.strengths, reagents[:_MOST_PANELS])
    yield Picture("dose_curves", "Dose curves", caption, draw)


def _panels(curves: pd.DataFrame, points: pd.DataFrame, reagents: list[str]) -> Sheet:
    across, step = min(len(reagents), _ACROSS), np.array([_WIDTH + 50, _HEIGHT + 62])
    sheet = Sheet(max(across * step[0], 300) + MARGIN, -(-len(reagents) // across) * step[1] + 28)
    sheet.legend(MARGIN, MARGIN, {"curve": {"color": BLUE}} | _MARKS)
    for number, (reagent, title) in enumerate(zip(reagents, labels(reagents), strict=True)):
        left, top = 52 + step * divmod(number, across)[::-1]
        curve, own = curves[curves.reagent == reagent], points[points.reagent == reagent]
        sheet.text(left, top - 10, title, weight="bold")
        axes = sheet.axes(left, top, _WIDTH, _HEIGHT)
        axes.fill_between(curve.dose, curve.lower, curve.upper, color=BLUE, alpha=0.18, lw=0)
        axes.plot(curve.dose, curve.strength, color=BLUE)
        reach = _ERRORS * own.standard_error
        axes.vlines(own.dose, own.observed - reach, own.observed + reach, MUTED, lw=0.6)
        for some, style in zip((own[~own.departs], own[own.departs]), _MARKS.values(), strict=True):
            axes.plot(some.dose, some.observed, **style)
        if own.observed.isna().all():
            sheet.text(left + 6, top + 8, "no clear effect: a guess", 8, color=MUTED)
        low, high = np.nanquantile(np.r_[own.observed, 0, 1.2], (0, 1)).clip(-1, 3)
        axes.set(xscale="log", xlabel="dose", ylim=(low - 0.1, high + 0.1))
        axes.set(ylabel="" if number % across else "strength")
        ticks = _ticks(own.dose.dropna().unique())
        axes.set_xticks(ticks, [f"{dose:.3g}" for dose in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
    return sheet


def _ticks(doses: np.ndarray) -> list[float]:
    """Of rising doses, those that leave each other room."""
    ticks, gap = [doses[0]], (4 * doses[-1] / doses[0]) ** (1 / (_MOST_TICKS + 1))
    for dose in doses:
        ticks += [dose] * bool(dose > gap * ticks[-1])
    return ticks
