"""The full model's restarts.

The search proposes graphs on a draft from which the nuisances are taken out. The model's own steps
then choose among all its terms, which gives a better draft.
"""

from dataclasses import replace

import numpy as np

from equiloop.basics.options import ModelOptions
from equiloop.models.full.draft import corrected_sample
from equiloop.models.full.fit import Fit
from equiloop.models.full.potency import dosed
from equiloop.models.full.selection import LEAST_GAIN, climb
from equiloop.models.full.setting import Setting
from equiloop.models.full.sparser import simplified
from equiloop.models.full.starts import turned, uprooted, with_factor, with_slopes
from equiloop.models.full.terms import Kind
from equiloop.models.paper.sample import Model
from equiloop.models.paper.scoring import PaperScore
from equiloop.numerics.graphs import paths
from equiloop.structure.explore import find_graphs

PATCHES = Kind.BEND, Kind.CURVE, Kind.STRAY, Kind.RELAY
"""These can hide any wrong graph's errors, so they come last."""
TEMPERS = 1.0, 3.0, 1.0, 0.3
"""Searches start with more or less faith in the covariances, and so take different ways."""
FEW_ROUNDS, MANY_ROUNDS = 4, 12
"""Of steps: enough to tell a good start from a bad one, and to end at an optimum."""
WITHIN_REACH = 60.0
"""A start that is further behind after a few rounds is given up."""
DRAFT_EDGES = 1.5
"""For each variable. A draft may have a few more than this, or than the fit behind it."""
MILD, GROSS = 0.33, 0.08
"""Shares of the cells that misfit leaves. Below the second it calls for more searches."""
MOST_KICKS = 1.5
"""For each restart. A search takes none where misfit is `MILD`, and about one where `GROSS`."""
PATIENCE = 4
"""A search ends early when a fourth of its restarts in a row have gained nothing."""


def optima(setting: Setting, restarts: int, rng: np.random.Generator, number: int) -> list[Fit]:
    """The best first. Gross misfit makes many, and one alone would be sure of its quirks."""
    fits = [best_fit(setting, restarts, rng, number)]
    for k in range(1, min(int(GROSS / fits[0].trust) + 1, len(TEMPERS))):
        fits.append(best_fit(setting, restarts, rng, number + k))
    return sorted((fit for fit in fits if fit.value < np.inf), key=lambda fit: fit.evidence) or fits


def best_fit(setting: Setting, restarts: int, rng: np.random.Generator, number: int = 0) -> Fit:
    """From nothing. Its dispersion is its own, so it has an `evidence`."""
    d = len(setting.constraints.required)
    first = setting.tempered(TEMPERS[number % len(TEMPERS)]).without(*PATCHES)
    fit = with_slopes(first, np.zeros((d, d)))
    if setting.moments.replicated:
        fit = _with_factors(_first_graph(fit, rng), rng)
    else:  # a draft needs covariances
        fit = climb(fit, MANY_ROUNDS)
    fit = dosed(fit.under(setting.without(Kind.STRAY))).with_own_misfit()
    fit, idle = _learnt(_unmasked(fit)), 0
    for restart in range(restarts):
        plain = fit.under(fit.setting.without(*PATCHES))
        drafted = restart % 4 == 0 and setting.moments.replicated
        new = _proposed(plain, rng, *rng.random(2) < 0.5) if drafted else uprooted(plain, rng)
        new = climb(new, FEW_ROUNDS).under(fit.setting)
        if new.value < fit.value + WITHIN_REACH and not np.array_equal(new.inside, fit.inside):
            new = climb(simplified(new, rng), FEW_ROUNDS)
        fit, idle = (_learnt(new), 0) if new.value < fit.value - 1 else (fit, idle + 1)
        if idle * PATIENCE >= restarts:
            break
    kicks = int(restarts * np.clip(GROSS / fit.trust - GROSS / MILD, 0, MOST_KICKS))
    fit = _shaken(simplified(fit, rng, thorough=True), kicks, rng)
    # A stray reading can excuse any edge that an experiment refutes, so the graph is chosen first.
    return climb(fit.under(replace(fit.setting, free=setting.free)), FEW_ROUNDS).dispersed()


