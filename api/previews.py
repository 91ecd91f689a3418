"""Simulations for the data's holder. They write no store."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from veilgrid.catalog import create_method
from veilgrid.core import evaluation
from veilgrid.core.errors import VeilgridError
from veilgrid.core.evaluation import Protocol, caps
from veilgrid.core.evaluation.comparison import ENTRANTS, entrants_for, measure
from veilgrid.core.evaluation.spans import span_table
from veilgrid.core.methods import METHODS
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.preview.dataset import MAX_PERIODS, Dataset, Subject
from veilgrid.core.preview.run_simulation import RunSimulation
from veilgrid.core.preview.simulation import Simulation
from veilgrid.core.preview.span import suggest_periods
from veilgrid.core.preview.training import Training
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.progress import Progress, no_progress
from veilgrid.core.reading import Inspection, ReadOptions, Source, open_source
from veilgrid.core.space.grid import DEFAULT_SIDE, Grid
from veilgrid.core.time.length import Length
from veilgrid.core.time.periods import DEFAULT_PERIOD, DEFAULT_TIMEZONE, Periods
from veilgrid.core.time.periods import MAX_PERIODS as MAX_RUN_PERIODS
from veilgrid.core.time.spans import Time
from veilgrid.core.wording import Option
from veilgrid.models import FORECASTERS

Bounds = tuple[float, float, float, float]


def suggested_area(found: Inspection) -> Bounds:
    """Refuses data with no usable row."""
    if not found.bounds:
        raise VeilgridError("No row has a usable place and time. Check the columns and the skipped rows.")
    return found.bounds


def preview_periods(
    source: Source,
    found: Inspection,
    *,
    start: Time | None = None,
    end: Time | None = None,
    period: str | None = None,
    timezone: str | None = None,
    most: int = MAX_PERIODS,
) -> Periods:
    """Every preview's span: the first `most` periods from `start` to `end`, which default to the rows'."""
    if not source.has_time:
        return Periods.single(start, end, timezone or DEFAULT_TIMEZONE)
    suggested_area(found)
    return suggest_periods(
        source, found, Length.parse(period or DEFAULT_PERIOD), timezone or DEFAULT_TIMEZONE, start, end, most
    )


def read_dataset(
    source: Source,
    name: str,
    *,
    bounds: Bounds | None = None,
    grid: int | None = None,
    protection: Protection | None = None,
    **span: Any,
) -> Dataset:
    """The rows in an area, which defaults to theirs, and in `preview_periods(**span)`."""
    found = source.inspect(span.get("timezone"))
    area = Grid(*(bounds or suggested_area(found)), DEFAULT_SIDE if grid is None else grid)
    return Dataset.read(source, area, preview_periods(source, found, **span), name, protection)


def model_of(forecaster: str | None) -> str:
    """The forecaster that Veilgrid uses, given the user's choice."""
    return forecaster or str(Veilgrid.default_forecaster)


def simulation(
    dataset: Dataset, forecaster: str | None = None, *, in_all: bool = False, trained: Training | None = None
) -> Simulation:
    """Of a live feed or, for a person `in_all`, of one run through the whole span."""
    kind = RunSimulation if in_all else Simulation
    return kind(dataset, create_method, model_of(forecaster), trained or training(dataset))


def training(dataset: Dataset) -> Training:
    def name(forecaster: str) -> str:
        entry = FORECASTERS[forecaster]
        return entry.label + " (pretrained on synthetic cities)" * entry.pretrained

    return Training(dataset, create_method, name)


