"""JSON records and GeoJSON features. Every value is kept as text, so that no record types another's."""

import gc
import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyproj import CRS
from pyproj.exceptions import CRSError

from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import geographic
from veilgrid.core.reading.database import Connection
from veilgrid.core.reading.files import JSON_LINES, format_of
from veilgrid.core.reading.options import ReadOptions, several
from veilgrid.core.reading.scratch import Scratch
from veilgrid.core.reading.tables import ArrowTable, Skipped

_MAX_FIELDS = 4000
_GEOMETRY = "geometry"
# What GDAL lets pass in GeoJSON: a trailing comma, and JSONP's brackets. Strings are stepped over.
_LAXITIES = re.compile(r'("(?:[^"\\\n]++|\\.)*+")|,(?=\s*[]}])|^\w+\(|\);?\s*\Z')
_KINDS = r'(?i)"(multi)?(point|linestring|polygon)"'
_as_json = json.JSONEncoder(ensure_ascii=False).encode


@contextmanager
def _no_collection() -> Iterator[None]:
    """JSON has no cycles, and looking for them doubles the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_no_collection()
def open_records(
    path: Path, label: str, options: ReadOptions, connection: Connection, scratch: Scratch
) -> ArrowTable:
    document = _load(path, label, options.encoding)
    top = document if isinstance(document, dict) else {}
    crs = _crs(top.pop("crs", None))
    if driver := "TopoJSON" if "arcs" in top else "ESRIJSON" if "geometryType" in top else None:
        copy = scratch.place_for("layers.json")
        copy.write_text(json.dumps(top))
        return geographic.read_layer(f"{driver}:{copy}", label, options.sheet, connection, crs)
    if _is_geometry(top):
        document = top = {"type": "Feature", "geometry": top}
    is_geojson = top.get("type") in ("Feature", "FeatureCollection")
    records = _records(document, label, options.sheet)
    del document, top
    rows, others = [], []
    while records:  # letting go of each as it is flattened
        record = records.pop()
        if isinstance(record, dict) and record.get("type") == "Feature":
            rows.append(_feature(record))
        elif isinstance(record, dict) and not is_geojson:
            rows.append(dict(_leaves(record)))
        else:
            others.append(_as_json(record)[:200])
    table = _table(rows[::-1], label, connection, is_geojson, crs)
    if others:
        table.unread = [Skipped("an entry that is not a record or a feature", len(others), others[:-4:-1])]
    return table


def _load(path: Path, label: str, encoding: str | None) -> Any:
    """The file's one value, or else a list of its lines' values."""
    raw = path.read_bytes()
    text = raw.decode(encoding or json.detect_encoding(raw), "replace").lstrip("\ufeff\x1e \t\r\n")
    del raw
    if not text:
        raise VeilgridError(f"{label} is empty.")
    decoder = json.JSONDecoder(strict=False)
    if format_of(path) not in JSON_LINES:
        try:
            with suppress(json.JSONDecodeError):
                return decoder.decode(text)
            text = _LAXITIES.sub(r"\1", text)
            document, end = decoder.raw_decode(text)
        except json.JSONDecodeError as error:
            where = f"line {error.lineno:,}, column {error.colno:,}"
            raise VeilgridError(f"{label} cannot be read: its JSON breaks off at {where}.") from error
        if not text[end:].strip():
            return document
    lines: list[Any] = [line.strip("\x1e \t\r") for line in text.split("\n") if line.strip()]
    for index, line in enumerate(lines):
        with suppress(ValueError, RecursionError):
            lines[index] = decoder.decode(line)
    return lines


def _records(document: Any, label: str, sheet: str | None) -> list[Any]:
    """The document's list of records, under whatever keys it lies."""
    if not isinstance(document, dict) or document.get("type") == "Feature":
        return document if isinstance(document, list) else [document]
    lists = {name: items for name, items in _leaves(document) if isinstance(items, list)}
    if "features" in lists:
        return lists["features"]
    lists = {name: items for name, items in lists.items() if any(isinstance(item, dict) for item in items)}
    if len(lists) > 1 and sheet not in lists:
        raise several(label, "several lists", lists)
    return lists.get(sheet or "") or next(iter(lists.values()), [document])


