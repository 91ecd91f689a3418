"""Query tables and polygon files, read whole and in order by the code that reads the data."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from veilgrid.core.arrays import Floats
from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import ReadOptions, times, values
from veilgrid.core.reading.input_tables import InputTables
from veilgrid.core.reading.options import open_order
from veilgrid.core.reading.tables import Table


def read_table(path: Path, options: ReadOptions) -> tuple[pd.DataFrame, Table]:
    """Every row that is not blank, and what is known of the file. A text file's cells stay as typed."""
    dataset = InputTables(path, options)
    table = dataset.tables[0]
    if len(dataset.tables) > 1:
        raise VeilgridError(f"{path.name} holds several tables. Give one.")
    rows, unsplit = dataset.run(
        lambda connection: connection.sql(f"FROM {table.scan(connection)}").to_arrow_table()
    )
    for lines in unsplit:
        raise VeilgridError(f"{table.label} has a line with {lines.reason}: {lines.examples[0]}")
    frame = rows.select(range(len(table.types))).rename_columns(list(table.types)).to_pandas()
    for name in table.numbers:
        frame[name] = pd.to_numeric(frame[name], errors="coerce")
    blank = np.ones(len(frame), bool)
    for _, column in frame.items():
        if not blank.any():
            break
        blank &= column.isna() | (column.str.strip() == "" if column.dtype == "str" else False)
    return frame[~blank].reset_index(drop=True), table


def wkt_column(table: pd.DataFrame) -> str | None:
    """The first column that begins with a polygon in well-known text."""
    for name, column in table.iloc[:1].astype("str").items():
        if column.str.match(r"(?i)\s*(multi)?polygon[ z]*\(").any():
            return str(name)
    return None


def read_numbers(columns: list[pd.Series]) -> Floats:
    """Coordinates, a column for each, however they are spelt."""
    if all(pd.api.types.is_numeric_dtype(column) for column in columns):
        numbers = np.column_stack([column.to_numpy(float, na_value=np.nan) for column in columns])
    else:
        numbers = _evaluate(columns, values.coordinate).to_numpy(float, na_value=np.nan)
    for row, place in np.argwhere(~np.isfinite(numbers))[:1]:
        raise _unreadable(columns[place], row, "a number")
    return numbers


def read_times(column: pd.Series, date_order: str | None) -> tuple[list[pd.Timestamp], np.ndarray]:
    """The distinct times, naive where they have no offset, and which of them each row has."""
    position, distinct = pd.factorize(column, use_na_sentinel=False)
    if pd.api.types.is_datetime64_any_dtype(column) and column.notna().all():
        return list(distinct), position
    stamps = _evaluate([pd.Series(distinct)], partial(times.stamp, date_order=date_order)).iloc[:, 0]
    for index in np.flatnonzero(stamps.isna())[:1]:
        if not date_order and re.match(times.OPEN_DATE, str(distinct[index])):
            raise VeilgridError(open_order(distinct[index], column.name))
        raise _unreadable(column, int(np.argmax(position == index)), "a time")
    return [
        pd.Timestamp(stamp >> 1, unit="us", tz="UTC" if stamp & 1 else None) for stamp in stamps
    ], position


def _evaluate(columns: list[pd.Series], expression: Callable[[str, str], str]) -> pd.DataFrame:
    dataset = InputTables(
        pd.DataFrame({f"c{at}": column.array for at, column in enumerate(columns)}), ReadOptions()
    )
    (table,) = dataset.tables
    selected = ", ".join(expression(name, kind) for name, kind in table.types.items())
    return dataset.run(
        lambda connection: connection.sql(f"SELECT {selected} FROM {table.scan(connection)}").df()
    )[0]


def _unreadable(column: pd.Series, row: int, expected: str) -> VeilgridError:
    value = "blank" if pd.isna(column.iloc[row]) else repr(str(column.iloc[row]))
    return VeilgridError(
        f"In row {row + 1:,} of the queries, {column.name} is {value}, which is not {expected}."
    )
