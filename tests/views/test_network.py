import io
import itertools
import json
import re

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.collections import PolyCollection
from PIL import Image

from equiloop.basics.errors import InputError
from equiloop.result import Result
from equiloop.views import layout
from equiloop.views.labels import LONGEST_LABEL, labels
from equiloop.views.network import Network
from equiloop.views.view import View
from tests.views.made_up import (
    dosed_pathway,
    hub,
    network_result,
    pathway,
    random_network,
    rare_loop,
)
from tests.views.test_files import svg_texts

PROBABLE = {("Raf", "Mek"), ("Mek", "Erk"), ("Erk", "Mek"), ("Erk", "Jnk")}


def on_loops(graph):
    return {(cause, effect) for cause, effect, looped in graph.edges(data="in_loop") if looped}


def covered(network):
    """How many times a label covers one. Each covers itself."""
    half_widths = np.array([layout.node_width(name) / 2 for name in network.nodes])
    dx, dy = np.abs(network.positions[:, None] - network.positions).T
    return ((dx < half_widths[:, None] + half_widths) & (dy < layout.NODE_HEIGHT)).sum()


def test_every_export_has_the_same_edges(tmp_path):
    pathway().save(tmp_path)
    graph, stored = pathway().to_networkx(), nx.read_graphml(tmp_path / "network.graphml")
    dot = re.findall(r'"(\w+)" -> "(\w+)".*arrowhead=(\w+)', (tmp_path / "network.dot").read_text())
    drawn = json.loads((tmp_path / "overview.json").read_text())["network"]["bends"]
    assert set(graph.edges) == {(cause, effect) for cause, effect, _ in drawn} == PROBABLE
    assert dict(stored.edges) == dict(graph.edges)
    assert graph.edges["Erk", "Mek"]["interaction"] == "inhibits"
    assert [head for *_, head in dot] == ["normal", "normal", "tee", "odot"]
    assert {(cause, effect) for cause, effect, _ in dot} == PROBABLE
    assert "Akt" in stored


def test_the_threshold_chooses_edges_and_loops():
    assert on_loops(pathway().to_networkx()) == {("Mek", "Erk"), ("Erk", "Mek")}
    assert on_loops(pathway().to_networkx(0.7)) == set()
    assert set(pathway().to_networkx(0.1).edges) == PROBABLE | {("Akt", "Raf")}
    with pytest.raises(InputError, match="threshold"):
        pathway().to_networkx(50)
    with pytest.raises(InputError, match="no network"):
        Result({"kind": "check"}).to_networkx()


def test_an_edge_of_unsure_direction_is_no_loop():
    edges = {("a", "b"): (0.5, 1), ("b", "a"): (0.5, 1)}
    assert on_loops(network_result(["a", "b"], edges, loops=[]).to_networkx()) == set()


def test_a_listed_loop_is_marked_in_its_own_direction():
    edges = dict.fromkeys(itertools.permutations("abc", 2), (0.9, 1))
    result = network_result(list("abc"), edges, loops=[{"variables": list("acb"), "share": 0.6}])
    assert on_loops(result.to_networkx(0.6)) == {("a", "c"), ("c", "b"), ("b", "a")}
    assert on_loops(result.to_networkx(0.7)) == set()


@pytest.mark.parametrize("seed", range(5))
def test_loops_are_those_that_networkx_finds(seed):
    graph = random_network(25, seed).to_networkx(0.35)
    assert on_loops(graph) == {(a, b) for a, b in graph.edges if nx.has_path(graph, b, a)}


@pytest.mark.parametrize(("size", "seed"), [(2, 0), (3, 1), (11, 2), (30, 3), (100, 4)])
def test_no_label_covers_another(size, seed):
    assert covered(Network.of(random_network(size, seed))) == size


def test_causes_stand_above_effects():
    names = list("dbeac")
    places = layout.positions(names, list(itertools.pairwise(names)))
    assert (np.diff(places[:, 1]) > 0).all()


def test_an_edge_goes_round_a_node_in_its_way():
    places = np.array([[0, 0], [100, 0], [200, 0]])
    straight, bent = layout.bends(list("abc"), places, [("a", "b"), ("a", "c")])
    assert straight == 0
    assert abs(bent) > layout.NODE_HEIGHT / 2


