"""Pictures of labelled matrices."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection, QuadMesh
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.patches import Rectangle

from equiloop.views.colours import BLUE, INK, MUTED, RULE, VERMILION
from equiloop.views.labels import in_hundredths, labels
from equiloop.views.sheet import MARGIN, Sheet, text_width

_ONE_SIDED = LinearSegmentedColormap.from_list("one-sided", ["#f7fafc", "#7db9de", BLUE, "#08306b"])
_TWO_SIDED = LinearSegmentedColormap.from_list("two-sided", [BLUE, "#f7f7f7", VERMILION])
_MOST_VECTOR_CELLS = 900
_KEY_WIDTH = 120


@dataclass(frozen=True)
class Scale:
    """What the colours mean."""

    title: str
    low: float = 0
    high: float = 1
    two_hues: bool = False
    missing: str = "unidentified"
    number: Callable[[float], str] = "{:.2f}".format
    least: float = 0.1
    """A small matrix writes out its entries from this size on, as `number` gives them."""

    def colours(self, values: np.ndarray) -> np.ndarray:
        """RGBA, transparent for NaN."""
        palette = _TWO_SIDED if self.two_hues else _ONE_SIDED
        return palette(Normalize(self.low, self.high)(values))


PROBABILITY = Scale("probability", number=in_hundredths)


def matrix(table: pd.DataFrame, scale: Scale, rows: str, columns: str) -> Sheet:
    """`rows` and `columns` say what each side lists. Missing entries are hatched."""
    values = table.to_numpy(float)
    cell = float(np.clip(760 / max(values.shape), 5, 24))
    sheet, box = _labelled(table.index, table.columns, cell, cell, rows, columns)
    colours = scale.colours(values)
    missing = np.isnan(values)
    if table.index.equals(table.columns) and not np.nan_to_num(np.diag(values)).any():
        diagonal = np.diag_indices(len(values))
        colours[diagonal], missing[diagonal] = (0.86, 0.88, 0.9, 1), False
    if missing.any():
        _hatch(sheet, *box)
    _fill(sheet, box, colours)
    _rule(sheet, box, values.shape, every=1 if cell >= 12 else 10)
    if cell == 24:
        for row, column in np.argwhere(np.abs(values) >= scale.least):
            dark = colours[row, column, :3] @ (0.3, 0.59, 0.11) < 0.5
            x, y = box[0] + (column + 0.5) * cell, box[1] + (row + 0.5) * cell
            text = scale.number(values[row, column]).replace("-", "−")
            sheet.text(x, y, text, 7, ha="center", color="white" if dark else INK)
    _key(sheet, box, scale, missing.any())
    return sheet


def cells(table: pd.DataFrame, scale: Scale) -> Sheet:
    """A band for each condition and a line for each cell (Mooij and Heskes, Figure 3a)."""
    bands = table.groupby(level=0, sort=False)
    height = float(np.clip(560 / len(bands), 5, 64))
    lines = np.linspace(0, 1, int(2 * height), endpoint=False)
    values = np.vstack([b.to_numpy(float)[(lines * len(b)).astype(int)] for _, b in bands])
    width = float(np.clip(760 / table.shape[1], 5, 24))
    sheet, box = _labelled(table.index.unique(), table.columns, height, width, "condition", "")
    _fill(sheet, box, scale.colours(values))
    _rule(sheet, box, (len(bands), table.shape[1]), every=1 if min(width, height) >= 12 else 10)
    _key(sheet, box, scale, with_missing=False)
    return sheet


def panels(values: dict[str, np.ndarray], rows: pd.Index, columns: pd.Index, scale: Scale) -> Sheet:
    """Matrices side by side, each under its title. They share the rows' names and the key."""
    down, across, size, line, gap = labels(rows), labels(columns), 8, 11, 18
    left, top = (MARGIN + 8 + max(text_width(t, size) for t in texts) for texts in (down, across))
    cell = max(line, 70 / len(across))
    top, width, height = top + 16, cell * len(across), line * len(down)
    sheet = Sheet(left + len(values) * (width + gap), top + height + 62)
    for row, text in enumerate(down):
        sheet.text(left - 5, top + (row + 0.5) * line, text, size, ha="right")
    for number, (title, matrix) in enumerate(values.items()):
        x = left + number * (width + gap)
        sheet.text(x, MARGIN, title, 10, weight="bold")
        for column, text in enumerate(across):
            sheet.text(x + (column + 0.5) * cell, top - 5, text, size, rotation=90)
        _fill(sheet, (x, top, width, height), scale.colours(matrix))
    _key(sheet, (left, top, width, height), scale, with_missing=False)
    return sheet


