"""What a reviewer asks: is the experiment explained, are new treatments foreseen, do lines differ?

python -m benchmarks.reviewer [--write] [PART...]

The parts are fit, stimuli, melanoma, sachs and contrast. They run side by side, one a core.
"""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
import pandas as pd

import equiloop
from benchmarks.measure import timed
from benchmarks.page import SEEDS, table, verdict, write
from equiloop.analyses.validate.options import ValidateOptions
from equiloop.data.prepare import standardized
from equiloop.running.seam import Job
from equiloop.warm import warm
from tests.shared_material import SHARED, reference

suite, lab, real = map(reference, ("suite", "lab", "real"))

HEADER = "measure", "target", "figure", "baseline"
FOLDS, RIDGE = 5, 0.1
"""Of the melanoma study. The penalty is the best of 0.01, 0.1, 0.3, 1 and 3 on the same folds."""


def study_of(tables):
    return equiloop.read_study(tables["data"], tables["design"])


def claims(edges, truth):
    """How many have a probability of 0.5 or more, and how many of those are true."""
    likely = edges.query("probability >= 0.5")
    return {"claimed": len(likely), "true": len(likely.merge(truth))}


def speed(kind, runs, most):
    ratio = runs.seconds.sum() / runs.search.sum()
    return (
        f"time of `{kind}`, in searches",
        f"at most {most}",
        verdict(f"{ratio:.1f}", ratio <= most),
        "",
    )


def fit():
    runs = []
    for name, family in lab.FAMILIES.items():
        for tables in (lab.simulate(family, seed) for seed in SEEDS):
            result, _ = timed("search", study_of(tables))
            kept = "unexplained_share", "noise_share", "expected_false_edges"
            figures = {key: result.summary[key] for key in kept}
            runs.append({"family": name} | figures | claims(result.edges, tables["truth"]))
    runs = pd.DataFrame(runs).assign(false=lambda t: t.claimed - t.true)
    own, expected, false = (
        runs.query("family == 'cytometry'"),
        runs.expected_false_edges.sum(),
        runs.false.sum(),
    )
    print(runs.groupby("family")[["expected_false_edges", "false"]].sum(), file=sys.stderr)
    left, worst = own.unexplained_share.mean(), own.unexplained_share.max()
    return [
        (
            "share of the shifts' squares left, on `cytometry`",
            "at most 0.3",
            verdict(f"{left:.2f} (worst seed {worst:.2f})", left <= 0.3),
            f"{own.noise_share.mean():.2f} from their errors alone",
        ),
        (
            f"edges expected to be false, of {runs.claimed.sum():,} in all families",
            "within a factor of 2",
            verdict(f"{expected:.0f}", false / 2 <= expected <= 2 * false),
            f"{false} are",
        ),
    ]


def squares(cases, column):
    return ((cases.observed - cases[column]) ** 2).sum()


def stimuli():
    cases, runs = [], []
    for seed in SEEDS:
        study = study_of(lab.simulate(lab.FAMILIES["stimuli"], seed))
        result, seconds = timed("validate", study)
        cases.append(result.validation)
        held = result.validation.condition.nunique()
        runs.append({"held": held, "seconds": seconds, "search": timed("search", study)[1]})
    cases, runs = pd.concat(cases).assign(nothing=0), pd.DataFrame(runs)
    known, answered = cases.dropna(subset="predicted"), cases.predicted.notna().mean()
    pairs, covered = (
        known.dropna(subset="sum_of_singles"),
        known.observed.between(known.lower, known.upper).mean(),
    )
    error, others = (
        squares(known, c) / squares(known, "nothing") for c in ("predicted", "others_mean")
    )
    ours, summed = (
        squares(pairs, c) / squares(pairs, "nothing") for c in ("predicted", "sum_of_singles")
    )
    return [
        (
            "conditions held out of 27, worst seed",
            "24",
            verdict(runs.held.min(), runs.held.min() >= 24),
            "",
        ),
        ("cases answered", "90%", verdict(f"{answered:.1%}", answered >= 0.9), ""),
        (
            "squared error, over that of no change",
            "at most 0.15",
            verdict(f"{error:.3f}", error <= 0.15),
            f"{others:.2f} for the others' mean",
        ),
        (
            "the same, for an inhibitor with a stimulus",
            "below the baseline",
            verdict(f"{ours:.3f}", ours < summed),
            f"{summed:.3f} for the sum of singles",
        ),
        (
            "coverage of 90% intervals",
            "85% to 95%",
            verdict(f"{covered:.1%}", 0.85 <= covered <= 0.95),
            "",
        ),
        speed("validate", runs, 10),
    ]


