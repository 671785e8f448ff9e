"""Every parameter that the model could have. A graph is a choice among the edges, and the evidence
chooses among the other terms in the same way."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from equiloop.models.full.moments import Measured


class Kind(IntEnum):
    """Each kind is a matrix with a column for each variable. Its rows are in brackets."""

    EDGE = 0  # [causes] the slopes between cells
    BEND = 1  # [causes] what a slope between conditions has beyond that. Alone, it too is an edge.
    PAIR = 2  # [earlier variables] a hidden cause of two: the covariance of their noises
    NOISE = 3  # the logarithm of the noise's variance
    BLUR = 4  # the variance of the measurement
    DIM = 5  # the same, where it fades as the signal gets brighter
    SIZE = 6  # [factors] a hidden factor's share in the measurement
    STATE = 7  # [factors] a hidden factor's push within the system
    CURVE = 8  # how the outgoing slopes grow with the variable's level
    INACTIVE = 9  # the level at which the variable has no effect, from its resting mean
    SHIFT = 10  # [exposures] a push
    ACTIVITY = 11  # [exposures] the fraction lost of the outgoing slopes
    GAIN = 12  # [exposures] the fraction lost of the incoming slopes
    SPREAD = 13  # [exposures] added to NOISE
    STRAY = 14  # [exposures] a shift of one condition's measurement alone
    RELAY = 15  # [exposures] a push by way of the inhibited target: an edge that cells do not show
    READING = 16  # [exposures] a shift of an inhibited target's measurement, which nothing follows


OF_EXPOSURES = tuple(kind for kind in Kind if kind >= Kind.SHIFT)
PUSHES = Kind.SHIFT, Kind.STRAY, Kind.READING
"""These are as large as the study's shifts."""
LINKS = Kind.EDGE, Kind.BEND, Kind.RELAY
"""Any of these makes an edge."""
UNSTATED, AIMED, UNKNOWN = range(GROUPS := 3)
"""A family is a kind's terms in one group: for a reagent, those off its stated targets, those on
them, and those of a reagent that has none."""
FAMILIES = GROUPS * len(Kind)
PANEL = 20
MOST_FACTORS = 5
"""Of either kind. A factor takes three variables to be told from noise."""
USUAL_LOSS, LOSS_DOUBT = 0.5, 0.4
"""Of a stated activity target's slopes, before the data speak: one in ten is an activator's."""
SLOPE_SCALE = 2.0
"""Wide enough that a loop and its mirror, whose slopes are reciprocal, both keep some weight."""
UNMEASURED = 10.0
"""A shift that was not measured may be this many times the usual size: it is as good as free."""
SCALES = {
    Kind.EDGE: SLOPE_SCALE,
    Kind.NOISE: 5.0,
    Kind.SPREAD: 3.0,
    Kind.INACTIVE: 1.5,
    Kind.ACTIVITY: 0.7,
}
"""Standard deviations of the priors. The others are 1, on standardized variables, or the size of
the study's shifts."""


class Table(NamedTuple):
    """One entry for each term that the study can have."""

    kind: np.ndarray
    row: np.ndarray
    column: np.ndarray
    cause: np.ndarray  # −1 unless the term makes an edge
    place: np.ndarray  # in the vector of all parameters
    family: np.ndarray  # terms of one family share their prior odds; −1 if it is always there
    centre: np.ndarray  # of its prior
    precision: np.ndarray
    positive: np.ndarray  # a variance, or an activity that is not stated: it can only be lost


