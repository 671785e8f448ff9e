"""What a user allows of a graph."""

from dataclasses import dataclass

import numpy as np

from equiloop.numerics.graphs import paths


@dataclass(frozen=True, eq=False)
class Constraints:
    acyclic: bool
    limit: int
    required: np.ndarray
    forbidden: np.ndarray

    @classmethod
    def none(cls, variables: int) -> "Constraints":
        empty = np.zeros((variables, variables), bool)
        return cls(False, empty.size, empty, empty)

    @classmethod
    def exactly(cls, graph: np.ndarray) -> "Constraints":
        return cls(False, graph.size, graph, ~graph)

    def clearest(self, clarity: np.ndarray) -> np.ndarray:
        """The graph of the required edges, and then of those with any clarity, while they fit."""
        graph = (clarity > 0) | self.required
        if not self.acyclic and graph.sum() <= self.limit:
            return graph
        edges = np.argwhere(graph)
        order = np.argsort(-np.where(self.required, np.inf, clarity)[graph], kind="stable")
        graph, below, count = np.zeros_like(graph), np.eye(len(graph), dtype=bool), 0
        for i, j in edges[order]:
            if count < self.limit and not (self.acyclic and below[j, i]):
                graph[i, j], count = True, count + 1
                below[below[:, i]] |= below[j]
        return graph

    def allow(self, graph: np.ndarray) -> bool:
        broken = (graph & self.forbidden) | (self.required & ~graph)
        looped = self.acyclic and np.diag(paths(graph)).any()
        return graph.sum() <= self.limit and not broken.any() and not looped
