"""How much of the machine this process may use, which in a container or under SLURM is not all."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

WORKER_BYTES = 400 * 2**20
"""What a process that runs units needs beside the job: the libraries and the kernels."""
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")} | {
    "VECLIB_MAXIMUM_THREADS": "1"
}
ALLOCATIONS = 50_000
"""Between collections of garbage. Importing the libraries makes many objects, and no garbage."""
CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}
"""By the name of the hierarchy, which is empty in version 2 of cgroups."""


def memory() -> int:
    """In bytes."""
    import psutil

    return min([psutil.virtual_memory().total, *_cgroup_limits()])


def free_memory() -> int:
    import psutil

    return min(psutil.virtual_memory().available, memory() - psutil.Process().memory_info().rss)


def workers(room: int, job_bytes: int = 0) -> int:
    """One for each CPU that this process may use, as far as `room` bytes hold them."""
    import loky

    return max(1, min(loky.cpu_count(), room // (WORKER_BYTES + job_bytes)))


def _cgroup_limits() -> Iterator[int]:
    """Those of this process's group and of every group above it."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, hierarchy, path = line.split(":", 2)
        if name := LIMIT_FILES.get(hierarchy):
            own = Path(path).relative_to("/")
            for group in (own, *own.parents):
                with suppress(OSError, ValueError):  # out of sight, or "max"
                    yield int((CGROUPS / hierarchy / group / name).read_text())
