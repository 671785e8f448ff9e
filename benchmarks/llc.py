"""LLC's accuracy and speed on the suite, beside their targets.

python -m benchmarks.llc [--first-seed 100] [--seeds 10] [--large-seeds 1]
"""

import argparse
from dataclasses import replace

import numpy as np

from benchmarks.measure import analyse, oracle_call, peak_gigabytes, timed
from benchmarks.studies import average_precision, suite_study

CASES = [  # family, batch effect, faithfulness, least average precision, most oracle calls
    ("confounded", 0, False, 0.985, 10),
    ("confounded", 0, True, None, 100),
    ("confounded", 0.3, False, 0.95, None),
    ("complete", 0, False, 0.95, None),
    ("partial", 0, True, None, None),
    ("large", 0, False, None, 300),
]


def study_and_truth(family, seed, batch):
    """Every variable of every condition is shifted at random by `batch` standard deviations."""
    (study, truth), rng = suite_study(family, seed), np.random.default_rng(seed)
    conditions = tuple(
        replace(c, cells=c.cells + batch * c.cells.std(0) * rng.normal(size=c.cells.shape[1]))
        for c in study.conditions
    )
    return replace(study, conditions=conditions), truth


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"first-seed": 100, "seeds": 10, "large-seeds": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    args = parser.parse_args()
    analyse("llc", study_and_truth("complete", 0, 0)[0], subsamples=1)
    call = oracle_call()
    print("| family | batch | faithfulness | precision | target | true at 0.9 | calls | target |")
    print("| --- " * 8 + "|")
    for family, batch, faithfulness, least, most in CASES:
        precisions, calls, sure = [], [], []
        for offset in range(args.large_seeds if family == "large" else args.seeds):
            study, truth = study_and_truth(family, args.first_seed + offset, batch)
            result, seconds = timed("llc", study, faithfulness=faithfulness)
            precisions.append(average_precision(result, truth))
            calls.append(seconds / call)
            edges = result.tables["edges"].query("probability >= 0.9")
            sure.append((len(edges.merge(truth)), len(edges)))
        if calls:
            print(
                f"| {family} | {batch} | {faithfulness} | {np.mean(precisions):.3f} | {least or ''}"
                f" | {'{} of {}'.format(*np.sum(sure, 0))} | {np.median(calls):.1f} | {most or ''}",
                "|",
                flush=True,
            )
    peak = peak_gigabytes()
    print(f"Peak memory {peak:.2f} GB (target 1); an oracle call took {1000 * call:.0f} ms.")


if __name__ == "__main__":
    main()
