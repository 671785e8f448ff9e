"""What any model says of one graph."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from equiloop.data.prepare import Prepared
from equiloop.data.study import Study

LOOSE = 0.25
"""A slope is not pinned down if its standard deviation, on standardized variables, is above this,
or if another optimum that is about as good differs from it by as much."""

Slope = tuple[int, int, str, str | None, float, float, float]
"""Cause, effect, mechanism, condition, value, standard deviation, and the standardized doubt."""


@dataclass(frozen=True, eq=False)
class Judgement:
    """It depends on the graph and the data alone."""

    graph: np.ndarray
    score: float  # −log evidence; not finite if there is a `failure`
    charged: float  # with what the model charges when graphs are compared
    failure: str | None
    unstable: list[np.ndarray] = field(default_factory=list)  # the variables of each such loop
    parameters: pd.DataFrame = field(default_factory=pd.DataFrame)


def slope_table(slopes: Iterable[Slope], prepared: Prepared) -> pd.DataFrame:
    """One row a slope. `condition` is empty where all undisturbed conditions share it."""
    names, scale = prepared.study.variables, prepared.scale
    rows = [
        (names[j], names[i], mechanism, where, b, sd, b * scale[j] / scale[i], bool(doubt <= LOOSE))
        for i, j, mechanism, where, b, sd, doubt in slopes
    ]
    columns = "effect cause mechanism condition slope sd slope_in_data_units pinned_down"
    return pd.DataFrame(rows, columns=columns.split())


def shift_table(
    study: Study, observed: np.ndarray, fitted: np.ndarray, errors: np.ndarray
) -> pd.DataFrame:
    """From matrices of conditions by variables. `errors` are those of the observed shifts."""
    conditions = np.array([[c.name] for c in study.conditions], object)
    conditions, variables = np.broadcast_arrays(conditions, np.array(study.variables, object))
    columns = {"condition": conditions, "variable": variables, "observed": observed}
    columns |= {"fitted": fitted, "unexplained": observed - fitted, "standard_error": errors}
    return pd.DataFrame({name: x.ravel() for name, x in columns.items()})
