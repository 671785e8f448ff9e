"""curve, compare, predict and validate."""

import numpy as np
import pytest

import equiloop
from equiloop.basics.errors import InputError
from equiloop.simulate import System, Treatment, screen, signalling, simulate
from equiloop.structure.forecast import DRAWS, respond
from tests.search.studies import HERE, PAPER, with_cells

SYSTEM = System.from_edges(
    {("a", "b"): 0.8, ("b", "c"): 0.7, ("c", "b"): -0.5, ("c", "d"): 0.6}, variables="e"
)


@pytest.fixture(params=["full", "paper"])
def quick(request):
    return HERE | {"subsamples": 10, "model": request.param}


@pytest.fixture(scope="module")
def study():
    return simulate(SYSTEM, cells=2000).study


def test_the_full_models_curve_ends_at_the_true_edges(study):
    result = equiloop.curve(study, max_edges=6, **HERE)
    assert result.curve.neg_log_evidence.is_monotonic_decreasing
    assert result.curve.neg_log_evidence[0] == pytest.approx(equiloop.score(study, graph=[]))
    assert {tuple(edge) for edge in result.graphs["6"]} == set(SYSTEM.graph)
    assert result.bend == 4


def test_the_curve_falls_until_the_true_edges_are_in(study):
    result = equiloop.curve(study, max_edges=8, **PAPER, **HERE)
    curve = result.curve
    assert curve.max_edges.tolist() == list(range(9))
    assert curve.edges.tolist() == [0, 1, 2, 3, 4, 4, 4, 4, 4]
    assert curve.neg_log_evidence.is_monotonic_decreasing
    assert curve.neg_log_evidence[0] == pytest.approx(equiloop.score(study, graph=[], **PAPER))
    assert {tuple(edge) for edge in result.graphs["4"]} == set(SYSTEM.graph)
    assert curve.entered[1] == " → ".join(result.graphs["1"][0])
    assert result.bend == 4


def test_compare_scores_and_classes_every_edge(study):
    other = [("a", "b"), ("b", "c"), ("d", "c"), ("e", "a")]
    models = {"priors": ["linear", "nonlinear"], "noises": ["sech"]}
    graphs = {"other": other, "true": SYSTEM.graph}
    result = equiloop.compare(study, graphs=graphs, reference="true", **models, **HERE)
    for row in result.scores.itertuples():
        expected = equiloop.score(study, graph=graphs[row.graph], prior=row.prior, noise="sech")
        assert row.neg_log_evidence == expected
    assert len(result.scores) == 4
    differences = result.differences.query("graph == 'other'")
    assert {(r.cause + r.effect, r.status) for r in differences.itertuples()} == {
        ("ab", "shared"),
        ("bc", "shared"),
        ("dc", "reversed"),
        ("ea", "new"),
        ("cb", "missing"),
    }
    slopes = result.parameters.query("graph == 'true' and prior == 'linear' and condition == ''")
    assert sorted(slopes.slope_in_data_units) == pytest.approx([-0.5, 0.6, 0.7, 0.8], abs=0.05)


@pytest.mark.parametrize(
    "treatments",
    [
        [Treatment("a", "perfect", -1.0)],
        [Treatment("c", "abundance", 4.0)],
        [Treatment("b", "activity", 0.2)],
        [Treatment("a", "perfect", 3.0), Treatment("a", "activity", 0.5)],
        [Treatment("a", "abundance", 3.0), Treatment("c", "activity", 0.0)],
    ],
)
def test_predictions_match_the_true_system(study, treatments, quick):
    result = equiloop.predict(study, interventions=treatments, inactive_level=0, **quick)
    table, truth = result.prediction, SYSTEM.under(treatments).mean - SYSTEM.mean
    assert table["shift"].to_numpy() == pytest.approx(truth, abs=0.08)
    assert (table.lower <= table["shift"]).all()
    assert (table["shift"] <= table.upper).all()
    assert (table.upper - table.lower).max() < 0.3
    assert table.probability_affected.iloc[-1] < 0.1


