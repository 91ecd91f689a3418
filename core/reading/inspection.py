"""What a data set holds, for its holder's eyes only: none of it is private."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from veilgrid.core.arrays import Floats
from veilgrid.core.reading import times
from veilgrid.core.reading.choices import swap_advice
from veilgrid.core.reading.input_tables import InputTables
from veilgrid.core.reading.options import ReadOptions
from veilgrid.core.reading.rows import Problem
from veilgrid.core.reading.tables import Skipped
from veilgrid.core.time.periods import DEFAULT_TIMEZONE
from veilgrid.core.wording import Sentence

Bounds = tuple[float, float, float, float]
_BINS_PER_DEGREE = 1000
_FINEST_STEP = 0.01


@dataclass(frozen=True)
class Inspection:
    """`rows` are the usable ones, or the things that they tally. `extent` holds them all.

    `bounds` is the suggested area.
    `start` and `end` are the first and last time. They are naive if the file's times are.
    """

    rows: int
    start: pd.Timestamp | None
    end: pd.Timestamp | None
    bounds: Bounds | None
    extent: Bounds | None
    columns: dict[str, str]
    skipped: list[Skipped]
    notes: list[Sentence]


def inspect(
    dataset: InputTables, options: ReadOptions, notes: list[Sentence], timezone: str | None
) -> Inspection:
    groups, unsplit = dataset.run(lambda db: db.sql(_histograms(dataset.rows(db, options))).df())
    by_lon, by_lat = groups[groups.lon_bin.notna()], groups[groups.lat_bin.notna()]
    left_out = by_lon[by_lon.problem > 0].sort_values("problem")
    skipped = unsplit + [
        Skipped(Problem(code).reason, n, [] if code == Problem.FILTERED else list(dict.fromkeys(examples)))
        for code, n, examples in zip(left_out.problem, left_out.n, left_out.examples, strict=True)
    ]
    by_lon, by_lat = by_lon[by_lon.problem == 0], by_lat[by_lat.problem == 0]
    if by_lon.empty:
        return Inspection(0, None, None, None, None, options.columns, skipped, notes)
    lons, lats = (
        by_lon[["west", "east", "n"]].to_numpy(float),
        by_lat[["south", "north", "n"]].to_numpy(float),
    )
    bounds, extent = _area(lons, lats)
    if bounds[3] < -60 and max(abs(bounds[0]), abs(bounds[2])) < 75:
        notes = [*notes, Sentence("The rows lie in Antarctica. ", swap_advice(options))]
    start, end = _span(by_lon, options, timezone) if options.time else (None, None)
    return Inspection(int(by_lon.n.sum()), start, end, bounds, extent, options.columns, skipped, notes)


def _histograms(rows: str) -> str:
    """One pass gives the rows by problem, and the usable ones by longitude and by latitude."""
    return f"""
        SELECT problem, lon_bin, lat_bin, sum(weight)::BIGINT AS n,
            min(signed) AS west, min(lat) AS south, max(signed) AS east, max(lat) AS north,
            min(clock) AS first_clock, max(clock) AS last_clock, min(utc) AS first_utc, max(utc) AS last_utc,
            min(example, 3) AS examples
        FROM (SELECT *, if(lon > 180, lon - 360, lon) AS signed,
                if(problem = 0, floor(signed * {_BINS_PER_DEGREE}), 0) AS lon_bin,
                if(problem = 0, floor(lat * {_BINS_PER_DEGREE}), 0) AS lat_bin,
                if(stamp & 1 = 0, stamp, NULL) AS clock, if(stamp & 1 = 1, stamp, NULL) AS utc
              FROM ({rows}) WHERE weight > 0)
        GROUP BY GROUPING SETS ((problem, lon_bin), (problem, lat_bin))"""


def _span(
    groups: pd.DataFrame, options: ReadOptions, timezone: str | None
) -> tuple[pd.Timestamp, pd.Timestamp]:
    ends = [groups[f"first_{kind}"].min() for kind in ("clock", "utc")]
    ends += [groups[f"last_{kind}"].max() for kind in ("clock", "utc")]
    stamps = [int(stamp) for stamp in ends if pd.notna(stamp)]
    if not options.timezone and not any(stamp & 1 for stamp in stamps):
        return pd.Timestamp(min(stamps) >> 1, unit="us"), pd.Timestamp(max(stamps) >> 1, unit="us")
    shown_in = timezone or options.timezone or DEFAULT_TIMEZONE
    return times.first_and_last(stamps, options.timezone or shown_in, shown_in)


def _area(lons: Floats, lats: Floats) -> tuple[Bounds, Bounds]:
    """The suggested area and the extent, from histograms whose rows are (least, greatest, count)."""
    across = lons + np.where(lons[:, :1] < 0, [360, 360, 0], 0)
    if np.ptp(_central(across, 0.05)) < min(np.ptp(_central(lons, 0.05)) - 1, 180):
        lons = across
    cores = [_central(bins, 0.05) for bins in (lons, lats)]
    reach = 2 * max(*(high - low for low, high in cores), _FINEST_STEP)
    (west, east), (south, north) = (
        _central(bins[(bins[:, 1] >= low - reach) & (bins[:, 0] <= high + reach)], 0.002)
        for bins, (low, high) in zip((lons, lats), cores, strict=True)
    )
    rough = max(max(east - west, north - south) / 10, _FINEST_STEP)
    step = max(size for k in range(-2, 2) for size in (10**k, 2 * 10**k, 5 * 10**k) if size <= min(rough, 10))
    west, south = (round((math.ceil(edge / step - 1e-6) - 1) * step, 2) for edge in (west, south))
    east, north = (round((math.floor(edge / step + 1e-6) + 1) * step, 2) for edge in (east, north))
    if lons is not across:
        west, east = max(west, -180), min(east, 180)
    extent = lons[:, 0].min(), lats[:, 0].min(), lons[:, 1].max(), lats[:, 1].max()
    return _wrapped(west, max(south, -90), east, min(north, 90)), _wrapped(*extent)


def _central(bins: Floats, tail: float) -> tuple[float, float]:
    """The range left when a share of the rows is cut from each end."""
    bins = bins[np.argsort(bins[:, 0])]
    running = bins[:, 2].cumsum()
    cut = int(tail * running[-1])
    low, high = np.searchsorted(running, [cut + 1, running[-1] - cut])
    return bins[low, 0], bins[high, 1]


def _wrapped(west: float, south: float, east: float, north: float) -> Bounds:
    if east - west >= 360:
        west, east = -180, 180
    west, east = (round(lon - 360, 9) if lon > 180 else lon for lon in (west, east))
    return float(west), float(south), float(east), float(north)
