"""Downloads from a store, for Publish and the viewer."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import streamlit as st

import veilgrid
from veilgrid.core.store.store import Store
from veilgrid.ui.downloads import download_button

FORMATS = {".geojson": "GeoJSON", ".parquet": "GeoParquet", ".gpkg": "GeoPackage", ".csv": "CSV"}


def export_buttons(store: Store, **when: Any) -> None:
    """The regions of the periods in `when`, in each format, and the statement."""
    with st.container(horizontal=True, gap="xsmall"):
        for suffix, label in FORMATS.items():
            _export_button(store, label, f"regions{suffix}", when)
        _export_button(store, "Privacy statement", "statement.html", {})


def _export_button(store: Store, label: str, name: str, when: dict[str, Any]) -> None:
    def contents() -> bytes:
        with TemporaryDirectory() as folder:
            veilgrid.export(store, path := Path(folder, name), **when)
            return path.read_bytes()

    download_button(label, contents, name)
