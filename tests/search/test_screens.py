"""The full model on screens of counts."""

import pickle
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import equiloop
from equiloop.analyses import options_model
from equiloop.basics.errors import InputError
from equiloop.basics.options import DataOptions, ModelOptions
from equiloop.data.counts import normalized
from equiloop.data.prepare import prepare
from equiloop.data.study import DEPTH, Condition, Intervention, Study
from equiloop.models.constraints import Constraints
from equiloop.models.screen.chain import Chain
from equiloop.numerics.graphs import paths
from equiloop.result import Result
from equiloop.running.seam import Job, usual_memory
from equiloop.structure.full import FullProblem
from equiloop.structure.posing import problem_for, score_graph
from equiloop.structure.routes import share_through
from equiloop.structure.screen import ScreenProblem
from tests.search.screens import SHARES, counts_of, edges_of, names_of, study_of
from tests.shared_material import SHARED, needs_shared, reference
from tests.views.test_files import svg_texts

D = 24
NAMES = names_of(D)
SLOPES = np.zeros((D, D))
SLOPES[0, 1], SLOPES[1, 2:9] = 0.8, [0.8, -0.7, 0.7, 0.9, -0.6, 0.8, 0.7]
SLOPES[9, 10], SLOPES[10, 9], SLOPES[10, 11], SLOPES[12, 13] = 0.6, -0.5, 0.7, -0.7
TARGETS = [0, 1, 2, 9, 10, 12, 14]


def analyse(study, kind="search", **options):
    few = {"subsamples": 20, "subsample_restarts": 2, "restarts": 1}
    model = options_model(kind)
    job = Job.plan(
        kind, study, model(**{k: few[k] for k in few if k in model.model_fields} | options)
    )
    return job.combine([job.run(index) for index in range(len(job.units))])


def likely(result):
    edges = result.edges.query("probability >= 0.5")
    return set(zip(edges.cause, edges.effect, strict=True))


@cache
def screen():
    return study_of(counts_of(SLOPES, TARGETS, cells=300))


@cache
def found():
    return analyse(screen())


def test_counting_noise_is_told_from_the_cells_own_spread():
    rng, spread = np.random.default_rng(0), np.array([0.1, 0.5, 0.1, 0.5])
    depth = np.exp(rng.normal(0, 0.5, 40_000))
    rates = np.array([0.5, 0.5, 40, 40]) * np.exp(rng.normal(0, spread**0.5, (len(depth), 4)))
    conditions = (
        Condition(name, rng.poisson(depth[:, None] * rates * fold), covariates={DEPTH: depth})
        for name, fold in (("a", np.exp(-0.1)), ("b", np.exp(0.1)))
    )
    (low, high), counting = normalized(Study(tuple("wxyz"), tuple(conditions)))
    np.testing.assert_allclose(counting.spread, spread, atol=0.04)
    np.testing.assert_allclose((high - low).mean(0) / counting.gain, 0.2, atol=0.03)
    assert abs(np.corrcoef(np.log(depth), low.T)[0, 1:]).max() < 0.02


def test_the_network_is_found_from_guide_names():
    result = found()
    assert result.options["transform"] == "counts"
    assert result.covariance_counts
    assert edges_of(SLOPES) <= likely(result)
    assert len(likely(result) - edges_of(SLOPES)) <= 2
    sizes = result.edges.set_index(["cause", "effect"]).sign
    assert all(sizes[NAMES[i], NAMES[j]] == np.sign(SLOPES[i, j]) for i, j in np.argwhere(SLOPES))
    reach = result.path_probabilities.loc[NAMES, NAMES].to_numpy()
    assert (reach[0, 1:9] > 0.9).all() and (reach[14] < 0.5).all()
    first = result.routes.iloc[0]
    assert result.regulators.regulator[0] == first.regulator == NAMES[0]
    assert first.through == NAMES[1] and first.share > 0.8 and first.share_alike > 0.8
    assert set(NAMES[:9]) <= set(result.modules.genes[0].split("; "))