@dataclass(frozen=True)
class Comparison:
    """Methods' errors, with what they were measured on. `models` has the forecaster of each that uses one."""

    subject: Subject
    protections: Sequence[Protection]
    models: Mapping[str, str]
    errors: pd.DataFrame
    span_errors: pd.DataFrame

    @cached_property
    def summary(self) -> pd.DataFrame:
        return self._labelled(evaluation.summarise(self.errors))

    @cached_property
    def spans(self) -> pd.DataFrame | None:
        """Veilgrid against the two tuned rivals, as `span_table` has it, if those questions were asked."""
        if self.span_errors.empty:
            return None
        return self._labelled(span_table(self.span_errors).reset_index().assign(method=Veilgrid.name)).drop(
            columns="method"
        )

    @cached_property
    def typical_rows(self) -> pd.Series:
        """For each size, the mean count of the rectangles that hold any row."""
        return self.errors.groupby("size")["occupied true"].mean()

    def epsilon_needed(self, target: float, metric: str = "relative") -> pd.DataFrame:
        """For rectangles that hold any row."""
        needed = evaluation.epsilon_needed(self._occupied, target, metric)
        return self._labelled(needed.assign(metric=metric, target=target))

    def charts(self) -> str:
        """A web page that opens offline."""
        from veilgrid.core.evaluation.charts import report  # Altair is slow to import

        return report(self.summary, self.about)

    @property
    def about(self) -> str:
        epsilons = ", ".join(f"{protection.epsilon:g}" for protection in self.protections)
        models = {METHODS[ENTRANTS[name].method.family()].label: model for name, model in self.models.items()}
        using = "".join(f" {label}'s model: {FORECASTERS[model].label}." for label, model in models.items())
        first = self.protections[0]
        return f"{self.subject}, at ε = {epsilons} {'in all, ' * first.in_all}for each {first.unit}.{using}"

    @cached_property
    def _occupied(self) -> pd.DataFrame:
        return evaluation.summarise(self.errors, occupied=True)

    def _labelled(self, table: pd.DataFrame) -> pd.DataFrame:
        unit = self.protections[0].unit + ", in all" * self.protections[0].in_all
        return table.assign(model=table.method.map(self.models.get), unit=unit, **self.subject.columns())


def compare(
    dataset: Dataset,
    protections: Sequence[Protection],
    protocol: Protocol,
    methods: Sequence[str] = (),
    forecasters: Mapping[str, str | None] | None = None,
    progress: Progress = no_progress,
) -> Comparison:
    """Measures `methods`, or all. `forecasters`, by the name of a method, replace its own."""
    protections = sorted(set(protections), key=lambda one: one.epsilon)
    methods = entrants_for(protections[0], methods)
    models = {
        name: (forecasters or {}).get(ENTRANTS[name].method.family()) or own
        for name in methods
        if (own := ENTRANTS[name].method.default_forecaster)
    }
    errors = measure(dataset.points, create_method, methods, protections, protocol, models, progress)
    return Comparison(dataset.subject(protocol.used(dataset.points)), protections, models, *errors)


def compare_forecasters(
    dataset: Dataset, protection: Protection, protocol: Protocol, progress: Progress = no_progress
) -> pd.DataFrame:
    """A row of scores for each forecaster, when it learns from Veilgrid's releases."""
    scores = evaluation.compare_forecasters(
        dataset.points,
        create_method,
        list(FORECASTERS),
        protection,
        protocol,
        progress,
        counts=dataset.counts,
    )
    subject = dataset.subject(protocol.used(dataset.points))
    return scores.assign(epsilon=protection.epsilon, unit=protection.unit, **subject.columns())


def preview_caps(
    data: Any,
    *,
    person: str | None,
    epsilon: float | None,
    bounds: Bounds | None = None,
    reading: ReadOptions | None = None,
    start: Time | None = None,
    end: Time | None = None,
    period: str | None = None,
    timezone: str | None = None,
) -> pd.DataFrame:
    """The bias and the noise for each `max_per_period`. It is exact, so it is for the data's holder alone."""
    if not person or epsilon is None:
        raise VeilgridError("A preview of caps needs ", Option("person"), " and ", Option("epsilon"), ".")
    protection = Protection(epsilon=epsilon)
    source = open_source(data, replace(reading or ReadOptions(), person=person), guess=True)
    dataset = read_dataset(
        source,
        "",
        bounds=bounds,
        start=start,
        end=end,
        period=period,
        timezone=timezone,
        most=MAX_RUN_PERIODS,
    )
    return caps.weigh_caps(dataset.points, protection)
