"""Downloads from a store, for Publish and the viewer.

A visitor's share of the server is bounded: files are written one at a time, within limits of size and CPU.
"""

import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import streamlit as st

from veilgrid.api.stores import export
from veilgrid.core.progress import Progress
from veilgrid.core.querying.selection import When
from veilgrid.core.querying.summed import Summed
from veilgrid.core.store.store import Store
from veilgrid.core.viewing.drawing import Named
from veilgrid.ui.downloads import download_button

FORMATS = {".geojson": "GeoJSON", ".parquet": "GeoParquet", ".gpkg": "GeoPackage", ".csv": "CSV"}
_PATIENCE_SECONDS, _CPU_SECONDS = 20, 60
_writing = threading.Lock()


class _Declined(Exception):
    """Unlike a store's errors, it may be shown to the public."""


def export_buttons(
    store: Store, districts: Named | None = None, *, measurements_only: bool = False, **when: Any
) -> None:
    """The report and the summed layer for the periods in `when`, and the statement.

    Given one period, it offers that period's regions too, and the report is of the whole store.
    """
    alone = when.get("period") is not None

    def report(progress: Progress) -> bytes:
        from veilgrid.ui.report.page import report_html  # slow to import

        summed = Summed(store, When() if alone else When(**when), measurements_only, progress)
        return report_html(summed, districts or ()).encode()

    ranked = ", the districts' ranking" if districts else ""
    span = "all that was released" if alone else "these periods"
    with _row(f"A page about {span}, with a map, charts{ranked} and hot spots. It opens offline."):
        _button("Report", report, "report.html")
        _export_button(store, "Privacy statement", "statement.html")
    with _row(f"{'This period' if alone else 'Their sum'} as one layer, with count and density, for a GIS."):
        for suffix, label in FORMATS.items():
            options = when | {"summed": True, "measurements_only": measurements_only}
            _export_button(store, label, f"cells{suffix}", **options)
    if alone:
        region_buttons(store, measurements_only=measurements_only, **when)


def region_buttons(store: Store, **when: Any) -> None:
    """Their size grows with the span, which the caller must limit."""
    with _row("Each period's own regions, with their noisy counts."):
        for suffix, label in FORMATS.items():
            _export_button(store, f"Regions as {label}", f"regions{suffix}", **when)


def _row(caption: str) -> Any:
    st.caption(caption)
    return st.container(horizontal=True, gap="xsmall")


def _export_button(store: Store, label: str, name: str, **options: Any) -> None:
    def contents(progress: Progress) -> bytes:
        with TemporaryDirectory() as folder:
            export(store, path := Path(folder, name), progress=progress, **options)
            return path.read_bytes()

    _button(label, contents, name)


def _button(label: str, contents: Callable[[Progress], bytes], name: str) -> None:
    def in_turn() -> bytes:
        if not _writing.acquire(timeout=_PATIENCE_SECONDS):
            raise _Declined("The server is writing someone else's file. Try again in a moment.")
        try:
            return contents(partial(_stop_at, time.thread_time() + _CPU_SECONDS))
        finally:
            _writing.release()

    try:
        download_button(label, in_turn, name)
    except _Declined as reason:
        st.warning(str(reason))


def _stop_at(deadline: float, *_progress: object) -> None:
    if time.thread_time() > deadline:
        raise _Declined("That takes too long for this page. Choose fewer periods, or use the command line.")
