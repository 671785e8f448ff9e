"""contrast: which edges differ between groups, and what must not pass for that."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import block_diag
from scipy.special import softmax
from scipy.stats import multivariate_normal

import equiloop
from equiloop.basics.errors import InputError
from equiloop.models.differences import USUAL, Slopes, _State
from equiloop.simulate import System, Treatment
from tests.search.bench import DRUGS, PATHWAY, measured
from tests.search.studies import HERE

QUICK = HERE | {"by": "Line", "restarts": 4, "subsamples": 12}
NAMES = "WT", "KO 10", "KO 9", "=mutant"


def changed(system=PATHWAY, **slopes):
    weights = system.weights.copy()
    for edge, slope in slopes.items():
        weights[tuple(map(system.variables.index, edge.split("_")))] = slope
    return replace(system, weights=weights)


def lines(*each):
    """Each is what sets one line apart, as arguments of `measured`."""
    usual = {"well": 0.1, "blur": 0.4, "factor": 0.5}
    data, designs = zip(
        *(measured(seed=k, **usual | own) for k, own in enumerate(each)), strict=True
    )
    data = [table.assign(line=name) for table, name in zip(data, NAMES, strict=False)]
    return pd.concat(data), pd.concat(designs).drop_duplicates()


def differing(result):
    return {f"{e.cause}_{e.effect}" for e in result.contrast.itertuples() if e.probability >= 0.5}


@pytest.mark.parametrize(
    "slopes",
    [{"Raf_Mek": 0}, {"Akt_S6": -0.55}, {"Mek_Akt": 0.6}, {"Akt_S6": 0, "S6_Akt": 0.5}],
    ids=["lost", "cancelling", "new", "reversed"],
)
def test_a_difference_is_found_with_its_size_in_each_group(slopes):
    data, design = lines({}, {"system": changed(**slopes)})
    result = equiloop.contrast(data, design, by="line", standardize=False, **HERE)
    assert differing(result) == set(slopes)
    assert result.groups == {"KO 10": 3600, "WT": 3600}
    for name, system in (("WT", PATHWAY), ("KO 10", changed(**slopes))):
        sizes = result.contrast.query("edge_probability > 0.5")
        at = [[*map(system.variables.index, sizes[end])] for end in ("cause", "effect")]
        assert sizes[f"size_{name}"].tolist() == pytest.approx(system.weights[*at], abs=0.15)


@pytest.mark.parametrize(
    "each",
    [
        [{"blur": 0}, {"blur": 0.8}],
        [{"factor": 0}, {"factor": 1.2}],
        [{}, {"reagents": {name: [Treatment(name[5:], "activity", 0.7)] for name in DRUGS}}],
        [{}, {"system": replace(PATHWAY, noise_scales=np.array([1, 2, 1, 0.5, 1, 2, 1, 1]))}],
        [{}, {"system": replace(PATHWAY, intercepts=2.0 * np.arange(8))}],
        [{"given": [(), ("anti-Ras",), ("anti-Mek",)]}, {"given": [("anti-Erk",), ("anti-Akt",)]}],
    ],
    ids=["blur", "factor", "potency", "noise", "levels", "reagents"],
)
def test_groups_that_differ_in_other_ways_share_their_edges(each):
    assert differing(equiloop.contrast(*lines(*each), **QUICK)) == set()


def test_one_of_many_departs_and_a_small_group_borrows_from_the_rest():
    data, design = lines({}, {}, {"system": changed(Raf_Mek=0)}, {"cells": 2})
    data = pd.concat([data, data[:3].assign(line="rare"), data[3:10].assign(line=None)])
    result = equiloop.contrast(data, design, standardize=False, **QUICK)
    assert differing(result) == {"Raf_Mek"}
    small = result.group_sizes.set_index(["cause", "effect", "group"]).loc["Ras", "Pi3k", "=mutant"]
    assert 0.35 < small.lower < 0.5 < small.upper < 0.65
    assert result.notes[-2:] == [
        "Left out, with fewer than 10 rows each: 'rare'.",
        "Left out, with nothing under 'Line': 7 rows.",
    ]


def test_with_no_experiment_a_noisier_cause_makes_no_difference():
    chains = System.from_edges(
        {("z", "b"): 0.8, ("b", "k"): 0.7, ("a", "y"): -0.9, ("y", "c"): 0.6}
    )
    rng = np.random.default_rng(0)
    noisier = replace(chains, noise_scales=np.array([1.8, 1, 1, 0.6, 1, 0.5]))
    cells = (
        pd.DataFrame(system.sample(2000, rng), columns=list(chains.variables)).assign(line=name)
        for system, name in zip((chains, noisier), NAMES, strict=False)
    )
    result = equiloop.contrast(pd.concat(cells), **QUICK)
    assert result.contrast.probability.max() < 0.2
    likely = result.contrast.query("edge_probability > 0.5")
    assert sorted(zip(likely.cause, likely.effect, strict=True)) == sorted(chains.graph)


def test_a_gene_that_one_type_has_less_of_keeps_its_edges():
    system, rng = System.from_edges({("a", "c"): 0.8, ("b", "c"): 0.7}), np.random.default_rng(0)
    tables = []
    for name, rates, own in (
        ("T", [20, 20, 20], system),
        ("B", [0.7, 20, 20], changed(system, b_c=0.2)),
    ):
        levels, depth = own.sample(4000, rng) - own.mean, rng.lognormal(0, 0.3, 4000)
        counts = rng.poisson(np.outer(depth, rates) * np.exp(levels / 2))
        table = pd.DataFrame(counts, columns=list("abc"))
        tables.append(table.assign(line=name, total_counts=(5000 * depth).round()))
    assert differing(equiloop.contrast(pd.concat(tables), **QUICK)) == {"b_c"}


def test_the_groups_together_keep_the_constraints():
    data, design = lines({}, {"system": changed(Akt_S6=0, S6_Akt=0.5, p38_Akt=0.7)})
    rules = {"require": [("p38", "Ras")], "forbid": [("p38", "Akt")], "acyclic": True}
    table = equiloop.contrast(data, design, **rules, **QUICK).contrast
    edges = table.set_index(["cause", "effect"]).edge_probability
    assert edges["p38", "Ras"] == 1 and ("p38", "Akt") not in edges
    assert edges.get(("Akt", "S6"), 0) + edges.get(("S6", "Akt"), 0) < 1.001


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"by": "lines"}, "The nearest: 'line'"),
        ({}, {"by": "Akt"}, "was read as a variable"),
        ({}, {"where": "line=WT"}, "two groups of 10 rows or more, and 'Line' has only 'WT'"),
        ({}, {"model": "paper"}, "needs the full one"),
        ({"line": lambda t: [f"L{k % 41}" for k in range(len(t))]}, {}, "the limit is 40"),
        ({"Akt": lambda t: t.Akt.where(t.line == "WT")}, {}, "'KO 10' has no value of 'Akt'"),
    ],
)
def test_what_cannot_be_compared_is_refused(change, options, message):
    data, design = lines({"cells": 30}, {"cells": 30})
    with pytest.raises(InputError, match=message):
        equiloop.contrast(data.assign(**change), design, **QUICK | options)


@pytest.mark.parametrize("seed", range(3))
def test_a_pattern_has_the_evidence_and_the_slopes_of_the_plain_gaussian(seed):
    rng, groups, edges = np.random.default_rng(seed), 3, 4
    roots = rng.normal(0, 0.1, (groups, edges, 2 * edges))
    slopes = Slopes(rng.normal(0.3, 0.3, (groups, edges)), roots @ roots.mT)
    state, flat = _State(slopes, rng.integers(6, size=edges), 0.02), slopes.estimates.ravel()

    def plain(state):
        common, own = (variances[state.patterns] for variances in state.variances)
        prior = np.kron(np.ones((groups, groups)), np.diag(common)) + np.diag(own.T.ravel())
        whole = prior + block_diag(*slopes.errors)
        mean = prior @ np.linalg.solve(whole, flat)
        square = mean**2 + np.diag(prior - prior @ np.linalg.solve(whole, prior))
        return multivariate_normal.logpdf(flat, cov=whole), *np.reshape(
            [mean, square], (2, groups, -1)
        )

    gains, means, squares = state.alternatives(np.arange(edges))
    for e, pattern in product(range(edges), range(6)):
        other = replace(state, patterns=np.where(np.arange(edges) == e, pattern, state.patterns))
        evidence, mean, square = plain(other)
        assert gains[e, pattern] == pytest.approx(evidence - plain(state)[0], abs=1e-5)
        assert means[e, pattern] == pytest.approx(mean[:, e], abs=1e-6)
        assert squares[e, pattern] == pytest.approx(square[:, e], abs=1e-6)
    states = [replace(state, usual=usual) for usual in USUAL]
    expected = softmax([plain(one)[0] for one in states])
    assert softmax([one.evidence for one in states]) == pytest.approx(expected)
