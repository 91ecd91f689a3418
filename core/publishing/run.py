"""From rows to releases in a store. Every refusal that can be made comes before any noise is drawn."""

import os
import uuid
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from veilgrid.core.arrays import Bools, Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.progress import Progress
from veilgrid.core.publishing.learner import CreateMethod, publishable_method
from veilgrid.core.publishing.options import NOW, PublishOptions, as_length, changed, worth_keeping
from veilgrid.core.publishing.public_history import read_public_history
from veilgrid.core.publishing.writer import CreatedMeanwhile, Writer
from veilgrid.core.reading import ReadOptions, open_source
from veilgrid.core.reading.counts import Counts
from veilgrid.core.store.contents import Identity, RunDefaults
from veilgrid.core.store.parameters import Parameters
from veilgrid.core.store.store import PathLike, Store
from veilgrid.core.time.periods import Periods, parse_time
from veilgrid.core.time.spans import Span, describe_length, to_seconds
from veilgrid.core.wording import counted

OFF_THE_MAP = "outside the boundary, in water or at no station"


@dataclass(frozen=True)
class Publication:
    """What a run did. `skipped` rows and `empty` periods are exact: for the data's holder, never stored."""

    store: Store
    created: bool
    released: int
    already_released: int
    skipped: dict[str, int] = field(default_factory=dict)
    empty: int = 0


def publish(
    data: Any, out: PathLike, options: PublishOptions, create: CreateMethod, progress: Progress
) -> Publication:
    try:
        return _publish(data, Path(out).expanduser(), options, create, progress)
    except CreatedMeanwhile:
        return _publish(data, Path(out).expanduser(), options, create, progress)


def _publish(
    data: Any, path: Path, options: PublishOptions, create: CreateMethod, progress: Progress
) -> Publication:
    now = pd.Timestamp.now("UTC")
    store = Store.find(path)
    if store:
        options.require_same(store.parameters)
    else:
        options.require_choices()
    reading = options.read_options(ReadOptions.from_json(store.habits.reading) if store else None)
    source = open_source(data, reading)
    identity = _identity(store, options, source.has_time)
    parameters = identity.parameters
    kept_grace = pd.Timedelta(seconds=store.habits.grace_seconds if store else 0)
    grace = kept_grace if options.grace is None else as_length(options.grace)
    periods = _periods(store, parameters, options, source.has_time, now, grace)
    spans = [Span(*edges) for edges in pairwise(to_seconds(periods.edges).tolist())] if periods else []
    due, outages = _due(store, spans, options, parameters.timezone)
    if not (store or due):
        raise VeilgridError("No period has ended yet, so there is nothing to release.")

    shared_ledger = _shared_ledger(store, path, options)
    writer = Writer(
        path=path,
        shared_ledger=shared_ledger,
        identity=identity,
        habits=RunDefaults(
            worth_keeping(reading, source.options).to_json(),
            int(grace.total_seconds()),
            os.path.relpath(shared_ledger, path.resolve().parent) if shared_ledger else None,
        ),
        limits=options.limits,
        outages=outages,
        history=read_public_history(options, parameters, source.options, store),
        began=int(now.timestamp()),
    )
    writer.check_budget(due)

    if not (periods and due):
        writer.declare()
        return Publication(Store(path), False, 0, len(spans))

    method = publishable_method(identity, create)
    progress("Reading", 0, 0)
    needed = periods[spans.index(due[0]) : spans.index(due[-1]) + 1]
    counts = source.count(parameters.grid, needed, parameters.max_per_period, options.engine)
    rasters = _Rasters(counts, identity.support)
    kept, skipped = rasters.tally(due)
    expected = [span for span in due if not any(outage.holds(span) for outage in outages)]
    empty = sum(not kept[span] for span in expected)
    if expected and empty == len(expected) and not options.allow_empty:
        raise _empty(Span(expected[0].start, expected[-1].end).describe(parameters.timezone), skipped)
    with threadpool_limits(1, "blas"):
        released = writer.write(due, rasters.__getitem__, method, progress)
    return Publication(Store(path), store is None, released, len(spans) - released, skipped, empty)


