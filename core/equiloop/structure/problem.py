"""A study under one model: all that the kinds of job which search ask of it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd

from equiloop.basics.names import counted
from equiloop.basics.options import ModelOptions
from equiloop.data.pieces import Piece
from equiloop.data.prepare import Prepared
from equiloop.data.study import Study
from equiloop.models.constraints import Constraints
from equiloop.models.judgement import Judgement
from equiloop.structure.ensemble import Ensemble
from equiloop.structure.forecast import Rest, Systems

FINALISTS = 4
"""The searches' leaders that are judged, at most."""


class NoGraph(RuntimeError):
    """No graph that the search found could be scored."""


class Unit(NamedTuple):
    """Some restarts on all the data, and some subsamples. Either may be none."""

    number: int
    restarts: int
    subsamples: range
    subsample_restarts: int


@dataclass(frozen=True, eq=False)
class Found:
    """What a unit found. An ensemble is empty if no graph could be fitted, or none was sought."""

    whole: Ensemble
    subsampled: Ensemble
    edges: np.ndarray  # one matrix of probabilities for each subsample that counts
    more: Piece  # the model's own

    def pack(self) -> Piece:
        parts = {
            "whole": self.whole.pack(),
            "subsampled": self.subsampled.pack(),
            "more": self.more,
        }
        flat = {f"{part} {name}": x for part, piece in parts.items() for name, x in piece.items()}
        return flat | {"edges": self.edges.astype(np.float32)}

    @classmethod
    def unpack(cls, piece: Piece) -> "Found":
        whole, subsampled, more = (
            {name.removeprefix(part): piece[name] for name in piece if name.startswith(part)}
            for part in ("whole ", "subsampled ", "more ")
        )
        return cls(Ensemble.unpack(whole), Ensemble.unpack(subsampled), piece["edges"], more)

    @property
    def failures(self) -> int:
        return int(self.whole.failures + self.subsampled.failures)


class Account(NamedTuple):
    """What a model adds to the result of a search."""

    summary: dict[str, Any]
    tables: dict[str, pd.DataFrame]
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Problem(ABC):
    """Slopes and scores are in the units of `prepared`. It can be pickled."""

    prepared: Prepared
    options: ModelOptions
    constraints: Constraints
    seed: int
    systems_each: ClassVar[int]
    """How many `systems` draws for each subsample."""

    @property
    def study(self) -> Study:
        return self.prepared.study

    def random(self, *unit: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *unit])

    @classmethod
    @abstractmethod
    def of(
        cls, prepared: Prepared, options: ModelOptions, constraints: Constraints, seed: int
    ) -> Self:
        """Raises `InputError` if the model cannot take the study."""

    @classmethod
    def memory(cls, study: Study, subsamples: int) -> int:
        """The bytes that one process needs."""
        return sample_memory(study, subsamples)

    @abstractmethod
    def units(self, restarts: int, subsamples: int, subsample_restarts: int) -> list[Unit]:
        """That much work, in parts that need nothing from each other."""

    @abstractmethod
    def search(self, unit: Unit, limit: int | None = None) -> Found:
        """`limit` takes the place of the constraints' own."""

    @abstractmethod
    def judge(self, graph: np.ndarray) -> Judgement: ...

    @abstractmethod
    def systems(self, unit: Unit, rest: Rest, doses: np.ndarray) -> Iterator[Systems]:
        """For each of the unit's subsamples, having learnt from the conditions that `rest` has
        seen. `doses` are treatments by reagents; a model that learns no reagents ignores them."""

    @abstractmethod
    def rest(self, held_out: tuple[int, ...] = ()) -> Rest: ...

    @abstractmethod
    def account(self, searches: Sequence[Found], best: Judgement, edges: pd.DataFrame) -> Account:
        """Its tables hold `shifts`, and may hold `edges` with more columns."""

    def pooled(self, searches: Sequence[Found]) -> Ensemble:
        """What the searches of all the data believe together."""
        return Ensemble.union([found.whole for found in searches])

    def reach(self, searches: Sequence[Found], ensemble: Ensemble) -> np.ndarray:
        """The probability that row affects column. `ensemble` is of all the searches."""
        return ensemble.path_probabilities()

    @property
    def silent(self) -> np.ndarray:
        """The variables of whose effects the study can tell nothing."""
        return np.zeros(len(self.study.variables), bool)

    def contenders(self, searches: Sequence[Found]) -> list[Found]:
        """Those that count."""
        return [found for found in searches if len(found.whole.weights) or len(found.edges)]

    def best_graph(self, searches: Sequence[Found]) -> Judgement:
        """The searches' leaders, judged afresh, and of those the best."""
        leaders = [pair for found in searches for pair in found.whole.leaders(FINALISTS)]
        judged: dict[bytes, Judgement] = {}
        for searched, graph in sorted(leaders, key=lambda pair: pair[0]):
            if graph.tobytes() not in judged:
                judged[graph.tobytes()] = self.judge(graph)
            scores = [one.charged for one in judged.values() if math.isfinite(one.score)]
            # A leader whose score is confirmed cannot be beaten by those behind it.
            if len(scores) == FINALISTS or min(scores, default=math.inf) < searched + 0.05:
                break
        if not (scored := [one for one in judged.values() if math.isfinite(one.score)]):
            raise NoGraph("No graph's fit converged. Set an edge limit, or forbid loops.")
        return min(scored, key=lambda one: one.charged)


def sample_memory(study: Study, subsamples: int) -> int:
    """The cells and each condition's covariances, once whole and once for a subsample, and an edge
    matrix for each subsample."""
    width, cells = len(study.variables), sum(len(c.cells) for c in study.conditions)
    return 16 * width * (cells + len(study.conditions) * width) + 4 * width**2 * subsamples


def convergence_notes(failures: int) -> list[str]:
    sentence = f"{counted(failures, 'fit')} did not converge; the search went on without them."
    return [sentence] if failures else []
