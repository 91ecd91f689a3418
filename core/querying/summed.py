"""A sum over some of a store's periods, and the cells that map it."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from veilgrid.core.answers.places import Boxes, Places
from veilgrid.core.arrays import Floats, Ints
from veilgrid.core.progress import Progress
from veilgrid.core.querying.selection import When
from veilgrid.core.space import quadtree
from veilgrid.core.store.published import meaning
from veilgrid.core.store.store import Store
from veilgrid.core.store.stored_sums import StoredSums
from veilgrid.core.time.spans import Span, from_seconds, to_seconds
from veilgrid.core.time.window import in_window

MAX_CELLS = 10_000
_FEWEST_ROWS = 1  # in a cell that is split


class Summed:
    """The released periods of `when`. `chosen` are their numbers among the `released`."""

    def __init__(self, store: Store, when: When, measurements_only: bool, progress: Progress) -> None:
        starts = when.starts(store, gaps=True)
        self.store, self.when, self.progress = store, when, progress
        self.sums = StoredSums(store, measurements_only=measurements_only)
        self.chosen = np.searchsorted(self.sums.starts, starts)
        released = store.periods()  # which a run may have added to since
        self.released = released[np.isin(to_seconds(pd.DatetimeIndex(released.start)), self.sums.starts)]
        self.periods = self.released.iloc[self.chosen]
        edges = self.released if when.period is None else self.periods
        asked = (
            edges.start.iloc[0] if when.start is None else when.start,
            edges.end.iloc[-1] if when.end is None else when.end,
        )
        self.start, self.end = Span.parse(asked, store.timezone).times(store.timezone)

    @cached_property
    def missing(self) -> pd.DatetimeIndex:
        """The starts of the periods that were asked for, but never released."""
        kept = self.store.parameters
        edges = to_seconds(kept.periods(self.start, self.end).edges)
        asked = in_window(edges[:-1], edges[1:], kept.timezone, kept.period, self.when.days, self.when.hours)
        return from_seconds(np.setdiff1d(edges[:-1][asked], self.sums.starts), kept.timezone)

    @cached_property
    def density(self) -> Floats:
        return self.sums.density(self.chosen)

    @property
    def meaning(self) -> dict[str, Any]:
        """The columns that say what a written number is a sum of, and how it is protected."""
        return {
            "start": self.start.isoformat(),
            "end": self.end.isoformat(),
            "days": self.when.days or "all",
            "hours": self.when.hours or "all",
            "periods": len(self.chosen),
            "periods_missing": len(self.missing),
            "outages": int(self.periods.outage.sum()),
        } | meaning(self.store.parameters.protection, self.sums.basis, int(self.periods.releases.max()))

    def answers(self, places: Places) -> pd.DataFrame:
        """What `veilgrid query` answers, beside the `count` that is expected. Only the counts add up."""
        moments = self.sums.moments(places, self.chosen, self.progress)
        return pd.DataFrame({"count": moments.mean} | self.sums.answers(moments)._asdict())

    def cells(self) -> tuple[Ints, pd.DataFrame]:
        """Boxes that tile the area, finer where it is busier, with their answers, areas and densities."""
        grid = self.store.grid
        boxes = quadtree.boxes(_leaves(self.density), grid.side)
        table = self.answers(Boxes(grid.side, boxes.astype(float), np.zeros(len(boxes), bool)))
        km2 = grid.cell_km2 * (boxes[:, 2] - boxes[:, 0]) ** 2
        table.insert(1, "density", table["count"] / km2)
        table.insert(2, "km2", km2)
        return boxes, table


def _leaves(density: Floats) -> Ints:
    """Splits the busiest nodes first, and none whose cells are all alike."""
    side = len(density)
    nodes, mass = np.arange(1, side * side), quadtree.node_sums(np.abs(density))
    nodes = nodes[mass[nodes] >= _FEWEST_ROWS]
    squares = quadtree.node_sums(density**2)[nodes] * (side >> quadtree.level(nodes)) ** 2
    nodes = nodes[squares > (1 + 1e-9) * quadtree.node_sums(density)[nodes] ** 2]
    busiest = nodes[np.argsort(-mass[nodes], kind="stable")[: (MAX_CELLS - 1) // 3]]
    splits = np.union1d(busiest, quadtree.ancestors(busiest))
    return np.setdiff1d(quadtree.grow(splits), splits)
