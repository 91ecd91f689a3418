"""Why noise is needed: an hour of the synthetic city, mapped with and without one of its people."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd

from veilgrid.core.arrays import Ints
from veilgrid.core.demo import DEMO_BOUNDS, demo_city
from veilgrid.core.evaluation.sample import noise_for
from veilgrid.core.preview.slides import Picture, Slide, corner_of
from veilgrid.core.privacy.noise import Plan
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.space import quadtree
from veilgrid.core.space.grid import Grid
from veilgrid.core.viewing.views import SHADES, Panel, Scale, View
from veilgrid.core.wording import counted

GRID = Grid(*DEMO_BOUNDS, 32)
PARTS, FIRST_NOISY = 4, 2
_HOUR = 8
_FEW = 10  # cells, among which a trip is hardly hidden
_EXACT, _NOISY = ("Raw data, synthetic", True), ("Noisy, synthetic", False)


class Neighbours(NamedTuple):
    """Exact maps with and without a person who has just one row, so that a row's ε covers all of them."""

    maps: tuple[Ints, Ints]
    person: int
    cell: tuple[int, int]


@cache
def neighbours() -> Neighbours:
    """The person is the hour's first with one row in the day, whatever noise may be drawn."""
    day = demo_city(days=1)
    hour = day[day.time.dt.hour == _HOUR]
    trip = hour[hour.user.map(day.user.value_counts()) == 1].iloc[0]

    def count(rows: pd.DataFrame) -> Ints:
        x, y = (axis.astype(np.intp) for axis in GRID.project(rows.lon, rows.lat))
        return quadtree.cell_counts(x, y, GRID.side)

    x, y = GRID.project([trip.lon], [trip.lat])
    return Neighbours((count(hour), count(hour[hour.user != trip.user])), trip.user, (int(x[0]), int(y[0])))


def noisy_maps(protection: Protection, draw: int) -> tuple[Ints, Ints]:
    """Each has noise of its own, in every cell."""

    def release(counts: Ints, name: str) -> Ints:
        curator = PreviewCurator(counts, protection, noise_for(name, protection, draw))
        measured = curator.measure(Plan(np.arange(counts.size, 2 * counts.size)))
        return quadtree.paint(measured.nodes, measured.noisy, GRID.side)

    present, absent = neighbours().maps
    return release(present, "with"), release(absent, "without")


def giveaway(part: int, protection: Protection, draw: int) -> Slide:
    """The exact maps, their difference, the noisy maps, and both differences."""
    (exact, person, (x, y)), epsilon = neighbours(), f"ε = {protection.epsilon:g}"
    noisy, scale = noisy_maps(protection, draw), Scale.fitting(exact[0], GRID.cell_km2)

    def maps(pair: tuple[Ints, Ints], kind: str, badge: tuple[str, bool]) -> tuple[Picture, Picture]:
        first, second = (
            Picture(Panel(f"{kind}-{word}", scale.cells(one, "Count"), f"{kind}, {word} the rider", *badge))
            for one, word in zip(pair, ("with", "without"), strict=True)
        )
        return first, second

    leak = _difference(exact, "Exact", _EXACT)
    if part == 0:
        pictures, discloses = maps(exact, "Exact", _EXACT), "Both maps show raw data"
        text = (
            f"Two exact maps of the pickups from {_HOUR}:00 to {_HOUR + 1}:00, before and after rider "
            f"{person} has their data removed. They name nobody, and look the same."
        )
    elif part == 1:
        pictures, discloses = (maps(exact, "Exact", _EXACT)[0], leak), "Both maps show raw data"
        text = (
            f"Subtract one from the other, and one cell is left. That is where rider {person} took a taxi "
            "in that hour: the exact maps give their trip away."
        )
    elif part == FIRST_NOISY:
        pictures, discloses = maps(noisy, "Noisy", _NOISY), "Neither map shows raw data"
        text = (
            f"The same two maps, each with its own noise in every cell. The rider has this one row, so "
            f"{epsilon} covers all that either map holds of them."
        )
    else:
        pictures, discloses = (leak, _difference(noisy, "Noisy", _NOISY)), "The left map shows raw data"
        higher = noisy[0] > noisy[1]
        cells = f"{counted(higher.sum(), 'cell')} of {higher.size:,} {'is' if higher.sum() == 1 else 'are'}"
        theirs = "Theirs is just one of them." if higher[y, x] else "Theirs is not even among them."
        if higher[y, x] and higher.sum() < _FEW:
            theirs = f"At {epsilon} there is too little noise to hide the trip."
        text = f"Subtract the noisy maps, and {cells} higher with the rider than without. {theirs}"
    return Slide(text, f"{discloses} of the synthetic city.", pictures, GRID, corner_of(x, y, GRID.side))


def _difference(pair: tuple[Ints, Ints], kind: str, badge: tuple[str, bool]) -> Picture:
    change = (pair[0] - pair[1]).ravel()
    top = max(int(np.quantile(np.abs(change), 0.99)), 1)
    shade = (0.8 * SHADES * (change / top).clip(-1, 1)).astype(np.int8)
    ticks = (0.1, f"−{top:,}"), (0.5, "0"), (0.9, f"+{top:,}")
    view = View(None, shade, {"Difference": change}, "difference", ticks, signed=True)
    return Picture(Panel(f"{kind}-difference", view, f"{kind}: with minus without", *badge), "+,.0f")
