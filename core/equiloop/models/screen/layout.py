"""What was done in each condition of a screen.

A *push* moves genes directly. Each reagent is one. So is each condition that shares its reagents
with others, or has none: what one guide alone does is then no edge of its gene.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, eye_array, hstack

from equiloop.data.study import Study


@dataclass(frozen=True, eq=False)
class Layout:
    given: csr_array  # conditions by reagents
    reagent: np.ndarray  # of each stated aim
    target: np.ndarray
    on_activity: np.ndarray
    genes: int
    alone: np.ndarray  # the conditions that are pushes of their own

    @classmethod
    def of(cls, study: Study) -> "Layout":
        aims: dict[tuple[int, int], bool] = {}
        for r, reagent in enumerate(study.reagents):
            for i in (i for i in reagent.interventions if i.target):
                aim = r, study.index(i.target)
                aims[aim] = aims.get(aim, False) or i.type == "activity"
        reagent, target = np.array(list(aims), int).reshape(-1, 2).T
        given = study.given
        alone = np.flatnonzero(~(given & (given.sum(0) == 1)).any(1))
        kinds = np.array(list(aims.values()), bool)
        return cls(csr_array(given * 1.0), reagent, target, kinds, len(study.variables), alone)

    @property
    def reagents(self) -> int:
        return int(self.given.shape[1])

    def pushes(self, exposure: csr_array) -> csr_array:
        """Conditions by pushes, from how strongly each reagent acts in each condition."""
        return hstack([exposure, eye_array(exposure.shape[0], format="csc")[:, self.alone]], "csr")

    def on_aims(self, values: np.ndarray) -> csr_array:
        """Reagents by genes."""
        return csr_array((values, (self.reagent, self.target)), (self.reagents, self.genes))

    def by_target(self, shifts: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """Genes by genes: the shifts of all the row's conditions, in standard errors. A gene has
        none where it is a target itself."""
        return pooled(csr_array(self.aimed * 1.0), shifts, ~self.aimed / errors)

    @cached_property
    def aimed(self) -> np.ndarray:
        """Conditions by genes."""
        return (self.given @ self.on_aims(np.ones(len(self.target)))).toarray() > 0

    @cached_property
    def tested(self) -> np.ndarray:
        """The genes that have an experiment of their own."""
        return np.isin(np.arange(self.genes), self.target)

    @cached_property
    def stated(self) -> np.ndarray:
        """The reagents that have a stated target."""
        return np.isin(np.arange(self.reagents), self.reagent)


def pooled(members: csr_array, shifts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each group's mean shifts, in standard errors. `members` is conditions by groups."""
    return members.T @ (weights * shifts) / np.sqrt(members.T @ weights + 1e-12)
