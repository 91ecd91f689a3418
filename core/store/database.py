"""SQLite connections and transactions, with failures turned into messages.

The journal is SQLite's default rollback journal: unlike a write-ahead log, it commits a store and an
attached ledger atomically, and leaves one file behind.
"""

import json
import sqlite3
import struct
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from veilgrid.core.errors import VeilgridError

FORMAT_VERSION = 1
APPLICATION_ID = int.from_bytes(b"Veil")
_READER_WAIT_SECONDS = 60
_WRITER_WAIT_SECONDS = 3600
_CAUSES = {
    sqlite3.SQLITE_FULL: "The disk that holds {path} is full. Every earlier release is safe: free some "
    "space and run the same command again.",
    sqlite3.SQLITE_IOERR: "{path} could not be read or written; the disk may be full. Every earlier "
    "release is safe: run the same command again when the disk is in order.",
    sqlite3.SQLITE_BUSY: "Another program is holding {path}. Run the same command again when it is done.",
    sqlite3.SQLITE_NOTADB: "{path} is not a Veilgrid store or ledger.",
    sqlite3.SQLITE_CORRUPT: "{path} is damaged, perhaps by an incomplete copy.",
    sqlite3.SQLITE_READONLY: "{path} or its folder is read-only.",
    sqlite3.SQLITE_CANTOPEN: "{path} cannot be opened. Check that its folder exists and may be written.",
}


@contextmanager
def connect(path: Path, *, create: bool = False) -> Iterator[sqlite3.Connection]:
    with _explained(path), closing(_open(path, create)) as database:
        database.execute("PRAGMA trusted_schema = OFF")
        _prepare(database, "main", path)
        yield database


def attach(database: sqlite3.Connection, path: Path, schema: str, *, create: bool) -> None:
    """Makes another file part of this connection's transactions."""
    with _explained(path):
        database.execute(f"ATTACH ? AS {schema}", (_uri(path, create),))
        _prepare(database, schema, path)


@contextmanager
def transaction(database: sqlite3.Connection, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Holds the write lock of every attached file, and commits all or nothing."""
    # Short waits in a loop, since SQLite's own waiting cannot be interrupted.
    database.execute("PRAGMA busy_timeout = 1000")
    for waited in range(_WRITER_WAIT_SECONDS + 1):
        try:
            database.execute("BEGIN IMMEDIATE")
            break
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or waited == _WRITER_WAIT_SECONDS:
                raise
            if waited == 0:
                on_wait()
    database.execute(f"PRAGMA busy_timeout = {1000 * _READER_WAIT_SECONDS}")
    with database:
        yield


def create_tables(database: sqlite3.Connection, statements: str, schema: str = "main") -> None:
    """Runs the statements one by one, as `executescript` would commit the open transaction."""
    for statement in statements.format(schema=schema).split(";"):
        database.execute(statement)
    database.execute(f"PRAGMA {schema}.application_id = {APPLICATION_ID}")
    database.execute(f"PRAGMA {schema}.user_version = {FORMAT_VERSION}")


def tables(database: sqlite3.Connection, schema: str = "main") -> set[str]:
    return {name for (name,) in database.execute(f"SELECT name FROM {schema}.sqlite_schema")}


def is_veilgrid_file(path: Path) -> bool:
    try:
        with connect(path) as database:
            return bool(tables(database))
    except VeilgridError:
        return False


def _open(path: Path, create: bool) -> sqlite3.Connection:
    return sqlite3.connect(_uri(path, create), _READER_WAIT_SECONDS, isolation_level=None, uri=True)


def _uri(path: Path, create: bool) -> str:
    # Readers too ask for write access, to undo what a killed writer left. SQLite does without if it must.
    return f"{path.resolve().as_uri()}?mode={'rwc' if create else 'rw'}"


def _prepare(database: sqlite3.Connection, schema: str, path: Path) -> None:
    if tables(database, schema):
        if database.execute(f"PRAGMA {schema}.application_id").fetchone()[0] != APPLICATION_ID:
            raise VeilgridError(_CAUSES[sqlite3.SQLITE_NOTADB].format(path=path))
        (version,) = database.execute(f"PRAGMA {schema}.user_version").fetchone()
        if version > FORMAT_VERSION:
            raise VeilgridError(f"{path} has format version {version}. Upgrade Veilgrid to read it.")
    # A commit undone by a power cut would be drawn again, after its release was seen.
    database.execute(f"PRAGMA {schema}.synchronous = EXTRA")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        code = sqlite3.SQLITE_CORRUPT if str(error).startswith("no such") else _code(error)
        if code not in _CAUSES:
            raise
        raise VeilgridError(_CAUSES[code].format(path=path)) from error
    except (zlib.error, struct.error, json.JSONDecodeError) as error:
        raise VeilgridError(_CAUSES[sqlite3.SQLITE_CORRUPT].format(path=path)) from error


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
