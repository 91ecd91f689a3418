"""Finds the input's files, each once, and unpacks those that are packed."""

import glob
import gzip
import os
import re
import shutil
import zipfile
from collections.abc import Sequence
from pathlib import Path

from veilgrid.core.errors import VeilgridError
from veilgrid.core.paths import expanded
from veilgrid.core.reading.scratch import Scratch

PARQUET = (".parquet", ".geoparquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
JSON_LINES = (".jsonl", ".ndjson", ".geojsonl", ".geojsons")
JSON = (".json", ".geojson", ".topojson", *JSON_LINES)
GEOGRAPHIC = (".gpkg", ".shp", ".fgb", ".kml", ".gpx")
ARCHIVES = (".zip", ".kmz")
_TEXT = (".csv", ".tsv", ".tab", ".plt", ".txt", ".gz")
SUFFIXES = (*_TEXT, *ARCHIVES, *PARQUET, *WORKBOOKS, *JSON, *GEOGRAPHIC)
MAX_BYTES_IN_MEMORY = 1 << 30
_SIDECARS = (".dbf", ".shx", ".prj", ".cpg", ".qix", ".sbn", ".sbx")
_OFTEN_NOTES = (".txt", ".json", ".kml", ".kmz")
_NOT_DATA = r"(?i)(^|/)(\.|__MACOSX|_temporary|~\$|(read_?me[^/]*|licen[cs]e([^/]*\.txt|\.\w+))$)"


def format_of(path: Path) -> str:
    """The extension, or that under a .gz."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def data_files(patterns: Sequence[str | os.PathLike[str]]) -> list[Path]:
    """Each file once, however often it is named or linked."""
    files: dict[object, Path] = {}
    for pattern in patterns:
        path = expanded(pattern)
        matches = [path] if path.exists() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
        found = [
            file
            for match in matches
            if match.exists() and (match == path or match.suffix.lower() not in _SIDECARS)
            for file in (_data_in(match) if match.is_dir() else [match])
        ]
        if not found:
            raise VeilgridError(f"There is no data file at {pattern}.")
        for file in found:
            status = file.stat()
            files.setdefault((status.st_dev, status.st_ino or file.resolve()), file.absolute())
    if not files:
        raise VeilgridError("Name at least one file.")
    refuse_twins(list(files.values()))
    return list(files.values())


def refuse_twins(files: list[Path]) -> None:
    """t.csv beside t.csv.gz or t.parquet would count each row twice."""
    by_stem: dict[Path, Path] = {}
    for file in files:
        stem = file
        while stem.suffix.lower() in SUFFIXES:
            stem = stem.with_suffix("")
        if (twin := by_stem.setdefault(stem, file)) is not file:
            names = f"{twin.name} and {file.name}" if twin != file else f"{file.name} and its packed copy"
            raise VeilgridError(f"{names} look like the same rows twice. Name the one to read.")


def _data_in(folder: Path) -> list[Path]:
    """A folder's data files. Text, JSON and KML files beside other data are taken for notes."""
    files = [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file() and file.suffix.lower() in SUFFIXES
        if not re.search(_NOT_DATA, file.relative_to(folder).as_posix())
    ]
    return [file for file in files if file.suffix.lower() not in _OFTEN_NOTES] or files


def unzip(path: Path, label: str, scratch: Scratch, others: list[Path]) -> list[Path]:
    """The data files in an archive, unless `others` hold them unpacked already."""
    folder = scratch.place_for("unpacked")
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if any(member.filename.lower().endswith(ARCHIVES) for member in members):
            raise VeilgridError(f"{label} holds other zip files. Unpack it first.")
        if any(member.flag_bits & 1 for member in members):
            raise VeilgridError(f"{label} is protected by a password. Unpack it first.")
        if (size := sum(member.file_size for member in members)) > shutil.disk_usage(scratch.path).free / 2:
            raise VeilgridError(
                f"{label} unpacks to {size / 1e9:,.1f} GB, over half the free temporary space."
            )
        archive.extractall(folder)
    if not (files := _data_in(folder)):
        raise VeilgridError(f"{label} holds no data file.")
    loose = [other for other in others if other != path]
    for home in (path.parent, path.with_suffix("")):
        refuse_twins(loose + [home / file.relative_to(folder) for file in files])
    return files


def gunzip(path: Path, scratch: Scratch) -> Path:
    """A copy that stops just past the limit of what is read into memory."""
    copy = scratch.place_for(path.stem)
    with gzip.open(path) as packed, copy.open("wb") as plain:
        while plain.tell() <= MAX_BYTES_IN_MEMORY and (block := packed.read(1 << 20)):
            plain.write(block)
    return copy
