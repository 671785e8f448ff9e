"""Bulk data as they are published: MIDAS, long tables, many variables, and missing values."""

import numpy as np
import pandas as pd
import pytest

import equiloop
from equiloop import InputError, Intervention, read_study
from equiloop.basics.options import GraphOptions
from equiloop.data.prepare import standardized
from equiloop.models.full.moments import Measured
from equiloop.reading import save_study, survey
from equiloop.running.settling import settled

QUICK = {"restarts": 2, "subsamples": 6, "workers": 1, "progress": False}
MIDAS = """TR:HT29:CellLine,TR:TNFa,TR:EGF:Stimuli,TR:MEKi,TR:PI3K:Inhibitors,TR:NOINHIB,DA:ALL,DV:pS6,DV:Mek
1,0,0,0,0,1,0,0.1,0.2
1,0,10,0,0,1,0,0.3,0.4
1,0,0,0,0,1,30,1.5,2.5
1,0,10,0,0,1,30,3.5,4.5
1,1,2.5,1,0,0,30,5.5,   NaN
1,,10,0,1,0,30,7.5,8.5
1,0,0,0,0,1,30,9.5,0.5
"""  # noqa: E501


@pytest.mark.parametrize("end", ["\n", "\r"])
def test_midas_holds_its_design(write, end):
    path = write(MIDAS.replace("\n", end))
    study = read_study(path)
    assert study.variables == ("Mek", "pS6")
    assert {c.name: np.nan_to_num(c.cells, nan=-1).tolist() for c in study.conditions} == {
        "control": [[2.5, 1.5], [0.5, 9.5]],
        "EGF 2.5 + TNFa + MEKi": [[-1, 5.5]],
        "EGF 10": [[4.5, 3.5]],
        "EGF 10 + PI3K": [[8.5, 7.5]],
    }
    assert study.conditions[1].interventions == (
        Intervention("", "unknown", "EGF", 2.5),
        Intervention("", "unknown", "TNFa"),
        Intervention("Mek", "activity", "MEKi"),
    )
    assert read_study(path, survey(path).template).fingerprint == study.fingerprint
    assert [c.cells.tolist() for c in read_study(path, time=0).conditions] == [
        [[0.2, 0.1]],
        [[0.4, 0.3]],
    ]
    with pytest.raises(InputError, match=r"at the time 5\. Its times are: 0, 30"):
        read_study(path, time=5)


def test_midas_lines_are_groups_and_each_variable_has_its_time(write):
    header = "TR:A:CellLine,TR:B:CellLine,TR:x,ID:plate,DA:p,DA:q,DV:p,DV:q\n"
    rows = "1,0,0,7,5,9,1,2\n0,1,0,7,5,9,3,4\n1,0,1,8,5,9,5,6\n0,1,1,8,5,2,7,8\n"
    control, treated = read_study(write(header + rows)).conditions
    assert list(control.groups["cell line"]) == ["A", "B"]
    assert list(treated.labels["plate"]) == ["8", "8"]
    assert treated.missing.tolist() == [[False, False], [False, True]]


@pytest.mark.parametrize(
    ("names", "options"),
    [
        (("variable", "value"), {}),
        (("Antikörper", "log2 FC"), {}),
        (("code", "sd"), {"variable_column": "code", "value_column": "sd"}),
    ],
)
@pytest.mark.parametrize("key", ["replicate", "Sample", None])
def test_a_long_table_is_the_wide_one(cells, design, names, options, key, tmp_path):
    cells.loc[3, "Mek"] = np.nan
    cells = cells.assign(**{key: [f"m{k % 12}" for k in cells.index]}) if key else cells
    long = cells.melt(["condition", *filter(None, [key])], var_name=names[0], value_name=names[1])
    if key:  # a missing value has no row, and the rows come in any order
        long = long.dropna().sample(frac=1, random_state=0)
        long.loc[0, ["condition", names[0]]] = "Control", "RAF"
    long["p value"] = np.linspace(0, 1, len(long)).round(1)
    long.to_csv(tmp_path / "long.csv", sep=";", decimal=",")
    study, wide = read_study(tmp_path / "long.csv", design, **options), read_study(cells, design)
    assert study.variables == wide.variables
    for own, expected in zip(study.conditions, wide.conditions, strict=True):
        rows = [c.cells[np.argsort(c.cells[:, 2] + c.cells[:, 0] / 1e4)] for c in (own, expected)]
        np.testing.assert_array_equal(*rows)


