"""Columns that group the cells: keeping them, choosing by them, and allowing for them."""

import anndata
import numpy as np
import pandas as pd
import pytest

import equiloop
from equiloop import InputError, read_study
from equiloop.basics.options import GraphOptions
from equiloop.data import groups
from equiloop.data.prepare import standardized
from equiloop.models.full.moments import Measured
from equiloop.reading import save_study
from equiloop.running.settling import settled

NAMES = ["pS6", "Erk", "x10", "Akt", "x2", "Mek", "Raf", "Jnk"]
EDGES = {("Raf", "Mek"): 0.8, ("Mek", "Erk"): 0.7, ("Akt", "pS6"): -0.7}
PUSHED = ["Raf", "Mek", "Akt"]
DESIGN = pd.DataFrame(
    [("rest", "", ""), *((f"no {name}", name, "mechanism") for name in PUSHED)],
    columns=["condition", "target", "type"],
)


def blood(seed, types=14, cells=500, conditions=DESIGN.condition):
    """Each type has its own levels, and each tube its own mix of types."""
    rng = np.random.default_rng(seed)
    slopes = pd.DataFrame(0.0, NAMES, NAMES)
    for edge, slope in EDGES.items():
        slopes.loc[edge] = slope
    levels = 2 * rng.normal(size=(types, 3)) @ rng.normal(size=(3, len(NAMES)))
    tubes = []
    for name in conditions:
        kind = rng.choice(types, cells, p=rng.dirichlet(np.full(types, 2.0)))
        pushes = rng.normal(size=(cells, len(NAMES))) - 2 * (name[3:] == np.array(NAMES))
        values = pushes @ np.linalg.inv(np.eye(len(NAMES)) - slopes) + levels[kind]
        sort = [f"CD{k}+, naïve" for k in kind]
        tubes.append(pd.DataFrame(values, columns=NAMES).assign(condition=name, Zelltyp=sort))
    return pd.concat(tubes).sample(frac=1, random_state=seed).reset_index(drop=True)


def likely(result):
    return {(e.cause, e.effect) for e in result.edges.itertuples() if e.probability > 0.5}


def test_many_types_of_cell_make_no_edges():
    quick = {"restarts": 2, "subsamples": 6, "workers": 1, "progress": False}
    result = equiloop.search(blood(0), DESIGN, **quick)
    assert likely(result) == set(EDGES)
    assert "groups of 'Zelltyp' are allowed for" in " ".join(result.summary["notes"])
    unlabelled = blood(1, conditions=["rest"]).drop(columns="condition")
    assert {*map(frozenset, likely(equiloop.search(unlabelled, **quick)))} <= {
        *map(frozenset, EDGES)
    }


def moments(cells, design=DESIGN):
    study, _ = settled(read_study(cells, design), GraphOptions())
    prepared = standardized(study)
    return Measured.of(prepared.study).moments, prepared.scale


@pytest.mark.parametrize(("types", "cells"), [(3, 600), (40, 120)])
def test_the_spread_within_types_is_found_in_large_and_small_strata(types, cells):
    table = blood(2, types, cells)
    if types == 3:  # a drug that acts on one type alone
        table.loc[table.Zelltyp.str.startswith("CD1") & (table.condition == "no Akt"), "x2"] += 5
    m, scale = moments(table)
    alone = [5, 6, 7]  # Raf, x2 and x10 have no causes
    covariance = np.average(m.covariances, 0, m.freedom) * np.outer(scale, scale)
    assert covariance[np.ix_(alone, alone)] == pytest.approx(np.eye(3), abs=0.2)
    assert np.abs(m.shifts * scale)[:, 7].max() < 0.4  # the mix of types is no shift
    assert m.freedom.sum() == pytest.approx(4 * cells - (12 if types == 3 else 43), abs=9)


