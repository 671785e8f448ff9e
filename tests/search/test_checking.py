"""What a search gives a reader to check it by."""

import numpy as np
import pytest

import equiloop
from equiloop.simulate import System, Treatment, screen, simulate
from tests.search.bench import DRUGS, PATHWAY, measured
from tests.search.studies import HERE, observed

QUICK = HERE | {"subsamples": 10, "restarts": 8}


@pytest.mark.parametrize("model", ["full", "paper"])
def test_the_fitted_shifts_are_the_true_systems(model):
    design = screen(PATHWAY.variables) | DRUGS
    study = simulate(PATHWAY, design, cells=1000).study
    result = equiloop.search(study, model=model, standardize=False, **QUICK)
    shifts = result.shifts.set_index(["condition", "variable"])
    for name, treatments in DRUGS.items():
        truth = PATHWAY.under(treatments).mean - PATHWAY.mean
        assert shifts.fitted[name].to_numpy() == pytest.approx(truth, abs=0.3)
    assert shifts.unexplained.to_numpy() == pytest.approx(shifts.observed - shifts.fitted)
    assert result.unexplained_share < 0.01


def test_what_a_forbidden_edge_would_explain_is_left_over():
    system = System.from_edges({("b", "a"): 0.9}, intercept=3.0)
    study = simulate(system, {"control": [], "off": [Treatment("b", "perfect", 0)]}).study
    result = equiloop.search(study, model="paper", max_edges=0, standardize=False, **QUICK)
    left = result.shifts.set_index(["condition", "variable"]).unexplained
    assert left["off"].tolist() == pytest.approx([-2.7, 0], abs=0.25)
    assert result.unexplained_share == pytest.approx(2.7**2 / (2.7**2 + 3**2), abs=0.05)
    assert result.noise_share < 0.01


def test_an_edge_names_the_reagents_that_moved_it():
    drugs = {name: DRUGS[name] for name in ("anti-Pi3k", "anti-Akt")}
    result = equiloop.search(*measured(reagents=drugs, well=0.05, donor=0.5), **QUICK)
    edges = result.edges.query("probability > 0.2").set_index(["cause", "effect"])
    named = edges.reagents[edges.rests_on == "reagents"]
    assert {edge: set(names.split("; ")) for edge, names in named.items()} == {
        ("Pi3k", "Akt"): {"anti-Pi3k"},
        ("Akt", "S6"): {"anti-Pi3k", "anti-Akt"},
    }
    assert edges.rests_on["Erk", "S6"] == "covariation"
    assert result.unexplained_share < result.noise_share < 0.03


def test_edges_rest_on_reagents_in_a_study_with_no_control():
    given = [(name,) for name in DRUGS]
    result = equiloop.search(*measured(given=given, well=0.05), **QUICK)
    edges = result.edges.set_index(["cause", "effect"])
    assert set(edges.reagents["Pi3k", "Akt"].split("; ")) == {"anti-Pi3k", "anti-Ras"}
    assert "anti-Akt" in edges.reagents["Akt", "S6"]


def test_an_edge_of_unknown_direction_is_half_a_false_one():
    x = np.random.default_rng(0).normal(size=(2000, 2)) @ [[1, 1], [0, 1]]
    runs = (equiloop.search(observed(x), seed=seed, **QUICK) for seed in range(20))
    result = next(r for r in runs if r.to_networkx().edges)  # either way is about an even chance
    assert result.edges.probability.sum() == pytest.approx(0.9, abs=0.11)
    assert result.expected_false_edges == pytest.approx(0.4, abs=0.11)
    assert f"{result.expected_false_edges:.1f} are expected to be false" in result._repr_html_()
    assert "shifts" not in result.pictures()
