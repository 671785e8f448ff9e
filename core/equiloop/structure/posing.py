"""From a study and a user's options to the problem of the chosen model."""

from itertools import compress
from pkgutil import resolve_name

import numpy as np

from equiloop.basics.errors import InputError, located
from equiloop.basics.names import counted, listed
from equiloop.basics.options import Graph, GraphOptions, Hyperparameters, ModelName, ModelOptions
from equiloop.data.edges import adjacency
from equiloop.data.prepare import Prepared, prepare
from equiloop.data.study import Study
from equiloop.data.transforms import chosen
from equiloop.models.constraints import Constraints
from equiloop.numerics.graphs import paths
from equiloop.structure.problem import Problem

MODELS: dict[ModelName, str] = {"full": "full:FullProblem", "paper": "paper:PaperProblem"}
"""In this package. Each is imported only for a job that uses it, since that takes a while."""
MOST_BYTES = 8 * 2**30
"""Of one sample's moments: a thousand variables in a thousand conditions."""
MOST_DENSE = 150
"""Variables. Beyond, a joint fit of all terms takes hours."""
LEAST_CELLS = 100
"""Of a screen, beyond one a well."""


def problem_for(study: Study, options: Hyperparameters) -> type[Problem]:
    name = "screen:ScreenProblem" if is_screen(study, options) else MODELS[options.model]
    return resolve_name(f"equiloop.structure.{name}")


def is_screen(study: Study, options: Hyperparameters) -> bool:
    """The full model is fitted as a screen if there are cells, of counts or of many variables."""
    if options.model == "full" and study.conditions:
        d, spare = len(study.variables), len(study.wells) - study.wells.max(initial=0) - 1
        counts = study.reagents and chosen(study, options).transform == "counts"
        if spare >= max(d, LEAST_CELLS) and (counts or d > MOST_DENSE):
            return True
    return False


def prepared_for(study: Study, options: Hyperparameters) -> Prepared:
    """A screen inverts no covariance, and its rarest genes may well be counted in the same cell."""
    return prepare(study, options, independent=not is_screen(study, options))


def pose(study: Study, options: GraphOptions) -> Problem:
    size, kind = 8 * len(study.conditions) * len(study.variables) ** 2, problem_for(study, options)
    if size > MOST_BYTES and not is_screen(study, options):
        raise InputError(
            f"A search of {len(study.variables):,} variables in {len(study.conditions):,} "
            f"conditions would hold {size / 2**30:.0f} GiB of moments, and the limit is "
            f"{MOST_BYTES // 2**30}. Choose fewer with --variables, or in the design."
        )
    prepared = prepared_for(study, options)
    return kind.of(prepared, options, _constraints(study, options), options.seed)


def pose_for_judging(prepared: Prepared, options: ModelOptions) -> Problem:
    anything = Constraints.none(len(prepared.study.variables))
    return problem_for(prepared.study, options).of(prepared, options, anything, 0)


def score_graph(study: Study, graph: Graph, options: ModelOptions) -> float:
    """The graph's negative log evidence."""
    options = chosen(study, options)
    found = pose_for_judging(prepared_for(study, options), options).judge(adjacency(study, graph))
    if found.failure:
        raise InputError(f"This graph has no score: {found.failure}. Try it with fewer edges.")
    return found.score


def _constraints(study: Study, options: GraphOptions) -> Constraints:
    with located("--require"):
        required = adjacency(study, options.require)
    with located("--forbid"):
        forbidden = adjacency(study, options.forbid)
    names, limit = study.variables, options.max_edges
    if both := [f"{names[i]} → {names[j]}" for i, j in np.argwhere(required & forbidden)]:
        raise InputError(f"Both required and forbidden: {listed(both)}. Choose one.")
    if limit is not None and required.sum() > limit:
        raise InputError(
            f"{counted(required.sum(), 'edge')} required, but at most {limit} allowed. "
            "Raise --max-edges, or require fewer."
        )
    if options.acyclic and options.require and (looped := np.diag(paths(required))).any():
        raise InputError(
            f"The required edges form a loop through {listed(compress(names, looped))}. "
            "Drop --acyclic, or one of them."
        )
    limit = required.size if limit is None else limit
    return Constraints(options.acyclic, limit, required, forbidden)
