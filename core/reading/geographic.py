"""The formats that GDAL reads.

GDAL picks a driver by a file's content, and some drivers open other files or fetch addresses. So it is
given only files whose content is that of their extension.
"""

import glob
import re
import shutil
from pathlib import Path
from xml.parsers import expat

from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading.database import Connection
from veilgrid.core.reading.options import require_sheet, several
from veilgrid.core.reading.scratch import Scratch
from veilgrid.core.reading.tables import ArrowTable

_SIGNATURES = {".gpkg": b"SQLite format 3\0", ".shp": b"\0\0\x27\x0a", ".fgb": b"fgb\x03fgb"}
_XML = (".kml", ".gpx")
_REPEATS_THE_POINTS = ("routes", "tracks")


def open_geographic(
    path: Path, label: str, sheet: str | None, connection: Connection, scratch: Scratch
) -> ArrowTable:
    suffix = path.suffix.lower()
    with path.open("rb") as file:
        if suffix in _XML:
            roots: list[str] = []
            parser = expat.ParserCreate()
            parser.StartElementHandler = lambda name, _: None if roots else roots.append(name)
            try:
                parser.ParseFile(file)
            except expat.ExpatError as error:
                raise VeilgridError(
                    f"{label} cannot be read: its XML breaks off at line {error.lineno:,}."
                ) from error
            is_true = roots[0].rpartition(":")[2] == suffix[1:]
        else:
            is_true = file.read(16).startswith(_SIGNATURES[suffix])
    if not is_true:
        raise VeilgridError(f"{label} cannot be read: it is not a {suffix} file, despite its name.")
    if suffix == ".shp" and not any(path.with_suffix(index).exists() for index in (".shx", ".SHX")):
        raise VeilgridError(f"{label} needs its .shx and .dbf files beside it. Give them together in a zip.")
    if re.search("[!;?]", str(path)):  # pyogrio takes these for parts of an address
        plain = scratch.place_for("layers")
        for part in path.parent.glob(glob.escape(path.stem) + ".*"):
            shutil.copyfile(part, f"{plain}{part.name.removeprefix(path.stem)}")
        path = plain.with_suffix(path.suffix)
    return read_layer(str(path), label, sheet, connection)


def read_layer(
    source: str, label: str, sheet: str | None, connection: Connection, crs: str | None = None
) -> ArrowTable:
    import pyogrio

    suffix = Path(source).suffix.lower()
    layers = [name for name, geometry in pyogrio.list_layers(source) if geometry]
    require_sheet(sheet, layers, label)
    if suffix in _XML:
        layers = [name for name in layers if suffix != ".gpx" or name not in _REPEATS_THE_POINTS]
        layers = [name for name in layers if len(pyogrio.read_arrow(source, layer=name, columns=[])[1])]
    if not layers:
        raise VeilgridError(f"{label} holds no places.")
    if len(layers) > 1 and not sheet:
        raise several(label, "several layers", layers)
    meta, rows = pyogrio.read_arrow(source, layer=sheet or layers[0], datetime_as_string=True)
    rows = rows.rename_columns({meta["geometry_name"] or "wkb_geometry": "geometry"})
    if suffix in _SIGNATURES:
        return ArrowTable.open(rows, label, connection, "geometry", meta["crs"])
    columns = [
        pair
        for pair in zip(rows.column_names, rows.columns, strict=True)
        if pair[1].null_count < len(rows) or pair[0] == "geometry"
    ]
    return ArrowTable.without_header(columns, label, connection, "geometry", crs or meta["crs"])
