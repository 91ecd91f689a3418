"""A DuckDB connection that stays offline, in bounded memory, and spills only to a private folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import duckdb

Connection = duckdb.DuckDBPyConnection
_MEMORY_LIMIT = "1200MB"


@contextmanager
def connect() -> Iterator[Connection]:
    with TemporaryDirectory(prefix="veilgrid-") as spill:
        config: dict = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "enable_external_file_cache": False,
            "memory_limit": _MEMORY_LIMIT,
            "temp_directory": spill,
        }
        with duckdb.connect(config=config) as connection:
            connection.execute("SET TimeZone = 'UTC'; SET enable_geoparquet_conversion = false")
            connection.execute("SET enable_progress_bar = false; SET python_enable_replacements = false")
            yield connection


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def number(value: float) -> str:
    """A double that DuckDB and Spark both read exactly. Either would take 40.7 for a decimal."""
    return f"({value:.17e})"
