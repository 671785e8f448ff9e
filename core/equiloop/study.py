"""What a lab measured: cells, grouped by the condition that they were in."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from equiloop.errors import InputError
from equiloop.options import InterventionType


@dataclass(frozen=True, order=True)
class Intervention:
    target: str
    type: InterventionType


@dataclass(frozen=True, eq=False)
class Condition:
    """`cells` has one row a cell and one column a variable. A control has no interventions."""

    name: str
    cells: np.ndarray
    interventions: tuple[Intervention, ...] = ()


@dataclass(frozen=True, eq=False)
class Study:
    """Variables and conditions are sorted by name, so that no result depends on a file's order.

    `notes` tell the user what reading the files left out or changed.
    """

    variables: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()
    notes: tuple[str, ...] = ()

    def index(self, name: str) -> int:
        """The column of the variable that a user named."""
        if name not in self.variables:
            raise InputError(f"{name!r} is not a variable.")
        return self.variables.index(name)

    def targets(self, *types: InterventionType) -> np.ndarray:
        """Conditions by variables: where an intervention of one of these types acts."""
        hit = np.zeros((len(self.conditions), len(self.variables)), dtype=bool)
        for row, condition in zip(hit, self.conditions, strict=True):
            row[[self.index(i.target) for i in condition.interventions if i.type in types]] = True
        return hit

    @cached_property
    def fingerprint(self) -> str:
        """SHA-256 of the names, the design and the cells."""
        design = [
            (c.name, len(c.cells), [(i.target, i.type) for i in c.interventions])
            for c in self.conditions
        ]
        digest = hashlib.sha256(json.dumps([self.variables, design]).encode())
        for condition in self.conditions:
            digest.update(np.ascontiguousarray(condition.cells, dtype=float).data)
        return digest.hexdigest()
