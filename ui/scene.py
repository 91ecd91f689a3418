"""All that map.js draws, as bytes. It needs no Streamlit, so a file can hold a scene too."""

import json
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import shapely

from veilgrid.core.arrays import Array
from veilgrid.core.space.grid import Grid
from veilgrid.core.viewing.drawing import Drawing, Shape
from veilgrid.core.viewing.views import Panel, View
from veilgrid.ui.timeline import Timeline

_BLOCK_ROWS = 8192  # of a view, whose numbers are fetched together
# Past this many regions each is smaller than a pixel, and a quarter of the shades serve: 0, ±3, ±7 … ±127.
_FINEST_SHADED = 512**2
_ANY_SHADE = np.arange(256).astype(np.int8).astype(int)
_EVERY_FOURTH = (np.sign(_ANY_SHADE) * (np.abs(_ANY_SHADE) | 3)).astype(np.int8)

Parts = dict[str, Callable[[], Any]]


@dataclass(frozen=True)
class Ground:
    """Under the counts: street tiles or the demo's own streets, and in raw views a trace of all rows."""

    synthetic: bool = False
    footprint: Array | None = None


class Scene(NamedTuple):
    """`head` is what each redraw needs. It names `parts`, which seldom change or which only a tooltip needs.

    A part's name changes when its contents do.
    """

    head: dict[str, Any]
    parts: Parts

    @classmethod
    def of(
        cls,
        grid: Grid,
        panels: Sequence[Panel],
        *,
        ground: Ground,
        height: str,
        choices: dict[str, dict[str, str]] | None = None,
        timeline: Timeline | None = None,
        shapes: Drawing | None = None,
        tools: Sequence[str] = (),
        hint: str = "",
        framed: bool = True,
        tiles: dict[str, Any] | None = None,
    ) -> "Scene":
        """One map for each panel. `height` is a CSS length, and `framed` says that the grid is the area:
        it is outlined, and shapes are questions about it.

        `choices` are groups of views, as titles by key. The first is buttons, and the rest go under "More".
        `tools` are among "rectangle", "polygon" and "point", which sends the place of each click.
        """
        parts: Parts = {}

        def part(name: str, make: Callable[[], Any]) -> str:
            parts[name] = make
            return name

        largest_first = sorted(shapes.by_id.values() if shapes else (), key=lambda s: -s.geometry.area)
        districts = [shape for shape in largest_first if shape.district]
        footprint = ground.footprint
        head = {
            "grid": _describe_grid(grid),
            "views": [_describe_panel(panel, parts) for panel in panels],
            "choices": choices or {},
            "shapes": [_describe_shape(shape) for shape in largest_first],
            "outlines": bool(districts) and part(_outlines_name(districts), partial(_outlines, districts)),
            "selected": shapes and shapes.selected and shapes.selected.id,
            "answered": framed and shapes is not None and bool(tools),
            "undoable": shapes and shapes.undoable,
            "backdrop": ground.synthetic and part("backdrop", _demo_backdrop),
            "footprint": footprint is not None and part(f"footprint-{_digest(footprint)}", footprint.ravel),
            "tiles": None if ground.synthetic else tiles,
            "timeline": timeline and timeline.scene(),
            "periods": timeline and _periods(timeline, part),
            "tools": tools,
            "hint": hint,
            "framed": framed,
            "height": height,
        }
        return cls(head, parts)

    def redraw(self, **more: Any) -> bytes:
        """The head alone. It is mostly shades, for which runs are the only repeats worth looking for."""
        return pack(self.head | more, strategy=zlib.Z_RLE)

    def whole(self) -> bytes:
        """With every part inside, for a page that has no server."""
        return pack(self.head | {"parts": {name: make() for name, make in self.parts.items()}}, level=9)


def pack(value: Any, level: int = 1, strategy: int = zlib.Z_DEFAULT_STRATEGY) -> bytes:
    """Deflates JSON, a zero byte, and the arrays that the JSON refers to. parcel.js undoes it.

    An array's first bytes go together, then its second bytes, and so on, since like bytes deflate well.
    """
    arrays = bytearray()

    def refer(array: Array) -> dict[str, Any]:
        flat, at = array.ravel(), len(arrays)
        arrays.extend(flat.view(np.uint8).reshape(-1, flat.itemsize).T.tobytes())
        return {"$array": flat.dtype.name, "from": at, "to": len(arrays)}

    text = json.dumps(value, default=refer, separators=(",", ":"))
    deflater = zlib.compressobj(level, strategy=strategy)
    return deflater.compress(text.encode() + b"\0" + arrays) + deflater.flush()


