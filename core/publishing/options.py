"""What a user asks of `publish`, and how that squares with a store that already exists."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import timedelta
from numbers import Integral
from typing import Any

import pandas as pd

from veilgrid.core.answers.places import as_rectangles
from veilgrid.core.errors import VeilgridError
from veilgrid.core.methods.veilgrid import Predicted, Veilgrid
from veilgrid.core.privacy.limits import Limits
from veilgrid.core.reading import ReadOptions
from veilgrid.core.space.grid import DEFAULT_SIDE, Grid
from veilgrid.core.store.parameters import Parameters
from veilgrid.core.store.store import PathLike
from veilgrid.core.time.periods import Periods, parse_length, parse_time, parse_zone
from veilgrid.core.time.spans import SpanLike, Time, describe_length

NOW = "now"
DEFAULT_METHOD = "veilgrid"
PUBLISHABLE = {method.name: method for method in (Veilgrid, Predicted)}
_DEFAULT_PERIOD = "60min"
_PER_FILE = ("encoding", "delimiter", "sheet", "zones")  # these say how to open a file, not what a row means
_SETTLED_LATER = ("date_order", "point_order", "crs")  # the first file may not have needed them


@dataclass(frozen=True, kw_only=True, eq=False)
class PublishOptions:
    """What is None comes from the store, or else has a default. docs/publishing.md describes each."""

    bounds: Sequence[float] | None = None
    grid: int | None = None
    start: Time | None = None
    end: Time | None = None
    period: str | timedelta | None = None
    timezone: str | None = None
    epsilon: float | None = None
    unit: str | None = None
    person: str | None = None
    max_per_period: int | None = None
    method: str | None = None
    forecaster: str | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    boundary: Any = None
    water: Any = None
    stations: Any = None
    public_history: Any = None
    history_span: SpanLike | None = None
    outages: Sequence[SpanLike] = ()
    grace: str | timedelta | None = None
    allow_empty: bool = False
    engine: str = "duckdb"
    ledger: PathLike | None = None
    window: str | timedelta | None = None
    window_budget: float | None = None
    lifetime_budget: float | None = None

    def __post_init__(self) -> None:
        if self.unit not in (None, "row", "person"):
            raise VeilgridError(f"The unit must be 'row' or 'person', not {self.unit!r}.")
        if self.unit == "row" and (self._person or self.max_per_period is not None):
            raise VeilgridError("Protect either rows (--unit row) or people (--person), not both.")
        if self.max_per_period is not None and not isinstance(self.max_per_period, Integral):
            raise VeilgridError(f"--max-per-period must be a whole number, not {self.max_per_period!r}.")
        if self.bounds is not None and len(as_rectangles(self.bounds)) != 1:
            raise VeilgridError("The bounds are one rectangle: west, south, east, north.")
        if isinstance(self.outages, str):
            raise VeilgridError("The outages are a list of spans, even if there is only one.")
        if self.method not in (None, *PUBLISHABLE):
            raise VeilgridError(f"Only {' and '.join(PUBLISHABLE)} may be published, not {self.method!r}.")
        if self.history_span and self.public_history is None:
            raise VeilgridError("--history-span needs --public-history.")

    @property
    def limits(self) -> Limits:
        window = None if self.window is None else as_length(self.window)
        return Limits(window=window, window_budget=self.window_budget, lifetime_budget=self.lifetime_budget)

    def read_options(self, stored: ReadOptions | None) -> ReadOptions:
        asked = replace(self.reading, person=self._person)
        if stored is None:
            return asked
        for name, value in _stated(asked).items():
            kept = getattr(stored, name)
            may_differ = name in _PER_FILE or (name in _SETTLED_LATER and not kept)
            if str(value).casefold() != str(kept).casefold() and not may_differ:
                option = "file-timezone" if name == "timezone" else name.replace("_", "-")
                raise changed(f"--{option}", kept or "not set", value)
        return replace(stored, **_stated(asked))

    def require_choices(self) -> None:
        """The choices that a new store has no default for."""
        if self.unit != "row" and not (self._person and self.max_per_period is not None):
            raise VeilgridError(
                "Say what is protected: each row (--unit row), or each person "
                "(--person COLUMN --max-per-period K)."
            )
        if self.epsilon is None:
            raise VeilgridError("Give the budget of each period with --epsilon.")
        if self.bounds is None:
            raise VeilgridError(
                "Give the area with --bounds=W,S,E,N. It is public, so it is never read from the data; "
                "`veilgrid inspect` suggests one."
            )

    def new_parameters(self, has_time: bool) -> Parameters:
        assert self.bounds is not None and self.epsilon is not None
        timezone = parse_zone(self.timezone or "UTC").key
        if not has_time and self.period is None:
            only = Periods.single(self.start, self.end, timezone)
            start, period = only.start, only.length
        elif self.start is None:
            raise VeilgridError("Give the span with --start and --end. `veilgrid inspect` shows the file's.")
        else:
            start, period = parse_time(self.start, timezone), as_length(self.period or _DEFAULT_PERIOD)
        west, south, east, north = map(float, self.bounds)
        method = self.method or DEFAULT_METHOD
        return Parameters(
            grid=Grid(west, south, east, north, DEFAULT_SIDE if self.grid is None else int(self.grid)),
            start=start,
            period=period,
            timezone=timezone,
            epsilon=float(self.epsilon),
            max_per_period=None if self.max_per_period is None else int(self.max_per_period),
            method=method,
            forecaster=self.forecaster or str(PUBLISHABLE[method].default_forecaster),
        )

    def require_same(self, stored: Parameters) -> None:
        choices: dict[str, tuple[Any, Any]] = {
            "--bounds": (stored.grid.bounds, None if self.bounds is None else tuple(map(float, self.bounds))),
            "--grid": (stored.grid.side, self.grid),
            "--period": (
                describe_length(stored.period),
                self.period and describe_length(as_length(self.period)),
            ),
            "--timezone": (stored.timezone, self.timezone and parse_zone(self.timezone).key),
            "--epsilon": (stored.epsilon, self.epsilon),
            "unit": (stored.unit, self.unit or ("person" if self._person else None)),
            "--max-per-period": (stored.max_per_period or "not set", self.max_per_period),
            "--method": (stored.method, self.method),
            "--forecaster": (stored.forecaster, self.forecaster),
        }
        for option, (kept, asked) in choices.items():
            if asked is not None and asked != kept:
                raise changed(option, kept, asked)

    @property
    def _person(self) -> str | None:
        return self.person or self.reading.person


def worth_keeping(given: ReadOptions, resolved: ReadOptions) -> ReadOptions:
    """The choices as the user spelt them, with those that were resolved filled in."""
    return replace(resolved, **_stated(replace(given, zones=None)))


def _stated(options: ReadOptions) -> dict[str, Any]:
    return {name: value for name, value in asdict(options).items() if value}


def changed(what: str, kept: object, asked: object) -> VeilgridError:
    return VeilgridError(
        f"The store's {what} is {kept}, not {asked}. A store keeps to the choices it was created with: "
        "leave that option out, or publish to a new store."
    )


def as_length(length: str | timedelta) -> pd.Timedelta:
    parsed = parse_length(length) if isinstance(length, str) and length != "0" else pd.Timedelta(length)
    if parsed < pd.Timedelta(0) or parsed % pd.Timedelta(minutes=1):
        raise VeilgridError(f"{length} is not a whole number of minutes.")
    return parsed
