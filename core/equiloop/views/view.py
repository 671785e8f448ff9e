"""What is shown of a network. The dashboard's address, the REST API and `draw` share the names."""

import json
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl

from pydantic import Field

from equiloop.basics.errors import InputError
from equiloop.basics.options import Options

THRESHOLD = 0.5
_Coordinate = Annotated[float, Field(ge=-20_000, le=20_000)]


class View(Options):
    threshold: float = Field(THRESHOLD, gt=0, le=1)
    """The least probability of an edge or a target that is drawn."""
    around: str = ""
    """Draw only this variable and its neighbours."""
    side: Literal["both", "causes", "effects"] = "both"
    """Which of its neighbours."""
    strongest: int | None = Field(None, ge=1, le=1_000_000)
    """Draw only so many edges, by effect size times probability; all if empty."""
    show_reagents: Literal["surprising", "all", "none"] = "surprising"
    """Which reagents to draw. A surprising one has a target that the design does not state."""
    layout: float | None = Field(None, gt=0, le=1)
    """The edges of this probability decide where the nodes go; if empty, those that are drawn."""
    moved: dict[str, tuple[_Coordinate, _Coordinate]] = Field(default_factory=dict)
    """Other places for some nodes: x and y in points, with y growing downwards."""


USUAL = View()


def from_query(query: dict[str, Any]) -> dict[str, Any]:
    """The fields of a view among an address's parameters, of which `moved` is JSON text."""
    fields = {name: value for name, value in query.items() if name in View.model_fields}
    try:
        return fields | {"moved": json.loads(fields.get("moved", "{}"))}
    except (ValueError, RecursionError):
        raise InputError("The address is cut short, or its moved nodes are not JSON.") from None


def in_address(address: str) -> dict[str, Any]:
    """The same from an address of the dashboard, where the slider moves no node."""
    return {"layout": THRESHOLD} | from_query(dict(parse_qsl(address.partition("?")[2])))
