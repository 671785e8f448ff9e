"""The default model, as users meet it."""

import numpy as np
import pandas as pd
import pytest

import equiloop
from equiloop.analyses.search.options import SearchOptions
from equiloop.basics.errors import InputError
from equiloop.basics.options import GraphOptions
from equiloop.data.edges import adjacency
from equiloop.models.full.redraw import draws, optima_of_redraws
from equiloop.models.full.setting import UNSUPPORTED
from equiloop.simulate import System, Treatment, screen, simulate
from equiloop.structure.posing import pose
from equiloop.structure.refine import best_fit
from tests.search.bench import DRUGS, PATHWAY, dose_series, measured
from tests.search.studies import HERE, observed, random_study, with_cells
from tests.shared_material import SHARED, needs_shared

TRUE = set(PATHWAY.graph)


def search(data, design=None, **options):
    return equiloop.search(data, design, **HERE | {"subsamples": 20, "restarts": 16} | options)


def likely(result):
    return set(result.to_networkx().edges)


@pytest.mark.parametrize(
    ("sizes", "term", "low", "high"),
    [
        ({}, "well_spread", 0, 0.05),
        ({"factor": 1.0}, "hidden_share", 0.2, 0.45),
        ({"blur": 0.7}, "measurement_share", 0.08, 0.3),
        ({"well": 0.2}, "well_spread", 0.12, 0.3),
        ({"donor": 0.8}, "batch_spread", 0.2, 0.9),
        ({"floor": 0.15}, "censored_share", 0.14, 0.16),
        (
            {"factor": 0.8, "blur": 0.5, "well": 0.15, "donor": 0.4, "floor": 0.04},
            "hidden_factors",
            1,
            1,
        ),
    ],
)
def test_a_nuisance_is_measured_and_makes_no_edge(sizes, term, low, high):
    result = search(*measured(**sizes))
    assert likely(result) == TRUE
    assert low <= result.terms[term] <= high
    assert result.terms["hidden_factors"] == ("factor" in sizes)


@pytest.mark.parametrize("seed", range(3))
def test_nuisances_alone_give_no_edge(seed):
    nothing = System.from_edges({}, variables=PATHWAY.variables)
    sizes = {"factor": 0.7, "blur": 0.4, "well": 0.2, "donor": 0.3, "floor": 0.05}
    assert likely(search(*measured(nothing, seed=seed, donors=1 + seed, **sizes))) == set()


def test_an_effect_lies_in_its_interval():
    result = search(*measured(well=0.15, donor=0.5), standardize=False, subsamples=50)
    edges = result.edges.set_index(["cause", "effect"]).loc[PATHWAY.graph]
    truth = PATHWAY.weights[PATHWAY.weights != 0]
    assert edges.effect_size.to_numpy() == pytest.approx(truth, abs=0.1)
    assert ((edges.effect_lower < truth) & (truth < edges.effect_upper)).sum() >= 6
    assert (edges.effect_upper - edges.effect_lower).max() < 0.25


@pytest.mark.parametrize("model", ["full", "paper"])
def test_an_effect_is_of_the_same_graphs_as_its_probability(model):
    """Either direction explains two variables, with slopes 0.5 and 1."""
    x = np.random.default_rng(0).normal(size=(2000, 2)) @ [[1, 1], [0, 1]]
    edges = search(observed(x), model=model, standardize=False, subsamples=60).edges
    edges = edges.sort_values("cause")
    assert edges.probability.to_numpy() == pytest.approx(0.5, abs=0.2)
    assert edges.effect_size.to_numpy() == pytest.approx([1, 0.5], abs=0.06)
    assert (edges.effect_upper - edges.effect_lower).between(0.01, 0.2).all()


