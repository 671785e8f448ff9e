"""The study as it might have come out: the cells', the wells' and the misfit's errors, drawn again.

Like a random half, a redraw lies as far from the data as the data lie from the truth. Unlike one,
it does not share the errors of the wells.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from equiloop.models.full.fit import Fit
from equiloop.models.full.selection import Neighbourhood, climb_near
from equiloop.models.full.terms import Kind


def optima_of_redraws(
    fit: Fit, streams: list[np.random.Generator], rounds: int
) -> Iterator[Neighbourhood]:
    """They share the first round's information, so its shortlist can be long. Which noises a
    reagent changes is not chosen anew: that says little of edges, and takes many rounds."""
    if near := Neighbourhood.of(fit.under(fit.setting.without(Kind.SPREAD)), wide=True):
        fits = (redrawn(near.fit, rng) for rng in streams)
        starts = (near.about(new) for new in fits if new.value < np.inf)
        yield from filter(None, (climb_near(start, rounds) for start in starts))


def redrawn(fit: Fit, rng: np.random.Generator) -> Fit:
    """The same terms and values, on new moments."""
    m, dispersion = fit.setting.moments, fit.setting.dispersion
    (regimes, d), cells = m.varies.shape, np.maximum(dispersion.counts[:, None], 1e-9)
    # Bartlett's factor of a Wishart draw, whose number of cells need not be whole.
    factor = np.tril(rng.standard_normal((regimes, d, d)), -1) * (np.arange(d) < cells)[:, None]
    factor[:, range(d), range(d)] = np.sqrt(rng.chisquare(np.maximum(cells - np.arange(d), 1e-300)))
    root = m.roots @ factor
    wells = np.linalg.cholesky(dispersion.wells.covariance)
    errors = (
        rng.standard_normal(m.shifts.shape)
        @ wells.T
        / np.sqrt(np.maximum(m.weights, 1e-9))[:, None]
    )
    moments = replace(m, covariances=root @ root.mT / cells[:, None], shifts=m.shifts + errors)
    vars(moments)["saturated"] = m.saturated
    return Fit.of(replace(fit.setting, moments=moments), fit.inside, fit.system.values)
