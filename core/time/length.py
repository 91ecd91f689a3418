"""How long a period, a window or a delay lasts."""

import re
from dataclasses import dataclass
from datetime import timedelta

import pandas as pd

from veilgrid.core.errors import VeilgridError
from veilgrid.core.wording import counted

_MINUTE = pd.Timedelta(minutes=1)
_MEAN_MONTH_MINUTES = 43_829
_MOST_MINUTES = 10**8
# pandas alone would take "60" for nanoseconds and "1M", a month, for a minute.
_MINUTES_IN = {"m|mins?|minutes?": 1, "h|hrs?|hours?": 60, "d|days?": 1440, "w|weeks?": 10080}
_MONTHS_IN = {"mo|months?": 1, "y|years?": 12}


@dataclass(frozen=True, kw_only=True)
class Length:
    """So many minutes, or so many calendar months. As a `str`, it is what `parse` reads."""

    minutes: int = 0
    months: int = 0

    @classmethod
    def parse(cls, length: "LengthLike") -> "Length":
        """Such as a period's, which cannot be zero."""
        if not (parsed := cls.parse_delay(length)):
            raise VeilgridError(f"A period or a window must last at least a minute, not {length}.")
        return parsed

    @classmethod
    def parse_delay(cls, length: "LengthLike") -> "Length":
        if isinstance(length, Length):
            return length
        minutes, months = _read(length) if isinstance(length, str) else (pd.Timedelta(length) / _MINUTE, 0)
        if minutes < 0 or minutes % 1 or months % 1:
            raise VeilgridError(f"{length} is not a whole number of {'months' if months else 'minutes'}.")
        return cls(minutes=round(minutes), months=round(months))

    @property
    def nominal(self) -> pd.Timedelta:
        """For sizing only: months differ, and clocks change."""
        return (self.minutes + self.months * _MEAN_MONTH_MINUTES) * _MINUTE

    @property
    def hours(self) -> float:
        return self.nominal / _MINUTE / 60

    @property
    def on_clock(self) -> bool:
        """Whether such periods keep to the local clock. Those of up to an hour run on elapsed time."""
        return self.hours > 1

    def times(self, count: int) -> pd.Timedelta | pd.DateOffset:
        """What to add to a clock time, to move it on by so many lengths."""
        return pd.DateOffset(months=count * self.months) if self.months else count * self.nominal

    def __bool__(self) -> bool:
        return bool(self.minutes or self.months)

    def __str__(self) -> str:
        if self.months:
            return counted(self.months, "month")
        units = {"day": 1440, "hour": 60, "minute": 1}
        unit = next(unit for unit, size in units.items() if self.minutes % size == 0)
        return counted(self.minutes // units[unit], unit)


LengthLike = Length | str | timedelta


def _read(text: str) -> tuple[float, float]:
    """Minutes and months."""
    if text.strip() == "0":
        return 0, 0
    for unit, size in (_MINUTES_IN | _MONTHS_IN).items():
        found = re.fullmatch(rf"(\d{{1,8}}(?:,\d{{3}})*(?:\.\d+)?) ?(?:{unit})", text.strip(), re.IGNORECASE)
        if found and not text.strip().endswith("M"):
            amount = round(float(found[1].replace(",", "")) * size, 6)
            minutes, months = (0.0, amount) if unit in _MONTHS_IN else (amount, 0.0)
            if minutes + months * _MEAN_MONTH_MINUTES < _MOST_MINUTES:
                return minutes, months
    raise VeilgridError(
        f"{text!r} is not a period. Use minutes, hours, days, weeks or months: 10min, 1h, 1d, 1w, 1month."
    )
