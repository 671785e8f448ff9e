"""What a result says of the full model's terms, beside the edges."""

from typing import Any

import numpy as np
import pandas as pd

from equiloop.basics.names import listed, quoted
from equiloop.data.study import Study
from equiloop.models.full.fit import Fit
from equiloop.models.full.moments import Measured
from equiloop.models.full.support import support
from equiloop.models.full.terms import Kind
from equiloop.models.judgement import shift_table

LIKELY = 0.5
LEAST_LISTED = 0.05
"""Of an unstated target's probability."""
MOST_NAMED = 5
"""Of the reagents that an edge rests on."""
AT_ONCE = 1000
"""Edges. Their support takes a dozen tables of reagents by edges."""


def term_sizes(fit: Fit, measured: Measured) -> dict[str, Any]:
    """Spreads are in standard deviations within conditions, and shares are of their squares."""
    s = fit.system
    variance = np.diag(s.covariances[-1])
    factors = np.vstack([s[Kind.SIZE], s[Kind.STATE] @ s.total[-1]])
    return {
        "well_spread": float(np.sqrt(np.diag(fit.beyond_cells).mean())),
        "batch_spread": measured.batch_spread,
        "hidden_factors": int(factors.any(1).sum()),
        "hidden_share": float(np.mean((factors**2).sum(0) / variance)),
        "measurement_share": float(np.mean((s[Kind.BLUR] + s[Kind.DIM]) / variance)),
        "censored_share": float(measured.censored.mean()),
        "stray_cells": measured.strays,
        "cells_count_as": fit.trust,
    }


def hidden_pairs(fit: Fit, study: Study) -> list[list[str]]:
    """Those with a hidden cause within the system, strongest first."""
    spread = np.sqrt(np.maximum(fit.system.noise[-1], 1e-12))
    size = np.abs(np.triu(fit.system.hidden, 1)) / np.outer(spread, spread)
    pairs = sorted(np.argwhere(size > 0.1).tolist(), key=lambda pair: -size[tuple(pair)])
    return [[study.variables[j] for j in pair] for pair in pairs]


def fitted_shifts(fit: Fit, study: Study, units: np.ndarray) -> pd.DataFrame:
    """The fitted shifts are the network's: they leave out what only one condition's reading did."""
    m, levels = fit.setting.moments, fit.system.levels
    # The resting mean has its own error, and so has a batch that no replicate measures.
    offsets = m.offsets @ (m.offsets.T @ fit.system.residuals) / m.weights[:, None]
    errors = np.sqrt(np.diag(fit.setting.dispersion.wells.covariance) / m.weights[:, None])
    seen = np.where(m.measured, units, np.nan)
    return shift_table(study, (m.shifts - offsets) * seen, levels * units, errors * seen)


def with_support(fit: Fit, study: Study, edges: pd.DataFrame, units: np.ndarray) -> pd.DataFrame:
    """The table of edges, with what each rests on."""
    causes, effects = (pd.Index(study.variables).get_indexer(edges[e]) for e in ("cause", "effect"))
    slopes = np.nan_to_num(edges.effect_size.to_numpy(float)) * units[causes] / units[effects]
    parts = np.array_split(np.arange(len(edges)), len(edges) // AT_ONCE + 1)
    clarity = np.vstack([support(fit, causes[k], effects[k], slopes[k]) for k in parts])
    return resting_on(study, edges, clarity)


def resting_on(study: Study, edges: pd.DataFrame, clarity: np.ndarray) -> pd.DataFrame:
    """`clarity` is of edges by reagents."""
    clearest = np.argsort(-clarity, axis=1, kind="stable")[:, :MOST_NAMED]
    names = [
        "; ".join(study.reagents[r].name for r in order if row[r])
        for row, order in zip(clarity, clearest, strict=True)
    ]
    rests_on = ["reagents" if some else "covariation" for some in names]
    return edges.assign(rests_on=rests_on, reagents=names)


def target_tables(fit: Fit, study: Study, acts: np.ndarray) -> dict[str, pd.DataFrame]:
    """`acts` has the probabilities, for exposures by variables."""
    layout = fit.setting.layout
    s, own = fit.system, layout.is_reagent
    lost, pushes = s[Kind.ACTIVITY][own], (s[Kind.SHIFT] + s[Kind.READING])[own]
    left = np.where((lost != 0) & fit.graph.any(1), 1 - lost, np.nan)
    stated = layout.aimed[layout.is_reagent]
    return target_tables_of(study, acts[layout.is_reagent], stated, left, pushes)


def target_tables_of(
    study: Study, acts: np.ndarray, stated: np.ndarray, left: np.ndarray, pushes: np.ndarray
) -> dict[str, pd.DataFrame]:
    """From matrices of reagents by variables."""
    reagents = pd.Index([reagent.name for reagent in study.reagents], name="reagent", dtype=object)
    at = np.nonzero(stated | (acts >= LEAST_LISTED))
    table = {
        "reagent": reagents[at[0]],
        "target": np.array(study.variables, object)[at[1]],
        "probability": acts[at],
        "stated": stated[at],
        "activity_left": left[at],
        "push": np.where(pushes != 0, pushes, np.nan)[at],
    }
    return {
        "target_probabilities": pd.DataFrame(acts, reagents, list(study.variables)),
        "targets": pd.DataFrame(table),
    }


def unexpected_targets(targets: pd.DataFrame) -> list[str]:
    notes = []
    for rows, sentence in (
        (
            targets.stated & (targets.probability < LIKELY),
            "The data do not bear out these stated targets",
        ),
        (
            ~targets.stated & (targets.probability >= LIKELY),
            "Targets that the design does not state",
        ),
    ):
        if pairs := [f"{row.reagent} → {row.target}" for row in targets[rows].itertuples()]:
            notes.append(f"{sentence}: {listed(pairs)}.")
    return notes


def target_notes(fit: Fit, study: Study, acts: np.ndarray, targets: pd.DataFrame) -> list[str]:
    notes, layout = unexpected_targets(targets), fit.setting.layout
    departs = ~np.isnan(layout.strengths.departures)
    for reagent, where in zip(study.reagents, departs.T, strict=True):
        if reagent.named and where.any():
            names = listed(study.conditions[c].name for c in np.flatnonzero(where))
            notes.append(
                f"{quoted(reagent.name)} does not act alike wherever it is given: see {names}."
            )
    return notes
