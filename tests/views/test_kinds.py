"""Every kind of job, run for real and saved."""

import base64
from dataclasses import replace
from html import escape
from pathlib import Path

import pandas as pd
import pytest

from equiloop.analyses import KINDS, options_model
from equiloop.data.study import Study
from equiloop.result import Result
from equiloop.running.seam import Job
from equiloop.simulate import System, screen, simulate
from equiloop.views.methods import methods
from tests.views.test_files import svg_texts

SYSTEM = System.from_edges({("a", "b"): 0.8, ("b", "c"): 0.7, ("c", "b"): -0.5})
GRAPHS = {"true": SYSTEM.graph, "$guess$": [("b", "a"), ("b", "c"), ("a", "c")]}
# For each kind: options, a phrase of its findings, and for each picture a text in it.
CASES = {
    "search": (
        {"subsamples": 4, "restarts": 4},
        "3 edges among 3 variables have a probability of 0.5 or more; 2 lie on feedback loops.",
        {
            "network": "a",
            "edge_probabilities": "1.00",
            "path_probabilities": "cause (row)",
            "target_probabilities": "reagent",
            "shifts": "unexplained",
        },
    ),
    "llc": (
        {"subsamples": 4},
        "6 of 6 direct effects are identified.",
        {
            "network": "a",
            "edge_probabilities": "1.00",
            "effect_sizes": "effect, in standard deviations",
            "noise_correlation": "correlation",
        },
    ),
    "check": (
        {},
        "1,600 cells in 4 conditions",
        {"cells": "a abundance", "ks_neg_log_p": "control"},
    ),
    "curve": ({"restarts": 4}, "The curve bends at 3 edges.", {"curve": "bend at 3"}),
    "compare": (
        {"graphs": GRAPHS},
        "“true” scores best",
        {"scores": "$guess$", "differences": "$guess$"},
    ),
    "predict": (
        {"subsamples": 4, "interventions": [{"target": "a", "type": "perfect", "strength": 5}]},
        "With a set to 5, of 2 other variables,",
        {"prediction": "c"},
    ),
    "validate": (
        {"subsamples": 4},
        "The mean squared error is",
        {"validation": "observed shift", "errors": "no change"},
    ),
    "contrast": (
        {"by": "line", "subsamples": 4, "restarts": 4},
        "Of 3 edges, none differs between the 2 groups of",
        {"contrast": "$B$"},
    ),
    "design": (
        {"names": ["a", "b", "c"], "max_targets": 1},
        "The plan has 3 experiments, and leaves 0 direct effects",
        {"plan": "c", "still_open": "direct effects"},
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_a_kind_is_saved_drawn_described_and_documented(kind, tmp_path):
    options, finding, pictures = CASES[kind]
    study = simulate(SYSTEM, screen(SYSTEM.variables), cells=400).study
    if kind == "contrast":
        lines = {"line": ["A", "$B$"] * 200}
        study = Study(study.variables, [replace(c, groups=lines) for c in study.conditions])
    job = Job.plan(kind, Study() if kind == "design" else study, options_model(kind)(**options))
    result = job.combine([job.run(index) for index in range(len(job.units))])
    result.save(tmp_path)

    for name, table in Result.load(tmp_path).tables.items():
        pd.testing.assert_frame_equal(table, result.tables[name], check_exact=True)
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert escape(finding) in report
    assert {path.stem for path in tmp_path.glob("*.png")} == set(pictures)
    for name, text in pictures.items():
        svg = (tmp_path / f"{name}.svg").read_bytes()
        assert text in svg_texts(svg)
        assert base64.b64encode(svg).decode() in report
    manual = (Path(__file__).parents[2] / "docs" / "results.md").read_text(encoding="utf-8")
    assert [path.name for path in tmp_path.iterdir() if f"`{path.stem}" not in manual] == []


def test_the_methods_follow_the_options():
    def paragraph(**options):
        settings = options_model("search")(**options).model_dump(mode="json")
        return methods({"kind": "search", "version": "1", "seed": 7, "options": settings})

    changed = {"transform": "arcsinh", "cofactor": 150, "acyclic": True, "max_edges": 17}
    changed |= {"prior": "nonlinear", "noise": "sech", "subsamples": 0, "forbid": [("a", "b")]}
    for phrase in (
        "arcsinh(x / 150)",
        "forbidding feedback loops, with at most 17 edges, with 1 forbidden edge",
        "Gaussian-process prior",
        "hyperbolic secant",
        "No subsamples",
    ):
        assert phrase in paragraph(**changed)
        assert phrase not in paragraph()
    assert "100 redraws" in paragraph()
    assert "100 random halves" in paragraph(model="paper")
    assert "centred" not in paragraph(standardize=False)
