"""Tables that sum up released counts: hot spots, a ranking, a series and the typical day."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import shapely

from veilgrid.core.answers.moments import Answers, Moments
from veilgrid.core.answers.places import Places
from veilgrid.core.answers.sums import Sums
from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.spans import from_seconds

_SPOTS_ACROSS = 32  # about so many would fit side by side in the area
_DAY_HOURS = 24

Answering = Callable[[Moments], Answers]


def hot_spots(density: Floats, grid: Grid, count: int = 10) -> list[tuple[str, shapely.Geometry]]:
    """The fullest boxes of one size, fullest first. Each lies clear of those before it."""
    from scipy.ndimage import gaussian_filter, uniform_filter  # slow to import

    reach = grid.side // _SPOTS_ACROSS // 2
    size = 2 * reach + 1
    held = size**2 * uniform_filter(density.astype(float), size, mode="constant")
    # Of the boxes that hold the same station, this prefers the one with it in the middle.
    score = np.where(held >= 0.5, held + gaussian_filter(density, reach / 2, mode="constant") / 100, 0)
    boxes: list[list[int]] = []
    while len(boxes) < count and score.max() > 0:
        y, x = divmod(int(score.argmax()), grid.side)
        boxes.append([x - reach, y - reach, x + reach + 1, y + reach + 1])
        apart = size + reach
        score[max(y - apart, 0) : y + apart + 1, max(x - apart, 0) : x + apart + 1] = 0
    rectangles = grid.to_rectangles(np.clip(boxes, 0, grid.side)).round(6).clip(*_limits(grid))
    return [(f"Hot spot {rank}", shapely.box(*edges)) for rank, edges in enumerate(rectangles, 1)]


def _limits(grid: Grid) -> Floats:
    return np.tile([[grid.west, grid.south], [grid.west + grid.width, grid.north]], 2)


def ranking(names: Sequence[str], answers: Answers, km2: Floats) -> pd.DataFrame:
    """The fullest place first, and those with no answer last. The index is their order in `names`."""
    table = pd.DataFrame({"name": names, **answers._asdict(), "km2": km2})
    table.insert(0, "rank", table.estimate.rank(method="min", ascending=False).astype("Int64"))
    return table.assign(per_km2=table.estimate / table.km2).sort_values("rank", kind="stable")


def series_table(
    answers: Answers, names: Sequence[str], starts: Ints, ends: Ints, timezone: str
) -> pd.DataFrame:
    """From answers with a row for each time. Those with no gap between them are one `stretch`."""
    return by_name(times(starts, ends, timezone), names, answers._asdict())


def times(starts: Ints, ends: Ints, timezone: str) -> pd.DataFrame:
    edges = {"time": from_seconds(starts, timezone), "end": from_seconds(ends, timezone)}
    return pd.DataFrame(edges | {"stretch": np.append(0, starts[1:] != ends[:-1]).cumsum()})


def day_groups(
    chosen: Ints, starts: pd.DatetimeIndex, period_hours: float
) -> tuple[pd.DataFrame, list[Ints]]:
    """The chosen periods by kind of day and time of day, and a row for each group. `starts` are of all."""
    clock = starts[chosen if period_hours <= _DAY_HOURS else chosen[:0]]
    day = np.where(clock.day_of_week < 5, "Weekday", "Weekend")
    grouped = pd.DataFrame({"day": day, "hour": clock.hour + clock.minute / 60}).groupby(["day", "hour"])
    rows = grouped.size().reset_index(name="periods")
    groups = [chosen[grouped.indices[key]] for key in zip(rows.day, rows.hour, strict=True)]
    return rows.assign(until=rows.hour + period_hours), groups


def typical_day(
    sums: Sums,
    places: Places,
    names: Sequence[str],
    chosen: Ints,
    starts: pd.DatetimeIndex,
    period_hours: float,
    answering: Answering = Moments.answers,
) -> pd.DataFrame:
    """The mean count of a period at each time of day, with that mean's interval. Longer periods have none."""
    rows, groups = day_groups(chosen, starts, period_hours)
    return means(rows, names, answering(sums.grouped(places, groups))._asdict())


def means(rows: pd.DataFrame, names: Sequence[str], sums: dict[str, Floats]) -> pd.DataFrame:
    """As `by_name`, with each sum shared among its row's `periods`."""
    return by_name(rows, names, {name: part / rows[["periods"]].to_numpy() for name, part in sums.items()})


def by_name(rows: pd.DataFrame, names: Sequence[str], columns: dict[str, Floats]) -> pd.DataFrame:
    """The rows once for each place, beside its column of each array."""
    table = pd.DataFrame({"name": names}).merge(rows, how="cross")
    return table.assign(**{name: values.T.ravel() for name, values in columns.items()})