def melanoma():
    """`validate` would keep two repeated treatments in one fold, so the folds are set by hand."""
    tables = real.melanoma()
    study = study_of(tables)
    job = Job.plan("validate", study, ValidateOptions(folds=FOLDS))
    cases = {c: case for fold in job.shared.folds for c, case in fold.items()}
    folds = [{c: cases[c] for c in range(k, len(cases), FOLDS)} for k in range(FOLDS)]
    job, problem = replace(job, shared=replace(job.shared, folds=folds)), job.shared.problem
    found = job.combine([job.run(index) for index in range(len(job.units))]).validation

    observed = tables["data"].set_index("condition")[list(study.variables)].to_numpy()
    ours = found.predicted.to_numpy().reshape(observed.shape) * standardized(problem.study).scale
    ridge, mean = np.zeros((2, *observed.shape))
    for out in map(list, folds):
        ours[out] += problem.rest(tuple(out)).mean
        x, y = (np.delete(rows, out, 0) for rows in (study.doses, observed))
        ridge[out] = study.doses[out] @ np.linalg.solve(x.T @ x + RIDGE * np.eye(len(x.T)), x.T @ y)
        mean[out] = y.mean(0)
    ours = ours * problem.prepared.scale + problem.prepared.centre
    ours, ridge, mean = (
        np.corrcoef(x.ravel(), observed.ravel())[0, 1] for x in (ours, ridge, mean)
    )
    covered = found.observed.between(found.lower, found.upper).mean()
    baselines = f"{ridge:.3f} for ridge on the doses; {mean:.3f} for the others' mean"
    return [
        ("Pearson correlation", "0.95", verdict(f"{ours:.3f}", ours >= 0.95), baselines),
        (
            "folds in which the network is used",
            "",
            f"{found.dropna(subset='network_alone').fold.nunique()} of {FOLDS}",
            "",
        ),
        ("coverage of 90% intervals", "", f"{covered:.1%}", ""),
    ]


def sachs():
    folder = SHARED / "data/sachs"
    study = equiloop.read_study(folder / "xls", folder / "design-all.csv")
    result, seconds = timed("validate", study)
    cases = result.validation.query("condition.str.contains(r'icam2\\+')").assign(nothing=0)
    whole = cases.groupby("condition").predicted.agg(lambda x: x.notna().all()).sum()
    rows = [
        ("inhibitors under ICAM-2 with a whole prediction", "5", verdict(whole, whole == 5), "")
    ]
    for name, own in [*cases.groupby("condition"), ("all five", cases)]:
        ours, still, summed = (
            squares(own, c) / len(own) for c in ("predicted", "nothing", "sum_of_singles")
        )
        baselines = f"{still:.2f} for no change; {summed:.2f} for the sum of singles"
        rows.append(
            (f"mean squared error, {name.partition('+')[2] or name}", "", f"{ours:.2f}", baselines)
        )
    runs = pd.DataFrame({"seconds": [seconds], "search": timed("search", study)[1]})
    return [
        *rows,
        ("coverage of 90% intervals", "", f"{result.coverage:.1%}", ""),
        speed("validate", runs, 10),
    ]


def contrast():
    runs, false = [], []
    for seed in SEEDS:
        tables = lab.simulate(lab.TWO_LINES, seed)
        result, seconds = timed("contrast", study := study_of(tables), by="line")
        times = {"seconds": seconds, "search": timed("search", study)[1]}
        runs.append(
            claims(result.contrast, tables["rewired"]) | times | {"lost": len(tables["rewired"])}
        )
        tables = lab.simulate(replace(lab.TWO_LINES, rewired=0), seed)
        tables["data"]["line"] = np.where(tables["data"].replicate <= "r2", "A", "B")
        false.append(
            (timed("contrast", study_of(tables), by="line")[0].contrast.probability >= 0.5).sum()
        )
    runs = pd.DataFrame(runs)
    precision, recall = runs.true.sum() / runs.claimed.sum(), runs.true.sum() / runs.lost.sum()
    return [
        (
            f"precision of the {runs.claimed.sum()} differences at 0.5 or more",
            "0.9",
            verdict(f"{precision:.2f}", precision >= 0.9),
            "",
        ),
        (
            f"recall of the {runs.lost.sum()} lost edges",
            "0.9",
            verdict(f"{recall:.2f}", recall >= 0.9),
            "",
        ),
        (
            "differences claimed between two groups of one system, in all seeds",
            "at most 1",
            verdict(sum(false), sum(false) <= 1),
            "",
        ),
        speed("contrast", runs, 3),
    ]


PARTS = {part.__name__: part for part in (fit, stimuli, melanoma, sachs, contrast)}


def measured(name):
    warm()
    return table(HEADER, PARTS[name]())


def main(arguments):
    names = [name for name in arguments if name != "--write"] or list(PARTS)
    if not {*names} <= {*PARTS}:
        sys.exit(__doc__)
    os.environ["OMP_NUM_THREADS"] = "1"
    warm()
    with ProcessPoolExecutor(None, get_context("spawn")) as apart:
        for name, text in zip(names, apart.map(measured, names), strict=True):
            print(name, text, sep="\n\n", end="\n\n", flush=True)
            if "--write" in arguments:
                write({f"reviewer {name}": text})


if __name__ == "__main__":
    main(sys.argv[1:])