def plan(experiments: list[list[str]], variables: list[str]) -> Sheet:
    """A row for each experiment, with a dot for each of its targets."""
    cell = float(np.clip(760 / len(variables), 5, 20))
    steps = pd.Index(range(1, len(experiments) + 1))
    sheet, box = _labelled(steps, pd.Index(variables), cell, cell, "experiment", "targets")
    _rule(sheet, box, (len(steps), len(variables)), every=1)
    targeted = np.array([np.isin(variables, targets) for targets in experiments])
    ys, xs = (np.argwhere(targeted).T + 0.5) * cell
    sheet.line(box[0] + xs, box[1] + ys, ls="", marker="o", ms=0.55 * cell, color=BLUE)
    return sheet


def _labelled(
    row_names: pd.Index,
    column_names: pd.Index,
    row_height: float,
    column_width: float,
    rows: str,
    columns: str,
) -> tuple[Sheet, tuple[float, float, float, float]]:
    """A sheet with the names round an empty box, and the box: left, top, width, height."""
    size = min(9, 0.82 * min(row_height, column_width))
    down, across = labels(row_names), labels(column_names)
    left, top = (
        MARGIN + 22 + max(text_width(text, size) for text in sorted(texts, key=len)[-8:])
        for texts in (down, across)
    )
    width, height = len(across) * column_width, len(down) * row_height
    room = max(width, 2 * _KEY_WIDTH)
    sheet = Sheet(left + room + MARGIN, top + max(height, text_width(rows, 10) - 50) + 62)
    for number, text in enumerate(down):
        sheet.text(left - 5, top + (number + 0.5) * row_height, text, size, ha="right")
    for number, text in enumerate(across):
        sheet.text(left + (number + 0.5) * column_width, top - 5, text, size, rotation=90)
    sheet.text(left, MARGIN, columns, 10, color=MUTED)
    sheet.text(MARGIN, top, rows, 10, color=MUTED, rotation=90, ha="right")
    return sheet, (left, top, width, height)


def _fill(sheet: Sheet, box: tuple[float, ...], colours: np.ndarray) -> None:
    left, top, width, height = box
    rows, columns, _ = colours.shape
    xs, ys = np.linspace(left, left + width, columns + 1), np.linspace(top, top + height, rows + 1)
    mesh = QuadMesh(np.dstack(np.meshgrid(xs, ys)), antialiased=False, edgecolors="none")
    mesh.set(facecolor=colours.reshape(-1, 4), rasterized=rows * columns > _MOST_VECTOR_CELLS)
    sheet.add(mesh)


def _hatch(sheet: Sheet, left: float, top: float, width: float, height: float) -> None:
    style = {"hatch": "/////", "facecolor": "white", "edgecolor": MUTED, "lw": 0, "zorder": 0}
    sheet.add(Rectangle((left, top), width, height, **style))  # type: ignore[arg-type]


def _rule(sheet: Sheet, box: tuple[float, ...], shape: tuple[int, ...], every: int) -> None:
    left, top, width, height = box
    ys, xs = (np.r_[0:count:every, count] / count for count in shape)
    lines = [[(left, y), (left + width, y)] for y in top + ys * height]
    lines += [[(x, top), (x, top + height)] for x in left + xs * width]
    sheet.add(LineCollection(lines, colors=RULE, lw=0.5))


def _key(sheet: Sheet, box: tuple[float, ...], scale: Scale, with_missing: bool) -> None:
    left, top = box[0], box[1] + box[3] + 28
    sheet.text(left, top - 9, scale.title, 8)
    ramp = np.linspace(scale.low, scale.high, 20)[None]
    _fill(sheet, (left, top, _KEY_WIDTH, 8), scale.colours(ramp))
    for x, value, side in ((left, scale.low, "left"), (left + _KEY_WIDTH, scale.high, "right")):
        sheet.text(x, top + 16, f"{value:.3g}".replace("-", "−"), 8, ha=side, color=MUTED)
    if with_missing:
        _hatch(sheet, left + _KEY_WIDTH + 16, top - 2, 12, 12)
        sheet.text(left + _KEY_WIDTH + 33, top + 4, scale.missing, 8)
