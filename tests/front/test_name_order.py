"""Any order of names gives the same answer, in every public call.

Each call runs on a, b, c and d, and again on names that a study sorts in the same way but Python
does not, given in a random order. Only the names may differ between the answers.
"""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import equiloop
from equiloop.simulate import System, Treatment, simulate

PLAIN, AWKWARD = ["a", "b", "c", "d"], ["akt", "IL2", "IL10", "Il100"]
WEIGHTS = np.array([[0, 0, 0.8, 0], [0, 0, 0, 0], [0, 0.7, 0, 0.6], [-0.5, 0, 0, 0]])
FEW = {"workers": 1, "progress": False}


def lab(names, order):
    listed = [names[i] for i in order]
    levels = np.array([1.0, 2, 3, 4])[order]
    system = System(tuple(listed), WEIGHTS[np.ix_(order, order)], levels, levels**0.5, np.eye(0, 4))
    design = {f"tube {k}": [Treatment(name, "abundance")] for k, name in enumerate(names)}
    simulation = simulate(system, design | {"control": []}, cells=80)
    # Rounded, so that the order of a sum in the simulator leaves no trace.
    data = simulation.data[[*listed, "condition"]].round(6)
    tubes = [data[data.condition == name][listed] for name in design]
    return SimpleNamespace(
        names=names,
        listed=listed,
        simulation=simulation,
        study=(data, simulation.design),
        graph=simulation.graph,
        covariances=[tube.cov().to_numpy() for tube in tubes],
        means=[tube.mean().to_numpy() for tube in tubes],
    )


def covariances(x, **options):
    targets = [[name] for name in x.names]
    result = equiloop.llc_from_covariances(x.covariances, targets, variables=x.listed, **options)
    assert list(result.direct_effects.columns) == list(result.direct_effects.index) == x.listed
    return result.direct_effects.loc[x.names, x.names], result.edges


CALLS = {
    "simulate": lambda x: (x.simulation.data, x.simulation.design),
    "read_study": lambda x: [
        pd.DataFrame(c.cells) for c in equiloop.read_study(*x.study, variables=x.listed).conditions
    ],
    "design_template": lambda x: equiloop.design_template(
        x.study[0].replace({"tube 2": f"~ {x.names[2]}"})
    )[["target"]],
    "llc_from_covariances": lambda x: (
        *covariances(x),
        *covariances(x, sizes=[80] * 4, means=x.means),
    ),
    "score": lambda x: pd.DataFrame([equiloop.score(*x.study, graph=x.graph)]),
    "search": lambda x: (
        equiloop.search(
            *x.study, restarts=1, subsamples=1, forbid=[x.names[2:]], require=[x.names[:2]], **FEW
        ).edges
    ),
    "llc": lambda x: equiloop.llc(*x.study, subsamples=2, **FEW).edges,
    "check": lambda x: equiloop.check(*x.study, **FEW).ks_statistic,
    "curve": lambda x: equiloop.curve(*x.study, max_edges=2, restarts=1, **FEW).curve,
    "compare": lambda x: (
        equiloop.compare(*x.study, graphs={"true": x.graph, "one": [x.names[1:3]]}, **FEW).scores
    ),
    "predict": lambda x: (
        equiloop.predict(
            *x.study, interventions=[(x.names[2], "perfect", 0)], subsamples=2, **FEW
        ).prediction
    ),
    "validate": lambda x: equiloop.validate(*x.study, subsamples=1, **FEW).tables.values(),
    "design": lambda x: equiloop.design(names=x.listed, untargetable=x.names[2:3], **FEW).settles,
    "contrast": lambda x: (
        equiloop.contrast(
            x.study[0].assign(line=np.resize(["p", "q"], len(x.study[0]))),
            x.study[1],
            by="line",
            restarts=1,
            subsamples=2,
            **FEW,
        ).contrast
    ),
}


def test_every_public_call_is_covered():
    calls = {name for name in equiloop.__all__ if name.islower()}
    assert calls - set(CALLS) == {"read_graph"}  # which has no variables to order


@pytest.mark.parametrize("name", CALLS)
def test_the_answer_is_the_same(name):
    order = np.random.default_rng(list(CALLS).index(name)).permutation(4)
    expected, found = CALLS[name](lab(PLAIN, np.arange(4))), CALLS[name](lab(AWKWARD, order))
    if isinstance(expected, pd.DataFrame):
        expected, found = [expected], [found]
    plain = dict(zip(AWKWARD, PLAIN, strict=True))
    for one, other in zip(expected, found, strict=True):
        assert one.size
        renamed = other.rename(index=plain, columns=plain)
        renamed = renamed.replace(dict(reversed(plain.items())), regex=True)
        pd.testing.assert_frame_equal(one, renamed, rtol=1e-6)


def test_the_named_variable_is_the_one_that_is_set():
    system = System.from_edges({("IL2", "IL10"): 0.5})
    study = simulate(system, {"ko": [Treatment("IL2", "perfect", 0)]}).study
    assert study.variables == system.variables == ("IL2", "IL10")
    assert list(study.conditions[0].cells.any(axis=0)) == [False, True]
    names = [f"G{n}" for n in range(1, 13)]
    plan = equiloop.design(names=names, untargetable=["G10"], **FEW).summary["experiments"]
    assert set(names).difference(*plan) == {"G10"}
