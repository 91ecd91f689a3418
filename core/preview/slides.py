"""What one moment of the lesson shows: two maps, and the numbers in a small block of each."""

from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np
import shapely

from veilgrid.core.arrays import Floats
from veilgrid.core.space.grid import Grid
from veilgrid.core.viewing.drawing import Drawing
from veilgrid.core.viewing.views import Panel

BLOCK = 8  # cells a side

Corner = tuple[int, int]  # a block's south-west cell


class Tile(NamedTuple):
    """A number on its part of a block. One that is `cut` is of a region that reaches beyond the block."""

    box: tuple[int, ...]
    text: str
    shade: int
    cut: bool = False


class Picture(NamedTuple):
    """The panel's note is its title. With `dots`, in grid coordinates, its block shows those instead."""

    panel: Panel
    form: str = ",.0f"
    dots: Floats | None = None

    def tiles(self, corner: Corner, side: int) -> list[Tile]:
        """One for each region, if the map has borders, and else one for each cell."""
        view = self.panel.view
        cells = () if view.borders else product(range(BLOCK), repeat=2)
        tiles = {(x, y): Tile((x, y, x + 1, y + 1), "0" * (self.dots is None), 0) for x, y in cells}
        if self.dots is not None:
            return list(tiles.values())
        values = next(iter(view.numbers.values()))
        if view.boxes is None:
            y, x = np.mgrid[:BLOCK, :BLOCK].reshape(2, -1)
            rows, boxes = (y + corner[1]) * side + x + corner[0], np.column_stack([x, y, x + 1, y + 1])
        else:
            boxes = view.boxes - corner * 2
            rows = np.flatnonzero((boxes[:, :2] < BLOCK).all(1) & (boxes[:, 2:] > 0).all(1))
            boxes = boxes[rows]
        for row, box in zip(rows, boxes, strict=True):
            inside = tuple(box.clip(0, BLOCK).tolist())
            text = format(values[row], self.form).replace("-", "−") if values[row] else "0"
            tiles[inside[:2]] = Tile(inside, text, int(view.shade[row]), inside != tuple(box))
        return list(tiles.values())

    def dots_in(self, corner: Corner) -> Floats:
        """The distinct places in the block, to a twentieth of a cell."""
        dots = np.empty((0, 2)) if self.dots is None else self.dots - corner
        return np.unique((dots[((dots >= 0) & (dots < BLOCK)).all(1)] * 20).round() / 20, axis=0)


@dataclass(frozen=True)
class Slide:
    """`discloses` says whether it shows raw data. `corner` is the block most worth a look."""

    text: str
    discloses: str
    pictures: tuple[Picture, Picture]
    grid: Grid
    corner: Corner

    @property
    def raw(self) -> bool:
        return any(picture.panel.raw for picture in self.pictures)

    def corner_at(self, lon: float, lat: float) -> Corner:
        (x,), (y,) = self.grid.project([lon], [lat])
        return corner_of(x, y, self.grid.side)

    def outline(self, corner: Corner) -> Drawing:
        """Of a block, to show on the maps. It is not selected, so it cannot be edited."""
        (x, y), drawing = corner, Drawing()
        drawing.add(shapely.box(*self.grid.to_rectangles([x, y, x + BLOCK, y + BLOCK])[0]), "Block")
        drawing.selected = None
        return drawing


def corner_of(x: float, y: float, side: int) -> Corner:
    """Of the block that holds a place in grid coordinates, or else the nearest."""
    west, south = (int(np.clip(at, 0, side - 1)) // BLOCK * BLOCK for at in (x, y))
    return west, south
