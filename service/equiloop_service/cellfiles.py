"""The files in a dataset's folder, which never change once they are written.

    study.npz    the study; in a copy, all of it but the cells
    cells.npz    in a copy, the first upload's study.npz
    sample.npz   some cells of each condition of that upload, for plots

A copy has hard links to the last two. So it takes next to no room, and outlives the original.
"""

import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from equiloop import reading
from equiloop.basics.errors import InputError
from equiloop.data.study import Study
from equiloop_service.errors import Lost

STUDY, CELLS, SAMPLE = "study.npz", "cells.npz", "sample.npz"
SAMPLE_CELLS = 10_000


def write(study: Study, folder: Path) -> None:
    folder.mkdir()
    reading.save_study(study, folder / STUDY)
    reading.save_study(_sample(study), folder / SAMPLE)


def write_copy(study: Study, source: Path, folder: Path) -> None:
    """`study` has some or all of the conditions of the dataset in `source`, with the same cells."""
    folder.mkdir()
    reading.save_study(study, folder / STUDY, with_cells=False)
    cells = CELLS if (source / CELLS).exists() else STUDY
    with _stored():
        for name, original in ((CELLS, cells), (SAMPLE, SAMPLE)):
            try:
                (folder / name).hardlink_to(source / original)
            except OSError:  # some network shares have no links
                shutil.copyfile(source / original, folder / name)


def study(folder: Path) -> Study:
    with _stored():
        cells = reading.load_study(folder / CELLS) if (folder / CELLS).exists() else None
        return reading.load_study(folder / STUDY, cells)


def sample(folder: Path, conditions: Collection[str]) -> Study:
    with _stored():
        whole = reading.load_study(folder / SAMPLE)
    return replace(whole, conditions=tuple(c for c in whole.conditions if c.name in conditions))


@contextmanager
def _stored() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (FileNotFoundError, BadZipFile, EOFError, ValueError, KeyError) as error:
        raise Lost from error


def _sample(study: Study) -> Study:
    """Some cells of each condition in random order, so that any first few are a sample too."""
    rng = np.random.default_rng(0)
    counts = even_shares([len(c.cells) for c in study.conditions], SAMPLE_CELLS)
    conditions = (
        c.take(rng.choice(len(c.cells), count, replace=False))
        for c, count in zip(study.conditions, counts, strict=True)
    )
    return replace(study, conditions=tuple(conditions))


def even_shares(sizes: list[int], total: int) -> list[int]:
    """`total` divided evenly, except that what the small cannot use goes to the others."""
    shares = [0] * len(sizes)
    for taken, index in enumerate(np.argsort(sizes, kind="stable")):
        shares[index] = min(sizes[index], total // (len(sizes) - taken))
        total -= shares[index]
    return shares
