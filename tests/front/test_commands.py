import json
import os
import subprocess
import sys
from itertools import groupby
from pathlib import Path
from xml.etree import ElementTree

import networkx as nx
import pandas as pd
import pytest

import equiloop
from equiloop.analyses import KINDS, options_model
from equiloop.basics.spelling import flag_name
from equiloop.reading.options import ReadOptions
from equiloop.running import local
from equiloop_service.cli import COMMANDS, printing
from equiloop_service.cli.jobs import STATUSES
from equiloop_service.schemas import Status
from tests.service.harness import EQUILOOP

HEAVY = ("numpy", "pandas", "scipy", "numba", "matplotlib", "ray", "fastapi", "httpx", "sqlalchemy")


@pytest.fixture
def study(files):
    return files.data, "--design", files.design


def summary(folder="out"):
    return json.loads(Path(folder, "result.json").read_text())


def test_no_help_imports_a_heavy_library():
    script = f"""
import contextlib, sys
from equiloop_service.cli import COMMANDS, main
for arguments in [[], *([name] for name in COMMANDS)]:
    with contextlib.suppress(SystemExit):
        main([*arguments, "--help"])
print([name for name in {HEAVY} if name in sys.modules], file=sys.stderr)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stderr == "[]\n"
    assert done.stdout.count("Usage:") == len(COMMANDS) + 1


@pytest.mark.parametrize("kind", KINDS)
def test_every_option_has_a_flag_with_its_help(command, kind):
    text = "".join(command(kind if kind in COMMANDS else "run", "--help").stdout.split())
    for name, field in (options_model(kind).model_fields | ReadOptions.model_fields).items():
        assert flag_name(name) in text
        assert "".join(field.description.split()) in text


def test_run_writes_the_promised_files_and_says_what_it_found(command, study, simulation):
    printed = command("run", *study, "--out", "out", "--subsamples", 10).stdout
    matrix = pd.read_csv("out/edge_probabilities.csv", index_col=0)
    assert [edge for edge, p in matrix.stack().items() if p > 0.5] == simulation.graph
    assert list(pd.read_csv("out/edges.csv"))[:3] == ["cause", "effect", "probability"]
    assert sorted(map(tuple, summary()["best_graph"])) == simulation.graph
    assert summary()["options"] == options_model("search")(
        subsamples=10, transform="none"
    ).model_dump(mode="json")
    assert all(
        list(edge) in [line.split()[:2] for line in printed.splitlines()]
        for edge in simulation.graph
    )
    assert "The result is in out." in printed

    Path("best.csv").write_text(simulation.truth.to_csv(index=False))
    scored = json.loads(command("score", *study, "--graph", "best.csv", "--json").stdout)
    assert scored["neg_log_evidence"] == pytest.approx(summary()["neg_log_evidence"])
    assert (
        f"{scored['neg_log_evidence']:.2f}"
        in command("score", *study, "--graph", "best.csv").stdout
    )


def test_flags_reach_the_options(command, study):
    Path("one.csv").write_text("cause,effect\na,b\n")
    Path("two.csv").write_text("cause,effect\nb,a\n")
    Path("three.csv").write_text("cause,effect\nZ,a\n")
    flags = (
        "--no-standardize --acyclic --max-edges 2 --seed 5 --subsamples 0 --transform ARCSINH "
        "--forbid one.csv --forbid two.csv --require three.csv --rename d=Z --quiet --out out"
    )
    assert command("run", *study, *flags.split()).output == ""
    expected = {"standardize": False, "acyclic": True, "max_edges": 2, "seed": 5}
    expected |= {"transform": "arcsinh", "forbid": [["a", "b"], ["b", "a"]]}
    assert expected.items() <= summary()["options"].items()
    assert ["Z", "a"] in summary()["best_graph"]


@pytest.mark.parametrize(
    ("arguments", "option", "value"),
    [
        ("run --method llc --faithfulness --subsamples 4", "faithfulness", True),
        ("check --baseline control", "baseline", "control"),
        ("curve --max-edges 5", "max_edges", 5),
        ("validate --subsamples 2", "subsamples", 2),
        ("design --untargetable a,b --untargetable c", "untargetable", ["a", "b", "c"]),
        (
            "predict --subsamples 2 --intervene a:perfect:-1.5 --intervene c:activity:0.1",
            "interventions",
            [
                {"target": "a", "type": "perfect", "strength": -1.5},
                {"target": "c", "type": "activity", "strength": 0.1},
            ],
        ),
    ],
)
def test_each_kind_has_a_command(command, study, arguments, option, value):
    printed = command(*arguments.split(), *study, "--out", "out").stdout
    assert summary()["options"][option] == value
    assert len(printed.splitlines()) > 2


def test_graphs_of_one_file_name_are_both_compared(command, study, files):
    Path("truth.csv").write_text("cause,effect\na,b\n")
    command("compare", *study, "--graph", files.truth, "--graph", "truth.csv", "--out", "out")
    best = pd.read_csv("out/scores.csv").groupby("graph").neg_log_evidence.min()
    assert best[files.truth] < best["truth.csv"]


def test_a_design_needs_no_data(command, files):
    command("design", "--names", 'a,"b, or c",d', "--out", "out")
    assert set().union(*summary()["experiments"]) == {"a", "b, or c", "d"}


def test_notes_are_printed(command, files):
    Path("part.csv").write_text("condition,target,type\ncontrol,,\na abundance,a,abundance\n")
    printed = command("check", files.data, "--design", "part.csv", "--out", "out").stdout
    assert "Notes" in printed and "left out" in " ".join(printed.split())


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run --max-edges -1", "--max-edges: it should be greater than or equal to 0"),
        ("run --cofactor nan", "--cofactor"),
        ("run --restarts many", "--restarts"),
        ("run --transform sqrt", "arcsinh"),
        ("run --transform log", "arcsinh"),
        ("run --faithfulness", "--faithfulness goes with --method llc"),
        ("run --method llc --acyclic", "--acyclic goes with --method search"),
        ("run --max-edge 3", "--max-edges"),
        ("run --require absent.csv", "absent.csv"),
        ("run --require study/design.csv", "'cause'"),
        ("run --variables a,zeta", "zeta"),
        ("run --workers 0", "--workers"),
        ("run --detach", "--server"),
        ("run --server localhost:8000", "http://"),
        ("run absent.csv", "absent.csv"),
        ("compare", "--graph"),
        ("predict", "--intervene"),
        ("predict --intervene a", "--intervene"),
        ("predict --intervene a:knockout:0", "perfect"),
        ("predict --intervene zeta:perfect:0", "zeta"),
        ("search", "run --method search"),
        ("rnu", "'run'"),
    ],
)
def test_a_refusal_is_one_message_before_any_work(refusal, study, monkeypatch, arguments, cause):
    monkeypatch.setattr(local, "_run_units", lambda *_: pytest.fail("the work began"))
    monkeypatch.setenv("EQUILOOP_TOKEN", "any")
    assert cause in refusal(*arguments.split(), *study, "--out", "new/out")
    assert not Path("new").exists()


def test_other_refusals(refusal, study, files, monkeypatch):
    monkeypatch.delenv("EQUILOOP_SERVER", raising=False)
    assert "--out" in refusal("run", *study)
    assert "--design" in refusal("run", files.data, "--out", "out")
    assert "is a file" in refusal("run", "absent.csv", "--out", files.data)
    assert "--graph is missing" in refusal("score", *study)
    assert "data, or the names" in refusal("design", "--out", "out")
    assert "EQUILOOP_SERVER" in refusal("jobs", "list")
    assert "--port" in refusal("serve", "--port", 70000)


def test_a_template_is_a_design_once_it_is_filled_in(command, refusal, files):
    command("template", files.data, "--out", "new.csv")
    assert command("template", files.data).stdout == Path("new.csv").read_text()
    assert "exists already" in refusal("template", files.data, "--out", files.design)
    design = pd.read_csv("new.csv")
    design["target"] = design.condition.str.extract("(.) abundance")
    design["type"] = design.condition.str.extract(". (abundance)")
    filled, original = (equiloop.read_study(files.data, d) for d in (design, files.design))
    assert filled.fingerprint == original.fingerprint


def test_simulate_writes_a_study_that_can_be_read(command, refusal, tmp_path):
    flags = ["--variables", 5, "--edges", 6, "--targets", 2, "--type", "perfect", "--cells", 30]
    data, design, truth = command("simulate", "--out", tmp_path, *flags).stdout.splitlines()
    assert equiloop.read_study(data, design).targets("perfect").sum() == 2
    assert len(equiloop.read_graph(truth)) == 6
    assert "exists already" in refusal("simulate", "--out", tmp_path)


def test_names_cannot_steer_the_terminal(capsys):
    printing.table(["name", "p"], [["\x1b]0;title\x07a\nb", 0.5], ["c", float("nan")]])
    assert capsys.readouterr().out.splitlines() == ["name            p", "]0;titlea b  0.50", "c"]


def test_every_status_can_be_asked_for():
    assert tuple(Status) == STATUSES


def test_redirected_output_survives_a_name_outside_its_encoding(study):
    run = [EQUILOOP, "run", "study/data.csv", "--design", "design.csv", "--method", "llc"]
    Path("design.csv").write_text(Path(study[2]).read_text().replace(",d,", ",NFκB,"), "utf-8")
    run += ["--rename", "d=NFκB", "--subsamples", "2", "--out", "результат"]
    done = subprocess.run(run, env=os.environ | {"PYTHONIOENCODING": "cp1252"}, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert rb"NF\u03baB" in done.stdout


def test_graphml_has_the_graphs_own_data_before_its_nodes(command, study):
    """Cytoscape gives data to whichever node or edge it read last."""
    command("run", *study, "--method", "llc", "--subsamples", 2, "--out", "out")
    body = ElementTree.parse("out/network.graphml").find("{*}graph")
    tags = [element.tag.rpartition("}")[2] for element in body]
    assert [tag for tag, _ in groupby(tags)] == ["data", "node", "edge"]
    assert nx.read_graphml("out/network.graphml").graph["threshold"] == 0.5
