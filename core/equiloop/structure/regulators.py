"""What a person can read of a large network: its strongest regulators, and its modules."""

import networkx as nx
import numpy as np
import pandas as pd

from equiloop.basics.names import listed
from equiloop.structure.ensemble import Ensemble
from equiloop.views.view import THRESHOLD

NAMED = 5
ALIKE, LEAST_SHARED = 0.9, 5
"""Two experiments do the same if their shifts correlate so, over as many genes that both move."""
MEDIATORS = 3
"""Of a regulator: its children that are tried, by how much they pass on."""


def regulator_table(
    edges: pd.DataFrame, reach: pd.DataFrame, ensemble: Ensemble, unit: np.ndarray
) -> pd.DataFrame:
    """The genes that affect any, those that affect most first. `reach` is who affects whom."""
    names = reach.index
    likely = edges[edges.probability >= THRESHOLD]
    likely = likely.iloc[np.argsort(-likely.effect_size.abs().to_numpy(), kind="stable")]
    by_cause = likely.groupby("cause")
    affected = (reach >= THRESHOLD) & ~np.eye(len(names), dtype=bool)
    through, share = _mediators(ensemble.expected(ensemble.slopes), unit)
    table = pd.DataFrame(
        {
            "affects": affected.sum(axis=1),
            "targets": by_cause.size(),
            "activates": by_cause.sign.agg(lambda signs: (signs > 0).sum()),
            "inhibits": by_cause.sign.agg(lambda signs: (signs < 0).sum()),
        },
        index=names,
    )
    table = table.fillna(0).astype(int)
    table["strongest"] = by_cause.effect.agg(lambda effects: "; ".join(effects[:NAMED]))
    table["through"] = np.where(share > 0, names[through], "")
    table["share_through"] = np.where(share > 0, share, np.nan)
    table = table[table.affects > 0].fillna({"strongest": ""})
    table = table.sort_values(["affects", "targets"], ascending=False, kind="stable")
    return table.rename_axis(index="regulator").reset_index()


def share_through(total: np.ndarray, cause: int, mediator: int, weights: np.ndarray) -> float:
    """Of the cause's effect on all other genes: the part lost if the mediator is held still.

    `total` is (I − B)⁻¹, and `weights` say how much each gene's squared shift counts.
    """
    pair, others = [cause, mediator], weights.copy()
    others[pair] = 0
    whole = total[cause] / total[cause, cause]
    left = np.linalg.lstsq(total[np.ix_(pair, pair)], total[pair])[0][0]
    return float(others @ (whole * (whole - left)) / max(others @ whole**2, 1e-12))


def _mediators(slopes: np.ndarray, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each gene: the child that passes on most of its effect, and that share."""
    total = np.linalg.pinv(np.eye(len(slopes)) - slopes)
    onward = np.sqrt(np.maximum(total**2 @ unit**2 - (np.diag(total) * unit) ** 2, 0))
    passed = np.abs(slopes) * onward
    through, share = np.zeros(len(slopes), int), np.zeros(len(slopes))
    for cause, row in enumerate(passed):
        for child in np.argsort(-row, kind="stable")[: min(MEDIATORS, np.count_nonzero(row))]:
            if (own := round(share_through(total, cause, child, unit**2), 2)) > share[cause]:
                through[cause], share[cause] = child, own
    return through, share


def module_table(edges: pd.DataFrame) -> pd.DataFrame:
    """Groups of genes with more likely edges within than between (Louvain), the largest first."""
    likely = edges[edges.probability >= THRESHOLD]
    number = {
        name: k for k, name in enumerate(pd.unique(likely[["cause", "effect"]].values.ravel()))
    }
    # Numbers, since the order of a set of names differs between processes.
    graph = nx.Graph(zip(likely.cause.map(number), likely.effect.map(number), strict=True))
    groups = nx.community.louvain_communities(graph, seed=0) if number else []
    names = list(number)
    rows: list[tuple[int, int, int, str, str]] = []
    for group in sorted(map(sorted, groups), key=lambda group: (-len(group), group)):
        genes = [names[k] for k in group]
        inner = likely[likely.cause.isin(genes) & likely.effect.isin(genes)]
        causes = list(inner.cause.value_counts().index)
        genes = list(dict.fromkeys([*causes, *genes]))
        rows.append(
            (len(rows) + 1, len(genes), len(inner), "; ".join(causes[:NAMED]), "; ".join(genes))
        )
    return pd.DataFrame(rows, columns=["module", "size", "edges", "regulators", "genes"])


def alike_notes(names: list[str], z: np.ndarray) -> list[str]:
    """`z` has each named experiment's shifts, in standard errors, and 0 at any stated target."""
    moved = np.abs(z) > 4
    strong = np.flatnonzero(moved.sum(1) >= LEAST_SHARED)
    z, moved = z[strong], moved[strong] * 1.0
    squares = (z**2 * moved) + 0.0
    # Over the genes that either moves.
    products = (z * moved) @ z.T + z @ (z * moved).T - (z * moved) @ (z * moved).T
    norms = squares.sum(1)[:, None] + (z**2 - squares) @ moved.T
    alike = (products > ALIKE * np.sqrt(norms * norms.T)) & (moved @ moved.T >= LEAST_SHARED)
    groups = sorted(map(sorted, nx.connected_components(nx.from_numpy_array(alike))), key=len)
    return [
        f"{listed(names[strong[k]] for k in group)} do much the same. One may act through another "
        "without moving its transcript, so their edges do not show which is nearest to the targets."
        for group in groups[::-1][:NAMED]
        if len(group) > 1
    ]
