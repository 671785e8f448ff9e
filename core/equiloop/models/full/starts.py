"""Fits to start from: no edges, a graph that the search proposes, one more hidden factor, or a fit
with a part cleared."""

from dataclasses import replace

import numpy as np
from scipy.linalg import eigh

from equiloop.models.full.fit import Fit
from equiloop.models.full.setting import Setting
from equiloop.models.full.terms import LINKS, Kind


def _leading_factor(covariance: np.ndarray) -> np.ndarray:
    """Its loadings, from the first principal component of the correlations."""
    spread, last = np.sqrt(np.diag(covariance)), len(covariance) - 1
    size, direction = eigh(covariance / np.outer(spread, spread), subset_by_index=[last, last])
    return direction[:, 0] * spread * np.sqrt(max(size[0] - 1, 0.01))


def with_slopes(setting: Setting, slopes: np.ndarray, like: Fit | None = None) -> Fit:
    """These slopes, the stated interventions, and how `like` says that cells are measured."""
    terms, values, covariance = setting.terms, setting.terms.initial.copy(), setting.moments.pooled
    equations = np.eye(len(slopes)) - slopes
    whole = noise = np.diag(equations.T @ covariance @ equations)
    if like is not None:
        for kind in (Kind.SIZE, Kind.BLUR, Kind.DIM):
            terms.of_kind(values, kind)[:] = like.system[kind]
        noise = whole - np.diag(equations.T @ like.system.measurement @ equations)
    terms.of_kind(values, Kind.EDGE)[:] = slopes
    terms.of_kind(values, Kind.NOISE)[:] = np.log(np.maximum(noise, whole / 10))
    fit = Fit.at(setting, values)
    return fit.step(Kind.INACTIVE).step(Kind.INACTIVE) if fit.value < np.inf else fit


def with_factor(fit: Fit, kind: Kind) -> Fit | None:
    """A new factor in place of the pairs, from what the noises have in common. None if there is
    no room for one."""
    s, terms = fit.system, fit.setting.terms
    if not len(room := np.flatnonzero(~fit.has(kind).any(1))):
        return None
    equations = np.eye(len(fit.graph)) - s[Kind.EDGE]
    left = (
        equations.T @ (fit.setting.moments.pooled - s.measurement) @ equations
        - s[Kind.STATE].T @ s[Kind.STATE]
    )
    np.fill_diagonal(left, np.maximum(np.diag(left), s.noise[-1]))
    loadings, values = _leading_factor(left), s.values.copy()
    terms.of_kind(values, kind)[room[0]] = loadings @ s.total[-1] if kind == Kind.SIZE else loadings
    terms.of_kind(values, Kind.PAIR)[:] = 0
    terms.of_kind(values, Kind.NOISE)[:] = np.log(
        np.maximum(np.diag(left) - loadings**2, np.diag(left) / 10)
    )
    return Fit.at(fit.setting, values).settled()


def uprooted(fit: Fit, rng: np.random.Generator) -> Fit:
    """With the equations of a variable and two of its neighbours cleared. One with many terms is
    the likeliest to have wrong ones."""
    pairs = fit.has(Kind.PAIR)
    counted = *LINKS, Kind.PAIR, Kind.SHIFT, Kind.ACTIVITY, Kind.STRAY
    weight = (sum(fit.has(kind).sum(0) for kind in counted) + pairs.sum(1) + 0.5) ** 2
    j = rng.choice(len(weight), p=weight / weight.sum())
    linked = fit.graph | pairs
    return _cleared(fit, np.r_[j, rng.permutation(np.flatnonzero(linked[j] | linked[:, j]))[:2]])


def turned(fit: Fit, rng: np.random.Generator) -> Fit:
    """With the equations of an edge's ends cleared, in a setting that bars the edge."""
    table, setting = fit.setting.terms.table, fit.setting
    if not len(links := fit.inside[(table.cause[fit.inside] >= 0) & setting.free[fit.inside]]):
        return fit
    cause, effect = table.cause[link := rng.choice(links)], table.column[link]
    free = setting.free & ((table.cause != cause) | (table.column != effect))
    return _cleared(fit.under(replace(setting, free=free)), np.array([cause, effect]))


def _cleared(fit: Fit, cleared: np.ndarray) -> Fit:
    terms = fit.setting.terms
    values, whole = fit.system.values.copy(), np.diag(fit.setting.moments.pooled)
    for kind in set(Kind) - {Kind.SIZE, Kind.STATE}:
        terms.of_kind(values, kind)[:, cleared] = terms.of_kind(terms.initial, kind)[:, cleared]
    terms.of_kind(values, Kind.PAIR)[cleared] = 0
    noise = np.maximum(whole - np.diag(fit.system.measurement), whole / 10)
    terms.of_kind(values, Kind.NOISE)[0, cleared] = np.log(noise[cleared])
    new = Fit.at(fit.setting, values)
    return new.step(Kind.INACTIVE) if new.value < np.inf else new
