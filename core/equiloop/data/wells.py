"""Cells against their own well, within which no reagent differs. `well` numbers each cell's."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array


def well_means(values: np.ndarray, well: np.ndarray) -> np.ndarray:
    sizes = np.bincount(well)
    members = np.ones(len(well)), (well, np.arange(len(well)))
    return csr_array(members, (len(sizes), len(well))) @ values / sizes[:, None]


def within_wells(values: np.ndarray, well: np.ndarray) -> np.ndarray:
    return values - well_means(values, well)[well]


def regress_out(
    cells: Sequence[np.ndarray], covariates: Sequence[np.ndarray], wells: Sequence[np.ndarray]
) -> None:
    """In place, a block of cells at a time, with slopes from within the wells."""
    every = np.vstack(covariates)
    mean, spread = every.mean(0), np.where(np.ptp(every, axis=0) > 0, every.std(0), np.inf)
    covariates = [(z - mean) / spread for z in covariates]
    centred = [within_wells(z, well) for z, well in zip(covariates, wells, strict=True)]
    products = sum(z.T @ x for z, x in zip(centred, cells, strict=True))
    # A covariate that is constant in each well leaves only rounding errors, and gets no slope.
    squares = sum(z.T @ z for z in centred) + 1e-10 * len(every) * np.eye(len(mean))
    slopes = np.linalg.solve(squares, products)
    for x, z in zip(cells, covariates, strict=True):
        x -= z @ slopes
