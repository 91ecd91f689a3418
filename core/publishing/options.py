"""What a user asks of `publish`, and how that squares with a store that already exists."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from veilgrid.core.answers.places import as_rectangles
from veilgrid.core.errors import VeilgridError
from veilgrid.core.methods.veilgrid import Predicted, Veilgrid
from veilgrid.core.privacy.limits import Limits
from veilgrid.core.privacy.protection import Protection, mixed_units
from veilgrid.core.reading import ReadOptions
from veilgrid.core.space.grid import DEFAULT_SIDE, Grid
from veilgrid.core.store.parameters import Parameters
from veilgrid.core.store.store import PathLike
from veilgrid.core.time.length import Length, LengthLike
from veilgrid.core.time.periods import DEFAULT_PERIOD, DEFAULT_TIMEZONE, Periods, parse_time, parse_zone
from veilgrid.core.time.spans import SpanLike, Time
from veilgrid.core.wording import Option

NOW = "now"
DEFAULT_METHOD = "veilgrid"
# Not from the registry of all methods, through which a release could reach seeded noise.
PUBLISHABLE = {method.name: method for method in (Veilgrid, Predicted)}


@dataclass(frozen=True, kw_only=True, eq=False)
class PublishOptions:
    """What is None comes from the store, or else has a default. docs/publishing.md describes each."""

    bounds: Sequence[float] | None = None
    grid: int | None = None
    start: Time | None = None
    end: Time | None = None
    period: LengthLike | None = None
    timezone: str | None = None
    epsilon: float | None = None
    unit: str | None = None
    person: str | None = None
    max_per_period: int | None = None
    total_epsilon: float | None = None
    max_per_person: int | None = None
    method: str | None = None
    forecaster: str | None = None
    reading: ReadOptions = field(default_factory=ReadOptions)
    boundary: Any = None
    water: Any = None
    stations: Any = None
    public_history: Any = None
    history_span: SpanLike | None = None
    outages: Sequence[SpanLike] = ()
    grace: LengthLike | None = None
    allow_empty: bool = False
    allow_noisy: bool = False
    again: bool = False
    engine: str = "duckdb"
    ledger: PathLike | None = None
    window: LengthLike | None = None
    window_budget: float | None = None
    lifetime_budget: float | None = None

    def __post_init__(self) -> None:
        if self.unit not in (None, "row", "person"):
            raise VeilgridError(f"The unit must be 'row' or 'person', not {self.unit!r}.")
        if self.unit == "row" and (self._person or self.max_per_period is not None or self._in_all):
            raise VeilgridError(
                "Protect either rows (",
                Option("unit", "row"),
                ") or people (",
                Option("person"),
                "), not both.",
            )
        if self._in_all and (self.epsilon is not None or self.max_per_period is not None):
            raise mixed_units()
        if self.bounds is not None and len(as_rectangles(self.bounds)) != 1:
            raise VeilgridError("The bounds are one rectangle: west, south, east, north.")
        if isinstance(self.outages, str):
            raise VeilgridError("The outages are a list of spans, even if there is only one.")
        if self.method not in (None, *PUBLISHABLE):
            raise VeilgridError(f"Only {' and '.join(PUBLISHABLE)} may be published, not {self.method!r}.")
        if self.history_span and self.public_history is None:
            raise VeilgridError(Option("history_span"), " needs ", Option("public_history"), ".")

    @property
    def limits(self) -> Limits:
        window = None if self.window is None else Length.parse(self.window)
        return Limits(window=window, window_budget=self.window_budget, lifetime_budget=self.lifetime_budget)

    @property
    def read_options(self) -> ReadOptions:
        return replace(self.reading, person=self._person)

    def require_choices(self, path: PathLike) -> None:
        """The choices that a new store has no default for."""
        if self.bounds is None and self.epsilon is None and self.total_epsilon is None:
            raise VeilgridError(
                f"There is no store at {path} to add to. Check its name. A new store needs ",
                Option("bounds"),
                ", a span and a budget, such as ",
                Option("person"),
                " with ",
                Option("total_epsilon"),
                ".",
            )
        if self.unit != "row" and not (self._person and (self.max_per_period is not None or self._in_all)):
            raise VeilgridError(
                "Say what is protected: each person in all (",
                Option("person"),
                " with ",
                Option("total_epsilon"),
                "), each person in each period (",
                Option("person"),
                " with ",
                Option("max_per_period"),
                "), or each row (",
                Option("unit", "row"),
                ").",
            )
        if self._in_all and self.total_epsilon is None:
            raise VeilgridError(
                "Give a person's budget for the whole run with ", Option("total_epsilon"), "."
            )
        if self.epsilon is None and not self._in_all:
            raise VeilgridError("Give the budget of each period with ", Option("epsilon"), ".")
        if self.bounds is None:
            raise VeilgridError(
                "Give the area with ",
                Option("bounds"),
                ": west, south, east and north. It is public, so it is never read from the data.",
            )

    def new_parameters(self, has_time: bool) -> Parameters:
        epsilon = self.total_epsilon if self._in_all else self.epsilon
        assert self.bounds is not None and epsilon is not None
        timezone = parse_zone(self.timezone or DEFAULT_TIMEZONE).key
        if not has_time and self.period is None:
            only = Periods.single(self.start, self.end, timezone)
            start, period = only.start, only.length
        elif self.start is None:
            raise VeilgridError("Give the span with ", Option("start"), " and ", Option("end"), ".")
        else:
            start, period = (
                parse_time(self.start, timezone),
                Length.parse(DEFAULT_PERIOD if self.period is None else self.period),
            )
        west, south, east, north = map(float, self.bounds)
        method = self.method or DEFAULT_METHOD
        return Parameters(
            grid=Grid(west, south, east, north, DEFAULT_SIDE if self.grid is None else int(self.grid)),
            start=start,
            period=period,
            timezone=timezone,
            protection=Protection(
                epsilon=float(epsilon),
                in_all=self._in_all,
                max_per_person=self.max_per_person,
                max_per_period=self.max_per_period,
                tallied=bool(self.reading.count),
                where=str(self.reading.filter),
            ),
            method=method,
            forecaster=self.forecaster or str(PUBLISHABLE[method].default_forecaster),
        )

    def require_same(self, stored: Parameters) -> None:
        protection = stored.protection
        choices: dict[str, tuple[Any, Any]] = {
            "bounds": (stored.grid.bounds, None if self.bounds is None else tuple(map(float, self.bounds))),
            "grid": (stored.grid.side, self.grid),
            "period": (stored.period, None if self.period is None else Length.parse(self.period)),
            "timezone": (stored.timezone, self.timezone and parse_zone(self.timezone).key),
            "epsilon": ("not set" if protection.in_all else protection.epsilon, self.epsilon),
            "total_epsilon": (protection.epsilon if protection.in_all else "not set", self.total_epsilon),
            "max_per_person": (protection.max_per_person or "not set", self.max_per_person),
            "unit": (protection.unit, self.unit or ("person" if self._person else None)),
            "max_per_period": (protection.max_per_period or "not set", self.max_per_period),
            "method": (stored.method, self.method),
            "forecaster": (stored.forecaster, self.forecaster),
        }
        for name, (kept, asked) in choices.items():
            if asked is not None and asked != kept:
                raise changed(Option(name), kept, asked)

    @property
    def _in_all(self) -> bool:
        return self.total_epsilon is not None or self.max_per_person is not None

    @property
    def _person(self) -> str | None:
        return self.person or self.reading.person


def changed(what: str | Option, kept: object, asked: object) -> VeilgridError:
    return VeilgridError(
        "The store's ",
        what,
        f" is {kept}, not {asked}. A store keeps to the choices it was created with: "
        "leave that option out, or publish to a new store.",
    )
