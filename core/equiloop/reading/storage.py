"""A study as one file: NumPy's .npz, with a JSON description and no pickle."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from equiloop.errors import InputError
from equiloop.study import Condition, Intervention, Study

FORMAT = 1


def save_study(study: Study, path: str | Path) -> None:
    """Write `study` to exactly `path`. A reader finds the whole file or none."""
    description = {
        "format": FORMAT,
        "variables": study.variables,
        "conditions": [
            {"name": c.name, "interventions": [(i.target, i.type) for i in c.interventions]}
            for c in study.conditions
        ],
        "notes": study.notes,
    }
    arrays: dict[str, Any] = {f"cells_{i}": c.cells for i, c in enumerate(study.conditions)}
    arrays["description"] = np.frombuffer(json.dumps(description).encode(), np.uint8)
    partial = Path(f"{path}.partial")
    try:
        with partial.open("wb") as file:
            np.savez(file, **arrays)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def load_study(path: str | Path) -> Study:
    with np.load(path, allow_pickle=False) as arrays:
        description = json.loads(arrays["description"].tobytes())
        if description["format"] > FORMAT:
            raise InputError("This study was saved by a newer Equiloop. Upgrade to open it.")
        conditions = tuple(
            Condition(
                entry["name"],
                arrays[f"cells_{i}"],
                tuple(Intervention(*pair) for pair in entry["interventions"]),
            )
            for i, entry in enumerate(description["conditions"])
        )
    return Study(description["variables"], conditions, description["notes"])
