"""The process that does the work. It needs no disk in common with the service.

The relay imports this module for its types, so only an actor that starts imports the science.
"""

import gc
import os
import pickle
import subprocess
import sys
import time
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path
from threadpoolctl import threadpool_limits

from equiloop.analyses import KINDS
from equiloop.running.machine import ALLOCATIONS, ONE_THREAD
from equiloop_worker.cluster import USER_HOME
from equiloop_worker.pieces import code_version, pack, sources, unpack

if TYPE_CHECKING:
    from equiloop.running.seam import Job

BATCH_SECONDS = 0.1
"""A batch should take this long: far longer than a call costs, and too short to be waited for."""
KEPT_BYTES = 128 * 2**20
"""Jobs stay unpacked between calls while they fit in this; the latest always does."""


class Plan(NamedTuple):
    key: str
    pickled: np.ndarray
    """The bytes of a `Job`. As an array, Ray shares them between the actors of a node."""
    keep: bool
    """Whether every actor of a machine could hold the job between calls."""


class Greeting(NamedTuple):
    code_version: str
    node: str


class Outcome(NamedTuple):
    unit: int
    piece: bytes
    seconds: float


class Actor:
    def __init__(self) -> None:
        os.environ.update(ONE_THREAD)
        gc.set_threshold(ALLOCATIONS)
        if home := os.environ.get(USER_HOME):
            os.environ["HOME"] = home
        self._jobs: dict[str, tuple[Job, int]] = {}
        code_version()  # of the files as they are imported, whatever is installed later
        _load_science()
        threadpool_limits(1)

    def greet(self, wanted: Collection[str]) -> Greeting:
        """Forget the jobs that have ended, and say which code runs here, and where."""
        import ray

        self._jobs = {key: kept for key, kept in self._jobs.items() if key in wanted}
        return Greeting(code_version(), ray.get_runtime_context().get_node_id())

    def run(self, plan: Plan, units: Sequence[int]) -> list[Outcome]:
        """At least the first of `units`. If they prove long, the rest are left for others."""
        job = self._job(plan)
        outcomes = []
        deadline = time.monotonic() + 2 * BATCH_SECONDS
        for unit in units:
            start = time.monotonic()
            outcomes.append(Outcome(unit, pack(job.run(unit)), time.monotonic() - start))
            if time.monotonic() > deadline:
                break
        return outcomes

    def combine(self, plan: Plan, pieces: Sequence[bytes]) -> bytes:
        """The pickled `Result`. Drawing it here would leave the actor a fifth larger."""
        return pickle.dumps(self._job(plan).combine([unpack(piece) for piece in pieces]))

    def _job(self, plan: Plan) -> "Job":
        if not plan.keep:
            self._jobs.clear()
            return pickle.loads(plan.pickled.data)
        if plan.key not in self._jobs:
            if plan.pickled.size + sum(size for _, size in self._jobs.values()) > KEPT_BYTES:
                self._jobs.clear()
            self._jobs[plan.key] = pickle.loads(plan.pickled.data), plan.pickled.size
        return self._jobs[plan.key][0]


def _load_science() -> None:
    """The first actor on a machine compiles the kernels while the others wait for its cache."""
    from equiloop.running.seam import analysis
    from equiloop.warm import warm  # only now that numba will find the user's home

    cache = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("equiloop"))
    # numba keeps each installation apart, and compiles again when a file's date changes.
    dates = [(source, source.stat().st_mtime_ns) for source in sources()]
    compiled = cache / f"{code_version()}-{zlib.crc32(ascii(dates).encode()):x}.compiled"
    with FileLock(cache / "compiling.lock"):
        if not compiled.exists():  # apart, or this actor would keep the compiler's memory
            subprocess.run([sys.executable, "-m", "equiloop.warm"], check=True)
            compiled.touch()
    warm(everything=False)  # the other kernels take memory, and load in a moment
    for kind in KINDS:
        analysis(kind)
