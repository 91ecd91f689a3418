"""Runs queries over the input's rows, and accounts for the lines that never became rows."""

import threading
from collections.abc import Callable
from typing import TypeVar

import duckdb
import pandas as pd

from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import rows, times, values
from veilgrid.core.reading.database import Connection, connect
from veilgrid.core.reading.delimited import Skipped, TextTable, rejected
from veilgrid.core.reading.formats import Data, open_tables
from veilgrid.core.reading.options import ReadOptions
from veilgrid.core.reading.scratch import Scratch
from veilgrid.core.wording import Sentence

Result = TypeVar("Result")
_SAMPLE_ROWS = 2000


class InputTables:
    """The input's tables. Its copies of files last as long as it does."""

    def __init__(self, data: Data, options: ReadOptions) -> None:
        self._scratch = Scratch()
        self.notes: list[Sentence] = []
        with connect() as connection:
            self.tables = open_tables(data, options, connection, self._scratch.path)
        self.zones: pd.DataFrame | None = None
        self._lock = threading.Lock()

    def run(self, work: Callable[[Connection], Result]) -> tuple[Result, list[Skipped]]:
        """Does the work, again on tidied copies if a stray quote or line end threw DuckDB off."""
        with self._lock:
            return self._run(work)

    def _run(self, work: Callable[[Connection], Result]) -> tuple[Result, list[Skipped]]:
        texts = [table for table in self.tables if isinstance(table, TextTable)]
        try:
            with connect() as connection:
                connection.execute(values.MACROS + times.MACROS)
                try:
                    result = work(connection)
                    skipped, is_unsure = rejected(connection, texts) if texts else ([], False)
                    if not is_unsure or all(table.is_tidied for table in texts):
                        return result, skipped
                except (duckdb.Error, OSError) as error:
                    if "CSV" not in str(error) or all(table.is_tidied for table in texts):
                        raise
            for table in texts:
                if not table.is_tidied:
                    table.tidy()
        except (duckdb.Error, OSError, EOFError) as error:
            raise VeilgridError(f"The data cannot be read: {str(error).splitlines()[0]}") from error
        return self._run(work)

    def rows(self, connection: Connection, options: ReadOptions) -> str:
        """Every row, as `rows.select` gives them."""
        scans = [table.scan(connection) for table in self.tables]
        return self._union(connection, options, scans)

    def sample(self, connection: Connection) -> str:
        """The name of a table of the first rows of the first file."""
        scan = self.tables[0].scan(connection)
        connection.execute(f"CREATE TABLE IF NOT EXISTS sample AS FROM {scan} LIMIT {_SAMPLE_ROWS}")
        return "sample"

    def sampled_rows(self, connection: Connection, options: ReadOptions) -> str:
        return self._union(connection, options, [self.sample(connection)])

    def _union(self, connection: Connection, options: ReadOptions, scans: list[str]) -> str:
        if self.zones is not None:
            connection.register("zones", self.zones)
        selects = []
        for table, scan in zip(self.tables, scans, strict=False):
            reproject = None
            if crs := rows.crs_of(table, options):
                reproject = rows.define_reprojection(connection, crs)
            selects.append(rows.select(table, scan, options, reproject))
        return " UNION ALL ".join(selects)
