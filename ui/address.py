"""The page's address, which holds the view, so that a reload, Back and a pasted link restore it."""

import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import streamlit as st

from veilgrid.core.errors import VeilgridError
from veilgrid.core.viewing.brush import Timetable
from veilgrid.ui.component import component
from veilgrid.ui.link import Link, Query
from veilgrid.ui.map import MapState

DAMAGED = "This link is damaged, so this is the default view."
_UNFIT = "Part of this link does not fit this data, and was left out."
_FACTS = ("session", "turn", "back", "arrival", "camera", "viewing")
_FITTED = ("layers", "period", "brush")  # a page drops what it cannot show
_INCOMPLETE = "This link had no room for some of its shapes."

_component = component("address", "address.js")


@dataclass
class Address:
    """A browser session's. `back` marks the last Back or Forward, and `arrival` counts restored links."""

    session: str = field(default_factory=secrets.token_hex)
    opened: bool = False
    turn: int = 0
    back: str | None = None
    arrival: int = 0
    camera: str | None = None
    viewing: bool = False
    restored: Link | None = None  # until a page has shown it
    notice: str = ""

    def receive(self, arrive: Callable[[Query], None]) -> None:
        """Hands on the query if the browser has just come to it, and again if a rerun cuts that short."""
        back = st.query_params.get("back")
        if not self.opened or back not in (None, self.back):
            arrive({name: st.query_params.get_all(name) for name in st.query_params})
            self.opened, self.back = True, back

    def restore(self, state: MapState, link: Link, layers: list[str], *, shapes_held: bool) -> None:
        """`layers` are the default ones. `shapes_held` says that `state` has those which found no room."""
        if link.layers and len(link.layers) != len(layers):
            raise VeilgridError(DAMAGED)
        if not (link.more and shapes_held):
            had = {shape.name: shape.geometry for shape in state.shapes.drawn}  # their answers are remembered
            drawn = [(name, had[name] if new.equals(had.get(name)) else new) for name, new in link.shapes]
            state.shapes.restore(drawn, link.selected)
            self.notice = _INCOMPLETE if link.more else self.notice
        if any(shape.id == link.district for shape in state.shapes.districts):
            state.shapes.select(str(link.district))
        state.views[:], state.start, state.brush = link.layers or layers, link.period, link.brush
        if not link.streets:
            st.session_state["streets"] = False
        self.arrival, self.camera, self.restored = self.arrival + 1, link.camera, link

    def write(self, when: str, view: Link | None, own: str = "", shared: str = "") -> None:
        """`own` goes before the view in the address. A link to share has `shared` instead."""
        self.turn, self.viewing = self.turn + 1, view is not None
        facts = {name: getattr(self, name) for name in _FACTS}
        query = "&".join(filter(None, [own, view.query() if view else ""]))
        with st.container(key=f"unseen address {when}"):
            _component(key=f"address {when}", data=facts | {"query": query, "shared": shared})

    def report(self, shown: Link | None) -> None:
        """Once a page has run, says what kept it from showing the link."""
        asked = self.restored
        if (
            asked
            and shown
            and any(getattr(asked, name) not in (None, (), getattr(shown, name)) for name in _FITTED)
        ):
            self.notice = _UNFIT
        if self.notice:
            st.toast(self.notice, icon=":material/link_off:", duration="infinite")
        self.restored, self.notice = None, ""


def current_address() -> Address:
    address: Address = st.session_state.setdefault("address", Address())
    return address


def link_of(state: MapState) -> Link:
    streets = st.session_state.get("streets", True)
    link = Link(layers=tuple(state.views), period=state.start, brush=state.brush, streets=streets)
    return link.with_shapes(state.shapes.drawn, state.shapes.selected)


def public_view(state: MapState, timetable: Timetable, opening: int, layers: Sequence[str]) -> int:
    """Keeps the viewer's `state` in the address, and gives the period to show. It opens on the first layer.

    The address stays bare until the visitor changes something, so that a bookmark opens on recent periods.
    """
    address, first, starts = current_address(), [layers[0]], timetable.clock
    usual = Link(layers=(*first,), period=st.session_state.setdefault("opening period", starts[opening]))

    def arrive(query: Query) -> None:
        try:
            link = Link.parse(query) or usual
            if not {*link.layers} <= {*layers}:
                raise VeilgridError(DAMAGED)
            address.restore(state, link, first, shapes_held=address.opened)
        except VeilgridError:
            address.restore(state, usual, first, shapes_held=False)
            address.notice = DAMAGED

    address.receive(arrive)
    state.follow(starts, opening)  # which drops a period that the store lacks
    state.start, state.brush = state.start or usual.period, timetable.fitting(state.brush)
    view = link_of(state)
    address.report(view)
    address.write("before", Link() if view == usual else view, shared=usual.query() * (view == usual))
    return state.follow(starts, opening)