def test_levels_are_given_as_measured(study, quick):
    counts = with_cells(study, lambda c: np.exp(c.cells))
    plain = equiloop.predict(study, interventions=[("a", "perfect", -1)], **quick)
    options = quick | {"transform": "log"}
    logged = equiloop.predict(counts, interventions=[("a", "perfect", np.exp(-1))], **options)
    assert logged.prediction["shift"].tolist() == pytest.approx(plain.prediction["shift"], abs=0.01)
    with pytest.raises(InputError, match="level 0 of 'a' cannot be modelled"):
        equiloop.predict(counts, interventions=[("a", "perfect", 0)], **options)


def test_the_inactive_level_defaults_to_the_first_percentile(study, quick):
    result = equiloop.predict(study, interventions=[("a", "activity", 0)], **quick)
    seen = np.concatenate([condition.cells[:, 0] for condition in study.conditions])
    assert result.inactive_levels == pytest.approx({"a": np.quantile(seen, 0.01)})


def test_an_unknown_direction_widens_the_interval(quick):
    study = simulate(System.from_edges({("a", "b"): 0.8}), {"control": []}, cells=2000).study
    b = equiloop.predict(study, interventions=[("a", "perfect", 3)], **quick).prediction.iloc[1]
    assert (b.lower, b.upper, b.probability_affected) == pytest.approx((0, 1.6, 0.5), abs=0.15)


def test_no_answer_past_a_mechanism_that_was_never_undisturbed():
    system = System.from_edges({("a", "b"): 0.8, ("b", "c"): 0.8, ("a", "d"): 0.8})
    altered = Treatment("b", "mechanism")
    design = {"one": [altered], "two": [altered, Treatment("a", "abundance")]}
    study = simulate(system, design, cells=1000).study
    options = HERE | PAPER | {"subsamples": 10, "require": system.graph}
    result = equiloop.predict(study, interventions=[("a", "perfect", 0)], **options)
    assert result.prediction["shift"].isna().tolist() == [False, True, True, False]
    assert "to 'b' and 'c': 'b' was never seen undisturbed. Add a control" in " ".join(result.notes)


def test_no_answer_past_a_loop_that_runs_away():
    slopes = np.zeros((DRAWS, 4, 4))
    slopes[:, [0, 1, 2, 0], [1, 2, 1, 3]] = 0.5, 1.2, 1.2, 0.5
    pushes = np.tile([2.0, 0, 0, 0], (DRAWS, 1))
    shifts = respond(slopes, pushes, pushes[0] != 0)
    assert shifts[0] == pytest.approx([2, np.nan, np.nan, 1], nan_ok=True)


def test_strong_negative_feedback_has_an_answer():
    slopes = np.zeros((DRAWS, 3, 3))
    slopes[:, [0, 1, 2], [1, 2, 1]] = 1.0, 1.2, -1.2
    pushes = np.tile([2.44, 0, 0], (DRAWS, 1))
    assert respond(slopes, pushes, pushes[0] != 0)[0] == pytest.approx([2.44, 1, 1.2])


def test_validation_beats_the_baselines_where_the_model_holds(quick):
    system = System.random(8, loops=1, seed=4)
    design = screen(system.variables) | {"drug": [Treatment("x1", "activity")]}
    result = equiloop.validate(simulate(system, design).study, **quick)
    assert result.errors["model"] < result.errors["no_change"] / 4
    assert result.errors["model"] < result.errors["mean_of_others"] / 4
    assert 0.75 <= result.coverage < 1
    assert len(result.validation) == 8 * 7
    assert result.skipped == ["drug"]


def test_the_held_out_cells_do_not_inform_their_own_prediction(study, quick):
    def moved(condition):
        return condition.cells + np.array([0, 0, 0, 5, 0]) * (condition.name == "a abundance")

    before, after = (
        equiloop.validate(data, **quick).validation.query("condition == 'a abundance'")
        for data in (study, with_cells(study, moved))
    )
    assert after.predicted.tolist() == pytest.approx(before.predicted.tolist(), abs=0.01)
    assert (after.observed - before.observed).max() > 3


def test_validation_needs_a_condition_of_known_strength(quick):
    study = simulate(signalling().system, screen(["MEK"], "activity"), cells=50).study
    with pytest.raises(InputError, match="No condition can be held out"):
        equiloop.validate(study, **quick)
