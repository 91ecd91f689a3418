"""SQLite connections and transactions, with failures turned into messages.

The journal is SQLite's default rollback journal: unlike a write-ahead log, it commits a store and an
attached ledger atomically, holds only what was committed before, and leaves one file behind.
"""

import sqlite3
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from veilgrid.core.errors import VeilgridError
from veilgrid.core.store.schema import (
    FORMAT_VERSION,
    RETIRED_TABLES,
    TABLES,
    changed_tables,
    define_functions,
)

APPLICATION_ID = int.from_bytes(b"Veil")
_APPLICATION_ID_AT = slice(68, 72)
_MAGIC, _HEADER_BYTES = b"SQLite format 3\0", 100
_FULL_AUTO_VACUUM = 1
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


class Damaged(Exception):
    """A file lacks something that it must hold. Inside `connect`, this becomes a message."""


@contextmanager
def connect(path: Path) -> Iterator[sqlite3.Connection]:
    """For reading. A file of an earlier format stays as it is, and is seen through views as a current one."""
    with _connected(path, create=False) as database:
        for name, rows in _changes(database, path).items():
            database.execute(f"CREATE TEMP VIEW {name} AS SELECT * FROM {rows}")
        yield database


@contextmanager
def connect_to_write(
    path: Path, ledger: Path | None = None, *, create_ledger: bool = False
) -> Iterator[sqlite3.Connection]:
    """Brings the files to the current format. A `ledger` joins all transactions, as the schema `shared`."""
    if ledger:
        with _connected(ledger, create_ledger) as database:
            _upgrade(database, ledger)
    with _connected(path, create=True) as database:
        _upgrade(database, path)
        if ledger:
            database.execute("ATTACH ? AS shared", (_uri(ledger, False),))
            _write_safely(database, "shared")
        yield database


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


def create_tables(database: sqlite3.Connection, names: Iterable[str], schema: str = "main") -> None:
    for name in names:
        database.execute(f"CREATE TABLE {schema}.{name} {TABLES[name]}")
    database.execute(f"PRAGMA {schema}.application_id = {APPLICATION_ID}")
    database.execute(f"PRAGMA {schema}.user_version = {FORMAT_VERSION}")


def tables(database: sqlite3.Connection, schema: str = "main") -> set[str]:
    query = f"SELECT name FROM {schema}.sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    return {name for (name,) in database.execute(query)}


def one_row(database: sqlite3.Connection, query: str, *values: object) -> Any:
    """A row that every sound file has."""
    if (row := database.execute(query, values).fetchone()) is None:
        raise Damaged
    return row


def is_veilgrid_file(path: Path) -> bool:
    """Whether it is a store or a ledger, even one that is too new or too damaged to open."""
    if not path.is_file():
        return False
    if _is_a_stump(path):
        return True
    try:
        with _connected(path, create=False) as database:
            return _setting(database, "application_id") == APPLICATION_ID
    except VeilgridError:
        # Only now, as closing the file by hand drops the locks that SQLite holds on it in other threads.
        with suppress(OSError), path.open("rb") as file:
            return int.from_bytes(file.read(_APPLICATION_ID_AT.stop)[_APPLICATION_ID_AT]) == APPLICATION_ID
        return False


def _is_a_stump(path: Path) -> bool:
    """Whether it is a database cut short inside its header, which would have said whose it is."""
    with suppress(OSError):
        return 0 < path.stat().st_size < _HEADER_BYTES and _MAGIC.startswith(path.read_bytes()[: len(_MAGIC)])
    return False


@contextmanager
def _connected(path: Path, create: bool) -> Iterator[sqlite3.Connection]:
    with _explained(path), closing(_open(path, create)) as database:
        if _is_a_stump(path):
            raise Damaged
        database.execute("PRAGMA trusted_schema = OFF")
        database.execute("PRAGMA temp_store = MEMORY")
        if tables(database) and _setting(database, "application_id") != APPLICATION_ID:
            raise VeilgridError(_CAUSES[sqlite3.SQLITE_NOTADB].format(path=path))
        yield database


def _open(path: Path, create: bool) -> sqlite3.Connection:
    return sqlite3.connect(_uri(path, create), _READER_WAIT_SECONDS, isolation_level=None, uri=True)


def _uri(path: Path, create: bool) -> str:
    # Readers too ask for write access, to undo what a killed writer left. SQLite does without if it must.
    return f"{path.resolve().as_uri()}?mode={'rwc' if create else 'rw'}"


def _changes(database: sqlite3.Connection, path: Path) -> dict[str, str]:
    version = _setting(database, "user_version")
    if version > FORMAT_VERSION:
        raise VeilgridError(f"{path} has format version {version}. Upgrade Veilgrid to read it.")
    define_functions(database, path)
    return changed_tables(version, tables(database), "main") if version else {}


def _upgrade(database: sqlite3.Connection, path: Path) -> None:
    outdated = _changes(database, path)
    _write_safely(database, "main")
    # SQLite reuses a free page without journalling it, so a rollback would leave uncharged draws there.
    # A file that vacuums itself has no free page, and this VACUUM drops what an older file has in its own.
    if _setting(database, "auto_vacuum") != _FULL_AUTO_VACUUM:
        database.execute(f"PRAGMA auto_vacuum = {_FULL_AUTO_VACUUM}")
        if tables(database):
            database.execute("VACUUM")
    if outdated:
        with transaction(database):
            _rewrite(database, _changes(database, path))  # another run may have got there first


def _rewrite(database: sqlite3.Connection, changes: dict[str, str]) -> None:
    for name, rows in changes.items():
        database.execute(f"CREATE TEMP TABLE next_{name} AS SELECT * FROM {rows}")
    for name in tables(database) & (changes.keys() | RETIRED_TABLES):
        database.execute(f"DROP TABLE main.{name}")
    create_tables(database, changes)
    for name in changes:
        database.execute(f"INSERT INTO main.{name} SELECT * FROM temp.next_{name}")
        database.execute(f"DROP TABLE temp.next_{name}")


def _write_safely(database: sqlite3.Connection, schema: str) -> None:
    # Someone may have switched the file to a write-ahead log, which would commit apart from the other file.
    database.execute(f"PRAGMA {schema}.journal_mode = DELETE")
    # A commit undone by a power cut would be drawn again, after its release was seen.
    database.execute(f"PRAGMA {schema}.synchronous = EXTRA")
    # Draws stay in memory until they commit, and what is deleted is overwritten.
    database.execute("PRAGMA cache_spill = OFF")
    database.execute(f"PRAGMA {schema}.secure_delete = ON")


def _setting(database: sqlite3.Connection, name: str) -> int:
    return int(database.execute(f"PRAGMA main.{name}").fetchone()[0])


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.DatabaseError as error:
        damaged = str(error).startswith(("no such", "user-defined function"))
        if (code := sqlite3.SQLITE_CORRUPT if damaged else _code(error)) not in _CAUSES:
            raise
        raise VeilgridError(_CAUSES[code].format(path=path)) from error
    except (Damaged, zlib.error, struct.error) as error:
        raise VeilgridError(_CAUSES[sqlite3.SQLITE_CORRUPT].format(path=path)) from error


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
