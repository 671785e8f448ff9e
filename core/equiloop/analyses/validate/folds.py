"""Which conditions can be predicted from the rest, by what, and which are held out together."""

from typing import NamedTuple

import numpy as np

from equiloop.analyses.validate.options import ValidateOptions
from equiloop.data.study import Study

FOLDS = 10
LEARNT, DEPTH, TYPICAL = "its reagents elsewhere", "its targets' levels", "the other inhibitors"


class Case(NamedTuple):
    """Conditions with one treatment. They go out together, or one would foretell another."""

    conditions: np.ndarray
    measured: np.ndarray  # the targets whose own means give the strength
    needs: list[np.ndarray]  # one of each of these sets of conditions must stay in
    rests_on: list[str]


def cases(study: Study, options: ValidateOptions) -> list[Case]:
    full = options.model == "full"
    group = study.treatments if full else np.arange(len(study.conditions))
    treated = dict.fromkeys(group[study.given.any(1)].tolist())
    found = [case for g in treated if (case := _case(study, group == g, full))]
    # A reagent of the type activity may as well activate, so this guess is for want of better.
    sure = [case for case in found if TYPICAL not in case.rests_on]
    return sure if 2 * len(sure) >= len(found) else found


def _case(study: Study, own: np.ndarray, full: bool) -> Case | None:
    measured, needs, rests_on = np.zeros(len(study.variables), bool), [~own], set()
    for r in np.flatnonzero(study.given[own.argmax()]):
        reagent, elsewhere = study.reagents[r], study.given[:, r] & ~own
        for i in reagent.interventions:
            # Knockdowns with no name may differ in strength.
            learnt = full and elsewhere.any() and (reagent.named or i.type != "mechanism")
            if i.type in ("perfect", "abundance") or (
                i.type == "mechanism" and full and not learnt
            ):
                measured[study.index(i.target)] = True
                rests_on.add(DEPTH)
            elif learnt:
                needs.append(elsewhere)
                rests_on.add(LEARNT)
            elif full and i.type == "activity":
                needs.append(study.targets("activity").any(1) & ~own)
                rests_on.add(TYPICAL)
            else:
                return None
    case = Case(np.flatnonzero(own), measured, needs, sorted(rests_on))
    return case if all(need.any() for need in needs) else None


def folds(found: list[Case], options: ValidateOptions) -> list[list[Case]]:
    """The cases are dealt out in turn. One that would take away what its fold needs goes on to the
    next fold, or to a new one."""
    count = options.folds or (FOLDS if options.model == "full" else len(found))
    dealt: list[list[Case]] = [[] for _ in range(min(count, len(found)))]
    for k, case in enumerate(found):
        turn = dealt[k % count :] + dealt[: k % count]
        if (fold := next((f for f in turn if _possible([*f, case])), None)) is None:
            dealt.append(fold := [])
        fold.append(case)
    return [fold for fold in dealt if fold]


def _possible(fold: list[Case]) -> bool:
    seen = np.ones(len(fold[0].needs[0]), bool)
    seen[np.concatenate([case.conditions for case in fold])] = False
    return all((need & seen).any() for case in fold for need in case.needs)
