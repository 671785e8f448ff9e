"""What a job gives."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from equiloop.basics.errors import InputError
from equiloop.data.outcome import Outcome
from equiloop.views import tables
from equiloop.views.network import Network
from equiloop.views.view import THRESHOLD, USUAL, View

if TYPE_CHECKING:
    import networkx as nx

    from equiloop.views.overview import Overview
    from equiloop.views.sheet import Picture


class Result(Outcome):
    """An `Outcome` that can draw, export and save itself."""

    def __repr__(self) -> str:
        return f"<Result of {self.summary.get('kind')}: {', '.join(self.tables)}>"

    def _repr_html_(self) -> str:
        from equiloop.views.report import notebook_cell

        return notebook_cell(self._overview())

    def _overview(self, view: View = USUAL, about: dict[str, str] | None = None) -> "Overview":
        from equiloop.views.overview import Overview  # brings matplotlib, which workers never need

        return Overview.of(self, view, about or {})

    def pictures(self, threshold: float = THRESHOLD) -> "dict[str, Picture]":
        """Each picture by its file's stem. A network has the edges of at least `threshold`."""
        return {picture.name: picture for picture in self._overview(_at(threshold)).pictures}

    def to_networkx(self, threshold: float = THRESHOLD) -> "nx.DiGraph":
        """The edges of at least this probability, with the columns of `edges` as attributes."""
        from equiloop.views.exports import digraph

        return digraph(Network.of(self, _at(threshold)))

    def drawings(
        self, view: View = USUAL, about: dict[str, str] | None = None
    ) -> dict[str, Callable[[], bytes]]:
        """What makes each picture, export and report, by its file's name.

        The report starts with the lines of `about`, such as the job's name.
        """
        from equiloop.views.files import view_files

        return view_files(self._overview(view, about))

    def save(self, folder: str | Path) -> None:
        """Write every result file into `folder`.

        The numbers come first, so that no fault in a picture can cost them.
        """
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        summary = json.dumps(self.summary, indent=1, allow_nan=False)
        (folder / "result.json").write_bytes(f"{summary}\n".encode())
        (folder / "tables.json").write_bytes(tables.to_json(self.tables))
        for name, table in self.tables.items():
            (folder / f"{name}.csv").write_bytes(tables.to_csv(table))
        for name, make in self.drawings().items():
            (folder / name).write_bytes(make())

    @classmethod
    def load(cls, folder: str | Path) -> "Result":
        """The result that `save` wrote, from `result.json` and `tables.json`."""
        try:
            summary = json.loads(Path(folder, "result.json").read_bytes())
            return cls(summary, tables.from_json(Path(folder, "tables.json").read_bytes()))
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(f"No result can be read from {folder}: {error}") from error


def _at(threshold: float) -> View:
    if not 0 < threshold <= 1:
        raise InputError("The threshold is a probability above 0 and at most 1.")
    return View(threshold=threshold)
