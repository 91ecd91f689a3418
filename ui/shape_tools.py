"""The controls for shapes beside a map: choose, name, delete, type, load and download them."""

import html
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import shapely
import streamlit as st

from veilgrid.core.space.grid import Grid
from veilgrid.core.viewing.drawing import Drawing, typed_rectangle
from veilgrid.ui.widgets import action, bound, show_refusal

EDGES = ("West", "South", "East", "North")
OUTSIDE = "This shape lies outside the area, whose edge is the dashed line."
_DISTRICT_TYPES = ("geojson", "json", "gpkg", "zip", "parquet")

ReadDistricts = Callable[[Path], list[tuple[str, shapely.Geometry]]]


def shape_tools(
    shapes: Drawing,
    grid: Grid,
    read_districts: ReadDistricts | None = None,
    on_districts: Callable[[], None] = lambda: None,
) -> None:
    selected = shapes.selected
    with st.container(horizontal=True, gap="xsmall", wrap=False):
        if selected and selected.fixed:
            st.html(f'<b class="vg-name">{html.escape(selected.name)}</b>')
        elif selected:
            bound(
                st.text_input,
                "Name",
                f"name {selected.id}",
                selected.name,
                lambda name: shapes.rename(selected.id, name),
                label_visibility="collapsed",
                max_chars=80,
            )
            st.button(
                "Delete",
                f"delete {selected.id}",
                icon=":material/delete:",
                on_click=action(shapes.delete),
                args=(selected.id,),
            )
        menu = st.popover(
            "Shapes" if shapes.by_id else "Type bounds or add shapes", key="shape menu", on_change="rerun"
        )
    if menu.open:
        with menu:
            _menu(
                shapes, grid, read_districts and partial(_add_districts, shapes, read_districts, on_districts)
            )
    show_refusal()


def _menu(shapes: Drawing, grid: Grid, add_districts: Callable[[], None] | None) -> None:
    if len(shapes.by_id) > bool(shapes.selected):
        names = {shape.id: shape.name for shape in shapes.by_id.values()}
        bound(
            st.selectbox,
            "Selected shape",
            "selected",
            shapes.selected and shapes.selected.id,
            shapes.select,
            options=names,
            format_func=names.get,
        )
    with st.form("typed bounds", border=False, width=420):
        middle = grid.to_rectangles([grid.side * share for share in (0.4, 0.4, 0.6, 0.6)])[0]
        row = st.container(horizontal=True, wrap=False, gap="xsmall")
        for edge, value in zip(EDGES, middle, strict=True):
            row.number_input(
                edge,
                value=round((value + 180) % 360 - 180, 3),
                step=0.001,
                format="%.5f",
                key=f"typed {edge} {grid}",
                persist_state="session",  # the menu closes, even on a refusal
            )
        st.form_submit_button("Add this rectangle", on_click=action(_add_typed), args=(shapes, grid))
    if add_districts:
        st.file_uploader(
            "A file of districts",
            _DISTRICT_TYPES,
            key="districts",
            on_change=action(add_districts),
        )
    if shapes.by_id:
        with st.container(horizontal=True):
            st.download_button(
                "Download as GeoJSON",
                shapes.to_geojson,
                "shapes.geojson",
                "application/geo+json",
                on_click="ignore",
            )
            st.button("Delete all", on_click=action(shapes.delete_all))


def _add_typed(shapes: Drawing, grid: Grid) -> None:
    st.session_state["shape menu"] = False
    west, south, east, north = (st.session_state[f"typed {edge} {grid}"] for edge in EDGES)
    shapes.draw(typed_rectangle(west, south, east, north, within=grid))


def _add_districts(shapes: Drawing, read_districts: ReadDistricts, then: Callable[[], None]) -> None:
    upload = st.session_state["districts"]
    if upload:
        st.session_state["shape menu"] = False  # or it would cover a refusal
        with TemporaryDirectory() as folder:
            path = Path(folder, Path(upload.name).name)
            path.write_bytes(upload.getvalue())
            districts = read_districts(path)
        # A rerun during the reading calls this a second time.
        if upload.file_id != st.session_state.get("districts added"):
            st.session_state["districts added"] = upload.file_id
            shapes.load(districts, district=True)
            if len(districts) > 1:
                then()
