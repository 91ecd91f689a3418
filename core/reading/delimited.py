"""CSV and its kin. The layout comes from the header alone, and every value is read as text."""

import gzip
import re
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import IO, Any

from veilgrid.core.reading import header, names
from veilgrid.core.reading.database import Connection, literal
from veilgrid.core.reading.failures import explained
from veilgrid.core.reading.options import ReadOptions
from veilgrid.core.reading.scratch import Scratch
from veilgrid.core.reading.tables import FileTable, Skipped

_HEAD_BYTES = 1 << 16
_MAX_RECORD = 2_000_000
_REJECTIONS = {
    "TOO MANY COLUMNS": "more fields than the header has",
    "INVALID ENCODING": "text that is not UTF-8, in a file whose encoding is not stated",
}


@dataclass(kw_only=True, eq=False)
class TextTable(FileTable):
    """DuckDB reads a regular UTF-8 file where it lies, and any other from a tidied copy in `scratch`.

    Tidying only decides which lines make a record. DuckDB splits them either way, so one odd line cannot
    change how another is read. `spanning` are the records of several lines, and `inner` those lines
    but the first, for telling a real line break from two stray quotes.
    """

    scratch: Scratch
    encoding: str
    delimiter: str
    lines_above: int
    has_header: bool
    compressed: bool
    is_tidied: bool = False
    spanning: "TextTable | None" = None
    inner: "TextTable | None" = None
    reports_rejects: bool = True

    @classmethod
    def open(cls, path: Path, label: str, options: ReadOptions, scratch: Scratch) -> "TextTable":
        with path.open("rb") as file:
            compressed = file.read(2) == b"\x1f\x8b"
        with _open(path, compressed, "rb") as file:
            head = file.read(_HEAD_BYTES)
        encoding = options.encoding or header.encoding_of(head, options, label)
        lines_above, delimiter, columns = header.find(head.decode(encoding, "replace"), options, label)
        return cls(
            label=label,
            types=dict.fromkeys(names.unique(columns), "VARCHAR"),
            paths=[path],
            scratch=scratch,
            encoding=encoding,
            delimiter=delimiter,
            lines_above=lines_above,
            has_header=any(columns),
            compressed=compressed,
        )

    @property
    def layout(self) -> Hashable:
        return super().layout, self.encoding, self.delimiter, self.lines_above, self.compressed

    def tidy(self) -> None:
        """Copies the rows as UTF-8, one a line, leaving out each line whose quote never closes."""
        # Either way, two ids that differ only in bad bytes stay apart.
        errors = "surrogateescape" if self.encoding == "utf_8" else "backslashreplace"
        grammar, unclosed = _Quoting(self.delimiter), []
        copies = [self.scratch.place_for(path.name) for path in self.paths]
        asides = [self.scratch.place_for(self.paths[0].name) for _ in range(2)]

        def create(path: Path) -> IO[str]:
            file = path.open("w", encoding="utf-8", errors=errors, newline="\n")
            file.write("header\n")
            return file

        def fitted(line: str) -> str:
            """With no header to say how wide a row may be, none is too wide."""
            is_wide = not self.has_header and line.count(self.delimiter) >= len(self.types)
            return grammar.first_cells(line, len(self.types)) if is_wide else line

        def set_aside(lines: list[str], record: str | None) -> None:
            if record is None:
                unclosed.append(lines[0].encode(errors="replace").decode().strip()[:200])
            else:
                spanning.write(fitted(record))
                inner.writelines(fitted(grammar.alone(line)) for line in lines[1:])

        with create(asides[0]) as spanning, create(asides[1]) as inner:
            for path, copy in zip(self.paths, copies, strict=True):
                opened = _open(path, self.compressed, "rt", encoding=self.encoding, errors=errors)
                with explained(path.name), opened as file, create(copy) as out:
                    if file.read(1) != "\ufeff":
                        file.seek(0)
                    records = grammar.records(islice(file, self.lines_above, None), set_aside)
                    out.writelines(records if self.has_header else map(fitted, records))
            has_breaks = inner.tell() > len("header\n")
        self.paths, self.is_tidied = copies, True
        self.unread = [Skipped("a quote that is not closed", len(unclosed), unclosed[:3])] * bool(unclosed)
        if has_breaks:
            self.spanning, self.inner = (
                replace(self, paths=[path], reports_rejects=False) for path in asides
            )

    def _relation(self, connection: Connection) -> str:
        if not self.is_tidied and (self.encoding != "utf_8" or self.lines_above > 1):
            self.tidy()
        columns = ", ".join(f"c{position}: 'VARCHAR'" for position in range(len(self.types)))
        compression = "gzip" if self.compressed and not self.is_tidied else "none"
        # With null_padding, DuckDB fails at a line break inside quotes, which then gets a closer look.
        return f"""read_csv({self._files}, auto_detect = false, columns = {{{columns}}},
            header = {self.is_tidied or self.lines_above == 1}, delim = {literal(self.delimiter)},
            quote = '"', escape = '"', null_padding = true, compression = '{compression}',
            {"store_rejects" if self.reports_rejects else "ignore_errors"} = true,
            hive_partitioning = false, filename = 'veilgrid_file')"""


