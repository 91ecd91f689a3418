"""One browser session's data and settings, which every page works on and no other session sees."""

import secrets
from collections import defaultdict
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from veilgrid.api import inspecting, previews
from veilgrid.api.previews import Bounds
from veilgrid.core.demo import DEMO_BOUNDS, DEMO_START
from veilgrid.core.errors import VeilgridError
from veilgrid.core.preview.dataset import Dataset
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading import Inspection, Source
from veilgrid.core.reading.scratch import Scratch
from veilgrid.core.space.grid import Grid
from veilgrid.core.time.periods import Periods
from veilgrid.core.viewing.drawing import rectangle, typed_rectangle
from veilgrid.core.wording import Option
from veilgrid.ui.choice import APP_DEMO_DAYS, DEMOS, Choice, Draft
from veilgrid.ui.map import Ground, MapState
from veilgrid.ui.project import Project
from veilgrid.ui.uploads import Uploads
from veilgrid.ui.widgets import link_to, remember, say
from veilgrid.ui.wording import as_choice

__all__ = ["APP_DEMO_DAYS", "DEMOS", "Choice", "Draft", "Session", "current", "explain_reading", "with_data"]

LAYERS = ("truth", "estimate")
_DEMO_IDS = "user"
_DOWNTOWN = (-30.006, 44.997, -29.982, 45.013)


