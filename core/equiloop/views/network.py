"""The network of a result: the one source of its picture, its exports and the dashboard's graph."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from equiloop.basics.errors import InputError
from equiloop.basics.names import counted, find
from equiloop.data.outcome import Outcome
from equiloop.views import layout
from equiloop.views.labels import labels
from equiloop.views.view import USUAL, View

Pair = tuple[str, str]


@dataclass(frozen=True, eq=False)
class Network:
    """`candidates` is the result's `edges` table, without the unidentified ones.

    Its added column `loop_level` is the highest threshold at which the edge lies on a loop.
    """

    variables: list[str]
    candidates: pd.DataFrame
    aims: pd.DataFrame
    """The `targets` table as edges: the `cause` is a reagent's node, which is named in brackets."""
    unidentified: int
    view: View

    @classmethod
    def of(cls, result: Outcome, view: View = USUAL) -> "Network":
        if "edges" not in result.tables:
            raise InputError(f"A result of {result.summary['kind']} has no network.")
        variables, edges = result.summary["variables"], result.tables["edges"]
        if view.around:
            spelt = variables[find(view.around, variables, "a variable of this result")]
            view = view.model_copy(update={"around": spelt})
        edges = edges[edges.probability > 0]
        number = {name: i for i, name in enumerate(variables)}
        at = tuple(edges[end].map(number).to_numpy(int) for end in ("cause", "effect"))
        levels = np.zeros((len(variables), len(variables)))
        if "loops" in result.summary:
            _mark_listed_loops(levels, result.summary["loops"], number)
        else:
            levels[at] = edges.probability
            levels = np.minimum(levels, _strongest_paths(levels).T)
        unknown = result.edge_probabilities.isna().to_numpy() & ~np.eye(len(variables), dtype=bool)
        candidates = edges.assign(loop_level=levels[at])
        return cls(variables, candidates, _aims(result), int(unknown.sum()), view)

    @property
    def threshold(self) -> float:
        return self.view.threshold

    @cached_property
    def eligible(self) -> pd.DataFrame:
        """The candidates that are probable and near enough to be drawn."""
        return self._near(_likely(self.candidates, self.threshold))

    @cached_property
    def edges(self) -> pd.DataFrame:
        """The edges that are drawn, with `in_loop` in place of `loop_level`."""
        shown = self.eligible
        if self.view.strongest:
            strength = shown.effect_size.abs().fillna(0) * shown.probability
            shown = shown[strength.rank(method="first", ascending=False) <= self.view.strongest]
        return shown.assign(in_loop=shown.loop_level >= self.threshold).drop(columns="loop_level")

    @cached_property
    def targets(self) -> pd.DataFrame:
        """The aims that are drawn."""
        likely = _likely(self.aims, self.threshold)
        chosen = {"all": likely.cause, "surprising": likely.cause[~likely.stated], "none": []}
        return self._near(likely[likely.cause.isin(chosen[self.view.show_reagents])])

    def _near(self, edges: pd.DataFrame) -> pd.DataFrame:
        if not self.view.around:
            return edges
        ends = {"both": ["cause", "effect"], "causes": ["effect"], "effects": ["cause"]}
        return edges[(edges[ends[self.view.side]] == self.view.around).any(axis=1)]

    @property
    def focus(self) -> str:
        """Such as "the causes of Erk". Empty for the whole network."""
        side = self.view.side.replace("both", "causes and effects")
        return self.view.around and f"the {side} of {self.view.around}"

    @property
    def on_rare_loops(self) -> int:
        """How many edges close a loop in the picture, though none that is often whole."""
        ends, _ = pd.factorize(pd.concat([self.edges.cause, self.edges.effect]))
        cause, effect = ends.reshape(2, -1)
        links = coo_array((np.ones(len(cause)), (cause, effect)), shape=(len(ends) + 1,) * 2)
        _, part = connected_components(links, connection="strong")
        return int(((part[cause] == part[effect]) & ~self.edges.in_loop).sum())

    @property
    def caveat(self) -> str:
        """An edge that is not drawn looks absent, so every drawing must carry this."""
        drawn, eligible = len(self.edges), len(self.eligible)
        weaker = f"Only the strongest {drawn:,} of {eligible:,} edges are drawn. "
        unknown = (
            f"Not drawn, and perhaps present: {counted(self.unidentified, 'unidentified edge')}."
        )
        return (weaker * (drawn < eligible) + unknown * bool(self.unidentified)).strip()

    @cached_property
    def pairs(self) -> list[Pair]:
        """The ends of `edges`, then those of `targets`."""
        return _pairs(self.edges) + _pairs(self.targets)

    @cached_property
    def shown_variables(self) -> list[str]:
        near = {self.view.around, *self.edges.cause, *self.edges.effect}
        return [name for name in self.variables if name in near or not self.view.around]

    @cached_property
    def nodes(self) -> list[str]:
        return [*self.shown_variables, *self.targets.cause.unique()]

    @cached_property
    def labels(self) -> dict[str, str]:
        """Of every variable and reagent, so that a node has one label in all views."""
        names = [*self.variables, *self.aims.cause.unique()]
        return dict(zip(names, labels(names), strict=True))

    @cached_property
    def places(self) -> dict[str, np.ndarray]:
        """Of every variable and reagent, in the whole network."""
        pairs = _pairs(_likely(self.candidates, self.view.layout or self.threshold))
        places = dict(zip(self.variables, layout.positions(self.variables, pairs), strict=True))
        return layout.with_reagents(places, pairs, self.aims)

    @cached_property
    def positions(self) -> np.ndarray:
        """Of `nodes`."""
        around = self.view.around
        places = (layout.fan(around, self.pairs) if around else self.places) | self.view.moved
        return np.array([places[name] for name in self.nodes], dtype=float)

    @cached_property
    def bends(self) -> list[float]:
        if self.view.around:
            return [layout.APART * (pair[::-1] in self.pairs) for pair in self.pairs]
        return layout.bends(self.nodes, self.positions, self.pairs)


