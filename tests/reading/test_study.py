"""Building, storing and preparing a study."""

import hashlib
import itertools
import json
import zipfile

import numpy as np
import pytest

from equiloop.basics.errors import InputError
from equiloop.basics.options import DataOptions
from equiloop.data.halves import Halves
from equiloop.data.prepare import prepare
from equiloop.data.study import Condition, Intervention, Study
from equiloop.reading import Limits, design_template, load_study, read_study, save_study


def study_of(*groups, names=None):
    names = names or [f"x{j + 1}" for j in range(groups[0].shape[1])]
    return Study(tuple(names), tuple(Condition(f"c{i}", x) for i, x in enumerate(groups)))


def normal(rows, columns, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))


def test_a_study_sorts_itself_and_its_columns():
    knockout = Condition("c10", [[10, 2, 1]], [Intervention("X2", "Perfect")])
    study = Study(["x10", "x2", "X1"], [knockout, Condition("c9", [[0, 0, 0]])])
    assert study.variables == ("X1", "x2", "x10")
    assert [c.name for c in study.conditions] == ["c9", "c10"]
    assert study.conditions[1].cells.tolist() == [[1, 2, 10]]
    assert study.conditions[1].interventions == (Intervention("x2", "perfect"),)
    assert study.targets("perfect").tolist() == [[False] * 3, [False, True, False]]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Study(("a", "a")), "names of their own: 'a'"),
        (lambda: Study(("a",), (Condition("c", [[1]]),) * 2), "names of their own: 'c'"),
        (lambda: Study(("a",), (Condition("c", [[1, 2]]),)), "2 columns for 1 variables"),
        (lambda: Condition("c", [1, 2]), "one row a cell"),
        (lambda: Condition("c", [[np.inf]]), "values are infinite"),
        (lambda: Intervention("a", "knockout"), "not a type of intervention"),
        (
            lambda: Study(("a",), (Condition("c", [[1]], [Intervention("b", "perfect")]),)),
            "Condition 'c': 'b' is not a variable",
        ),
        (lambda: Study(("pakts473", "PKA", "praf")).index("Akt"), "nearest: .*'pakts473'"),
        (lambda: Study(("CD4", "Cd4")).index("cd4"), "Spell it exactly"),
    ],
)
def test_a_study_cannot_be_built_wrongly(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_a_saved_study_comes_back(tmp_path, cells, design):
    for study in (read_study(cells, design[1:]), Study()):
        save_study(study, tmp_path / "study")
        loaded = load_study(tmp_path / "study")
        assert (loaded.fingerprint, loaded.notes) == (study.fingerprint, study.notes)
    assert [path.name for path in tmp_path.iterdir()] == ["study"]


def test_a_saved_study_is_read_like_any_upload(tmp_path, cells, design):
    study = read_study(cells, design)
    save_study(study, tmp_path / "upload")
    upload = {"study.equiloop": tmp_path / "upload"}
    assert read_study(study) is study
    assert read_study(upload).fingerprint == study.fingerprint
    assert design_template(upload).equals(design)
    for limits in (Limits(variables=2), Limits(conditions=2), Limits(decompressed_bytes=999)):
        with pytest.raises(InputError, match="exceed the limit"):
            read_study(upload, limits=limits)
    with pytest.raises(InputError, match="has its design"):
        read_study(upload, design)
    with pytest.raises(InputError, match="Give it alone"):
        read_study(upload | {"more.csv": tmp_path / "upload"})


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"(12, 3), }" + b" " * 9, b"(12000000000, 3), }"),
        (b"(12, 3)", b"(18, 2)"),
        (b"'<f8'", b"'|O' "),
        (b'"perfect"', b'"knocked"'),
        (b'["Raf"', b'["Ras"'),
        (b'"control"', b'"c\\u0000"'),
        (b'"notes"', b'"other"'),
    ],
)
def test_a_damaged_saved_study_is_refused(tmp_path, cells, design, old, new):
    save_study(read_study(cells, design), tmp_path / "whole")
    path = tmp_path / "study.equiloop"
    with zipfile.ZipFile(tmp_path / "whole") as whole, zipfile.ZipFile(path, "w") as damaged:
        for name in whole.namelist():
            damaged.writestr(name, whole.read(name).replace(old, new))
    with pytest.raises(InputError, match=r"^study\.equiloop: "):
        read_study(path)


def test_the_first_stored_format_opens_and_a_newer_one_is_refused(tmp_path):
    def stored(version):
        conditions = [{"name": "ko", "interventions": [["a", "perfect"]]}]
        text = json.dumps(
            {"format": version, "variables": ["a"], "conditions": conditions, "notes": []}
        )
        description = np.frombuffer(text.encode(), np.uint8)
        np.savez(tmp_path / "study.npz", description=description, cells_0=[[1.5]])
        return tmp_path / "study.npz"

    design = b'[["a"], [["ko", 1, [["a", "perfect"]]]]]' + np.float64(1.5).tobytes()
    assert load_study(stored(1)).fingerprint == hashlib.sha256(design).hexdigest()
    (condition,) = load_study(stored(1)).conditions
    assert (condition.cells.item(), condition.interventions[0].type) == (1.5, "perfect")
    with pytest.raises(InputError, match="newer Equiloop"):
        load_study(stored(3))


