"""How well each guide worked, and in what share of its cells it did nothing."""

import numpy as np
import pandas as pd
from scipy.special import expit

from equiloop.data.prepare import Prepared
from equiloop.models.screen.chain import Chain
from equiloop.models.screen.equations import CLEAR
from equiloop.models.screen.readings import without_covariates

CLEAR_TARGET = 5.0
"""Standard errors, of all of a target's guides together. Below, they cannot be compared."""
APART = 2.0
"""Standard deviations between cells. Hit cells that lie nearer to the others cannot be counted."""
FEWEST_GENES = 5
"""That a target must move. The counts of fewer are too skewed to be told from a mixture."""
FEWEST_CELLS, OTHER_CELLS, ROUNDS = 20, 3000, 100


def guide_table(chain: Chain, prepared: Prepared) -> pd.DataFrame:
    """One row a condition with a reagent, but for rare combinations. Those with the same targets
    are held against each other, along the shifts that the system gives them."""
    study, readings = prepared.study, chain.readings
    aims = [
        "; ".join(dict.fromkeys(i.target or i.reagent or c.name for i in c.interventions))
        for c in study.conditions
    ]
    sizes = np.array([len(c.cells) for c in study.conditions])
    table = pd.DataFrame({"guide": [c.name for c in study.conditions], "target": aims})
    groups = {aim: at for aim, at in table.groupby("target").indices.items() if aim}
    signatures = np.array([np.average(chain.fitted[at], 0, sizes[at]) for at in groups.values()])
    signatures = signatures.reshape(-1, len(study.variables))
    steadied = readings.covariance + np.diag(readings.variance) / 4
    directions = np.linalg.solve(steadied, signatures.T).T * readings.unit

    cells = without_covariates(prepared)

    def levelled(k: int) -> np.ndarray:
        return cells[k] - readings.offsets[k][study.conditions[k].wells]

    quietest = np.argsort((chain.fitted**2 / readings.variance).sum(1), kind="stable")
    quietest = quietest[: np.searchsorted(np.cumsum(sizes[quietest]), OTHER_CELLS) + 1]
    at_rest = {k: levelled(k)[:OTHER_CELLS] @ directions.T for k in quietest}

    efficiency, error, escaping = np.full((3, len(table)), np.nan)
    for number, (at, signature) in enumerate(zip(groups.values(), signatures, strict=True)):
        weights = signature / (readings.errors[at] + chain.guide_variance)
        information = weights @ signature
        if information.sum() < CLEAR_TARGET**2:
            continue
        strength = (weights * chain.shifts[at]).sum(1) / information
        best = np.argmax(strength - 2 * information**-0.5)  # a few cells may look best by chance
        efficiency[at], error[at] = np.array([strength, information**-0.5]) / strength[best]
        others = [scores[:, number] for k, scores in at_rest.items() if k not in at]
        if others and (weights.sum(0) * signature > CLEAR**2).sum() >= FEWEST_GENES:
            scores = [levelled(k) @ directions[number] for k in at]
            escaping[at] = _escaping(scores, np.concatenate(others))
    columns = {"cells": sizes, "efficiency": efficiency, "standard_error": error}
    given = study.given.sum(1)
    listed = (given == 1) | ((given > 1) & (sizes >= FEWEST_CELLS))
    return table.assign(**columns, escaping=escaping)[listed].reset_index(drop=True)


def _escaping(scores: list[np.ndarray], at_rest: np.ndarray) -> np.ndarray:
    """Each guide's cells are a mixture of resting cells and of hit cells, which its target's guides
    share. The shares are fitted by EM."""
    sizes = np.array([len(x) for x in scores])
    guide = np.repeat(np.arange(len(scores)), sizes)
    z = (np.concatenate(scores) - at_rest.mean()) / max(at_rest.std(), 1e-9)
    share, distance = np.full(len(scores), 0.7), z.mean() / 0.7
    for _ in range(ROUNDS):
        hit = expit(np.log(share / (1 - share))[guide] + distance * (z - distance / 2))
        share, distance = (np.bincount(guide, hit) + 0.5) / (sizes + 1), hit @ z / hit.sum()
    return np.where((distance >= APART) & (sizes >= FEWEST_CELLS), 1 - share, np.nan)