def test_targets_are_learnt_and_doubted():
    reagents = DRUGS | {
        "dirty": [Treatment("Raf", "activity", 0.2), Treatment("Akt", "activity", 0.1)],
        "serum": [Treatment("Pi3k", "mechanism", 2.0)],
        "expired": [Treatment("Ras", "activity", 1.0)],
    }
    result = search(*measured(reagents=reagents, stated={"dirty": 1, "serum": 0}, well=0.1))
    acts = result.target_probabilities.stack()
    expected = {(name, t.target) for name in reagents for t in reagents[name]} - {
        ("expired", "Ras")
    }
    assert set(acts[acts >= 0.5].index) == expected
    assert likely(result) == TRUE
    left = result.targets.set_index(["reagent", "target"]).activity_left
    assert left["dirty", "Akt"] == pytest.approx(0.1, abs=0.1)
    assert "do not bear out these stated targets: 'expired → Ras'" in " ".join(result.notes)
    drawn = result.pictures()["network"].svg.decode()
    assert "[dirty]" in drawn and "[serum]" in drawn and "[anti-Mek]" not in drawn


def test_a_reagent_acts_alike_under_a_stimulus_or_the_result_says_so():
    reagents = DRUGS | {"EGF": [Treatment("Ras", "mechanism", 2.5)]}
    given = [(*stimulus, *drug) for stimulus in ((), ("EGF",)) for drug in ((), *zip(DRUGS))]
    data, design = measured(reagents=reagents, given=given, stated={"EGF": 0}, donors=1, well=0.05)
    alike = search(data, design)
    assert likely(alike) == TRUE
    assert "alike" not in " ".join(alike.notes)
    assert ((alike.shifts.observed - alike.shifts.fitted) ** 2).sum() < 0.02 * (
        alike.shifts.observed**2
    ).sum()

    spoilt, _ = measured(reagents=reagents, given=[("EGF",)], donors=1, seed=1)
    where = "EGF and anti-Mek"
    data = pd.concat([data[data.condition != where], spoilt.assign(condition=where)])
    unlike = search(data, design)
    assert likely(unlike) == TRUE
    assert "'anti-Mek' does not act alike" in " ".join(unlike.notes)


def test_wells_as_conditions_give_the_same_edges():
    data, design = measured(donors=1, cells=800, blur=0.3)
    data, design = data.drop(columns="donor"), design.drop(columns="reagent")
    split = data.assign(condition=data.condition + " " + (data.index % 8).astype(str))
    each = pd.concat([design.assign(condition=design.condition + f" {k}") for k in range(8)])
    assert likely(search(split, each)) == likely(search(data, design)) == TRUE


@pytest.mark.parametrize("donors", [1, 4])
def test_bulk_samples(donors):
    system = System.random(8, loops=1, seed=2)
    knockdowns = {f"si{t}": [Treatment(t, "mechanism", -15.0)] for t in system.variables}
    result = search(*measured(system, knockdowns, donors=donors, cells=1, donor=0.5))
    assert len(likely(result) ^ set(system.graph)) <= (3 if donors == 1 else 0)


def test_a_redraw_that_bars_an_edge_still_ends_at_an_optimum():
    system = System.random(16, loops=1, seed=2)
    knockdowns = {f"si{t}": [Treatment(t, "mechanism", -8.0)] for t in system.variables}
    study = equiloop.read_study(*measured(system, knockdowns, donors=1, cells=1))
    rng = np.random.default_rng(0)
    fit = best_fit(pose(study, SearchOptions(transform="none")).setting, 4, rng)
    ends = [near.fit for near in optima_of_redraws(fit, draws(fit, 60, rng), 20)]
    assert sum(end.setting.prices[fit.inside].max() >= UNSUPPORTED for end in ends) >= 10
    assert max(end.value - end.settled().value for end in ends) < 15


def test_a_few_bright_cells_make_no_edge():
    x = np.random.default_rng(0).normal(10, 1, (500, 6))
    x[:5] *= 3
    result = search(observed(x))
    assert likely(result) == set()
    assert (result.terms["stray_cells"], result.terms["hidden_factors"]) == (5, 0)


