"""Puts what the libraries raise about a file into words for its user, with no temporary path."""

import csv
import errno
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from zipfile import BadZipFile

import duckdb

from veilgrid.core.errors import VeilgridError

_DAMAGE = (EOFError, RuntimeError, ValueError, LookupError, csv.Error, BadZipFile, zlib.error, duckdb.Error)
_NO_ROOM = "memory or temporary space ran out. TMPDIR chooses the place for temporary files"
_CAUSES = {
    errno.ENOSPC: _NO_ROOM,
    errno.EFBIG: _NO_ROOM,
    errno.EACCES: "you have no permission to read it",
    errno.ENOENT: "it is no longer there",
}


@contextmanager
def explained(label: str) -> Iterator[None]:
    try:
        yield
    except VeilgridError:
        raise
    except (MemoryError, duckdb.OutOfMemoryException) as error:
        raise VeilgridError(f"{label} cannot be read: {_NO_ROOM}.") from error
    except (OSError, *_DAMAGE) as error:
        if isinstance(error.__cause__, KeyboardInterrupt):  # DuckDB wraps it
            raise error.__cause__ from None
        # DuckDB and Arrow give the system's reason only in their text.
        causes = (cause for code, cause in _CAUSES.items() if os.strerror(code) in str(error))
        cause = next(causes, "it is damaged, cut short, or not in the format that its name says")
        raise VeilgridError(f"{label} cannot be read: {cause}.") from error
