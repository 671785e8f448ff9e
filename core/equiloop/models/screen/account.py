"""What a result says of a screen's terms, beside the edges."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from equiloop.basics.names import counted, listed
from equiloop.data.study import DEPTH, Study
from equiloop.models.judgement import shift_table
from equiloop.models.screen.agreement import KNOCKOUT, LEAST_AGREEMENT, Agreement
from equiloop.models.screen.chain import Chain
from equiloop.models.screen.equations import CLEAR
from equiloop.models.screen.layout import pooled

STATED = 0.75
"""The probability that a stated target is right, before the data."""
BROAD = 0.25
"""Of all genes. So many effects of one sign may come from the scaling by depth."""
IDLE = 0.25
"""A guide whose efficiency is clearly below this does next to nothing."""


def term_sizes(chain: Chain) -> dict[str, Any]:
    """As the full model names them."""
    readings, cells = chain.readings, chain.covariation
    wells = (readings.well_variance + chain.guide_variance) / readings.variance
    shared = (
        cells.readings.covariance - cells.noise - cells.covariance if cells else np.zeros((1, 1))
    )
    return {
        "well_spread": float(np.sqrt(wells.mean())),
        "batch_spread": readings.batch_spread,
        "hidden_factors": int((cells.factor_weights > 0).sum()) if cells else 0,
        "hidden_share": float(np.mean(np.maximum(np.diag(shared), 0) / readings.variance)),
        "measurement_share": float(np.mean(1 - readings.spread / readings.variance)),
        "censored_share": 0.0,
        "stray_cells": 0,
        "cells_count_as": float(np.median(cells.chance / cells.tight)) if cells else 0.0,
    }


def hidden_pairs(chain: Chain, study: Study) -> list[list[str]]:
    if not (cells := chain.covariation):
        return []
    pairs = np.argwhere(np.triu(cells.hidden))
    order = np.argsort(-cells.surprise[tuple(pairs.T)], kind="stable")
    return [[study.variables[j] for j in pair] for pair in pairs[order]]


def fitted_shifts(chain: Chain, study: Study) -> pd.DataFrame:
    """The fitted shifts are the network's: they leave out what only one guide did."""
    errors = np.sqrt(chain.readings.errors + chain.guide_variance)
    parts = chain.shifts, chain.exposure @ chain.signatures, errors
    return shift_table(study, *(x / chain.readings.unit for x in parts))


def experiments(chain: Chain, study: Study) -> pd.DataFrame:
    """The shifts of each target, measured or not, in standard errors; NaN at itself."""
    layout, errors = chain.layout, chain.readings.errors + chain.guide_variance
    own = layout.by_target(chain.shifts, errors)
    np.fill_diagonal(own, np.nan)
    others = pooled(layout.given, chain.shifts, ~layout.aimed / errors)
    names = pd.Index([*study.variables, *(reagent.name for reagent in study.reagents)])
    table = pd.DataFrame(np.vstack([own, others]), names)[np.r_[layout.tested, ~layout.stated]]
    return table[~table.index.duplicated()]


def support(
    chain: Chain, causes: np.ndarray, effects: np.ndarray, slopes: np.ndarray
) -> np.ndarray:
    """Edges by reagents: by how many standard errors the reagent moved the effect through the edge,
    or 0 if that is not `CLEAR`. Unless the covariance counts, the cause's own always have a say."""
    acting, there = chain.regressors[:, causes], chain.edges[causes, effects]
    weighed = acting.multiply(chain.weights[:, effects])
    # The best fit explains the move in another way if it lacks the edge.
    left = np.where(there != 0, chain.residuals[:, effects], chain.shifts[:, effects])
    information, pull = (
        (chain.layout.given.T @ weighed.multiply(x)).toarray() for x in (acting, left)
    )
    seen = np.sign(slopes) * (there + pull / np.maximum(information, 1e-12))
    clarity = np.minimum(np.abs(slopes), seen) * np.sqrt(information)
    own = chain.layout.on_aims(np.ones(len(chain.layout.target)))[:, causes].toarray()
    return np.where(clarity >= CLEAR, clarity, own * (not chain.covariation)).T


def stated_probabilities(chain: Chain, regulates: np.ndarray) -> np.ndarray:
    """Of each aim, from its target's own shift and from the probability that the target `regulates`
    anything. A knockout may leave its transcript alone, so that says nothing against it."""
    layout, variance = chain.layout, 1 / chain.own_information
    wider = variance + (KNOCKOUT / 2) ** 2
    evidence = (chain.own**2 * (1 / variance - 1 / wider) + np.log(variance / wider)) / 2
    moved = expit(logit(STATED) + np.where(layout.on_activity, np.maximum(evidence, 0), evidence))
    return np.maximum(moved, regulates[layout.target])


def notes(chain: Chain, study: Study, guides: pd.DataFrame) -> list[str]:
    agreement, found = chain.agreement, []
    if not agreement.trusted:
        found.append(_without_covariance(agreement, int(chain.layout.tested.sum())))
    common, errors = chain.readings.common, chain.readings.errors
    if (scaled := (common**2 / errors).sum(1) > (2 * CLEAR) ** 2).any():
        found.append(
            f"In {listed((study.conditions[c].name for c in np.flatnonzero(scaled)), 4)}, most "
            f"genes move together, by up to {np.abs(common[scaled]).max():.0%}. Counts are shares "
            "of a cell's depth, so when abundant genes fall, all others seem to rise. That part "
            "makes no edges."
        )
    edges = chain.edges
    alike = np.maximum((edges > 0).sum(1), (edges < 0).sum(1))
    broad = [study.variables[i] for i in np.flatnonzero(alike > max(len(edges) * BROAD, 10))]
    if broad and DEPTH in study.conditions[0].covariates and not common.any():
        found.append(
            f"Many targets of {listed(broad)} move one way. That may be only their share of the "
            "depth, if abundant genes move the other way. With more genes, the two are told apart."
        )
    if len(idle := guides.guide[guides.efficiency + 2 * guides.standard_error < IDLE]):
        found.append(f"These do next to nothing, unlike others for their targets: {listed(idle)}.")
    return found


def _without_covariance(agreement: Agreement, tested: int) -> str:
    if not tested:
        return (
            "No target is among the genes, so no experiment shows what any of them does, and how "
            "counts covary is no safe guide. This screen cannot tell the edges. targets.csv has "
            "what each reagent moves."
        )
    why = (
        f"Only {agreement.shown:,} of the guides' {agreement.effects:,} clear effects show in "
        "how cells covary"
        if agreement.shown < LEAST_AGREEMENT * agreement.effects
        else "Too few guides have clear effects to check how cells covary against"
    )
    return (
        f"{why}, so the edges rest on the experiments alone. A cause needs one of its own, as "
        f"{counted(tested, 'gene')} had: of any other's effects, this screen cannot tell."
    )
