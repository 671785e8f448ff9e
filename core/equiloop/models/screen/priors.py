"""What is expected of a screen's terms, given those that it has."""

import numpy as np

from equiloop.models.constraints import Constraints
from equiloop.models.screen.layout import Layout

OFF_TARGETS = 0.05
"""Of a reagent with a stated target. Only the covariance tells them from its target's edges."""
MOST_ODDS = 0.2
"""However many targets a source has, a gene of which nothing is known is not likely to be one."""
USUAL_SLOPE, IMAGINED_SLOPES = 0.5, 5


def log_odds(
    there: np.ndarray, layout: Layout, constraints: Constraints, by_cells: bool
) -> np.ndarray:
    """Genes by sources: of each term, given the others that are clearly there.

    A source that has many targets is likely to have another. Unless the covariance counts, only a
    gene that has an experiment of its own can be a cause: any other may merely follow one.
    """
    d, degree = layout.genes, there.sum(0)
    reagents = d + np.arange(layout.reagents)
    odds, alone = np.empty(there.shape), slice(d + layout.reagents, None)
    genes = np.flatnonzero(layout.tested) if layout.tested.any() else np.arange(d)
    for sources, known in ((np.arange(d), genes), (reagents[~layout.stated],) * 2):
        usual = (degree[known].sum() + 1) / (len(known) + 1)
        others = degree[sources] - there[:, sources]
        odds[:, sources] = (1 + others) / (d / usual + d - others)
    odds[:, :d][:, ~layout.tested] = 1 / (d / ((degree[genes].sum() + 1) / (len(genes) + 1)) + d)
    odds[:, reagents[layout.stated]] = OFF_TARGETS / d
    odds[:, alone] = (degree[alone].sum() + OFF_TARGETS) / (len(layout.alone) + 1) / d
    result = np.log(np.minimum(odds, MOST_ODDS))
    result[layout.target, d + layout.reagent] = -np.inf
    result[:, reagents[layout.stated & (not by_cells)]] = -np.inf
    barred = constraints.forbidden.T | np.eye(d, dtype=bool) | ~(layout.tested | by_cells)
    result[:, :d][barred] = -np.inf
    result[:, :d][constraints.required.T] = np.inf
    return result


def precisions(slopes: np.ndarray) -> np.ndarray:
    """Of each source's slopes: one is learnt for the genes, and one for the pushes."""
    parts = np.split(slopes, [len(slopes)], axis=1)
    imagined = IMAGINED_SLOPES * USUAL_SLOPE**2
    learnt = [(np.count_nonzero(x) + IMAGINED_SLOPES) / ((x**2).sum() + imagined) for x in parts]
    return np.repeat(learnt, [x.shape[1] for x in parts])
