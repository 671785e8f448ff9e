"""What the report, the notebook and the dashboard all show of a result."""

import json
from dataclasses import dataclass
from typing import Any

from equiloop.data.outcome import Outcome
from equiloop.views import gallery
from equiloop.views.findings import findings, title
from equiloop.views.methods import methods
from equiloop.views.network import Network
from equiloop.views.sheet import Picture
from equiloop.views.tables import plain_values
from equiloop.views.view import USUAL, View

FORMAT = 1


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
        content = {"format": FORMAT, **self.words, "pictures": pictures, "network": None}
        if network := self.network:
            columns = ("cause", "effect", "probability", "sign", "loop_level")
            content["network"] = {
                "threshold": network.threshold,
                "caveat": network.caveat,
                "variables": network.variables,
                "positions": [network.places[v].round(1).tolist() for v in network.variables],
                "edges": {name: plain_values(network.candidates[name]) for name in columns},
                "bends": [[*p, b] for p, b in zip(network.pairs, network.bends, strict=True)],
            }
        return json.dumps(content, separators=(",", ":"), allow_nan=False).encode()
