"""What a data set holds. It is all raw data, for its holder alone."""

from veilgrid.core.reading import Inspection, ReadOptions, Source, columns_of, open_source, values_of
from veilgrid.core.reading.formats import Data

__all__ = ["columns_of", "inspect", "open_data", "values_of"]


def open_data(data: Data, reading: ReadOptions | None = None) -> Source:
    """Opens data for a preview, in which values may settle what the names and `reading` leave open."""
    return open_source(data, reading, guess=True)


def inspect(
    data: Data | Source, *, reading: ReadOptions | None = None, timezone: str | None = None
) -> Inspection:
    """The columns chosen, the rows usable and skipped, the first and last time, and a suggested area.

    `data` is what `publish` takes, or what `open_data` gave. Times with an offset are shown in `timezone`.
    """
    return (data if isinstance(data, Source) else open_data(data, reading)).inspect(timezone)
