import itertools

import networkx as nx
import numpy as np
import pytest

from equiloop.numerics import graphs


def plain(kernel):
    return kernel.py_func


@pytest.mark.parametrize("seed", range(20))
def test_components_and_shortest_paths_are_those_of_networkx(seed):
    graph = (np.random.default_rng(seed).random((8, 8)) < 0.2) & ~np.eye(8, dtype=bool)
    peer = nx.DiGraph(graph)
    ours = {frozenset(members.tolist()) for members in graphs.components(graph)}
    assert ours == set(map(frozenset, nx.strongly_connected_components(peer)))
    parents = np.argsort(~graph.T, axis=1, kind="stable")
    for start, end in itertools.permutations(range(8), 2):
        path = plain(graphs.shortest_path)(parents, graph.sum(0), start, end)
        if nx.has_path(peer, start, end):
            assert len(path) == len(nx.shortest_path(peer, start, end))
            assert (path[0], path[-1]) == (start, end)
            assert graph[path[:-1], path[1:]].all()
        else:
            assert not len(path)


@pytest.mark.parametrize("seed", range(20))
def test_the_heaviest_loops_are_the_best_permutation(seed):
    rng = np.random.default_rng(seed)
    weight = np.where(rng.random((6, 6)) < 0.5, rng.normal(size=(6, 6)), -np.inf)
    np.fill_diagonal(weight, 0)
    best = max(weight[range(6), order].sum() for order in itertools.permutations(range(6)))
    assert plain(graphs.heaviest_loops)(weight) == pytest.approx(best)


@pytest.mark.parametrize(
    ("length", "gain", "unstable"),
    [(2, 0.98, False), (2, 1.02, True), (2, -400, False), (3, -9, False), (3, -20, True)],
)
def test_only_a_clearly_unstable_loop_counts(length, gain, unstable):
    slopes = np.roll(np.eye(length), 1, axis=1)
    slopes[0] *= gain
    assert graphs.has_unstable_loop(slopes) == unstable


def test_the_short_cut_to_stability_agrees_with_the_eigenvalues():
    rng, verdicts = np.random.default_rng(0), []
    for _ in range(300):
        slopes = rng.normal(0, 1, (6, 6)) * (rng.random((6, 6)) < 0.5) * ~np.eye(6, dtype=bool)
        values = np.linalg.eigvals(slopes)
        verdicts.append((values.real - 1 > graphs.RINGING * abs(values.imag)).any())
        assert graphs.has_unstable_loop(slopes) == verdicts[-1]
    assert 50 < sum(verdicts) < 250