class _Quoting:
    """Where DuckDB takes a quoted cell to end. Its own recovery from a stray quote can lose later rows."""

    def __init__(self, delimiter: str) -> None:
        self._mark = mark = re.escape(delimiter)
        space, spaces = ("", "") if delimiter == " " else (" ?", " *")
        opened = rf'{space}"(?:[^"]++|"{spaces}")*+'
        self._cell = cell = rf'(?:{opened}"{spaces}|(?!{space}")[^{mark}\n]*+)'
        self._is_whole = re.compile(rf"{cell}(?:{mark}{cell})*+\n?").fullmatch
        self._is_open = re.compile(rf"(?:{cell}{mark})*+{opened}").fullmatch

    def records(
        self, lines: Iterator[str], set_aside: Callable[[list[str], str | None], None]
    ) -> Iterator[str]:
        """Each record as one line. `set_aside` gets those of several lines, and lines that make none."""
        again: deque[str] = deque()
        while line := again.popleft() if again else next(lines, ""):
            if '"' not in line or self._is_whole(line):
                yield line if line[-1] == "\n" else line + "\n"
                continue
            parts, size, last = [line], len(line), line
            while self._is_open(last) and size < _MAX_RECORD:
                if not (more := again.popleft() if again else next(lines, "")):
                    break
                parts.append(more)
                size, last = size + len(more), '"' + more
            if self._is_whole(last):
                record = "".join(parts).removesuffix("\n").replace("\n", " ") + "\n"
                set_aside(parts, record)
                yield record
            else:
                set_aside(parts, None)
                again.extendleft(reversed(parts[1:]))

    def alone(self, line: str) -> str:
        """The line as a record of its own."""
        line = line.removesuffix("\n")
        return (line if self._is_whole(line) else line + '"' if self._is_open(line) else "") + "\n"

    def first_cells(self, record: str, count: int) -> str:
        found = re.match(rf"{self._cell}(?:{self._mark}{self._cell}){{0,{count - 1}}}", record)
        return found[0] + "\n" if found else record


def rejected(connection: Connection, tables: Iterable[TextTable]) -> tuple[list[Skipped], bool]:
    """The lines that the scans could not split, and whether tidying might read them or others."""
    if not connection.execute("FROM duckdb_tables() WHERE table_name = 'reject_errors'").fetchall():
        return [], False
    found = connection.execute("""
        SELECT kind, count(*), min(left(trim(text, e'\\r\\n'), 200), 3),
            bool_or(contains(text, '"') OR length(text) > 1000)
        FROM (SELECT max(error_type::VARCHAR) AS kind, min(csv_line) AS text
              FROM reject_errors JOIN reject_scans USING (scan_id, file_id) GROUP BY file_path, line)
        GROUP BY kind ORDER BY kind""").fetchall()
    skipped = [
        Skipped(_REJECTIONS.get(kind, "a line that cannot be split"), *rest) for kind, *rest, _ in found
    ]
    is_unsure = any(may_span or kind not in _REJECTIONS for kind, *_, may_span in found)
    return skipped, is_unsure or (bool(found) and not all(table.has_header for table in tables))


def _open(path: Path, compressed: bool, mode: str, **text: Any) -> IO[Any]:
    return gzip.open(path, mode, **text) if compressed else path.open(mode, **text)  # type: ignore[return-value]
