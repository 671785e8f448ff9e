"""Which pictures a result has, and what each one's caption says."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from equiloop.views import charts, diagrams, heatmaps
from equiloop.views.heatmaps import Scale
from equiloop.views.network import Network
from equiloop.views.sheet import Picture

if TYPE_CHECKING:
    from equiloop.result import Result

_BY_CAUSE = {"rows": "cause (row)", "columns": "effect (column)"}


def network_picture(network: Network) -> Picture:
    caption = (
        f"The edges with a probability of at least {network.threshold:g}. A wider line is more "
        "probable. An arrow activates, a bar inhibits, and a ring has no settled sign. Orange "
        "edges lie on a feedback loop."
    )
    return Picture("network", "Network", caption, partial(diagrams.network, network))


def pictures(result: "Result", network: Network | None) -> list[Picture]:
    """In the order of the report. A picture follows from a table, whatever the kind of job."""
    drawn = [network_picture(network)] if network else []
    for name, describe in _BY_TABLE.items():
        if name in result.tables and not result.tables[name].empty:
            drawn += describe(result)
    return drawn


def _edge_probabilities(result: "Result") -> Iterator[Picture]:
    yield Picture(
        "edge_probabilities",
        "Edge probabilities",
        "The probability that the row's variable acts directly on the column's. Where the "
        "experiments do not identify an edge it is hatched, which does not mean absent.",
        partial(heatmaps.matrix, result.edge_probabilities, Scale("probability"), **_BY_CAUSE),
    )


def _path_probabilities(result: "Result") -> Iterator[Picture]:
    yield Picture(
        "path_probabilities",
        "Who affects whom",
        "The probability that the row's variable affects the column's by any path.",
        partial(heatmaps.matrix, result.path_probabilities, Scale("probability"), **_BY_CAUSE),
    )


def _curve(result: "Result") -> Iterator[Picture]:
    yield Picture(
        "curve",
        "Evidence against the edge limit",
        "The best graph's score for each limit on the number of edges. Past the bend, a further "
        "edge explains little.",
        partial(charts.curve, result.curve, result.summary.get("bend")),
    )


def _scores(result: "Result") -> Iterator[Picture]:
    caption = "Each graph under each model. The data favour the one furthest to the left."
    yield Picture("scores", "Scores", caption, partial(charts.scores, result.scores))


def _differences(result: "Result") -> Iterator[Picture]:
    yield Picture(
        "differences",
        "Edges against the reference",
        f"Each graph beside “{result.reference}”. A reversed edge is drawn as the graph has it, "
        "and a missing edge as the reference has it.",
        partial(diagrams.differences, result.differences, result.variables),
    )


def _prediction(result: "Result") -> Iterator[Picture]:
    yield Picture(
        "prediction",
        "Predicted shifts",
        "How far each variable's mean would move. The interval covers the uncertainty in both "
        "the graph and its parameters.",
        partial(charts.prediction, result.prediction, "shift of the mean"),
    )


def _validation(result: "Result") -> Iterator[Picture]:
    yield Picture(
        "validation",
        "Predicted against observed",
        "One point for each variable of each held-out condition, with the prediction's interval. "
        "A perfect prediction lies on the dashed line.",
        partial(charts.validation, result.validation),
    )
    yield Picture(
        "errors",
        "Error beside two baselines",
        "The model is worth believing on these data only if its bar is the shortest.",
        partial(charts.errors, result.errors),
    )


_BY_TABLE: dict[str, Callable[["Result"], Iterator[Picture]]] = {
    "edge_probabilities": _edge_probabilities,
    "path_probabilities": _path_probabilities,
    "curve": _curve,
    "scores": _scores,
    "differences": _differences,
    "prediction": _prediction,
    "validation": _validation,
}
