"""What a store holds and promises. The public viewer loads this part of the interface alone."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from veilgrid.core.errors import VeilgridError
from veilgrid.core.progress import Progress, no_progress
from veilgrid.core.querying.selection import When
from veilgrid.core.querying.statement import statement_html
from veilgrid.core.querying.summed import Summed
from veilgrid.core.querying.writing import TABLE_FORMATS, check_destination, replacing
from veilgrid.core.store.spending import Spending, read_spending
from veilgrid.core.store.store import PathLike, Store

if TYPE_CHECKING:
    from geopandas import GeoDataFrame


def open_store(store: Store | PathLike) -> Store:
    return store if isinstance(store, Store) else Store(store)


def regions(
    store: Store | PathLike, *, measurements_only: bool = False, progress: Progress = no_progress, **when: Any
) -> "GeoDataFrame":
    """Each period's regions, with their noisy counts, estimates, intervals and privacy parameters."""
    from veilgrid.core.querying.exports import region_table  # geopandas is slow to import

    return region_table(open_store(store), When(**when), measurements_only, progress)


def cells(
    store: Store | PathLike, *, measurements_only: bool = False, progress: Progress = no_progress, **when: Any
) -> "GeoDataFrame":
    """The periods' sum as one layer of cells that do not overlap, with `count` and `density` per km²."""
    from veilgrid.core.querying.exports import cell_table  # geopandas is slow to import

    return cell_table(Summed(open_store(store), When(**when), measurements_only, progress))


def export(
    store: Store | PathLike,
    out: PathLike,
    *,
    summed: bool = False,
    title: str | None = None,
    measurements_only: bool = False,
    progress: Progress = no_progress,
    **when: Any,
) -> None:
    """Writes the `regions`, or if `summed` the `cells`, in the format that `out` ends in.

    A name that ends in .html gets the privacy statement.
    """
    store, path = open_store(store), check_destination(Path(out), [*TABLE_FORMATS, *[".html"] * (not summed)])
    if path.suffix.lower() in TABLE_FORMATS:
        from veilgrid.core.querying.exports import write_cells, write_regions  # geopandas is slow to import

        if summed:
            write_cells(Summed(store, When(**when), measurements_only, progress), path)
        else:
            write_regions(store, path, When(**when), measurements_only, progress)
        return
    if measurements_only or When(**when) != When():
        raise VeilgridError("The statement describes the whole store, so it takes no choice of periods.")
    with replacing(path) as draft:
        draft.write_text(statement_html(store, title), "utf-8")


def ledger(store: Store | PathLike) -> Spending:
    """What has been spent, by a store and by all that share its ledger. A shared ledger's path does too."""
    return read_spending(store)


def guarantee(store: Store | PathLike) -> dict[str, str]:
    """What the store promises, in plain sentences by heading."""
    return open_store(store).guarantee()
