"""The files of a result beside its numbers."""

from collections.abc import Callable
from functools import partial

from equiloop.views.overview import Overview
from equiloop.views.report import report


def view_files(overview: Overview) -> dict[str, Callable[[], bytes]]:
    """What makes each file, by its name. No name comes from the user."""
    files: dict[str, Callable[[], bytes]] = {}
    if overview.network:
        from equiloop.views import exports  # brings networkx

        for ending, export in exports.BY_ENDING.items():
            files[f"network.{ending}"] = partial(export, overview.network)
    for picture in overview.pictures:
        for ending in ("svg", "png"):
            files[f"{picture.name}.{ending}"] = partial(getattr, picture, ending)
    return files | {
        "report.html": lambda: report(overview).encode(),
        "overview.json": overview.to_json,
    }
