"""What the report, the notebook and the dashboard all show of a result."""

import json
from dataclasses import dataclass
from typing import Any

import pandas as pd

from equiloop.data.outcome import Outcome
from equiloop.views import gallery, layout
from equiloop.views.findings import findings, title
from equiloop.views.methods import methods
from equiloop.views.network import Network
from equiloop.views.sheet import Picture
from equiloop.views.tables import is_matrix, plain_values
from equiloop.views.view import USUAL, View

FORMAT = 2
_LEAST = 0.05
"""The dashboard's slider goes down to this."""
_SHORT_TABLE = 2000
_READABLE = 100
"""A network of more variables opens around the one that has the most effects."""
_EDGE_COLUMNS = (
    "cause",
    "effect",
    "probability",
    "sign",
    "effect_size",
    "loop_level",
    "rests_on",
    "reagents",
)


@dataclass(frozen=True, eq=False)
class Overview:
    result: Outcome
    network: Network | None
    pictures: list[Picture]
    about: dict[str, str]

    @classmethod
    def of(cls, result: Outcome, view: View, about: dict[str, str]) -> "Overview":
        network = Network.of(result, view) if "edges" in result.tables or view != USUAL else None
        return cls(result, network, gallery.pictures(result, network), about)

    @property
    def words(self) -> dict[str, Any]:
        return {
            "title": title(self.result),
            "findings": findings(self.result, self.network),
            "methods": methods(self.result.summary),
        }

    def to_json(self) -> bytes:
        """For the dashboard, which so needs no layout, loop search or wording of its own."""
        pictures = [{"name": p.name, "title": p.title, "caption": p.caption} for p in self.pictures]
        tables = [_table(name, t) for name, t in self.result.tables.items() if not is_matrix(t)]
        content = {"format": FORMAT, **self.words, "pictures": pictures, "tables": tables}
        content["network"] = self.network and _network(self.network)
        return json.dumps(content, separators=(",", ":"), allow_nan=False).encode()


def _table(name: str, table: pd.DataFrame) -> dict[str, Any]:
    values = list(_columns(table).values()) if len(table) <= _SHORT_TABLE else None
    return {"name": name, "columns": list(table), "length": len(table), "values": values}


def _columns(table: pd.DataFrame) -> dict[str, list[Any]]:
    return {str(name): plain_values(column) for name, column in table.items()}


def _network(network: Network) -> dict[str, Any]:
    nodes = pd.DataFrame(
        [
            (name, label, layout.node_width(name), *network.places[name])
            for name, label in network.labels.items()
        ],
        columns=["name", "label", "width", "x", "y"],
    )
    edges, aims = (t[t.probability >= _LEAST] for t in (network.candidates, network.aims))
    is_large = len(network.variables) > _READABLE and len(network.edges) > 0
    return {
        "threshold": network.threshold,
        "caveat": network.caveat,
        "variables": network.variables,
        "focus": network.edges.cause.mode()[0] if is_large else None,
        "nodes": _columns(nodes.round(1)),
        "edges": _columns(edges.filter(_EDGE_COLUMNS)),
        "aims": _columns(aims),
        "bends": [[*pair, bend] for pair, bend in zip(network.pairs, network.bends, strict=True)],
    }
