"""predict and validate, by the study's own reagents."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import equiloop
from equiloop.analyses.validate.folds import cases, folds
from equiloop.analyses.validate.options import ValidateOptions
from equiloop.basics.errors import InputError
from equiloop.data.study import Condition, Intervention, Study
from equiloop.simulate import Treatment
from tests.search.bench import DRUGS, PATHWAY, dose_series, measured
from tests.search.studies import HERE
from tests.shared_material import SHARED, needs_shared
from tests.views.test_files import svg_texts

QUICK = HERE | {"subsamples": 10}
REAGENTS = DRUGS | {
    "EGF": [Treatment("Ras", "mechanism", 3.0)],
    "sgRaf": [Treatment("Raf", "perfect", 0.5)],
}


def true_shifts(*names):
    return PATHWAY.under(t for name in names for t in REAGENTS[name]).mean - PATHWAY.mean


@pytest.fixture(scope="module")
def singles():
    tables = measured(reagents=REAGENTS, stated={"EGF": 0}, well=0.03, donor=0.4, cells=500)
    return equiloop.read_study(*tables)


@pytest.mark.parametrize("pair", [("EGF", "anti-Mek"), ("sgRaf", "EGF")])
def test_a_pair_that_was_never_run_departs_from_its_parts_as_it_truly_does(singles, pair):
    result = equiloop.predict(singles, reagents=pair, **QUICK)
    table, parts = result.prediction, true_shifts(pair[0]) + true_shifts(pair[1])
    assert table["shift"].to_numpy() == pytest.approx(true_shifts(*pair), abs=0.2)
    assert table.sum_of_parts.to_numpy() == pytest.approx(parts, abs=0.2)
    departs = (table.departure_lower > 0) | (table.departure_upper < 0)
    assert departs.tolist() == (np.abs(true_shifts(*pair) - parts) > 1e-9).tolist()
    assert table.is_target.sum() == 1
    assert "of 7 other variables, " in result._repr_html_()
    assert "comes from the network" not in " ".join(result.notes)


def test_a_reagent_goes_with_an_intervention(singles):
    blocked = Treatment("Pi3k", "activity", 0.0)
    donors = singles.conditions[-1].cells.mean(0) - PATHWAY.mean  # they move what 0 reads as
    options = {"reagents": "egf", "interventions": [blocked]}
    options["inactive_level"] = donors[singles.index("Pi3k")]
    truth = PATHWAY.under([*REAGENTS["EGF"], blocked]).mean - PATHWAY.mean
    result = equiloop.predict(singles, **options, **QUICK)
    assert result.prediction["shift"].to_numpy() == pytest.approx(truth, abs=0.25)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give reagents"),
        ({"reagents": ["anti-Mekk"]}, "The nearest: 'anti-Mek'"),
        ({"reagents": ["EGF", "egf:"]}, "'EGF' is given twice"),
        ({"reagents": [("EGF", 3)]}, "has no dose in the design"),
        ({"reagents": ["EGF:-1"]}, "greater than 0"),
        ({"reagents": ["anti-Mek"], "model": "paper"}, "Use the full model"),
    ],
)
def test_a_question_with_no_answer_is_refused(singles, options, message):
    with pytest.raises(InputError, match=message):
        equiloop.predict(singles, **options, **QUICK)


def test_many_small_effects_that_the_network_lacks_are_forecast_and_owned_up_to():
    rng, names = np.random.default_rng(3), [f"p{k}" for k in range(12)]
    effects = rng.normal(0, 0.25, (6, len(names)))
    given = [(), *((a, b) for a in range(6) for b in range(a))]
    wells = [effects[list(g)].sum(0) + rng.normal(0, 0.08, len(names)) for g in given]
    study = Study(
        names,
        [
            Condition(
                f"{g}",
                mean + rng.normal(size=(200, len(names))),
                [Intervention("p0", "activity", f"drug {r}") for r in g],
            )
            for g, mean in zip(given, wells, strict=True)
        ],
    )
    result = equiloop.predict(study, reagents="drug 2", **QUICK)
    errors = result.prediction[["shift", "network_alone"]].sub(effects[2], axis=0).pow(2).mean()
    assert errors["shift"] < min(errors.network_alone / 2, 0.1**2)
    assert "Not all of this comes from the network" in " ".join(result.notes)


def binding(dose):
    return dose / (dose + 2)


@pytest.fixture(scope="module")
def series():
    return equiloop.read_study(*dose_series(binding, [10, 0.3, 30, 1, 3], well=0.04))


@pytest.mark.parametrize(("drug", "serum"), [(0.3, 30), (1.8, 5), (0.1, 0.6)])
def test_a_dose_that_was_not_measured_follows_the_curve(series, drug, serum):
    given = [
        Treatment("Mek", "activity", 1 - 0.9 * binding(drug)),
        Treatment("Pi3k", "mechanism", 3 * binding(serum / 3)),
    ]
    result = equiloop.predict(series, reagents=[f"drug:{drug}", f"serum:{serum}"], **QUICK)
    truth = PATHWAY.under(given).mean - PATHWAY.mean
    assert result.prediction["shift"].to_numpy() == pytest.approx(truth, abs=0.15)


def test_held_out_doses_are_predicted(series):
    table = equiloop.validate(series, folds=3, **QUICK).validation
    table = table[table.condition.str.fullmatch(r"(drug|serum) [\d.]+")]
    assert table.condition.nunique() == 10
    assert ((table.observed - table.predicted) ** 2).sum() < (table.observed**2).sum() / 20


def test_a_search_gives_and_draws_the_curves_and_a_spoilt_well():
    data, design = dose_series(binding, [10, 0.3, 30, 1, 3], well=0.04)
    spoilt = measured(given=[()], donors=1, seed=1, well=0.04)[0].assign(condition="drug 10")
    data = pd.concat([data[data.condition != "drug 10"], spoilt])
    result = equiloop.search(data, design, restarts=4, **QUICK)
    curve = result.dose_curves.query("reagent == 'drug'")
    assert set(result.dose_curves.reagent) == {"drug", "serum"}
    assert curve.strength.tolist() == pytest.approx(binding(curve.dose) / binding(30), abs=0.06)
    assert (curve.lower <= curve.upper).all() and curve.strength.is_monotonic_increasing
    odd = result.strengths.query("departs")
    assert odd.condition.tolist() == ["drug 10"] and abs(odd.observed.item()) < 0.1
    assert {"drug", "serum", "0.3"} <= {*svg_texts(result.pictures()["dose_curves"].svg)}
    manual = (Path(__file__).parents[2] / "docs" / "results.md").read_text(encoding="utf-8")
    assert all(f"`{name}.csv`" in manual for name in result.tables)


def test_pairs_that_saturate_are_forecast_from_other_pairs_and_owned_up_to():
    """Each drug has a share in two programmes, which level off and which all proteins follow."""
    rng, names = np.random.default_rng(0), [f"p{k}" for k in range(25)]
    drugs, loadings = rng.uniform(0, 1.2, (9, 2)), rng.normal(size=(2, len(names)))
    given = [(), *zip(range(9)), *combinations(range(9), 2)]
    conditions = [
        Condition(
            f"{g}",
            [np.tanh(drugs[list(g)].sum(0)) @ loadings + rng.normal(0, 0.05, len(names))],
            [Intervention("", "unknown", f"drug {r}") for r in g],
        )
        for g in given
        if g != (2, 5)
    ]
    result = equiloop.predict(Study(names, conditions), reagents=["drug 2", "drug 5"], **QUICK)
    table, truth = result.prediction, np.tanh(drugs[2] + drugs[5]) @ loadings
    departure = truth - np.tanh(drugs[[2, 5]]).sum(0) @ loadings
    assert np.mean((table["shift"] - truth) ** 2) < np.mean(truth**2) / 50
    assert np.mean((table.departure - departure) ** 2) < np.mean(departure**2) / 10


def crossed(**sizes):
    given = [(*stimulus, *drug) for stimulus in ((), ("EGF",)) for drug in ((), *zip(DRUGS))]
    return measured(reagents=REAGENTS, given=given, stated={"EGF": 0}, donors=1, **sizes)


def test_inhibitors_under_a_stimulus_are_held_out_and_beat_the_sum_of_singles():
    data, design = crossed(well=0.05)
    result = equiloop.validate(data, design, folds=4, **QUICK)
    table, errors = result.validation, result.errors_of_combinations
    assert (table.condition.nunique(), result.folds, result.skipped) == (11, 4, [])
    assert errors["model"] < errors["sum_of_singles"] / 5
    assert result.errors["model"] < result.errors["no_change"] / 50
    assert 0.8 < result.coverage < 0.99
    by_condition = table.set_index(["condition", "variable"])
    summed = by_condition.observed["EGF"] + by_condition.observed["anti-Akt"]
    assert by_condition.sum_of_singles["EGF and anti-Akt"].tolist() == pytest.approx(
        summed.tolist()
    )
    assert "errors_of_combinations" in result.pictures()

    # Nothing of a held-out condition reaches its own forecast.
    moved = data.assign(Mek=data.Mek + 4 * (data.condition == "EGF and anti-Mek"))
    before, after = (
        r.validation.query("condition == 'EGF and anti-Mek'")
        for r in (result, equiloop.validate(moved, design, folds=4, **QUICK))
    )
    assert after.predicted.tolist() == pytest.approx(before.predicted.tolist(), abs=0.03)


def test_what_was_not_measured_is_not_scored():
    data, design = crossed(well=0.05, cells=60)
    data["Mek"] = data.Mek.mask(data.condition.str.contains("anti-Mek"))
    table = equiloop.validate(data, design, folds=2, **QUICK).validation
    assert len(table) == 11 * 8 - 2
    assert table.query("variable == 'Mek' and condition.str.contains('anti-Mek')").empty


@needs_shared
def test_a_network_that_only_fits_its_own_wells_does_not_forecast():
    result = equiloop.validate(SHARED / "data/midas/LiverDataDREAMMIDAS.csv", folds=4, **QUICK)
    assert result.validation.predicted.notna().all()
    assert result.errors["model"] < result.errors["mean_of_others"]
    assert "A regression on the reagents" in " ".join(result.notes)


def test_a_study_of_inhibitors_given_once_is_validated():
    result = equiloop.validate(*measured(well=0.03), **QUICK)
    assert set(result.validation.rests_on) == {"the other inhibitors"}
    assert result.errors["model"] < result.errors["no_change"] / 3


def test_a_knockdown_is_predicted_from_its_depth():
    knockdowns = {
        f"si{t}": [Treatment(t, "mechanism", -1.0)] for t in ("Ras", "Raf", "Pi3k", "Akt")
    }
    result = equiloop.validate(*measured(reagents=DRUGS | knockdowns, well=0.03), **QUICK)
    table = result.validation.query('rests_on == "its targets\' levels"')
    assert len(table) == 4 * 7
    assert ((table.observed - table.predicted) ** 2).sum() < (table.observed**2).sum() / 20


@pytest.mark.parametrize("seed", range(20))
def test_no_fold_takes_all_of_a_reagent_or_parts_a_treatment(seed):
    rng = np.random.default_rng(seed)
    given = pd.DataFrame(rng.random((12, 5)) < 0.3)
    conditions = [
        Condition(f"c{k}", [[0.0]], [Intervention("", "unknown", f"r{r}") for r in row.index[row]])
        for k, row in given.iterrows()
    ]
    study, options = Study(("x",), conditions), ValidateOptions(folds=2 + seed % 3)
    dealt = [
        np.concatenate([c.conditions for c in f]) for f in folds(cases(study, options), options)
    ]
    for fold in dealt:
        assert given.drop(fold).any().tolist() == given.any().tolist()
        assert given.drop(fold).merge(given.loc[fold]).empty
    once = given.drop_duplicates().sum() == 1
    assert sorted(np.concatenate(dealt)) == [*given.index[given.any(axis=1) & ~(given @ once)]]
