"""The shapes that a user has drawn or loaded, and which of them is selected."""

import json
import math
import re
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count

import numpy as np
import shapely
from numpy.typing import ArrayLike

from veilgrid.core.answers.places import Boxes
from veilgrid.core.errors import VeilgridError
from veilgrid.core.space.grid import Grid
from veilgrid.core.viewing.laid_shape import is_rectangle

MAX_SHAPES = 500
MAX_CORNERS = 200  # of a shape that is drawn or edited by hand
_UNDO_STEPS = 50
_NUMBERED = re.compile(r"(?:District|Rectangle|Polygon) ([0-9]{1,4})")

Named = Sequence[tuple[str, shapely.Geometry]]


@dataclass(eq=False)
class Shape:
    """In degrees, with longitudes running on past 180 across the antimeridian.

    A `district` came from a file. A `fixed` one is the holder's, which no visitor can change.
    A hot spot says which map it was `found` on.
    """

    id: str
    name: str
    geometry: shapely.Geometry
    district: bool = False
    fixed: bool = False
    found: str = ""

    @cached_property
    def is_rectangle(self) -> bool:
        return is_rectangle(self.geometry)

    @cached_property
    def movable(self) -> bool:
        """Whether it could have been drawn: one outline, of few enough corners."""
        rings = shapely.get_rings(shapely.get_parts(self.geometry))
        return not self.fixed and len(rings) == 1 and len(rings[0].coords) <= MAX_CORNERS + 1

    @cached_property
    def middle(self) -> list[float]:
        """A place inside it."""
        return shapely.get_coordinates(self.geometry.point_on_surface())[0].round(5).tolist()

    @cached_property
    def rings(self) -> list[list[list[float]]]:
        """Open outlines, with no more corners than a screen can show."""
        outline = self.geometry if self.movable else self.geometry.simplify(self.geometry.length / 1000)
        rings = shapely.get_rings(shapely.get_parts(outline))
        return [shapely.get_coordinates(ring)[:-1].round(6).tolist() for ring in rings]


class Drawing:
    """No two shapes have one name. What the user does can be undone, but not `add` or `clear`.

    The `fixed` shapes are always there, and do not count towards the `most`.
    """

    def __init__(self, most: int = MAX_SHAPES, fixed: Sequence[Shape] = ()) -> None:
        self._most, self._fixed = most, {shape.id: shape for shape in fixed}
        self.clear()

    def clear(self) -> None:
        self.by_id = dict(self._fixed)
        self.selected: Shape | None = None
        self._added = 0
        self._highest = {True: 0, False: 0}  # number in a name, by whether it is a district's
        self._earlier: deque[tuple[dict[str, Shape], Shape | None]] = deque(maxlen=_UNDO_STEPS)

    @property
    def districts(self) -> list[Shape]:
        return [shape for shape in self.by_id.values() if shape.district]

    @property
    def drawn(self) -> list[Shape]:
        """Those that come from the user's hand alone, and so tell nothing of the data."""
        return [shape for shape in self.by_id.values() if not (shape.district or shape.found)]

    @property
    def hot_spots(self) -> list[Shape]:
        return [shape for shape in self.by_id.values() if shape.found]

    def add(
        self, geometry: shapely.Geometry, name: str = "", district: bool = False, found: str = ""
    ) -> None:
        self._added += 1
        shape_id = str(self._added)
        kind = "District" if district else "Rectangle" if is_rectangle(geometry) else "Polygon"
        name = name.strip() or f"{kind} {self._highest[district] + 1}"
        if numbered := _NUMBERED.fullmatch(name):
            self._highest[district] = max(self._highest[district], int(numbered[1]))
        self._put(Shape(shape_id, self._unused(name, shape_id), geometry, district, found=found))

    def draw(self, geometry: shapely.Geometry) -> None:
        self.load([("", geometry)])

    def load(
        self, shapes: Named, *, district: bool = False, found: str = "", replacing: Collection[Shape] = ()
    ) -> None:
        total = len(self.by_id) - len(self._fixed) - len(replacing) + len(shapes)
        if total > self._most:
            raise VeilgridError(f"The map holds at most {self._most} shapes, and this would make {total:,}.")
        self._checkpoint()
        self.by_id = {key: shape for key, shape in self.by_id.items() if shape not in replacing}
        self.selected = None
        for name, geometry in shapes:
            self.add(geometry, name, district, found)
        if (district or found) and len(shapes) > 1:
            self.selected = None

    def restore(self, drawn: Named, selected: str) -> None:
        """Puts these in place of the drawn shapes, and selects one by its name."""
        wanted, had = dict(drawn), {shape.name: shape for shape in self.drawn}
        kept = {name for name, shape in had.items() if shape.geometry == wanted.get(name)}
        if kept != had.keys() or kept != wanted.keys():
            new = [(name, geometry) for name, geometry in wanted.items() if name not in kept]
            self.load(new, replacing=[shape for name, shape in had.items() if name not in kept])
        self.selected = next((shape for shape in self.by_id.values() if shape.name == selected), None)

    def select(self, shape_id: str) -> None:
        self.selected = self.by_id.get(shape_id, self.selected)

    def move(self, shape_id: str, geometry: shapely.Geometry) -> None:
        if self._editable(shape_id):
            self._checkpoint()
            self._put(replace(self.by_id[shape_id], geometry=geometry))

    def rename(self, shape_id: str, name: str) -> None:
        if self._editable(shape_id) and name.strip():
            self._checkpoint()
            self._put(replace(self.by_id[shape_id], name=self._unused(name.strip(), shape_id)))

    def delete(self, shape_id: str) -> None:
        """No other shape is selected in its place, so that a second press deletes nothing."""
        if self._editable(shape_id):
            self._checkpoint()
            if self.by_id.pop(shape_id) is self.selected:
                self.selected = None

    def delete_all(self) -> None:
        if len(self.by_id) > len(self._fixed):
            self.load([], replacing=[shape for shape in self.by_id.values() if not shape.fixed])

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

    def _editable(self, shape_id: str) -> bool:
        return shape_id in self.by_id and shape_id not in self._fixed

    def _put(self, shape: Shape) -> None:
        self.by_id[shape.id] = self.selected = shape

    def _checkpoint(self) -> None:
        self._earlier.append((dict(self.by_id), self.selected))

    def _unused(self, name: str, shape_id: str) -> str:
        taken = {shape.name for shape in self.by_id.values() if shape.id != shape_id}
        variants = chain([name], (f"{name} ({number})" for number in count(2)))
        return next(variant for variant in variants if variant not in taken)


def districts_of(named: Named) -> list[Shape]:
    """Fixed shapes, no two of which have one name."""
    drawing = Drawing(len(named))
    drawing.load(named, district=True)
    return [replace(shape, id=f"d{shape.id}", fixed=True) for shape in drawing.districts]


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
