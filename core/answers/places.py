"""The places that queries ask about, laid on a store's grid."""

from abc import ABC, abstractmethod
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from veilgrid.core.answers.belief import Belief
from veilgrid.core.answers.moments import Moments
from veilgrid.core.answers.noisy_regions import NoisyRegions
from veilgrid.core.arrays import Bools, Floats, Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.space import quadtree
from veilgrid.core.space.grid import Grid

if TYPE_CHECKING:
    from scipy.sparse import csc_array

Model = Belief | NoisyRegions


class Places(ABC):
    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def take(self, rows: Ints) -> "Places": ...

    @abstractmethod
    def outside(self) -> Bools:
        """Which places have no part in the area."""

    @abstractmethod
    def moments(self, model: Model) -> Moments: ...

    def means(self, model: Model) -> Floats:
        return self.moments(model).mean


@dataclass(frozen=True)
class Boxes(Places):
    boxes: Floats

    @classmethod
    def of(cls, grid: Grid, rectangles: ArrayLike) -> "Boxes":
        """From rows of (west, south, east, north), in degrees."""
        edges = as_rectangles(rectangles)
        west, south, east, north = edges.T
        _refuse(edges, ~np.isfinite(west + south + east + north), "needs four numbers")
        in_degrees = (abs(west) <= 360) & (abs(east) <= 360) & (south >= -90) & (north <= 90)
        _refuse(edges, ~in_degrees, "is not in degrees of longitude and latitude")
        _refuse(edges, south > north, "has its south above its north")
        if grid.west < grid.east:
            _refuse(edges, west > east, "has its west beyond its east")
            return cls(grid.to_boxes(edges))
        # Across the antimeridian, a rectangle runs east from its west edge, however the two are written.
        width = np.where(east < west, east - west + 360, east - west)
        offset = (west - grid.west) % 360
        wraps = (offset + width > 360) & (width < 360)
        _refuse(edges, wraps & (offset < grid.width), "has its west beyond its east")
        offset = np.where(width < 360, offset - 360 * wraps, 0)
        boxes = grid.to_boxes(edges)
        boxes[:, 0::2] = (np.column_stack([offset, offset + width]) / grid.width).clip(0, 1) * grid.side
        return cls(boxes)

    def __len__(self) -> int:
        return len(self.boxes)

    def take(self, rows: Ints) -> "Boxes":
        return Boxes(self.boxes[rows])

    def outside(self) -> Bools:
        return (self.boxes[:, 0] == self.boxes[:, 2]) | (self.boxes[:, 1] == self.boxes[:, 3])

    def moments(self, model: Model) -> Moments:
        return model.box_moments(self.boxes)

    def means(self, model: Model) -> Floats:
        return model.table.sums(self.boxes)


@dataclass(frozen=True)
class Polygons(Places):
    """`shares` has a row for each shape, and in it the share of each quadtree node's usable cells inside.

    The places are the shapes numbered in `rows`, where one may come many times.
    """

    shares: "csc_array"
    rows: Ints

    @classmethod
    def of(cls, grid: Grid, shapes: Any, support: Bools | None = None) -> "Polygons":
        """From shapely polygons, in degrees."""
        from veilgrid.core.space.coverage import node_shares  # slow to import, and rectangles never need it

        return cls(node_shares(grid, shapes, support), np.arange(len(shapes)))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: Ints) -> "Polygons":
        return Polygons(self.shares, self.rows[rows])

    def outside(self) -> Bools:
        return self.shares[:, quadtree.ROOT].toarray()[self.rows, 0] == 0

    def moments(self, model: Model) -> Moments:
        distinct, position = np.unique(self.rows, return_inverse=True)
        found = model.share_moments(
            self.shares if len(distinct) == self.shares.shape[0] else self.shares[distinct]
        )
        return Moments(found.mean[position], found.variance[position], found.shared[position])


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
