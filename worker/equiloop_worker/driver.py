"""Ray, at arm's length.

Ray ends the process that drives it when its head or its node dies, and a call may block until then.
So `relay` drives it from a process of its own. Nothing here waits for that, and when it ends the
server only starts another.
"""

import os
import signal
import subprocess
import sys
import time
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from multiprocessing import Pipe
from queue import SimpleQueue
from threading import Event, Lock, Thread
from typing import Any, NamedTuple

from equiloop.basics.errors import InputError
from equiloop_worker.cluster import Place, short_enough
from equiloop_worker.temporary import clear_abandoned

SILENT_SECONDS = 5.0
"""The relay reports each second. After this long without a report, Ray counts as away."""
LOST_SECONDS = 60.0
"""After this long it is given up, as Ray itself gives up its head."""


class UnitError(Exception):
    """The job's own code raised. The message is that of its error."""


class ActorLost(Exception):
    """The actor died, ran out of memory or lost its node."""


class Node(NamedTuple):
    cpus: int
    memory: int


class Stored(NamedTuple):
    """Stands for a value in Ray's object store, on the way to the relay."""

    number: int


class Shared:
    """An argument for calls that travels to each node once. It is freed with this object."""

    def __init__(self, driver: "Driver", stored: Stored) -> None:
        self._driver = driver
        self.stored = stored

    @property
    def lost(self) -> bool:
        return self._driver.ended


class Driver:
    """One life of Ray, for any thread. `wake` is called whenever there is news."""

    def __init__(self, place: Place, temporary: str, wake: Callable[[], None]) -> None:
        self.nodes: dict[str, Node] = {}
        self.ended = False
        self.cause = "Ray's processes ended."
        self._temporary = temporary
        self._wake = wake
        self._heard = float("-inf")
        self._settled = Event()
        self._numbers = count()
        self._asked: dict[int, Future[Any]] = {}
        self._asking = Lock()
        self._orders: SimpleQueue[Any] = SimpleQueue()
        self._orders.put(place)
        self._line, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "equiloop_worker.relay", str(theirs.fileno())],
                env=os.environ | {"TMPDIR": temporary},
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                # Ctrl-C is the server's to answer. A session of its own would do that too, but
                # Linux would then weigh the actors as much as the server, however nice they are.
                process_group=0,
            )
        for work in (self._send, self._listen):
            Thread(target=work, name="driver", daemon=True).start()

    @property
    def answers(self) -> bool:
        return not self.ended and time.monotonic() - self._heard < SILENT_SECONDS

    def await_start(self) -> None:
        self._settled.wait()
        if self.ended:
            raise InputError(self.cause)

    def start_actor(self, cpus: int) -> int:
        self._orders.put(("start", actor := next(self._numbers), cpus))
        return actor

    def kill_actor(self, actor: int) -> None:
        self._orders.put(("kill", actor))

    def share(self, value: Any) -> Shared:
        self._orders.put(("put", number := next(self._numbers), value))
        shared = Shared(self, Stored(number))
        weakref.finalize(shared, self._orders.put, ("free", number))
        return shared

    def ask(self, actor: int, method: str, *arguments: Any) -> Future[Any]:
        """The future fails with `UnitError` or `ActorLost`."""
        future: Future[Any] = Future()
        sent = [a.stored if isinstance(a, Shared) else a for a in arguments]
        with self._asking:
            if self.ended:
                future.set_exception(ActorLost(self.cause))
            else:
                self._asked[number := next(self._numbers)] = future
                self._orders.put(("call", number, actor, method, sent))
        return future

    def close(self) -> None:
        """Stop Ray, in good order if it still answers."""
        self._orders.put(None)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(30 if self.answers else 0)
        with suppress(ProcessLookupError):  # the relay's group has whatever Ray left running
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        clear_abandoned(short_enough(self._temporary))

    def _send(self) -> None:
        with suppress(OSError):
            while order := self._orders.get():
                self._line.send(order)
                del order  # it may hold a whole job
            self._line.send(None)

    def _listen(self) -> None:
        try:
            with suppress(EOFError, OSError):
                while self._line.poll(LOST_SECONDS if self._settled.is_set() else None):
                    self._hear(self._line.recv())
                    self._wake()
                self.cause = "Ray stopped answering."
        finally:
            with self._asking:
                self.ended = True
            for future in self._asked.values():
                future.set_exception(ActorLost(self.cause))
            self._settled.set()
            self._wake()

    def _hear(self, news: tuple[Any, ...]) -> None:
        match news:
            case "nodes", nodes:
                self.nodes, self._heard = nodes, time.monotonic()
                self._settled.set()
            case "value", number, value:
                self._asked.pop(number).set_result(value)
            case "fault", number, fault:
                self._asked.pop(number).set_exception(fault)
            case "ending", cause:
                self.cause = cause
