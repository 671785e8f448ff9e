"""The reagents' dose curves as a result's tables, beside what each condition shows."""

import numpy as np
import pandas as pd

from equiloop.data.study import Study
from equiloop.models.full.fit import Fit
from equiloop.models.full.potency import LEAST_TOLD, shown

POINTS, BEYOND = 25, 2.0
"""Of a curve, which reaches this factor beyond the doses that were tried."""
TAILS = 0.05, 0.95


def dose_tables(fit: Fit, study: Study) -> dict[str, pd.DataFrame]:
    """Of the reagents that were given at several doses. There are no tables if none was."""
    strengths, curves, points = fit.setting.layout.strengths, [], []
    for r in np.flatnonzero(strengths.free).tolist():
        where, name = np.flatnonzero(strengths.given[:, r]), study.reagents[r].name
        doses = strengths.doses[where, r]
        if len(tried := np.unique(doses[~np.isnan(doses)])) < 2:
            continue
        grid = np.geomspace(tried[0] / BEYOND, tried[-1] * BEYOND, POINTS)
        grid = np.union1d(tried, grid[~np.isclose(grid[:, None], tried, atol=0).any(1)])
        lower, upper = np.quantile(
            strengths.hill(r, grid), TAILS, 0, method="inverted_cdf", weights=strengths.curves[r]
        )
        curve = {"dose": grid, "strength": strengths.at(r, grid), "lower": lower, "upper": upper}
        curves.append(pd.DataFrame({"reagent": name} | curve))
        seen, told = shown(fit, r)
        unknown = 0 if told.sum() >= LEAST_TOLD else np.nan
        own = {
            "condition": [study.conditions[c].name for c in where],
            "dose": doses,
            "observed": seen + unknown,
            "standard_error": told**-0.5 + unknown,
            "fitted": strengths.at(r, doses),
            "departs": ~np.isnan(strengths.departures[where, r]),
        }
        points.append(pd.DataFrame({"reagent": name} | own).sort_values("dose", kind="stable"))
    tables = {"dose_curves": curves, "strengths": points}
    return {name: pd.concat(parts, ignore_index=True) for name, parts in tables.items() if parts}
