"""How sure a fit is: of each edge, of each reagent's targets, and of its slopes."""

import numpy as np
from scipy.special import expit, softmax

from equiloop.models.full.fit import Fit
from equiloop.models.full.selection import Neighbourhood
from equiloop.models.full.stepwise import Quadratic, changes, swaps
from equiloop.models.full.terms import OF_EXPOSURES, Kind

ACTIONS = Kind.SHIFT, Kind.ACTIVITY, Kind.GAIN, Kind.READING
"""The ways in which a reagent acts on a variable."""
STATED_ODDS = 3.0
"""That a lab is right about a target, where the data cannot say."""
NEGLIGIBLE = 1e-3


def beliefs(near: Neighbourhood) -> tuple[np.ndarray, np.ndarray]:
    """The probability of each edge, and that each exposure acts on each variable, given the rest.

    A stated action is always in the model. Its probability comes from how much the data have
    lowered the density at zero (Savage and Dickey).
    """
    setting, q, listed = near.fit.setting, near.quadratic, near.listed
    terms, place = setting.terms, setting.terms.table.place[listed]
    absent = np.ones(terms.initial.shape)
    absent.flat[place] = _absence(q, np.isin(terms.table.kind[listed], OF_EXPOSURES))
    edges = 1 - np.exp(terms.by_edge(listed, np.log(absent.flat[place] + 1e-300)))
    if setting.constraints.acyclic or setting.constraints.limit < edges.size:
        edges *= near.fit.graph  # one more edge may not be allowed

    always = terms.table.family[listed] < 0
    variance, prior = -np.diag(q.swept)[always], setting.precision[listed[always]]
    centre = terms.table.centre[listed[always]]
    evidence, stated = np.zeros(absent.shape), np.zeros(absent.shape, bool)
    evidence.flat[place[always]] = (
        q.value[always] ** 2 / variance - centre**2 * prior + np.log(variance * prior)
    )
    stated.flat[place[always]], absent.flat[place[always]] = True, 1
    for_stated = expit(
        sum(terms.of_kind(evidence, kind) for kind in ACTIONS) / 2 + np.log(STATED_ODDS)
    )
    unseen = 1 - for_stated * np.any([terms.of_kind(stated, kind) for kind in ACTIONS], axis=0)
    targets = 1 - unseen * np.prod([terms.of_kind(absent, kind) for kind in ACTIONS], axis=0)
    relayed = 1 - terms.of_kind(absent, Kind.RELAY).prod(1, keepdims=True)
    targets += (1 - targets) * relayed * setting.layout.aimed
    return edges * (edges > NEGLIGIBLE), targets * (targets > NEGLIGIBLE)


def _absence(q: Quadratic, of_exposure: np.ndarray) -> np.ndarray:
    """The chance that each term is out. A reagent's may go, or give way to another that moves the
    same variables, and no redraw tells those apart."""
    change = changes(q)
    loss, rival = swaps(q._replace(held=q.held | ~of_exposure), change, -np.log(NEGLIGIBLE))
    contested = np.flatnonzero(rival >= 0)
    ways = -np.c_[0 * contested, change[contested], loss[contested]]
    kept, _, replaced = softmax(ways, axis=1).T
    absent = expit(np.where(q.inside, -change, change))
    absent[contested] = 1 - kept
    np.multiply.at(absent, rival[contested], 1 - replaced)
    return absent


def slope_spread(fit: Fit) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    """The edges, and a matrix whose product with its transpose is their slopes' covariance."""
    table, edges = fit.setting.terms.table, np.nonzero(fit.graph)
    cause, effect = table.cause[fit.inside], table.column[fit.inside]
    parts = ((edges[0][:, None] == cause) & (edges[1][:, None] == effect)) * fit.per_slope
    values, vectors = np.linalg.eigh(fit.equations(fit.inside)[0])
    return edges, parts @ (vectors / np.sqrt(np.maximum(values, 1e-9)))
