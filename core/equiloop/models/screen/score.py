"""The score of a fitted screen: −log evidence times prior, by Laplace's approximation."""

import numpy as np
from scipy.special import betaln

from equiloop.models.screen.chain import Chain
from equiloop.models.screen.priors import precisions


def score(chain: Chain) -> float:
    """The covariance counts by its misfit, against a model that would match it."""
    weights, there = chain.weights, chain.slopes != 0
    used, d = weights > 0, len(there)
    total = ((weights * chain.residuals**2)[used] - np.log(weights[used] / 2 / np.pi)).sum() / 2
    precision = np.broadcast_to(precisions(chain.slopes), there.shape)[there]
    narrowed = precision * chain.doubts.toarray()[there] ** 2
    total += (precision * chain.slopes[there] ** 2 - np.log(narrowed)).sum() / 2
    total += _choice(there[:, :d]) + _choice(there[:, d:])
    if cells := chain.covariation:
        pairs = np.triu_indices(d, 1)
        variance = np.where(cells.hidden, cells.loose, cells.tight)[pairs]
        misfit = cells.residuals[pairs] ** 2 / variance + np.log(variance / cells.chance[pairs])
        total += misfit.sum() / 2 + _choice(cells.hidden[pairs])
        total += cells.loadings.size * np.log(chain.readings.freedom) / 2
    return float(total)


def _choice(there: np.ndarray) -> float:
    """−log of the chance of just these terms, if any share of them is as likely."""
    return float(-betaln(1 + there.sum(), 1 + there.size - there.sum()))
