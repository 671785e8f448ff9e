"""What a screen's clearest effects say before any fit: whether cells covary as the experiments
would have it, and how much of its activity a target loses beyond what its own reading shows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincc

from equiloop.models.screen.layout import Layout
from equiloop.models.screen.readings import Readings

CLEAR_EFFECT, CLEAR_COVARIANCE = 4.0, 2.0
"""In standard errors."""
LEAST_AGREEMENT = 0.75
"""Of the clear effects: the share that must show between cells too, for the covariance to count."""
FEW_EFFECTS = 5
"""So many that agree measure the knockouts' depth, even if too few genes have them to trust all."""
KNOCKOUT = 2.0
"""Where nothing measures it, a knockout counts as this fall of its gene at least: to a seventh."""
KNOCKDOWN = 0.6
"""If most targets' counts fall so far, to about half, the guides act through the transcripts."""
LEAST_DOUBT = 0.25
"""The prior standard deviation of an unseen loss that the covariance can measure."""


@dataclass(frozen=True, eq=False)
class Agreement:
    effects: int  # clear ones, that the covariance could have shown
    shown: int
    trusted: bool
    own: np.ndarray  # of each aim: its target's shift
    unseen: np.ndarray  # of each aim: the prior mean of its target's further loss, or gain
    unseen_sd: np.ndarray
    direction: int  # 1 in a screen that raises its targets, and else −1

    @classmethod
    def of(cls, readings: Readings, layout: Layout, *, counts: bool) -> "Agreement":
        """With no target to check it, the covariance counts, but not that of a screen of counts."""
        target, aims = layout.target, (layout.reagent, layout.target)

        def pooled(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            information = layout.given.T @ weights + 1e-12
            mean = layout.given.T @ (weights * readings.shifts) / information
            return mean, mean * np.sqrt(information)

        own, own_z = (x[aims] for x in pooled(1 / readings.errors))
        shifts, z = (x[layout.reagent] for x in pooled(~layout.aimed / readings.errors))
        moved = np.abs(own_z) > CLEAR_EFFECT
        direction = 1 if np.sign(own[moved]).sum() > 0 else -1

        covariance, variance = readings.covariance[target], np.diag(readings.covariance)
        error = np.sqrt(np.outer(variance[target], variance) / readings.freedom)
        expected = (
            np.abs(shifts)
            * readings.spread[target, None]
            / np.maximum(np.abs(own), KNOCKOUT)[:, None]
        )
        clear = (np.abs(z) > CLEAR_EFFECT) & (expected > CLEAR_COVARIANCE * error)
        shown = clear & (direction * np.sign(shifts) * covariance > expected / 2)
        # One regulator's effects share much, and count as the square root of their number.
        votes = 1 / np.sqrt(np.maximum(clear.sum(1), 1))
        pro, contra = votes @ shown.sum(1), votes @ (clear & ~shown).sum(1)
        chance = betaincc(1 + pro, 1 + contra, LEAST_AGREEMENT)
        trusted = bool(chance > 0.75) if len(target) else not (counts and layout.reagents)

        seen, free = direction * own, layout.on_activity | ~moved
        unseen, doubt = np.maximum(KNOCKOUT - seen, 0), 0.0
        enough = 1 if trusted else max(LEAST_AGREEMENT * clear.sum(), FEW_EFFECTS)
        if counts and not trusted and len(seen) and (usual := np.median(seen)) > KNOCKDOWN:
            unseen = np.maximum(usual - seen, 0) * ~moved
        elif shown.sum() >= enough:
            aim = np.nonzero(shown)[0]
            acting = shifts[shown] * readings.spread[target[aim]] / covariance[shown]
            unseen = max(np.median(direction * acting - seen[aim]), 0)
            doubt = max(unseen / 2, LEAST_DOUBT)
        effects = int(clear.sum()), int(shown.sum())
        return cls(*effects, trusted, own, free * unseen, free * doubt, direction)
