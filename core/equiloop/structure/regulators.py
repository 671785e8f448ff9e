"""What a person can read of a large network: its strongest regulators, and its modules."""

import networkx as nx
import numpy as np
import pandas as pd

from equiloop.views.view import THRESHOLD

NAMED = 5


def regulator_table(edges: pd.DataFrame, reach: pd.DataFrame) -> pd.DataFrame:
    """The genes that affect any, those that affect most first. `reach` is who affects whom."""
    names = reach.index
    likely = edges[edges.probability >= THRESHOLD]
    likely = likely.iloc[np.argsort(-likely.effect_size.abs().to_numpy(), kind="stable")]
    by_cause = likely.groupby("cause")
    affected = (reach >= THRESHOLD) & ~np.eye(len(names), dtype=bool)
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
    table = table[table.affects > 0].fillna({"strongest": ""})
    table = table.sort_values(["affects", "targets"], ascending=False, kind="stable")
    return table.rename_axis(index="regulator").reset_index()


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
