"""Causal networks with feedback loops, learnt from cells under drugs and knockouts.

    result = equiloop.search("cells/", "design.csv", transform="log")
    result.edges, result.edge_probabilities, result.save("results")

Each name is imported when it is first used, so that importing the package costs nothing.
"""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from equiloop.basics.errors import InputError as InputError
    from equiloop.confounding.covariances import llc_from_covariances as llc_from_covariances
    from equiloop.data.study import Condition as Condition
    from equiloop.data.study import Intervention as Intervention
    from equiloop.data.study import Study as Study
    from equiloop.reading import read_graph as read_graph
    from equiloop.result import Result as Result
    from equiloop.running.api import Call
    from equiloop.running.api import design_template as design_template
    from equiloop.running.api import read_study as read_study
    from equiloop.running.api import score as score

    search: Call
    llc: Call
    check: Call
    curve: Call
    compare: Call
    predict: Call
    validate: Call
    contrast: Call
    design: Call

_EXPORTS = {
    "running.api:HERE": "search llc check curve compare predict validate contrast design",
    "running.api:": "read_study design_template score",
    "confounding.covariances:": "llc_from_covariances",
    "basics.errors:": "InputError",
    "reading:": "read_graph",
    "result:": "Result",
    "data.study:": "Study Condition Intervention",
}
_HOMES = {name: home for home, names in _EXPORTS.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(resolve_name(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
