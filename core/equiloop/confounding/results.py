"""LLC's tables and notes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri

from equiloop.confounding.estimate import Estimate
from equiloop.confounding.method import LEVEL, Problem
from equiloop.result import Result

REACH = float(ndtri(1 - LEVEL / 2))
VAGUE = 0.5
"""A standardized effect with a larger standard error is identified in name only."""


def tabulate(
    problem: Problem,
    fit: Estimate,
    probabilities: np.ndarray,
    errors: np.ndarray,
    *,
    units: np.ndarray,
    standardized: bool = True,
    notes: Sequence[str] = (),
) -> Result:
    """`units` turns the problem's variables back into the measured ones."""
    design, names = problem.design, np.array(problem.variables, dtype=object)
    known = design.effects | ~design.pairs
    ratio, product = units / units[:, None], np.outer(units, units)
    effects, reach = fit.effects * ratio, REACH * fit.effect_errors * ratio
    settled_by = np.select(
        [design.effects & problem.by_experiment.effects, design.effects],
        ["experiment", "faithfulness"],
        "unidentified",
    )

    def matrix(values: np.ndarray, mask: np.ndarray, index: str = "cause") -> pd.DataFrame:
        return pd.DataFrame(np.where(mask, values, np.nan), pd.Index(names, name=index), names)

    def listing(mask: np.ndarray, **columns: np.ndarray) -> pd.DataFrame:
        cause, effect = np.nonzero(mask)
        values = {name: column[mask] for name, column in columns.items()}
        return pd.DataFrame({"cause": names[cause], "effect": names[effect]} | values)

    edges = listing(
        design.effects,
        probability=probabilities,
        standard_error=errors,
        effect_size=fit.effects if standardized else effects,
        sign=np.where(np.abs(effects) > reach, np.sign(effects), 0).astype(int),
        direct_effect=effects,
        lower=effects - reach,
        upper=effects + reach,
        settled_by=settled_by,
    ).sort_values("probability", ascending=False, kind="stable", ignore_index=True)
    confounding = _confounding(problem, fit, product)
    radius = _spectral_radius(fit.effects * (known & (probabilities >= 0.5)), design.observed > 0)
    counts = _counts(problem)
    summary: dict[str, Any] = {
        "confounded_pairs": confounding[confounding.confounded][
            ["first", "second"]
        ].values.tolist(),
        "identification": counts,
        "spectral_radius": radius,
        "stable": radius < 1,
        "notes": [*notes, *_notes(problem, fit, counts, radius)],
    }
    tables = {
        "edge_probabilities": matrix(probabilities, known),
        "edge_standard_errors": matrix(errors, known),
        "edges": edges,
        "direct_effects": matrix(effects, known),
        "noise_covariance": matrix(fit.noise * product, problem.covariances, "variable"),
        "confounding": confounding,
        "identification": listing(
            design.pairs,
            pair_condition=design.pair_condition,
            covariance_condition=design.covariance_condition,
            settled_by=settled_by,
            covariance_identified=problem.covariances,
        ),
    }
    return Result(summary, tables)


def _confounding(problem: Problem, fit: Estimate, product: np.ndarray) -> pd.DataFrame:
    i, j, p = problem.confounding(fit)
    names, spread = np.array(problem.variables, dtype=object), np.sqrt(np.diag(fit.noise))
    covariance, reach = (fit.noise * product)[i, j], (REACH * fit.noise_errors * product)[i, j]
    table = {
        "first": names[i],
        "second": names[j],
        "correlation": np.clip(fit.noise[i, j] / np.maximum(spread[i] * spread[j], 1e-300), -1, 1),
        "covariance": covariance,
        "lower": covariance - reach,
        "upper": covariance + reach,
        "p_value": p,
        "confounded": p < LEVEL,
    }
    return pd.DataFrame(table).sort_values("p_value", kind="stable", ignore_index=True)


def _counts(problem: Problem) -> dict[str, int]:
    design = problem.design
    masks = {
        "ordered_pairs": design.pairs,
        "pair_condition": design.pair_condition,
        "effects_by_experiment": design.effects & problem.by_experiment.effects,
        "effects_by_faithfulness": design.effects & ~problem.by_experiment.effects,
        "effects_unidentified": design.pairs & ~design.effects,
        "unordered_pairs": np.triu(design.pairs),
        "covariance_condition": np.triu(design.covariance_condition, 1),
        "covariances_identified": np.triu(problem.covariances, 1),
    }
    return {name: int(mask.sum()) for name, mask in masks.items()}


def _spectral_radius(b: np.ndarray, observed: np.ndarray) -> float:
    """The largest eigenvalue's size, at rest and under each experiment. Only loops add to it."""
    _, component = connected_components(b != 0, connection="strong")
    radius = 0.0
    for label in np.flatnonzero(np.bincount(component) > 1):
        members = component == label
        loop = b[np.ix_(members, members)]
        for free in np.unique([np.ones(len(loop), bool), *observed[:, members]], axis=0):
            radius = max(radius, float(np.abs(np.linalg.eigvals(loop * free)).max()))
    return radius


def _notes(problem: Problem, fit: Estimate, counts: dict[str, int], radius: float) -> list[str]:
    notes, pairs = [], counts["ordered_pairs"]
    if counts["effects_unidentified"]:
        notes.append(
            f"The design leaves {counts['effects_unidentified']} of {pairs} direct effects "
            f"unidentified; the pair condition holds for {counts['pair_condition']}. "
            "`equiloop design` plans the experiments that would settle them."
        )
        if not problem.design.separable.all():
            notes.append(
                "A target that does not vary between cells shows only as a shift in the means. "
                "That needs a control to compare with, and a condition for each target."
            )
    if counts["effects_by_faithfulness"]:
        notes.append(
            f"{counts['effects_by_faithfulness']} direct effects rest on faithfulness, not on "
            "experiments alone. Their probabilities and intervals take its tests to be right."
        )
    if vague := int((problem.design.effects & (fit.effect_errors > VAGUE)).sum()):
        notes.append(
            f"{vague} identified effects are poorly determined, with a standardized standard "
            f"error above {VAGUE}: their targets were moved too little, or in too few cells."
        )
    if radius >= 1:
        notes.append(
            f"The estimate is unstable: its probable edges have a spectral radius of {radius:.2f}, "
            "so this linear system would reach no equilibrium. Do not rely on its loops."
        )
    return notes
