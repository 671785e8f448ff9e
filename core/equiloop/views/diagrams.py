"""Pictures of nodes and arrows: the network, and graphs set against a reference."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.collections import LineCollection, PolyCollection

from equiloop.views import layout
from equiloop.views.colours import BLUE, INK, MUTED, PALE, RULE, VERMILION
from equiloop.views.labels import labels
from equiloop.views.layout import NODE_HEIGHT, node_width
from equiloop.views.network import Network
from equiloop.views.sheet import MARGIN, Sheet

_CIRCLE = np.exp(1j * np.linspace(-np.pi / 2, 1.5 * np.pi, 24))
# By sign, outlines that point along the real axis and touch the node at 0.
_HEADS = {
    1: np.array([0, -8 + 3.8j, -8 - 3.8j]),
    -1: np.array([5.5j, -2.2 + 5.5j, -2.2 - 5.5j, -5.5j]),
    0: 3 * _CIRCLE - 3,
}
_STATUSES: dict[str, tuple[str, float, Any]] = {
    "shared": (INK, 1.3, "solid"),
    "reversed": (VERMILION, 2.4, "solid"),
    "new": (BLUE, 2.0, (0, (3, 1))),
    "missing": ("#9aa5b1", 1.3, (0, (1, 1.6))),
}
_AIM = 0, (3, 1)
_ROOM_FOR_BENDS = 30
_CLEAR_OF_LINES, _CLEAR_OF_SIGNS = 9, 14


class Arrow(NamedTuple):
    cause: str
    effect: str
    bend: float
    sign: int
    colour: str
    width: float
    dashes: Any = "solid"


def line_width(probability: float) -> float:
    return 0.4 + 2.4 * probability**2


def network(net: Network) -> Sheet:
    names, aims = [net.labels[name] for name in net.nodes], len(net.targets) > 0
    places, (width, height) = _framed(names, net.positions, least_width=470)
    sheet = Sheet(width, height + 44 + 18 * (aims + bool(net.caveat)))
    styles: list[Any] = [
        (e.sign, VERMILION if e.in_loop else INK, line_width(e.probability))
        for e in net.edges.itertuples()
    ] + [(0, BLUE, line_width(p) / 2, _AIM) for p in net.targets.probability]
    arrows = [
        Arrow(net.labels[cause], net.labels[effect], bend, *style)
        for (cause, effect), bend, style in zip(net.pairs, net.bends, styles, strict=True)
    ]
    _draw(sheet, names, places, arrows, chosen=net.labels.get(net.view.around))
    if aims:
        sheet.legend(MARGIN, height + 44, {"a [reagent] acts on": {"color": BLUE, "ls": _AIM}})

    head = {"color": INK, "markevery": [2], "lw": 1.3, "ms": 6}
    signs = {
        "activates": head | {"marker": ">"},
        "inhibits": head | {"marker": "|", "ms": 10, "mew": 2},
        "sign not settled": head | {"marker": "o", "mfc": "white"},
        "on a feedback loop": {"color": VERMILION, "lw": 2.4},
    }
    samples = sorted({net.threshold, (net.threshold + 1) / 2, 1})
    widths = {f"probability {p:.2g}": {"color": INK, "lw": line_width(p)} for p in samples}
    sheet.legend(MARGIN, height + 8, signs)
    sheet.legend(MARGIN, height + 26, widths)
    sheet.text(MARGIN, height + 44 + 18 * aims, net.caveat, 8, weight="bold")
    return sheet


def differences(table: pd.DataFrame, graphs: list[str], variables: list[str]) -> Sheet:
    """A panel for each graph, with the nodes in the same places (Mooij and Heskes, Figure 5).

    The first of `graphs` is the reference.
    """
    short = dict(zip(variables, labels(variables), strict=True))
    table = table.assign(cause=table.cause.map(short), effect=table.effect.map(short))
    variables = list(short.values())
    every_edge = sorted(set(zip(table.cause, table.effect, strict=True)))
    places, (width, height) = _framed(variables, layout.positions(variables, every_edge), 220)
    across = min(len(graphs), max(int(1400 // width), int(np.sqrt(len(graphs)))))
    height += 20
    sheet = Sheet(max(across * width, 340), -(-len(graphs) // across) * height + 28)
    for number, (name, title) in enumerate(zip(graphs, labels(graphs), strict=True)):
        edges, title = table[table.graph == name], title + ("" if number else " (reference)")
        corner = np.array([number % across * width, number // across * height])
        pairs = list(zip(edges.cause, edges.effect, strict=True))
        bends = layout.bends(variables, places, pairs)
        arrows = [
            Arrow(cause, effect, bend, 1, *_STATUSES[status])
            for (cause, effect), bend, status in zip(pairs, bends, edges.status, strict=True)
        ]
        sheet.text(corner[0] + MARGIN, corner[1] + MARGIN, title, 11, weight="bold")
        _draw(sheet, variables, places + corner + (0, 20), arrows)
    keys = {status: {"color": c, "lw": w, "ls": d} for status, (c, w, d) in _STATUSES.items()}
    sheet.legend(MARGIN, sheet.height - MARGIN, keys)
    return sheet


class Graph(NamedTuple):
    """Nodes and arrows for the top of a sheet that has more on it."""

    names: list[str]
    places: np.ndarray
    arrows: list[Arrow]
    width: float
    height: float

    @classmethod
    def of(cls, names: list[str], styles: dict[tuple[str, str], tuple[Any, ...]]) -> "Graph":
        """`names` are labels. Each edge has a sign, a colour and a width; the first lie on top."""
        pairs = list(styles)
        places, size = _framed(names, layout.positions(names, sorted(pairs)), least_width=470)
        bends = zip(pairs, layout.bends(names, places, pairs), strict=True)
        return cls(names, places, [Arrow(*p, bend, *styles[p]) for p, bend in bends], *size)

    def draw(self, sheet: Sheet) -> None:
        _draw(sheet, self.names, self.places, self.arrows)


def _framed(
    names: Sequence[str], places: np.ndarray, least_width: float
) -> tuple[np.ndarray, np.ndarray]:
    """The places centred in a frame that holds every node, and that frame's size."""
    places = places - places.min(0)
    node = np.array([max(map(node_width, names)), NODE_HEIGHT])
    size = np.maximum(places.max(0) + node + (2 * _ROOM_FOR_BENDS + MARGIN), (least_width, 0))
    return places + (size - places.max(0)) / 2, size


