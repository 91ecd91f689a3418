"""An opened data set, ready to be inspected or counted."""

import secrets
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.paths import expanded
from veilgrid.core.reading import counting, names, precision, times
from veilgrid.core.reading.choices import Chooser, swap_advice
from veilgrid.core.reading.counts import Counts, Points, tally
from veilgrid.core.reading.database import Connection
from veilgrid.core.reading.formats import Data
from veilgrid.core.reading.input_tables import InputTables
from veilgrid.core.reading.inspection import Inspection, inspect
from veilgrid.core.reading.options import STATE_THE_ORDER, DateOrderError, ReadOptions
from veilgrid.core.reading.rows import Problem, most_in_a_row
from veilgrid.core.reading.tables import Skipped
from veilgrid.core.reading.zones import read_zones
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods
from veilgrid.core.wording import Option, Sentence, counted

ENGINES = ("duckdb", "spark")
MAX_POINTS = 30_000_000
_BATCH_ROWS = 1 << 20
# Ascending slots, their sizes, and stamps that include the earliest and latest.
_Batches = Iterable[tuple[Ints, Ints, Ints]]
_Result = TypeVar("_Result")
_FINE_SIDE = 1 << 22

# From places in grid coordinates to the cell that counts each, or -1 for none.
Snap = Callable[[Floats, Floats], Ints]


