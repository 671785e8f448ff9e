"""The studies that the benchmarks run on."""

from dataclasses import replace

import pandas as pd

import equiloop
from equiloop.reading import read_graph
from tests.shared_material import SHARED, reference


def suite_study(family, seed, **changes):
    """A study of the suite, with its true edges as a table."""
    suite = reference("suite")
    tables = suite.simulate(replace(suite.FAMILIES[family], **changes), seed)
    return equiloop.read_study(tables["data"], tables["design"]), tables["truth"]


def perturb_cite_seq():
    folder = SHARED / "data/perturb-cite-seq"
    return equiloop.read_study(folder / "cells.csv.gz", folder / "design.csv")


def dream4():
    """Each row is a condition, in which one gene is knocked out or down."""
    folder, stem = SHARED / "data/dream4", "insilico_size10_1"
    rows = [
        (f"{stem}_{kind} {i}", f"G{i}", "perfect")
        for kind in ("knockouts", "knockdowns")
        for i in range(1, 11)
    ]
    design = pd.DataFrame(rows, columns=["condition", "target", "type"])
    truth = as_table(read_graph(folder / f"{stem}_goldstandard.tsv"))
    return equiloop.read_study(folder, design, rows_are_conditions=True), truth


def as_table(edges):
    return pd.DataFrame(edges, columns=["cause", "effect"])


def average_precision(result, truth):
    return reference("suite").average_precision(result.edge_probabilities, truth)