def test_columns_that_describe_the_treatments_or_nothing_change_nothing():
    cells = blood(3).drop(columns="Zelltyp")
    cells.loc[(cells.condition == "rest") & (cells.index % 2 == 0), "condition"] = "DMSO"
    design = pd.concat([DESIGN, DESIGN[:1].assign(condition="DMSO")])
    drug = cells.condition.replace({"no Raf": "MAPK", "no Mek": "MAPK"})
    more = cells.assign(drug=drug, initials=np.resize(["AB", "CD", "EF"], len(cells)))
    (plain, _), (described, _) = moments(cells, design), moments(more, design)
    assert (plain.shifts == described.shifts).all()
    assert (plain.offsets == described.offsets).all()
    assert (plain.covariances == described.covariances).all()


def test_lines_in_tubes_of_their_own_are_batches():
    cells = blood(4, types=2)
    line = cells.pop("Zelltyp").str[:3]
    design = pd.concat([DESIGN.assign(condition=DESIGN.condition + end) for end in line.unique()])
    m, scale = moments(cells.assign(condition=cells.condition + line, line=line), design)
    unmoved = m.shifts[:, 6:] * scale[6:]
    assert np.abs(unmoved).max() > 1
    assert np.abs(m.weigh(unmoved) / m.weights[:, None]).max() < 0.3


@pytest.fixture(scope="module")
def table():
    cells = blood(5, types=3, cells=40).round(3)
    rest = cells.condition == "rest"
    return cells.assign(
        leiden=cells.index % 4,
        donor=np.where(rest, "D1", np.where(cells.index % 2, "D1", "D2")),
        barcode=[f"cell {k}" for k in cells.index],
        species="mouse",
    )


@pytest.mark.parametrize("kind", ["csv", "xlsx", "parquet", "h5ad"])
def test_groups_follow_their_cells_into_the_saved_study(table, kind, tmp_path):
    path = tmp_path / f"cells.{kind}"
    if kind == "h5ad":
        named = table.set_axis(table.index.astype(str))
        anndata.AnnData(named[NAMES], named.drop(columns=NAMES)).write_h5ad(path)
    else:
        getattr(table, {"xlsx": "to_excel"}.get(kind, f"to_{kind}"))(path, index=False)
    save_study(read_study(path, DESIGN), tmp_path / "s.equiloop")
    study = read_study(tmp_path / "s.equiloop")
    assert study.fingerprint == read_study(table, DESIGN).fingerprint
    assert study.fingerprint != read_study(table, DESIGN, exclude=["leiden"]).fingerprint
    for c in study.conditions:
        own = table[table.condition == c.name]
        assert (list(c.groups), list(c.labels)) == (["Zelltyp", "leiden"], ["donor"])
        assert list(c.groups["Zelltyp"]) == list(own.Zelltyp)
        assert list(c.groups["leiden"]) == list(own.leiden.astype(str))
    sizes = {
        name: sum(len(c.cells) for c in part.conditions)
        for name, part in groups.split(study, "zelltyp").items()
    }
    assert sizes == table.Zelltyp.value_counts().to_dict()


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ("donor=d2", "donor == 'D2'"),
        ({"leiden": [1, 3], "Donor": "D1"}, "leiden in (1, 3) and donor == 'D1'"),
        (["leiden=0", "2", "condition=rest"], "leiden in (0, 2) and condition == 'rest'"),
        (["Zelltyp=CD1+", "naïve"], "Zelltyp == 'CD1+, naïve'"),
    ],
)
def test_where_keeps_some_cells(table, where, query):
    options = {"graph": list(EDGES), "model": "paper"}
    kept = table.query(query)
    expected = equiloop.score(kept, DESIGN[DESIGN.condition.isin(kept.condition)], **options)
    assert equiloop.score(table, DESIGN, where=where, **options) == expected


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("donor", "where: write it as COLUMN=VALUE"),
        ("doner=D1", "'doner' is not a column that groups the cells. The nearest: 'donor'"),
        ("donor=D3", "'D3' is not a value of 'donor'"),
        ("Raf=1", "'Raf' was read as a variable"),
        (["donor=D2", "condition=rest"], "No cell has all"),
    ],
)
def test_where_says_what_is_wrong(table, where, message):
    with pytest.raises(InputError, match=message):
        equiloop.check(table, DESIGN, where=where)
