"""What leads the result of a screen: its regulators, its modules, and one gene's neighbourhood."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from equiloop.basics.names import counted, listed
from equiloop.data.outcome import Outcome
from equiloop.views import charts, diagrams, heatmaps
from equiloop.views.colours import BLUE, RULE, VERMILION
from equiloop.views.heatmaps import Scale
from equiloop.views.labels import labels
from equiloop.views.network import Network
from equiloop.views.sheet import MARGIN, Picture, Sheet
from equiloop.views.view import THRESHOLD, View

_MOST_REGULATORS, _MOST_NEIGHBOURS = 25, 30
_MOST_MODULES, _MOST_GENES = 5, 50
_MOST_TARGETS = 30


def findings(result: Outcome) -> Iterator[str]:
    if len(table := result.tables.get("regulators", ())):
        first = result.regulators.head(3)
        named = [f"{row.regulator} ({row.affects:,})" for row in first.itertuples()]
        yield (
            f"Of {counted(len(table), 'regulator')} in {counted(len(result.modules), 'module')}, "
            f"these affect the most genes: {', '.join(named)}."
        )


def pictures(result: Outcome) -> Iterator[Picture]:
    if "regulators" not in result.tables:
        return
    if len(result.regulators):
        caption = "The genes that affect the most others, directly or through their targets."
        draw = partial(_regulators, result.regulators.head(_MOST_REGULATORS))
        yield Picture("regulators", "The strongest regulators", caption, draw)
    if len(result.modules):
        yield _modules(result)
        yield _neighbourhood(result)


def guide_pictures(result: Outcome) -> Iterator[Picture]:
    table = result.guides.dropna(subset="efficiency")
    table = table[table.target.duplicated(keep=False)]
    if len(table):
        surest = table.groupby("target").standard_error.min().nsmallest(_MOST_TARGETS).index
        yield Picture(
            "guides",
            "How well the guides work",
            "Each guide's effect, as a share of that of its target's best, with its standard "
            "error. These are the targets that move most; guides.csv has all.",
            partial(_guides, table, list(surest)),
        )


def _regulators(table: pd.DataFrame) -> Sheet:
    sheet, axes = charts.rows(labels(table.regulator), "genes affected")
    parts = {
        "activates": (table.activates, VERMILION),
        "inhibits": (table.inhibits, BLUE),
        "affects otherwise": (table.affects - table.activates - table.inhibits, RULE),
    }
    start = np.zeros(len(table))
    for counts, colour in parts.values():
        axes.barh(range(len(table)), counts, 0.7, left=start, color=colour)
        start = start + counts.to_numpy()
    sheet.legend(MARGIN, 18, {name: {"color": c, "lw": 6} for name, (_, c) in parts.items()})
    return sheet


def _modules(result: Outcome) -> Picture:
    """Each module's strongest edges, so that the modules lie along the diagonal."""
    likely, parts = result.edges[result.edges.probability >= THRESHOLD], []
    modules = result.modules.head(_MOST_MODULES)
    for genes in modules.genes.str.split("; "):
        inner = likely[likely.cause.isin(genes) & likely.effect.isin(genes)]
        strongest = inner.effect_size.abs().nlargest(_MOST_GENES // len(modules)).index
        parts.append(inner.loc[strongest].sort_values("cause", kind="stable"))
    shown = pd.concat(parts)
    sizes = likely.pivot(index="cause", columns="effect", values="effect_size")
    sizes = sizes.loc[shown.cause.unique(), shown.effect.unique()].fillna(0)
    reach = float(np.ceil(10 * sizes.abs().to_numpy().max(initial=0.1)) / 10)
    scale = Scale("effect", -reach, reach, two_hues=True, least=reach / 10)
    return Picture(
        "modules",
        "The largest modules",
        "A module is a group of genes with many edges among them. These are the strongest edges of "
        f"the largest {len(modules)}, one module after another; modules.csv lists all their genes.",
        partial(heatmaps.matrix, sizes, scale, "cause (row)", "effect (column)"),
    )


def _neighbourhood(result: Outcome) -> Picture:
    edges = result.edges[result.edges.probability >= THRESHOLD]
    gene = edges.cause.value_counts().index[0]
    network = Network.of(
        result, View(around=gene, strongest=_MOST_NEIGHBOURS, show_reagents="none")
    )
    return Picture(
        "neighbourhood",
        f"Around {labels([gene])[0]}",
        f"The likely causes and effects of {listed([gene])}, which has the most targets. "
        "`equiloop draw --around` draws any other gene.",
        partial(diagrams.network, network),
    )


def _guides(table: pd.DataFrame, targets: list[str]) -> Sheet:
    sheet, axes = charts.rows(labels(targets), "efficiency")
    for row, target in enumerate(targets):
        own = table[table.target == target]
        places = row + np.linspace(-0.3, 0.3, len(own))
        axes.errorbar(
            own.efficiency, places, xerr=own.standard_error, fmt="o", c=BLUE, ms=3, lw=0.6
        )
    axes.set_xlim(-0.2, 1.4)
    return sheet
