"""Where the search ends: beside every other graph, its neighbours, and its mirrors."""

import itertools
import math

import numpy as np
import pytest

import equiloop
from equiloop.analyses.search.options import SearchOptions
from equiloop.basics.options import ModelOptions
from equiloop.data.edges import adjacency
from equiloop.data.prepare import prepare
from equiloop.data.study import Condition, Intervention, Study
from equiloop.models.paper.evidence import fit_graph
from equiloop.models.paper.sample import Source
from equiloop.numerics.graphs import components
from equiloop.simulate import System, Treatment, screen, simulate
from equiloop.structure.posing import pose
from tests.search.studies import HERE, PAPER, observed, random_study


def search(study, **options):
    return equiloop.search(study, **HERE | PAPER | {"subsamples": 10, "restarts": 4} | options)


def judge_of(study, **settings):
    options = ModelOptions(model="paper", **settings)
    source = Source.of(prepare(study, options).study, options)
    sample = source.sample()
    return lambda graph, starts=12: np.nan_to_num(
        fit_graph(sample, source.model, graph, starts).charged_score, nan=math.inf
    )


@pytest.mark.parametrize("seed", range(2))
def test_beats_or_equals_every_graph_of_four_variables(seed):
    system = System.random(4, loops=1 + seed % 2, seed=seed)
    design = {"control": []} | {v: [Treatment(v, "mechanism")] for v in system.variables[:3]}
    study = simulate(system, design, cells=200, seed=seed).study
    judge, graphs = judge_of(study), np.zeros((4096, 4, 4), bool)
    graphs[:, ~np.eye(4, dtype=bool)] = list(itertools.product([False, True], repeat=12))
    best = min(graphs, key=lambda graph: judge(graph, 1))
    assert len(components(best)) < 4
    found = adjacency(study, search(study, subsamples=0).best_graph)
    assert judge(found) <= judge(best) + 0.05


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("noise", [1e-1, 1e-2, 1e-3, 2e-4])
def test_no_single_edge_improves_the_graph_of_a_near_copy(noise, standardize):
    rng = np.random.default_rng(5)
    x = rng.normal(size=(600, 4))
    x[:, 1] += 0.7 * x[:, 3]
    x[:, 0] = 0.3 * (x[:, 3] + noise * x[:, 0])
    study = observed(x)
    graph = adjacency(study, search(study, subsamples=0, standardize=standardize).best_graph)
    assert graph[0, 3] or graph[3, 0]
    judge = judge_of(study, standardize=standardize)
    for i, j in itertools.permutations(range(4), 2):
        moved = graph.copy()
        moved[i, j] ^= True
        if len(components(moved)) == 4:  # a loop that adds nothing is outranked, whatever it scores
            assert judge(moved) > judge(graph) - 0.1


def test_a_near_copy_in_one_condition_alone_is_found():
    first, second = np.random.default_rng(1).normal(size=(2, 300, 2))
    second[:, 1] = second[:, 0] + 1e-4 * second[:, 1]
    treated = Condition("treated", second, (Intervention("b", "mechanism"),))
    study = Study(("a", "b"), (treated, Condition("control", first)))
    assert search(study, subsamples=0).best_graph == [["a", "b"]]


@pytest.mark.parametrize("seed", range(6))
def test_no_single_edge_improves_an_acyclic_graph(seed):
    study = random_study(seed, variables=6, cells=80).study
    graph = adjacency(study, search(study, subsamples=0, acyclic=True).best_graph)
    judge = judge_of(study)
    for i, j in itertools.permutations(range(6), 2):
        moved = graph.copy()
        moved[i, j] ^= True
        assert len(components(moved)) < 6 or judge(moved) > judge(graph) - 0.1


def loop_study(slopes, design, cells=2000):
    """A loop through these slopes, each of whose variables has a parent of its own."""
    inside, outside = "cab"[: len(slopes)], "qrp"[: len(slopes)]
    edges = dict(zip(zip(inside, inside[1:] + inside[0], strict=True), slopes, strict=True))
    system = System.from_edges(edges | dict.fromkeys(zip(outside, inside, strict=True), 0.8))
    treated = {target: [Treatment(target, kind)] for target, kind in design.items()}
    return simulate(system, {"control": []} | treated, cells=cells, seed=3)


def share_of_the_truth(simulation, **options):
    probability = search(simulation.study, **options).edge_probabilities
    return probability.loc["q", "c"], probability.loc["q"].sum()


@pytest.mark.parametrize("kind", ["abundance", "activity"])
@pytest.mark.parametrize("slopes", [(1.2, -1.2), (2, -1.5), (1.3, 1.1, -1.2)])
def test_strong_negative_feedback_shares_the_weight_with_its_mirror(slopes, kind):
    share, both = share_of_the_truth(loop_study(slopes, {"q": kind, "r": kind}))
    assert 0.2 < share < 0.5
    assert both == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("kind", ["abundance", "activity"])
@pytest.mark.parametrize("slopes", [(0.3, -0.3), (0.7, -0.2), (0.7, 0.7, -0.6)])
def test_weak_negative_feedback_beats_its_steep_mirror_but_not_for_certain(slopes, kind):
    simulation = loop_study(slopes, {"q": kind, "r": kind})
    assert 0.5 < share_of_the_truth(simulation)[0] < 0.85
    best = search(simulation.study, subsamples=0).best_graph
    assert set(map(tuple, best)) == set(simulation.graph)


@pytest.mark.parametrize("slopes", [(0.15, 0.15), (0.9, 0.95)])
def test_an_unstable_mirror_gets_no_weight(slopes):
    simulation = loop_study(slopes, {"q": "activity", "r": "activity"}, cells=8000)
    assert share_of_the_truth(simulation)[0] > 0.95


def test_the_nonlinear_prior_leaves_strong_feedback_a_share_too():
    simulation = loop_study((1.2, -1.2), {"q": "abundance", "r": "abundance"})
    assert 0.1 < share_of_the_truth(simulation, prior="nonlinear")[0] < 0.9


@pytest.mark.parametrize("prior", ["linear", "nonlinear"])
def test_an_intervention_on_the_loop_tells_strong_feedback_from_its_mirror(prior):
    simulation = loop_study((1.2, -1.2), {"q": "abundance", "a": "mechanism"})
    result = search(simulation.study, prior=prior)
    assert result.edge_probabilities.loc["q", "c"] > 0.95
    assert result.unstable == []


@pytest.mark.parametrize("seed", [2, 5])
def test_no_slope_runs_off_among_many_loops(seed):
    """Beside a slope that escapes its prior, every further parent would seem to be a gain."""
    system = System.random(40, edges=80, loops=10, seed=seed)
    study = simulate(system, screen(system.variables[:4]), cells=400, seed=seed).study
    problem = pose(study, SearchOptions(model="paper"))
    for half in problem.units(0, 5, 2):
        assert np.abs(problem.search(half).subsampled.slopes).max() < problem.options.slope_scale
