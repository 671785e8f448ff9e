"""One actor for each CPU of the cluster, kept up as nodes and actors come and go.

A kernel cannot be interrupted and an actor takes seconds to start. So the pool also keeps a warm
spare, which holds no CPU, for work that must start while all the others are held.
"""

import time
from collections.abc import Callable, Collection
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import ray
import structlog
from ray.exceptions import RayTaskError

from equiloop_worker.actor import Actor, Plan
from equiloop_worker.pieces import code_version

MAX_SPARES = 4
GREETING_SECONDS = 2.0
SURPLUS_SECONDS = 60.0
"""A spare that is not needed is kept this long, in case it is needed again."""

log = structlog.get_logger()
RemoteActor: Any = ray.remote(Actor)


@dataclass(eq=False)
class Member:
    handle: Any
    spare: bool
    ready: bool = False
    busy: bool = False
    greeting: Future[str] | None = None
    used: float = field(default_factory=time.monotonic)


@dataclass(frozen=True, eq=False)
class Call:
    member: Member
    future: Future[Any]
    started: float


class UnitError(Exception):
    """The job's own code raised. The message is that of its error."""


class ActorLost(Exception):
    """The actor died, ran out of memory or lost its node."""


class Pool:
    """Not for several threads, except `share`. `wake` is called whenever an actor answers."""

    def __init__(self, limit: int | None, wake: Callable[[], None]) -> None:
        self.capacity = 0
        """How many calls should run at once."""
        self.fault: str | None = None
        """Why an actor could not be used, until one can."""
        self._limit = limit
        self._wake = wake
        self._members: list[Member] = []
        self._next_round = 0.0

    @staticmethod
    def share(value: Any) -> Any:
        """An argument for `call` that travels to each node once."""
        return ray.put(value)

    @classmethod
    def share_plan(cls, key: str, pickled: bytes) -> Any:
        return cls.share(Plan(key, np.frombuffer(pickled, np.uint8)))

    @property
    def busy(self) -> int:
        return sum(member.busy for member in self._members)

    @property
    def ready(self) -> int:
        """The actors that have started, spares included."""
        return sum(member.ready or member.busy for member in self._members)

    def has_idle(self) -> bool:
        return any(member.ready and not member.busy for member in self._members)

    def call(self, method: str, *arguments: Any) -> Call:
        """Start a method of `Actor` on an idle one."""
        member = min((m for m in self._members if m.ready and not m.busy), key=lambda m: m.spare)
        member.busy = True
        return Call(member, self._ask(member, method, *arguments), time.monotonic())

    def finish(self, call: Call) -> Any:
        """The value of a call that is done. Raises `UnitError` or `ActorLost`."""
        call.member.busy, call.member.used = False, time.monotonic()
        match error := call.future.exception():
            case None:
                return call.future.result()
            case RayTaskError():
                log.warning("unit raised", traceback=str(error))
                raise UnitError(f"{type(error.cause).__name__}: {error.cause}")
        log.warning("actor lost", cause=str(error))
        self.end(call)
        # Its node may have gone. No work is handed to another actor until that has answered.
        for member in self._members:
            member.ready, member.greeting = member.busy, None
        raise ActorLost(f"its actor crashed or ran out of memory ({type(error).__name__})")

    def end(self, call: Call) -> None:
        """Stop a call by killing its actor, which is then replaced."""
        self._remove(call.member)
        self._next_round = 0.0

    def tend(self, wanted: Collection[str]) -> None:
        """Call this often. `wanted` are the keys of the plans that actors should keep."""
        for member in list(self._members):
            if member.greeting and member.greeting.done():
                self._hear(member, member.greeting)
        if time.monotonic() < self._next_round:
            return
        self._next_round = time.monotonic() + GREETING_SECONDS
        cpus = int(ray.cluster_resources().get("CPU", 0))
        self.capacity = min(cpus, self._limit or cpus)
        self._resize(self.capacity, spare=False)
        spares = min(1 + max(self.busy - self.capacity, 0), MAX_SPARES)
        self._resize(spares if self.capacity else 0, spare=True)
        for member in self._members:
            if not member.busy and not member.greeting:
                member.greeting = self._ask(member, "greet", set(wanted))

    def _hear(self, member: Member, greeting: Future[str]) -> None:
        member.greeting = None
        if error := greeting.exception():
            log.warning("actor lost", cause=str(error))
            self.fault = "An actor died or could not start; the service's log has the cause."
            if not member.busy:
                self._remove(member)
        elif greeting.result() != code_version():
            # It stays, unused, or Ray would start the next one on the same node.
            self.fault = "A worker has another version of Equiloop; install the same everywhere."
        else:
            member.ready, self.fault = True, None

    def _resize(self, size: int, *, spare: bool) -> None:
        members = [member for member in self._members if member.spare == spare]
        for _ in range(size - len(members)):
            self._members.append(
                Member(RemoteActor.options(num_cpus=int(not spare)).remote(), spare)
            )
        unused_since = time.monotonic() - (SURPLUS_SECONDS if spare and size else 0)
        idle = [member for member in members if not member.busy and member.used <= unused_since]
        for member in sorted(idle, key=lambda m: m.ready)[: max(len(members) - size, 0)]:
            self._remove(member)

    def _ask(self, member: Member, method: str, *arguments: Any) -> Future[Any]:
        # A future is done only once its value is here, so a lost node can block nobody.
        future = getattr(member.handle, method).remote(*arguments).future()
        future.add_done_callback(lambda _: self._wake())
        return future

    def _remove(self, member: Member) -> None:
        self._members.remove(member)
        ray.kill(member.handle)
