"""Times that are coarser than the period, such as dates alone, would pile into one period of several."""

import numpy as np
import pandas as pd

from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading.database import Connection
from veilgrid.core.time.periods import Periods
from veilgrid.core.wording import Option

EXACT, _MONTH = pd.Timedelta(0), pd.Timedelta(days=31)
_NO_MINUTES = r"[^:]{0,8}|[^:]*[^\d:][^:]*"
# From the coarsest: its length, a period that holds it, the times on it, and the texts that say no more.
_UNITS = {
    "year": (pd.Timedelta(days=366), "12month", "time = date_trunc('year', time)", r"\d{4}-1"),
    "month": (_MONTH, "1month", "time = date_trunc('month', time)", r"\d{4}\D?\w{1,3}月?|\w+\W\d{4}"),
    "day": (pd.Timedelta(days=1), "1d", "time = date_trunc('day', time)", _NO_MINUTES),
    "hour": (pd.Timedelta(hours=1), "1h", "time = date_trunc('hour', time)", _NO_MINUTES),
}


def precision_of(connection: Connection, rows: str) -> pd.Timedelta:
    """The coarsest unit that nearly all the times are whole numbers of, where that can be no accident."""
    cases = " ".join(
        f"""WHEN avg(({is_whole})::INT) >= 0.9 AND (count(*) >= 10 AND count(DISTINCT time) >= 3
            OR avg(regexp_full_match(trim(time_text), '{bare}')::INT) >= 0.9) THEN '{unit}'"""
        for unit, (_, _, is_whole, bare) in _UNITS.items()
    )
    times = f"SELECT make_timestamp(stamp >> 1) AS time, time_text FROM ({rows}) WHERE problem = 0"
    ((unit,),) = connection.execute(f"SELECT CASE {cases} END FROM ({times})").fetchall()
    return _UNITS[unit][0] if unit else EXACT


def suits(precision: pd.Timedelta, periods: Periods) -> bool:
    edges = periods.edges
    # February and the spring's short day are a little less than their unit.
    if pd.Timedelta(np.diff(edges.as_unit("us").asi8).min(), "us") < 0.9 * precision:
        return False
    return precision < _MONTH or bool((edges[1:-1].day == 1).all())


def too_coarse(precision: pd.Timedelta, column: str) -> VeilgridError:
    unit, period = next(
        (unit, period) for unit, (length, period, *_) in _UNITS.items() if length == precision
    )
    return VeilgridError(
        f"The times in {column!r} give only the {unit}, so all of its rows would pile into one period. Use ",
        Option("period", period),
        ", or name a column of finer times with ",
        Option("time"),
        ".",
    )