def _digest(*arrays: Array | None) -> int:
    digest = 0
    for array in arrays:
        digest = digest if array is None else zlib.crc32(np.ascontiguousarray(array).data, digest)
    return digest


def _periods(timeline: Timeline, part: Callable[[str, Callable[[], Any]], str]) -> str:
    columns = {
        name: values.copy() for name, values in timeline.columns().items()
    }  # a task may be filling them
    return part(f"periods-{_digest(*columns.values())}", lambda: columns)


def _describe_panel(panel: Panel, parts: Parts) -> dict[str, Any]:
    view = panel.view
    digest = _digest(view.shade, view.boxes, *view.numbers.values())
    blocks = {f"{panel.key}-{digest}-{row}": row for row in range(0, len(view.shade), _BLOCK_ROWS)}
    parts |= {name: partial(_numbers, view, row) for name, row in blocks.items()}
    return {name: getattr(panel, name) for name in ("key", "note", "badge", "raw", "when")} | {
        "legend": {"title": view.legend, "ticks": view.ticks},
        "signed": view.signed,
        "borders": view.borders,
        "shapes": view.shapes or None,
        "perArea": not (view.signed or view.shapes) and "km²" in view.legend,
        "digest": digest,
        "blockRows": _BLOCK_ROWS,
        "columns": _columns(view),
    }


def _columns(view: View) -> dict[str, Array]:
    """A box is its step from the one before, and its size. Few values then occur."""
    shade = view.shade.astype(np.int8)
    if len(shade) > _FINEST_SHADED:
        shade = _EVERY_FOURTH[shade.view(np.uint8)]
    if view.boxes is None:
        return {"shade": shade}
    corners, ends = np.split(view.boxes.T.astype(np.int16), 2)
    columns = [*np.diff(corners, prepend=np.int16(0)), *(ends - corners)]
    return dict(zip(("across", "up", "width", "height"), columns, strict=True)) | {"shade": shade}


def _numbers(view: View, row: int) -> dict[str, Array]:
    return {name: values[row : row + _BLOCK_ROWS].astype(np.float32) for name, values in view.numbers.items()}


def _describe_shape(shape: Shape) -> dict[str, Any]:
    traits = {"id": shape.id, "name": shape.name, "movable": shape.movable, "rectangle": shape.is_rectangle}
    return traits | {"district": True} if shape.district else traits | {"rings": shape.rings}


def _outlines_name(districts: list[Shape]) -> str:
    ids = np.array([shape.id for shape in districts], bytes).view(np.uint8)
    return f"outlines-{_digest(ids, shapely.get_coordinates([shape.geometry for shape in districts]))}"


def _outlines(districts: list[Shape]) -> dict[str, Any]:
    return {shape.id: {"rings": shape.rings, "middle": shape.middle} for shape in districts}


@lru_cache(16)
def _describe_grid(grid: Grid) -> dict[str, Any]:
    latitudes = grid.unproject(np.zeros(grid.side + 1), np.arange(grid.side + 1))[1]
    edges = {"west": grid.west, "south": grid.south, "east": grid.west + grid.width, "north": grid.north}
    return edges | {
        "id": repr(grid),
        "side": grid.side,
        "cellKm2": grid.cell_km2,
        "latitudes": latitudes.round(7).tolist(),
    }


@lru_cache(1)
def _demo_backdrop() -> str:
    import pydeck

    from veilgrid.core.demo import demo_river, demo_streets

    streets = [{"path": street.round(5).tolist()} for street in demo_streets()]
    river = [{"polygon": demo_river().round(5).tolist()}]
    layers = [
        pydeck.Layer("SolidPolygonLayer", river, id="river", get_fill_color=[90, 150, 210, 60]),
        pydeck.Layer("PathLayer", streets, id="roads", get_color=[128, 128, 150, 50], width_min_pixels=1),
    ]
    return json.dumps({"layers": [json.loads(layer.to_json()) for layer in layers]})