def _pill(name: str) -> np.ndarray:
    radius = NODE_HEIGHT / 2
    return radius * _CIRCLE + np.repeat([1, -1], 12) * (node_width(name) / 2 - radius)


def _distance(name: str, offsets: np.ndarray) -> np.ndarray:
    """From the node's outline, for points given from its centre."""
    sideways = np.maximum(np.abs(offsets.real) - (node_width(name) - NODE_HEIGHT) / 2, 0)
    return np.hypot(sideways, offsets.imag) - NODE_HEIGHT / 2


def _xy(points: np.ndarray) -> np.ndarray:
    return np.c_[points.real, points.imag].round(2)


def _anchor(name: str, place: dict[str, np.ndarray], chosen: str | None) -> np.ndarray:
    """Where a node's lines aim: its centre, or in a neighbourhood its end nearest the chosen."""
    side = np.sign(place[chosen][0] - place[name][0]) if chosen else 0
    return place[name] + (side * (node_width(name) - NODE_HEIGHT) / 2, 0)


def _visible(arrow: Arrow, place: dict[str, np.ndarray], chosen: str | None) -> np.ndarray:
    """The line's points between its nodes, as complex numbers. Nodes that touch leave none."""
    start, end = (_anchor(name, place, chosen) for name in (arrow.cause, arrow.effect))
    t = np.linspace(0, 1, min(int(np.hypot(*(end - start))) * 2, 2000))
    points = layout.curve(start, end, arrow.bend, t) @ np.array([1, 1j])
    for name, gap in ((arrow.cause, 0), (arrow.effect, 5 if arrow.sign < 0 else 1.5)):
        points = points[_distance(name, points - complex(*place[name])) > gap]
    return points


def _short_of(points: np.ndarray, others: list[np.ndarray]) -> np.ndarray:
    """At a hub, a line stops where its sign is clear of the other lines, or else of their signs."""
    if others and len(points):
        from scipy.spatial import KDTree  # slow to import, and most pictures have no hub

        last_half = np.arange(len(points) - 1, len(points) // 2 - 1, -2)
        lines, tips = np.concatenate([line[::-4] for line in others]), [o[-1] for o in others]
        for obstacles, gap in ((lines, _CLEAR_OF_LINES), (tips, _CLEAR_OF_SIGNS)):
            distances, _ = KDTree(_xy(np.array(obstacles))).query(_xy(points[last_half]))
            if (free := last_half[distances >= gap]).size:
                return points[: free[0] + 1]
    return points


def _draw(
    sheet: Sheet,
    names: Sequence[str],
    places: np.ndarray,
    arrows: list[Arrow],
    chosen: str | None = None,
) -> None:
    """`names` are labels, and the most probable of `arrows` come first."""
    place = dict(zip(names, places, strict=True))
    linked = {name for arrow in arrows for name in (arrow.cause, arrow.effect)}
    arriving: dict[str, list[np.ndarray]] = defaultdict(list)
    drawn = []
    for arrow in arrows:
        if not len(points := _short_of(_visible(arrow, place, chosen), arriving[arrow.effect])):
            continue
        head = _HEADS[arrow.sign] * (0.75 + arrow.width / 8)
        tip, length = points[-1], -head.real.min()
        arriving[arrow.effect].append(points)
        points = points[(np.abs(points - tip) > length - 0.5) | (points == points[0])]
        line = points[np.linspace(0, len(points) - 1, 20 if arrow.bend else 2, dtype=int)]
        drawn.append((arrow, _xy(line), _xy(tip + head * np.exp(1j * np.angle(tip - points[-1])))))
    if drawn:
        arrows, lines, heads = map(list, zip(*drawn[::-1], strict=True))  # the most probable on top
        colours = [a.colour for a in arrows]
        widths, dashes = [a.width for a in arrows], [a.dashes for a in arrows]
        sheet.add(LineCollection(lines, colors=colours, lw=widths, linestyles=dashes, zorder=1))
        fills = [a.colour if a.sign else "white" for a in arrows]
        sheet.add(PolyCollection(heads, facecolors=fills, edgecolors=colours, lw=0.9, zorder=2))

    outlines = [BLUE if name == chosen else MUTED if name in linked else RULE for name in names]
    widths = [2.2 if name == chosen else 0.8 for name in names]
    pills = [_xy(complex(*place[name]) + _pill(name)) for name in names]
    sheet.add(PolyCollection(pills, facecolors=PALE, edgecolors=outlines, lw=widths, zorder=2.5))
    for name, (x, y) in place.items():
        sheet.text(x, y, name, 10, ha="center", color=INK if name in linked else MUTED)
