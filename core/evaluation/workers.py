"""Runs independent jobs in other processes, which need no main guard and never outlive their parent."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager
from multiprocessing import resource_tracker
from typing import Any, NamedTuple

import loky
from threadpoolctl import threadpool_limits

from veilgrid.core.errors import VeilgridError
from veilgrid.core.progress import Progress, no_progress

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Job(NamedTuple):
    """A job that `stays` runs in the calling process, where a user's own code can be debugged."""

    work: Callable[[Progress], Any]
    stays: bool = False


def run_jobs(jobs: Sequence[Job], workers: int, progress: Progress) -> list[Any]:
    """Their results, in order. They start in order too, so put the longest first."""
    movable = [index for index, job in enumerate(jobs) if not job.stays]
    workers = min(workers, loky.cpu_count(), len(movable))
    results: dict[int, Any] = {}
    with _started({index: jobs[index] for index in movable if workers > 1}, workers) as away:

        def report(*_: object) -> None:
            progress("Measuring", len(results) + sum(future.done() for future in away.values()), len(jobs))

        for index, job in enumerate(jobs):
            if index not in away:
                with threadpool_limits(1, "blas"):
                    results[index] = job.work(report)
        while away:
            report()
            done = wait(away.values(), 0.1).done
            results |= {index: away.pop(index).result() for index in list(away) if away[index] in done}
        report()
    return [results[index] for index in range(len(jobs))]


@contextmanager
def _started(jobs: dict[int, Job], workers: int) -> Iterator[dict[int, Future[Any]]]:
    if not jobs:
        yield {}
        return
    pool = loky.ProcessPoolExecutor(workers, initializer=_follow, initargs=(os.getpid(),), env=_ONE_THREAD)
    try:
        with _deaf_to_ctrl_c():
            futures = {index: pool.submit(job.work, no_progress) for index, job in jobs.items()}
        yield futures
    except loky.BrokenProcessPool as error:
        raise VeilgridError(
            "A worker process died, most likely for lack of memory. Compare fewer periods, or on fewer cells."
        ) from error
    finally:
        unsent = pool._call_queue
        pool.shutdown(kill_workers=True)
        unsent._reader.close()  # or loky's thread would wait for ever to send the next job, and hold its rows


@contextmanager
def _deaf_to_ctrl_c() -> Iterator[None]:
    """Processes that start meanwhile stay so. Their parent ends them, with no traceback from each."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    resource_tracker.ensure_running()  # which would unblock the signal
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _follow(parent: int) -> None:
    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
