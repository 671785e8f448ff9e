"""Where a network's nodes go: neighbours close, causes above effects, and no label on another.

Positions are in points, with y growing downwards.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from equiloop.views.labels import label

NODE_HEIGHT = 20.0
APART = 12
"""The bend that keeps an edge off its reverse."""
_ROW = 62.0
_FEW = 25
_FAN_ROW = 30.0
_BENDS = (0, APART, -APART, 22, -22, 34, -34, 48, -48)


def node_width(name: str) -> float:
    """Room for the name in 10-point type."""
    return 18 + sum(7.6 if c.isupper() or c in "mw" or not c.isascii() else 6 for c in label(name))


def positions(names: Sequence[str], edges: Sequence[tuple[str, str]]) -> np.ndarray:
    """One (x, y) for each name. Variables without an edge stand in rows at the bottom."""
    number = {name: i for i, name in enumerate(names)}
    pairs = np.array([(number[a], number[b]) for a, b in edges], dtype=int).reshape(-1, 2)
    linked = np.unique(pairs)
    alone = np.setdiff1d(np.arange(len(names)), linked)
    column = max(map(node_width, names), default=0) + 14
    places = np.zeros((len(names), 2))
    if len(linked):
        step = max(column + 22, 88)
        z = _flowing(len(linked), np.searchsorted(linked, pairs))
        places[linked] = _on_grid(_spread(z, step), step)
        if len(linked) <= _FEW:
            _step_aside(names, places, linked, pairs, step)
        places[linked] -= places[linked].min(0)
    width, bottom = places.max(0, initial=0)
    per_row = max(int(width // column) + 1, int(np.sqrt(len(alone) * 60 / column)), 4)
    rows, columns = np.divmod(np.arange(len(alone)), per_row)
    places[alone] = np.c_[columns * column, bottom + _ROW * (len(linked) > 0) + rows * 30]
    return places


def with_reagents(
    places: dict[str, np.ndarray], edges: Sequence[tuple[str, str]], aims: pd.DataFrame
) -> dict[str, np.ndarray]:
    """`places`, and for each cause of `aims` a free one near its effects, and off the edges."""
    places = dict(places)
    t = np.linspace(0, 1, 12)[:, None]
    lines = [places[a] + t * (places[b] - places[a]) for a, b in edges]
    on_lines = np.vstack([np.zeros((0, 2)), *lines])
    widths = [node_width(name) for name in places]
    steps = np.mgrid[-8:9, -6:7].reshape(2, -1).T * (25, _ROW / 2)
    for reagent, own in aims.groupby("cause", sort=False):
        centre = np.average([places[name] for name in own.effect], 0, own.probability**4 + 1e-9)
        spots, width = centre.round() + steps, node_width(str(reagent))
        taken = np.array([*places.values()])
        covered = _covers(spots, taken, (np.array(widths) + width) / 2 + 24, 2.2 * NODE_HEIGHT)
        hidden = _covers(spots, taken, (np.array(widths) + width) / 2 + 4, NODE_HEIGHT + 4)
        crossed = _covers(spots, on_lines, np.full(len(on_lines), width / 2 + 6), NODE_HEIGHT)
        cost = np.hypot(*(steps - (0, -20)).T) + 80 * crossed + 100 * covered + 1000 * hidden
        places[str(reagent)] = spots[cost.argmin()]
        widths.append(width)
    return places


def _covers(spots: np.ndarray, points: np.ndarray, across: np.ndarray, down: float) -> np.ndarray:
    """For each spot, whether any of the points is within its reach `across`, and `down`."""
    reach = np.c_[across, np.full(len(points), down)]
    near = ((points > spots.min(0) - reach) & (points < spots.max(0) + reach)).all(1)
    return (np.abs(spots[:, None] - points[near]) < reach[near]).all(2).any(1)


def fan(centre: str, edges: Sequence[tuple[str, str]]) -> dict[str, np.ndarray]:
    """A neighbourhood: causes on an arc to the left, and effects on one to the right.

    The dashboard's `neighbourhood.js` must give the same places.
    """
    causes = [cause for cause, effect in edges if effect == centre]
    effects = [effect for cause, effect in edges if cause == centre and effect not in causes]
    places = {centre: np.zeros(2)}
    for side, names in ((-1, causes), (1, effects)):
        height = _FAN_ROW * (len(names) + 3)
        for row, name in enumerate(names):
            y = height * ((row + 0.5) / len(names) - 0.5)
            inset = (node_width(centre) + node_width(name)) / 2
            places[name] = np.array([side * (inset + np.sqrt((0.6 * height) ** 2 - y**2)), y])
    return places


def _steps(size: int, pairs: np.ndarray) -> np.ndarray:
    """The length of the shortest path from row to column; infinite where there is none."""
    steps = np.full((size, size), np.inf)
    steps[pairs[:, 0], pairs[:, 1]] = 1
    np.fill_diagonal(steps, 0)
    for via in range(size):
        np.minimum(steps, steps[:, via, None] + steps[via], out=steps)
    return steps


def _forward(size: int, pairs: np.ndarray) -> np.ndarray:
    """The edges other than feedback: those that close a loop towards the network's inputs."""
    steps = _steps(size, pairs)
    reaches = np.isfinite(steps)
    # An input is downstream of nothing but its own loop, of which the first node stands for all.
    inputs = (reaches <= reaches.T).all(0) & (reaches.argmax(0) == np.arange(size))
    depth = steps[inputs].min(0)
    cause, effect = pairs.T
    return pairs[~reaches[effect, cause] | (depth[effect] > depth[cause])]


