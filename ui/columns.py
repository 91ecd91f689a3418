"""The controls for how a file is read. Each shows what the user stated, and never a guess as if stated."""

from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from veilgrid.api.inspecting import columns_of, values_of
from veilgrid.core.reading import ReadOptions, names
from veilgrid.core.reading.formats import SUFFIXES
from veilgrid.core.wording import Sentence, counted
from veilgrid.ui.access import is_holder
from veilgrid.ui.session import Session
from veilgrid.ui.widgets import bound, remember
from veilgrid.ui.wording import CHOICES, LABELS

_ROLES = ("time", "lon", "lat", "date", "point", "zone", "count")
_ORDERS = ("date_order", "point_order")
_ZONING = ("zones", "zones_key")
_HINTS = {
    "crs": "EPSG:4326",
    "file_timezone": "as the periods'",
    "sheet": "the first",
    "encoding": "detected",
    "delimiter": "detected",
    "zones_key": "detected",
}
_SWITCHES = ("no_time", "no_count")
# A store states its filter, so a value that few rows have, which may be someone's own, is never offered.
_OFFERED, _FEWEST_ROWS = 50, 100
# Stating one way to give the place or the time drops the others.
_DROPS = {
    "lon": ("point", "zone", "zones"),
    "lat": ("point", "zone", "zones"),
    "point": ("lon", "lat", "zone", "zones"),
    "zone": ("lon", "lat", "point"),
    "zones": ("lon", "lat", "point"),
    "time": ("no_time",),
    "date": ("no_time",),
    "no_time": ("time", "date"),
    "count": ("no_count",),
    "no_count": ("count",),
}


def column_choices(session: Session, resolved: ReadOptions | None) -> None:
    """`resolved` is what the reader settled on, or None where it needs the user's help."""
    first = st.container(gap="xsmall")
    filtering = st.expander(LABELS["where"], expanded=bool(session.choice.reading.where))
    more = st.expander("More ways to read it", expanded=resolved is None)
    rare = more.grid(2, min_column_width=150)
    place = next(((role,) for role in ("point", "zone") if getattr(resolved, role, None)), ("lon", "lat"))
    # The columns come last, since the encoding or the sheet may be needed to list them.
    sections = {
        (*_ORDERS, *(name for name in _HINTS if name not in _ZONING)): rare,
        (*_SWITCHES, *(_ZONING if resolved is None or resolved.zones else ())): more,
        ("time",): first.container(),
        place: first.grid(len(place), min_column_width=100),
        tuple(role for role in _ROLES if role not in ("time", *place)): rare,
    }
    for listed, section in sections.items():
        with section:
            for name in listed:
                _control(session, name, resolved)
    with filtering:
        _filter(session)


def _filter(session: Session) -> None:
    """A list of values for each column of the filter, and for one more that is being added."""
    choice, chosen = session.choice, session.choice.reading.filter.columns

    def keep(column: str, values: list[str]) -> None:
        session.read_with(where={name: kept for name, kept in (chosen | {column: values}).items() if kept})

    lists = st.container(gap="xsmall")
    added = st.selectbox(
        "And a column" if chosen else "By the column",
        [column for column in _columns(session) if not names.find(column, chosen)],
        index=None,
        key=f"filter column {choice.files} {list(chosen)}",
    )
    for column in [*chosen, *filter(None, [added])]:
        values, offered = chosen.get(column, []), _offered(session, column)
        with lists if values else st.container(gap="xsmall"):
            st.text(f"{column} is one of")
            bound(
                lambda label, value, **options: st.multiselect(label, default=value, **options),
                "Values",
                f"filter {column} {choice.files} {values}",
                values,
                partial(keep, column),
                options=list(dict.fromkeys([*values, *offered])),
                format_func=partial(_with_rows, offered),
                accept_new_options=True,
                placeholder="Choose or type a value" if offered else "Type a value",
                label_visibility="collapsed",
            )


def _offered(session: Session, column: str) -> dict[str, int]:
    choice = session.choice
    reading = replace(choice.reading, where=())
    if not names.find(column, _columns(session)):
        return {}
    found = remember(
        f"values of {column}",
        (choice.files, choice.on_disk, reading),
        lambda: values_of(choice.rows, column, reading, _OFFERED + 1),
        "Listing the values…",
    )
    is_ids = len(found) > _OFFERED or column == choice.person
    return {} if is_ids else {value: rows for value, rows in found.items() if rows >= _FEWEST_ROWS}


def _with_rows(offered: dict[str, int], value: str) -> str:
    return (value or "blank") + (f" ({counted(offered[value], 'row')})" if value in offered else "")


def controls_for(session: Session, refusal: Sentence) -> None:
    """The controls that a refusal names, but for the orders, which have buttons."""
    for name in dict.fromkeys(refusal.options):
        if name in (*_ROLES, *_HINTS, *_SWITCHES, "zones"):
            _control(session, name)


def _control(session: Session, name: str, resolved: ReadOptions | None = None) -> None:
    choice, field = session.choice, name.removeprefix("file_")
    stated = getattr(choice.reading, field)
    show = partial(bound, label=LABELS[name], key=f"read {name}", keep=partial(_state, session, field))
    if name in _SWITCHES:
        show(st.checkbox, value=stated)
    elif name == "zones":
        _zones(session)
    elif name in _HINTS:
        show(st.text_input, value=stated or "", placeholder=_HINTS[name])
    else:
        options = CHOICES.get(name) or {column: column for column in _columns(session)}
        found = None if stated else getattr(resolved, field, None)
        hint = f"{options.get(found, found)} (automatic)" if found else "none" if resolved else "automatic"
        options = {"": "automatic"} | options
        key = f"read {name} {choice.files}"
        show(st.selectbox, key=key, value=stated, options=options, format_func=options.get, placeholder=hint)


def _zones(session: Session) -> None:
    uploads, keep = session.uploads["zones"], partial(_state, session, "zones")

    def keep_upload() -> None:
        upload = st.session_state["zones upload"]
        uploads.keep([upload] if upload else [])
        keep(next(iter(uploads.paths), None))

    st.file_uploader(LABELS["zones"], SUFFIXES, key="zones upload", on_change=keep_upload)
    if is_holder():
        zones = session.choice.reading.zones
        path = "" if zones in uploads.paths else zones or ""
        bound(st.text_input, "Or their path", "read zones", path, keep, placeholder="zones.geojson")


def _columns(session: Session) -> list[str]:
    choice = session.choice
    return remember("columns", choice.origin, lambda: columns_of(choice.rows, choice.reading))


def _state(session: Session, field: str, value: Any) -> None:
    unstated = vars(ReadOptions())
    dropped = {name: unstated[name] for name in _DROPS.get(field, ()) if value}
    session.read_with(**dropped, **{field: value or unstated[field]})