def test_standardizing_uses_the_spread_within_conditions():
    groups = [normal(30, 3), 2 * normal(5000, 3, 1) + 50]
    prepared = prepare(study_of(*groups), DataOptions())
    pooled = np.sqrt(sum(x.var(axis=0) * len(x) for x in groups) / 5028)
    assert prepared.scale == pytest.approx(pooled)
    expected = (groups[0] - np.vstack(groups).mean(axis=0)) / pooled
    assert prepared.study.conditions[0].cells == pytest.approx(expected)
    assert np.array_equal(groups[0], normal(30, 3))


@pytest.mark.parametrize("rows", [10, 11, 12, 20])
def test_one_row_conditions_use_the_overall_spread(rows):
    values = normal(rows, 10)
    for groups in (np.split(values, rows), [values[:2], *np.split(values[2:], rows - 2)]):
        scale = prepare(study_of(*groups), DataOptions()).scale
        assert scale == pytest.approx(values.std(axis=0, ddof=1))


def test_units_and_memory_layout_change_nothing():
    def prepared(values):
        return prepare(study_of(values[:20], values[20:]), DataOptions()).study

    values = normal(50, 3)
    rescaled = prepared(values * [1e-9, 1, 1e12] + [0, 1000, 0])
    assert rescaled.conditions[1].cells == pytest.approx(prepared(values).conditions[1].cells)
    assert prepared(np.asfortranarray(values)).fingerprint == prepared(values).fingerprint


@pytest.mark.parametrize(
    ("transform", "function"),
    [("log", np.log), ("log1p", np.log1p), ("arcsinh", lambda x: np.arcsinh(x / 150))],
)
def test_transforms(transform, function):
    values = np.exp(normal(20, 2))
    options = DataOptions(transform=transform, cofactor=150, standardize=False)
    assert np.array_equal(
        prepare(study_of(values), options).study.conditions[0].cells, function(values)
    )


def test_log_of_values_that_are_not_positive():
    values = np.exp(normal(20, 3))
    values[:3, 2], values[0, 0] = 0, -2
    with pytest.raises(InputError, match=r"4 values .*: 3 in 'x3', 1 in 'x1'.*arcsinh.*log1p"):
        prepare(study_of(values), DataOptions(transform="log"))
    with pytest.raises(InputError, match="1 value of -1 or less: 1 in 'x1'"):
        prepare(study_of(values), DataOptions(transform="log1p"))


def test_constant_columns():
    first, second = normal(20, 3), normal(20, 3, 1)
    first[:, 1] = 0.1
    assert prepare(study_of(first, second), DataOptions()).scale[1] > 0.3
    second[:, 1] = 0.1
    with pytest.raises(InputError, match="Constant in all cells: 'x2'"):
        prepare(study_of(first, second), DataOptions())
    second[:, 1] = 0.3
    with pytest.raises(InputError, match="Constant within every condition: 'x2'"):
        prepare(study_of(first, second), DataOptions())


@pytest.mark.parametrize("rows", [9, 200, 20_000])
@pytest.mark.parametrize("weights", [(-2.5, 0), (1, 1), (1, 0.003)])
@pytest.mark.parametrize("transform", ["none", "log"])
def test_dependent_columns_are_named_in_any_order(rows, weights, transform):
    values = np.exp(0.3 * normal(rows, 8))
    values[:, 2] = (values[:, :2] @ weights + 20).round(6 if rows > 9 else 12)
    involved = [0, 1, 2] if weights[1] else [0, 2]
    for first in itertools.permutations("bdg"):
        names = [*first, *"acefh"]
        with pytest.raises(InputError, match="sum" if weights[1] else "multiple") as refusal:
            prepare(study_of(values, names=names), DataOptions(transform=transform))
        assert {n for n in names if f"'{n}'" in str(refusal.value)} == {names[j] for j in involved}


def test_a_ratio_is_dependent_after_the_logarithm():
    values = np.exp(normal(50, 3))
    values[:, 2] = values[:, 0] / values[:, 1]
    with pytest.raises(InputError, match=r"After log, .* weighted sum"):
        prepare(study_of(values), DataOptions(transform="log"))


def test_data_that_only_seem_dependent_are_accepted():
    outlier, close, sparse = normal(500, 3), normal(500, 2), normal(20_000, 3)
    outlier[7, :2] = 1e9
    close[:, 1] = close[:, 0] + 0.002 * close[:, 1]
    sparse[:15_000, 1] = sparse[:15_000, 0]
    for values in (outlier, close, sparse):
        assert np.isfinite(prepare(study_of(values), DataOptions()).scale).all()


@pytest.mark.parametrize(("rows", "columns", "needed"), [(1, 2, 8), (7, 3, 8), (12, 30, 29)])
def test_too_few_cells(rows, columns, needed):
    with pytest.raises(InputError, match=f"Too few cells: {rows}, where at least {needed} are"):
        prepare(study_of(normal(rows, columns)), DataOptions())
    assert prepare(study_of(normal(needed, columns)), DataOptions()).scale.shape == (columns,)


def test_no_data_and_values_past_arithmetic():
    with pytest.raises(InputError, match="no data"):
        prepare(Study(), DataOptions())
    with pytest.raises(InputError, match="'x2' differ by too much"):
        prepare(study_of(normal(20, 2) * [1, 1e300]), DataOptions())


def test_halves_are_drawn_within_conditions_and_small_ones_as_a_pool():
    study = study_of(normal(21, 2), *np.split(normal(10, 2), 10))
    large, *small = Halves.of(study).rows(np.random.default_rng(0))
    assert (len(set(large)), sum(map(len, small))) == (11, 5)
