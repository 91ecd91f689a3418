"""Settles the options that the user left open, and names the cause when a file would be misread.

Names and stated options decide how rows are read. Values decide only with `guess`; without it, they
can do no more than stop the run with a message.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, pairwise
from typing import Any

from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import names, rows, times, values
from veilgrid.core.reading.database import Connection
from veilgrid.core.reading.input_tables import InputTables
from veilgrid.core.reading.options import LON_AND_LAT, POINT_ORDERS, DateOrderError, ReadOptions, open_order
from veilgrid.core.reading.rows import Problem
from veilgrid.core.reading.tables import Table
from veilgrid.core.wording import Option, Sentence

Choice = dict[str, Any]
_UNPLACED = (Problem.NO_PLACE, Problem.BAD_PLACE)
_UNTIMED = (Problem.NO_TIME, Problem.BAD_TIME)
_EITHER_ORDER = Sentence(Option("point_order", "lon-lat"), " or ", Option("point_order", "lat-lon"))
_CODED_PLACES = {
    "H3 cells": "8[0-9a-f]{14}",
    "geohashes": "[0-9]{0,3}[b-hjkmnp-z][b-hjkmnp-z0-9]{3,11}",
}


@dataclass
class Chooser:
    dataset: InputTables
    connection: Connection
    stated: ReadOptions
    guess: bool
    notes: list[Sentence] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.table = self.dataset.tables[0]
        self.types = {name: kind for name, kind in self.table.types.items() if name not in self.table.rare}

    def choose(self) -> ReadOptions:
        rows.spelt(self.table, self.stated)
        place = self._place()
        options = replace(self.stated, **place, **self._time(place))
        spelt: Choice = rows.spelt(self.table, options)
        options = replace(options, **spelt)
        for table in self.dataset.tables:
            self._check_not_swayed(table, options)
        self._check_place(options)
        self._check_date_order(options)
        self._ask_about_tallies(options)
        if len(parts := rows.time_parts(self.table, options)) > 1 + bool(options.date):
            self.notes.append(Sentence(f"The time is put together from {', '.join(parts.values())}."))
        return replace(options, date_order=options.date_order or self._date_order(options))

    def _place(self) -> Choice:
        stated, columns = self.stated, list(self.types)
        if stated.zone or stated.zones:
            zones = [stated.zone] if stated.zone else names.named("zone", columns)
            if not stated.zones or not zones:
                both = Sentence("the column of ids, ", Option("zone"), ", and their file, ", Option("zones"))
                raise VeilgridError("Zones need both ", both, ".")
            return {"zone": zones[0]}
        if stated.lon or stated.lat:
            if stated.lon and stated.lat:
                return {"lon": stated.lon, "lat": stated.lat}
            role = "lon" if stated.lon else "lat"
            name = names.find(getattr(stated, role), columns)
            if pair := next((place for place in names.places(columns) if place.get(role) == name), None):
                return pair
            raise VeilgridError("Give both ", LON_AND_LAT, ".")
        if stated.point:
            return {"point": stated.point}
        own = [{"point": self.table.geometry}] if self.table.geometry else []
        named = own + names.places(columns)
        if named and self._holds_places(named[0]):
            return named[0]
        if found := next(filter(self._holds_places, chain(named[1:], self._unnamed_places())), None):
            return self._from_values(found, "the place")
        if zones := names.named("zone", columns):
            raise VeilgridError(
                f"{self.table.label} has zone ids ({zones[0]}) and no coordinates. Give a file of the zones' "
                "shapes or centres with ",
                Option("zones"),
                ", and each row is placed in its zone.",
            )
        for form, pattern in _CODED_PLACES.items():
            for name in self._mostly(pattern):
                if re.search("geo|hash|h 3|hex|cell", names.words(name)):
                    raise VeilgridError(
                        f"{name!r} in {self.table.label} holds {form}, which Veilgrid does not decode. Add "
                        "columns of longitude and latitude, or give a file of the cells' centres with ",
                        Sentence(Option("zone", name), " and ", Option("zones"), "."),
                    )
        if named:
            return named[0]
        raise VeilgridError(
            f"{self.table.label} has no columns that look like coordinates. Name them with ",
            Sentence(LON_AND_LAT, ", or with ", Option("point")),
            f". It has: {', '.join(self.table.types)[:500]}.",
        )

    def _unnamed_places(self) -> Iterator[Choice]:
        pairs_or_wkb = r"(?s).*\d[.,]\d+[,; ]+-?\d+[.,]\d.*|010[12][0-9A-Fa-f]{38,}"
        yield from ({"point": name} for name in self._mostly(pairs_or_wkb))
        decimals = self._mostly(r"\s*-?\d{1,3}[.,]\d{3,}\s*")
        for first, second in pairwise(decimals):
            orders = [{"lon": first, "lat": second}, {"lon": second, "lat": first}]
            possible = [order for order in orders if self._share(order, Problem.SWAPPED) < 0.5]
            if len(possible) == 2:
                raise VeilgridError(
                    f"No header in {self.table.label} names the coordinates, and either {first} or {second} "
                    "could be the longitude. Give ",
                    Sentence(_spell(orders[0]), " or ", _spell(orders[1]), "."),
                )
            yield from possible

    def _time(self, place: Choice) -> Choice:
        stated = self.stated
        if stated.no_time or stated.time:
            return {}
        named: list[Choice] = list(names.times(self.types))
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
            return self._from_values(found, "the time", Sentence(" (or ", Option("no_time", True), ")"))
        if named and names.words(named[0]["time"]) == "month":
            return self._from_values({"no_time": True}, "the time")
        return named[0] if named else {"no_time": True}

    def _from_values(self, choice: Choice, what: str, alternative: Sentence | str = "") -> Choice:
        if not self.guess:
            raise VeilgridError(
                f"Only the values in {self.table.label} suggest which column holds {what}, and a release may "
                "not depend on that. If it is right, add ",
                _spell(choice),
                alternative,
                ".",
            )
        self.notes.append(
            Sentence(f"The values suggest the column for {what}. To publish, add ", _spell(choice), ".")
        )
        return choice

    def _check_not_swayed(self, table: Table, options: ReadOptions) -> None:
        """With no header, one record can add a name. So a name that few records have must decide nothing."""
        chosen, stated = rows.spelt(table, options), self.stated
        if not table.rare:
            return
        usual = {name: kind for name, kind in table.types.items() if name not in table.rare}
        for name in [*chosen.values(), *rows.filtered(table, options)]:
            if name in table.rare and (alike := names.find(name, usual)):
                raise VeilgridError(
                    f"A few records of {table.label} have {name!r} for {alike!r}. Spell them alike."
                )
        if table is not self.table:
            return

        def sways(propose: Callable[[dict[str, str]], Sequence[object]]) -> bool:
            return propose(table.types)[:1] != propose(usual)[:1]

        time: Choice = {role: chosen[role] for role in ("time", "date") if role in chosen}
        if not (stated.time or stated.no_time) and sways(names.times):
            self._from_values(time or {"no_time": True}, "the time")
        place: Choice = {role: chosen[role] for role in ("lon", "lat", "point", "zone") if role in chosen}
        is_stated = (stated.lon and stated.lat) or stated.point or stated.zone
        is_settled = is_stated or (table.geometry and not stated.zones)
        if not is_settled and (sways(names.places) or sways(partial(names.named, "zone"))):
            self._from_values(place, "the place")

    def _ask_about_tallies(self, options: ReadOptions) -> None:
        if options.count or options.no_count or not (tallies := names.tallies(self.types)):
            return
        question = Sentence(
            f"{self.table.label} has a column {tallies[0]!r}. If each row is a tally of that many, add ",
            Option("count", tallies[0]),
            ". To count the rows themselves, add ",
            Option("no_count", True),
            ".",
        )
        if not self.guess:
            raise VeilgridError(question)
        self.notes.append(question)

    def _check_place(self, options: ReadOptions) -> None:
        # Distinct places are counted, so that a run of one placeholder is not taken for the file's form.
        places = replace(options, time=None, date=None, person=None, count=None)
        tally = self._tally(places, "count(DISTINCT place_text)")
        enough = (tally.total() - tally[Problem.NO_PLACE] - tally[Problem.ZERO]) / 2
        enough = max(enough, 3 if tally[0] else 1)
        where = f"{self.table.label} ({options.point or options.zone or f'{options.lon}, {options.lat}'})"
        if tally[Problem.SWAPPED] > enough:
            raise VeilgridError(f"Most latitudes in {where} are beyond 90 degrees. ", swap_advice(options))
        if tally[Problem.OUT_OF_RANGE] > enough and options.crs:
            raise VeilgridError(
                f"Most coordinates in {where} are out of range for {options.crs}. Check ", Option("crs"), "."
            )
        if tally[Problem.OUT_OF_RANGE] > enough:
            raise VeilgridError(
                f"The coordinates in {where} are too large for degrees: they look projected, "
                "and no CRS is given. Name it with ",
                Option("crs"),
                ", such as EPSG:2263.",
            )
        if self.guess and options.point and options.point != self.table.geometry and not options.point_order:
            self._note_open_order(places)

    def _note_open_order(self, places: ReadOptions) -> None:
        example, lon, lat, is_open = self._one(f"""
            SELECT first(place_text), first(lon), first(lat), max(abs(lon)) <= 90
            FROM ({self.dataset.sampled_rows(self.connection, places)}) WHERE problem = 0""")
        is_named = names.named("lon", [str(places.point)]) or names.named("lat", [str(places.point)])
        if is_open and not is_named and not re.match(values.GEOMETRY, example.strip().lower()):
            found = f"The order within {example[-80:]!r} is open: it is read as "
            found += f"longitude {lon:g}, latitude {lat:g}."
            self.notes.append(Sentence(found, " To state it, add ", _EITHER_ORDER, "."))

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
                f"Many dates in {self.table.label} are impossible in the order {options.date_order}, "
                "and fine with ",
                Option("date_order", other),
                ".",
            )

    def _date_order(self, options: ReadOptions) -> str | None:
        if not options.time or (self.table.types[options.time] != "VARCHAR" and not options.date):
            return None
        dates = ReadOptions(time=options.time, date=options.date, where=options.where)
        is_open = f"problem = {Problem.OPEN_DATE}"
        share, example = self._one(f"""
            SELECT avg(({is_open})::INT), first(time_text) FILTER ({is_open})
            FROM ({self.dataset.sampled_rows(self.connection, dates)}) WHERE problem <> {Problem.NO_TIME}""")
        if not share or share < 0.5:
            return None
        ask = open_order(example, options.date or options.time)
        if not self.guess:
            raise DateOrderError(ask)
        day_first, month_first, unequal, year_first = self._one(f"""
            SELECT count_if(a > 12 AND b <= 12), count_if(b > 12 AND a <= 12), count_if(a <> b),
                   max(c) < 32 AND count(DISTINCT c) > count(DISTINCT a)
            FROM (SELECT unnest(regexp_extract(time_text, '{times.OPEN_DATE}', ['a', 'b', 'c'])
                                ::STRUCT(a INT, b INT, c INT))
                  FROM ({self.dataset.rows(self.connection, dates)}) WHERE {is_open})""")
        if day_first and year_first:
            raise DateOrderError(ask, " For year first, use ", Option("date_order", "ymd"), ".")
        if unequal and min(day_first, month_first) * 20 >= max(day_first, month_first):
            raise DateOrderError(ask)
        order = "dmy" if day_first > month_first else "mdy"
        finding = f"Dates such as {example!r} are read {'day' if order == 'dmy' else 'month'} first."
        self.notes.append(Sentence(finding, " To publish, add ", Option("date_order", order), "."))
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
        return [name for name, share in zip(self.table.types, shares, strict=False) if share and share > 0.5]

    def _one(self, query: str) -> tuple[Any, ...]:
        return self.connection.execute(query).fetchall()[0]


def swap_advice(options: ReadOptions) -> Sentence:
    if options.zone:
        return Sentence("Longitude and latitude look swapped in the zones file.")
    cause = "Longitude and latitude look swapped: if so, give "
    if options.lon:
        return Sentence(cause, _spell({"lon": options.lat, "lat": options.lon}), ".")
    if options.point_order:
        (other,) = set(POINT_ORDERS) - {options.point_order}
        return Sentence(cause, Option("point_order", other), ".")
    return Sentence(cause, "the order that the file has, ", _EITHER_ORDER, ".")


def _spell(choice: Choice) -> Sentence:
    parts = [part for option in choice.items() for part in (" ", Option(*option))]
    return Sentence(*parts[1:])