def test_a_covariate_takes_its_share_out():
    rng = np.random.default_rng(0)
    scatter = rng.normal(size=600)
    data = pd.DataFrame(rng.normal(size=(600, 2)) + scatter[:, None], columns=["b", "a"])
    assert search(data).edges.probability.sum() > 0.5
    assert search(data.assign(size=scatter), covariates=["size"]).edges.probability.sum() < 0.2


def test_a_hidden_cause_is_no_edge():
    system = System.from_edges({("a", "c"): 0.8}, variables="b", confounders=[{"a": 1, "b": 1}])
    result = search(simulate(system, cells=1000).study)
    assert (likely(result), result.confounded_pairs) == ({("a", "c")}, [["a", "b"]])


def test_strong_negative_feedback():
    slopes = {("p", "a"): 0.8, ("q", "b"): 0.8, ("a", "b"): 1.2, ("b", "a"): -1.2}
    system = System.from_edges(slopes)
    outside = search(simulate(system, screen("pq"), cells=1000).study, subsamples=100)
    assert 0.1 < outside.edge_probabilities.loc["p", "a"] < 0.9
    inside = search(simulate(system, screen("pqa"), cells=1000).study)
    assert (likely(inside), inside.unstable) == (set(slopes), [])


def test_units_and_workers_do_not_matter():
    study = equiloop.read_study(*measured(factor=0.5, well=0.1))
    expected = search(study, subsamples=30)
    scaled = search(with_cells(study, lambda c: c.cells * np.logspace(-4, 4, 8) + 7), subsamples=30)
    assert (scaled.edge_probabilities - expected.edge_probabilities).abs().max().max() < 0.1
    assert search(study, subsamples=30, workers=2).edges.equals(expected.edges)
    assert expected.neg_log_evidence == equiloop.score(study, graph=expected)


@pytest.mark.parametrize("seed", range(8))
def test_every_graph_keeps_the_constraints(seed):
    rng, acyclic = np.random.default_rng(seed), seed % 2 == 0
    study = random_study(seed, variables=7, types=("activity", "abundance", "perfect")).study
    order = [str(name) for name in rng.permutation(study.variables)]
    pairs = [(a, b) for k, a in enumerate(order) for b in order[k + 1 :]]
    chosen = [pairs[k] for k in rng.permutation(len(pairs))]
    require, forbid = chosen[:2], chosen[2:8] + [(b, a) for a, b in chosen[8:12]]
    limit = int(rng.integers(2, 9))
    options = {"require": require, "forbid": forbid, "max_edges": limit, "acyclic": acyclic}
    result = search(study, subsamples=5, restarts=4, **options)
    matrix, best = result.edge_probabilities.to_numpy(), adjacency(study, result.best_graph)
    assert matrix[adjacency(study, require)] == pytest.approx(1)
    assert not matrix[adjacency(study, forbid)].any()
    assert matrix.sum() <= limit + 1e-4
    assert best.sum() <= limit
    assert not (acyclic and np.diag(result.path_probabilities).any())


@pytest.mark.parametrize("seed", range(12))
def test_tiny_and_degenerate_studies_give_a_finite_result(seed):
    types = ("activity", "abundance", "mechanism", "perfect")
    study = random_study(seed, types=types, cells=[2, 3, 12, 24][seed % 4]).study
    sparse = with_cells(study, lambda c: np.maximum(np.round(c.cells - np.median(c.cells, 0)), 0))
    for data in (study, sparse)[: 1 + (seed % 4 > 1)]:
        result = search(data, subsamples=5 * (seed % 3), restarts=4)
        assert np.isfinite(result.neg_log_evidence)
        assert result.edge_probabilities.stack().between(0, 1).all()


