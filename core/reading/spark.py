"""Runs the counting statement on Apache Spark. The session's own settings say where."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from veilgrid.core.arrays import Ints
from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import rows, times, values
from veilgrid.core.reading.input_tables import InputTables
from veilgrid.core.reading.options import ReadOptions
from veilgrid.core.reading.tables import ParquetTable, Table
from veilgrid.core.wording import Option

_SLOTS_A_FETCH = 4_000_000
_SETTINGS = {
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.legacy.parquet.nanosAsLong": "true",
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
}
# Spark's spelling of the DuckDB functions that `values` and `times` use on typed columns.
_FUNCTIONS = (
    "epoch_us(t TIMESTAMP) RETURNS BIGINT RETURN unix_micros(t)",
    "hash_of(s STRING) RETURNS BIGINT RETURN CAST(conv(left(md5(s), 15), 16, 10) AS BIGINT)",
    "compact_us(n DOUBLE) RETURNS BIGINT "
    "RETURN unix_micros(try_to_timestamp(CAST(CAST(round(n) AS BIGINT) AS STRING), 'yyyyMMddHHmmss'))",
)


def run(
    dataset: InputTables, options: ReadOptions, slots_of: Callable[[str], str]
) -> Iterator[tuple[Ints, Ints, Ints]]:
    """Ascending slots, their sizes and their extreme stamps, in batches. `slots_of` gives the statement."""
    tables = [_supported(table, options) for table in dataset.tables]
    try:
        from py4j.protocol import Py4JError
        from pyspark.errors import PySparkException
        from pyspark.sql import SparkSession
    except ImportError:
        raise VeilgridError("Spark is not installed. Run: pip install 'pyspark>=4.3,<5'") from None
    try:
        session = SparkSession.builder.appName("veilgrid").getOrCreate().newSession()
        for name, value in _SETTINGS.items():
            session.conf.set(name, value)
        for function in _FUNCTIONS:
            session.sql(f"CREATE TEMPORARY FUNCTION {function}")
        if dataset.zones is not None:
            session.createDataFrame(dataset.zones).createTempView("zones")
        selects = [rows.select(table, _view(session, table), options) for table in tables]
        ends = [f"{end}(if(stamp & 1 = {bit}, stamp, NULL))" for end in ("min", "max") for bit in (0, 1)]
        sizes = session.sql(f"""SELECT slot, sum(weight) AS size, {", ".join(ends)}
            FROM ({slots_of(" UNION ALL ".join(selects))}) GROUP BY slot""").persist()
        try:
            fetches = sizes.count() // _SLOTS_A_FETCH + 1
            for fetch in range(fetches):
                part = sizes.where(f"pmod(slot, {fetches}) = {fetch}").toArrow().sort_by("slot")
                slots, size, *stamps = (column.drop_null().to_numpy() for column in part.columns)
                yield slots, size, np.concatenate(stamps)
        finally:
            sizes.unpersist()
    except (PySparkException, Py4JError) as error:
        raise VeilgridError(
            "Spark could not count the rows. Its log has the cause. Check that its executors "
            "can open the files, or use ",
            Option("engine", "duckdb"),
            ".",
        ) from error


def _supported(table: Table, options: ReadOptions) -> ParquetTable:
    columns = rows.locate(table, options)
    kinds = [kind for role, (_, kind) in columns.items() if role not in ("person", "zone")]
    is_typed = all(values.is_numeric(kind) or times.is_moment(kind) for kind in kinds)
    is_plain = is_typed and not rows.time_parts(table, options) and not rows.crs_of(table, options)
    for name in rows.filtered(table, options):
        kind = table.types[name]
        if not (kind in ("VARCHAR", "BOOLEAN") or values.is_numeric(kind) or times.is_moment(kind)):
            raise VeilgridError(
                f"Spark cannot filter on {name!r}, which holds {kind}. Use ", Option("engine", "duckdb"), "."
            )
    if not (isinstance(table, ParquetTable) and is_plain):
        raise VeilgridError(
            "Spark reads Parquet with one timestamp or epoch column, and with degrees as numbers or with "
            f"zone ids. {table.label} is not like that: convert it, or use ",
            Option("engine", "duckdb"),
            ".",
        )
    return table


def _view(session: Any, table: ParquetTable) -> str:
    frame = session.read.parquet(*(re.sub(r"[][{}*?\\]", r"\\\g<0>", str(path)) for path in table.paths))
    frame = frame.toDF(*(f"c{position}" for position in range(len(frame.columns))))
    columns = [
        f"timestamp_micros({name} div 1000) AS {name}" if read == "bigint" and times.is_moment(kind) else name
        for (name, read), kind in zip(frame.dtypes, table.types.values(), strict=False)
    ]
    frame.selectExpr(*columns, "input_file_name() AS veilgrid_file").createTempView(f"table_{id(table)}")
    return f"table_{id(table)}"
