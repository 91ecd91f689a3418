"""The user's choices about how rows are read."""

import codecs
import json
from dataclasses import asdict, dataclass

from pyproj import CRS
from pyproj.exceptions import CRSError

from veilgrid.core.errors import VeilgridError
from veilgrid.core.time.periods import parse_zone

ROLES = ("time", "date", "lon", "lat", "point", "zone", "person")
DATE_ORDERS = ("dmy", "mdy", "ymd")
POINT_ORDERS = ("lat-lon", "lon-lat")


class DateOrderError(VeilgridError):
    """Dates such as 4/1/2014 need the day/month order stated."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """What is None is proposed from the file. docs/files.md describes each choice."""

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
    date_order: str | None = None
    crs: str | None = None
    timezone: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.date_order not in (None, *DATE_ORDERS):
            raise VeilgridError(f"The date order must be one of {DATE_ORDERS}, not {self.date_order!r}.")
        if self.point_order not in (None, *POINT_ORDERS):
            raise VeilgridError(f"The point order must be one of {POINT_ORDERS}, not {self.point_order!r}.")
        if bool(self.lon or self.lat) + bool(self.point) + bool(self.zone) > 1:
            raise VeilgridError("Give the place one way: --lon with --lat, or --point, or --zone.")
        if self.no_time and (self.time or self.date):
            raise VeilgridError("--no-time cannot go with a time or date column.")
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

    def to_json(self) -> str:
        return json.dumps({name: value for name, value in asdict(self).items() if value})

    @classmethod
    def from_json(cls, text: str) -> "ReadOptions":
        return cls(**json.loads(text))