def test_each_guide_has_its_efficiency_and_its_escaping_cells():
    guides = found().guides.set_index("guide").loc[[f"{NAMES[1]}_g{k}" for k in (1, 2, 3)]]
    np.testing.assert_allclose(guides.efficiency, np.divide(SHARES, SHARES[0]), atol=0.12)
    np.testing.assert_allclose(guides.escaping, np.subtract(1, SHARES), atol=0.1)
    assert f"'{NAMES[1]}_g3'" in next(note for note in found().notes if "next to nothing" in note)


def test_a_few_effects_measure_how_deep_the_knockouts_are():
    result = analyse(study_of(counts_of(SLOPES, TARGETS, 0, 100)))
    assert not result.covariance_counts
    assert likely(result) == edges_of(SLOPES)


def test_where_cells_covary_for_other_reasons_the_experiments_win():
    study = study_of(counts_of(SLOPES, TARGETS, 1, 300, between_cells=False))
    result = analyse(study)
    assert not result.covariance_counts
    reach, true = result.path_probabilities.loc[NAMES, NAMES].to_numpy(), paths(SLOPES != 0)
    assert (reach[true & ~np.eye(D, dtype=bool)] > 0.9).all()
    assert (reach[TARGETS][~true[TARGETS]] < 0.5).all()
    assert np.isnan(np.delete(reach, TARGETS, 0)).all()
    assert result.edge_probabilities.isna().equals(result.path_probabilities.isna())
    assert set(result.edges.rests_on) == {"reagents"}
    planned = [{"target": NAMES[3], "type": "activity", "strength": 0}]
    with pytest.raises(InputError, match=f"cannot tell what '{NAMES[3]}' affects"):
        analyse(study, "predict", interventions=planned)


@pytest.mark.parametrize("seed", range(3))
def test_a_screen_with_no_edges_has_none(seed):
    counts = counts_of(np.zeros((D, D)), range(12), seed, cells=40)
    rng = np.random.default_rng(seed)
    for k, rate in enumerate([0.002, 0.02, 0.3, 3, 300]):  # these follow only the depth
        counts[f"NULL{k}"] = rng.poisson(rate * counts.total_counts / 5000)
    counts["ONCE"] = counts["ALSO"] = (np.arange(len(counts)) == 5) * 1
    result = analyse(study_of(counts))
    assert not likely(result) and result.regulators.empty and result.modules.empty
    assert result.data_check == []


def test_genes_whose_share_rises_as_others_fall_get_no_edge():
    names, slopes = names_of(60), np.zeros((60, 60))
    slopes[0, 1:6] = 0.9
    counts = counts_of(slopes, range(8), 1, 300, (0.9, 0.8)).drop(columns="total_counts")
    counts[names[1:6]] *= 8
    result = analyse(study_of(counts))
    assert {effect for _, effect in likely(result)} == set(names[1:6])
    assert result.path_probabilities.loc[names[0], names[6:]].max() < 0.5
    assert any("most genes move together" in note for note in result.notes)


def test_antibodies_have_a_depth_of_their_own():
    """The knockouts differ in their RNA's depth, which the antibodies do not follow."""
    counts, rng = counts_of(SLOPES, TARGETS, 6, 300), np.random.default_rng(0)
    stain, hit = rng.normal(0, 0.5, len(counts)), counts.guide.str.match(f"{NAMES[14]}_g[12]")
    for k, level in enumerate([3, 5, 7]):
        own = rng.normal(0, 0.3, len(counts)) - 0.8 * hit * (k == 1)
        counts[f"ADT{k}"] = rng.poisson(np.exp(level + stain + own))
    edges = likely(analyse(study_of(counts)))
    assert {edge for edge in edges if "ADT" in "".join(edge)} == {(NAMES[14], "ADT1")}


