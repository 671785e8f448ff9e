"""The groups of a study under one network, and what is believed of their slopes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from equiloop.basics.errors import InputError
from equiloop.basics.names import listed, quoted
from equiloop.data import groups
from equiloop.data.counts import normalized
from equiloop.data.gaps import gaps
from equiloop.data.pieces import Piece
from equiloop.data.study import Study
from equiloop.models.differences import Slopes, compare
from equiloop.models.full.apart import Part, equal_fits, fitted_apart, slopes_of
from equiloop.models.full.fit import Fit
from equiloop.models.full.terms import PANEL
from equiloop.structure.full import FullProblem
from equiloop.structure.problem import Found, NoGraph, Problem, Unit

FITS = 8
"""About so many groups are fitted in a unit: two under four systems, or many under two."""


class Belief(NamedTuple):
    """Means over draws. Each is causes by effects, and the slopes by groups too."""

    present: np.ndarray
    differs: np.ndarray
    slopes: np.ndarray  # 0 where the edge is absent
    squares: np.ndarray
    usual: np.ndarray  # one number: how far the groups' slopes of an edge that is shared lie apart

    @classmethod
    def mean(cls, beliefs: Sequence[Sequence[np.ndarray]], weights: Sequence[float]) -> "Belief":
        return cls._make(np.average(part, 0, weights) for part in zip(*beliefs, strict=True))

    def sizes(self) -> tuple[np.ndarray, np.ndarray]:
        """The slopes' means and standard deviations, if the edge is there."""
        mean, square = (
            x / np.maximum(self.present, 1e-12)[..., None] for x in (self.slopes, self.squares)
        )
        return mean, np.sqrt(np.maximum(square - mean**2, 0))


@dataclass(frozen=True, eq=False)
class Groups:
    problem: FullProblem
    cells: dict[str, int]
    parts: list[Part]

    @classmethod
    def of(cls, problem: Problem, raw: Study, by: str) -> "Groups":
        """`raw` has the problem's cells as they were measured."""
        assert isinstance(problem, FullProblem)
        whole = problem.standard.study
        studies = groups.split(whole, by)
        for name, study in studies.items():
            if (never := gaps(study).sum(0) == sum(len(c.cells) for c in study.conditions)).any():
                raise InputError(
                    f"{quoted(name)} has no value of {listed(compress(study.variables, never))}. "
                    "Leave out the variable with --exclude, or the group with --where."
                )
        cells = {name: sum(len(c.cells) for c in s.conditions) for name, s in studies.items()}
        if counting := problem.prepared.counting:
            unit = counting.gain / problem.prepared.scale / problem.standard.scale
            parts = [_counted(study, whole, unit) for study in groups.split(raw, by).values()]
        else:
            parts = [Part.of(study, whole) for study in studies.values()]
        return cls(problem, cells, parts)

    def compared(self, found: Found, unit: Unit) -> Piece:
        """Under the search's optimum, with its edges turned in ways that are as good."""
        rng, draws = self.problem.random(3, unit.number), max(len(unit.subsamples), 1)
        whole = Fit.unpack(self.problem.setting, found.more)
        fits = fitted_apart(whole, self.parts, unit.subsample_restarts, rng)
        if any(fit.value == np.inf for fit in fits):
            raise NoGraph("A group cannot be fitted. Leave out columns that follow from others.")
        count = min(max(FITS // len(self.parts), 2), draws)
        systems = Counter(tuple(equal_fits(whole, self.parts, fits, rng)) for _ in range(count))
        beliefs = [self._belief(own, draws * n // count, rng) for own, n in systems.items()]
        belief = Belief.mean(beliefs, list(systems.values()))
        return {name: np.asarray(part) for name, part in belief._asdict().items()}

    def believed(self, pieces: Sequence[Piece]) -> Belief:
        """The mean of some units' pieces."""
        return Belief.mean(
            [[p[name] for name in Belief._fields] for p in pieces], [1] * len(pieces)
        )

    @cached_property
    def _spread(self) -> np.ndarray:
        """Within wells and groups. That within conditions has the groups' distance in it too."""
        return np.sqrt(np.diag(self.problem.measured.moments.pooled))

    def _belief(self, fits: Sequence[Fit], draws: int, rng: np.random.Generator) -> Belief:
        graph = np.any([fit.graph for fit in fits], axis=0)
        (cause, effect), d = np.nonzero(graph), len(graph)
        unit, scale = self._spread[effect] / self._spread[cause], self.problem.standard.scale
        estimates, errors = map(np.array, zip(*(slopes_of(f, graph) for f in fits), strict=True))
        slopes = Slopes(estimates / unit, errors / np.outer(unit, unit))
        chance = np.maximum(
            self.problem.constraints.required[graph], (len(cause) + 1) / (d * max(d, PANEL) + 2)
        )
        present, differs, mean, square, usual = compare(slopes, effect, chance, draws, rng)
        unit = (unit * scale[effect] / scale[cause])[:, None]
        parts = present, differs, mean * unit, square * unit**2
        matrices = [np.zeros((d, d, *part.shape[1:])) for part in parts]
        for matrix, part in zip(matrices, parts, strict=True):
            matrix[graph] = part
        return Belief._make([*matrices, usual])


def _counted(raw: Study, whole: Study, unit: np.ndarray) -> Part:
    """On the scale of the rates' logarithms, times `unit`, and with the noise of counting known.
    Else every edge of a gene would seem weaker in a group that has less of it."""
    values, counting = normalized(raw)
    pairs = zip(raw.conditions, values, strict=True)
    conditions = tuple(replace(c, cells=x * unit / counting.gain) for c, x in pairs)
    return Part.of(replace(raw, conditions=conditions), whole, counting.spread * unit**2)
