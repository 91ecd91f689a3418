"""An opened data set, ready to be inspected or counted."""

import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from veilgrid.core.arrays import Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import counting, names
from veilgrid.core.reading.choices import Chooser, swap_advice
from veilgrid.core.reading.counts import Counts, Points, tally
from veilgrid.core.reading.database import Connection
from veilgrid.core.reading.formats import Data
from veilgrid.core.reading.input_tables import InputTables
from veilgrid.core.reading.inspection import Inspection, inspect
from veilgrid.core.reading.options import DateOrderError, ReadOptions
from veilgrid.core.reading.rows import Problem
from veilgrid.core.reading.zones import read_zones
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods

ENGINES = ("duckdb", "spark")
MAX_POINTS = 30_000_000
_BATCH_ROWS = 1 << 20


@dataclass(frozen=True)
class Source:
    """`options` are resolved: opening other files with them reads those the same way."""

    dataset: InputTables
    options: ReadOptions
    notes: list[str]

    @property
    def columns(self) -> list[str]:
        return list(self.dataset.tables[0].types)

    @property
    def has_time(self) -> bool:
        return not self.options.no_time

    def inspect(self, timezone: str | None = None) -> Inspection:
        """`timezone` is the one in which times with offsets are shown."""
        return inspect(self.dataset, self.options, self.notes, timezone)

    def count(
        self, grid: Grid, periods: Periods, max_per_person: int | None = None, engine: str = "duckdb"
    ) -> Counts:
        """Counts the rows, keeping at most `max_per_person` of each person's in a period, at random."""
        if engine not in ENGINES:
            raise VeilgridError(f"The engine must be one of {ENGINES}, not {engine!r}.")
        if max_per_person is not None and not (self.options.person and max_per_person >= 1):
            raise VeilgridError("A cap needs the column of people's ids (--person), and must be at least 1.")
        self._require_times(periods)
        key = secrets.token_hex(16)

        def query(rows: str) -> str:
            placed = counting.placed(rows, self.options, grid, periods)
            return counting.capped(placed, grid, max_per_person, key)

        def on_duckdb(connection: Connection) -> Counts:
            connection.execute("SET preserve_insertion_order = false; SET streaming_buffer_size = '32MB'")
            # Sorting batches in numpy is several times quicker than DuckDB's GROUP BY of so many slots.
            batches = connection.sql(query(self.dataset.rows(connection, self.options))).to_arrow_reader(
                _BATCH_ROWS
            )
            return _gather(grid, periods, (tally(batch[0].to_numpy()) for batch in batches))

        if engine == "spark":
            from veilgrid.core.reading import spark

            counts = _gather(grid, periods, spark.run(self.dataset, self.options, query))
        else:
            counts, unsplit = self.dataset.run(on_duckdb)
            counts.skipped = {lines.reason: lines.rows for lines in unsplit} | counts.skipped
        self._check_not_misread(counts)
        return counts

    def points(self, grid: Grid, periods: Periods) -> Points:
        """The rows that `count` counts when there is no cap."""
        self._require_times(periods)

        def fetch(connection: Connection) -> pa.Table:
            placed = counting.placed(self.dataset.rows(connection, self.options), self.options, grid, periods)
            person = ", person" if self.options.person else ""
            query = f"SELECT slot, x, y{person} FROM ({placed}) WHERE slot >= 0 LIMIT {MAX_POINTS + 1}"
            return connection.sql(query).to_arrow_table()

        found, _ = self.dataset.run(fetch)
        if len(found) > MAX_POINTS:
            raise VeilgridError(f"A preview takes at most {MAX_POINTS:,} rows. Choose a shorter span.")
        period = (found["slot"].to_numpy() // grid.side**2).astype(np.int32)
        order = np.argsort(period, kind="stable")
        x, y = (found[axis].to_numpy()[order].clip(0, np.nextafter(grid.side, 0)) for axis in "xy")
        person = pd.factorize(found["person"].to_pandas())[0][order] if self.options.person else None
        return Points(grid, periods, period[order], x, y, person)

    def _check_not_misread(self, counts: Counts) -> None:
        """Catches what the first rows did not show. A few odd rows are only skipped."""
        kept = counts.totals().sum()
        if not kept and counts.skipped.get(Problem.INSIDE_IF_SWAPPED.reason, 0) > 1:
            raise VeilgridError(f"No row is inside the area. {swap_advice(self.options)} Or check --bounds.")
        if (dates := counts.skipped.get(Problem.OPEN_DATE.reason, 0)) > max(3, kept / 100):
            raise DateOrderError(
                f"{dates:,} rows have dates that leave the day/month order open. "
                "State it with --date-order mdy (month first) or --date-order dmy (day first)."
            )

    def _require_times(self, periods: Periods) -> None:
        if not self.has_time and len(periods) > 1:
            raise VeilgridError(
                f"The data has no time column, so it is one period, not {len(periods):,}. "
                "Name the column with --time, or leave out --period."
            )


def open_source(data: Data, options: ReadOptions | None = None, *, guess: bool = False) -> Source:
    """Opens files, folders, glob patterns or a (Geo)DataFrame as one data set.

    With `guess`, values may settle what names and options leave open, such as the day/month order.
    That is for previews: in a release, how a row is read must not depend on other rows.
    """
    stated = options or ReadOptions()
    dataset = InputTables(data, stated)
    if stated.zones:
        zone = stated.zone or next(iter(names.named("zone", dataset.tables[0].types)), "")
        key, dataset.zones = read_zones(stated.zones, stated.zones_key, zone)
        stated = replace(stated, zones=str(Path(stated.zones).expanduser().absolute()), zones_key=key)

    def choose(connection: Connection) -> Source:
        chooser = Chooser(dataset, connection, stated, guess)
        return Source(dataset, chooser.choose(), chooser.notes)

    return dataset.run(choose)[0]


def columns_of(data: Data, options: ReadOptions | None = None) -> list[str]:
    """The column names, even of a file whose columns cannot be proposed."""
    return list(InputTables(data, options or ReadOptions()).tables[0].types)


def _gather(grid: Grid, periods: Periods, batches: Iterable[tuple[Ints, Ints]]) -> Counts:
    """From batches of ascending slots and their sizes."""
    problems: Counter[int] = Counter()

    def cells() -> Iterator[tuple[Ints, Ints]]:
        for slots, sizes in batches:
            first = np.searchsorted(slots, 0)
            problems.update(dict(zip((-slots[:first]).tolist(), sizes[:first].tolist(), strict=True)))
            yield slots[first:], sizes[first:]

    counts = Counts(grid, periods, cells())
    counts.skipped = {Problem(code).reason: problems[code] for code in sorted(problems)}
    return counts
