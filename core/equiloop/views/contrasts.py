"""How groups of cells differ: in words, and as a network beside the edges' sizes."""

from collections.abc import Iterator
from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd

from equiloop.basics.names import counted, listed, quoted
from equiloop.data.outcome import Outcome
from equiloop.views import diagrams
from equiloop.views.colours import BLUE, GREEN, INK, MUTED, ORANGE, PURPLE, SKY, VERMILION
from equiloop.views.labels import in_hundredths, labels
from equiloop.views.sheet import MARGIN, Picture, Sheet, text_width
from equiloop.views.view import THRESHOLD

_LEAST_ROWS, _MOST_ROWS = 5, 20
_COLOURS, _MARKERS = (BLUE, ORANGE, GREEN, PURPLE, SKY, INK), "os^DvPX"
_GREY, _AXIS, _KEY = "#9aa5b1", 260, 15


def findings(result: Outcome) -> Iterator[str]:
    table = result.contrast
    differing, drawn = table[table.probability >= THRESHOLD], len(_likely(table))
    between = f"between the {len(result.groups)} groups of {quoted(result.options['by'])}"
    if differing.empty:
        yield (
            f"Of {counted(drawn, 'edge')}, none differs {between} with a probability of "
            f"{THRESHOLD:g} or more."
        )
        return
    yield (
        f"Of {counted(drawn, 'edge')}, {len(differing):,} "
        f"{'differs' if len(differing) == 1 else 'differ'} {between} with a probability of "
        f"{THRESHOLD:g} or more: {listed(differing.cause + ' → ' + differing.effect)}."
    )
    yield f"Of these differences, {result.expected_false_differences:.1f} are expected to be false."


def pictures(result: Outcome) -> Iterator[Picture]:
    caption = (
        f"The edges that some group has, with a probability of at least {THRESHOLD:g}. Those that "
        "differ between the groups with that probability are orange. An arrow activates, a bar "
        "inhibits, and a ring changes its sign. Below are the edges likeliest to differ, with each "
        "group's slope and its 90% interval."
    )
    yield Picture("contrast", "Edges that differ", caption, partial(_draw, result))


def _likely(table: pd.DataFrame) -> pd.DataFrame:
    return table[table.edge_probability >= THRESHOLD]


def _draw(result: Outcome) -> Sheet:
    table, short = (
        result.contrast,
        dict(zip(result.variables, labels(result.variables), strict=True)),
    )
    ends = ["cause", "effect"]
    sizes = result.group_sizes.assign(up=lambda t: t.lower > 0, down=lambda t: t.upper < 0)
    edges = _likely(table).join(sizes.groupby(ends)[["up", "down"]].any(), on=ends)
    styles = {
        (short[e.cause], short[e.effect]): (
            int(e.up) - int(e.down),
            *((VERMILION, 2.6) if e.probability >= THRESHOLD else (_GREY, 1.1)),
        )
        for e in edges.itertuples()
    }
    graph = diagrams.Graph.of(list(short.values()), styles)

    rows = table.head(np.clip((table.probability >= THRESHOLD).sum(), _LEAST_ROWS, _MOST_ROWS))
    texts = [f"{short[e.cause]} → {short[e.effect]}" for e in rows.itertuples()]
    names, left = labels(result.groups), MARGIN + 8 + max(map(text_width, texts))
    row, top, key = np.clip(6 * len(names) + 8, 20, 60), graph.height + 52, left + _AXIS + 80
    width = key + 24 + max(text_width(name, 8) for name in names) + MARGIN
    sheet = Sheet(max(width, graph.width), top + max(row * len(rows) + 48, _KEY * len(names) + 24))
    graph.draw(sheet)
    keys = {
        "differs": {"color": VERMILION, "lw": 2.6},
        "no clear difference": {"color": _GREY, "lw": 1.1},
    }
    sheet.legend(MARGIN, graph.height + 8, keys)

    axes = sheet.axes(left, top, _AXIS, row * len(rows))
    unit = "slope, in standard deviations" if result.options["standardize"] else "slope"
    axes.set(ylim=(len(rows) - 0.5, -0.5), yticks=[], xlabel=unit)
    axes.spines.left.set_visible(False)
    axes.axvline(0, color=INK, lw=0.8)
    axes.hlines(
        np.arange(len(rows)) - 0.5, 0, 1, _GREY, lw=0.4, transform=axes.get_yaxis_transform()
    )
    sheet.text(left + _AXIS + 10, top - 8, "P(differs)", 8, color=MUTED)
    for number, (text, probability) in enumerate(zip(texts, rows.probability, strict=True)):
        y, colour = top + (number + 0.5) * row, VERMILION if probability >= THRESHOLD else MUTED
        sheet.text(left - 8, y, text, ha="right")
        sheet.text(left + _AXIS + 10, y, in_hundredths(probability), color=colour)
    shown = rows[ends].merge(sizes).groupby("group", sort=False)
    marks = zip(shown, names, cycle(_COLOURS), cycle(_MARKERS), strict=False)
    for number, ((_, own), name, colour, marker) in enumerate(marks):
        ys = np.arange(len(rows)) + 0.8 * ((number + 0.5) / len(names) - 0.5)
        axes.hlines(ys, own.lower, own.upper, color=colour, lw=1.2)
        axes.plot(own["size"], ys, marker, color=colour, ms=4)
        style = {"color": colour, "marker": marker, "ms": 4}
        sheet.legend(key, top + (number + 0.5) * _KEY, {name: style})
    return sheet
