"""The study as it might have come out: the cells', the wells' and the misfit's errors, drawn again.

Like a random half, a redraw lies as far from the data as the data lie from the truth. Unlike one,
it does not share the errors of the wells.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from equiloop.models.full.fit import Fit
from equiloop.models.full.selection import Neighbourhood, climb_near
from equiloop.models.full.terms import Kind


class Draw(NamedTuple):
    rng: np.random.Generator  # for the covariances
    normals: np.ndarray  # conditions by variables, for the wells


def draws(fit: Fit, count: int, rng: np.random.Generator) -> list[Draw]:
    """They do not depend on what `rng` has given so far, so no rounding in a search moves them.

    An edge often hangs on one shift, so each shift's errors cover their range evenly: they are a
    Latin hypercube.
    """
    (own,), shape = rng.spawn(1), fit.setting.moments.shifts.shape
    strata = own.permuted(np.broadcast_to(np.arange(count), (*shape, count)), axis=-1)
    normals = ndtri((strata + own.random(strata.shape)) / count)
    return [Draw(stream, normals[..., k]) for k, stream in enumerate(own.spawn(count))]


def optima_of_redraws(fit: Fit, own: list[Draw], rounds: int) -> Iterator[Neighbourhood]:
    """They share the first round's information, so its shortlist can be long. Which noises a
    reagent changes is not chosen anew: that says little of edges, and takes many rounds."""
    if near := Neighbourhood.of(fit.under(fit.setting.without(Kind.SPREAD)), wide=True):
        fits = (redrawn(near.fit, draw) for draw in own)
        starts = (near.about(new) for new in fits if new.value < np.inf)
        yield from filter(None, (climb_near(start, rounds) for start in starts))


def redrawn(fit: Fit, draw: Draw) -> Fit:
    """The same terms and values, on new moments."""
    m, dispersion, rng = fit.setting.moments, fit.setting.dispersion, draw.rng
    (regimes, d), cells = m.varies.shape, np.maximum(dispersion.counts[:, None], 1e-9)
    # Bartlett's factor of a Wishart draw, whose number of cells need not be whole.
    factor = np.tril(rng.standard_normal((regimes, d, d)), -1) * (np.arange(d) < cells)[:, None]
    factor[:, range(d), range(d)] = np.sqrt(rng.chisquare(np.maximum(cells - np.arange(d), 1e-300)))
    root = m.roots @ factor
    wells = np.linalg.cholesky(dispersion.wells.covariance)
    errors = draw.normals @ wells.T / np.sqrt(np.maximum(m.weights, 1e-9))[:, None]
    moments = replace(m, covariances=root @ root.mT / cells[:, None], shifts=m.shifts + errors)
    vars(moments)["saturated"] = m.saturated
    return Fit.of(replace(fit.setting, moments=moments), fit.inside, fit.system.values)
