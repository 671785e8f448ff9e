"""Wells, batches, covariates and reagents, from the files to the saved study."""

import io

import anndata
import numpy as np
import pandas as pd
import pytest

from equiloop import Condition, InputError, Intervention, Study, read_study
from equiloop.data.halves import Halves
from equiloop.reading import save_study, survey

DESIGN = """condition,Reagent,target,type,dose
vehicle,DMSO,,,
low,U0126,Mek,activity,10 nM
high,u0126,Mek,activity,1.5 µM
high,IL2,,unknown,
none of it,U0126,Mek,activity,0
guide 1,,Erk,mechanism,
guide 2,,Erk,mechanism,
serum,,,unknown,
"""


def table(text):
    return pd.read_csv(io.StringIO(text))


@pytest.fixture
def plate():
    """Each cell's labels and covariates can be told from its value of Raf."""
    rng = np.random.default_rng(0)
    number = rng.permutation(420)
    return pd.DataFrame(
        {
            "Raf": number.astype(float),
            "Donor ID": np.array(["D10", "D2", "d1"])[number % 3],
            "Mek": np.where(number % 41, rng.normal(size=420), np.nan),
            "total_counts": 2 * number + 1,
            "day": number % 2 + 1,
            "size": number / 4,
            "Erk": rng.normal(size=420),
            "condition": rng.choice(table(DESIGN).condition.unique(), 420),
        }
    )


def as_format(plate, kind, folder):
    if kind == "frame":
        return plate
    path = folder / f"cells.{kind}"
    if kind == "h5ad":
        genes, plate = ["Raf", "Mek", "Erk"], plate.set_axis(plate.index.astype(str))
        anndata.AnnData(plate[genes], plate.drop(columns=genes)).write_h5ad(path)
    else:
        getattr(plate, {"xlsx": "to_excel"}.get(kind, f"to_{kind}"))(path, index=False)
    return path


@pytest.mark.parametrize("kind", ["frame", "csv", "xlsx", "parquet", "h5ad"])
def test_labels_and_covariates_follow_their_cells(plate, kind, tmp_path):
    data = as_format(plate, kind, tmp_path)
    study = read_study(data, table(DESIGN), batch_column=["day"], covariates=["size"])
    assert study.variables == ("Erk", "Mek", "Raf")
    assert sum(len(c.cells) for c in study.conditions) == len(plate)
    save_study(study, tmp_path / "saved.equiloop")
    saved = read_study(tmp_path / "saved.equiloop")
    assert saved.fingerprint == study.fingerprint
    assert saved.reagents == study.reagents
    for c in (*study.conditions, *saved.conditions, study.conditions[0].take([5, 2])):
        number = c.cells[:, 2].astype(int)
        assert list(c.labels) == ["day", "donor"]
        assert list(c.labels["donor"]) == [["D10", "D2", "d1"][n % 3] for n in number]
        assert list(c.labels["day"]) == [str(n % 2 + 1) for n in number]
        assert list(c.covariates["total_counts"]) == list(2 * number + 1)
        assert list(c.covariates["size"]) == list(number / 4)
    for c in study.conditions:
        number = c.cells[:, 2].astype(int)
        assert list(c.wells) == list(3 * (number % 2) + number % 3)


