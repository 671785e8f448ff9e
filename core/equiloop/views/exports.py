"""The network for other programs: networkx, GraphML (Cytoscape), DOT (Graphviz) and CSV."""

import io

import networkx as nx
import pandas as pd

from equiloop.views.colours import INK, VERMILION
from equiloop.views.labels import printable
from equiloop.views.network import Network
from equiloop.views.tables import to_csv

_INTERACTIONS = {1: "activates", -1: "inhibits", 0: "affects"}
_ARROWHEADS = {1: "normal", -1: "tee", 0: "odot"}


def digraph(network: Network) -> nx.DiGraph:
    graph = nx.DiGraph(threshold=network.threshold, unidentified_edges=network.unidentified)
    graph.add_nodes_from(network.shown_variables)
    for edge in network.edges.to_dict("records"):
        ends = edge.pop("cause"), edge.pop("effect")
        known = {key: value for key, value in edge.items() if pd.notna(value)}
        graph.add_edge(*ends, **known, interaction=_INTERACTIONS[edge["sign"]])
    return graph


def _places(network: Network) -> dict[str, list[float]]:
    """Of the variables. Reagents, which follow them among the nodes, are in pictures only."""
    return dict(zip(network.shown_variables, network.positions.round(1).tolist(), strict=False))


def graphml(network: Network) -> bytes:
    graph = digraph(network)
    for name, (x, y) in _places(network).items():
        graph.add_node(name, name=printable(name), x=x, y=y)
    writer = nx.GraphMLWriter(nx.relabel_nodes(graph, printable))
    # Cytoscape gives data to the node or edge that it read last, so the graph's own come first.
    body = writer.xml.find("graph")
    body[:] = sorted(body, key=lambda element: element.tag != "data")
    writer.dump(buffer := io.BytesIO())
    return buffer.getvalue()


def _quoted(text: str) -> str:
    return '"' + printable(text).replace("\\", "\\\\").replace('"', '\\"') + '"'


def dot(network: Network) -> bytes:
    lines = ["digraph equiloop {", 'node [shape=box, style=rounded, fontname="Helvetica"];']
    lines += [f"label={_quoted(network.caveat)};"] if network.caveat else []
    # Graphviz reads &lt; and its like in labels, even quoted ones.
    lines += [
        f'{_quoted(v)} [pos="{x:g},{0 - y:g}"] [label={_quoted(v.replace("&", "&amp;"))}];'
        for v, (x, y) in _places(network).items()
    ]
    lines += [
        f"{_quoted(edge.cause)} -> {_quoted(edge.effect)} [probability={edge.probability:.4f}, "
        f"penwidth={3 * edge.probability:.2f}, arrowhead={_ARROWHEADS[edge.sign]}, "
        f'color="{VERMILION if edge.in_loop else INK}"];'
        for edge in network.edges.itertuples()
    ]
    return ("\n  ".join(lines) + "\n}\n").encode()


def csv(network: Network) -> bytes:
    return to_csv(network.edges)


BY_ENDING = {"graphml": graphml, "dot": dot, "csv": csv}
