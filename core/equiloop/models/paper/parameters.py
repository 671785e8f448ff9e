"""A fitted graph's parameters, and what Laplace's approximation says of their uncertainty."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from equiloop.data.prepare import Prepared
from equiloop.models.judgement import Slope, slope_table
from equiloop.models.paper.evidence import Evidence, Fitted
from equiloop.models.paper.mechanisms import BASELINE, CUT
from equiloop.models.paper.sample import Model, Sample


def _spread(fitted: Fitted) -> np.ndarray:
    """U⁻¹, whose product with its transpose is the posterior covariance."""
    return np.linalg.inv(np.triu(fitted.fit.factor))


def _slopes(fitted: Fitted) -> Iterator[tuple[int, int, int, int]]:
    """Cause, effect, site and slot of each slope."""
    part = fitted.part
    for site, (v, slots) in enumerate(zip(part.owner.tolist(), part.slot.tolist(), strict=True)):
        _, *parents, effect = part.columns[v, : part.width[v]].tolist()
        for cause, slot in zip(parents, slots[1:], strict=False):
            yield cause, effect, site, slot


def parameter_table(
    evidence: Evidence, prepared: Prepared, sample: Sample, model: Model
) -> pd.DataFrame:
    conditions = prepared.study.conditions
    deviation = np.sqrt(sample.squares[-1] / sample.squares[-1, -1])
    rows: list[Slope] = []
    for fitted in evidence.fits:
        part, sd = fitted.part, np.linalg.norm(_spread(fitted), axis=1)
        for i, j, site, slot in _slopes(fitted):
            at = (part.site[part.owner[site]] == site).nonzero()[0]
            new = part.mechanism[site] < len(conditions)
            where = conditions[at[0]].name if len(at) == 1 and (new or model.nonlinear) else None
            slope, doubt = fitted.fit.theta[slot], max(sd[slot], fitted.disagreement[slot])
            doubt *= deviation[i] / deviation[j]
            rows.append((i, j, "new" if new else "baseline", where, slope, sd[slot], doubt))
    return slope_table(rows, prepared)


def baseline_slopes(evidence: Evidence, normals: list[np.ndarray] | None = None) -> np.ndarray:
    """The undisturbed system's B. NaN for a variable that was never seen undisturbed.

    Under the nonlinear prior, it is the mean over the undisturbed cells. With standard `normals`
    (for each component, parameters by draws), the last axis has draws from the posterior.
    """
    draws = normals[0].shape[1] if normals else 1
    slopes = np.zeros((*evidence.graph.shape, draws))
    for k, fitted in enumerate(evidence.fits):
        part = fitted.part
        theta = fitted.fit.theta[:, None] + (_spread(fitted) @ normals[k] if normals else 0)
        cells = part.cells * (part.mechanism == part.site.shape[1])
        share = cells / np.maximum(np.bincount(part.owner, cells)[part.owner], 1)
        for i, j, site, slot in _slopes(fitted):
            slopes[i, j] += share[site] * theta[slot]
        unseen = np.flatnonzero(part.inside >= 0)[(part.role != BASELINE).all(1)]
        slopes[:, unseen] = np.where(evidence.graph[:, unseen, None], np.nan, 0)
    return slopes


def draw_baselines(evidence: Evidence, draws: int, rng: np.random.Generator) -> np.ndarray:
    """Draws by causes by effects."""
    normals = [rng.standard_normal((fitted.part.size, draws)) for fitted in evidence.fits]
    return np.moveaxis(baseline_slopes(evidence, normals), -1, 0)


def residual_correlations(evidence: Evidence, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """Between the variables' noises, within conditions; and the cells behind each."""
    d = len(sample.mechanisms.role)
    products, cells = np.zeros((d, d)), np.zeros((d, d))
    entries, active = [], []  # of the matrix that turns values into noises; in which conditions
    for part, fit, *_ in evidence.fits:
        sites = np.arange(len(part.owner))[:, None]
        where = (part.site[part.owner] == sites) & (part.role[part.owner] != CUT)
        for v, theta, own in zip(part.owner, fit.theta[part.slot].tolist(), where, strict=True):
            columns = part.columns[v, 1 : part.width[v]].tolist()
            slopes, noise = theta[1 : len(columns)], math.exp(theta[len(columns)])
            weights = zip(columns, [*slopes, -1], strict=True)
            entries += [(columns[-1], i, -slope / noise) for i, slope in weights]
            active += [own] * len(columns)
    effect, cause, weight = map(np.array, zip(*entries, strict=True))
    for moments, own in zip(sample.moments, np.transpose(active), strict=False):
        to_noise, count, sums = np.zeros((d, d)), moments[-1, -1], moments[-1, :-1]
        to_noise[effect[own], cause[own]] = weight[own]
        products += to_noise @ (moments[:-1, :-1] - np.outer(sums, sums) / count) @ to_noise.T
        cells += (count - 1) * np.outer(present := to_noise.any(1), present)
    deviation = np.sqrt(np.diag(products) / np.maximum(np.diag(cells), 1))
    scale = cells * np.outer(deviation, deviation)
    return np.divide(products, scale, out=np.zeros((d, d)), where=scale > 0), cells
