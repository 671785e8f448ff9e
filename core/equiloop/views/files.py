"""The files of a result beside its numbers."""

from collections.abc import Iterator

from equiloop.views.overview import Overview
from equiloop.views.report import report


def view_files(overview: Overview) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content. No name comes from the user."""
    if overview.network:
        from equiloop.views import exports

        yield "network.graphml", exports.graphml(overview.network)
        yield "network.dot", exports.dot(overview.network)
    for picture in overview.pictures:
        yield f"{picture.name}.svg", picture.svg
        yield f"{picture.name}.png", picture.png
    yield "report.html", report(overview).encode()
    yield "overview.json", overview.to_json()
