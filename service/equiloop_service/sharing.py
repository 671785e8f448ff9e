"""Who gets the next actor. Actors are shared evenly between users, then between a user's jobs."""

from collections import Counter, defaultdict, deque
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from equiloop_worker.actor import BATCH_SECONDS

JOBS_AT_ONCE = 4
"""How many of a user's jobs are under way. Each holds its data in memory, so the rest wait."""
HELD_SECONDS = 0.5
"""An actor that has been busy this long is not expected back soon."""
UNFAIR_SECONDS = 5.0
"""How long an unfair share is borne before running units are ended for it."""


@dataclass(frozen=True, eq=False)
class Batch:
    units: list[int]
    started: float
    call: Any = None


@dataclass(eq=False)
class Turns:
    """What one job has left to run, what it is running, and how long its units take."""

    owner: str
    since: float
    pending: deque[int] = field(default_factory=deque)
    running: list[Batch] = field(default_factory=list)
    suspects: set[int] = field(default_factory=set)
    """Units of batches that failed. They run alone, so that the right one is blamed."""
    served: float = 0.0
    timed_units: int = 0
    timed_seconds: float = 0.0

    def seconds_for(self, units: int) -> float | None:
        return units * self.timed_seconds / self.timed_units if self.timed_units else None

    def take(self, actors: int) -> list[int]:
        """The next batch: long enough to be worth a call, and leaving work for the other actors."""
        size = 1
        if seconds := self.seconds_for(1):
            size = min(int(BATCH_SECONDS / seconds), len(self.pending) // (2 * actors))
        units = [self.pending.popleft()]
        while len(units) < size and self.suspects.isdisjoint((units[0], self.pending[0])):
            units.append(self.pending.popleft())
        return units

    def put_back(self, units: list[int]) -> None:
        self.pending.extendleft(reversed(units))


def next_to_run(jobs: Collection[Turns], actors: int, now: float) -> Turns | None:
    """The job that an idle actor should work for, if any.

    While long units hold all `actors`, a job with nothing running gets a spare one. A user who has
    something running gets only the first spare, so that the next is left for somebody else.
    """
    running = _running(jobs)
    job = _neediest(jobs, running)
    if job is None or running.total() < actors:
        return job
    held = sum(now - batch.started >= HELD_SECONDS for other in jobs for batch in other.running)
    deserves = not job.running and (not running[job.owner] or running.total() == actors)
    return job if deserves and held >= actors > 0 else None


def next_to_end(jobs: Collection[Turns], actors: int, now: float) -> tuple[Turns, Batch] | None:
    """A long unit to end and run again later, so that another user gets a fair share.

    It is the newest of the user who has most, but not a job's only one if that can be helped. They
    keep as many as the other gets, so nobody is ended back and forth, and their oldest finishes.
    """
    running = _running(jobs)
    job = _neediest(jobs, running)
    coming = max(actors - running.total(), 0)
    if job is None or not running or now - job.since < UNFAIR_SECONDS:
        return None
    owner, most = running.most_common(1)[0]
    if most - (running[job.owner] + coming) < 2 or len(job.pending) <= coming:
        return None
    theirs = [(other, batch) for other in jobs if other.owner == owner for batch in other.running]
    other, batch = max(theirs, key=lambda pair: (len(pair[0].running) > 1, pair[1].started))
    lost, gained = now - batch.started, job.seconds_for(len(job.pending))
    return (other, batch) if lost >= UNFAIR_SECONDS and (gained is None or gained > lost) else None


def share_of(job: Turns, jobs: Collection[Turns], actors: int) -> float:
    """How many actors the job gets in the long run."""
    by_owner = Counter(other.owner for other in jobs)
    return actors / max(len(by_owner), 1) / max(by_owner[job.owner], 1)


def _running(jobs: Collection[Turns]) -> Counter[str]:
    return Counter(job.owner for job in jobs for _ in job.running)


def _neediest(jobs: Collection[Turns], running: Counter[str]) -> Turns | None:
    served: dict[str, float] = defaultdict(float)
    for job in jobs:
        served[job.owner] = max(served[job.owner], job.served)
    return min(
        (job for job in jobs if job.pending),
        key=lambda job: (running[job.owner], served[job.owner], len(job.running), job.served),
        default=None,
    )
