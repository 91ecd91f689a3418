"""Simulations for the data's holder. They write no store."""

from dataclasses import replace
from typing import Any

import pandas as pd

from veilgrid.catalog import create_method
from veilgrid.core.errors import VeilgridError
from veilgrid.core.evaluation import caps
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.preview.dataset import MAX_PERIODS, Dataset
from veilgrid.core.preview.run_simulation import RunSimulation
from veilgrid.core.preview.simulation import Simulation
from veilgrid.core.preview.span import suggest_periods
from veilgrid.core.preview.training import Training
from veilgrid.core.privacy.protection import Protection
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
    **span: Any,
) -> Dataset:
    """The rows in an area, which defaults to theirs, and in `preview_periods(**span)`."""
    found = source.inspect(span.get("timezone"))
    area = Grid(*(bounds or suggested_area(found)), DEFAULT_SIDE if grid is None else grid)
    return Dataset.read(source, area, preview_periods(source, found, **span), name)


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
