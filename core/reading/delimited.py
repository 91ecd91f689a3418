"""CSV and its kin. The layout comes from the header alone, and every value is read as text."""

import csv
import gzip
import re
from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from tempfile import mkstemp
from typing import IO, Any

from charset_normalizer import from_bytes

from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import names
from veilgrid.core.reading.database import Connection, literal
from veilgrid.core.reading.options import ReadOptions
from veilgrid.core.reading.tables import FileTable

_DELIMITERS = ",;\t|， "
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "gb18030", "cp1251", "cp932"]
_HEAD_BYTES = 1 << 16
_HEAD_LINES = 50
_MAX_RECORD = 2_000_000
_VALUE = r"\d[.,:/-]\d|^\s*-?\d+\s*$"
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
        encoding = options.encoding or _encoding_of(head, label)
        lines = re.split(r"\r\n?|\n", head.decode(encoding, "replace").lstrip("\ufeff"))[:_HEAD_LINES]
        lines_above, delimiter, columns = find_header(lines, options, label)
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
        errors = "surrogateescape" if self.encoding == "utf_8" else "replace"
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
            store_rejects = true, compression = '{compression}', hive_partitioning = false)"""


def rejected(connection: Connection, tables: Iterable[TextTable]) -> tuple[list[Skipped], bool]:
    """The lines that the scans could not split, and whether one of them may have swallowed others."""
    found = connection.execute("""
        SELECT kind, count(*), min(left(trim(text, e'\\r\\n'), 200), 3) FROM (
            SELECT max(error_type::VARCHAR) AS kind, min(csv_line) AS text
            FROM reject_errors JOIN reject_scans USING (scan_id, file_id) GROUP BY file_path, line)
        GROUP BY kind ORDER BY kind""").fetchall()
    skipped = [Skipped(_REJECTIONS.get(kind, "a line that cannot be split"), *rest) for kind, *rest in found]
    if unclosed := [line for table in tables for line in table.unclosed]:
        skipped.append(Skipped("a quote that is not closed", len(unclosed), unclosed[:3]))
    return skipped, any(kind not in _REJECTIONS for kind, *_ in found)


def find_header(lines: list[str], options: ReadOptions, label: str) -> tuple[int, str, list[str]]:
    """The number of lines before the first row, the delimiter and the column names.

    The header is the best-named line above the first row, so titles and notes are passed over.
    """
    stated = list(options.columns.values())
    best: tuple[tuple[int, int], int, str, list[str]] | None = None
    for number, line in enumerate(lines):
        if not line.strip(_DELIMITERS + '"') or re.match(r'"?sep=', line, re.IGNORECASE):
            continue
        splits = [(mark, _split(line, mark)) for mark in options.delimiter or _DELIMITERS]
        delimiter, cells = _likeliest(splits)
        filled = [cell for cell in cells if cell.strip()]
        score = names.recognised(filled) + sum(bool(names.find(name, filled)) for name in stated)
        values = sum(bool(re.search(_VALUE, cell)) for cell in filled)
        is_row = values >= 2 or re.search(r"\d\.\d+[, ]+-?\d+\.\d", line)
        if is_row and not line.startswith("#") and not (score >= 2 and names.places(filled)):
            if best and (len(best[3]) > 1 or len(cells) == 1):
                break
            return number, delimiter, names.unique([""] * len(cells))
        rank = (score if len(filled) > 1 else 0, len(filled))
        if best is None or rank > best[0]:
            best = rank, number + 1, delimiter, names.unique(cells)
        if len(filled) > 1 and any("lon" in place for place in names.places(filled)):
            break
    if best is None:
        raise VeilgridError(f"{label} is empty.")
    return best[1:]


def _likeliest(splits: list[tuple[str, list[str]]]) -> tuple[str, list[str]]:
    """Commas may be decimal, and spaces are usually inside cells, so each is a later resort."""

    def rank(split: tuple[str, list[str]]) -> tuple[bool, float]:
        mark, cells = split
        if mark == " ":
            return False, 1.5 if all(names.recognised([cell]) for cell in cells) and len(cells) > 2 else 0
        return mark != "," and len(cells) > 2, len(cells)

    return max(splits, key=rank)


def _split(line: str, delimiter: str) -> list[str]:
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=delimiter != " "))


def _encoding_of(head: bytes, label: str) -> str:
    above_rows = re.split(rb"[\r\n][^\r\n]*\d[.,:/-]\d", head, maxsplit=1)[0]
    match = from_bytes(above_rows, cp_isolation=_ENCODINGS, threshold=1).best()
    if match is None or "\0" in str(match):
        raise VeilgridError(
            f"{label} is not in a format that Veilgrid reads. If it is text, give --encoding."
        )
    return match.encoding


def _open(path: Path, compressed: bool, mode: str, **text: Any) -> IO[Any]:
    return gzip.open(path, mode, **text) if compressed else path.open(mode, **text)  # type: ignore[return-value]
