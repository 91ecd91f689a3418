"""Private temporary folders for raw data, which go at exit and when the process is told to end."""

import os
import shutil
import signal
import weakref
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

_ENDINGS = [signal.Signals[name] for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_owners: dict[Path, int] = {}


class Scratch:
    """A folder at `path`, until `remove()` is called or this object goes."""

    def __init__(self) -> None:
        _watch_signals()
        self.path = Path(mkdtemp(prefix="veilgrid-"))
        _owners[self.path] = os.getpid()
        self.remove = weakref.finalize(self, _remove, self.path)

    def place_for(self, name: str) -> Path:
        """A free path with this file name."""
        return Path(mkdtemp(dir=self.path), name)


def _remove(folder: Path) -> None:
    # A forked worker inherits the list, but the folders are still its parent's.
    if _owners.get(folder) == os.getpid():
        shutil.rmtree(folder, ignore_errors=True)
    _owners.pop(folder, None)


def _end(number: int, _frame: object) -> None:
    for folder in list(_owners):
        _remove(folder)
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)


def _watch_signals() -> None:
    """A program that handles a signal itself leaves by Python's exit, which removes the folders too."""
    for number in _ENDINGS:
        if signal.getsignal(number) is signal.SIG_DFL:
            with suppress(ValueError):  # only the main thread may
                signal.signal(number, _end)


_watch_signals()
