"""The reference's cytometry study, at other sizes and with nuisances that it lacks.

Each takes the cells in units of the controls' standard deviations, and each cell's well.
"""

from dataclasses import replace

import numpy as np

from tests.shared_material import reference


def more_factors(cells, well, rng):
    return cells + rng.normal(size=(len(cells), 2)) @ rng.normal(0, 0.5, (2, cells.shape[1]))


def heavy_tailed_wells(cells, well, rng):
    return cells + 0.12 * rng.standard_t(2.5, (well.max() + 1, cells.shape[1]))[well]


def doublets(cells, well, rng):
    """One event in twelve is the sum of two cells, on a logarithmic scale. Wells are in order."""
    joined = (rng.random(len(cells)) < 1 / 12) & (well == np.roll(well, 1))
    return np.where(joined[:, None], np.logaddexp(cells / 2, np.roll(cells, 1, 0) / 2) * 2, cells)


def second_cell_type(cells, well, rng):
    """Unlabelled, and from a tenth to three tenths of each well."""
    other = rng.random(len(cells)) < rng.uniform(0.1, 0.3, well.max() + 1)[well]
    return cells + np.outer(other, rng.normal(0, 1.5, cells.shape[1]))


FORMS = {
    "two more factors": ({"state": 0.6, "floor": 0}, more_factors),
    "heavy-tailed wells": ({"well": 0, "floor": 0}, heavy_tailed_wells),
    "doublets": ({"floor": 0}, doublets),
    "a second cell type": ({"floor": 0}, second_cell_type),
    "one well a condition": ({"replicates": 1}, None),
    "100 cells a well": ({"cells": 100}, None),
    "10 variables": ({"variables": 10, "edges": 15, "reagents": 10}, None),
    "35 variables": ({"variables": 35, "edges": 52, "reagents": 35}, None),
}


def simulate(form, seed):
    lab, (changes, nuisance) = reference("lab"), FORMS[form]
    tables = lab.simulate(replace(lab.CYTOMETRY, **changes), seed)
    if nuisance:
        data, rng = tables["data"], np.random.default_rng([seed, 2])
        values, well = data.select_dtypes("number"), data.groupby(["condition", "replicate"])
        control = values[data.condition == "control"]
        cells = ((values - control.mean()) / control.std()).to_numpy()
        data[values.columns] = nuisance(cells, well.ngroup().to_numpy(), rng)
    return tables
