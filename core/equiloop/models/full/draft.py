"""The study as the paper's model would see it without the nuisances, for the search to climb on."""

import numpy as np

from equiloop.models.full.fit import Fit
from equiloop.models.full.setting import FIRST_CELLS
from equiloop.models.full.terms import Kind
from equiloop.models.paper.mechanisms import BASELINE, CUT, OWN, SHIFTED, Mechanisms
from equiloop.models.paper.sample import Sample

LEAST_LEFT = 0.1
"""Of the variance in any direction, once what measuring adds is taken out."""
OWN_CELLS = 20
"""A condition that counts as fewer cells gets no slopes of its own."""


def corrected_sample(fit: Fit, found_targets: bool, shifts: bool) -> Sample:
    """The covariances less what measuring adds, with the cells and the shifts at their true weight.

    The targets are the stated ones, and perhaps those that the fit has found. Without `shifts`, no
    missing target can mislead.
    """
    s, dispersion = fit.system, fit.setting.dispersion
    m, layout, regime, exposed = s.moments, s.layout, s.layout.regime, s.layout.exposed
    counts = dispersion.counts * min(FIRST_CELLS * len(fit.graph) / dispersion.counts.sum(), 1)
    cells = np.maximum(counts[regime] * m.weights / np.bincount(regime, m.weights)[regime], 1)
    whiten = m.inverse_roots
    left, vectors = np.linalg.eigh(np.eye(len(fit.graph)) - whiten @ s.measurement @ whiten.mT)
    roots = m.roots @ vectors * np.sqrt(np.maximum(left, LEAST_LEFT))[:, None]
    covariances = roots @ roots.mT + 1e-9 * np.eye(len(fit.graph))
    weight = np.minimum(m.weights / dispersion.error / cells, 1)
    means = (m.shifts - exposed @ s[Kind.READING]) * np.sqrt(weight)[:, None] * shifts
    stated = {type: exposed @ targets > 0 for type, targets in layout.stated.items()}
    changed, inhibited = stated["abundance"] | stated["mechanism"], stated["activity"]
    if found_targets:
        changed |= exposed @ fit.has(Kind.SHIFT) > 0
        inhibited |= s.lost != 0
    apart = (layout.regimes[regime] * exposed)[:, layout.is_reagent].sum(1) > 0.5
    new = np.where(apart & (cells >= OWN_CELLS), OWN, SHIFTED)[:, None]
    role = np.where(stated["perfect"] | ~m.varies[regime], CUT, np.where(changed, new, BASELINE))
    return Sample.of_moments(cells, means, covariances[regime], Mechanisms.of(role, inhibited, new))
