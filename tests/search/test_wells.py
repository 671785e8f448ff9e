"""Cells against their own well."""

import numpy as np
import pytest

from equiloop.data.wells import regress_out, well_means


@pytest.mark.parametrize("unit", [1e-9, 1, 1e12])
def test_covariates_go_whatever_their_unit_and_the_wells_shifts_stay(unit):
    rng = np.random.default_rng(0)
    well, shifts = rng.permutation(np.arange(900) % 3), np.array([[0.0], [2], [-1]])
    size, scatter = rng.normal(size=(2, 900))
    dose = np.array([0.1, 0.7, 0.3])[well]  # follows the wells, so it can have no slope
    cells = (size - 2 * scatter)[:, None] + shifts[well]
    covariates = np.c_[size * unit, scatter, 2 * scatter, dose, np.full(900, 0.1)]
    regress_out(*(np.split(x, [400]) for x in (cells, covariates, well)))
    means = well_means(cells, well)
    assert cells == pytest.approx(means[well], abs=1e-4)
    assert means - means[0] == pytest.approx(shifts, abs=1e-4)
