"""The default search on screens of counts, beside the mean shift.

python -m benchmarks.screens [--write] [STUDY...]

Each study runs in a process of its own, whose CPU time and peak memory are the study's.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import equiloop
from benchmarks.measure import oracle_call, peak_gigabytes, timed
from benchmarks.page import SEEDS, hardware, table, verdict, write
from equiloop.warm import warm
from tests.shared_material import SHARED, reference

suite, lab, real = map(reference, ("suite", "lab", "real"))

FAMILIES = {  # the simulator, its seeds, the least average precision and the most oracle calls
    "screen": (lab.FAMILIES["screen"], SEEDS, 0.9, 600),
    "large": (lab.LARGE_SCREEN, SEEDS[:3], 0.75, 5000),
    "huge": (lab.HUGE_SCREEN, SEEDS[:1], None, 30_000),
}
MOST_GB = 4
ECCITE = SHARED / "data/eccite-seq/cells.csv.gz"
IDLE = ["CMTM6", "TNFRSF14", "UBE2L6"]
PATHS = ("IFNGR2", "STAT1"), ("JAK2", "STAT1"), ("STAT1", "UBE2L6"), ("STAT1", "PSMB9")


def likely(result):
    return result.edges.query("probability >= 0.5")


def mean_shifts(tables):
    return real.mean_shifts(real.log_counts(tables["data"]), tables["design"])


def apart(work, *arguments):
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def drawn(name, seed):
    """A simulated study, its true edges, and the mean shift's precision."""
    family = FAMILIES[name][0]
    tables = lab.simulate(family, seed)
    shift = suite.average_precision(mean_shifts(tables), tables["truth"])
    study = equiloop.read_study(tables["data"], tables["design"], genes=family.variables)
    return study, tables["truth"], shift


def simulated(name):
    _, seeds, least, most = FAMILIES[name]
    runs = []
    for seed in seeds:
        study, truth, shift = apart(drawn, name, seed)  # the simulator's memory is not the job's
        result, seconds = timed("search", study)
        sure = result.edges.query("probability >= 0.9")
        ours = suite.average_precision(result.edge_probabilities, truth)
        runs.append((shift, ours, len(sure.merge(truth)) / len(sure), seconds))
    (shift, ours, true, seconds), worst = np.mean(runs, 0), min(run[1] for run in runs)
    calls, memory = seconds / oracle_call(), peak_gigabytes()
    with TemporaryDirectory() as folder:
        result.save(folder)
        size = sum(path.stat().st_size for path in Path(folder).iterdir()) / 1e6
    header = "genes, seeds, mean shift, target, precision, worst seed, true at 0.9, most calls"
    figures = [
        *(f"{len(study.variables):,}", len(runs), f"{shift:.2f}", least or "the mean shift's"),
        *(verdict(f"{ours:.3f}", ours >= (least or shift)), f"{worst:.2f}", f"{true:.0%}"),
        *(f"{most:,}", verdict(f"{calls:,.0f}", calls <= most)),
        *(verdict(f"{memory:.2f}", memory <= MOST_GB), f"{size:.0f}"),
    ]
    return table(f"{header}, calls, GB, result in MB".split(", "), [figures])


def halved(cells, seed):
    """As `real.eccite_seq` does it: half of the cells say who affects whom in the other half."""
    targets = [name for name in cells.condition.unique() if name in cells]
    design = pd.DataFrame({"condition": targets, "target": targets, "type": "activity"})
    if (control := cells.condition == "non-targeting").any():
        design.loc[len(design)] = "non-targeting", "", ""
    cells = cells[control | cells.condition.isin(targets)]
    given = np.random.default_rng(seed).random(len(cells)) < 0.5
    held_out = mean_shifts({"data": cells[~given], "design": design})
    return {"data": cells[given], "design": design} | real.clear_effects(held_out)


def perturb_cite_counts():
    """The file has log(1 + counts per 100,000), and each cell has some gene with one count."""
    cells = pd.read_csv(SHARED / "data/perturb-cite-seq/cells.csv.gz")
    names, scaled = cells.pop("condition").str.removesuffix(" guide"), np.expm1(cells)
    one = scaled.where(scaled > 0).min(axis=1)
    return scaled.div(one, axis=0).round().assign(condition=names, total_counts=(1e5 / one).round())


