"""Which reagents an edge rests on: those that moved its cause, and through it its effect."""

import numpy as np

from equiloop.models.full.fit import Fit
from equiloop.models.full.terms import Kind

CLEAR = 3.0
"""Standard errors of the wells."""
VAGUE = 1e-6
"""Reagents that were only given together get so large an error that neither is credited."""


def support(fit: Fit, causes: np.ndarray, effects: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """Edges by reagents: by how many standard errors the reagent moved the effect through the
    edge, or 0 if that is not `CLEAR`.

    The edge must foretell such a move, and the wells must show it, beyond what the effect's other
    causes did. A reagent that pushes the effect itself shows nothing.
    """
    s, m, layout = fit.system, fit.setting.moments, fit.setting.layout
    given, equations = layout.exposed[:, layout.is_reagent], np.eye(len(s.slopes)) - s.slopes
    weighed, shifts = m.weigh(given), np.where(m.measured, m.shifts, s.levels)
    if given.any(1).all():  # with no control, the conditions' median serves as one
        weighed += np.outer(m.weights, m.weights @ given) / (2 * m.weights.sum())
    inverse = np.linalg.inv(given.T @ weighed + VAGUE * np.eye(given.shape[1]))
    acting, left, whole = (
        inverse @ (weighed.T @ x)
        for x in (s.levels + s.beyond, (shifts - s.levels) @ equations, shifts)
    )
    wells = np.sum(equations * (fit.setting.dispersion.wells.covariance @ equations), axis=0)
    error = np.sqrt(np.outer(np.diag(inverse), wells[effects]))
    aimed = layout.inhibited[layout.is_reagent, None] == causes
    relayed = s[Kind.RELAY][layout.is_reagent][:, effects] * aimed
    foretold = np.where(relayed != 0, relayed, acting[:, causes] * slopes)
    foretold = np.where(aimed & ~fit.graph[causes, effects], whole[:, effects], foretold)
    through = acting[:, causes] * s.slopes[causes, effects] + relayed + left[:, effects]
    # The best fit explains the move in another way if it lacks the edge.
    seen = np.where(fit.graph[causes, effects], through, whole[:, effects])
    clarity = np.minimum(np.abs(foretold), np.sign(foretold) * seen) / error
    pushed = fit.has(Kind.SHIFT)[layout.is_reagent][:, effects]
    shown = (given.T @ m.measured > 0)[:, effects]
    return np.where((clarity >= CLEAR) & shown & ~pushed, clarity, 0).T
