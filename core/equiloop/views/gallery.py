"""Which pictures a result has, and what each one's caption says."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from equiloop.data.outcome import Outcome
from equiloop.views import charts, contrasts, diagrams, doses, heatmaps, regulators, shifts
from equiloop.views.heatmaps import PROBABILITY, Scale
from equiloop.views.methods import planned
from equiloop.views.network import Network
from equiloop.views.sheet import Picture

_MOST_PANELS = 24
_MOST_LINES = 100
"""Of a matrix in a picture, each way."""
_BY_CAUSE = {"rows": "cause (row)", "columns": "effect (column)"}


def network_picture(network: Network) -> Picture:
    caption = (
        f"The edges with a probability of at least {network.threshold:g}. A wider line is more "
        "probable. An arrow activates, a bar inhibits, and a ring has no settled sign. Orange "
        "edges lie on a feedback loop."
    )
    if network.focus:
        caption += f" Only {network.focus} are shown."
    if len(network.targets) and network.view.show_reagents == "surprising":
        caption += " A reagent is drawn if it has a target that the design does not state."
    return Picture("network", "Network", caption, partial(diagrams.network, network))


def pictures(result: Outcome, network: Network | None) -> list[Picture]:
    """In the order of the report. A picture follows from a table, whatever the kind of job."""
    drawn = [network_picture(network)] if network else []
    if network and len(network.nodes) > _MOST_LINES:  # nobody can read all of it
        drawn = [*regulators.pictures(result), *drawn]
    else:
        drawn += regulators.pictures(result)
    for name, describe in _BY_TABLE.items():
        if name in result.tables and not result.tables[name].empty:
            drawn += describe(result)
    return drawn


def _fullest(table: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """The part of a matrix of probabilities that is drawn, and what its caption adds."""
    if max(table.shape) <= _MOST_LINES:
        return table, ""
    table = table.dropna(how="all") if table.notna().any(axis=None) else table
    table = table.loc[table.sum(axis=1).rank(method="first", ascending=False) <= _MOST_LINES]
    table = table.loc[:, table.sum().rank(method="first", ascending=False) <= _MOST_LINES]
    return table, " These are the fullest rows and columns; the CSV file has all."


def _edge_probabilities(result: Outcome) -> Iterator[Picture]:
    table, part = _fullest(result.edge_probabilities)
    yield Picture(
        "edge_probabilities",
        "Edge probabilities",
        "The probability that the row's variable acts directly on the column's. Where the "
        "experiments do not identify an edge it is hatched, which does not mean absent." + part,
        partial(heatmaps.matrix, table, PROBABILITY, **_BY_CAUSE),
    )


def _path_probabilities(result: Outcome) -> Iterator[Picture]:
    table, part = _fullest(result.path_probabilities)
    yield Picture(
        "path_probabilities",
        "Who affects whom",
        "The probability that the row's variable affects the column's by any path." + part,
        partial(heatmaps.matrix, table, PROBABILITY, **_BY_CAUSE),
    )


def _target_probabilities(result: Outcome) -> Iterator[Picture]:
    table, part = _fullest(result.target_probabilities)
    yield Picture(
        "target_probabilities",
        "What each reagent acts on",
        "The probability that the row's reagent acts directly on the column's variable. A stated "
        "target that the data cannot test stays at 0.75." + part,
        partial(heatmaps.matrix, table, PROBABILITY, "reagent", ""),
    )


def _curve(result: Outcome) -> Iterator[Picture]:
    yield Picture(
        "curve",
        "Evidence against the edge limit",
        "The best graph's score for each limit on the number of edges. Past the bend, a further "
        "edge explains little.",
        partial(charts.curve, result.curve, result.summary.get("bend")),
    )


def _scores(result: Outcome) -> Iterator[Picture]:
    caption = "Each graph under each model. The data favour the one furthest to the left."
    yield Picture("scores", "Scores", caption, partial(charts.scores, result.scores))


def _differences(result: Outcome) -> Iterator[Picture]:
    graphs = result.scores.graph.unique().tolist()
    graphs = [result.reference, *(name for name in graphs if name != result.reference)]
    which = "Each graph" if len(graphs) <= _MOST_PANELS else f"The first {_MOST_PANELS} graphs"
    yield Picture(
        "differences",
        "Edges against the reference",
        f"{which} beside “{result.reference}”. A reversed edge is drawn as the graph has it, "
        "and a missing edge as the reference has it.",
        partial(diagrams.differences, result.differences, graphs[:_MOST_PANELS], result.variables),
    )


def _prediction(result: Outcome) -> Iterator[Picture]:
    transform = result.options["transform"]
    axis_title = "shift of the mean, " + (
        "as measured" if transform == "none" else f"after {transform}"
    )
    yield Picture(
        "prediction",
        "Predicted shifts",
        f"How far each variable's mean would move with {planned(result.options)}. The "
        f"{result.options['level']:.0%} interval covers the uncertainty in both the graph and its "
        "parameters.",
        partial(charts.prediction, result.prediction, axis_title),
    )


def _validation(result: Outcome) -> Iterator[Picture]:
    yield Picture(
        "validation",
        "Predicted against observed",
        "One point for each untargeted variable of each held-out condition, in standard "
        f"deviations, with its {result.options['level']:.0%} interval. A perfect prediction "
        "lies on the dashed line.",
        partial(charts.validation, result.validation),
    )
    yield Picture(
        "errors",
        "Error beside two baselines",
        "The model is worth believing on these data only if its bar is the shortest.",
        partial(charts.errors, result.errors),
    )
    if result.summary.get("errors_of_combinations", {}).get("model") is not None:
        yield Picture(
            "errors_of_combinations",
            "Error on the combinations",
            "The model says more of a combination than its single reagents do only if it beats "
            "their sum.",
            partial(charts.errors, result.errors_of_combinations),
        )


def _direct_effects(result: Outcome) -> Iterator[Picture]:
    sizes = result.edges.pivot(index="cause", columns="effect", values="effect_size")
    sizes = sizes.reindex(index=result.variables, columns=result.variables)
    reach = float(np.ceil(10 * np.nanmax(np.r_[result.edges.effect_size.abs(), 0.1])) / 10)
    scale = Scale(_units(result, "effect"), -reach, reach, two_hues=True, least=reach / 10)
    yield Picture(
        "effect_sizes",
        "Direct effects",
        "How far the column's variable moves when the row's is raised by one unit and all others "
        "are held still.",
        partial(heatmaps.matrix, sizes, scale, **_BY_CAUSE),
    )


def _noise_covariance(result: Outcome) -> Iterator[Picture]:
    spread = np.sqrt(np.diag(result.noise_covariance).clip(1e-300))
    correlation = (result.noise_covariance / np.outer(spread, spread)).clip(-1, 1)
    correlation = correlation.mask(np.eye(len(spread), dtype=bool))
    yield Picture(
        "noise_correlation",
        "Hidden confounders",
        "The correlation that the edges leave unexplained. Where it is far from 0, something "
        "unmeasured drives both variables.",
        partial(heatmaps.matrix, correlation, Scale("correlation", -1, 1, two_hues=True), "", ""),
    )


def _cells(result: Outcome) -> Iterator[Picture]:
    cells = result.tables["cells"]
    low, middle, high = np.quantile(cells, (0.02, 0.5, 0.98))
    reach = max(high - middle, middle - low) or 1
    scale = Scale(_units(result, "value"), middle - reach, middle + reach, two_hues=True)
    yield Picture(
        "cells",
        "The cells",
        "Each line is one cell, and each band a condition. Orange is high and blue is low.",
        partial(heatmaps.cells, cells, scale),
    )


def _ks_map(result: Outcome) -> Iterator[Picture]:
    table = result.ks_neg_log_p
    against = "all other cells" if result.reference is None else f"“{result.reference}”"
    top = np.ceil(np.nanquantile(np.r_[table.to_numpy().ravel(), 0], 0.95) / 10) * 10
    scale = Scale("−ln p", 0, max(top, 20), missing="not tested", number="{:.0f}".format, least=3)
    yield Picture(
        "ks_neg_log_p",
        "Each condition against the control",
        f"The Kolmogorov–Smirnov test of each variable against {against}. The darker, the surer "
        "that the distributions differ; 3 is p = 0.05.",
        partial(heatmaps.matrix, table, scale, "condition", ""),
    )


def _plan(result: Outcome) -> Iterator[Picture]:
    yield Picture(
        "plan",
        "The experiments to run",
        "In order. Each experiment sets all of its targets at once.",
        partial(heatmaps.plan, result.experiments, result.variables),
    )
    yield Picture(
        "still_open",
        "What stays open",
        "What no experiment so far identifies, after each step of the plan.",
        partial(charts.still_open, result.plan),
    )


def _units(result: Outcome, quantity: str) -> str:
    standardized = result.options.get("standardize")
    return f"{quantity}, in standard deviations" if standardized else quantity


_BY_TABLE: dict[str, Callable[[Outcome], Iterator[Picture]]] = {
    "shifts": shifts.pictures,
    "dose_curves": doses.pictures,
    "edge_probabilities": _edge_probabilities,
    "path_probabilities": _path_probabilities,
    "target_probabilities": _target_probabilities,
    "guides": regulators.guide_pictures,
    "direct_effects": _direct_effects,
    "noise_covariance": _noise_covariance,
    "cells": _cells,
    "ks_neg_log_p": _ks_map,
    "plan": _plan,
    "curve": _curve,
    "scores": _scores,
    "differences": _differences,
    "prediction": _prediction,
    "validation": _validation,
    "contrast": contrasts.pictures,
}
