"""The paper's model as the search sees it. `models/score.py` says what each method must do.

Moves are ranked on the draft, which is linear and Gaussian. Under another prior or noise, a
family's cost is corrected by an exact fit of that family outside any loop.
"""

import math
from typing import NamedTuple

import numpy as np

from equiloop.models.paper.draft import Draft, commit, copy_draft, draft_score, propose
from equiloop.models.paper.effects import feedback_change, trace_effects
from equiloop.models.paper.estimate import Regression, fit_family
from equiloop.models.paper.ledger import (
    Ledger,
    component_verdict,
    family_key,
    row_of,
    sign_mechanisms,
)
from equiloop.models.paper.sample import Model, Sample
from equiloop.models.score import NO_PARENT, SCORE, VERDICT, Tally, Tuning, affects
from equiloop.numerics.algebra import add_scaled
from equiloop.numerics.graphs import component_labels
from equiloop.numerics.kernels import inlined_kernel, inner_kernel, lean_kernel

LINEAR = Tuning(draft_error=2.0, exact_work=10_000.0, trusts_loops=True, restarts_make_loops=True)
"""The draft errs only in how uncertain a loop's slopes are, so a few exact scores suffice."""
NONLINEAR = Tuning(300.0, 75_000.0, trusts_loops=False, restarts_make_loops=False)
"""A loop's slopes differ by condition, and on real data the draft misses hundreds. The work is what
keeps a job within ten times the linear one."""
THOROUGH = NONLINEAR._replace(exact_work=7 * NONLINEAR.exact_work, restarts_make_loops=True)
"""Loops made on the draft's word lead to other optima, and need more mending."""
SECH_WORK = 4
"""Times the work, since every fit reads the cells."""

FEWEST_CORRECTED, CORRECTED_SITES = 2, 80
"""Of a variable's additions, the draft's best are corrected: two, or under the nonlinear prior,
where it ranks worse, as many as have about so many sites; half of that with sech noise."""
USELESS = 8.0
"""An addition that would lose this much is taken to stay useless while loops change around it."""