@pytest.mark.parametrize(
    ("measure", "transform"),
    [
        (lambda x, rng: x, "none"),
        (lambda x, rng: np.maximum(x - np.quantile(x, 0.3, axis=0), 0), "none"),
        (lambda x, rng: 200 + 3 * x, "none"),
        (lambda x, rng: np.exp(x), "log"),
        (lambda x, rng: 30 * np.exp(x / 2) + rng.normal(0, 40, x.shape), "arcsinh"),
        (lambda x, rng: rng.poisson(np.exp(x / 2 - 1)), "log1p"),
    ],
)
def test_the_transform_is_chosen_and_named(measure, transform):
    rng = np.random.default_rng(0)
    study = with_cells(simulate(PATHWAY, DRUGS, cells=300).study, lambda c: measure(c.cells, rng))
    result = equiloop.compare(study, graphs={"none": []}, **HERE)
    assert result.options["transform"] == transform
    assert any(transform in note for note in result.notes) == (transform != "none")


@pytest.mark.parametrize(("measure", "transform"), [(np.exp, "log"), (lambda x: x + 9, "none")])
def test_shifts_of_small_conditions_are_no_long_tail(measure, transform):
    raised = {f"more {v}": [Treatment(v, "mechanism", 12.0)] for v in PATHWAY.variables}
    system = System.from_edges({}, variables=PATHWAY.variables)
    study = equiloop.read_study(*measured(system, raised, donors=1, cells=25))
    result = equiloop.check(with_cells(study, lambda c: measure(c.cells)), **HERE)
    assert result.options["transform"] == transform


def test_the_papers_options_choose_its_model():
    study = with_cells(random_study(0).study, lambda c: np.exp(c.cells))
    result = search(study, noise="sech", subsamples=0, restarts=1)
    assert (result.options["model"], result.options["transform"]) == ("paper", "none")
    assert "The paper's model was used" in " ".join(result.notes)
    with pytest.raises(InputError, match="Only the paper's model has this prior"):
        search(study, model="full", prior="nonlinear")


def test_the_papers_model_leaves_out_what_it_has_no_term_for():
    data, design = measured(stated={"anti-Mek": 0})
    result = search(data, design, model="paper", subsamples=0, restarts=1)
    assert "leaves out 'anti-Mek'" in " ".join(result.notes)
    others = design[design.type != "unknown"]
    assert result.neg_log_evidence == equiloop.score(data, others, graph=result, model="paper")


@needs_shared
@pytest.mark.parametrize(
    "files",
    [
        ("noise-only/noise3.csv", "noise-only/design.csv"),
        ("noise-only/noise10.csv", "noise-only/design.csv"),
        ("extreme-values/bright.csv",),
        ("extreme-values/cells.csv",),
    ],
)
def test_known_cases_of_no_edge(files):
    assert likely(search(*(SHARED / "cases" / name for name in files))) == set()


@pytest.mark.parametrize(
    "strength", [lambda x: x / (x + 2), lambda x: x**3 / (x**3 + 30), lambda x: min(x / 12, 1)]
)
def test_a_strength_follows_the_dose(strength):
    study = equiloop.read_study(*dose_series(strength, [10, 0.3, 30, 1, 3], well=0.05))
    fit = best_fit(pose(study, GraphOptions()).setting, 4, np.random.default_rng(0))
    assert (fit.graph == adjacency(study, TRUE)).all()
    strengths, names = fit.setting.layout.strengths, [r.name for r in study.reagents]
    doses = np.array([0.3, 1, 2, 3, 10, 30])
    for name, x in (("drug", doses), ("serum", doses / 3)):
        true = np.array([strength(dose) for dose in x]) / strength(x[-1])
        assert strengths.at(names.index(name), doses) == pytest.approx(true, abs=0.12)
        assert (np.diff(strengths.at(names.index(name), np.geomspace(1e-3, 1e3))) >= 0).all()
    assert np.isnan(strengths.departures).all()