def test_a_long_table_that_leaves_a_doubt_is_refused(cells, design):
    long = cells.melt("condition", var_name="what", value_name="level")
    with pytest.raises(InputError, match="nothing says which values belong together"):
        read_study(long[1:], design)
    with pytest.raises(InputError, match="names the variables, 'what' or 'unit'"):
        read_study(long.assign(unit=np.where(long.what == "Erk", "ng", "au")), design)


def knockdowns(seed, slope, replicates, variables=6, plates=0.0):
    """One row a well. v1 drives v0, and each of the first six is knocked down in turn."""
    rng, names = np.random.default_rng(seed), [f"v{j}" for j in range(variables)]
    pushes = np.repeat(-4 * np.eye(7, variables, -1), replicates, axis=0)
    values = pushes + rng.normal(size=pushes.shape) * 0.4
    values[:, 0] += slope * values[:, 1]
    values += plates * np.tile(rng.normal(size=(replicates, variables)), (7, 1))
    conditions = ["rest", *names[:6]]
    table = pd.DataFrame(values, columns=names).assign(
        condition=np.repeat(conditions, replicates), plate=np.tile(range(replicates), 7)
    )
    rows = [("rest", "", ""), *((name, name, "mechanism") for name in names[:6])]
    return table, pd.DataFrame(rows, columns=["condition", "target", "type"])


def likely(result):
    return {(e.cause, e.effect) for e in result.edges.itertuples() if e.probability > 0.5}


@pytest.mark.parametrize(("variables", "label"), [(60, []), (30, ["plate"])])
def test_more_variables_than_rows(variables, label):
    table, design = knockdowns(0, 1, replicates=3, variables=variables)
    table = table.drop(columns=label)
    assert likely(equiloop.search(table, design, **QUICK)) == {("v1", "v0")}
    with pytest.raises(InputError, match=f"Too few cells: 21, where at least {variables - 1}"):
        equiloop.search(table, design, model="paper")


def test_a_gap_in_every_row_costs_no_row(tmp_path):
    table, design = knockdowns(1, 1, replicates=4, plates=3)
    for row in table.index:
        table.iloc[row, row % 6] = np.nan
    save_study(read_study(table, design), tmp_path / "s.equiloop")
    study = read_study(tmp_path / "s.equiloop")
    result = equiloop.search(study, **QUICK)
    assert likely(result) == {("v1", "v0")}
    assert any("Missing: 28 of 168 values" in note for note in result.notes)
    for run in (equiloop.llc, lambda study: equiloop.search(study, model="paper")):
        with pytest.raises(InputError, match=r"28 of 28 cells lack a value.*Only the full model"):
            run(study)
    assert equiloop.check(study, progress=False).tables["cells"].isna().sum().sum() == 28


@pytest.mark.parametrize("replicates", [1, 3])
def test_a_shift_that_was_not_measured_is_no_evidence(replicates):
    table, design = knockdowns(2, 0, 3, variables=8)
    table = table[(table.plate < replicates) | (table.condition == "rest")].copy()
    table.loc[table.condition == "v1", "v0"] = np.nan
    result = equiloop.search(table, design, **QUICK)
    assert ("v1", "v0") not in likely(result)
    shifts = result.shifts.set_index(["condition", "variable"]).observed
    assert list(shifts.index[shifts.isna()]) == [("v1", "v0")]


def test_an_edge_is_not_denied_by_a_value_that_is_missing():
    """The drug's effect on the child was not measured, but that on the grandchild was."""
    table, design = knockdowns(3, 1, replicates=4)
    table["v2"] += table.v0
    table.loc[table.condition == "v1", "v0"] = np.nan
    result = equiloop.search(table, design, **QUICK)
    assert likely(result) == {("v1", "v0"), ("v0", "v2")}
    assert result.shifts.query("condition == 'v1' and variable == 'v0'").fitted.item() < -3


def test_cells_with_gaps_give_the_covariance_of_whole_ones():
    rng = np.random.default_rng(4)
    whole = pd.DataFrame(rng.normal(size=(3000, 5)).cumsum(1), columns=list("qbzam"))
    holed = whole.mask(rng.random(whole.shape) < 0.25)
    holed.loc[whole.q > 0.8, "b"] = np.nan  # which values are missing depends on another
    holed["q"] = whole.q
    prepared = standardized(settled(read_study(holed), GraphOptions())[0])
    found = Measured.of(prepared.study).moments.pooled * np.outer(prepared.scale, prepared.scale)
    assert found == pytest.approx(whole[sorted(whole)].cov().to_numpy(), rel=0.06)
