"""The user's choices about how rows are read."""

import codecs
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from pyproj import CRS
from pyproj.exceptions import CRSError

from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import names
from veilgrid.core.reading.filters import Filter, Where
from veilgrid.core.time.periods import parse_zone
from veilgrid.core.wording import Option, Sentence

ROLES = ("time", "date", "lon", "lat", "point", "zone", "person", "count")
FILE_AS_PERSON = "(file)"
DATE_ORDERS = ("dmy", "mdy", "ymd")
POINT_ORDERS = ("lat-lon", "lon-lat")
_MDY, _DMY = (Option("date_order", order) for order in ("mdy", "dmy"))
STATE_THE_ORDER = Sentence("State it with ", _MDY, " (month first) or ", _DMY, " (day first).")
LON_AND_LAT = Sentence(Option("lon"), " and ", Option("lat"))


class DateOrderError(VeilgridError):
    """Dates such as 4/1/2014 need the day/month order stated."""


def open_order(example: str, column: object) -> Sentence:
    finding = f"Dates such as {example!r} in column {column!r} leave the day/month order open. "
    return Sentence(finding, STATE_THE_ORDER)


def require_sheet(sheet: str | None, sheets: list[str], label: str) -> None:
    if sheet and sheet not in sheets:
        raise VeilgridError(f"{label} has no sheet or layer {sheet!r}. It has: {', '.join(sheets)}.")


def several(label: str, what: str, sheets: Iterable[str]) -> VeilgridError:
    return VeilgridError(
        f"{label} has {what} ({', '.join(sheets)[:500]}). Choose one with ", Option("sheet"), "."
    )


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What is None is proposed from the file. docs/files.md describes each choice.

    `where` keeps only rows with given values, as in {"kind": ["bike", "scooter"]}. It is held as pairs.
    """

    time: str | None = None
    date: str | None = None
    no_time: bool = False
    lon: str | None = None
    lat: str | None = None
    point: str | None = None
    point_order: str | None = None
    zone: str | None = None
    zones: str | None = None
    zones_key: str | None = None
    person: str | None = None
    count: str | None = None
    no_count: bool = False
    date_order: str | None = None
    crs: str | None = None
    timezone: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    where: Where = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "where", self.filter.pairs)
        if self.date_order not in (None, *DATE_ORDERS):
            raise VeilgridError(f"The date order must be one of {DATE_ORDERS}, not {self.date_order!r}.")
        if self.point_order not in (None, *POINT_ORDERS):
            raise VeilgridError(f"The point order must be one of {POINT_ORDERS}, not {self.point_order!r}.")
        if bool(self.lon or self.lat) + bool(self.point) + bool(self.zone) > 1:
            others = Sentence(Option("point"), ", or ", Option("zone"))
            raise VeilgridError("Give the place one way: ", LON_AND_LAT, ", or ", others, ".")
        if self.no_time and (self.time or self.date):
            raise VeilgridError(Option("no_time", True), " cannot go with a time or date column.")
        if self.no_count and self.count:
            raise VeilgridError(Option("no_count", True), " cannot go with a count column.")
        if self.delimiter is not None and (len(self.delimiter) != 1 or self.delimiter in '"\r\n'):
            raise VeilgridError(f"The delimiter must be one character, not {self.delimiter!r}.")
        if self.timezone:
            parse_zone(self.timezone)
        try:
            codecs.encode("", self.encoding or "utf-8").decode(self.encoding or "utf-8")
        except (LookupError, TypeError, AttributeError):
            raise VeilgridError(f"{self.encoding!r} is not an encoding. Try cp1252 or gb18030.") from None
        try:
            if self.crs:
                CRS(self.crs)
        except CRSError:
            raise VeilgridError(f"{self.crs!r} is not a CRS. Write it as, say, EPSG:2263.") from None

    @property
    def columns(self) -> dict[str, str]:
        """The chosen columns, by role."""
        return {role: name for role in ROLES if (name := getattr(self, role))}

    @property
    def filter(self) -> Filter:
        return Filter.parse(self.where)

    def to_json(self) -> str:
        stated = {name: value for name, value in asdict(self).items() if value}
        return json.dumps({"axes" if name == "point_order" else name: stated[name] for name in stated})

    @classmethod
    def from_json(cls, text: str) -> "ReadOptions":
        kept = json.loads(text)
        # Version 1 stores hold a `point_order` even where none was stated, and it did not apply to WKT.
        if kept.get("point_order") == names.point_order(kept.get("point", "")):
            del kept["point_order"]
        return cls(**{"point_order" if name == "axes" else name: kept[name] for name in kept})