@dataclass(frozen=True, eq=False)
class Terms:
    table: Table
    starts: list[int]
    """The first row of each kind, in the parameters as one matrix; last, the number of rows."""
    initial: np.ndarray
    """The parameters of a system with no edges, under the stated interventions."""
    number: np.ndarray
    """Each parameter's term, or −1 for one that keeps its initial value."""
    shift_scale: float

    @classmethod
    def of(cls, measured: Measured) -> "Terms":
        layout, m = measured.layout, measured.moments
        exposures, d = layout.stated["activity"].shape
        factors = min(d // 3, MOST_FACTORS)
        heights = [d, d, d, 1, 1, 1, factors, factors, 1, 1, *[exposures] * len(OF_EXPOSURES)]
        starts = np.cumsum([0, *heights]).tolist()
        rows = {kind: slice(starts[kind], starts[kind + 1]) for kind in Kind}
        centre, scale = np.zeros((starts[-1], d)), np.ones((starts[-1], d))
        possible, always, group = (np.zeros(centre.shape, kind) for kind in (bool, bool, int))
        for kind, size in SCALES.items():
            scale[rows[kind]] = size
        shift_scale = max(float(np.sqrt(np.mean(np.abs(m.shifts).max(1) ** 2))), 1.0)
        for kind in PUSHES:
            scale[rows[kind]] = shift_scale
        scale[rows[Kind.INACTIVE]] *= np.maximum(np.abs(measured.lowest), 1)
        scale[rows[Kind.INACTIVE]] *= np.where(layout.stated["activity"].any(0), 1, 0.2)
        centre[rows[Kind.INACTIVE]] = measured.lowest
        reach = np.hypot(measured.lowest, scale[rows[Kind.INACTIVE]][0])
        scale[rows[Kind.RELAY]] = reach[layout.inhibited, None]

        # A shift strays by as much as its missing values add to its error: a draw is no evidence.
        doubts = np.zeros((exposures, d))
        error = (1 / m.cells + measured.well_variance) / m.weights[:, None]
        added = error * m.missing / np.maximum(1 - m.missing, 1e-12)
        doubts[layout.is_condition] = np.minimum(np.sqrt(added), UNMEASURED * shift_scale)
        np.copyto(scale[rows[Kind.STRAY]], doubts, where=doubts > 0)

        stated, reagent = layout.stated, layout.is_reagent[:, None]
        cut = stated["abundance"] | stated["perfect"]
        aimed = layout.aimed
        unknown = reagent & ~aimed.any(1, keepdims=True)
        seen = reagent & (layout.regimes.max(0)[:, None] >= 0.5)  # in a covariance of its own
        # Without replicates, an unstated target cannot be told from an edge that is not straight.
        anywhere = reagent if m.replicated else unknown
        # Nor an unstated inhibitor from a push, and on a loop it could fit any interplay of two.
        inhibiting = reagent & m.replicated
        others = ~np.eye(d, dtype=bool)
        for kind, (must, may) in {
            Kind.EDGE: (False, others),
            Kind.BEND: (False, others & np.any(aimed.T, 1, keepdims=True) & m.judged.any()),
            Kind.PAIR: (False, np.triu(others) & m.replicated),
            Kind.NOISE: (True, True),
            Kind.BLUR: (False, m.replicated),
            Kind.DIM: (False, m.judged.sum() > 1),
            Kind.INACTIVE: (True, True),
            Kind.CURVE: (False, len(m.weights) > 1),
            Kind.SIZE: (False, m.replicated),
            Kind.STATE: (False, m.replicated),
            Kind.SHIFT: (cut | (stated["mechanism"] & reagent), aimed | anywhere),
            Kind.ACTIVITY: (stated["activity"] & reagent, stated["activity"] | inhibiting),
            Kind.GAIN: (cut & seen, aimed & seen),
            Kind.SPREAD: (cut & seen, seen),
            Kind.STRAY: (doubts > 0, layout.is_condition[:, None] & m.replicated),
            Kind.RELAY: (False, (layout.inhibited[:, None] >= 0) & ~aimed & m.judged.any()),
            Kind.READING: (False, stated["activity"]),
        }.items():
            always[rows[kind]], possible[rows[kind]] = must, may
        centre[rows[Kind.ACTIVITY]] = USUAL_LOSS * always[rows[Kind.ACTIVITY]]
        scale[rows[Kind.ACTIVITY]][always[rows[Kind.ACTIVITY]]] = LOSS_DOUBT
        centre[rows[Kind.GAIN]] = cut & reagent
        for kind in (Kind.SHIFT, Kind.ACTIVITY, Kind.GAIN, Kind.SPREAD, Kind.READING):
            group[rows[kind]] = AIMED * aimed + UNKNOWN * unknown

        place = np.flatnonzero(possible | always)
        line, column = np.divmod(place, d)
        kinds = np.searchsorted(starts, line, side="right") - 1
        family = np.where(always.flat[place], -1, GROUPS * kinds + group.flat[place])
        prior = centre.flat[place], scale.flat[place] ** -2
        number = np.full(centre.shape, -1)
        number.flat[place] = np.arange(len(place))
        positive = np.zeros(centre.shape, bool)
        positive[rows[Kind.BLUR]] = positive[rows[Kind.DIM]] = True
        positive[rows[Kind.ACTIVITY]] = reagent
        row = line - np.take(starts, kinds)
        cause = np.where(np.isin(kinds, LINKS), row, -1)
        cause[kinds == Kind.RELAY] = layout.inhibited[row[kinds == Kind.RELAY]]
        table = Table(kinds, row, column, cause, place, family, *prior, positive.flat[place])
        return cls(table, starts, centre, number, shift_scale)

    @cached_property
    def sizes(self) -> np.ndarray:
        """Of each family. A small panel counts as one of `PANEL` variables, or its odds against
        a link would be too low to hold back chance."""
        counts = np.bincount(self.table.family[self.table.family >= 0], minlength=FAMILIES)
        links = np.zeros((len(Kind), GROUPS), bool)
        links[[Kind.EDGE, Kind.BEND, Kind.PAIR, *OF_EXPOSURES]] = np.arange(GROUPS) != AIMED
        return counts * np.where(links.ravel(), max(PANEL / self.initial.shape[1], 1), 1)

    @cached_property
    def off_target(self) -> np.ndarray:
        """Of each term: that a reagent with stated targets acts on another variable."""
        families = [GROUPS * kind + UNSTATED for kind in (Kind.SHIFT, Kind.ACTIVITY, Kind.STRAY)]
        return np.isin(self.table.family, families)

    def by_edge(self, listed: np.ndarray, amounts: np.ndarray | float = 1.0) -> np.ndarray:
        """Causes by effects: the sum of an amount for each listed term, over those that make it."""
        d = self.initial.shape[1]
        sums = np.zeros((d + 1, d))
        np.add.at(sums, (self.table.cause[listed], self.table.column[listed]), amounts)
        return sums[:-1]

    def of_kind(self, matrix: np.ndarray, kind: Kind) -> np.ndarray:
        """A view of one kind's rows, in the parameters or in `number`."""
        return matrix[self.starts[kind] : self.starts[kind + 1]]
