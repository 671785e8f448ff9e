"""The manual's examples, run as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

from equiloop.result import Result
from tests.shared_material import SHARED, needs_shared

DOCS = Path(__file__).parents[2] / "docs"


def examples(page, language):
    text = (DOCS / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def followed(page, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = "".join(examples(page, "sh"))
    return subprocess.check_output(
        ["sh", "-e", "-c", script], cwd=folder, env=os.environ | {"PATH": path}, text=True
    )


@needs_shared
def test_the_tutorial_runs_and_shows_what_it_says(tmp_path):
    (tmp_path / "sachs").symlink_to(SHARED / "data/sachs/xls")
    printed = followed("tutorial.md", tmp_path)
    results = {
        file.parent.name: Result.load(file.parent) for file in tmp_path.glob("*/result.json")
    }
    findings = results["checked"].data_check
    assert {"copied_column", "detection_limit"} <= {f["kind"] for f in findings}
    assert all(f["message"] in " ".join(printed.split()) for f in findings)
    network = results["network"]
    assert network.options["transform"] == "log"
    assert 0.35 < network.terms["well_spread"] < 0.65
    assert network.terms["cells_count_as"] < 0.1
    assert "'U0126' does not act alike" in " ".join(network.notes)
    edges = network.edges.query("probability >= 0.5").set_index(["cause", "effect"])
    assert edges.effect_size["Mek", "Erk"] > 0 and "U0126" in edges.reagents["Mek", "Erk"]
    assert {("Raf", "Mek"), ("Mek", "Raf")} <= set(edges.index)
    assert edges.groupby("cause").size().idxmax() == "PKC"
    validated = results["validated"]
    assert validated.skipped == ["8. pma", "9. b2camp"]
    assert validated.validation.predicted.notna().all()
    errors = validated.errors_of_combinations
    assert 0.5 < errors["model"] / errors["no_change"] < 1
    predicted = results["predicted"].prediction
    assert predicted["shift"].notna().all() and (predicted.lower * predicted.upper > 0).sum() >= 4
    assert max(map(len, results["plan"].experiments)) == 2


@needs_shared
def test_the_tutorial_on_screens_runs_and_shows_what_it_says(tmp_path):
    (tmp_path / "cells.csv.gz").symlink_to(SHARED / "data/eccite-seq/cells.csv.gz")
    followed("screens.md", tmp_path)
    result, pathway = Result.load(tmp_path / "results"), ["IFNGR2", "JAK2", "STAT1"]
    reach = result.path_probabilities
    assert len(reach.dropna()) == 9 and reach.loc[pathway[:2], "STAT1"].min() >= 0.9
    assert reach.loc["STAT1", ["UBE2L6", "PSMB9"]].min() >= 0.9
    affects = result.regulators.set_index("regulator").affects
    assert affects[pathway].min() > 100 and affects.drop(pathway).sum() < 10
    route = result.routes.set_index(["regulator", "through"]).loc["IFNGR2", "STAT1"]
    assert 0.5 < route.share < route.share_alike
    guide = result.guides.set_index("guide").loc["IRF1g1"]
    assert guide.efficiency < 0.5 < guide.escaping
    assert "'STAT1' and 'IFNGR1' do much the same" in " ".join(result.notes)
    assert "UBE2L6" in (tmp_path / "figure/network.svg").read_text(encoding="utf-8")


def test_the_examples_of_the_library_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in examples("library.md", "python"):
        if "Client" not in example:
            exec(example, names)
    assert set(names["result"].to_networkx().edges) == set(names["example"].graph)
    assert names["missed"] == set()
