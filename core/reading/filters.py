"""Which rows to keep, by their own values. A value matches however a format spells it: 1 and 1.0 are one."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from veilgrid.core.errors import VeilgridError
from veilgrid.core.reading import names, values
from veilgrid.core.reading.database import number
from veilgrid.core.wording import Option

# Values by column, `COLUMN=VALUE` texts, or (column, value) pairs.
Where = Mapping[str, Any] | Iterable[Any]
MAX_CHARACTERS = 4000
# In text, 007 and 1E3 are codes. Programs that write an exponent give its sign.
_NUMBER = "[-+]?(0|[1-9][0-9]*)([.][0-9]*)?([eE][-+][0-9]{1,3})?"
_MOMENT = r"(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d)(:\d\d)?)?(?:Z|\+00(?::00)?)?"


@dataclass(frozen=True)
class Filter:
    """A row is kept if, in each column named, it has one of that column's values."""

    pairs: tuple[tuple[str, str], ...]

    @classmethod
    def parse(cls, where: Where | None) -> "Filter":
        conditions: Any = where or []
        if isinstance(where, Mapping):
            conditions = [(column, value) for column in where for value in _listed(column, where[column])]
        elif not _is_list(conditions):
            conditions = [where]
        # Names that differ only in case or spacing are one column's.
        given, spelt = list(map(_pair, conditions)), dict[str, str]()
        for column, _ in given:
            spelt[column] = names.find(column, set(spelt.values())) or column
        pairs = tuple(dict.fromkeys((spelt[column], value) for column, value in given))
        text = "".join(f"{column}={value}" for column, value in pairs)
        if len(text) > MAX_CHARACTERS:
            raise VeilgridError(Option("where"), f" takes at most {MAX_CHARACTERS:,} characters in all.")
        if re.search("[\0\ud800-\udfff]", text):
            raise VeilgridError(Option("where"), " holds bytes that are not text.")
        return cls(pairs)

    @property
    def columns(self) -> dict[str, list[str]]:
        """The values, by column."""
        found: dict[str, list[str]] = {}
        for column, value in self.pairs:
            found.setdefault(column, []).append(value)
        return found

    def keeps_the_same(self, other: "Filter") -> bool:
        ours, theirs = (
            {(names.find(column, self.columns), min(_spellings(value))) for column, value in each.pairs}
            for each in (self, other)
        )
        return ours == theirs

    def __str__(self) -> str:
        return " and ".join(
            f"{column} is " + " or ".join(f"“{value}”" if value else "blank" for value in listed)
            for column, listed in self.columns.items()
        )


def matches(column: str, kind: str, wanted: list[str]) -> str:
    """SQL, for DuckDB and Spark, for whether a cell holds one of the values. It is never NULL."""
    text = cell_text(column, kind)
    # As hex, since the two engines escape text differently.
    spellings = sorted({spelling for value in wanted for spelling in _spellings(value)})
    tests = [f"hex({text}) IN ({', '.join(repr(each.encode().hex().upper()) for each in spellings)})"]
    # A column of numbers has lost any leading zeros that its codes had.
    pattern = f"[0-9]+|{_NUMBER}" if values.is_numeric(kind) else _NUMBER
    numbers = [float(value) for value in wanted if re.fullmatch(pattern, value)]
    # Longer whole numbers match as text, since several share one double.
    most = float("inf") if kind in ("FLOAT", "DOUBLE") else 2**53
    if listed := ", ".join(number(each) for each in numbers if abs(each) < most):
        is_number = "true" if values.is_numeric(kind) else f"regexp_like({text}, '^{_NUMBER}$')"
        tests.append(f"coalesce({is_number} AND TRY_CAST({text} AS DOUBLE) IN ({listed}), false)")
    return f"({' OR '.join(tests)})"


def cell_text(column: str, kind: str) -> str:
    text = f"coalesce({values.text(column)}, '')"
    return text if values.is_numeric(kind) else values.trimmed(text)


def _spellings(value: str) -> set[str]:
    if value in ("", "nan", "NaN"):
        return {"", "nan", "NaN"}
    if value.lower() in ("true", "false"):
        return {value.lower(), value.title(), value.upper()}
    if whole := re.fullmatch(r"(-?(?:0|[1-9][0-9]*))(?:\.0*)?", value):
        return {whole[1], f"{whole[1]}.0"}
    if re.fullmatch(r"-?(0|[1-9][0-9]*)\.[0-9]+", value):
        return {value.rstrip("0")}
    if moment := re.fullmatch(_MOMENT, value):
        clock = (moment[2] or "00:00") + (moment[3] or ":00")
        parts = product(" T", (clock, clock.removesuffix(":00")), ("", "Z", "+00", "+00:00"))
        return {moment[1] + "".join(each) for each in parts} | ({moment[1]} if clock == "00:00:00" else set())
    return {value, *(unicodedata.normalize(form, value) for form in ("NFC", "NFD"))}


def _is_list(given: object) -> bool:
    return isinstance(given, Iterable) and not isinstance(given, str | bytes)


def _listed(column: str, given: Any) -> list[Any]:
    if not (listed := list(given) if _is_list(given) else [given]):
        raise VeilgridError(Option("where"), f" lists no value for {column!r}, so it would keep no row.")
    return listed


def _pair(condition: Any) -> tuple[str, str]:
    parts = condition.split("=", 1) if isinstance(condition, str) else condition
    if not (isinstance(parts, list | tuple) and len(parts) == 2 and str(parts[0]).strip()):
        raise VeilgridError(Option("where"), f" takes COLUMN=VALUE, such as kind=member, not {condition!r}.")
    column, value = parts
    return " ".join(str(column).split()), ("" if value is None else str(value)).strip(values.BLANKS)