def test_an_inhibitor_shows_an_edge_that_cells_do_not():
    """Mek saturates Erk, so that Erk follows it in no well, and falls only where it is inhibited.
    How cells covary differs between the conditions, as it does in a real system."""
    tables, rng = [], np.random.default_rng(0)
    for condition in ["vehicle", "anti-Mek", "anti-Pi3k", "anti-S6", "anti-p38"]:
        bent = rng.normal(0, 0.1, (6, 6))
        for donor in ("D9", "D10"):
            p38, pi3k, mek, erk, akt, s6 = rng.normal(size=(6, 500)) + rng.normal(0, 0.1, (6, 1))
            erk += 2 * np.tanh((mek + 6) * (0.02 if condition == "anti-Mek" else 1))
            akt += 0.8 * (-2 + pi3k / 10 if condition == "anti-Pi3k" else pi3k)
            cells = np.c_[p38, pi3k, mek, erk, akt, s6 + 0.6 * akt]
            table = pd.DataFrame(cells, columns=["p38", "Pi3k", "Mek", "Erk", "Akt", "S6"])
            table += (cells - cells.mean(0)) @ bent
            tables.append(table.assign(condition=condition, donor=donor))
    design = [(f"anti-{t}", t, "activity") for t in ("Mek", "Pi3k", "S6", "p38")]
    design = pd.DataFrame([("vehicle", "", ""), *design], columns=["condition", "target", "type"])
    result = search(pd.concat(tables), design)
    edge = result.edges.set_index(["cause", "effect"]).loc["Mek", "Erk"]
    assert edge.probability > 0.5 and edge.effect_size > 0
    assert likely(result) == {("Mek", "Erk"), ("Pi3k", "Akt"), ("Akt", "S6")}


@pytest.mark.parametrize("seed", range(2))
def test_an_inhibitor_that_raises_its_targets_reading_turns_no_sign(seed):
    data, design = measured(seed=seed, well=0.15, blur=0.4)
    for target in ("Mek", "Pi3k"):
        data.loc[data.condition == f"anti-{target}", target] += 3 * data[target].std()
    result = search(data, design)
    assert likely(result) == TRUE
    signs = result.edges.set_index(["cause", "effect"]).sign
    assert signs["Mek", "Erk"] == signs["Pi3k", "Akt"] == 1
    shifts = result.tables["shifts"].set_index(["condition", "variable"]).loc["anti-Mek", "Mek"]
    assert shifts.fitted == pytest.approx(shifts.observed, rel=0.15)
    foreseen = equiloop.predict(data, design, reagents="anti-Mek", subsamples=4, **HERE).prediction
    means = data.groupby("condition")[list(foreseen.variable)].mean()
    seen = means.loc["anti-Mek"] - means.drop(index=list(DRUGS)).mean()
    assert foreseen["shift"].to_numpy() == pytest.approx(seen, abs=0.6)


@needs_shared
def test_switch_like_bulk_readings_give_targets_and_no_wild_loop():
    result = search(SHARED / "data/midas/LiverDataDREAMMIDAS.csv")
    assert likely(result) <= {("mek12", "erk12"), ("p38", "hsp27")}  # what the inhibitors show
    assert (result.target_probabilities.loc["tnfa"] > 0.5).tolist() == [
        name == "ikb" for name in result.variables
    ]


def test_a_detectors_noise_that_fades_with_brightness_makes_no_edge():
    stimuli = {f"anti-{t}": [Treatment(t, "mechanism", 4.0)] for t in ("Ras", "Pi3k", "Erk")}
    data, design = measured(reagents=stimuli, cells=600, well=0.05)
    names, rng = list(PATHWAY.variables), np.random.default_rng(0)
    light = 100 * np.exp((data[names] - data[names].quantile(0.3)) / 3)
    data[names] = np.log(np.maximum(light + rng.normal(0, 20, light.shape), 10))
    assert likely(search(data, design)) == TRUE
