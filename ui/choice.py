"""What the user has chosen to preview and to publish, as plain values."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from veilgrid.api.previews import Bounds
from veilgrid.core.demo import Form, demo_city
from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import ReadOptions, data_files
from veilgrid.core.space.grid import DEFAULT_SIDE
from veilgrid.core.time.periods import DEFAULT_TIMEZONE

DEMOS: dict[Form, str] = {"taxi": "Synthetic city: taxis", "stations": "Synthetic city: bike stations"}
APP_DEMO_DAYS = 21  # a week longer than the warm-up
EPSILONS = (*(round(step * 10**power, 3) for power in (-2, -1, 0) for step in (1, 1.5, 2, 3, 5, 7)), 10)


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


def _stamp(patterns: tuple[str, ...]) -> Hashable:
    """Changes when any of the files does."""
    try:
        return tuple((file, file.stat().st_size, file.stat().st_mtime_ns) for file in data_files(patterns))
    except (VeilgridError, OSError):  # reading them will give the cause
        return None


@cache
def _demo_rows(form: Form) -> Any:
    return demo_city(form, days=APP_DEMO_DAYS)