@pytest.mark.parametrize("seed", range(10))
def test_no_edge_of_a_small_network_passes_under_a_node(seed):
    network = Network.of(random_network(12, seed), View(threshold=0.3))
    place = dict(zip(network.variables, network.positions, strict=True))
    for ends, bend in zip(network.pairs, network.bends, strict=True):
        points = layout.curve(place[ends[0]], place[ends[1]], bend, np.linspace(0, 1, 200))
        for name in set(place) - set(ends):
            half = layout.node_width(name) / 2, layout.NODE_HEIGHT / 2
            assert not (np.abs(points - place[name]) < half).all(1).any()


def test_the_matrix_is_drawn_with_causes_as_rows():
    """The one dark square of the picture lies right of the diagonal, or below it."""

    def dark_square(pair):
        png = network_result(["a", "b"], {pair: (1.0, 1)}).pictures()["edge_probabilities"].png
        pixels = np.array(Image.open(io.BytesIO(png)).convert("RGB"))
        return np.median(np.argwhere((pixels == (8, 48, 107)).all(2)), axis=0)

    (upper, right), (lower, left) = dark_square(("a", "b")), dark_square(("b", "a"))
    assert upper < lower
    assert left < right


def test_unidentified_edges_are_hatched_and_never_look_absent(tmp_path):
    pathway(unidentified=[("Jnk", "Akt"), ("Jnk", "Raf")]).save(tmp_path)
    matrix = (tmp_path / "edge_probabilities.svg").read_bytes()
    assert b"<pattern" in matrix
    assert {"unidentified", "cause (row)", "effect (column)"} <= set(svg_texts(matrix))
    assert b"<pattern" not in pathway().pictures()["edge_probabilities"].svg
    assert "Jnk,,0.0,0.0,0.0,\n" in (tmp_path / "edge_probabilities.csv").read_text()
    for name in ("network.svg", "network.dot", "overview.json"):
        assert "2 unidentified edges" in (tmp_path / name).read_text(encoding="utf-8")


@pytest.mark.parametrize("variables", [["a"], ["a", "b", "c"]])
def test_a_result_without_edges_is_drawn(variables, tmp_path):
    network_result(variables, {}).save(tmp_path)
    assert set(variables) <= set(svg_texts((tmp_path / "network.svg").read_bytes()))
    assert "No edge among" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_reagents_are_drawn_as_asked_and_cover_no_node():
    def reagents(**view):
        return Network.of(dosed_pathway(), View(**view)).nodes[5:]

    assert reagents() == ["[U0126]"]
    assert reagents(threshold=0.9) == reagents(show_reagents="none") == []
    network = Network.of(dosed_pathway(), View(show_reagents="all"))
    assert network.nodes[5:] == ["[U0126]", "[PLX]"]
    assert covered(network) == len(network.nodes)


@pytest.mark.parametrize("side", ["both", "causes"])
def test_no_label_of_a_neighbourhood_covers_another(side):
    network = Network.of(hub(), View(around="hub", side=side))
    assert covered(network) == len(network.nodes) == 13


def test_nodes_that_are_moved_onto_each_other_are_drawn():
    view = View(moved={"Mek": (5, 5), "Erk": (5, 5), "Raf": (9, 5), "gone": (0, 0)})
    assert "Erk" in svg_texts(pathway().drawings(view)["network.svg"]())


def test_signs_keep_apart_at_a_hub():
    figure = hub().pictures()["network"].figure
    signs = next(a for a in figure.artists if isinstance(a, PolyCollection)).get_paths()
    assert len(signs) == 18
    assert not any(a.intersects_path(b) for a, b in itertools.combinations(signs, 2))


def test_the_words_name_a_drawn_loop_that_is_rarely_whole():
    report = rare_loop().drawings()["report.html"]().decode()
    assert "3 close a loop in the picture that is whole in fewer than 50%" in report


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(st.text("ab \n", max_size=40), unique=True, max_size=6), st.integers(0, 30))
def test_different_names_get_different_short_labels(middles, padding):
    short = labels(f"{'x' * padding}{middle}{'y' * padding}" for middle in middles)
    assert len(set(short)) == len(middles)
    assert all(len(text) <= LONGEST_LABEL for text in short)


def test_long_names_show_where_they_differ():
    for name in ("network", "edge_probabilities"):
        texts = " ".join(filter(None, svg_texts(hub().pictures()[name].svg)))
        assert "S21" in texts and "T308" in texts
