"""Which times of the week count as alike."""

from datetime import datetime

import numpy as np

from veilgrid.core.arrays import Floats


def hour_of_week(when: datetime) -> float:
    return when.weekday() * 24 + when.hour + when.minute / 60


def likeness(now: Floats, others: Floats, spread: float, days: str) -> Floats:
    """For each hour of the week in `now`, a row of weights for the `others`.

    They fall off over `spread` hours of the day, on "all" days, those of one "type", or the "same" day.
    """
    apart = (others - now[:, None] + 12) % 24 - 12
    # The day is that of the matching hour, and turns at four, so that Friday night stays with Friday.
    # Periods that all start at midnight are whole days.
    turn = 4 if (others % 24).any() else 0
    day, today = (np.floor((hours - turn) / 24 + 1e-6) % 7 for hours in (others - apart, now[:, None]))
    alike = {"all": 1, "type": (day >= 5) == (today >= 5), "same": day == today}[days]
    return np.exp(-0.5 * (apart / spread) ** 2) * alike
