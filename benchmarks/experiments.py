"""The default search on realistic and real studies, beside the mean shift and GIES.

python -m benchmarks.experiments [--write] [STUDY...]

Each study runs in a process of its own, one a core, whose CPU time and peak memory are the study's.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import andrey
import numpy as np
import pandas as pd

import equiloop
from benchmarks import nuisances
from benchmarks.measure import oracle_call, peak_gigabytes, timed
from benchmarks.page import SEEDS, hardware, table, verdict, write
from benchmarks.studies import as_table, average_precision
from equiloop.warm import warm
from tests.search.studies import sachs_graph
from tests.shared_material import SHARED, reference

suite, lab, real = map(reference, ("suite", "lab", "real"))

TARGETS = {  # the least average precision, and the most oracle calls
    "DREAM4, size 100": (0.52, 1500),
    "clean": (0.99, 60),
    **dict.fromkeys(["size", "wells", "blur", "off-target", "cytometry"], (0.98, 120)),
    **dict.fromkeys(["kinetic", "floor", "bulk"], (0.95, 120)),
    "feedback": (0.96, 120),
    **dict.fromkeys(["unknown", "stimuli"], (0.93, 120)),
    "empty": (None, 120),
    "confounded": (0.95, 120),
    "confounded, activity": (0.93, 120),
    **dict.fromkeys(nuisances.FORMS, (0.95, None)),
    "light tunnel": (0.85, None),
    "DREAM4, size 10": (0.78, None),
}
WITH_UNSTATED = "unknown", "off-target", "stimuli"
GIES_HALVES, NUISANCE_SEEDS = 4, 3


def tables_of(name):
    if name in lab.FAMILIES:
        return [lab.simulate(lab.FAMILIES[name], seed) for seed in SEEDS]
    if name in nuisances.FORMS:
        return [nuisances.simulate(name, seed) for seed in SEEDS[:NUISANCE_SEEDS]]
    if name.startswith("confounded"):
        kind = "activity" if "activity" in name else "abundance"
        return [suite.simulate(replace(suite.FAMILIES["confounded"], kind=kind), s) for s in SEEDS]
    return [real.light_tunnel() if name == "light tunnel" else real.dream4(int(name.split()[-1]))]


def gies(study):
    """Its selection frequencies over a few halves: told the targets, and with each well centred."""
    cells = np.vstack([c.cells for c in study.conditions])
    sizes = [len(c.cells) for c in study.conditions]
    told = np.repeat(study.targets("abundance", "mechanism", "perfect"), sizes, axis=0)
    wells = [(k, well) for k, c in enumerate(study.conditions) for well in c.wells]
    centred = cells - pd.DataFrame(cells).groupby(pd.factorize(pd.Index(wells))[0]).transform(
        "mean"
    )
    rng, names = np.random.default_rng(0), list(study.variables)
    for values, mask in [(cells, told), (centred.to_numpy(), told & False)][: 1 + (min(sizes) > 9)]:
        # With few rows, a half has too few for any regression.
        halves = [
            rng.random(len(values)) < (0.5 if len(values) > 1000 else 0.9)
            for _ in range(GIES_HALVES)
        ]
        found = (
            andrey.gies(values[h] / values.std(0), mask[h]).structure.to_numpy() == 1
            for h in halves
        )
        yield pd.DataFrame(sum(found) / GIES_HALVES, names, names)


def one_run(tables):
    study, truth = equiloop.read_study(tables["data"], tables["design"]), tables["truth"]
    result, seconds = timed("search", study)
    true = set(zip(truth.cause, truth.effect, strict=True))
    edges = result.edges.assign(
        true=[e in true for e in zip(result.edges.cause, result.edges.effect, strict=True)]
    )
    sure = edges.true[edges.probability >= 0.9]
    figures = {"seconds": seconds, "sure": len(sure), "sure and true": sure.sum()}
    figures["likely"] = (edges.probability >= 0.5).sum()
    if true:
        figures["ours"] = average_precision(result, truth)
    if "targets" in tables:
        pairs = (
            set(zip(t.reagent, t.target, strict=True))
            for t in (tables["targets"], tables["design"])
        )
        unstated, found = (
            next(pairs) - next(pairs),
            result.targets.query("~stated and probability >= 0.5"),
        )
        hits = sum(pair in unstated for pair in zip(found.reagent, found.target, strict=True))
        figures |= {"unstated": len(unstated), "claimed": len(found), "hit": hits}
    return figures


def rivals(tables):
    if tables["truth"].empty:
        return {}
    study = equiloop.read_study(tables["data"], tables["design"])
    names, shifts = list(study.variables), real.mean_shifts(tables["data"], tables["design"])
    scores = {"shift": shifts.reindex(index=names).fillna(0)}
    scores |= dict(zip(("GIES told", "GIES centred"), gies(study), strict=False))
    return {name: suite.average_precision(s, tables["truth"]) for name, s in scores.items()}


def study_figures(name):
    warm()
    studies = tables_of(name)
    runs, memory = pd.DataFrame(map(one_run, studies)), peak_gigabytes()
    runs = runs.assign(call=oracle_call(), GB=memory)
    return pd.concat([runs, pd.DataFrame(map(rivals, studies))], axis=1)


def row(name, runs):
    (least, most), mean = TARGETS[name], runs.mean()
    calls = mean.seconds / mean.call
    speed = f"{most:,}" if most else "", verdict(f"{calls:,.0f}", calls <= (most or np.inf))
    label = f"`{name}`" if name in lab.FAMILIES else name
    if least is None:
        return label, *[""] * 6, *speed, f"{mean.GB:.2f}"
    others = f"{mean['shift']:.2f}", f"{mean.filter(like='GIES').max():.2f}"
    ours = least, verdict(f"{mean.ours:.3f}", mean.ours >= least), f"{runs.ours.min():.2f}"
    share = runs["sure and true"].sum() / runs.sure.sum()
    return label, *others, *ours, verdict(f"{share:.0%}", share >= 0.85), *speed, f"{mean.GB:.2f}"


def pooled(figures):
    families = pd.concat(runs for name, runs in figures.items() if name in lab.FAMILIES).sum()
    targets = pd.concat(figures[name] for name in WITH_UNSTATED).sum()
    share, most = families["sure and true"] / families.sure, figures["empty"].likely.max()
    precision, recall = targets.hit / targets.claimed, targets.hit / targets.unstated
    rows = [
        (
            f"true, of the {families.sure:,.0f} edges at 0.9 or more",
            "95%",
            verdict(f"{share:.1%}", share >= 0.95),
        ),
        ("edges at 0.5 or more in `empty`, worst seed", "1", verdict(most, most <= 1)),
        (
            f"precision of the {targets.claimed:.0f} unstated targets at 0.5 or more",
            "0.9",
            verdict(f"{precision:.2f}", precision >= 0.9),
        ),
        ("their recall", "0.8", verdict(f"{recall:.2f}", recall >= 0.8)),
    ]
    return table(["measure", "target", "figure"], rows)


def all_of_sachs():
    warm()
    folder = SHARED / "data/sachs"
    result, _ = timed("search", equiloop.read_study(folder / "xls", folder / "design-all.csv"))
    likely = result.edges.query("probability >= 0.5")
    known = len(likely.merge(as_table(sachs_graph("consensus"))))
    activates = result.edges.query(
        "cause == 'pmek' and effect == 'p44/42' and sign > 0"
    ).probability.sum()
    rows = [
        ("edges at 0.5 or more", "at most 25", verdict(len(likely), len(likely) <= 25)),
        ("of those, in the consensus network", "10", verdict(known, known >= 10)),
        (
            "probability that Mek activates Erk",
            "0.5",
            verdict(f"{activates:.2f}", activates >= 0.5),
        ),
    ]
    return table(["measure", "target", "figure"], rows)


def main(arguments):
    os.environ["OMP_NUM_THREADS"] = "1"
    warm()  # compiling would count as a study's memory
    names = [name for name in arguments if name != "--write"] or list(TARGETS)
    with ProcessPoolExecutor(None, get_context("spawn"), max_tasks_per_child=1) as apart:
        runs, sachs, figures = apart.map(study_figures, names), apart.submit(all_of_sachs), {}
        for name, found in zip(names, runs, strict=True):
            figures[name] = found
            print(*row(name, found), sep=" | ", file=sys.stderr, flush=True)
    header = (
        "study, mean shift, GIES, target, precision, worst seed, true at 0.9, most calls, calls, GB"
    )
    order = sorted(figures, key=lambda name: name.startswith("DREAM"))
    parts = {"experiments": table(header.split(", "), [row(name, figures[name]) for name in order])}
    if len(figures) == len(TARGETS):
        parts["pooled"] = pooled(figures)
    call = pd.concat(figures.values()).call.median()
    parts |= {"sachs": sachs.result(), "experiments hardware": hardware(call)}
    print(*parts.values(), sep="\n\n")
    if "--write" in arguments:
        write(parts)


if __name__ == "__main__":
    main(sys.argv[1:])
