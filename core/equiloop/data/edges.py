"""Graphs as users give and get them, and as matrices, in which row causes column."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from equiloop.basics.errors import MOST_FAULTS, InputError
from equiloop.basics.options import Edge
from equiloop.data.study import Study


def adjacency(study: Study, edges: Iterable[Edge]) -> np.ndarray:
    """Row causes column. A refusal names every wrong edge."""
    graph = np.zeros((len(study.variables),) * 2, dtype=bool)
    faults: list[str] = []
    for edge in edges:
        try:
            graph[_ends(study, *edge)] = True
        except InputError as error:
            faults.append(str(error))
            if len(faults) == MOST_FAULTS:
                break
    if faults:
        raise InputError(" ".join(dict.fromkeys(faults)))
    return graph


def _ends(study: Study, cause: str, effect: str) -> tuple[int, int]:
    if study.index(cause) == study.index(effect):
        raise InputError(
            f"Remove the edge {cause} → {effect}: "
            "equilibrium data cannot show that a variable causes itself."
        )
    return study.index(cause), study.index(effect)


def edge_list(study: Study, graph: np.ndarray) -> list[list[str]]:
    return [[study.variables[i], study.variables[j]] for i, j in np.argwhere(graph)]


def labelled(study: Study, values: np.ndarray) -> pd.DataFrame:
    names = pd.Index(np.array(study.variables, object))
    return pd.DataFrame(values, names.rename("cause"), names)
