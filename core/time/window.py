"""A window that recurs: some days of the week, some hours of the day, or both."""

import re

import numpy as np
import pandas as pd

from veilgrid.core.arrays import Bools, Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.time.length import Length
from veilgrid.core.time.spans import from_seconds, to_seconds

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DAY_MINUTES = 1440


def in_window(
    starts: Ints, ends: Ints, timezone: str, period: Length, days: str | None, hours: str | None
) -> Bools:
    """Which periods, given in seconds, lie in it. Hours that run past midnight belong to their first day."""
    if not (days or hours):
        return np.ones(len(starts), bool)
    opens, lasts = _parse_hours(hours) if hours else (0, _DAY_MINUTES)
    begin, end = (from_seconds(times, timezone).tz_localize(None) for times in (starts, ends))
    since = begin - pd.Timedelta(minutes=opens)
    minute = (since.hour * 60 + since.minute).to_numpy()
    # The hour that a change of clocks adds to a period does not make it cross an edge.
    length, inside = np.minimum(ends - starts, to_seconds(end) - to_seconds(begin)) // 60, minute < lasts
    cut = minute + length > np.where(inside, lasts, _DAY_MINUTES)
    if (length > _DAY_MINUTES).any() or (hours and cut.any()):
        raise VeilgridError(
            f"{hours or days} cuts through the store's periods of {period}, and a period cannot be split."
        )
    return inside & since.day_of_week.isin(_parse_days(days or "mon-sun"))


def _parse_hours(text: str) -> tuple[int, int]:
    """The minute of the day on which a window opens, and how many it lasts."""
    found = re.fullmatch(r"(\d\d?)(?::([0-5]\d))? ?[-–] ?(\d\d?)(?::([0-5]\d))?", text.strip())
    if found:
        opens, closes = (60 * int(found[at]) + int(found[at + 1] or 0) for at in (1, 3))
        if opens < _DAY_MINUTES and closes <= _DAY_MINUTES and opens != closes:
            return opens, (closes - opens) % _DAY_MINUTES or _DAY_MINUTES
    raise VeilgridError(f"{text!r} is not a stretch of the day. Write it as 07:00-09:00.")


def _parse_days(text: str) -> list[int]:
    def number(name: str) -> int:
        for index, day in enumerate(_DAYS):
            if len(name.strip()) >= 3 and day.startswith(name.strip()):
                return index
        raise VeilgridError(f"{text!r} does not name days. Write weekdays, weekends, mon-thu or fri,sat.")

    days: list[int] = []
    for part in re.sub("weekends?", "sat-sun", re.sub("weekdays?", "mon-fri", text.lower())).split(","):
        first, dash, last = part.partition("-")
        start, end = number(first), number(last if dash else first)
        days += [(start + step) % 7 for step in range((end - start) % 7 + 1)]
    return days
