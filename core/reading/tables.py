"""What each kind of input looks like to SQL. Columns are c0, c1 and so on, so no name is ever quoted."""

import glob
import json
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import pyarrow as pa

from veilgrid.core.reading import names
from veilgrid.core.reading.database import Connection, literal


@dataclass(frozen=True)
class Skipped:
    reason: str
    rows: int
    examples: list[str]


@dataclass(kw_only=True, eq=False)
class Table(ABC):
    """`types` are DuckDB's, by column. `crs` is that of the `geometry` column.

    Where there is no header and any record can add a column, `rare` are those that most records lack, and
    `numbers` are those that are held as text but were all numbers. `unread` never became rows.
    """

    label: str
    types: dict[str, str]
    geometry: str | None = None
    crs: str | None = None
    rare: list[str] = field(default_factory=list)
    numbers: list[str] = field(default_factory=list)
    unread: list[Skipped] = field(default_factory=list)

    def alias(self, name: str) -> str:
        return f"c{list(self.types).index(name)}"

    @property
    def file_name(self) -> str:
        """SQL for the name of a row's file, without its folder or extensions."""
        return f"regexp_extract({self._path}, '([^/]*?)([.][a-zA-Z]+)*$', 1)"

    @property
    def _path(self) -> str:
        return literal(self.label.partition(" in ")[0])

    def scan(self, connection: Connection) -> str:
        aliases = ", ".join(f"c{position}" for position in range(len(self.types)))
        return f"{self._relation(connection)} AS scanned({aliases})"

    @abstractmethod
    def _relation(self, connection: Connection) -> str: ...


@dataclass(kw_only=True, eq=False)
class FileTable(Table):
    """Files of one layout, which one scan reads together."""

    paths: list[Path]

    @property
    def layout(self) -> Hashable:
        return type(self), tuple(self.types.items()), self.geometry, self.crs

    @property
    def _path(self) -> str:
        return "replace(veilgrid_file, chr(92), '/')"

    @property
    def _files(self) -> str:
        return f"[{', '.join(literal(glob.escape(str(path))) for path in self.paths)}]"


class ParquetTable(FileTable):
    @classmethod
    def open(cls, path: Path, label: str, connection: Connection) -> "ParquetTable":
        table = cls(label=label, types={}, paths=[path])
        *columns, _ = _types_of(connection, table._relation(connection)).items()
        # INT96 has no zone in its type, but Spark, Hive and Impala write UTC in it.
        query = f"SELECT name FROM parquet_schema({table._files}) WHERE type = 'INT96'"
        instants = names.unique(name for (name,) in connection.execute(query).fetchall())
        table.types = dict(columns) | {name: "TIMESTAMPTZ" for name, _ in columns if name in instants}
        query = f"SELECT decode(value) FROM parquet_kv_metadata({table._files}) WHERE key = 'geo'"
        if found := connection.execute(query).fetchone():
            geo = json.loads(found[0])
            table.geometry = geo["primary_column"]
            crs = geo["columns"][table.geometry].get("crs")
            table.crs = json.dumps(crs) if isinstance(crs, dict) else crs
        return table

    def _relation(self, connection: Connection) -> str:
        return f"read_parquet({self._files}, hive_partitioning = false, filename = 'veilgrid_file')"


@dataclass(kw_only=True, eq=False)
class ArrowTable(Table):
    rows: pa.Table

    @classmethod
    def open(
        cls, rows: pa.Table, label: str, connection: Connection, geometry: str | None, crs: str | None
    ) -> "ArrowTable":
        plain = pa.table(rows.columns, names=[f"c{position}" for position in range(rows.num_columns)])
        table = cls(label=label, types={}, rows=plain, geometry=geometry, crs=crs)
        kinds = _types_of(connection, table._relation(connection)).values()
        table.types = dict(zip(names.unique(rows.column_names), kinds, strict=True))
        return table

    @classmethod
    def without_header(
        cls,
        columns: list[tuple[str, pa.Array]],
        label: str,
        connection: Connection,
        geometry: str | None,
        crs: str | None,
    ) -> "ArrowTable":
        """From named columns that any one record may have added."""

        def is_rare(column: tuple[str, pa.Array]) -> bool:
            return 0 < len(column[1]) <= 2 * column[1].null_count and column[1].type != pa.binary()

        # The rare go last, so that none takes a usual one's name.
        titles, arrays = zip(*sorted(columns, key=is_rare), strict=True)
        table = cls.open(pa.table(list(arrays), names=list(titles)), label, connection, geometry, crs)
        table.rare = list(table.types)[len(columns) - sum(map(is_rare, columns)) :]
        return table

    @classmethod
    def from_frame(cls, frame: pd.DataFrame, connection: Connection) -> "ArrowTable":
        geometry = getattr(frame, "active_geometry_name", None)
        crs = frame.crs.to_wkt() if geometry and frame.crs else None
        if any(frame.index.names) or isinstance(frame.index, pd.DatetimeIndex):
            frame = pd.DataFrame(frame).reset_index(allow_duplicates=True)
        columns = [_to_arrow(column) for _, column in frame.items()]
        rows = pa.table(columns, names=names.unique(frame.columns))
        return cls.open(rows, "The table", connection, geometry, crs)

    def _relation(self, connection: Connection) -> str:
        connection.register(f"table_{id(self)}", self.rows)
        return f"table_{id(self)}"


def _types_of(connection: Connection, relation: str) -> dict[str, str]:
    empty = connection.sql(f"SELECT * FROM {relation}")
    return dict(zip(names.unique(empty.columns), map(str, empty.types), strict=True))


def _to_arrow(column: pd.Series) -> pa.Array:
    if column.dtype.name == "geometry":
        import shapely

        return pa.array(shapely.to_wkb(column.to_numpy()), pa.binary())
    # Anything loosely typed goes as text, so that no row decides the type of the others.
    plain = column.dtype.kind in "iufbM" or isinstance(column.dtype, pd.StringDtype)
    return pa.array(column if plain else column.astype("str"))
