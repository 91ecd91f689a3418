"""CSV and its kin. The layout comes from the header alone, and every value is read as text."""

import gzip
import re
from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from tempfile import mkstemp
from typing import IO, Any

from veilgrid.core.reading import header
from veilgrid.core.reading.database import Connection, literal
from veilgrid.core.reading.options import ReadOptions
from veilgrid.core.reading.tables import FileTable

_HEAD_BYTES = 1 << 16
_MAX_RECORD = 2_000_000
_REJECTIONS = {
    "TOO MANY COLUMNS": "more fields than the header has",
    "INVALID ENCODING": "text that is not UTF-8 (name its encoding with --encoding)",
}


@dataclass(frozen=True)
class Skipped:
    reason: str
    rows: int
    examples: list[str]


@dataclass(kw_only=True, eq=False)
class TextTable(FileTable):
    """DuckDB reads a regular UTF-8 file where it lies, and any other from a tidied copy in `scratch`."""

    scratch: Path
    encoding: str
    delimiter: str
    lines_above: int
    compressed: bool
    is_tidied: bool = False
    unclosed: list[str] = field(default_factory=list)

    @classmethod
    def open(cls, path: Path, label: str, options: ReadOptions, scratch: Path) -> "TextTable":
        with path.open("rb") as file:
            compressed = file.read(2) == b"\x1f\x8b"
        with _open(path, compressed, "rb") as file:
            head = file.read(_HEAD_BYTES)
        encoding = options.encoding or header.encoding_of(head, label)
        lines_above, delimiter, columns = header.find(head.decode(encoding, "replace"), options, label)
        return cls(
            label=label,
            types=dict.fromkeys(columns, "VARCHAR"),
            paths=[path],
            scratch=scratch,
            encoding=encoding,
            delimiter=delimiter,
            lines_above=lines_above,
            compressed=compressed,
        )

    @property
    def layout(self) -> Hashable:
        return super().layout, self.encoding, self.delimiter, self.lines_above, self.compressed

    def tidy(self) -> None:
        """Copies the rows as UTF-8, one a line, leaving out each line whose quote never closes."""
        handle, copy = mkstemp(".csv", dir=self.scratch)
        # Either way, two ids that differ only in bad bytes stay apart.
        errors = "surrogateescape" if self.encoding == "utf_8" else "backslashreplace"
        with open(handle, "w", encoding="utf-8", errors=errors, newline="\n") as out:  # noqa: PTH123
            out.write("header\n")
            for path in self.paths:
                with _open(path, self.compressed, "rt", encoding=self.encoding, errors=errors) as file:
                    if file.read(1) != "\ufeff":
                        file.seek(0)
                    out.writelines(self._records(islice(file, self.lines_above, None)))
        self.paths, self.is_tidied = [Path(copy)], True

    def _records(self, lines: Iterator[str]) -> Iterator[str]:
        mark = re.escape(self.delimiter)
        opened = r' ?"(?:[^"]++|"")*+'
        cell = rf'(?:{opened}" *|(?! ?")[^{mark}\n]*+)'
        whole = re.compile(rf"{cell}(?:{mark}{cell})*+\n?").fullmatch
        unfinished = re.compile(rf"(?:{cell}{mark})*+{opened}").fullmatch
        again: deque[str] = deque()
        while line := again.popleft() if again else next(lines, ""):
            if '"' not in line or whole(line):
                yield line if line[-1] == "\n" else line + "\n"
                continue
            parts, size, last = [line], len(line), line
            while unfinished(last) and size < _MAX_RECORD:
                if not (more := again.popleft() if again else next(lines, "")):
                    break
                parts.append(more)
                size, last = size + len(more), '"' + more
            if whole(last):
                yield "".join(parts).replace("\n", " ").rstrip(" ") + "\n"
            else:
                self.unclosed.append(line.encode(errors="replace").decode().strip()[:200])
                again.extendleft(reversed(parts[1:]))

    def _relation(self, connection: Connection) -> str:
        if not self.is_tidied and (self.encoding != "utf_8" or self.lines_above != 1):
            self.tidy()
        columns = ", ".join(f"c{position}: 'VARCHAR'" for position in range(len(self.types)))
        compression = "gzip" if self.compressed and not self.is_tidied else "none"
        return f"""read_csv({self._files}, auto_detect = false, header = true, columns = {{{columns}}},
            delim = {literal(self.delimiter)}, quote = '"', escape = '"', null_padding = true,
            store_rejects = true, compression = '{compression}', hive_partitioning = false,
            filename = 'veilgrid_file')"""


def rejected(connection: Connection, tables: Iterable[TextTable]) -> tuple[list[Skipped], bool]:
    """The lines that the scans could not split, and whether one of them may have swallowed others."""
    if not connection.execute("FROM duckdb_tables() WHERE table_name = 'reject_errors'").fetchall():
        return [], False
    found = connection.execute("""
        SELECT kind, count(*), min(left(trim(text, e'\\r\\n'), 200), 3) FROM (
            SELECT max(error_type::VARCHAR) AS kind, min(csv_line) AS text
            FROM reject_errors JOIN reject_scans USING (scan_id, file_id) GROUP BY file_path, line)
        GROUP BY kind ORDER BY kind""").fetchall()
    skipped = [Skipped(_REJECTIONS.get(kind, "a line that cannot be split"), *rest) for kind, *rest in found]
    if unclosed := [line for table in tables for line in table.unclosed]:
        skipped.append(Skipped("a quote that is not closed", len(unclosed), unclosed[:3]))
    return skipped, any(kind not in _REJECTIONS for kind, *_ in found)


def _open(path: Path, compressed: bool, mode: str, **text: Any) -> IO[Any]:
    return gzip.open(path, mode, **text) if compressed else path.open(mode, **text)  # type: ignore[return-value]
