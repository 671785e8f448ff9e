"""A result in words."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from equiloop.result import Result
    from equiloop.views.network import Network


def title(result: "Result") -> str:
    return result.summary["kind"]


def findings(result: "Result", network: "Network | None") -> list[str]:
    return []


def methods(result: "Result") -> str:
    return ""
