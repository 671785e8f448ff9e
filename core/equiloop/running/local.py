"""Runs a job on this machine's cores.

A job starts at once, in a thread of this process. Only when it proves long is a pool of processes
started, and the thread works on until the pool takes over, so a small job pays for no pool. The
main thread only waits, and so answers Ctrl-C. The pool is loky's `concurrent.futures` executor,
whose workers do not import the user's script again.
"""

import os
import pickle
import signal
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import ExitStack, contextmanager, suppress
from queue import Empty, SimpleQueue
from threading import Thread

from threadpoolctl import threadpool_limits

from equiloop.basics.options import Options
from equiloop.data.pieces import Piece
from equiloop.data.study import Study
from equiloop.result import Result
from equiloop.running import machine
from equiloop.running.progress import Show, progress_bar, remaining
from equiloop.running.seam import Job, analysis

LOADING_SECONDS = 1.0
"""The first unit also loads the kernels, which says nothing about the length of the others."""
WORTH_A_POOL_SECONDS = 3.0
"""About twice what a worker takes to start."""

Outcome = tuple[int, Piece]


def run(
    kind: str, study: Study, options: Options, *, workers: int | None = None, progress: bool = True
) -> Result:
    """The result, which is the same for any number of `workers`; by default one a core."""
    analysis(kind)  # loads the BLAS libraries, which must be there to be limited
    with threadpool_limits(1):
        job = Job.plan(kind, study, options)
        with progress_bar(kind, progress) as show:
            pieces = _run_units(job, workers, show)
        return job.combine(pieces)


def _run_units(job: Job, workers: int | None, show: Show) -> list[Piece]:
    total = len(job.units)
    waiting = deque(range(total))
    finished: SimpleQueue[Future[Outcome]] = SimpleQueue()
    pieces: dict[int, Piece] = {}
    pool = ready = None
    # The pace is taken from this time and this many pieces on.
    since, before = time.monotonic() + LOADING_SECONDS, 0
    latest = since  # when a piece last arrived
    with ExitStack() as stack:
        stack.callback(waiting.clear)
        compiling = stack.enter_context(_watching_compiler())
        Thread(target=_work_here, args=(job, waiting, finished), daemon=True).start()
        while len(pieces) < total:
            with suppress(Empty):
                pieces.update([finished.get(timeout=0.05).result()])
                latest = time.monotonic()
            now, done = time.monotonic(), len(pieces)
            if compiling():  # workers that started now would each compile for themselves
                since, before = now + LOADING_SECONDS, done
                show(done / total, "compiling, this once only")
                continue
            if done and not before:
                since, before = now, done
            each = max(now - since, 0) / (done - before + 1)  # the unit under way counts too
            if done > before:  # counting down from the latest piece
                pace = max(latest - since, 0) / (done - before)
                under_way = remaining(pace, now - latest)
                show(done / total, "", pace * (total - done - 1) + under_way if done < total else 0)
            else:
                show(done / total, "", each * (total - done) if each >= 1 else None)
            if pool is None and workers != 1 and each * len(waiting) > WORTH_A_POOL_SECONDS:
                pool = stack.enter_context(_pool(job, workers, len(waiting)))
                ready = pool.submit(os.getpid)
            if pool and ready and ready.done() and waiting:
                ready.result()
                for index in _take(waiting):
                    pool.submit(_run_adopted, index).add_done_callback(finished.put)
    return [pieces[index] for index in range(total)]


@contextmanager
def _watching_compiler() -> Iterator[Callable[[], bool]]:
    """Tells whether numba is compiling just now. Loading from its cache does not count."""
    if "numba" not in sys.modules:
        yield lambda: False
        return
    from numba.core.event import install_recorder

    with install_recorder("numba:compile") as recorder:
        yield lambda: sum(event.is_start - event.is_end for _, event in recorder.buffer) > 0


def _take(waiting: deque[int]) -> Iterator[int]:
    """Units that nobody else has taken."""
    with suppress(IndexError):
        while True:
            yield waiting.popleft()


def _work_here(job: Job, waiting: deque[int], finished: SimpleQueue[Future[Outcome]]) -> None:
    for index in _take(waiting):
        future: Future[Outcome] = Future()
        try:
            future.set_result((index, job.run(index)))
        except BaseException as error:
            future.set_exception(error)
        finished.put(future)


@contextmanager
def _pool(job: Job, workers: int | None, units: int) -> Iterator[Executor]:
    """Processes that each hold the job, and are killed on leaving."""
    import loky

    # As bytes, so that workers import the job's libraries side by side, after they have started.
    packed = pickle.dumps(job, pickle.HIGHEST_PROTOCOL)
    workers = workers or machine.workers(machine.free_memory(), job.memory + len(packed))
    pool = loky.ProcessPoolExecutor(
        max(1, min(workers, units)),
        initializer=_adopt,
        initargs=(packed, os.getpid()),
        env=machine.ONE_THREAD,
    )
    try:
        yield pool
    except BrokenExecutor as error:
        message = "A worker process died, perhaps for lack of memory. Use fewer workers."
        raise ChildProcessError(message) from error
    finally:
        pool.shutdown(kill_workers=True)


_adopted: Job


def _adopt(packed: bytes, parent: int) -> None:
    global _adopted
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to answer
    Thread(target=_end_with, args=(parent,), daemon=True).start()
    _adopted = pickle.loads(packed)


def _end_with(parent: int) -> None:
    """A killed parent, such as a restarted notebook, leaves no workers behind."""
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _run_adopted(index: int) -> Outcome:
    return index, _adopted.run(index)