def expected_false(probabilities: ArrayLike) -> float:
    return float(np.subtract(1, probabilities).sum())


def _likely(edges: pd.DataFrame, threshold: float) -> pd.DataFrame:
    return edges[edges.probability >= threshold]


def _pairs(edges: pd.DataFrame) -> list[Pair]:
    return list(zip(edges.cause, edges.effect, strict=True))


def _aims(result: Outcome) -> pd.DataFrame:
    columns = ["reagent", "target", "probability", "stated"]
    table = result.tables.get("targets", pd.DataFrame(columns=columns))
    table = table[table.probability > 0].sort_values("probability", ascending=False, kind="stable")
    start, end = "[", "]"
    while {f"{start}{name}{end}" for name in table.reagent} & set(result.variables):
        start, end = start + "[", end + "]"
    ends = {"cause": [f"{start}{name}{end}" for name in table.reagent], "effect": table.target}
    return pd.DataFrame(ends).assign(
        probability=table.probability, stated=table.stated.astype(bool)
    )


def _mark_listed_loops(
    levels: np.ndarray, loops: list[dict[str, Any]], number: dict[str, int]
) -> None:
    """A loop counts by how often it appears whole: A → B or B → A, half each, is no loop."""
    for loop in loops:
        causes = np.array([number[name] for name in loop["variables"]])
        np.maximum.at(levels, (causes, np.roll(causes, -1)), loop["share"])


def _strongest_paths(probabilities: np.ndarray) -> np.ndarray:
    """From row to column, the weakest edge of the path on which that is strongest."""
    paths = probabilities.copy()
    for via in range(len(paths)):
        np.maximum(paths, np.minimum(paths[:, via, None], paths[via]), out=paths)
    return paths
