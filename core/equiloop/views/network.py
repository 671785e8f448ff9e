"""The network of a result: the one source of its picture, its exports and the dashboard's graph."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from equiloop.basics.errors import InputError
from equiloop.basics.names import counted
from equiloop.data.outcome import Outcome
from equiloop.views import layout

THRESHOLD = 0.5


@dataclass(frozen=True, eq=False)
class Network:
    """`candidates` is the result's `edges` table, without the unidentified ones.

    Its added column `loop_level` is the highest threshold at which the edge lies on a loop.
    """

    variables: list[str]
    candidates: pd.DataFrame
    threshold: float
    unidentified: int
    targets: pd.DataFrame
    """The likely targets of each reagent that has one which the design does not state."""

    @classmethod
    def of(cls, result: Outcome, threshold: float = THRESHOLD) -> "Network":
        if "edges" not in result.tables:
            raise InputError(f"A result of {result.summary['kind']} has no network.")
        if not 0 < threshold <= 1:
            raise InputError("The threshold is a probability above 0 and at most 1.")
        variables, edges = result.summary["variables"], result.tables["edges"]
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
        candidates, targets = edges.assign(loop_level=levels[at]), _targets(result, threshold)
        return cls(variables, candidates, threshold, int(unknown.sum()), targets)

    @cached_property
    def edges(self) -> pd.DataFrame:
        """The edges at the threshold, with `in_loop` in place of `loop_level`."""
        shown = self.candidates[self.candidates.probability >= self.threshold]
        return shown.assign(in_loop=shown.loop_level >= self.threshold).drop(columns="loop_level")

    @property
    def caveat(self) -> str:
        """An edge that is not drawn looks absent, so every drawing must carry this."""
        edges = counted(self.unidentified, "unidentified edge")
        return f"Not drawn, and perhaps present: {edges}." if self.unidentified else ""

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        return list(zip(self.edges.cause, self.edges.effect, strict=True))

    @cached_property
    def positions(self) -> np.ndarray:
        return layout.positions(self.variables, self.pairs)

    @cached_property
    def bends(self) -> list[float]:
        return layout.bends(self.variables, self.positions, self.pairs)


def expected_false(edges: pd.DataFrame) -> float:
    return float((1 - edges.probability).sum())


def _targets(result: Outcome, threshold: float) -> pd.DataFrame:
    if "targets" not in result.tables:
        return pd.DataFrame(columns=["reagent", "target", "probability"])
    likely = result.targets[result.targets.probability >= threshold]
    return likely[likely.reagent.isin(likely.reagent[~likely.stated.astype(bool)])]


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
