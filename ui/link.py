"""A map's view as the query of a URL. It holds what the user chose, and nothing that comes from the rows."""

import re
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import shapely

from veilgrid.core.errors import VeilgridError
from veilgrid.core.viewing.brush import Brush
from veilgrid.core.viewing.drawing import Shape, polygon

MAX_QUERY = 4000  # characters, since a proxy may refuse a request line of 8,000
_SHAPES_ROOM = 3400
_MAX_NAME = 80
_TIME = "%Y-%m-%dT%H:%M:%SZ"
_NUMBER = r"-?\d{1,4}(\.\d{1,6})?"
_FORMS = {
    "epsilon": _NUMBER,
    "unit": "row|person",
    "draw": r"\d{1,6}",
    "layers": r"[\w-]{1,40}(,[\w-]{1,40})?",
    "period": r"[\dT:Z-]{20}",
    "camera": rf"{_NUMBER}(_{_NUMBER}){{4}}(_3d)?",
    "streets": "off",
    "selected": r"\d{1,3}",
    "district": r"\w{1,8}",
    "more": "shapes",
}

Query = dict[str, list[str]]
Named = tuple[str, shapely.Geometry]


@dataclass(frozen=True)
class Link:
    """What is None is left to the app.

    `camera` is relative to the area, which may have been suggested from the rows: see map.js.
    `selected` names one of `shapes`, and `district` is the id of a selected district.
    `more` says that some drawn shapes found no room.
    """

    epsilon: float | None = None
    unit: str | None = None
    draw: int = 0
    layers: tuple[str, ...] = ()
    period: pd.Timestamp | None = None
    brush: Brush | None = None
    camera: str | None = None
    streets: bool = True
    shapes: tuple[Named, ...] = ()
    selected: str = ""
    district: str | None = None
    more: bool = False

    @classmethod
    def parse(cls, query: Query) -> "Link | None":
        """None if the query holds no view. Names that it does not know are ignored."""
        try:
            return cls._parse(query)
        except (ValueError, IndexError, OverflowError):
            raise VeilgridError("The link is damaged.") from None

    @classmethod
    def _parse(cls, query: Query) -> "Link | None":
        if (
            sum(len(name) + len(text) for name in query.keys() - {"token"} for text in query[name])
            > MAX_QUERY
        ):
            raise ValueError
        last = {name: texts[-1] for name, texts in query.items()}
        given = {name: last[name] for name in _FORMS if name in last}
        if not all(re.fullmatch(_FORMS[name], text, re.ASCII) for name, text in given.items()):
            raise ValueError
        shapes, brush = tuple(map(_parse_shape, query.get("shape", ()))), Brush.parse(last)
        if not (given or shapes or brush):
            return None
        period = given.get("period")
        return cls(
            epsilon=float(given["epsilon"]) if "epsilon" in given else None,
            unit=given.get("unit"),
            draw=int(given.get("draw", 0)),
            layers=tuple(given["layers"].split(",")) if "layers" in given else (),
            period=pd.Timestamp(datetime.strptime(period, _TIME).replace(tzinfo=UTC)) if period else None,
            brush=brush,
            camera=given.get("camera"),
            streets="streets" not in given,
            shapes=shapes,
            selected=shapes[int(given["selected"])][0] if "selected" in given else "",
            district=given.get("district"),
            more="more" in given,
        )

    def with_shapes(self, drawn: list[Shape], selected: Shape | None) -> "Link":
        """With as many of the drawn shapes as fit, the selected one among them if it can be."""
        room, fitting = _SHAPES_ROOM, set()
        for shape in sorted(drawn, key=lambda shape: shape is not selected):
            if (
                shape.movable
                and (size := len(_encode([("shape", _spell(shape.name, shape.geometry))]))) < room
            ):
                room -= size + 1
                fitting.add(shape.id)
        return replace(
            self,
            shapes=tuple((shape.name, shape.geometry) for shape in drawn if shape.id in fitting),
            selected=selected.name if selected and selected.id in fitting else "",
            district=selected.id if selected and selected.district else None,
            more=len(fitting) < len(drawn),
        )

    def query(self) -> str:
        """Without the camera, which the browser adds."""
        names = [name for name, _ in self.shapes]
        fields = {
            "epsilon": self.epsilon and f"{self.epsilon:g}",
            "unit": self.unit,
            "draw": self.draw or None,
            "layers": ",".join(self.layers) or None,
            "period": None if self.period is None else self.period.tz_convert(UTC).strftime(_TIME),
            **(self.brush.fields() if self.brush else {}),
            "streets": None if self.streets else "off",
            "selected": names.index(self.selected) if self.selected else None,
            "district": self.district,
            "more": "shapes" if self.more else None,
        }
        stated = [(name, value) for name, value in fields.items() if value is not None]
        return _encode([*stated, *(("shape", _spell(*shape)) for shape in self.shapes)])


def _encode(fields: list[tuple[str, Any]]) -> str:
    return urlencode(fields, safe=":,")


def _spell(name: str, geometry: shapely.Geometry) -> str:
    """A rectangle's bounds, or a polygon's corners."""
    boxed = geometry.equals(geometry.envelope)
    degrees = geometry.bounds if boxed else shapely.get_coordinates(geometry)[:-1].ravel()
    return f"{name}~" + "_".join(f"{degree:.6f}".rstrip("0").rstrip(".") for degree in degrees)


def _parse_shape(text: str) -> Named:
    name, _, corners = text.rpartition("~")
    if len(name) > 2 * _MAX_NAME or not re.fullmatch(rf"{_NUMBER}(_{_NUMBER})+", corners, re.ASCII):
        raise ValueError
    points = np.array(corners.split("_"), float).reshape(-1, 2)
    if len(points) == 2:
        points = shapely.get_coordinates(shapely.box(*points.ravel()))[:-1]
    return name, polygon(points)
