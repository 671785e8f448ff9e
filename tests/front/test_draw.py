"""`equiloop draw`."""

import json
import re
from urllib.parse import urlencode

import networkx as nx
import pandas as pd
import pytest

from tests.views.made_up import dosed_pathway
from tests.views.test_files import Page, contents, svg_texts


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    dosed_pathway().save(folder := tmp_path_factory.mktemp("result"))
    return folder


def test_every_file_has_the_threshold_and_the_neighbourhood(command, saved, tmp_path):
    command("draw", saved, "--threshold", 0.7, "--around", "mek", "--out", tmp_path)
    edges = {("Raf", "Mek"), ("Mek", "Erk")}
    graph = nx.read_graphml(tmp_path / "network.graphml")
    assert set(graph.edges) == edges and set(graph) == {"Raf", "Mek", "Erk"}
    assert graph.nodes["Raf"]["x"] < graph.nodes["Mek"]["x"] < graph.nodes["Erk"]["x"]
    assert set(re.findall(r'"(\w+)" -> "(\w+)"', (tmp_path / "network.dot").read_text())) == edges
    assert set(map(tuple, pd.read_csv(tmp_path / "network.csv").values[:, :2])) == edges
    names = {"Akt", "Erk", "Jnk", "Mek", "Raf", "[U0126]", "[PLX]"}
    drawn = svg_texts((tmp_path / "network.svg").read_bytes())
    assert names.intersection(drawn) == {"Raf", "Mek", "Erk", "[U0126]"}
    texts = Page((tmp_path / "report.html").read_text(encoding="utf-8")).texts
    assert "2 edges among the causes and effects of Mek have a probability of 0.7" in "".join(texts)
    assert "Jnk" not in texts


def test_an_address_gives_the_places_on_the_screen(command, saved, tmp_path):
    query = urlencode({"threshold": 0.95, "moved": json.dumps({"Erk": [-300, 7]}), "cause": "Raf"})
    command("draw", saved, "--view", f"http://lab/#/jobs/1?{query}", "--out", tmp_path)
    before, after = (nx.read_graphml(folder / "network.graphml") for folder in (saved, tmp_path))
    assert list(after.edges) == [("Raf", "Mek")]
    assert dict(after.nodes) == dict(before.nodes) | {"Erk": {"name": "Erk", "x": -300, "y": 7}}


def test_refusals_write_nothing(refusal, saved, tmp_path):
    before, out = contents(saved), ("--out", tmp_path / "new")
    assert "The nearest: 'Erk'" in refusal("draw", saved, "--around", "Erk2", *out)
    assert "--threshold" in refusal("draw", saved, "--threshold", 90, *out)
    assert "cut short" in refusal("draw", saved, "--view", "#/jobs/1?moved=%7B%22Er", *out)
    assert "No result" in refusal("draw", tmp_path, *out)
    assert "holds a result" in refusal("draw", saved, "--out", saved)
    assert contents(saved) == before and not contents(tmp_path)


def test_the_strongest_edges_are_drawn_and_the_others_counted(command, tmp_path):
    result = dosed_pathway()
    result.edges.loc[result.edges.cause == "Raf", "effect_size"] = 0.1
    result.save(tmp_path / "all")
    command("draw", tmp_path / "all", "--around", "Mek", "--strongest", 2, "--out", tmp_path / "2")
    assert set(nx.read_graphml(tmp_path / "2/network.graphml").edges) == {
        ("Mek", "Erk"),
        ("Erk", "Mek"),
    }
    drawn = svg_texts((tmp_path / "2/network.svg").read_bytes())
    assert "Only the strongest 2 of 3 edges are drawn." in drawn
    report = "".join(Page((tmp_path / "2/report.html").read_text(encoding="utf-8")).texts)
    assert "3 edges among" in report and "The picture has the strongest 2; 2 lie on" in report
