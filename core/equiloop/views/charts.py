"""Pictures with axes: the curve, graphs' scores, predictions and their validation."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from equiloop.views.colours import BLUE, GREEN, INK, MUTED, PURPLE, RULE, VERMILION
from equiloop.views.labels import label, labels
from equiloop.views.sheet import MARGIN, Sheet, text_width

_ROW = 17
_MARKS = (("o", BLUE), ("s", VERMILION), ("^", GREEN), ("D", PURPLE))
_MOST_LABELLED_STEPS = 45


def rows(names: Iterable[str], axis_title: str) -> tuple[Sheet, Axes]:
    """Axes with one named row for each y = 0, 1, … from the top, and a line for a legend above."""
    texts = list(names)
    left = MARGIN + 8 + max(map(text_width, texts), default=0)
    height = _ROW * max(len(texts), 1)
    sheet = Sheet(left + 360 + 2 * MARGIN, height + 84)
    axes = sheet.axes(left, 36, 360, height)
    axes.set(ylim=(height / _ROW - 0.5, -0.5), yticks=[], xlabel=axis_title, axisbelow=True)
    axes.spines.left.set_visible(False)
    axes.grid(axis="x", lw=0.5)
    for number, text in enumerate(texts):
        sheet.text(left - 8, 36 + (number + 0.5) * _ROW, text, ha="right")
    return sheet, axes


def curve(table: pd.DataFrame, bend: int | None) -> Sheet:
    """Mooij and Heskes, Figure 6, with the edge that enters written under each step."""
    entered = [label(text) for text in table.entered.fillna("")]
    labelled = len(table) <= _MOST_LABELLED_STEPS and any(entered)
    below = max(text_width(text, 7.5) for text in entered) + 10 if labelled else 0
    width = max(380, 11 * len(table) * labelled)
    sheet = Sheet(width + 100, 290 + below)
    axes = sheet.axes(80, 24, width, 220)
    axes.plot(table.max_edges, table.neg_log_evidence, "o-", color=BLUE, ms=3.5, lw=1.3)
    axes.set(xlabel="most edges allowed", ylabel="negative log evidence (lower is better)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(axis="y", lw=0.5)
    if bend is not None:
        at_bend = table.neg_log_evidence[table.max_edges == bend]
        axes.axvline(bend, color=VERMILION, lw=1, ls="--")
        axes.plot([bend] * len(at_bend), at_bend, "o", color=VERMILION, ms=7)
        above = axes.get_xaxis_transform()
        axes.text(bend, 1.02, f"bend at {bend}", color=VERMILION, ha="center", transform=above)
    if labelled:
        xs = 80 + np.interp(table.max_edges, axes.get_xlim(), (0, width))
        sheet.text(72, 290, "enters", 8, ha="right", color=MUTED)
        for x, text in zip(xs, entered, strict=True):
            sheet.text(x, 284, text, 7.5, rotation=90, ha="right")
    return sheet


def scores(table: pd.DataFrame) -> Sheet:
    graphs = {name: row for row, name in enumerate(table.graph.unique())}
    sheet, axes = rows(labels(graphs), "negative log evidence (lower is better)")
    axes.xaxis.set_major_locator(MaxNLocator(5))
    keys = {}
    models = table.groupby(["prior", "noise"], sort=False)
    for ((prior, noise), scored), (marker, colour) in zip(models, _MARKS, strict=False):
        style = keys[f"{prior}, {noise}"] = {"marker": marker, "color": colour, "ls": "", "ms": 5}
        axes.plot(scored.neg_log_evidence, scored.graph.map(graphs), **style)  # type: ignore[arg-type]
    sheet.legend(0, MARGIN, keys)
    return sheet


def prediction(table: pd.DataFrame, axis_title: str) -> Sheet:
    table = table.sort_values("shift", ascending=False, kind="stable")
    sheet, axes = rows(labels(table.variable), axis_title)
    ys = np.arange(len(table))
    axes.axvline(0, color=INK, lw=0.8)
    axes.hlines(ys, table.lower, table.upper, color=BLUE, lw=1.6)
    axes.plot(table["shift"], ys, "o", color=BLUE, ms=4.5)
    for y in ys[table["shift"].isna()]:
        style = {"va": "center", "style": "italic", "color": MUTED}
        axes.text(0.02, y, "the model cannot say", transform=axes.get_yaxis_transform(), **style)  # type: ignore[arg-type]
    keys = {"predicted shift, with its interval": {"color": BLUE, "marker": "o", "ms": 4.5}}
    if "sum_of_parts" in table:
        mark = keys["sum of the parts"] = {"color": VERMILION, "marker": "x", "ls": "", "ms": 5}
        axes.plot(table.sum_of_parts, ys, **mark)  # type: ignore[arg-type]
    sheet.legend(MARGIN, MARGIN, keys)
    return sheet


def validation(table: pd.DataFrame) -> Sheet:
    table = table.dropna(subset="predicted")
    sheet = Sheet(400, 400)
    axes = sheet.axes(64, 36, 316, 316)
    inside = table.observed.between(table.lower, table.upper)
    many = len(table) > 1000
    keys = {}
    for text, part, marker, colour in (
        ("observed inside the interval", table[inside], "o", BLUE),
        ("outside it", table[~inside], "x", VERMILION),
    ):
        style = keys[text] = {"marker": marker, "color": colour, "ls": "", "ms": 2 if many else 4}
        axes.vlines(part.observed, part.lower, part.upper, color=RULE, lw=0.8, rasterized=many)
        axes.plot(part.observed, part.predicted, rasterized=many, **style)  # type: ignore[arg-type]
    shifts = np.r_[table.observed, table.predicted, 0]
    pad = 0.1 * np.ptp(shifts) or 1
    limits = shifts.min() - pad, shifts.max() + pad
    axes.plot(limits, limits, color=MUTED, lw=0.8, ls="--", zorder=1)
    axes.set(xlim=limits, ylim=limits, xlabel="observed shift", ylabel="predicted shift")
    sheet.legend(64, MARGIN, keys)
    return sheet


def still_open(plan: pd.DataFrame) -> Sheet:
    sheet = Sheet(440, 270)
    axes = sheet.axes(64, 36, 356, 186)
    keys = {}
    series = {"effects": "direct effects", "covariances": "noise covariances"}
    for (name, text), (marker, colour) in zip(series.items(), _MARKS, strict=False):
        after = plan[f"open_{name}"].tolist()
        before = after[0] + plan[f"new_{name}"].iloc[0]
        style = keys[text] = {"marker": marker, "color": colour, "ms": 4}
        axes.plot([before, *after], clip_on=False, **style)  # type: ignore[arg-type]
    axes.set(xlabel="experiments done", ylabel="still unidentified", ylim=(0, None))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    axes.grid(axis="y", lw=0.5)
    sheet.legend(64, MARGIN, keys)
    return sheet


def errors(by_predictor: dict[str, float | None]) -> Sheet:
    known = {name: error for name, error in by_predictor.items() if error is not None}
    sheet, axes = rows((name.replace("_", " ") for name in known), "mean squared error")
    colours = [BLUE if name == "model" else "#9aa5b1" for name in known]
    bars = axes.barh(range(len(known)), list(known.values()), height=0.7, color=colours)
    axes.bar_label(bars, fmt="%.3g", padding=3)
    axes.margins(x=0.15)
    return sheet
