"""What a job gives. Every file, picture and export is drawn from this, so they cannot disagree."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from equiloop.errors import InputError
from equiloop.views import tables
from equiloop.views.network import THRESHOLD, Network

if TYPE_CHECKING:
    import networkx as nx

    from equiloop.views.overview import Overview
    from equiloop.views.sheet import Picture


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """`summary` is `result.json`, and each of `tables` is the CSV file of its name.

    A table whose index has a name is a labelled matrix. In every matrix, row causes column.
    Tables and entries of the summary are attributes too: `result.edges`, `result.notes`.
    """

    summary: dict[str, Any]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    def __getattr__(self, name: str) -> Any:
        for source in ("tables", "summary"):
            if name in vars(self).get(source, ()):  # both are absent during unpickling
                return vars(self)[source][name]
        known = ", ".join(vars(self).get("tables", ())) or "none"
        raise AttributeError(f"This result has no {name!r}. Its tables are: {known}.")

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *self.tables, *self.summary})

    def __repr__(self) -> str:
        return f"<Result of {self.summary.get('kind')}: {', '.join(self.tables)}>"

    def _repr_html_(self) -> str:
        from equiloop.views.report import notebook_cell

        return notebook_cell(self._overview())

    def _overview(self, threshold: float = THRESHOLD) -> "Overview":
        from equiloop.views.overview import Overview  # brings matplotlib, which workers never need

        return Overview.of(self, threshold)

    def pictures(self, threshold: float = THRESHOLD) -> "dict[str, Picture]":
        """Each picture by its file's stem. A network has the edges of at least `threshold`."""
        return {picture.name: picture for picture in self._overview(threshold).pictures}

    def to_networkx(self, threshold: float = THRESHOLD) -> "nx.DiGraph":
        """The edges of at least this probability, with the columns of `edges` as attributes."""
        from equiloop.views.exports import digraph

        return digraph(Network.of(self, threshold))

    def save(self, folder: str | Path) -> None:
        """Write every result file into `folder`.

        The numbers come first, so that no fault in a picture can cost them.
        """
        from equiloop.views.files import view_files

        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        summary = json.dumps(self.summary, indent=1, allow_nan=False)
        (folder / "result.json").write_bytes(f"{summary}\n".encode())
        (folder / "tables.json").write_bytes(tables.to_json(self.tables))
        for name, table in self.tables.items():
            (folder / f"{name}.csv").write_bytes(tables.to_csv(table))
        for name, content in view_files(self._overview()):
            (folder / name).write_bytes(content)

    @classmethod
    def load(cls, folder: str | Path) -> "Result":
        """The result that `save` wrote, from `result.json` and `tables.json`."""
        try:
            summary = json.loads(Path(folder, "result.json").read_bytes())
            return cls(summary, tables.from_json(Path(folder, "tables.json").read_bytes()))
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise InputError(f"No result can be read from {folder}: {error}") from error
