"""Pooled screens with known answers: overdispersed counts, several guides a gene, uneven lanes."""

import numpy as np
import pandas as pd

import equiloop

SHARES = 0.9, 0.55, 0.0
"""Of the cells that each of a gene's three guides hits."""


def names_of(count):
    return [f"G{7 * k % count + 1}X" for k in range(count)]


def counts_of(slopes, targets, seed=0, cells=150, shares=SHARES, *, between_cells=True):
    """A knockout lowers its gene's activity by 1.5, and its transcript by a third of that.

    Unless the edges act `between_cells`, genes covary in pairs for reasons of their own.
    """
    rng, d = np.random.default_rng(seed), len(slopes)
    names, total = names_of(d), np.linalg.inv(np.eye(d) - slopes)
    guides = {f"{names[t]}_g{k + 1}": (t, s) for t in targets for k, s in enumerate(shares)}
    guides |= {f"NT_g{k}": (0, 0) for k in (1, 2, 3)}
    level, lanes = rng.uniform(0, 2.5, d), rng.normal(0, 0.15, (3, d))
    cycle, parts = rng.normal(0, 0.2, d), []
    for name, (target, share) in guides.items():
        n = rng.integers(cells // 2, 3 * cells // 2)
        own, lane = rng.normal(0, 0.4, (n, d)), rng.integers(3, size=n)
        x = own @ total if between_cells else own + 0.5 * np.roll(own, 3, axis=1)
        push = -0.5 * np.eye(d)[target] - slopes[target]
        x += np.outer(rng.random(n) < share, push @ total) + np.outer(rng.normal(size=n), cycle)
        depth = np.exp(rng.normal(0.3 * lane - 0.3 * share * (target % 2), 0.5))
        part = pd.DataFrame(
            rng.poisson(depth[:, None] * np.exp(level + x + lanes[lane])), None, names
        )
        parts.append(part.assign(guide=name, lane=lane, total_counts=(5000 * depth).round()))
    return pd.concat(parts).sample(frac=1, random_state=seed)


def study_of(counts, **options):
    return equiloop.read_study(counts, condition_column="guide", **options)


def edges_of(slopes):
    names = names_of(len(slopes))
    return {(names[i], names[j]) for i, j in np.argwhere(slopes)}