class Session:
    """`handle` is a secret that stands for the open data. `ids` is the column last chosen for people."""

    def __init__(self, project: Project | None = None) -> None:
        self.draw = 0
        self.forecaster: str | None = None
        self.map = MapState(list(LAYERS))
        self.uploads: dict[str, Uploads] = defaultdict(Uploads)
        self.open(Choice())
        if project:
            self.reopen(project)
        self.epsilon = (project and project.epsilon) or self.usual_epsilon

    def open(self, choice: Choice) -> None:
        self.choice, self.draft = choice if choice.files else replace(choice, person=_DEMO_IDS), Draft()
        self.handle, self.ids = secrets.token_urlsafe(16), self.choice.person
        self.map.shapes.clear()
        self.map.start = self.map.brush = None
        if not choice.files:
            self.map.shapes.add(rectangle(*_DOWNTOWN), "Downtown")
            start, end = (f"{DEMO_START + timedelta(days):%Y-%m-%d}" for days in (0, APP_DEMO_DAYS))
            self.draft = Draft(DEMO_BOUNDS, None, start, end)

    def reopen(self, project: Project) -> None:
        self.open(project.choice)
        self.choice, self.draft = project.choice, replace(project.draft)
        self.map.shapes.clear()
        for name, geometry, district in project.shapes:
            self.map.shapes.add(geometry, name, district)
        self.map.shapes.selected = next(reversed(self.map.shapes.drawn), None)

    def open_path(self, path: str) -> None:
        """Rows, or a project."""
        project = Project.at([path])
        self.reopen(project)
        if project.epsilon:
            self.epsilon = project.epsilon

    def project(self) -> Project:
        """Hot spots belong to one map, so they are left out."""
        shapes = [shape for shape in self.map.shapes.by_id.values() if not shape.found]
        outlines = tuple((shape.name, shape.geometry, shape.district) for shape in shapes)
        return Project(self.choice, self.draft, outlines, self.epsilon)

    def fork(self) -> "Session":
        """For another tab, whose changes must not reach this one."""
        twin = Session(self.project())
        twin.draw, twin.forecaster, twin.ids = self.draw, self.forecaster, self.ids
        twin.uploads.update({name: copy(uploads) for name, uploads in self.uploads.items()})
        return twin

    @property
    def usual_epsilon(self) -> float:
        return 2.0 if self.choice.person else 0.5  # a total for the span, or a period's

    def open_uploads(self, listed: list[UploadedFile]) -> None:
        """Opens those that have just arrived, or else what is left of the open ones."""
        was_open, uploads = self.uploaded, self.uploads["rows"]
        if new := uploads.keep(listed):
            self.open(Choice(new))
        elif left := tuple(file for file in self.choice.files if file in uploads.paths):
            self.choose(files=left)
        elif was_open:
            self.open(Choice(uploads.paths[-1:]))

    @property
    def protection(self) -> Protection:
        return Protection(epsilon=self.epsilon, in_all=bool(self.choice.person))

    @property
    def uploaded(self) -> bool:
        return any(file in self.uploads["rows"].paths for file in self.choice.files)

    @cached_property
    def private_folder(self) -> Scratch:
        """It goes with the session."""
        return Scratch()

    def choose(self, **changes: Any) -> None:
        was = self.choice.reading
        if self.choice.files and replace(changes.get("reading", was), where=was.where) != was:
            self.ids, changes = None, {"person": None} | changes  # the column may be gone
        self.choice = replace(self.choice, **changes)
        self.ids = self.choice.person or self.ids

    def read_with(self, **changes: Any) -> None:
        self.choose(reading=replace(self.choice.reading, **changes))

    def notice_changes(self) -> None:
        """Has files that changed on disk read again. Previews do not, or a live file would restart them."""
        self.choose()

    def source(self) -> Source:
        choice = self.choice
        return remember(
            "source", choice.origin, lambda: inspecting.open_data(choice.rows, choice.reading), "Opening…"
        )

    def inspection(self, timezone: str = "") -> Inspection:
        source, zone = self.source(), timezone or self.choice.timezone
        return remember(
            f"inspection {zone}",
            self.choice.origin,
            lambda: inspecting.inspect(source, timezone=zone),
            "Reading the rows…",
        )

    def suggested_area(self) -> Bounds:
        return previews.suggested_area(self.inspection()) if self.choice.files else DEMO_BOUNDS

    def grid(self) -> Grid:
        if self.choice.bounds:
            typed_rectangle(*self.choice.bounds)  # which refuses swapped edges
        return Grid(*(self.choice.bounds or self.suggested_area()), self.choice.side)

    def periods(self) -> Periods:
        source, found = self.source(), self.inspection()
        span = {name: getattr(self.choice, name) for name in ("start", "end", "period", "timezone")}
        return remember(
            "periods", (self.choice.origin, span), lambda: previews.preview_periods(source, found, **span)
        )

    def dataset(self) -> Dataset:
        choice = self.choice

        def read() -> Dataset:
            source = self.source()
            if choice.person:
                source = inspecting.open_data(choice.rows, replace(choice.reading, person=choice.person))
            return Dataset.read(source, self.grid(), self.periods(), choice.name)

        def opened() -> tuple[Dataset, int]:
            dataset = read() if choice.files else _demo_dataset(repr(choice), read)
            # At the usual ε, so that a link with no period always opens on the same one.
            return dataset, dataset.opening_period(self.protection.at(self.usual_epsilon))

        dataset, opening = remember("dataset", choice, opened, "Counting the rows…")
        self.map.follow(dataset.periods.starts, opening)
        return dataset

    def ground(self) -> Ground:
        dataset = self.dataset()

        def trace() -> Ground:
            strength = np.log1p(dataset.overall)
            return Ground(footprint=np.ceil(255 * strength / strength.max()).astype(np.uint8))

        return remember("ground", dataset, trace) if self.choice.files else Ground(synthetic=True)


def current() -> Session:
    session: Session = st.session_state["session"]
    return session


def with_data() -> Session:
    """The session, once its rows are read. If they cannot be, the page ends with the reason."""
    session = current()
    with st.container(key="loading"):
        try:
            session.dataset()
        except VeilgridError as error:
            explain_reading(session, error)
            if session.choice.person:
                st.button("Protect each row instead", on_click=session.choose, kwargs={"person": None})
            link_to("Data", "Choose the file, columns and area")
            st.stop()
    return session


def explain_reading(session: Session, error: VeilgridError) -> None:
    """Why the rows cannot be read, with a button for each answer that the reader suggests."""
    answers = [
        part
        for part in error.sentence.parts
        if isinstance(part, Option) and part.name in ("date_order", "point_order", "period") and part.value
    ]
    say(error, "warning" if answers else "error")
    with st.container(horizontal=True):
        for answer in answers:
            keep = session.choose if answer.name == "period" else session.read_with
            st.button(as_choice(answer), on_click=keep, kwargs={answer.name: answer.value})


@st.cache_resource(show_spinner=False, max_entries=2)
def _demo_dataset(choice: str, _read: Callable[[], Dataset]) -> Dataset:
    """One for all sessions, so that they share the runs that are simulated on it."""
    return _read()
