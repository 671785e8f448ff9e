"""What a draw of a screen's terms says that treatments do."""

from collections.abc import Iterator

import numpy as np

from equiloop.data.study import Study
from equiloop.models.action import Action
from equiloop.models.screen.chain import Chain


def actions(
    chain: Chain, learnt_from: Study, study: Study, doses: np.ndarray, systems: int
) -> Iterator[Action]:
    """For each row of `doses`, which is by the reagents of `study`, as prepared.

    A knockout that the chain has not seen is taken to be as deep as those that it has.
    """
    layout, agreement, unit = chain.layout, chain.agreement, chain.readings.unit
    known = {reagent.name: r for r, reagent in enumerate(learnt_from.reagents)}
    unseen = agreement.direction * chain.unseen
    pushes, lost = chain.pushes + layout.on_aims(chain.own), layout.on_aims(unseen)
    depths = (agreement.own + unseen)[layout.on_activity]
    for row in doses:
        strength, guessed = np.zeros(layout.reagents), np.zeros(layout.genes)
        for r in np.flatnonzero(row):
            if (own := known.get(study.reagents[r].name)) is not None:
                strength[own] = _strength(chain, own, learnt_from.doses[:, own], row[r])
                continue
            for i in study.reagents[r].interventions:
                if i.type == "activity" and len(depths):
                    guessed[study.index(i.target)] = chain.rng.choice(depths)
        nothing = Action.none((systems, layout.genes))
        push, offset = strength @ pushes / unit, (strength @ lost + guessed) / unit
        yield nothing._replace(push=nothing.push + push, offset=nothing.offset + offset)


def _strength(chain: Chain, reagent: int, seen: np.ndarray, dose: float) -> float:
    """Between the doses that were seen, it follows a straight line; beyond them it stays."""
    if np.isnan(dose) or not len(levels := np.unique(seen[seen > 0])):
        return 1.0
    exposure = chain.exposure[:, [reagent]].toarray()[:, 0]
    strengths = [exposure[seen == level].mean() for level in levels]
    return float(np.interp(dose, [0, *levels], [0, *strengths]))