def test_reagents(plate):
    study = read_study(plate, table(DESIGN))
    named = {r.name: r.named for r in study.reagents}
    assert named == {"Erk (mechanism)": False, "IL2": True, "serum": False, "U0126": True}
    assert study.reagents[3].interventions == (Intervention("Mek", "activity", "U0126"),)
    given = {
        c.name: list(np.flatnonzero(row))
        for c, row in zip(study.conditions, study.given, strict=True)
    }
    assert given.pop("none of it") == given.pop("vehicle") == []
    assert given == {"guide 1": [0], "guide 2": [0], "high": [1, 3], "low": [3], "serum": [2]}
    assert list(study.doses[2:4, 3]) == [1500, 10]
    assert study.targets("activity", "mechanism", "unknown").sum() == 4
    assert read_study(plate, survey(study).template).fingerprint == study.fingerprint


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("u0126,Mek", "u0126,Raf", {}, r"'U0126' acts on Raf \(activity\) in 'high', but on Mek"),
        ("1.5 µM", "much", {}, "row 4: the dose 'much' is not an amount"),
        ("1.5 µM", "-1", {}, "row 4: the dose '-1' is not an amount"),
        ("1.5 µM", "2 ng/ml", {}, "'U0126': its doses are in 'ng/ml' and 'nm'"),
        ("serum,,", "serum,,Raf", {}, "row 9: the type unknown has no target"),
        ("high,IL2,,unknown,", "high,U0126,Mek,activity,1 nM", {}, "several doses"),
        ("", "", {"batch_column": ["days"]}, "'days' is not a column. The nearest: 'day'"),
        ("", "", {"covariates": ["Donor ID"]}, "holds no numbers"),
        ("", "", {"variables": ["Mek", "total_counts"]}, "cannot be a variable too"),
    ],
)
def test_refusals(plate, old, new, options, message):
    with pytest.raises(InputError, match=message):
        read_study(plate, table(DESIGN.replace(old, new)), **options)


def test_the_design_gives_each_sample_its_batch(plate):
    cells = plate[["Raf", "Erk"]]
    samples = {"b": cells[:5], "a": cells[5:9], "c": cells[9:12].assign(Batch=[1, 2, 2])}
    design = table("condition,target,type,batch\na,,,mon\nb,Raf,perfect,tue\nc,,,\n")
    batches = [list(c.labels["batch"]) for c in read_study(samples, design).conditions]
    assert batches == [["mon"] * 4, ["tue"] * 5, ["1", "2", "2"]]
    with pytest.raises(InputError, match="puts 'c' in the batch 'wed', but the data"):
        read_study(samples, design.fillna({"batch": "wed"}))


def test_labels_and_covariates_as_people_type_them(write):
    files = {
        "a.csv": "Raf;Total Counts;Donor\n1,5;2.310;D1\n2,25;12.000;D2\n",
        "b.csv": "donor id,total_counts,Raf\nd1,870,0.5\n",
    }
    design = "condition;target;type;Dose (µM);batch\na;;;;1.0\nb;Raf;activity;0,5;1\n"
    a, b = read_study([write(text, name) for name, text in files.items()], write(design)).conditions
    assert list(a.covariates["total_counts"]) == [2310, 12000]
    assert [values[0] for c in (a, b) for values in c.labels.values()] == ["1", "D1"] * 2
    assert b.interventions[0].dose == 0.5


def test_conditions_must_have_the_same_labels():
    with pytest.raises(InputError, match="'donor' needs one value for each"):
        Condition("a", [[1], [2]], labels={"donor": ["x"]})
    with pytest.raises(InputError, match="Only one of the conditions 'a' and 'b' has 'donor'"):
        Study(("x",), (Condition("a", [[1]], labels={"donor": ["x"]}), Condition("b", [[1]])))


def test_the_fingerprint_covers_all_that_is_stated():
    def fingerprint(reagent="", dose=None, **columns):
        drug = Intervention("x", "activity", reagent, dose)
        return Study(("x",), (Condition("c", [[1], [2]], (drug,), **columns),)).fingerprint

    changes = [{}, {"reagent": "r"}, {"dose": 1}, {"dose": 2}]
    changes += [{"labels": {"well": list(wells)}} for wells in ("ab", "ba", "ac")]
    changes += [{"covariates": {"size": sizes}} for sizes in ([1, 2], [2, 1])]
    assert len({fingerprint(**change) for change in changes}) == len(changes)


def test_a_half_has_half_of_each_well():
    rng = np.random.default_rng(1)
    wells = rng.permutation(np.repeat(list("abcde"), [40, 11, 1, 2, 3]))
    large = Condition("large", rng.normal(size=(57, 1)), labels={"well": wells})
    study = Study(("x",), (large, Condition("tiny", [[1]] * 4, labels={"well": ["a"] * 4})))
    for _ in range(20):
        rows, tiny = Halves.of(study).rows(rng)
        counts = pd.Series(wells[rows]).value_counts()
        assert (counts["a"], counts["b"], len(rows), len(tiny)) == (20, 6, 29, 2)
    assert Halves.of(study, keep_small=True).draw(rng)[57:].all()
