"""The places that queries ask about, laid on a store's grid."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from veilgrid.core.answers.belief import Belief
from veilgrid.core.answers.moments import Moments
from veilgrid.core.answers.noisy_regions import Regions
from veilgrid.core.arrays import Bools, Floats, Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.space.grid import Grid
from veilgrid.core.space.sites import Sites

if TYPE_CHECKING:
    from veilgrid.core.space.coverage import Outlines

Model = Belief | Regions

_PAIRS_AT_ONCE = 1 << 20
_NUDGE = 1e-7  # of a cell, so that rounding cannot move a site across an edge that it lies on


class Places(ABC):
    """A place takes a cell in proportion to its area or, given `sites`, wholly if it holds the cell's site.

    The mean is NaN where nothing was published about a place: it lies outside the area, or it holds no
    site and its zone's may lie outside.
    """

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: Ints) -> "Places": ...

    @abstractmethod
    def outside(self) -> Bools:
        """Which places have no part in the area."""

    @abstractmethod
    def moments(self, model: Model, sites: Sites | None = None) -> Moments: ...

    def means(self, model: Model, sites: Sites | None = None) -> Floats:
        return self.moments(model, sites).mean


@dataclass(frozen=True)
class Boxes(Places):
    """`beyond` has the second parts of rectangles that leave the area at one side and enter at the other."""

    side: int
    boxes: Floats
    spills: Bools
    beyond: Floats | None = None

    @classmethod
    def of(cls, grid: Grid, rectangles: ArrayLike) -> "Boxes":
        """From rows of (west, south, east, north), in degrees."""
        edges = as_rectangles(rectangles)
        west, south, east, north = edges.T
        _refuse(edges, ~np.isfinite(west + south + east + north), "needs four numbers")
        in_degrees = (abs(west) <= 360) & (abs(east) <= 360) & (south >= -90) & (north <= 90)
        _refuse(edges, ~in_degrees, "is not in degrees of longitude and latitude")
        _refuse(edges, south > north, "has its south above its north")
        # Degrees east of the area's west edge, turned so that the rectangle ends within one circle of it.
        start, end = west - grid.west, east + 360 * (east < west) - grid.west
        width, turn = end - start, 360 * (np.ceil(end / 360) - 1)
        _refuse(edges, (east < west) & ~_plainly_crosses(grid, width), "has its west beyond its east")
        start, end = np.where(width < 360, start - turn, 0), np.where(width < 360, end - turn, 360)
        boxes, beyond = grid.to_boxes(edges), None
        boxes[:, 0], boxes[:, 2] = (
            (edge / grid.width * grid.side).clip(0, grid.side) for edge in (start, end)
        )
        if (wraps := start + 360 < grid.width - 1e-9).any():
            # Asking for both ends of an area across the antimeridian is a slip for its middle.
            _refuse(edges, wraps & (west < east) & (grid.east < grid.west), "has its west beyond its east")
            beyond = boxes.copy()
            beyond[:, 0], beyond[:, 2] = (
                ((start + 360) / grid.width * grid.side).clip(0, grid.side),
                grid.side,
            )
        spills = ((start < -1e-9) | (end > grid.width + 1e-9)) & (grid.width < 360)
        return cls(grid.side, boxes, spills | (south < grid.south) | (north > grid.north), beyond)

    def __len__(self) -> int:
        return len(self.boxes)

    def take(self, rows: Ints) -> "Boxes":
        return Boxes(
            self.side, self.boxes[rows], self.spills[rows], None if self.beyond is None else self.beyond[rows]
        )

    def outside(self) -> Bools:
        x0, y0, x1, y1 = self.boxes.T
        return self.spills & ((np.minimum(x1, y1) < _NUDGE) | (np.maximum(x0, y0) > self.side - _NUDGE))

    def moments(self, model: Model, sites: Sites | None = None) -> Moments:
        if sites is None:
            found = model.box_moments(self.boxes)
            if self.beyond is not None:
                found += model.box_moments(self.beyond)
            return _blanked(found, self.outside())
        from veilgrid.core.space.shares import (
            NodeShares,
        )  # slow to import, and plain rectangles never need it

        parts = []
        for held, unknown in self._held(sites):
            box, site = np.nonzero(held)
            shares = NodeShares.of_whole_cells(sites.support, len(held), box, sites.cells[site])
            found = _blanked(model.share_moments(shares), unknown)
            parts.append([found.mean, found.variance, found.shared])
        return Moments(*np.hstack(parts))

    def means(self, model: Model, sites: Sites | None = None) -> Floats:
        if sites is None:
            sums = model.box_means(self.boxes) + (0 if self.beyond is None else model.box_means(self.beyond))
            return np.where(self.outside(), np.nan, sums)
        counts = model.density.ravel()[sites.cells]
        return np.concatenate(
            [np.where(unknown, np.nan, held @ counts) for held, unknown in self._held(sites)]
        )

    def _held(self, sites: Sites) -> Iterator[tuple[Bools, Bools]]:
        """For some boxes at a time, which sites each holds, and whether nothing was published about it."""
        x, y = sites.positions.T + _NUDGE
        outside, step = self.outside(), max(1, _PAIRS_AT_ONCE // len(x))
        for at in range(0, max(len(self), 1), step):
            some = slice(at, at + step)
            x0, y0, x1, y1 = self.boxes[some].T[:, :, None]
            # A rectangle of no size holds the station that it is drawn on.
            along = (x0 <= x) & (x < np.maximum(x1, x0 + 2 * _NUDGE))
            if self.beyond is not None:
                along |= self.beyond[some, :1] <= x
            held = along & (y0 <= y) & (y < np.maximum(y1, y0 + 2 * _NUDGE))
            yield held, outside[some] | (self.spills[some] & ~held.any(1))


@dataclass(frozen=True)
class Polygons(Places):
    """The places are the `outlines` numbered in `rows`."""

    outlines: "Outlines"
    rows: Ints

    @classmethod
    def of(cls, grid: Grid, shapes: Any, support: Bools | None = None) -> "Polygons":
        """From shapely polygons, in degrees, or the points of stations."""
        from veilgrid.core.space.coverage import Outlines  # slow to import, and rectangles never need it

        return cls(Outlines(grid, np.asarray(shapes, object), support), np.arange(len(shapes)))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Ints) -> "Polygons":
        return Polygons(self.outlines, self.rows[rows])

    def outside(self) -> Bools:
        return self.outlines.outside[self.rows]

    def moments(self, model: Model, sites: Sites | None = None) -> Moments:
        shares, unknown = self.outlines.laid(sites, model.side)
        return _blanked(model.share_moments(shares.take(self.rows)), unknown[self.rows])


def _plainly_crosses(grid: Grid, width: Floats) -> Bools:
    """Whether west beyond east can only mean across the antimeridian, for rectangles so wide."""
    if grid.east < grid.west:
        return (width > 0) & (width <= max(180, grid.width + 1e-9))
    return (width > 0) & (width < 180) & (grid.width > 180 or grid.west == -180 or grid.east == 180)


def _blanked(moments: Moments, unknown: Bools) -> Moments:
    return replace(moments, mean=np.where(unknown, np.nan, moments.mean))


def as_rectangles(rectangles: ArrayLike) -> Floats:
    with suppress(TypeError, ValueError):
        edges = np.asarray(rectangles, float)
        if edges.shape[-1:] == (4,):
            return edges.reshape(-1, 4)
    raise VeilgridError("A rectangle is four numbers: west, south, east, north.")


def _refuse(rectangles: Floats, wrong: Bools, fault: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        edges = ", ".join(f"{edge:g}" for edge in rectangles[row])
        raise VeilgridError(f"Rectangle {row + 1:,} (west, south, east, north: {edges}) {fault}.")
