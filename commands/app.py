"""`veilgrid app`"""

import glob
import json
import os
from importlib.resources import files as package_files
from pathlib import Path
from typing import Any

import click

from veilgrid.core.errors import VeilgridError
from veilgrid.core.paths import expanded
from veilgrid.core.store.database import is_veilgrid_file
from veilgrid.ui import BROWSER_VARIABLE, GIVEN_DISTRICTS, NO_TILES, OPEN_VARIABLE, TILES_VARIABLE

_LOOPBACK = "127.0.0.1"


@click.command("app")
@click.argument("files", nargs=-1, metavar="[FILE... | PROJECT | STORE]")
@click.option("--port", type=click.IntRange(1, 65535), help="[default: the first free one from 8501]")
@click.option(
    "--host", default=_LOOPBACK, show_default=True, help="The address that a store's viewer listens on."
)
@click.option(
    "--tiles",
    metavar="URL",
    envvar=TILES_VARIABLE,
    help=f"Another server of OpenStreetMap tiles, with {{z}}/{{x}}/{{y}}, or {NO_TILES} for no streets.",
)
@click.option(
    "--districts",
    metavar="FILE",
    type=click.Path(path_type=Path),
    help="Polygons that a store's viewer colours and ranks. Their names and outlines become public.",
)
@click.option("--browser/--no-browser", default=True, help="Whether to open the app in a browser.")
def command(
    files: tuple[str, ...],
    port: int | None,
    host: str,
    tiles: str | None,
    districts: Path | None,
    browser: bool,
) -> None:
    """Open the app on the demo, your files or a project, or serve a store's releases to the public."""
    paths = [expanded(file).absolute() for file in files]
    stores = [path for path in paths if is_veilgrid_file(path)]
    if stores:
        _require_one_store(paths)
    elif districts:
        raise VeilgridError("--districts is for a store. In the app, load them under Shapes.")
    elif host != _LOOPBACK:
        raise VeilgridError(
            "The full app shows raw data, so it listens on this machine alone. --host is for a store."
        )
    for path in paths:
        if not (path.exists() or glob.glob(str(path), recursive=True)):  # noqa: PTH207
            raise VeilgridError(f"There is no file at {path}.")
    if not stores:
        from veilgrid.ui.project import Project  # it reads rows, so the viewer does without it

        Project.at([str(path) for path in paths])
    if tiles and tiles != NO_TILES and not all(part in tiles for part in ("{z}", "{x}", "{y}")):
        raise VeilgridError(f"--tiles takes an address with {{z}}, {{x}} and {{y}} in it, or {NO_TILES}.")
    if districts:
        GIVEN_DISTRICTS[:] = _read_districts(expanded(districts), stores[0])
    os.environ[OPEN_VARIABLE] = json.dumps([str(path) for path in paths])
    os.environ[TILES_VARIABLE] = tiles or ""
    os.environ[BROWSER_VARIABLE] = "1" if browser and host == _LOOPBACK else ""

    from streamlit.web.cli import main_run

    script = package_files("veilgrid") / ("viewer.py" if stores else "app.py")
    # As flags, these also win over Streamlit's environment variables.
    flags = [f"--server.address={host}", "--browser.gatherUsageStats=false"]
    main_run([str(script), *flags, *([f"--server.port={port}"] if port else [])], standalone_mode=False)


def _require_one_store(paths: list[Path]) -> None:
    from veilgrid.core.store.store import Store

    if len(paths) > 1:
        raise VeilgridError("Give either data files or one store.")
    Store(paths[0])


def _read_districts(path: Path, store: Path) -> list[Any]:
    from veilgrid.core.reading.polygons import read_districts  # geopandas is slow to import
    from veilgrid.core.store.store import Store
    from veilgrid.core.viewing.drawing import MAX_SHAPES, districts_of
    from veilgrid.core.viewing.laid_shape import areas_km2

    named = read_districts(path)
    if len(named) > MAX_SHAPES:
        raise VeilgridError(f"{path} has {len(named):,} districts, and the map holds at most {MAX_SHAPES}.")
    if not (named and areas_km2(Store(store).grid, [outline for _, outline in named]).any()):
        raise VeilgridError(f"No district of {path} lies in the store's area.")
    return districts_of(named)
