"""How much of one gene's effect runs through another.

The network knows only the other's measured level. But a gene may also lose its activity while its
transcript stays, and the only sign of that is that the two knockouts do the same.
"""

import networkx as nx
import numpy as np
import pandas as pd

from equiloop.basics.names import listed
from equiloop.views.view import THRESHOLD

MEDIATORS = 3
"""Of the genes that a regulator affects: so many are tried, by how much they pass on."""
MOVED, LEAST_SHARED = 4.0, 5
"""Two experiments are compared if both move so many genes by so many standard errors."""
ALIKE, MOST_NOTES = 0.8, 5


def route_table(
    reach: pd.DataFrame, slopes: np.ndarray, unit: np.ndarray, alike: pd.DataFrame
) -> pd.DataFrame:
    """`reach` is who affects whom, and `unit` makes the genes' shifts comparable."""
    names, total = reach.index, np.linalg.pinv(np.eye(len(slopes)) - slopes)
    onward = np.sqrt(np.maximum(total**2 @ unit**2 - (np.diag(total) * unit) ** 2, 0))
    likely = (reach.to_numpy() >= THRESHOLD) & ~np.eye(len(names), dtype=bool)
    passed = np.abs(total) * onward * likely * likely.any(1)
    alike, rows = alike.reindex(index=names, columns=names), []
    for cause in np.argsort(-likely.sum(1), kind="stable"):
        tried = np.argsort(-passed[cause], kind="stable")[:MEDIATORS]
        for by in tried[passed[cause, tried] > 0]:
            share = share_through(total, cause, by, unit**2)
            rows.append((names[cause], names[by], share, alike.iat[cause, by]))
    return pd.DataFrame(rows, columns=["regulator", "through", "share", "share_alike"]).round(2)


def share_through(total: np.ndarray, cause: int, mediator: int, weights: np.ndarray) -> float:
    """Of the cause's effect on all other genes: the part lost if the mediator is held still.

    `total` is (I − B)⁻¹, and `weights` say how much each gene's squared shift counts.
    """
    pair, others = [cause, mediator], weights.copy()
    others[pair] = 0
    whole = total[cause] / total[cause, cause]
    left = np.linalg.lstsq(total[np.ix_(pair, pair)], total[pair])[0][0]
    return float(others @ (whole * (whole - left)) / max(others @ whole**2, 1e-12))


def likeness(z: pd.DataFrame) -> pd.DataFrame:
    """The share of one experiment's squared shifts that a multiple of another's gives, over the
    genes that either moves. `z` has them in standard errors, and NaN at their own targets."""
    z = z[(z.abs() > MOVED).sum(axis=1) >= LEAST_SHARED]
    known, every = z.notna().to_numpy(float), z.fillna(0).to_numpy()
    moved = (np.abs(every) > MOVED) * 1.0
    clear = every * moved
    products = clear @ every.T + (every - clear) @ clear.T
    norms = clear**2 @ known.T + (every - clear) ** 2 @ moved.T
    shares = np.maximum(products, 0) ** 2 / np.maximum(norms * norms.T, 1e-12)
    return pd.DataFrame(np.where(moved @ moved.T >= LEAST_SHARED, shares, np.nan), z.index, z.index)


def alike_notes(alike: pd.DataFrame) -> list[str]:
    groups = nx.connected_components(nx.from_numpy_array(alike.to_numpy() > ALIKE))
    return [
        f"{listed(alike.index[group])} do much the same. One may act through another without "
        "moving its transcript, so their edges do not show which is nearest to the targets."
        for group in sorted(map(sorted, groups), key=len)[::-1][:MOST_NOTES]
        if len(group) > 1
    ]
