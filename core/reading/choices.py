"""Settles the options that the user left open, and names the cause when a file would be misread.

Names and stated options decide how rows are read. Values decide only with `guess`; without it, they
can do no more than stop the run with a message.
"""

import shlex
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import names, rows, values
from veilgrid.core.reading.database import Connection
from veilgrid.core.reading.input_tables import InputTables
from veilgrid.core.reading.options import DateOrderError, ReadOptions
from veilgrid.core.reading.rows import Problem

Choice = dict[str, Any]
_UNPLACED = (Problem.NO_PLACE, Problem.BAD_PLACE)
_UNTIMED = (Problem.NO_TIME, Problem.BAD_TIME)


@dataclass
class Chooser:
    dataset: InputTables
    connection: Connection
    stated: ReadOptions
    guess: bool
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.table = self.dataset.tables[0]

    def choose(self) -> ReadOptions:
        rows.locate(self.table, self.stated)
        place = self._place()
        options = replace(self.stated, **place, **self._time(place))
        spelt: Choice = {role: names.find(name, self.table.types) for role, name in options.columns.items()}
        options = replace(options, **spelt)
        for table in self.dataset.tables:
            rows.locate(table, options)
        self._check_place(options)
        self._check_date_order(options)
        return replace(options, date_order=options.date_order or self._date_order(options))

    def _place(self) -> Choice:
        stated, columns = self.stated, list(self.table.types)
        if stated.zone or stated.zones:
            zones = [stated.zone] if stated.zone else names.named("zone", columns)
            if not stated.zones or not zones:
                raise VeilgridError("Zones need both the column of ids (--zone) and their file (--zones).")
            return {"zone": zones[0]}
        if stated.lon or stated.lat:
            if stated.lon and stated.lat:
                return {"lon": stated.lon, "lat": stated.lat}
            role = "lon" if stated.lon else "lat"
            name = names.find(getattr(stated, role), columns)
            if pair := next((place for place in names.places(columns) if place.get(role) == name), None):
                return pair
            raise VeilgridError("Give both --lon and --lat.")
        if stated.point:
            return self._ordered({"point": stated.point})
        own = [{"point": self.table.geometry}] if self.table.geometry else []
        named = [self._ordered(place) for place in own + names.places(columns)]
        if named and self._holds_places(named[0]):
            return named[0]
        found = next(filter(self._holds_places, [*named[1:], *self._unnamed_places()]), None)
        if found:
            return self._from_values(found, "the place")
        if zones := names.named("zone", columns):
            raise VeilgridError(
                f"{self.table.label} has zone ids ({zones[0]}) and no coordinates. Give a file of the zones' "
                "shapes or centres with --zones FILE, and each row is placed in its zone."
            )
        if named:
            return named[0]
        raise VeilgridError(
            f"{self.table.label} has no columns that look like coordinates. Name them with --lon and --lat, "
            f"or with --point. It has: {', '.join(columns)[:500]}."
        )

    def _ordered(self, place: Choice) -> Choice:
        if "point" not in place or place["point"] == self.table.geometry:
            return place
        return place | {"point_order": self.stated.point_order or names.point_order(place["point"])}

    def _unnamed_places(self) -> Iterator[Choice]:
        yield from (
            self._ordered({"point": name}) for name in self._mostly(r".*\d[.,]\d+[,; ]+-?\d+[.,]\d.*")
        )
        decimals = self._mostly(r"\s*-?\d{1,3}[.,]\d{3,}\s*")
        for first, second in pairwise(decimals):
            orders = [{"lon": first, "lat": second}, {"lon": second, "lat": first}]
            possible = [order for order in orders if self._share(order, Problem.SWAPPED) < 0.5]
            if len(possible) == 2:
                raise VeilgridError(
                    f"No header in {self.table.label} names the coordinates, and either {first} or {second} "
                    f"could be the longitude. Give {_spell(orders[0])} or {_spell(orders[1])}."
                )
            yield from possible

    def _time(self, place: Choice) -> Choice:
        stated = self.stated
        if stated.no_time or stated.time:
            return {}
        named: list[Choice] = list(names.times(self.table.types))
        if stated.date:
            clocks = [
                time["time"] for time in named if time["time"] != names.find(stated.date, self.table.types)
            ]
            return {"time": clocks[0]} if clocks else {"time": stated.date, "date": None}

        def holds_times(time: Choice) -> bool:
            return self._share(time, *_UNTIMED) < 0.9

        if named and holds_times(named[0]):
            return named[0]
        dated = self._mostly(r".*(\d[-/.年 ]\w+[-/.月 ,]+\d+.*|^\d{8}T\d+.*)|1\d{9}(\d{3})?(\.\d+)?")
        clocks = self._mostly(r"\s*\d\d?:\d\d.*")
        free = [name for name in names.by_preference(dated) if name not in place.values()]
        free = [name for name in free if not {"id", "key", "phone"} & set(names.words(name).split())]
        unnamed = [{"time": clocks[0], "date": name} if clocks else {"time": name} for name in free]
        if found := next(filter(holds_times, named[1:] + unnamed), None):
            return self._from_values(found, "the time", " (or --no-time)")
        return named[0] if named else {"no_time": True}

    def _from_values(self, choice: Choice, what: str, alternative: str = "") -> Choice:
        if not self.guess:
            raise VeilgridError(
                f"Only the values in {self.table.label} suggest which column holds {what}, and a release may "
                f"not depend on that. If it is right, add {_spell(choice)}{alternative}."
            )
        self.notes.append(f"The values suggest the column for {what}. To publish, add {_spell(choice)}.")
        return choice

    def _check_place(self, options: ReadOptions) -> None:
        # Distinct places are counted, so that a run of one placeholder is not taken for the file's form.
        places = replace(options, time=None, date=None, person=None)
        tally = self._tally(places, "count(DISTINCT place_text)")
        enough = (tally.total() - tally[Problem.NO_PLACE] - tally[Problem.ZERO]) / 2
        enough = max(enough, 3 if tally[0] else 1)
        where = f"{self.table.label} ({options.point or options.zone or f'{options.lon}, {options.lat}'})"
        if tally[Problem.SWAPPED] > enough:
            raise VeilgridError(f"Most latitudes in {where} are beyond 90 degrees. {swap_advice(options)}")
        if tally[Problem.OUT_OF_RANGE] > enough:
            raise VeilgridError(
                f"Most coordinates in {where} are out of range for {options.crs}. Check --crs."
                if options.crs
                else f"The coordinates in {where} are too large for degrees: they look projected, "
                "and no CRS is given. Name it with --crs, such as --crs EPSG:2263."
            )

    def _check_date_order(self, options: ReadOptions) -> None:
        """The wrong order loses the days after the 12th, and quietly moves the others."""
        if not (options.time and options.date_order in ("dmy", "mdy")):
            return
        other = "dmy" if options.date_order == "mdy" else "mdy"
        stated, reverse = (
            self._tally(ReadOptions(time=options.time, date=options.date, date_order=order))
            for order in (options.date_order, other)
        )
        if stated[Problem.BAD_TIME] > max(3, 10 * reverse[Problem.BAD_TIME], stated.total() / 20):
            raise DateOrderError(
                f"Many dates in {self.table.label} are impossible with --date-order {options.date_order}, "
                f"and fine with --date-order {other}."
            )

    def _date_order(self, options: ReadOptions) -> str | None:
        if not options.time:
            return None
        times = ReadOptions(time=options.time, date=options.date)
        is_open = f"problem = {Problem.OPEN_DATE}"
        share, example = self._one(f"""
            SELECT avg(({is_open})::INT), first(time_text) FILTER ({is_open})
            FROM ({self.dataset.sampled_rows(self.connection, times)}) WHERE problem <> {Problem.NO_TIME}""")
        if not share or share < 0.5:
            return None
        ask = (
            f"Dates such as {example!r} in column {options.date or options.time!r} leave the day/month order"
        )
        ask += " open. State it with --date-order mdy (month first) or --date-order dmy (day first)."
        if not self.guess:
            raise DateOrderError(ask)
        day_first, month_first, unequal, year_first = self._one(f"""
            SELECT count_if(a > 12 AND b <= 12), count_if(b > 12 AND a <= 12), count_if(a <> b),
                   max(c) < 32 AND count(DISTINCT c) > count(DISTINCT a)
            FROM (SELECT unnest(regexp_extract(time_text, '{values.OPEN_DATE}', ['a', 'b', 'c'])
                                ::STRUCT(a INT, b INT, c INT))
                  FROM ({self.dataset.rows(self.connection, times)}) WHERE {is_open})""")
        if day_first and year_first:
            raise DateOrderError(ask + " For year first, use --date-order ymd.")
        if unequal and min(day_first, month_first) * 20 >= max(day_first, month_first):
            raise DateOrderError(ask)
        order = "dmy" if day_first > month_first else "mdy"
        first = "day" if order == "dmy" else "month"
        self.notes.append(
            f"Dates such as {example!r} are read {first} first. To publish, add --date-order {order}."
        )
        return order

    def _holds_places(self, place: Choice) -> bool:
        return self._share(place, *_UNPLACED) < 0.9

    def _share(self, choice: Choice, *problems: Problem) -> float:
        """The share of sampled rows with these problems, were only this choice made."""
        crs = None if "time" in choice else self.stated.crs
        tally = self._tally(ReadOptions(**choice, crs=crs, date_order=self.stated.date_order))
        return sum(tally[problem] for problem in problems) / max(tally.total(), 1)

    def _tally(self, options: ReadOptions, measure: str = "count(*)") -> Counter[int]:
        sampled = self.dataset.sampled_rows(self.connection, options)
        query = f"SELECT problem, {measure} FROM ({sampled}) GROUP BY 1"
        return Counter(dict(self.connection.execute(query).fetchall()))

    def _mostly(self, pattern: str) -> list[str]:
        """The columns in which most sampled values match."""
        sample = self.dataset.sample(self.connection)
        shares = self._one(
            f"SELECT avg(regexp_full_match(COLUMNS(*)::VARCHAR, '{pattern}')::INT) FROM {sample}"
        )
        return [name for name, share in zip(self.table.types, shares, strict=True) if share and share > 0.5]

    def _one(self, query: str) -> tuple[Any, ...]:
        return self.connection.execute(query).fetchall()[0]


def swap_advice(options: ReadOptions) -> str:
    cause = "Longitude and latitude look swapped"
    if options.lon:
        return f"{cause}: if so, give {_spell({'lon': options.lat, 'lat': options.lon})}."
    if options.point_order:
        other = "lon-lat" if options.point_order == "lat-lon" else "lat-lon"
        return f"{cause}: for pairs, give --point-order {other}. WKT must have the longitude first."
    return f"{cause}: a geometry must have the longitude first."


def _spell(choice: Choice) -> str:
    return " ".join(f"--{option.replace('_', '-')} {shlex.quote(value)}" for option, value in choice.items())
