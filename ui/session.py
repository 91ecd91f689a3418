"""One browser session's data and settings, which every page works on and no other session sees."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from veilgrid.api import inspecting, previews
from veilgrid.api.previews import Bounds
from veilgrid.core.demo import DEMO_BOUNDS, DEMO_START, Form, demo_city
from veilgrid.core.errors import VeilgridError
from veilgrid.core.preview.dataset import Dataset
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.reading import Inspection, ReadOptions, Source, data_files
from veilgrid.core.reading.scratch import Scratch
from veilgrid.core.space.grid import DEFAULT_SIDE, Grid
from veilgrid.core.time.periods import DEFAULT_TIMEZONE, Periods
from veilgrid.core.viewing.drawing import rectangle, typed_rectangle
from veilgrid.core.wording import Option
from veilgrid.ui.access import is_holder
from veilgrid.ui.map import Ground, MapState
from veilgrid.ui.server import given_paths
from veilgrid.ui.uploads import Uploads
from veilgrid.ui.widgets import link_to, remember, say
from veilgrid.ui.wording import as_choice

DEMOS: dict[Form, str] = {"taxi": "Synthetic city: taxis", "stations": "Synthetic city: bike stations"}
APP_DEMO_DAYS = 21  # a week longer than the warm-up
_DEMO_IDS = "user"
_DOWNTOWN = (-30.006, 44.997, -29.982, 45.013)


@dataclass(frozen=True)
class Choice:
    """Which rows to work on. With no `files` they are the demo's. What is None is suggested from the data.

    `person` is the column of ids whose people the previews protect in all. With None they protect each row.
    """

    files: tuple[str, ...] = ()
    demo: Form = "taxi"
    reading: ReadOptions = field(default_factory=ReadOptions)
    person: str | None = None
    bounds: Bounds | None = None
    side: int = DEFAULT_SIDE
    period: str = "1h"
    start: datetime | None = None
    end: datetime | None = None
    timezone: str = DEFAULT_TIMEZONE
    on_disk: Hashable = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "on_disk", _stamp((*self.files, *filter(None, [self.reading.zones]))))

    @property
    def name(self) -> str:
        return ", ".join(Path(file).name for file in self.files) or DEMOS[self.demo]

    @property
    def origin(self) -> Hashable:
        """The part that decides what the rows are."""
        return self.files, self.demo, self.reading, self.on_disk

    @property
    def rows(self) -> Any:
        """What the API takes."""
        return list(self.files) or _demo_rows(self.demo)


@dataclass
class Draft:
    """The area and span to publish. A store shows them to all, so none is ever suggested from the rows."""

    area: tuple[Any, ...] = (None,) * 4  # west, south, east and north, each None until given
    boundary: str | None = None
    start: str = ""
    end: str = ""


class Session:
    def __init__(self) -> None:
        self.draw = 0
        self.forecaster: str | None = None
        self.map = MapState(["truth", "estimate"])
        self.uploads: dict[str, Uploads] = defaultdict(Uploads)
        self.open(Choice(tuple(given_paths()) if is_holder() else ()))
        self.epsilon = 2.0 if self.choice.person else 0.5  # a total for the span, or a period's

    def open(self, choice: Choice) -> None:
        self.choice, self.draft = choice if choice.files else replace(choice, person=_DEMO_IDS), Draft()
        self.map.shapes.clear()
        if not choice.files:
            self.map.shapes.add(rectangle(*_DOWNTOWN), "Downtown")
            start, end = (f"{DEMO_START + timedelta(days):%Y-%m-%d}" for days in (0, APP_DEMO_DAYS))
            self.draft = Draft(DEMO_BOUNDS, None, start, end)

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
        if "reading" in changes and self.choice.files:
            changes = {"person": None} | changes  # the column may be gone
        self.choice = replace(self.choice, **changes)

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

        def opened() -> Dataset:
            dataset = read() if choice.files else _demo_dataset(repr(choice), read)
            self.map.period = dataset.opening_period(self.protection)
            return dataset

        return remember("dataset", choice, opened, "Counting the rows…")

    def ground(self) -> Ground:
        dataset = self.dataset()

        def trace() -> Ground:
            strength = np.log1p(dataset.overall)
            return Ground(footprint=np.ceil(255 * strength / strength.max()).astype(np.uint8))

        return remember("ground", dataset, trace) if self.choice.files else Ground(synthetic=True)


def current() -> Session:
    if "session" not in st.session_state:
        st.session_state["session"] = Session()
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


def _stamp(patterns: tuple[str, ...]) -> Hashable:
    """Changes when any of the files does."""
    try:
        return tuple((file, file.stat().st_size, file.stat().st_mtime_ns) for file in data_files(patterns))
    except (VeilgridError, OSError):  # reading them will give the cause
        return None


@st.cache_resource(show_spinner=False, max_entries=2)
def _demo_dataset(choice: str, _read: Callable[[], Dataset]) -> Dataset:
    """One for all sessions, so that they share the runs that are simulated on it."""
    return _read()


@st.cache_resource(show_spinner=False)
def _demo_rows(form: Form) -> Any:
    return demo_city(form, days=APP_DEMO_DAYS)
