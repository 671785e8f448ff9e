"""What a job gives. Every file, picture and export is drawn from this, so they cannot disagree."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd


@dataclass(frozen=True, eq=False)
class Result:
    """`summary` is `result.json`, and each of `tables` is the CSV file of its name.

    A table whose index has a name is a labelled matrix. In every matrix, row causes column.
    """

    summary: dict[str, Any]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    def save(self, folder: str | Path) -> None:
        """Write every result file into `folder`."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        for name, table in self.tables.items():
            table.to_csv(folder / f"{name}.csv", index=table.index.name is not None)
        (folder / "result.json").write_text(json.dumps(self.summary, indent=1, allow_nan=False))
