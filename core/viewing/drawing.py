"""The shapes that a user has drawn or loaded, and which of them is selected."""

import json
import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import shapely
from numpy.typing import ArrayLike

from veilgrid.core.arrays import Bools
from veilgrid.core.errors import VeilgridError
from veilgrid.core.space.grid import Grid
from veilgrid.core.viewing.laid_shape import LaidShape, is_rectangle

MAX_SHAPES = 500


@dataclass(eq=False)
class Shape:
    """In degrees, with longitudes running on past 180 across the antimeridian."""

    id: str
    name: str
    geometry: shapely.Geometry
    movable: bool = True
    _place: LaidShape | None = field(default=None, init=False, repr=False)

    def place(self, grid: Grid, support: Bools | None = None) -> LaidShape:
        """The same object for as long as the grid is, since answers are remembered by it."""
        if self._place is None or self._place.grid != grid:
            self._place = LaidShape(grid, self.geometry, support)
        return self._place

    @cached_property
    def is_rectangle(self) -> bool:
        return is_rectangle(self.geometry)

    @cached_property
    def rings(self) -> list[list[list[float]]]:
        """Open outlines, with no more corners than a screen can show."""
        outline = self.geometry if self.movable else self.geometry.simplify(self.geometry.length / 1000)
        rings = shapely.get_rings(shapely.get_parts(outline))
        return [shapely.get_coordinates(ring)[:-1].tolist() for ring in rings]


@dataclass
class Drawing:
    by_id: dict[str, Shape] = field(default_factory=dict)
    selected: Shape | None = None
    _added: int = 0

    def add(self, geometry: shapely.Geometry, name: str = "", *, movable: bool = True) -> None:
        self._require_room(1)
        self._added += 1
        number = str(self._added)
        name = name or f"{'Rectangle' if is_rectangle(geometry) else 'Polygon'} {number}"
        self._put(Shape(number, name, geometry, movable))

    def add_districts(self, districts: list[tuple[str, shapely.Geometry]]) -> None:
        self._require_room(len(districts))
        for name, geometry in districts:
            self.add(geometry, name, movable=False)

    def select(self, shape_id: str) -> None:
        self.selected = self.by_id.get(shape_id, self.selected)

    def move(self, shape_id: str, geometry: shapely.Geometry) -> None:
        if shape_id in self.by_id:
            self._put(replace(self.by_id[shape_id], geometry=geometry))

    def rename(self, shape_id: str, name: str) -> None:
        if shape_id in self.by_id and name.strip():
            self.by_id[shape_id].name = name.strip()

    def delete(self, shape_id: str) -> None:
        if self.by_id.pop(shape_id, None) is self.selected:
            self.selected = next(reversed(self.by_id.values()), None)

    def clear(self) -> None:
        self.by_id, self.selected, self._added = {}, None, 0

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

    def _require_room(self, more: int) -> None:
        if len(self.by_id) + more > MAX_SHAPES:
            raise VeilgridError(
                f"The map holds at most {MAX_SHAPES} shapes. `veilgrid query` takes any number."
            )


def rectangle(west: float, south: float, east: float, north: float) -> shapely.Geometry:
    """From typed bounds, in which west greater than east means across the antimeridian."""
    if not (-90 <= south < north <= 90 and -180 <= west <= 180 and -180 <= east <= 180 and west != east):
        raise VeilgridError(
            "Give two different longitudes from -180 to 180, and a south that is below north."
        )
    return shapely.box(west, south, east + 360 * (east < west), north)


def polygon(corners: ArrayLike) -> shapely.Geometry:
    """From corners drawn on the map."""
    drawn = shapely.Polygon(np.round(np.asarray(corners, float), 6))
    if not drawn.is_valid:
        raise VeilgridError("A shape needs some area, and edges that do not cross.")
    return drawn


def area_of(geometry: shapely.Geometry) -> tuple[float, float, float, float]:
    """The bounds of a drawn shape, rounded to about a hundredth of its size."""
    west, south, east, north = geometry.bounds
    digits = 2 - math.floor(math.log10(min(east - west, north - south)))
    west, east = (-180, 180) if east - west >= 360 else ((lon + 180) % 360 - 180 for lon in (west, east))
    return round(west, digits), round(south, digits), round(east, digits), round(north, digits)
