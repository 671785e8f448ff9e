"""The model of Mooij and Heskes (2013), and the evidence that it gives to a graph."""

from equiloop.errors import InputError
from equiloop.model.evidence import adjacency, fit_graph
from equiloop.model.sample import Source
from equiloop.options import Graph, ModelOptions
from equiloop.prepare import prepare
from equiloop.study import Study


def score(study: Study, graph: Graph, options: ModelOptions) -> float:
    """The graph's negative log evidence."""
    source = Source.of(prepare(study, options).study, options)
    found = fit_graph(source.sample(), source.model, adjacency(study, graph))
    if reason := found.failure(study):
        raise InputError(f"This graph has no score: {reason}. Try it with fewer edges.")
    return found.score
