"""History that the user declares public. The forecaster learns from it exactly, and the store keeps it."""

from dataclasses import replace

from veilgrid.core.errors import VeilgridError
from veilgrid.core.publishing.options import PublishOptions
from veilgrid.core.publishing.support import Siting
from veilgrid.core.reading import ReadOptions, Source, columns_of, open_source
from veilgrid.core.store.packing import pack_raster
from veilgrid.core.store.parameters import Parameters
from veilgrid.core.store.store import Store
from veilgrid.core.time.periods import Periods, parse_time
from veilgrid.core.time.spans import Span, from_seconds, to_seconds
from veilgrid.core.wording import Option


def read_public_history(
    options: PublishOptions, parameters: Parameters, reading: ReadOptions, store: Store | None, siting: Siting
) -> list[tuple[int, int, bytes]]:
    """Each period's start, end and packed counts, for a store that is being created."""
    if options.public_history is None:
        return []
    if store:
        with store.contents() as contents:
            kept = contents.history_span()
        if kept is None or kept != _span(_periods(_open(options, reading), options, parameters)):
            raise VeilgridError(
                "Public history can be given only when a store is created, and cannot change."
            )
        return []
    source = _open(options, reading)
    periods = _periods(source, options, parameters)
    cap = parameters.protection.max_per_period if source.options.person else None
    counts = source.count(parameters.grid, periods, cap, snap=siting.snap)
    if not counts.totals().any():
        raise VeilgridError("No row of the public history lies in the area and its span.")
    edges = to_seconds(periods.edges).tolist()
    return [(edges[index], edges[index + 1], pack_raster(raster)) for index, raster in enumerate(counts)]


def _span(periods: Periods) -> Span:
    return Span(*to_seconds(periods.edges[[0, -1]]).tolist())


def _open(options: PublishOptions, reading: ReadOptions) -> Source:
    """Reads it as the private rows are read, or by its own column names where they differ."""
    present = set(columns_of(options.public_history, reading))
    absent = {role: None for role, name in reading.columns.items() if name not in present}
    source = open_source(options.public_history, replace(reading, **absent))  # type: ignore[arg-type]
    if not source.has_time:
        raise VeilgridError("Public history needs a time column.")
    return source


def _periods(source: Source, options: PublishOptions, parameters: Parameters) -> Periods:
    if options.history_span:
        start, end = from_seconds(Span.parse(options.history_span, parameters.timezone), parameters.timezone)
        overlaps = end > parameters.start
    else:
        found = source.inspect(parameters.timezone)
        if found.start is None or found.end is None:
            raise VeilgridError("The public history has no usable row.")
        start, last = (parse_time(time, parameters.timezone) for time in (found.start, found.end))
        end, overlaps = parameters.next_edge(last), last >= parameters.start
    if overlaps:
        raise VeilgridError(
            f"The public history runs to {end.isoformat()}, but must end by {parameters.start.isoformat()}, "
            "when the releases begin. Declare only an earlier part public with ",
            Option("history_span"),
            ".",
        )
    # Only whole periods inside a declared span are public.
    first = parameters.last_edge(start)
    if options.history_span and first < start:
        first = parameters.next_edge(start)
    return Periods(first, parameters.last_edge(end), parameters.period)
