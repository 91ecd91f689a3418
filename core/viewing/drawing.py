"""The shapes that a user has drawn or loaded, and which of them is selected."""

import json
import math
from collections import deque
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, count

import numpy as np
import shapely
from numpy.typing import ArrayLike

from veilgrid.core.answers.places import Boxes
from veilgrid.core.errors import VeilgridError
from veilgrid.core.space.grid import Grid
from veilgrid.core.viewing.laid_shape import LaidShape, is_rectangle

MAX_SHAPES = 500
MAX_CORNERS = 200  # of a shape that is drawn or edited by hand
_UNDO_STEPS = 50


@dataclass(eq=False)
class Shape:
    """In degrees, with longitudes running on past 180 across the antimeridian."""

    id: str
    name: str
    geometry: shapely.Geometry
    _place: LaidShape | None = field(default=None, repr=False)

    def place(self, grid: Grid) -> LaidShape:
        """The same object for as long as the grid is, since answers are remembered by it."""
        if self._place is None or self._place.grid != grid:
            self._place = LaidShape(grid, self.geometry)
        return self._place

    @cached_property
    def is_rectangle(self) -> bool:
        return is_rectangle(self.geometry)

    @cached_property
    def movable(self) -> bool:
        """Whether it could have been drawn: one outline, of few enough corners."""
        rings = shapely.get_rings(shapely.get_parts(self.geometry))
        return len(rings) == 1 and len(rings[0].coords) <= MAX_CORNERS + 1

    @cached_property
    def rings(self) -> list[list[list[float]]]:
        """Open outlines, with no more corners than a screen can show."""
        outline = self.geometry if self.movable else self.geometry.simplify(self.geometry.length / 1000)
        rings = shapely.get_rings(shapely.get_parts(outline))
        return [shapely.get_coordinates(ring)[:-1].tolist() for ring in rings]


class Drawing:
    """No two shapes have one name. What the user does can be undone, but not `add` or `clear`."""

    def __init__(self, most: int = MAX_SHAPES) -> None:
        self._most = most
        self.clear()

    def clear(self) -> None:
        self.by_id: dict[str, Shape] = {}
        self.selected: Shape | None = None
        self._added = 0
        self._earlier: deque[tuple[dict[str, Shape], Shape | None]] = deque(maxlen=_UNDO_STEPS)

    def add(self, geometry: shapely.Geometry, name: str = "") -> None:
        self._added += 1
        number = str(self._added)
        name = name.strip() or f"{'Rectangle' if is_rectangle(geometry) else 'Polygon'} {number}"
        self._put(Shape(number, self._unused(name, number), geometry))

    def draw(self, geometry: shapely.Geometry) -> None:
        self.load([("", geometry)])

    def load(self, shapes: list[tuple[str, shapely.Geometry]]) -> None:
        if len(self.by_id) + len(shapes) > self._most:
            raise VeilgridError(
                f"The map holds at most {self._most} shapes, and this would make "
                f"{len(self.by_id) + len(shapes):,}."
            )
        self._checkpoint()
        for name, geometry in shapes:
            self.add(geometry, name)

    def select(self, shape_id: str) -> None:
        self.selected = self.by_id.get(shape_id, self.selected)

    def move(self, shape_id: str, geometry: shapely.Geometry) -> None:
        if shape := self.by_id.get(shape_id):
            self._checkpoint()
            self._put(Shape(shape_id, shape.name, geometry))

    def rename(self, shape_id: str, name: str) -> None:
        if shape_id in self.by_id and name.strip():
            self._checkpoint()
            self._put(replace(self.by_id[shape_id], name=self._unused(name.strip(), shape_id)))

    def delete(self, shape_id: str) -> None:
        """No other shape is selected in its place, so that a second press deletes nothing."""
        if shape_id in self.by_id:
            self._checkpoint()
            if self.by_id.pop(shape_id) is self.selected:
                self.selected = None

    def delete_all(self) -> None:
        if self.by_id:
            self._checkpoint()
            self.by_id, self.selected = {}, None

    @property
    def undoable(self) -> bool:
        return bool(self._earlier)

    def undo(self) -> None:
        if self._earlier:
            self.by_id, self.selected = self._earlier.pop()

    def to_geojson(self) -> str:
        features = [
            {
                "type": "Feature",
                "properties": {"name": shape.name},
                "geometry": shape.geometry.__geo_interface__,
            }
            for shape in self.by_id.values()
        ]
        return json.dumps({"type": "FeatureCollection", "features": features}, ensure_ascii=False)

    def _put(self, shape: Shape) -> None:
        self.by_id[shape.id] = self.selected = shape

    def _checkpoint(self) -> None:
        self._earlier.append((dict(self.by_id), self.selected))

    def _unused(self, name: str, shape_id: str) -> str:
        taken = {shape.name for shape in self.by_id.values() if shape.id != shape_id}
        variants = chain([name], (f"{name} ({number})" for number in count(2)))
        return next(variant for variant in variants if variant not in taken)


def rectangle(west: float, south: float, east: float, north: float) -> shapely.Geometry:
    """From bounds in which west greater than east means across the antimeridian."""
    if not (-90 <= south < north <= 90 and -180 <= west <= 180 and -180 <= east <= 180 and west != east):
        raise VeilgridError(
            "Give two different longitudes from -180 to 180, and a south that is below north."
        )
    return shapely.box(west, south, east + 360 * (east < west), north)


def typed_rectangle(
    west: float, south: float, east: float, north: float, within: Grid | None = None
) -> shapely.Geometry:
    """It may cross the antimeridian as the area that it lies `within` does, or with none the short way."""
    typed = rectangle(west, south, east, north)
    swapped = VeilgridError(f"West ({west:g}) lies east of East ({east:g}). Are they swapped?")
    if within:
        try:
            Boxes.of(within, (west, south, east, north))
        except VeilgridError:
            raise swapped from None
    elif 0 < west - east < 180:
        raise swapped
    # The map carries on past 180 with such an area, so a shape on its far side must too.
    beyond = within and within.east < within.west and west < min(east, within.east) and east < 0
    return shapely.box(west + 360, south, east + 360, north) if beyond else typed


def polygon(corners: ArrayLike) -> shapely.Geometry:
    """From corners drawn on the map."""
    points = np.round(np.asarray(corners, float), 6)
    if not 3 <= len(points) <= MAX_CORNERS:
        raise VeilgridError(f"A shape needs from 3 to {MAX_CORNERS} corners.")
    if not (np.abs(points) <= (360, 90)).all():
        raise VeilgridError("That shape runs off the edge of the world.")
    drawn = shapely.Polygon(points)
    if not drawn.is_valid:
        raise VeilgridError("A shape needs some area, and edges that do not cross.")
    return drawn


def area_of(geometry: shapely.Geometry) -> tuple[float, float, float, float]:
    """The bounds of a drawn shape, rounded to about a hundredth of its size."""
    west, south, east, north = geometry.bounds
    digits = 2 - math.floor(math.log10(min(east - west, north - south)))
    west, east = (-180, 180) if east - west >= 360 else ((lon + 180) % 360 - 180 for lon in (west, east))
    return round(west, digits), round(south, digits), round(east, digits), round(north, digits)
