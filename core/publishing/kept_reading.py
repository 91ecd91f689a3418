"""How a store remembers the way that its rows are read. It keeps the zones themselves, and no path."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from veilgrid.core.errors import VeilgridError
from veilgrid.core.publishing.options import changed
from veilgrid.core.reading import ReadOptions, Source, names, open_source
from veilgrid.core.reading.scratch import Scratch
from veilgrid.core.store.contents import understood
from veilgrid.core.store.store import Store
from veilgrid.core.wording import Option

_PER_FILE = ("encoding", "delimiter", "sheet", "zones")  # these say how to open a file, not what a row means
_SETTLED_LATER = ("date_order", "point_order", "crs", "no_count")  # the first file may not have needed them
_ZONE_COLUMNS = {"zone_id": "id", "zone_lon": "lon", "zone_lat": "lat"}


class Opened(NamedTuple):
    """A run's rows, and the `reading` options and `zones` that the store keeps for the next."""

    source: Source
    reading: str
    zones: bytes | None


@contextmanager
def open_rows(data: Any, asked: ReadOptions, store: Store | None) -> Iterator[Opened]:
    options = _with_kept(asked, store) if store else asked
    scratch = Scratch()
    try:
        used = options
        if store and store.run_defaults.zones and not options.zones:
            copy = scratch.path / "the store's zones.parquet"
            copy.write_bytes(store.run_defaults.zones)
            used = replace(options, zones=str(copy), zones_key="id")
        _refuse_named_people(options)
        source = open_source(data, used)
        # The choices as the user spelt them, with those that were resolved filled in.
        kept = replace(replace(source.options, **_stated(options)), zones=None)
        yield Opened(source, kept.to_json(), _packed_zones(source))
    finally:
        scratch.remove()


def _with_kept(asked: ReadOptions, store: Store) -> ReadOptions:
    with store.contents(), understood("reading options"):
        stored = ReadOptions.from_json(store.run_defaults.reading)
    if stored.zones:
        stored = replace(stored, zones=str(store.path.resolve().parent / stored.zones))
    if asked.where and not stored.filter.keeps_the_same(asked.filter):
        kept, given = (f"rows where {each.filter}" if each.where else "not set" for each in (stored, asked))
        raise changed("filter", kept, given)
    asked = replace(asked, where=())
    for name, value in _stated(asked).items():
        kept = getattr(stored, name)
        may_differ = name in _PER_FILE or (name in _SETTLED_LATER and not kept)
        if str(value).casefold() != str(kept).casefold() and not may_differ:
            raise changed(Option("file_timezone" if name == "timezone" else name), kept or "not set", value)
    return replace(stored, **_stated(asked))


def _refuse_named_people(options: ReadOptions) -> None:
    if options.person and names.find(options.person, options.filter.columns):
        raise VeilgridError(
            f"A store states its filter to all, so a filter on {options.person!r} would publish people's "
            "ids. Change ",
            Option("where"),
            " to a column that names a group.",
        )


def _packed_zones(source: Source) -> bytes | None:
    if (zones := source.dataset.zones) is None:
        return None
    return zones[list(_ZONE_COLUMNS)].rename(columns=_ZONE_COLUMNS).to_parquet(index=False)


def _stated(options: ReadOptions) -> dict[str, Any]:
    return {name: value for name, value in asdict(options).items() if value}