@dataclass(frozen=True)
class Source:
    """`options` are resolved: opening other files with them reads those the same way.

    `precision` is how long the first rows' times can stand for: nothing, or an hour, day, month or year.
    `none_kept` says why, if the filter keeps no row.
    """

    dataset: InputTables
    options: ReadOptions
    notes: list[Sentence]
    precision: pd.Timedelta
    none_kept: Sentence | None = None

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
        self,
        grid: Grid,
        periods: Periods,
        max_per_person: int | None = None,
        engine: str = "duckdb",
        snap: Snap | None = None,
        in_all: bool = False,
    ) -> Counts:
        """Counts the rows, keeping at most `max_per_person` of each person's in a period, or `in_all`."""
        if max_per_person is not None and not (self.options.person and max_per_person >= 1):
            raise VeilgridError(
                "A cap must be at least 1, and needs the column of people's ids: ", Option("person"), "."
            )
        self._require_times(periods)
        key, side = secrets.token_hex(16), _FINE_SIDE if snap else grid.side

        def query(rows: str) -> str:
            placed = counting.placed(rows, self.options, grid, periods, side)
            if max_per_person is None:
                return placed
            things = counting.one_by_one(placed) if self.options.count else placed
            return counting.capped(things, side, max_per_person, key, in_all)

        counts, unsplit = self._run(query, engine, partial(self._gather, grid, periods, snap))
        counts.skipped = {lines.reason: lines.rows for lines in unsplit} | counts.skipped
        counts.none_kept = self.none_kept
        self._check_not_misread(counts)
        return counts

    def rows_per_person(self, grid: Grid, periods: Periods, engine: str = "duckdb") -> tuple[Ints, Ints]:
        """The numbers of rows that people have in the area and span, and how many people have each."""

        def query(rows: str) -> str:
            return counting.per_person(counting.placed(rows, self.options, grid, periods, grid.side))

        def gather(batches: _Batches) -> tuple[Ints, Ints]:
            parts = [np.stack([rows, people]) for rows, people, _ in batches]
            return tally(*np.hstack([np.empty((2, 0), np.int64), *parts]))

        return self._run(query, engine, gather)[0]

    def _run(
        self, query: Callable[[str], str], engine: str, gather: Callable[[_Batches], _Result]
    ) -> tuple[_Result, list[Skipped]]:
        """`query` turns the statement that gives the rows into one that gives slots."""
        if engine not in ENGINES:
            raise VeilgridError(f"The engine must be one of {ENGINES}, not {engine!r}.")

        def on_duckdb(connection: Connection) -> _Result:
            connection.execute("SET preserve_insertion_order = false; SET streaming_buffer_size = '32MB'")
            slots = connection.sql(query(self.dataset.rows(connection, self.options)))
            batches = slots.select("stamp, slot" + ", weight" * bool(self.options.count))
            # Sorting batches in numpy is several times quicker than DuckDB's GROUP BY of so many slots.
            columns = (
                [column.drop_null().to_numpy() for column in batch.columns]
                for batch in batches.to_arrow_reader(_BATCH_ROWS)
            )
            return gather((*tally(*rest), stamps) for stamps, *rest in columns)

        if engine == "spark":
            from veilgrid.core.reading import spark

            return gather(spark.run(self.dataset, self.options, query)), []
        return self.dataset.run(on_duckdb)

    def points(self, grid: Grid, periods: Periods) -> Points:
        """The rows that `count` counts when there is no cap."""
        self._require_times(periods)

        def fetch(connection: Connection) -> pa.Table:
            rows = self.dataset.rows(connection, self.options)
            placed = counting.placed(rows, self.options, grid, periods, grid.side)
            person = ", person" if self.options.person else ""
            query = f"SELECT slot, x, y, weight{person} FROM ({placed}) WHERE slot >= 0 AND weight > 0"
            return connection.sql(query).limit(MAX_POINTS + 1).to_arrow_table()

        found, _ = self.dataset.run(fetch)
        weight = found["weight"].to_numpy()
        if weight.sum() > MAX_POINTS:
            raise VeilgridError(f"A preview takes at most {MAX_POINTS:,} rows. Choose a shorter span.")
        period = (found["slot"].to_numpy() // grid.side**2).astype(np.int32)
        order = np.argsort(period, kind="stable")
        order = order.repeat(weight[order]) if self.options.count else order
        x, y = (found[axis].to_numpy()[order].clip(0, np.nextafter(grid.side, 0)) for axis in "xy")
        person = pd.factorize(found["person"].to_pandas())[0][order] if self.options.person else None
        return Points(grid, periods, period[order], x, y, person)

    def _gather(self, grid: Grid, periods: Periods, snap: Snap | None, batches: _Batches) -> Counts:
        problems: Counter[int] = Counter()
        ends: list[int] = []

        def cells() -> Iterator[tuple[Ints, Ints]]:
            for slots, sizes, stamps in batches:
                ends.extend(_extremes(stamps))
                if snap:
                    slots, sizes = tally(_snapped(slots, grid, snap), sizes)
                first = np.searchsorted(slots, 0)
                problems.update(dict(zip((-slots[:first]).tolist(), sizes[:first].tolist(), strict=True)))
                yield slots[first:], sizes[first:]

        counts = Counts(grid, periods, cells())
        counts.skipped = {Problem(code).reason: problems[code] for code in sorted(+problems)}
        if ends and self.has_time:
            zone = periods.timezone
            counts.first, counts.last = times.first_and_last(ends, self.options.timezone or zone, zone)
            counts.has_clock_times = not all(stamp & 1 for stamp in ends)
            counts.precision = self.precision
        return counts

    def _check_not_misread(self, counts: Counts) -> None:
        """Catches what the first rows did not show. A few odd rows are only skipped."""
        kept = counts.totals().sum()
        if not kept and counts.skipped.get(Problem.INSIDE_IF_SWAPPED.reason, 0) > 1:
            advice = swap_advice(self.options)
            raise VeilgridError("No row is inside the area. ", advice, " Or check ", Option("bounds"), ".")
        if (dates := counts.skipped.get(Problem.OPEN_DATE.reason, 0)) > max(3, kept / 100):
            raise DateOrderError(
                f"{dates:,} rows have dates that leave the day/month order open. ", STATE_THE_ORDER
            )
        if huge := counts.skipped.get(Problem.HUGE_COUNT.reason):
            raise VeilgridError(
                f"{self.options.count!r} is over the limit of {most_in_a_row(self.options):,} "
                f"in {counted(huge, 'row')}. Check the column, or split those rows."
            )

    def _require_times(self, periods: Periods) -> None:
        if not self.has_time and len(periods) > 1:
            raise VeilgridError(
                f"The data has no time column, so it is one period, not {len(periods):,}. "
                "Name the column with ",
                Option("time"),
                ", or leave out ",
                Option("period"),
                ".",
            )
        if not precision.suits(self.precision, periods):
            found, _ = self.dataset.run(
                lambda db: precision.precision_of(db, self.dataset.rows(db, self.options))
            )
            if not precision.suits(found, periods):
                raise precision.too_coarse(found, str(self.options.time))


def open_source(data: Data, options: ReadOptions | None = None, *, guess: bool = False) -> Source:
    """Opens files, folders, glob patterns or a (Geo)DataFrame as one data set.

    With `guess`, values may settle what names and options leave open, such as the day/month order.
    That is for previews: in a release, how a row is read must not depend on other rows.
    """
    stated = options or ReadOptions()
    dataset = InputTables(data, stated)
    if stated.zones:
        zone = stated.zone or next(iter(names.named("zone", dataset.tables[0].types)), "")
        key, dataset.zones = read_zones(stated.zones, stated.zones_key, zone, stated.encoding)
        stated = replace(stated, zones=str(expanded(stated.zones).absolute()), zones_key=key)

    def choose(connection: Connection) -> Source:
        # A release may go on, since a feed can have an hour without such rows.
        if (none_kept := dataset.why_none_is_kept(connection)) and guess:
            raise VeilgridError(none_kept)
        chooser = Chooser(dataset, connection, stated, guess)
        chosen = chooser.choose()
        sampled = dataset.sampled_rows(
            connection, ReadOptions(time=chosen.time, date=chosen.date, date_order=chosen.date_order)
        )
        unit = precision.precision_of(connection, sampled) if chosen.time else precision.EXACT
        return Source(dataset, chosen, chooser.notes, unit, none_kept)

    return dataset.run(choose)[0]


def columns_of(data: Data, options: ReadOptions | None = None) -> list[str]:
    """The column names, even of a file whose columns cannot be proposed."""
    return list(InputTables(data, options or ReadOptions()).tables[0].types)


def values_of(data: Data, column: str, options: ReadOptions, most: int) -> dict[str, int]:
    """A column's commonest values among all the rows, and how many rows have each."""
    dataset = InputTables(data, options)
    return dataset.run(lambda connection: dataset.commonest(connection, column, most))[0]


def _extremes(stamps: Ints) -> list[int]:
    """The least and the greatest of the instants, and of the clock readings."""
    is_mixed = (np.bitwise_or.reduce(stamps) ^ np.bitwise_and.reduce(stamps)) & 1
    kinds = [stamps[stamps & 1 == bit] for bit in (0, 1)] if is_mixed else [stamps]
    return [int(end) for kind in kinds if len(kind) for end in (kind.min(), kind.max())]


def _snapped(slots: Ints, grid: Grid, snap: Snap) -> Ints:
    """From slots of the fine lattice to those of the grid."""
    first = np.searchsorted(slots, 0)
    period, row, column = np.unravel_index(slots[first:], (1 << 18, _FINE_SIDE, _FINE_SIDE))
    cells = snap(*((axis + 0.5) * grid.side / _FINE_SIDE for axis in (column, row)))
    return np.append(slots[:first], np.where(cells < 0, -Problem.OFF_THE_MAP, period * grid.side**2 + cells))
