"""The one seam between the science and whatever runs it.

An analysis is an options model and three pure functions. A runner sees only a `Job`: it runs each
unit, anywhere and in any order, and hands back the pieces.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any, Protocol, cast

from equiloop import __version__
from equiloop.analyses.check import findings
from equiloop.basics.errors import InputError
from equiloop.basics.options import Hyperparameters, Options
from equiloop.data.pieces import Piece
from equiloop.data.study import Study
from equiloop.result import Result
from equiloop.running.settling import settled

MOST_UNITS = 1_000_000
"""A runner keeps a record of every unit."""


class Analysis(Protocol):
    """It may also have `memory(study, options)`, where `usual_memory` is far from the truth."""

    def split(self, study: Study, options: Any) -> tuple[Any, Sequence[Any]]:
        """What all units share, and the units. Quick, and the only place for an `InputError`.

        Units that may number millions must be a `range`, so that they can be refused unmade.
        """

    def run(self, shared: Any, unit: Any) -> Piece:
        """Do one unit. Its randomness follows from the options and the unit alone."""

    def combine(self, shared: Any, pieces: Sequence[Piece]) -> Result:
        """The result, from every unit's piece in the order of the units."""


def analysis(kind: str) -> Analysis:
    return cast(Analysis, import_module(f"equiloop.analyses.{kind}.job"))


def usual_memory(study: Study, options: Options) -> int:
    """The bytes that one process needs for a job, beside its libraries."""
    from equiloop.structure.posing import problem_for  # brings numba, which a check never needs
    from equiloop.structure.problem import sample_memory

    subsamples = getattr(options, "subsamples", 0)
    if isinstance(options, Hyperparameters):
        return problem_for(study, options).memory(study, subsamples)
    return sample_memory(study, subsamples)


def in_gib(size: int) -> str:
    return f"{size / 2**30:,.2f} GiB"


@dataclass(frozen=True, eq=False)
class Job:
    """An analysis of one study, split into units. It can be pickled."""

    kind: str
    shared: Any
    units: Sequence[Any]
    provenance: dict[str, Any]
    notes: tuple[str, ...]
    memory: int
    """An estimate of the bytes that running a unit, or combining the pieces, takes."""

    @classmethod
    def plan(
        cls,
        kind: str,
        study: Study,
        options: Options,
        *,
        most_units: int = MOST_UNITS,
        most_memory: int | None = None,
    ) -> "Job":
        """Raises `InputError` if the job cannot be done, or is past a limit."""
        fingerprint, (study, options) = study.fingerprint, settled(study, options)
        memory = getattr(analysis(kind), "memory", usual_memory)(study, options)
        if most_memory is not None and memory > most_memory:
            raise InputError(
                f"The job needs about {in_gib(memory)} of memory, and an actor can have "
                f"{in_gib(most_memory)} at most. Choose fewer variables, conditions or subsamples, "
                "or add a machine with more memory."
            )
        shared, units = analysis(kind).split(study, options)
        if len(units) > most_units:
            raise InputError(
                f"The job has {len(units):,} units, and the limit is {most_units:,}. "
                "Ask for fewer subsamples or restarts."
            )
        settings = options.model_dump(mode="json")
        provenance = {
            "kind": kind,
            "version": __version__,
            "options": settings,
            "seed": settings.get("seed"),
            "data_hash": fingerprint,
            "variables": list(study.variables),
            "data_check": findings(study) if study.conditions else [],
        }
        return cls(kind, shared, units, provenance, study.notes, memory)

    def run(self, index: int) -> Piece:
        return analysis(self.kind).run(self.shared, self.units[index])

    def combine(self, pieces: Sequence[Piece]) -> Result:
        result = analysis(self.kind).combine(self.shared, pieces)
        notes = [*self.notes, *result.summary.get("notes", [])]
        return replace(result, summary=self.provenance | result.summary | {"notes": notes})