class PaperScore(NamedTuple):
    sample: Sample
    model: Model
    tuning: Tuning
    tally: Tally
    ledger: Ledger
    sums: Regression
    shortlist: int  # how many of a variable's additions are corrected; 0 if the draft needs none
    uncorrected: np.ndarray  # (d,): the changes that the draft gave to the other additions
    one_family: np.ndarray  # (d, d): a graph with no edges but those being corrected
    inhibited: np.ndarray  # (d,): whether a variable's activity is changed anywhere
    revisions: np.ndarray  # (1,): the last number that was given to a change in a draft

    @classmethod
    def of(cls, sample: Sample, model: Model, thorough: bool = False) -> "PaperScore":
        """`thorough` matters under the nonlinear prior alone. A score may serve several searches,
        and `sample.mechanisms` may be edited between them."""
        d, conditions = sample.mechanisms.role.shape
        tuning, shortlist = LINEAR, FEWEST_CORRECTED * model.sech
        if model.nonlinear:
            tuning = THOROUGH if thorough else NONLINEAR
            shortlist = max(FEWEST_CORRECTED, CORRECTED_SITES // (1 + model.sech) // conditions)
        return cls(
            sample,
            model,
            tuning._replace(exact_work=tuning.exact_work * (SECH_WORK if model.sech else 1)),
            Tally(np.zeros(1), np.zeros(1, np.int64)),
            Ledger.empty(d, conditions),
            Regression.empty(d, conditions),
            shortlist,
            uncorrected=np.zeros(d),
            one_family=np.zeros((d, d), bool),
            inhibited=np.zeros(d, bool),
            revisions=np.zeros(1, np.int64),
        )

    def new_draft(self) -> Draft:
        return Draft.empty(*self.sample.mechanisms.role.shape)

    @lean_kernel
    def begin(self) -> None:
        sign_mechanisms(self.ledger, self.sample.mechanisms)
        for i in range(len(self.inhibited)):
            self.inhibited[i] = False
            for acted_on in self.sample.mechanisms.inhibited[i]:
                self.inhibited[i] |= acted_on != 0

    @lean_kernel
    def rank(self, draft: Draft, j: int, acyclic: bool, change: np.ndarray) -> None:
        """Additions that leave the mechanisms as they are come all at once, from one factor."""
        sample, sums, memo = self.sample, self.sums, self.ledger.moves
        columns, scale, no_candidates = sums.family.columns, self.model.slope_scale, change[:0]
        trace_effects(sample, draft, sums.effects, j, acyclic)
        at_once = self.uncorrected
        for i in range(len(change)):
            at_once[i] = math.inf if self.inhibited[i] or draft.graph[i, j] else change[i]
        q = propose(draft, columns, j, NO_PARENT)
        family, on_loop = family_key(self.ledger, j, columns[1 : q - 1]), False
        for a in range(1, q - 1):
            on_loop |= affects(draft, j, columns[a])
        now, _ = fit_family(sample, draft, sums, q, scale, False, at_once)
        for i in range(len(change)):
            if change[i] != 0 or not (self.inhibited[i] or draft.graph[i, j]):
                change[i] = at_once[i]
                continue
            # Away from loops, a move's worth depends on the parents alone. The key is a sum, since
            # exclusive or would give a move the key of its undoing.
            looped = not acyclic and (on_loop or affects(draft, j, i))
            key = 3 * family + self.ledger.token[i, j] + looped
            row = row_of(memo, key)
            if memo.keys[row] == key:
                change[i] = memo.values[row]
                continue
            q = propose(draft, columns, j, i)
            change[i] = fit_family(sample, draft, sums, q, scale, False, no_candidates)[0] - now
            if not looped or (change[i] > USELESS and not draft.graph[i, j]):
                memo.keys[row], memo.values[row] = key, change[i]
        if self.shortlist:
            _correct(self, draft, j, change)

    @lean_kernel
    def take(self, draft: Draft, j: int, toggled: int, acyclic: bool, worst: float) -> bool:
        sample, sums, no_candidates = self.sample, self.sums, self.uncorrected[:0]
        correction = _correction(self, draft, j, toggled) if self.shortlist else 0.0
        trace_effects(sample, draft, sums.effects, j, acyclic)
        q = propose(draft, sums.family.columns, j, toggled)
        scale = self.model.slope_scale
        cost, ridge = fit_family(sample, draft, sums, q, scale, True, no_candidates)
        if not cost < math.inf:
            return False
        feedback = 0.0 if acyclic else feedback_change(sample, draft, sums.effects, sums.family, q)
        if not cost + correction + feedback - draft.cost[j] < worst:
            return False
        commit(draft, sums.family, q)
        self.revisions[0] += 1
        draft.cost[j], draft.ridge[j] = cost + correction, ridge
        draft.feedback[0] += feedback
        draft.revision[j] = self.revisions[0]
        return True

    @lean_kernel
    def estimate(self, draft: Draft) -> float:
        return draft_score(draft)

    @inner_kernel
    def judge(self, draft: Draft, ceiling: float) -> np.ndarray:
        """The largest component goes last, when the others have shown how much it may score."""
        d, label = len(draft.degree), component_labels(draft.graph)
        sizes, largest = np.full(d, 0), 0
        for j in range(d):
            sizes[label[j]] += 1
            largest = label[j] if sizes[label[j]] > sizes[largest] else largest
        variables, total = np.full(d, 0), np.zeros(VERDICT)
        for turn in range(1, d + 1):
            first, count, key = (largest + turn) % d, 0, 0
            for j in range(d if sizes[first] else 0):
                if label[j] == first:
                    variables[count], count = j, count + 1
                    key ^= family_key(self.ledger, j, draft.parents[j, : draft.degree[j]])
            if count:
                left = ceiling - total[SCORE] if turn == d else math.inf
                verdict = _verdict(self, draft, draft.graph, variables[:count], key, left)
                add_scaled(total, 1.0, verdict)
        return total

    @lean_kernel
    def copy(self, into: Draft, draft: Draft) -> None:
        copy_draft(into, draft)

    @lean_kernel
    def slope(self, draft: Draft, j: int, place: int) -> float:
        return draft.slopes[j, -1, place]


@inlined_kernel
def _verdict(
    score: PaperScore, draft: Draft, graph: np.ndarray, members: np.ndarray, key: int, most: float
) -> np.ndarray:
    sample, model, memo = score.sample, score.model, score.ledger.verdicts
    return component_verdict(sample, model, memo, score.tally, draft, graph, members, key, most)


@inner_kernel
def _correction(score: PaperScore, draft: Draft, j: int, toggled: int) -> float:
    """How the model's score differs from the draft's, for these parents outside any loop."""
    sums, memo, columns = score.sums, score.ledger.corrections, score.sums.family.columns
    q = propose(draft, columns, j, toggled)
    key = family_key(score.ledger, j, columns[1 : q - 1])
    row = row_of(memo, key)
    if memo.keys[row] != key:
        for a in range(1, q - 1):
            score.one_family[columns[a], j] = True
        exact = _verdict(score, draft, score.one_family, columns[q - 1 : q], key, math.inf)[SCORE]
        score.one_family.fill(False)
        trace_effects(score.sample, draft, sums.effects, j, True)
        scale, no_candidates = score.model.slope_scale, score.uncorrected[:0]
        drafted, _ = fit_family(score.sample, draft, sums, q, scale, False, no_candidates)
        memo.keys[row], memo.values[row] = key, exact - drafted if drafted < math.inf else 0.0
    return memo.values[row]


@inlined_kernel
def _correct(score: PaperScore, draft: Draft, j: int, change: np.ndarray) -> None:
    """Turn the draft's changes into the model's, for each parent and the best candidates."""
    now, left = _correction(score, draft, j, NO_PARENT), score.uncorrected
    for i in range(len(change)):
        if draft.graph[i, j] and change[i] < math.inf:
            left[i], change[i] = math.inf, change[i] + _correction(score, draft, j, i) - now
        else:
            left[i], change[i] = change[i], math.inf
    for _ in range(score.shortlist):
        best = 0
        for i in range(len(left)):
            best = i if left[i] < left[best] else best
        if left[best] < math.inf:
            change[best] = left[best] + _correction(score, draft, j, best) - now
            left[best] = math.inf