def _shaken(fit: Fit, kicks: int, rng: np.random.Generator) -> Fit:
    """A fit's wells have grown to excuse its faults, so each trial is judged under its own."""
    start = fit
    for kick in range(kicks if fit.value < np.inf else 0):
        new = (turned, uprooted)[kick % 2](fit, rng) if kick else fit
        new = dosed(_unmasked(new) if kick % 4 < 2 else climb(new, FEW_ROUNDS))
        if new.value < np.inf:
            new = new.under(replace(new.setting, free=fit.setting.free))
            new = climb(new.with_own_wells().with_own_wells(), FEW_ROUNDS)
            fit = new if new.value_with_wells < fit.value_with_wells - LEAST_GAIN else fit
    return fit if fit is start else _learnt(fit)


def _unmasked(fit: Fit) -> Fit:
    """With what wells could hide. Their error, if learnt first, would grow to cover every shift
    that a term of `PATCHES` is there to explain."""
    return climb(fit.with_wells(fit.setting.dispersion.wells.narrowed()), FEW_ROUNDS)


def _learnt(fit: Fit) -> Fit:
    return climb(dosed(fit).dispersed(), MANY_ROUNDS, learn=True).dispersed()


def _best(*fits: Fit) -> Fit:
    return min(fits, key=lambda fit: fit.value)


def _polished(fit: Fit, rng: np.random.Generator, rival: float) -> Fit:
    return simplified(climb(fit, MANY_ROUNDS), rng) if fit.value < rival + WITHIN_REACH else fit


def _proposed(fit: Fit, rng: np.random.Generator, found_targets: bool, shifts: bool) -> Fit:
    """The search's best graph on the draft, with the other terms chosen for it."""
    setting, d = fit.setting, len(fit.graph)
    rules = setting.constraints
    most = int(max(fit.graph.sum(), DRAFT_EDGES * d) + d // 2)
    score = PaperScore.of(corrected_sample(fit, found_targets, shifts), Model.of(ModelOptions()))
    score = score._replace(tuning=score.tuning._replace(exact_work=0.0))  # the fit judges it
    without_loops = rules.acyclic or not np.diag(paths(rules.required)).any()
    sparse = replace(rules, limit=min(rules.limit, most), acyclic=without_loops)
    found = find_graphs(score, sparse, 1, rng)
    # A draft that wants ever more edges lacks a nuisance, and loops in its place take long to fit.
    if without_loops and not rules.acyclic and np.sum(found.links[0] == 0) < sparse.limit:
        found = find_graphs(score, rules, 1, rng)
    slopes, first = np.zeros((d, d)), found.links[0] == 0
    slopes[tuple(found.links[1:, first])] = found.slopes[first]
    new = with_slopes(setting, slopes, like=fit)
    return climb(new.under(setting.without(Kind.EDGE)), 1).under(setting)


def _first_graph(empty: Fit, rng: np.random.Generator) -> Fit:
    """With no hidden factor, and with one: edges that stand in for it leave no trace of it."""
    fit = climb(_proposed(empty, rng, False, True), FEW_ROUNDS)
    if (sized := with_factor(empty, Kind.SIZE)) is not None:
        sized = climb(sized, FEW_ROUNDS)
        fit = _best(fit, sized, climb(_proposed(sized, rng, True, True), FEW_ROUNDS))
    fit = _polished(fit, rng, np.inf)
    again = _proposed(fit, rng, True, True)
    same = np.array_equal(again.graph, fit.graph)
    return fit if same else _best(fit, _polished(climb(again, FEW_ROUNDS), rng, fit.value))


def _with_factors(fit: Fit, rng: np.random.Generator) -> Fit:
    """One more factor, for as long as pairs or shared misfit hint at one and it gains."""
    while fit.value < np.inf and fit.hints_at_factor:
        more = _best(fit, *(_with_one_more(fit, kind, rng) for kind in (Kind.SIZE, Kind.STATE)))
        if not more.value < fit.value - 1:
            break
        fit = more
    return simplified(fit, rng, thorough=True)


def _with_one_more(fit: Fit, kind: Kind, rng: np.random.Generator) -> Fit:
    """A factor that fades, and has replaced no pairs, only leads back to the fit."""
    if (start := with_factor(fit, kind)) is None:
        return fit
    new = climb(start, FEW_ROUNDS)
    lasts = new.factors > fit.factors or fit.has(Kind.PAIR).any()
    return _polished(new, rng, fit.value) if lasts else fit
