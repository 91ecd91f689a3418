"""A project file: which rows were open, how they were read, and what was drawn on them. See docs/app.md."""

import glob
import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import shapely
import shapely.geometry

from veilgrid.core.errors import VeilgridError
from veilgrid.core.paths import expanded
from veilgrid.core.reading import ReadOptions
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import parse_zone
from veilgrid.core.viewing.drawing import MAX_SHAPES
from veilgrid.ui.choice import DEMOS, EPSILONS, Choice, Draft

VERSION = 1
SUFFIX = ".vgproject"
_MARK = "veilgrid_project"
_WORLD = shapely.box(-540, -90, 540, 90)  # longitudes run on across the antimeridian
_MAX_BYTES = 200_000_000

_TEXT, _MAYBE_TEXT = {"type": "string"}, {"type": ["string", "null"]}
_AREA = {"type": ["array", "null"], "items": {"type": "number"}, "minItems": 4, "maxItems": 4}


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties)}


_SCHEMA = _object(
    source={"type": "array", "items": _TEXT | {"minLength": 1}},
    demo={"enum": [None, *DEMOS]},
    reading={
        "type": "object",
        "properties": {"where": {"type": ["array", "object"]}},
        "patternProperties": {"^no_": {"type": "boolean"}},
        "additionalProperties": _TEXT,
    },
    preview=_object(
        person=_MAYBE_TEXT,
        area=_AREA,
        grid={"type": "integer"},
        period=_TEXT,
        start=_MAYBE_TEXT,
        end=_MAYBE_TEXT,
        timezone=_TEXT,
        epsilon={"enum": [None, *EPSILONS]},
    ),
    public=_object(area=_AREA, start=_TEXT, end=_TEXT),
    shapes={
        "type": "array",
        "maxItems": MAX_SHAPES,
        "items": _object(
            name=_TEXT,
            district={"type": "boolean"},
            geometry=_object(type={"enum": ["Polygon", "MultiPolygon"]}, coordinates={"type": "array"}),
        ),
    },
)


@dataclass(frozen=True)
class Project:
    """`choice` may hold an area that began as a suggestion, so it is kept apart from the public `draft`.

    Each of `shapes` has a name, a geometry, and whether it is a district.
    """

    choice: Choice
    draft: Draft = field(default_factory=Draft)
    shapes: tuple[tuple[str, shapely.Geometry, bool], ...] = ()
    epsilon: float | None = None

    @classmethod
    def at(cls, paths: Sequence[str]) -> "Project":
        """The project in a file, or a new one on these files of rows."""
        if not any(map(_is_project, paths)):
            return cls(Choice(tuple(paths)))
        if len(paths) > 1:
            raise VeilgridError("Give either data files or one project.")
        path = expanded(paths[0]).absolute()
        project = _read(path)
        for source in filter(None, (*project.choice.files, project.choice.reading.zones)):
            if not (Path(source).exists() or glob.glob(source, recursive=True)):  # noqa: PTH207
                raise VeilgridError(
                    f"{path.name} reads {source}, which is not there. "
                    f"Put it back, or write its new path in {path.name}, which is a text file."
                )
        return project

    def to_json(self, uploaded: Collection[str] = ()) -> str:
        """An upload has no lasting path, so it is named as a file beside the project."""

        def lasting(path: str) -> str:
            return Path(path).name if path in uploaded else str(expanded(path).absolute())

        choice, draft = self.choice, self.draft
        reading = replace(choice.reading, zones=choice.reading.zones and lasting(choice.reading.zones))
        # Without its boundary, which is not saved, the area around one is not what the user chose.
        public_area = None if draft.boundary or None in draft.area else draft.area
        start, end = (time and time.isoformat() for time in (choice.start, choice.end))
        settings = {
            _MARK: VERSION,
            "source": [lasting(file) for file in choice.files],
            "demo": None if choice.files else choice.demo,
            "reading": json.loads(reading.to_json()),
            "preview": {
                "person": choice.person,
                "area": choice.bounds,
                "grid": choice.side,
                "period": choice.period,
                "start": start,
                "end": end,
                "timezone": choice.timezone,
                "epsilon": self.epsilon,
            },
            "public": {"area": public_area, "start": draft.start, "end": draft.end},
            "shapes": [
                {"name": name, "district": district, "geometry": geometry.__geo_interface__}
                for name, geometry, district in self.shapes
            ],
        }
        lines = (f' "{name}": {json.dumps(value, ensure_ascii=False)}' for name, value in settings.items())
        return "{\n" + ",\n".join(lines) + "\n}\n"


def _is_project(path: str) -> bool:
    """By its first key too, since a browser or a user may rename it."""
    try:
        if path.endswith(SUFFIX) or not expanded(path).is_file():
            return path.endswith(SUFFIX)
        with expanded(path).open("rb") as file:
            return file.read(200).lstrip(b"\xef\xbb\xbf{ \t\r\n").startswith(f'"{_MARK}"'.encode())
    except (OSError, RuntimeError):  # reading it as rows will give the cause
        return False


def _read(path: Path) -> Project:
    import jsonschema  # slow to import

    try:
        if path.stat().st_size > _MAX_BYTES:
            raise ValueError(f"it is larger than {_MAX_BYTES // 10**6} MB")
        saved = json.loads(path.read_bytes())
        jsonschema.validate(saved, _object(**{_MARK: {"type": "integer", "minimum": 1}}))
        if saved[_MARK] > VERSION:
            raise ValueError("a newer Veilgrid saved it, so upgrade this one")
        jsonschema.validate(saved, _SCHEMA)
        return _from_json(saved, path.parent)
    except jsonschema.ValidationError as error:
        cause = f"at {error.json_path}, {error.message[-200:]}"
    except OSError as error:
        cause = str(error.strerror)
    except (ValueError, TypeError, LookupError, RuntimeError, shapely.errors.ShapelyError) as error:
        cause = str(error)[:300]
    raise VeilgridError(f"The project {path.name} cannot be opened: {cause.rstrip('.')}.")


def _from_json(saved: dict[str, Any], folder: Path) -> Project:
    preview, public = saved["preview"], saved["public"]
    if not (saved["source"] or saved["demo"]):
        raise ValueError("it names no source")
    Grid(0, 0, 1, 1, preview["grid"])
    parse_zone(preview["timezone"])
    reading = ReadOptions.from_json(json.dumps(saved["reading"]))
    start, end = (preview[name] and datetime.fromisoformat(preview[name]) for name in ("start", "end"))
    choice = Choice(
        files=tuple(str(folder / expanded(source)) for source in saved["source"]),
        demo=saved["demo"] or Choice.demo,
        reading=replace(reading, zones=reading.zones and str(folder / expanded(reading.zones))),
        person=preview["person"],
        bounds=preview["area"] and tuple(preview["area"]),
        side=preview["grid"],
        period=preview["period"],
        start=start,
        end=end,
        timezone=preview["timezone"],
    )
    shapes = tuple(
        (shape["name"], shapely.geometry.shape(shape["geometry"]), shape["district"])
        for shape in saved["shapes"]
    )
    for name, geometry, _ in shapes:
        if geometry.is_empty or not geometry.is_valid:
            raise ValueError(f"the shape {name!r} has no area, or edges that cross")
        if not _WORLD.covers(geometry):
            raise ValueError(f"the shape {name!r} is not in degrees")
    draft = Draft(tuple(public["area"] or Draft.area), None, public["start"], public["end"])
    return Project(choice, draft, shapes, preview["epsilon"])
