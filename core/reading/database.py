"""A DuckDB connection that stays offline, in bounded memory, and spills only to a private folder."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

import duckdb

from veilgrid.core.reading.scratch import Scratch

Connection = duckdb.DuckDBPyConnection
_MEMORY_LIMIT = "1200MB"


@contextmanager
def connect() -> Iterator[Connection]:
    spill = Scratch()
    config: dict = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
        "enable_external_file_cache": False,
        "memory_limit": _MEMORY_LIMIT,
        "temp_directory": str(spill.path),
    }
    try:
        with duckdb.connect(config=config) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_geoparquet_conversion = false")
            connection.execute("SET python_enable_replacements = false")
            # In Jupyter without ipywidgets the bar is off already, and DuckDB refuses to change it.
            with suppress(duckdb.InvalidInputException):
                connection.execute("SET enable_progress_bar = false")
            yield connection
    finally:
        spill.remove()


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def number(value: float) -> str:
    """A double that DuckDB and Spark both read exactly. Either would take 40.7 for a decimal."""
    return f"({value:.17e})"
