"""Long work in a thread, which can be stopped and which gives way while a user waits for something else."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

Result = TypeVar("Result")

_PAINTING_SECONDS = 0.2  # the browser needs the processor too, just after Python has answered
_LONGEST_WAIT_SECONDS = 0.5
_quiet_until: dict[int, float] = {}  # by thread


@contextmanager
def foreground() -> Iterator[None]:
    """Holds tasks at their next report, since they would share the interpreter with this work."""
    thread = threading.get_ident()
    _quiet_until[thread] = time.monotonic() + _LONGEST_WAIT_SECONDS
    try:
        yield
    finally:
        del _quiet_until[thread]
        _quiet_until[0] = time.monotonic() + _PAINTING_SECONDS


class _Stopped(BaseException):
    """Unwinds a task's work, past any handler of ordinary errors."""


class Task(Generic[Result]):
    """Runs `work(task)`, which calls `report` between steps. A failure is kept in `error`.

    For the seconds of a `head_start` it gives way to nothing, and the caller waits for it.
    """

    def __init__(self, work: Callable[["Task[Any]"], Result], head_start: float = 0) -> None:
        self._urgent_until = time.monotonic() + head_start
        self.fraction, self.stage = 0.0, ""
        self.result: Result | None = None
        self.error: Exception | None = None
        self.stopped = False
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()
        self.wait(head_start)

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def report(self, fraction: float) -> None:
        self.fraction = min(fraction, 1.0)
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        while not self.stopped and self._urgent_until < time.monotonic() < min(
            deadline, max([0, *_quiet_until.values()])
        ):
            time.sleep(0.02)
        if self.stopped:
            raise _Stopped

    def report_stage(self, stage: str, done: int, total: int) -> None:
        self.stage = f"{stage}: {done:,} of {total:,}" if total else f"{stage}…"
        self.report(done / total if total else 0)

    def stop(self) -> None:
        self.stopped = True

    def wait(self, seconds: float | None = None) -> None:
        self._thread.join(seconds)

    def _run(self, work: Callable[["Task[Any]"], Result]) -> None:
        try:
            self.report(0)
            self.result = work(self)
        except _Stopped:
            pass
        except Exception as error:
            self.error = error
