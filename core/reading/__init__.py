"""From the files that people have to exact counts by period and cell."""

from veilgrid.core.reading.files import data_files
from veilgrid.core.reading.inspection import Inspection, Skipped
from veilgrid.core.reading.options import DateOrderError, ReadOptions
from veilgrid.core.reading.source import Source, columns_of, open_source, values_of

__all__ = [
    "DateOrderError",
    "Inspection",
    "ReadOptions",
    "Skipped",
    "Source",
    "columns_of",
    "data_files",
    "open_source",
    "values_of",
]