def _flowing(size: int, pairs: np.ndarray) -> np.ndarray:
    """Stress majorization (Gansner, Koren and North), with forward edges pulled to point down."""
    steps = _steps(size, np.r_[pairs, pairs[:, ::-1]])
    joined = np.isfinite(steps)
    steps[~joined] = max(steps[joined].max() * 0.75, np.sqrt(size) / 2, 1.5)
    weights = np.divide(1, steps**2, where=steps > 0, out=np.zeros_like(steps))
    solve = np.linalg.inv(np.diag(weights.sum(1)) - weights + 1 / size)
    cause, effect = _forward(size, pairs).T

    def relaxed(seed: int) -> tuple[float, np.ndarray]:
        z = np.random.default_rng(seed).normal(size=(size, 2)) @ np.array([1, 1j])
        for _ in range(80):
            gaps = np.abs(z[:, None] - z)
            push = weights * steps / np.maximum(gaps, 1e-9)
            short = np.clip(1.1 - (z[effect] - z[cause]).imag, 0, 1.5)
            down = np.bincount(effect, short, size) - np.bincount(cause, short, size)
            z = solve @ (push.sum(1) * z - push @ z + 1j * down)
        return round(float((weights * (gaps - steps) ** 2).sum() + 2 * short @ short), 6), z

    return min(map(relaxed, range(6 if size <= _FEW else 1)), key=lambda trial: trial[0])[1]


def _spread(z: np.ndarray, column: float) -> np.ndarray:
    """In columns and rows. A large network has a dense core, so it is evened out over a page."""
    z = np.round(z, 6)
    if len(z) <= _FEW:
        z = 0.85 * z.real + 1.25j * z.imag  # rows lie closer than columns
        return z * max(1.0, np.sqrt(len(z)) / 2 / np.abs(z).mean())
    x, y = (part.argsort(kind="stable").argsort() / len(z) - 0.5 for part in (z.real, z.imag))
    places, aspect = 1.7 * len(z), 1.6 * _ROW / column
    return x * np.sqrt(places * aspect) + 1j * y * np.sqrt(places / aspect)


def _on_grid(z: np.ndarray, column: float) -> np.ndarray:
    """From the centre outwards, each node takes the nearest free place in a row."""
    reach = int(np.abs(z).max() + np.sqrt(len(z))) + 2
    rows, halves = np.mgrid[-reach : reach + 1, -2 * reach : 2 * reach + 1]
    grid = (halves / 2 + 1j * rows).ravel()
    taken, free = np.zeros(len(z), dtype=int), np.ones(len(grid), dtype=bool)
    for node in np.argsort(np.abs(z), kind="stable"):
        taken[node] = place = np.where(free, np.abs(grid - z[node]), np.inf).argmin()
        free[place - 1 : place + 2] = False
    return np.c_[grid[taken].real * column, grid[taken].imag * _ROW]


def _reach(names: Sequence[str]) -> np.ndarray:
    """How far from each node's centre, across and down, other edges should stay."""
    return np.array([(node_width(name) / 2 + 6, NODE_HEIGHT / 2 + 6) for name in names])


def _step_aside(
    names: Sequence[str], places: np.ndarray, linked: np.ndarray, pairs: np.ndarray, column: float
) -> None:
    """Move nodes out of the way of edges: a line that passes under one seems to start there."""
    reach, t = _reach(names)[linked], np.linspace(0, 1, 20)[:, None, None, None]
    others = (pairs[:, :, None] != linked).all(1)

    def crossings() -> int:
        points = (1 - t) * places[pairs[:, :1]] + t * places[pairs[:, 1:]]
        return ((np.abs(points - places[linked]) < reach).all(3).any(0) & others).sum()

    fewest = crossings()
    for node, shift in product([*linked, *linked], (0.5, -0.5, 1, -1)):
        before = places[node, 0]
        places[node, 0] += shift * column
        near = (np.abs(places[linked] - places[node]) < (0.99 * column, 1)).all(1)
        if fewest and near.sum() == 1 and (now := crossings()) < fewest:
            fewest = now
        else:
            places[node, 0] = before


def curve(start: np.ndarray, end: np.ndarray, bend: float, t: np.ndarray) -> np.ndarray:
    """Points of the parabola whose middle lies `bend` to the side of the straight line."""
    along = end - start
    side = np.array([along[1], -along[0]]) / (np.hypot(*along) or 1)
    return start + t[:, None] * along + (4 * bend * t * (1 - t))[:, None] * side


def bends(
    names: Sequence[str], places: np.ndarray, edges: Sequence[tuple[str, str]]
) -> list[float]:
    """For each edge, the least bend that takes it round other nodes and its own reverse."""
    number = {name: i for i, name in enumerate(names)}
    reach, present, t = _reach(names), set(edges), np.linspace(0, 1, 32)

    def least(cause: str, effect: str) -> float:
        ends = [number[cause], number[effect]]
        choices = _BENDS[1::2] if (effect, cause) in present else _BENDS
        start, end = places[ends]
        beyond = np.abs(places - (start + end) / 2) - np.abs(end - start) / 2
        near = (beyond < reach + max(_BENDS)).all(1)
        near[ends] = False
        crossed = []
        for bend in choices:
            points = curve(start, end, bend, t)
            crossed.append((np.abs(points[:, None] - places[near]) < reach[near]).all(2).sum())
            if not crossed[-1]:
                break
        return choices[int(np.argmin(crossed))]

    return [least(*edge) for edge in edges]
