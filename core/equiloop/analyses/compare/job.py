"""One unit a graph and model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from equiloop.analyses.compare.options import CompareOptions
from equiloop.basics.errors import located
from equiloop.basics.names import find, quoted
from equiloop.basics.options import Hyperparameters, ModelOptions
from equiloop.data.edges import adjacency, edge_list
from equiloop.data.pieces import Piece
from equiloop.data.study import Study
from equiloop.result import Result
from equiloop.structure.posing import pose_for_judging, prepared_for
from equiloop.structure.problem import Problem


class Unit(NamedTuple):
    graph: str
    problem: int


@dataclass(frozen=True, eq=False)
class Comparison:
    problems: list[Problem]  # one for each prior and noise
    graphs: dict[str, np.ndarray]
    reference: str
    units: list[Unit]


def split(study: Study, options: CompareOptions) -> tuple[Comparison, list[Unit]]:
    graphs, names = {}, list(options.graphs)
    for name, edges in options.graphs.items():
        with located(f"Graph {quoted(name)}"):
            graphs[name] = adjacency(study, edges)
    with located("--reference"):
        reference = names[find(options.reference, names, "a graph") if options.reference else 0]
    shared = options.model_dump(include=set(Hyperparameters.model_fields))
    models = product(dict.fromkeys(options.priors), dict.fromkeys(options.noises))
    prepared = prepared_for(study, options)
    problems = [
        pose_for_judging(prepared, ModelOptions(prior=p, noise=n, **shared)) for p, n in models
    ]
    units = [Unit(name, k) for k in range(len(problems)) for name in names]
    return Comparison(problems, graphs, reference, units), units


def run(comparison: Comparison, unit: Unit) -> Piece:
    found = comparison.problems[unit.problem].judge(comparison.graphs[unit.graph])
    if found.failure:
        return {"score": np.array(np.nan), "failure": np.array(found.failure)}
    table = found.parameters.fillna({"condition": ""})
    columns = {f"column {name}": np.array(table[name].tolist()) for name in table}
    return {"score": np.array(found.score), "unstable": np.array(bool(found.unstable))} | columns


def combine(comparison: Comparison, pieces: Sequence[Piece]) -> Result:
    scores, parameters, notes = [], [], []
    for (name, k), piece in zip(comparison.units, pieces, strict=True):
        model = comparison.problems[k].options
        key = {"graph": name, "prior": model.prior, "noise": model.noise}
        edges, score = int(comparison.graphs[name].sum()), float(piece["score"])
        unstable = bool(piece["unstable"]) if "unstable" in piece else None
        scores.append(key | {"edges": edges, "neg_log_evidence": score, "unstable": unstable})
        columns = {k.removeprefix("column "): v for k, v in piece.items() if "column " in k}
        if "failure" in piece:
            where = f"the {model.prior} prior and {model.noise} noise"
            notes.append(f"{quoted(name)} has no score under {where}: {piece['failure']}.")
        elif edges:
            parameters.append(pd.DataFrame(key | columns))
    tables = {
        "scores": pd.DataFrame(scores),
        "differences": pd.DataFrame(
            _differences(comparison), columns=["graph", "cause", "effect", "status"]
        ),
    }
    if parameters:
        tables["parameters"] = pd.concat(parameters, ignore_index=True)
    return Result({"reference": comparison.reference, "notes": notes}, tables)


def _differences(comparison: Comparison) -> Iterator[tuple[str, ...]]:
    """A reversed edge counts once: it is neither new, nor is the reference's edge missing."""
    reference = comparison.graphs[comparison.reference]
    for name, graph in comparison.graphs.items():
        extra, absent = graph & ~reference, reference & ~graph
        statuses = {
            "shared": graph & reference,
            "reversed": extra & absent.T,
            "new": extra & ~absent.T,
            "missing": absent & ~extra.T,
        }
        for status, edges in statuses.items():
            for cause, effect in edge_list(comparison.problems[0].study, edges):
                yield name, cause, effect, status
