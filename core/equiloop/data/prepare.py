"""From measured values to the values that are modelled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from equiloop.basics.errors import InputError
from equiloop.basics.names import counted, listed, quoted
from equiloop.basics.options import DataOptions
from equiloop.data.counts import Counting, are_counts, normalized
from equiloop.data.study import Study
from equiloop.data.transforms import chosen, transformed
from equiloop.numerics.dependence import dependent_columns

SMALL_CONDITION = 10
"""With fewer cells, a condition cannot carry slopes and a noise scale of its own."""

_BLOCK = 4096


@dataclass(frozen=True, eq=False)
class Prepared:
    """`study` holds (transformed value − centre) / scale, as C-ordered float64."""

    study: Study
    centre: np.ndarray
    scale: np.ndarray
    counting: Counting | None = None


def prepare(study: Study, options: DataOptions, *, independent: bool = True) -> Prepared:
    """Transform and standardize, or refuse data that no model can be fitted to."""
    _require_cells(study, options)
    options = chosen(study, options)
    if problem := domain_problem(study, options):
        raise InputError(problem)
    _require_variation(study)
    if independent:
        _require_independence(study, [c.cells for c in study.conditions], "")
    prepared = rescaled(study, options)
    if independent and options.transform != "none":
        modelled = [c.cells for c in prepared.study.conditions]
        _require_independence(study, modelled, f"After {options.transform}, ")
    return prepared


def rescaled(study: Study, options: DataOptions) -> Prepared:
    """`prepare` without its refusals. A variable with no spread keeps its scale."""
    counting = None
    if options.transform == "counts":
        cells, counting = normalized(study)
    else:
        cells = [transformed(np.array(c.cells, order="C"), options) for c in study.conditions]
    centre, scale = np.zeros(len(study.variables)), np.ones(len(study.variables))
    if options.standardize:
        centre, scale = _centre_and_scale([x for x in cells if len(x)])
        scale[(scale == 0) | (study.ranges[0] >= study.ranges[1].max(axis=0)).all(axis=0)] = 1
        for x in cells:
            x -= centre
            x /= scale
    conditions = tuple(replace(c, cells=x) for c, x in zip(study.conditions, cells, strict=True))
    return Prepared(replace(study, conditions=conditions), centre, scale, counting)


def standardized(study: Study) -> Prepared:
    return rescaled(study, DataOptions(transform="none"))


def _has_replicates(groups: Sequence[np.ndarray]) -> bool:
    """Whether conditions have two rows on average, and so a spread within them."""
    return sum(map(len, groups)) >= 2 * sum(len(x) > 0 for x in groups)


def mean_row(cells: np.ndarray) -> np.ndarray:
    """On few variables, a product is several times as fast as `mean`."""
    return np.ones(len(cells)) @ cells / len(cells)


def _centre_and_scale(groups: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The mean, and the pooled standard deviation within conditions or else the overall one."""
    if not _has_replicates(groups):
        groups = [np.vstack(groups)]
    sizes = [len(x) for x in groups]
    means = [mean_row(x) for x in groups]
    squares = np.zeros(groups[0].shape[1])
    for x, mean in zip(groups, means, strict=True):
        for start in range(0, len(x), _BLOCK):
            deviations = x[start : start + _BLOCK] - mean
            squares += np.einsum("ij,ij->j", deviations, deviations)
    freedom = max(sum(sizes) - len(sizes), 1)
    return np.average(means, axis=0, weights=sizes), np.sqrt(squares / freedom)


def cells_needed(variables: int) -> int:
    """Each half must fit one slope, which takes 4 cells; and one cell for each possible cause."""
    return max(8, variables - 1)


def _require_cells(study: Study, options: DataOptions) -> None:
    """The full model can learn from shifts alone, for any number of variables."""
    by_shifts = getattr(options, "model", None) == "full" and len(study.conditions) > 2
    total = sum(len(c.cells) for c in study.conditions)
    if not total or not study.variables:
        raise InputError("There are no data. Give files with one row a cell.")
    if total < (needed := cells_needed(0 if by_shifts else len(study.variables))):
        raise InputError(
            f"Too few cells: {total}, where at least {needed} are needed for "
            f"{counted(len(study.variables), 'variable')}. Add cells"
            + (", or choose fewer variables with --variables." if total >= cells_needed(0) else ".")
        )


def domain_problem(study: Study, options: DataOptions) -> str | None:
    """Why the transform, or arithmetic after it, cannot be applied to these values."""
    least, greatest = study.ranges[0].min(axis=0), study.ranges[1].max(axis=0)
    if options.transform == "counts" and not are_counts(study):
        return (
            "The transform counts needs whole numbers of 0 or more, and these values are not. "
            "Give the raw counts, or another --transform."
        )
    bound = {"log": 0, "log1p": -1}.get(options.transform, -np.inf)
    if len(outside := np.flatnonzero(least <= bound)):
        counts = {
            study.variables[j]: sum(int((c.cells[:, j] <= bound).sum()) for c in study.conditions)
            for j in outside
        }
        worst = sorted(counts, key=lambda name: -counts[name])
        detail = [f"{counts[name]:,} in {quoted(name)}" for name in worst[:8]]
        return (
            f"{options.transform} needs values above {bound}, but the data have "
            f"{counted(sum(counts.values()), 'value')} of {bound} or less: {', '.join(detail)}"
            f"{', and more' if worst[8:] else ''}. Use --transform arcsinh, which takes any "
            "value, or log1p, for counts with zeros."
        )
    with np.errstate(all="ignore"):
        spread = transformed(greatest, options) - transformed(least, options)
    extreme = (greatest > least) & ~((spread > 1e-100) & (spread < 1e100))
    if extreme.any():
        return (
            f"The values of {_named(study, extreme)} differ by too much or too little to compute "
            "with. Look for a stand-in for missing values, or change their unit."
        )
    return None


def _named(study: Study, mask: np.ndarray | np.bool) -> str:
    return listed(study.variables[j] for j in np.flatnonzero(mask))


def _require_variation(study: Study) -> None:
    least, greatest = study.ranges
    if (constant := least.min(axis=0) == greatest.max(axis=0)).any():
        raise InputError(
            f"Constant in all cells: {_named(study, constant)}. A column that never varies says "
            "nothing about causes. Leave it out with --exclude."
        )
    fixed = (least >= greatest).all(axis=0)
    if fixed.any() and _has_replicates([c.cells for c in study.conditions]):
        raise InputError(
            f"Constant within every condition: {_named(study, fixed)}. Such a column describes "
            "the conditions, not the cells. Leave it out with --exclude."
        )


def _require_independence(study: Study, groups: list[np.ndarray], when: str) -> None:
    spare = sum(len(x[1:]) for x in groups) - len(study.variables)
    if not _has_replicates(groups) or spare < SMALL_CONDITION:
        groups = [np.vstack(groups)]
    if columns := dependent_columns(groups):
        *others, last = (study.variables[j] for j in columns)
        relation = "a multiple" if len(others) == 1 else "a weighted sum"
        raise InputError(
            f"{when}{quoted(last)} is {relation} of {listed(others)}, up to a constant. A column "
            "computed from others has no noise of its own. Leave one of them out with --exclude."
        )