def _is_geometry(value: dict[str, Any]) -> bool:
    return "type" in value and ("coordinates" in value or "geometries" in value)


def _leaves(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict) and not _is_geometry(value):
            yield from _leaves(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _feature(feature: dict[str, Any]) -> dict[Any, Any]:
    """Its geometry goes under None, which no property can be called."""
    properties = feature.get("properties")
    row: dict[Any, Any] = dict(_leaves(properties)) if isinstance(properties, dict) else {}
    if "id" in feature:
        row.setdefault("id", feature["id"])
    row[None] = feature.get("geometry")
    return row


def _table(
    rows: list[dict[Any, Any]], label: str, connection: Connection, is_geojson: bool, crs: str | None
) -> ArrowTable:
    # The commonest order of fields, and not the first record's, breaks ties between columns.
    orders = Counter(map(tuple, rows))
    fields = dict.fromkeys(
        name for order in sorted(orders, key=lambda o: (-orders[o], str(o))) for name in order
    )
    if len(fields) > _MAX_FIELDS:
        raise VeilgridError(f"{label} has over {_MAX_FIELDS:,} different fields, which is the limit.")
    if not fields and not is_geojson:
        raise VeilgridError(f"{label} holds no records.")
    columns, numbers = [], []
    if not is_geojson and None in fields and any(None not in order for order in orders):
        raise VeilgridError(f"{label} mixes GeoJSON features with other records. Keep one kind.")
    if is_geojson := is_geojson or None in fields:
        columns.append((_GEOMETRY, _as_wkb([row.get(None) for row in rows])))
    for name in (name for name in fields if name is not None):
        cells = [row.get(name) for row in rows]
        if set(map(type, cells)) <= {int, float, type(None)}:
            numbers.append(name)
        texts = [cell if cell is None or type(cell) is str else _as_text(cell) for cell in cells]
        columns.append((name, pa.array(texts, pa.large_string())))
    table = ArrowTable.without_header(columns, label, connection, _GEOMETRY if is_geojson else None, crs)
    table.numbers = [name for name in numbers if name in table.types and name != table.geometry]
    return table


def _as_text(value: Any) -> str:
    return repr(value) if type(value) in (int, float) else _as_json(value)


def _as_wkb(geometries: list[Any]) -> pa.Array:
    import shapely

    # Plain points skip GEOS's reader, which takes ten times as long.
    pairs = [
        each.get("coordinates") if type(each) is dict and each.get("type") == "Point" else None
        for each in geometries
    ]
    is_plain = np.array([type(pair) is list and [*map(type, pair)] == [float, float] for pair in pairs], bool)
    shapes = np.empty(len(geometries), object)
    shapes[is_plain] = shapely.points(np.reshape(list(compress(pairs, is_plain)), (-1, 2)))
    others = [_for_geos(geometry) for geometry in compress(geometries, ~is_plain)]
    shapes[~is_plain] = shapely.from_geojson(np.array(others, object), on_invalid="fix")
    return pa.array(shapely.to_wkb(shapes), pa.binary())


def _for_geos(geometry: Any) -> str:
    """GEOS refuses a type in another case, and a fourth number in a position, such as a time."""
    text = re.sub(_KINDS, lambda kind: f'"{"Multi" * bool(kind[1])}{kind[2].title()}"', _as_json(geometry))
    text = text.replace("Linestring", "LineString")
    return re.sub(r"\[([^][,]+,[^][,]+,[^][,]+),[^][]*]", r"[\1]", text)


def _crs(member: Any) -> str | None:
    """The CRS that an old GeoJSON names. A link is never followed: only a code in its address counts."""
    pattern = r"(?i)(epsg|esri|ignf)\W+(?:properties\W+code\W+)?(?:[\d.]+[:/])?(\w{4,})"
    if found := re.search(pattern, _as_json(member)):
        with suppress(CRSError):
            return CRS.from_authority(found[1].upper(), found[2]).to_string()
    return None
