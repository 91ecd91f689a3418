"""Finds a text file's header. Once a line is plainly the header, nothing below it has a say."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from statistics import mode

from charset_normalizer import from_bytes

from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import names
from veilgrid.core.reading.options import ReadOptions
from veilgrid.core.wording import Option, Sentence

_DELIMITERS = ",;\t| "
_NARROW = ["utf_8", "cp1252", "gb18030", "cp1251", "cp932", "cp949"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_LINES_SEARCHED = 50
_VALUE = r"\d[.,:/-]\d|^\s*-?\d+\s*$"
_RECORD = re.compile(r'((?:(?<![^,;\t|\n])"[^"]{0,200}"(?![^,;\t|\n])|[^\n])*+)\n?')
# The first line of three cells or more, or all that comes before a line with a value.
_UP_TO_ROWS = re.compile(
    rb".*?(?:[^,;\t|\r\n][,;\t|][^,;\t|\r\n]+[,;\t|][^,;\t|\r\n][^\r\n]*|(?=[\r\n][^\r\n]*\d[.,:/-]\d)|\Z)",
    re.DOTALL,
)


@dataclass(frozen=True)
class _Line:
    span: range
    delimiter: str
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell.strip()]

    @property
    def labels(self) -> list[str]:
        return [cell for cell in self.filled if len(cell) < 80 and not re.search(_VALUE, cell)]


def encoding_of(head: bytes, options: ReadOptions, label: str) -> str:
    """From the bytes above the rows. A header is short, so a reading with names that we know wins."""
    above = rb"(?s)(?:\xff\xfe|\xfe\xff)(?:..){2}|" if _numbered(options) else _UP_TO_ROWS
    size = next(re.finditer(above, head)).end()
    is_wide = b"\0" in head[: size + 2] and size > 0
    size -= size % 2 if is_wide else 0
    matches = from_bytes(head[:size], cp_isolation=_NARROW + _WIDE * is_wide, threshold=1)
    match = max(
        matches, key=lambda text: sum(map(names.is_known, re.split("[,;\t|\n]", str(text)))), default=None
    )
    if match is None or "\0" in str(match):
        raise VeilgridError(
            f"{label} is not in a format that Veilgrid reads. If it is text, give ", Option("encoding"), "."
        )
    return match.encoding


def find(head: str, options: ReadOptions, label: str) -> tuple[int, str, list[str]]:
    """The lines before the first row, the delimiter and the header's cells, blank if it has none."""
    lines = [
        _split(span, text, options.delimiter or _DELIMITERS)
        for span, text in islice(_records(head), _LINES_SEARCHED)
        if text.strip(_DELIMITERS + '"') and not re.match(r'"?sep=', text, re.IGNORECASE)
    ]
    if not lines:
        raise VeilgridError(f"{label} is empty.")
    if width := _numbered(options):
        # Any of these lines could have been added, so all must agree.
        marks = sorted({line.delimiter for line in lines if len(line.cells) >= width}) or [lines[0].delimiter]
        if len(marks) > 1:
            either = Sentence(Option("delimiter", marks[0]), " or ", Option("delimiter", marks[1]))
            raise VeilgridError(
                f"{label} has no header, and its first lines split in several ways. State which: ",
                either,
                ".",
            )
        return 0, marks[0], [""] * max(len(line.cells) for line in lines if line.delimiter == marks[0])
    usual_width = mode(len(line.cells) for line in lines)
    best = next((line for line in lines if _is_plainly_header(line, options, usual_width)), None)
    if best is None:
        rows = (line for line, below in zip_longest(lines, lines[1:]) if _is_row(line, below))
        row = next(rows, None)
        above = [line for line in lines if row is None or line.span.start < row.span.start]
        best = max(above, key=lambda line: len(line.filled), default=None)
        if row and (best is None or 2 * len(best.filled) <= len(row.filled)):
            return row.span.start, row.delimiter, [""] * len(row.cells)
    assert best is not None
    return best.span.stop, best.delimiter, best.cells


def _stated(options: ReadOptions) -> list[str]:
    roles = [
        name for role, name in options.columns.items() if (role, names.words(name)) != ("person", "file")
    ]
    return [*roles, *options.filter.columns]


def _numbered(options: ReadOptions) -> int:
    """The last column that is stated, if the place and all the rest are stated by number, or else 0."""
    numbers = [re.fullmatch(r"column(\d{1,4})", name) for name in _stated(options)]
    has_place = options.lon or options.point or options.zone
    return max(int(found[1]) for found in numbers if found) if has_place and all(numbers) else 0


def _records(head: str) -> Iterator[tuple[range, str]]:
    """Each line and the lines of the file that it spans: a spreadsheet's wrapped heading takes several."""
    start = 0
    for record in _RECORD.finditer(re.sub(r"\r\n?", "\n", head.lstrip("\ufeff"))):
        span = range(start, start := start + record[1].count("\n") + 1)
        yield span, record[1].replace("\n", " ")


def _is_plainly_header(line: _Line, options: ReadOptions, usual_width: int) -> bool:
    labels, stated = line.labels, _stated(options)
    if len(stated) > 1 and all(names.find(name, line.filled) for name in stated):
        return True
    if len(labels) < len(line.filled) / 2:
        return False
    places = names.places(labels)
    single = {place["point"] for place in places if "point" in place} | set(names.named("zone", labels))
    times = set(names.named("time", labels) + names.named("date", labels))
    is_full = len(labels) == len(line.cells) == usual_width
    return any("lon" in place for place in places) or bool(single - times and (times - single or is_full))


def _is_row(line: _Line, below: _Line | None) -> bool:
    values = [cell for cell in line.filled if re.search(_VALUE, cell)]
    has_values = len(values) > 1 or any(re.search(r"\d\.\d+[, ]+-?\d+\.\d", cell) for cell in values)
    return has_values and (below is None or len(line.cells) >= len(below.cells))


def _split(span: range, text: str, delimiters: str) -> _Line:
    """Commas may be decimal, and spaces are usually inside cells, so each is a later resort."""

    def rank(line: _Line) -> tuple[bool, float]:
        if len(line.cells) == 1:
            return False, 1
        if line.delimiter == " ":
            is_bare = all(re.search(_VALUE, cell) or names.is_known(cell) for cell in line.cells)
            return False, 1.5 if is_bare else 0
        return line.delimiter != "," and len(line.cells) > 2, len(line.cells) + (line.delimiter != ",") / 4

    readers = (
        (mark, csv.reader([text], delimiter=mark, skipinitialspace=mark != " ")) for mark in delimiters
    )
    return max((_Line(span, mark, next(reader)) for mark, reader in readers), key=rank)
