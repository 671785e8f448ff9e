"""Groups of cells, such as types or lines: choosing some, and finding those that differ."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.special import ndtri

from equiloop.basics.errors import InputError
from equiloop.basics.names import find, fold, natural, quoted
from equiloop.data.study import Study, coded

CONDITION = "condition"
MOST_CELLS = 50_000
"""At most so many are compared, which shows a shift of `SHIFT` in one of fifty groups."""
MOST_VALUES = 2**22
"""Of those cells' variables, which are ranked in under a second."""
SHIFT = 0.2
"""In standard deviations. Pooling groups that differ by less leaves a correlation under 0.01."""
LEVEL = 0.001
"""The chance that groups which were made at random seem to differ."""


def column(study: Study, name: str) -> np.ndarray:
    """The text that a group, a label or `condition` has for each cell, through all conditions."""
    first = study.conditions[:1]
    names = [key for c in first for key in (*c.groups, *c.labels)] + [CONDITION] * len(first)
    if fold(name) in {*map(fold, study.variables)} - {*map(fold, names)}:
        raise InputError(
            f"{quoted(name)} was read as a variable. If its numbers name groups of cells, read "
            "the data with it as --batch-column."
        )
    key = names[find(name, names, "a column that groups the cells")]
    own = (
        {**c.groups, **c.labels}.get(key, np.array([c.name], object).repeat(len(c.cells)))
        for c in study.conditions
    )
    return np.concatenate(list(own))


def only(study: Study, kept: np.ndarray) -> Study:
    """The cells that are `kept`, through all conditions. A condition that has none is dropped."""
    parts = np.split(kept, np.cumsum([len(c.cells) for c in study.conditions])[:-1])
    pairs = zip(study.conditions, parts, strict=True)
    return replace(study, conditions=tuple(c.take(rows) for c, rows in pairs if rows.any()))


def split(study: Study, name: str) -> dict[str, Study]:
    """A study for each text of a column, in their order. Cells with no text are in none."""
    codes, texts = coded(column(study, name))
    return {t: only(study, codes == texts.index(t)) for t in sorted(texts, key=natural) if t}


def where(study: Study, wanted: Iterable[str]) -> Study:
    """The cells that have, in every column of some `COLUMN=VALUE`, one of its values."""
    kept: dict[str, np.ndarray] = {}
    for name, _, value in (text.partition("=") for text in wanted):
        codes, texts = coded(column(study, name.strip()))
        whole = [k for k, text in enumerate(texts) if _tight(text) == _tight(value)]
        what = f"a value of {quoted(name.strip())}"
        chosen = whole or [find(part.strip(), texts, what) for part in value.split(",")]
        kept[fold(name)] = kept.get(fold(name), False) | np.isin(codes, chosen)
    if not (both := np.all(list(kept.values()), axis=0)).any():
        raise InputError("No cell has all that --where asks for. Leave out one of its columns.")
    return only(study, both)


def _tight(text: str) -> str:
    """Lists of names lose the spaces after their commas."""
    return fold(text).replace(", ", ",")


def sample(cells: int, variables: int) -> np.ndarray:
    """The rows that are enough to tell whether groups differ."""
    most = min(MOST_CELLS, MOST_VALUES // max(variables, 1))
    return np.sort(np.random.default_rng(0).permutation(cells)[:most])


def shifted(cells: np.ndarray, wells: np.ndarray, groups: Sequence[np.ndarray]) -> np.ndarray:
    """Groupings by variables: where some group is shifted from the other cells of its wells.

    Ranks decide, which neither outliers nor a transform sway.
    """
    ranks = pd.DataFrame(cells).rank()
    ranks -= ranks.groupby(wells).transform("mean")
    ranks /= np.sqrt((ranks**2).sum() / max(len(cells) - len(np.unique(wells)), 1))
    found = []
    for codes in groups:
        told = pd.Series(1 - share_of_well(codes, wells)).groupby(codes).sum()
        shifts = ranks.groupby(codes).sum().abs().div(told.where(told > 0), axis=0)
        z = shifts.mul(np.sqrt(told), axis=0)
        found.append(((z > -ndtri(LEVEL / 2 / z.size)) & (shifts > SHIFT)).any())
    return np.array(found, bool)


def share_of_well(codes: np.ndarray, wells: np.ndarray) -> np.ndarray:
    """For each cell, the share of its well that is in its group."""
    both = pd.factorize(wells * (codes.max() + 1) + codes)[0]
    return np.bincount(both)[both] / np.bincount(wells)[wells]


def sorted_out(study: Study) -> tuple[list[str], list[str]]:
    """The groupings that differ within wells, and those that sort whole wells into batches.

    Any other makes no difference, or describes the treatments, whose shifts must stay.
    """
    codes = {name: coded(column(study, name))[0] for name in study.conditions[0].groups}
    wells, cells = study.wells, np.vstack([c.cells for c in study.conditions])
    mixed = [name for name in codes if (share_of_well(codes[name], wells) < 1).any()]
    rows = sample(*cells.shape)
    differ = shifted(cells[rows], wells[rows], [codes[name][rows] for name in mixed])
    treatments = study.treatments.repeat([len(c.cells) for c in study.conditions])
    return (
        [name for name, own in zip(mixed, differ, strict=True) if own.any()],
        [name for name in codes if name not in mixed and _comparable(codes[name], treatments)],
    )


def _comparable(codes: np.ndarray, treatments: np.ndarray) -> bool:
    """Whether there are several groups, all linked by treatments that they share."""
    given = sparse.csr_array((np.ones(len(codes)), (codes, treatments)))
    return bool(codes.any()) and connected_components(given @ given.T)[0] == 1