def halves():
    every = pd.read_csv(ECCITE).drop(columns="guide").rename(columns={"target": "condition"})
    melanoma, rows = perturb_cite_counts(), []
    for name, least, studies in (
        ("ECCITE-seq, 30 genes", 0.95, map(real.eccite_seq, SEEDS)),
        ("ECCITE-seq, 299 genes", "", (halved(every, seed) for seed in SEEDS[:3])),
        ("Perturb-CITE-seq, 61 genes", "", (halved(melanoma, seed) for seed in SEEDS)),
    ):
        runs = []
        for tables in studies:
            result, _ = timed("search", equiloop.read_study(tables["data"], tables["design"]))
            scores = mean_shifts(tables), result.path_probabilities
            precisions = [real.path_precision(x, tables) for x in scores]
            runs.append((len(tables["truth"]), *precisions, len(likely(result))))
        (true, shift, ours, edges), worst = np.mean(runs, 0), min(run[2] for run in runs)
        ours = verdict(f"{ours:.3f}", ours >= (least or 0))
        rows.append(
            (
                name,
                len(runs),
                f"{true:.0f}",
                f"{shift:.3f}",
                least,
                ours,
                f"{worst:.2f}",
                f"{edges:.0f}",
            )
        )
    header = "screen, splits, true pairs, mean shift, target, precision, worst split, edges at 0.5"
    return table(header.split(", "), rows)


def whole():
    """All of ECCITE-seq, from the guide column alone."""
    cells = pd.read_csv(ECCITE)
    result, seconds = timed("search", equiloop.read_study(cells, condition_column="guide"))
    design = real.eccite_seq()["design"]
    z = mean_shifts({"data": cells.assign(condition=cells.target), "design": design})
    rows = []
    for pair in PATHS:
        chance = result.path_probabilities.loc[pair]
        figure = verdict(f"{chance:.2f}", chance >= 0.9)
        rows.append(("{} affects {}".format(*pair), f"z = {z.loc[pair]:.0f}", 0.9, figure))
    idle = likely(result).cause.isin(IDLE).sum()
    moved = sum((z.loc[gene].drop(gene) > 4).sum() for gene in IDLE)
    rows.append((f"edges from {', '.join(IDLE)}", moved, "at most 3", verdict(idle, idle <= 3)))
    route = result.routes.set_index(["regulator", "through"]).loc["IFNGR2", "STAT1"]
    rows += [
        ("IFNGR2's effect that STAT1's transcript passes on", "", "", f"{route.share:.0%}"),
        ("IFNGR2's effect that STAT1's knockout reproduces", "", "", f"{route.share_alike:.0%}"),
        ("edges at 0.5 or more", "", "", len(likely(result))),
        ("oracle calls", "", "", f"{seconds / oracle_call():,.0f}"),
    ]
    return table(["measure", "mean shift", "target", "figure"], rows)


def with_null_genes(seed):
    cells, rng = pd.read_csv(ECCITE), np.random.default_rng(seed)
    depth = cells.select_dtypes("number").sum(axis=1)
    rates = np.geomspace(0.01, 30, 30)
    null = {f"NULL{k}": rng.poisson(x * depth / depth.median()) for k, x in enumerate(rates)}
    return pd.concat([cells, pd.DataFrame(null).assign(total_counts=depth)], axis=1)


def shuffled(seed):
    cells, rng = pd.read_csv(ECCITE).drop(columns="target"), np.random.default_rng(seed)
    return cells.assign(guide=cells.groupby("replicate").guide.transform(rng.permutation))


def nothing():
    """Edges where there can be none."""
    depth_case, rows = SHARED / "cases/sequencing-depth/screen.h5ad", []
    for name, sources, options, where in (
        ("genes that follow only depth, in Perturb-CITE-seq", [depth_case], {}, "NULL"),
        ("30 such genes, in ECCITE-seq", map(with_null_genes, SEEDS[:3]), {}, "NULL"),
        ("ECCITE-seq with shuffled guides, `--genes 50`", map(shuffled, SEEDS), {"genes": 50}, ""),
    ):
        found = []
        for source in sources:
            study = equiloop.read_study(source, condition_column="guide", **options)
            edges = timed("search", study)[0].edges
            at = edges.cause.str.startswith(where) | edges.effect.str.startswith(where)
            found.append(edges.probability[at].to_numpy())
        every = np.concatenate(found)
        count = (every >= 0.5).sum()
        rows.append((name, len(found), verdict(count, not count), f"{every.max(initial=0):.2f}"))
    return table(["study", "runs", "edges at 0.5, in all (target 0)", "highest probability"], rows)


REAL = {"halves": halves, "whole": whole, "nothing": nothing}


def part(name):
    warm()
    return simulated(name) if name in FAMILIES else REAL[name]()


def main(arguments):
    os.environ["OMP_NUM_THREADS"] = "1"
    warm()  # compiling would count as a study's memory
    names = [name for name in arguments if name != "--write"] or [*FAMILIES, *REAL]
    parts = {"screens hardware": hardware(oracle_call())}
    for name in names:
        parts[f"screens {name}"] = text = apart(part, name)
        print(text, end="\n\n", flush=True)
    if "--write" in arguments:
        write(parts)


if __name__ == "__main__":
    main(sys.argv[1:])