def test_cells_with_several_guides_each():
    rng, cells = np.random.default_rng(0), 2500
    has = rng.random((cells, 12, 2)) < 0.06
    hit, total = has.any(2) & (rng.random((cells, 12)) < 0.8), np.linalg.inv(np.eye(D) - SLOPES)
    x = (rng.normal(0, 0.4, (cells, D)) - 1.2 * hit @ np.eye(D)[:12]) @ total
    depth = np.exp(rng.normal(0, 0.4, cells))
    counts = pd.DataFrame(rng.poisson(depth[:, None] * np.exp(1.5 + x)), columns=NAMES)
    calls = ["|".join(f"{NAMES[t]}_g{k + 1}" for t, k in np.argwhere(own)) or "NT" for own in has]
    edges = likely(analyse(study_of(counts.assign(guide=calls, total_counts=1e4 * depth))))
    assert edges_of(SLOPES) - {(NAMES[12], NAMES[13])} <= edges
    assert len(edges - edges_of(SLOPES)) <= 1


def test_no_chain_runs_into_a_loop_that_cannot_settle():
    problem = Job.plan("search", screen(), options_model("search")()).shared
    for seed in range(20):
        chain = Chain(
            problem.readings,
            problem.layout,
            problem.agreement,
            problem.constraints,
            problem.random(5, seed),
        )
        chain.settle()
        assert np.abs(chain.fitted).max() < 3 and np.count_nonzero(chain.edges) < 20


def test_what_one_guide_alone_does_is_no_edge():
    counts = counts_of(np.zeros((D, D)), range(8), 2, shares=(0.9, 0.9, 0.9, 0.9))
    counts.loc[counts.guide == f"{NAMES[3]}_g2", NAMES[20]] *= 3
    assert not likely(analyse(study_of(counts)))


def test_an_unmeasured_target_is_found_to_act_on_its_child():
    counts = counts_of(SLOPES, TARGETS, 3).drop(columns=NAMES[0])
    acts = analyse(study_of(counts)).target_probabilities.loc[NAMES[0]]
    assert acts[NAMES[1]] > 0.9 and acts.drop(NAMES[1:9]).max() < 0.5


def test_with_no_target_among_the_genes_a_screen_cannot_tell():
    counts = counts_of(SLOPES, [0, 12], 3).drop(columns=[NAMES[0], NAMES[12]])
    result = analyse(study_of(counts))
    assert result.edge_probabilities.isna().all(axis=None) and result.edges.empty
    assert result.target_probabilities.loc[NAMES[12], NAMES[13]] > 0.9
    assert any("cannot tell the edges" in note for note in result.notes)


def test_a_contrast_is_refused():
    with pytest.raises(InputError, match="Run each alone, with --where lane=VALUE"):
        analyse(screen(), "contrast", by="lane")


def test_constraints_hold():
    require, forbid = [(NAMES[20], NAMES[21])], [(NAMES[12], NAMES[13])]
    result = analyse(screen(), acyclic=True, max_edges=6, require=require, forbid=forbid)
    probability = result.edge_probabilities
    assert probability.loc[require[0]] == pytest.approx(1) and probability.loc[forbid[0]] == 0
    assert probability.to_numpy().sum() == pytest.approx(6) and not result.loops.size
    assert len(result.best_graph) <= 6


def test_the_clearest_edges_that_close_no_loop_are_kept():
    clarity = np.array([[0, 3, 0], [0, 0, 2], [4, 1, 0]])
    graph = replace(Constraints.none(3), acyclic=True).clearest(clarity)
    assert np.argwhere(graph).tolist() == [[0, 1], [2, 0], [2, 1]]


def test_the_share_through_a_mediator():
    slopes = np.array([[0, 0.5, 0.1], [0, 0, 0.6], [0, 0, 0]])
    total = np.linalg.inv(np.eye(3) - slopes)
    assert share_through(total, 0, 1, np.ones(3)) == pytest.approx(0.3 / 0.4)


def test_the_true_graph_scores_best():
    true, options = sorted(edges_of(SLOPES)), ModelOptions()
    turned = [edge[::-1] if edge[0] == NAMES[12] else edge for edge in true]
    scores = [score_graph(screen(), graph, options) for graph in (true, true[1:], turned, [])]
    assert scores[0] < min(scores[1:]) - 5
    assert score_graph(screen(), found().best_graph, options) == found().neg_log_evidence


def test_a_unit_gives_the_same_anywhere():
    job = Job.plan("search", screen(), options_model("search")(subsamples=2, restarts=1))
    here, there = job.run(0), pickle.loads(pickle.dumps(job)).run(0)
    assert all(np.array_equal(here[name], there[name], equal_nan=True) for name in here)


