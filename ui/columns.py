"""The controls for how a file is read."""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from veilgrid.core.reading import ReadOptions, columns_of
from veilgrid.ui.access import is_holder
from veilgrid.ui.session import Session
from veilgrid.ui.widgets import bound, remember

_COORDINATES = {"lon": "Longitude or x", "lat": "Latitude or y"}
_RARER_ROLES = {
    "date": "Date, if apart from the time",
    "point": 'Geometry, WKT or "lat, lon"',
    "zone": "Zone or station id",
}
_ORDERS = {
    "date_order": (
        "Dates are written",
        {"dmy": "Day first: 31/12/2024", "mdy": "Month first: 12/31/2024", "ymd": "Year first: 24/12/31"},
    ),
    "point_order": ("Pairs are written", {"lat-lon": "Latitude first", "lon-lat": "Longitude first"}),
}
_TEXTS = {
    "crs": ("Coordinate system", "EPSG:4326"),
    "timezone": ("The file's time zone", "as the periods'"),
    "sheet": ("Sheet or layer", "the first"),
    "encoding": ("Encoding", "detected"),
    "delimiter": ("Delimiter", "detected"),
}
# Choosing one way to give the place drops the others.
_PLACES = {
    "lon": ("point", "zone"),
    "lat": ("point", "zone"),
    "point": ("lon", "lat", "zone"),
    "zone": ("lon", "lat", "point"),
}


def column_choices(session: Session, resolved: ReadOptions | None) -> None:
    """`resolved` is what the reader settled on, or None where it needs the user's help."""
    choice = session.choice
    shown = resolved or choice.reading

    def keep(name: str, value: Any) -> None:
        changes: dict[str, Any] = dict.fromkeys(_PLACES.get(name, ()) if value else ()) | {
            name: value or None
        }
        if name == "time":
            changes |= {"no_time": not value} | ({} if value else {"date": None})
        session.choose(reading=replace(choice.reading, **changes), bounds=None, start=None, end=None)

    def select(name: str, label: str, options: dict[str, str]) -> None:
        key = f"read {name} {choice.files}"
        bound(
            st.selectbox,
            label,
            key,
            getattr(shown, name),
            partial(keep, name),
            options=options,
            format_func=options.get,
            placeholder="none" if resolved else "automatic",
        )

    def text(name: str, label: str, hint: str) -> None:
        bound(
            st.text_input,
            label,
            f"read {name}",
            getattr(choice.reading, name) or "",
            partial(keep, name),
            placeholder=hint,
        )

    first = st.container(gap="xsmall")
    more = st.expander("More ways to read it", expanded=resolved is None).grid(2, min_column_width=100)
    with more:
        for name, (label, orders) in _ORDERS.items():
            select(name, label, orders)
        for name, (label, hint) in _TEXTS.items():
            text(name, label, hint)
        if is_holder():
            text("zones", "Path of a zones file", "for zone ids")
    names = remember("columns", choice.origin, lambda: columns_of(choice.rows, choice.reading))
    places = first.container(), first.grid(2, min_column_width=100), more
    for roles, place in zip(({"time": "Time"}, _COORDINATES, _RARER_ROLES), places, strict=True):
        with place:
            for name, label in roles.items():
                select(name, label, dict(zip(names, names, strict=True)))
