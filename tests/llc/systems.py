"""Random linear systems with loops and confounders, and their exact covariances."""

import numpy as np


def random_model(rng, d, density):
    """B, stable under every experiment, and Σ, in which each pair is confounded half as often."""
    b = rng.uniform(0.3, 0.9, (d, d)) * rng.choice([-1, 1], (d, d)) * (rng.random((d, d)) < density)
    np.fill_diagonal(b, 0)
    b *= 0.9 / max(np.abs(np.linalg.eigvals(np.abs(b))).max(), 0.9)
    sigma = np.diag(rng.uniform(0.5, 1.5, d))
    for pair in np.argwhere(np.triu(rng.random((d, d)) < density / 2, 1)):
        loading = np.zeros(d)
        loading[pair] = rng.uniform(0.5, 1, 2) * rng.choice([-1, 1], 2)
        sigma += np.outer(loading, loading)
    return b, sigma


def covariance(b, sigma, targets, of_targets=None):
    """Of x when the variables at the indices `targets` are set from outside."""
    free = ~np.isin(np.arange(len(b)), targets)
    noise = sigma * np.outer(free, free)
    noise[np.ix_(~free, ~free)] = np.eye((~free).sum()) if of_targets is None else of_targets
    total = np.linalg.inv(np.eye(len(b)) - b * free)
    return total.T @ noise @ total


def named(experiments):
    return [[f"x{i + 1}" for i in targets] for targets in experiments]
