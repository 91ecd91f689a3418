"""Runs queries over the input's rows, and accounts for the lines that never became rows."""

import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

import duckdb
import pandas as pd

from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import filters, rows, times, values
from veilgrid.core.reading.database import Connection, connect
from veilgrid.core.reading.delimited import TextTable, rejected
from veilgrid.core.reading.failures import explained
from veilgrid.core.reading.formats import Data, open_tables
from veilgrid.core.reading.options import ReadOptions
from veilgrid.core.reading.scratch import Scratch
from veilgrid.core.reading.tables import Skipped, Table
from veilgrid.core.wording import Sentence, counted

Result = TypeVar("Result")
_SAMPLE_ROWS = 2000


class InputTables:
    """The input's tables. Its copies of files last as long as it does."""

    def __init__(self, data: Data, options: ReadOptions) -> None:
        self._scratch = Scratch()
        with connect() as connection:
            self.tables = open_tables(data, options, connection, self._scratch)
        self.zones: pd.DataFrame | None = None
        self._lock = threading.Lock()
        self._stated = options

    def run(self, work: Callable[[Connection], Result]) -> tuple[Result, list[Skipped]]:
        """Does the work, again on tidied copies if a stray quote or line end threw DuckDB off."""
        texts = [table for table in self.tables if isinstance(table, TextTable)]
        is_one = len(self.tables) == 1 and len(getattr(self.tables[0], "paths", ())) < 2
        with self._lock, explained(self.tables[0].label if is_one else "One of the files"):
            if not all(table.is_tidied for table in texts):
                with suppress(duckdb.Error, OSError):
                    result, skipped, is_unsure = self._attempt(work, texts)
                    if not is_unsure:
                        return result, skipped
                for table in texts:
                    if not table.is_tidied:
                        table.tidy()
            return self._attempt(work, texts)[:2]

    def _attempt(
        self, work: Callable[[Connection], Result], texts: list[TextTable]
    ) -> tuple[Result, list[Skipped], bool]:
        with connect() as connection:
            connection.execute(values.MACROS + times.MACROS)
            result = work(connection)
            skipped, is_unsure = rejected(connection, texts) if texts else ([], False)
        by_reason: dict[str, Skipped] = {}
        for lines in skipped + [lines for table in self.tables for lines in table.unread]:
            earlier = by_reason.get(lines.reason, Skipped(lines.reason, 0, []))
            examples = (earlier.examples + lines.examples)[:3]
            by_reason[lines.reason] = Skipped(lines.reason, earlier.rows + lines.rows, examples)
        return result, list(by_reason.values()), is_unsure

    def rows(self, connection: Connection, options: ReadOptions) -> str:
        """Every row, as `rows.select` gives them."""
        selects = [self._select(connection, options, table) for table in self.tables]
        for table in self.tables:
            if isinstance(table, TextTable) and table.inner and table.spanning:
                self._refuse_swallowed(connection, options, table.inner, table.spanning)
        return " UNION ALL ".join(selects)

    def _refuse_swallowed(
        self, connection: Connection, options: ReadOptions, inner: Table, spanning: Table
    ) -> None:
        """Two stray quotes are one valid cell. It gives itself away by holding lines that are usable rows."""
        if not (options.lon or options.point or options.zone):
            return
        options = replace(options, where=())
        lines, records = (
            f"SELECT time_text, place_text, person FROM ({self._select(connection, options, table)}) "
            "WHERE problem = 0"
            for table in (inner, spanning)
        )
        query = f"""SELECT count(*), min(concat_ws(' | ', time_text, place_text))
            FROM ({lines} EXCEPT ALL {records})"""
        ((swallowed, example),) = connection.execute(query).fetchall()
        if swallowed:
            raise VeilgridError(
                f'A stray quote (") in {inner.label} opens a cell that a later one closes, and swallows '
                f"{counted(swallowed, 'row')}, such as {example[:200]!r}. Remove or double those quotes."
            )

    def sample(self, connection: Connection) -> str:
        """The name of a table of the first file's first rows: those that the filter keeps, if any."""
        table = self.tables[0]
        for is_kept in dict.fromkeys([rows.is_kept(table, self._stated), "true"]):
            first = f"FROM {table.scan(connection)} WHERE {is_kept} LIMIT {_SAMPLE_ROWS}"
            connection.execute(f"CREATE TABLE IF NOT EXISTS sample AS {first}")
            if is_kept == "true" or connection.execute("FROM sample LIMIT 1").fetchall():
                break
            connection.execute("DROP TABLE sample")
        return "sample"

    def sampled_rows(self, connection: Connection, options: ReadOptions) -> str:
        return self._select(connection, replace(options, where=()), self.tables[0], self.sample(connection))

    def commonest(self, connection: Connection, column: str, most: int) -> dict[str, int]:
        """A column's commonest values, as a filter sees them, and how many rows have each."""
        selects = []
        for table in self.tables:
            name = rows.column_for(table, column, "where")
            value = filters.cell_text(table.alias(name), table.types[name])
            selects.append(f"SELECT {value} FROM {table.scan(connection)}")
        query = f"SELECT #1, count(*) FROM ({' UNION ALL '.join(selects)}) GROUP BY 1 ORDER BY 2 DESC, 1"
        return dict(connection.execute(f"{query} LIMIT {most}").fetchall())

    def why_none_is_kept(self, connection: Connection) -> Sentence | None:
        """None if the filter keeps any row, or there is no filter."""

        def keeps_any(options: ReadOptions) -> bool:
            tests = {table: rows.is_kept(table, options) for table in self.tables}
            queries = (
                f"SELECT 1 FROM {table.scan(connection)} WHERE {tests[table]} LIMIT 1" for table in tests
            )
            return any(connection.execute(query).fetchall() for query in queries)

        if not self._stated.where or keeps_any(self._stated):
            return None
        finding = f"The filter keeps no row: there is none where {self._stated.filter}."
        for column, wanted in self._stated.filter.columns.items():
            if not keeps_any(ReadOptions(where={column: wanted})):
                found = ", ".join(repr(value[:60]) for value in self.commonest(connection, column, 8))
                return Sentence(finding, f" The commonest values of {column} are {found}." if found else "")
        return Sentence(finding, " Each column has such rows, but no row has them all.")

    def _select(
        self, connection: Connection, options: ReadOptions, table: Table, scan: str | None = None
    ) -> str:
        if self.zones is not None:
            connection.register("zones", self.zones)
        crs = rows.crs_of(table, options)
        reproject = rows.define_reprojection(connection, crs) if crs else None
        return rows.select(table, scan or table.scan(connection), options, reproject, len(self.tables) == 1)