class _Rasters:
    """Each period's counts, less the rows where the public maps allow none."""

    def __init__(self, counts: Counts, support: Bools | None) -> None:
        self._counts, self._support = counts, support
        self._index = {start: index for index, start in enumerate(to_seconds(counts.periods.starts).tolist())}

    def __getitem__(self, span: Span) -> Ints:
        raster = self._counts.raster(self._index[span.start])
        return raster if self._support is None else raster * self._support

    def tally(self, spans: list[Span]) -> tuple[dict[Span, int], dict[str, int]]:
        """The rows kept in each period, and those left out by reason."""
        totals = self._counts.totals()
        read = {span: int(totals[self._index[span.start]]) for span in spans}
        kept = read if self._support is None else {span: int(self[span].sum()) for span in spans}
        off_the_map = sum(read.values()) - sum(kept.values())
        return kept, self._counts.skipped | ({OFF_THE_MAP: off_the_map} if off_the_map else {})


def _identity(store: Store | None, options: PublishOptions, has_time: bool) -> Identity:
    parameters = store.parameters if store else options.new_parameters(has_time)
    maps, support = (options.boundary, options.water, options.stations), None
    if any(given is not None for given in maps):
        from veilgrid.core.publishing.support import build_support  # geopandas is slow to import

        support = build_support(parameters.grid, *maps)
        if store and (store.support is None or not np.array_equal(support, store.support)):
            kept = "every cell" if store.support is None else f"{store.support.sum():,} cells"
            raise changed("map of usable cells", kept, f"these {support.sum():,}")
    return store.identity if store else Identity(uuid.uuid4().hex, parameters, support, "")


def _periods(
    store: Store | None,
    parameters: Parameters,
    options: PublishOptions,
    has_time: bool,
    now: pd.Timestamp,
    grace: pd.Timedelta,
) -> Periods | None:
    """The periods asked for, or None where a run that continues the store finds nothing new."""
    ripe = parameters.last_edge(now.tz_convert(parameters.timezone) - grace)
    if options.start is not None:
        start = parse_time(options.start, parameters.timezone)
    else:
        start = store.end() if store and has_time else parameters.start
    if options.end is not None:
        end = ripe if options.end == NOW else parse_time(options.end, parameters.timezone)
    elif has_time:
        raise VeilgridError("Give --end: a time, or `now` for every period that has ended.")
    else:
        end = parameters.next_edge(start)
    if end <= start and (options.start is None or options.end == NOW):
        return None
    periods = parameters.periods(start, end)
    if end > ripe:
        waiting = f" with the grace delay of {describe_length(grace)}" if grace else ""
        raise VeilgridError(
            f"The period up to {end.isoformat()} has not ended{waiting}, and a release cannot be redone. "
            f"End at {ripe.isoformat()} or earlier, or use --end now."
        )
    if not has_time and len(periods) > 1:
        raise VeilgridError("Rows with no time make one period, but the span holds several.")
    return periods


def _due(
    store: Store | None, spans: list[Span], options: PublishOptions, timezone: str
) -> tuple[list[Span], list[Span]]:
    """The periods not yet released, and all declared outages."""
    outages = [Span.parse(outage, timezone) for outage in options.outages]
    if not (store and spans):
        return spans, outages
    with store.contents() as contents:
        released = set(contents.starts(Span(spans[0].start, spans[-1].end)))
        return [span for span in spans if span.start not in released], outages + contents.outages()


def _shared_ledger(store: Store | None, path: Path, options: PublishOptions) -> Path | None:
    ledger = Path(options.ledger).expanduser() if options.ledger else store.ledger_path if store else path
    for file in (path, ledger):
        if not file.resolve().parent.is_dir():
            raise VeilgridError(f"There is no folder {file.parent} to hold {file.name}.")
    shared = None if ledger.resolve() == path.resolve() else ledger.resolve()
    if store and shared and not store.habits.ledger_path:
        raise VeilgridError(f"{path} keeps its own ledger. Other stores can share that one: --ledger {path}.")
    return shared


def _empty(span: str, skipped: dict[str, int]) -> VeilgridError:
    reasons = "".join(f" Left out {counted(rows, 'row')}: {reason}." for reason, rows in skipped.items())
    return VeilgridError(
        f"No row lies in the area from {span}.{reasons} A release cannot be redone, so nothing was "
        "released. Check the file, the bounds and the time zone, or pass --allow-empty if there were none."
    )