def test_a_knockout_is_predicted_and_validated():
    given = [{"name": f"{NAMES[0]} (activity)"}]
    predicted = analyse(screen(), "predict", reagents=given).prediction.set_index("variable")
    assert (np.sign(predicted["shift"][NAMES[2:9]]) == -np.sign(SLOPES[1, 2:9])).all()
    assert predicted["shift"][NAMES[14:]].abs().max() < 0.03
    # A held-out gene's edges must show between cells, and the other knockouts must vouch for that.
    slopes, causes = np.zeros((D, D)), np.arange(12)
    slopes[causes, 12 + causes], slopes[causes, 12 + (causes + 5) % 12] = [0.8, -0.8] * 6, 0.6
    study = study_of(counts_of(slopes, causes, 4, 300, (0.9, 0.8)))
    errors = analyse(study, "validate", subsamples=4, folds=3).errors
    assert errors["model"] < 0.8 * errors["no_change"]


@pytest.mark.parametrize("kind", ["curve", "check"])
def test_other_jobs_take_counts(kind):
    result = analyse(screen(), kind, **({"points": 3, "max_edges": 12} if kind == "curve" else {}))
    assert result.options["transform"] == "counts"
    if kind == "curve":
        assert result.curve.edges.tolist() == [0, 6, 12]
        assert result.curve.neg_log_evidence.is_monotonic_decreasing


def test_other_values_are_refused_as_counts():
    cells = np.random.default_rng(0).gamma(2, size=(50, 2))
    with pytest.raises(InputError, match="needs whole numbers"):
        prepare(Study(("a", "b"), (Condition("c", cells),)), DataOptions(transform="counts"))


def test_many_variables_of_any_kind_are_fitted_as_a_screen():
    rng, names = np.random.default_rng(0), tuple(f"v{k}" for k in range(160))
    conditions = []
    for target in range(-1, 12):
        x = rng.normal(size=(100, 160)) - 2 * (np.arange(160) == target)
        x[:, 20:32] += 0.7 * x[:, :12]
        aim = (Intervention(names[target], "mechanism"),) * (target >= 0)
        conditions.append(Condition(f"c{target}", 3 + x * np.linspace(1, 9, 160), aim))
    study, options = Study(names, tuple(conditions)), options_model("search")()
    assert problem_for(study, options) is ScreenProblem
    assert usual_memory(study, options) < FullProblem.memory(study, 100) / 3
    result = analyse(study, subsamples=5)
    assert likely(result) == {(f"v{k}", f"v{k + 20}") for k in range(12)}
    assert list(result.pictures())[:4] == ["regulators", "modules", "neighbourhood", "network"]


def test_a_screen_is_saved_drawn_and_documented(tmp_path):
    found().save(tmp_path)
    for name, table in Result.load(tmp_path).tables.items():
        pd.testing.assert_frame_equal(table, found().tables[name], check_exact=True)
    for name in ("regulators", "modules", "neighbourhood", "guides"):
        assert NAMES[1] in svg_texts((tmp_path / f"{name}.svg").read_bytes())
    assert "Gibbs sampler" in (tmp_path / "report.html").read_text(encoding="utf-8")
    manual = (Path(__file__).parents[2] / "docs" / "results.md").read_text(encoding="utf-8")
    assert [path.name for path in tmp_path.iterdir() if f"`{path.stem}" not in manual] == []


@needs_shared
def test_a_real_screen_says_who_affects_whom():
    _, real = map(reference, ("suite", "real"))
    tables = real.eccite_seq(7)
    result = analyse(equiloop.read_study(tables["data"], tables["design"]), subsamples=40)
    assert real.path_precision(result.path_probabilities, tables) > 0.95


@needs_shared
def test_real_genes_that_follow_only_depth_get_no_edge():
    path = SHARED / "cases/sequencing-depth/screen.h5ad"
    edges = analyse(study_of(path, intervention_type="mechanism")).edges
    at_null = edges.cause.str.startswith("NULL") | edges.effect.str.startswith("NULL")
    assert not (edges.probability[at_null] >= 0.5).any()
