"""SQL that reads one value as a time. No rule looks at any other row.

A time is a stamp: twice its microseconds since 1970, plus 1 if it is an instant and not a clock reading.
What is written for typed columns runs on Spark too.
"""

from collections.abc import Iterable, Mapping

import pandas as pd

from veilgrid.core.reading.values import is_numeric, text
from veilgrid.core.time.periods import on_clock, parse_zone

OPEN_DATE = r"^\s*(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d\d\d\d|\d\d)(?:\D|$)"
_ISO = r"[12]\d{3}[-/]\d\d?[-/]\d\d?[T ]\d\d?:\d\d(:\d\d(\.\d+)?)?"
_SPREADSHEET_1970 = 25569

# This only cuts a text into its date, clock and zone. DuckDB reads each of them.
_FIELD = r"(\d{1,4}|[a-z]{3})(?:[a-z]*?)"
_WRITTEN = (
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"{_FIELD}[-/. 年]+{_FIELD}(?:[-/., 月]+(\d{{1,4}}))?[月日.]?"
    r"(?:(?:[t_ ,:日]+|,? at | - )(上午|下午)? ?(\d\d?)"
    r"(?:[:h.时](\d\d)分?(?:[:.]?(\d\d)秒?(?:[.,](\d+))?)?|h)"
    r" ?(?:([ap])\.?m\b\.?)? ?(z|utc|gmt|[a-z]+/[-+/\w]+)?(?:([+-])(\d\d?):?(\d\d)?)?(?: ?utc| ?[(\[].*)?)?$"
)
_PIECES = "a b c half hour minute second fraction meridiem zone sign zone_hour zone_minute"
_ORDERS = {"dmy": ["%d %m %y", "%d %m %Y"], "mdy": ["%m %d %y", "%m %d %Y"], "ymd": ["%y %m %d"], None: []}
_USUAL_CLOCKS = {"%M": "%I:%M:%S %p", "%:%:%": "%H:%M:%S", "%": "%H:%M"}

# `list_transform([v], lambda p: ...)[1]` names v, so that it is worked out once, and only where needed.
MACROS = rf"""
CREATE MACRO compact_us(n) AS epoch_us(try_strptime(CAST(n AS BIGINT)::VARCHAR, '%Y%m%d%H%M%S'));
CREATE MACRO iso_stamp(s) AS CASE
    WHEN regexp_full_match(s, '{_ISO}') THEN epoch_us(TRY_CAST(s AS TIMESTAMP)) * 2
    WHEN regexp_full_match(s, '{_ISO}(Z|[+-]\d\d(:?\d\d)?)') THEN epoch_us(TRY_CAST(s AS TIMESTAMPTZ)) * 2 + 1
    END;
CREATE MACRO pieces_of(s) AS regexp_extract(regexp_replace(regexp_replace(plain(s),
    '^(\d{{4}})(\d\d)(\d\d)[t ](\d\d):?(\d\d)', '\1-\2-\3 \4:\5'),
    '^(\w+ [a-z]+ \d+)( \d+:.*)( \d{{4}})$', '\1\3\2'), '{_WRITTEN}', {_PIECES.split()});
CREATE MACRO clock_us(p) AS epoch_us(TRY_CAST(concat(lpad(p.hour, 2, '0'), ':', lpad(p.minute, 2, '0'), ':',
    least(lpad(p.second, 2, '0'), '59'), '.', p.fraction) AS TIME));
CREATE MACRO day_clock_us(p) AS CASE p.meridiem || p.half WHEN '' THEN clock_us(p)
    ELSE clock_us(p) % 43200000000 + if(p.meridiem = 'p' OR p.half = '下午', 43200000000, 0) END;
CREATE MACRO zoned_stamp(us, p) AS CASE p.zone || p.sign WHEN '' THEN us * 2 ELSE 1 + 2 * epoch_us(TRY_CAST(
    make_timestamp(us)::VARCHAR || CASE WHEN p.sign = '' THEN if(p.zone = 'z', 'Z', ' ' || p.zone)
        ELSE p.sign || lpad(p.zone_hour, 2, '0') || ':' || lpad(p.zone_minute, 2, '0') END
    AS TIMESTAMPTZ)) END;
"""


def is_moment(kind: str) -> bool:
    return kind == "DATE" or kind.startswith("TIMESTAMP")


def stamp(column: str, kind: str, date_order: str | None) -> str:
    if is_moment(kind):
        time = f"CAST({column} AS TIMESTAMP)" if kind == "TIMESTAMPTZ_NS" else column
        limited = f"greatest(least(epoch_us({time}), {10**17}), {-(10**17)})"
        return f"CASE WHEN {column} IS NOT NULL THEN {limited} * 2 + {int('Z' in kind)} END"
    if is_numeric(kind):
        return _numeric_stamp(f"CAST({column} AS DOUBLE)")
    value = text(column)
    day = _day(date_order)
    return rf"""coalesce(CASE
        WHEN {value} LIKE '20__-__-_____:__:__' THEN epoch_us(TRY_CAST({value} AS TIMESTAMP)) * 2
        {_usual_open_dates(value, date_order) if date_order in ("dmy", "mdy") else ""}
        WHEN regexp_full_match({value}, '\s*[\d.,]+([eE]\+?\d+)?\s*')
            THEN list_transform([text_number({value})], lambda n: {_numeric_stamp("n")})[1]
        ELSE iso_stamp({value}) END,
        list_transform([pieces_of({value})], lambda p: zoned_stamp({day} + day_clock_us(p), p))[1])"""


def _day(date_order: str | None) -> str:
    """The day that the pieces `p` name. A format that fails is slow, so each shape has its own list."""
    formats = {
        "length(p.a) = 4": ["%Y %m %d", "%Y %b %d", "%Y %m", "%Y %b"],
        "p.c = ''": ["%b %Y", "%m %Y"],
        "p.a >= 'a'": ["%b %d %y", "%b %d %Y"],
        "p.b >= 'a' AND length(p.c) = 4": ["%d %b %Y"],
        "p.b >= 'a'": ["%y %b %d" if date_order == "ymd" else "%d %b %y"],
        "true": _ORDERS[date_order],
    }
    day = "concat_ws(' ', p.a, p.b, nullif(p.c, ''))"
    cases = (f"WHEN {shape} THEN try_strptime({day}, {each})" for shape, each in formats.items() if each)
    return f"epoch_us(CASE {' '.join(cases)} END)"


def _numeric_stamp(value: str) -> str:
    """The size of a number tells its unit, for any time from 1974 to 2100."""
    return f"""CASE
        WHEN {value} >= 1e8 AND {value} < 1e10 THEN CAST(round({value} * 1e6) AS BIGINT) * 2 + 1
        WHEN {value} BETWEEN 190001 AND 219912 THEN compact_us({value} * 1e8 + 1e6) * 2
        WHEN {value} BETWEEN 19000101 AND 21991231 THEN compact_us({value} * 1e6) * 2
        WHEN {value} BETWEEN 1.9e11 AND 2.2e11 THEN compact_us({value} * 100) * 2
        WHEN {value} >= 1e11 AND {value} < 1e13 THEN CAST(round({value} * 1e3) AS BIGINT) * 2 + 1
        WHEN {value} BETWEEN 1.9e13 AND 2.2e13 THEN compact_us({value}) * 2
        WHEN {value} >= 1e14 AND {value} < 1e16 THEN CAST(round({value}) AS BIGINT) * 2 + 1
        WHEN {value} >= 1e17 AND {value} < 1e19 THEN CAST(floor({value} / 1e3) AS BIGINT) * 2 + 1
        WHEN {value} BETWEEN 27000 AND 73000
            THEN CAST(round(({value} - {_SPREADSHEET_1970}) * 86400) AS BIGINT) * 2000000
        END"""


def _usual_open_dates(value: str, date_order: str | None) -> str:
    """WHEN clauses for the commonest forms, since cutting a text into pieces is ten times as slow."""
    day = "%d/%m/" if date_order == "dmy" else "%m/%d/"
    slashed = f"replace(replace({value}, '.', '/'), '-', '/')"

    def read(time: str) -> str:
        cases = (
            f"WHEN {time} LIKE '%/{digits} %:{clock}' THEN try_strptime({time}, '{day}{year} {form}')"
            for digits, year in (("__", "%y"), ("____", "%Y"))
            for clock, form in _USUAL_CLOCKS.items()
        )
        return f"epoch_us(CASE {' '.join(cases)} END) * 2"

    return rf"""WHEN contains({value}[:3], '/') THEN {read(value)}
        WHEN regexp_matches({value}, '^\d\d?[-.]\d\d?[-.]\d+ ')
            THEN list_transform([{slashed}], lambda v: {read("v")})[1]"""


def joined(parts: Mapping[str, str]) -> str:
    """One text from columns by their part: date, or year, month and day; then time, or hour and minute."""
    field = {part: rf"regexp_replace(trim({text(column)}), '\.0$', '')" for part, column in parts.items()}
    if "year" in parts:
        day = (
            f"concat_ws('-', {', '.join(field[part] for part in ('year', 'month', 'day') if part in parts)})"
        )
        day = day if "month" in parts else f"{day} || '-1'"
    else:
        day = rf"regexp_replace({field['date']}, '(?i)[T ](0?0:00|12:00[:0]* AM).*$', '')"
        day = rf"regexp_replace({day}, '^(\d{{4}})(\d\d)(\d\d)$', '\1-\2-\3')"
    if not (given := field.get("time") or field.get("hour")):
        return day
    clock = rf"regexp_replace({given}, '^(1899|1900|1970)-\d\d-\d\d[T ]', '')"
    minutes = f"coalesce(':' || lpad({field.get('minute', 'NULL')}, 2, '0'), 'h')"
    hour = rf"""WHEN regexp_matches({day}, ':') AND contains({given}, ':') IS NOT TRUE THEN {day}
        WHEN regexp_full_match({given}, '(?i)\d\d?( ?[ap]m)?')
            THEN {day} || ' ' || regexp_replace({given}, '\d+', '\0' || {minutes})"""
    usual = ""
    if "date" in parts:
        date, time = text(parts["date"]), text(parts.get("time") or parts["hour"])
        usual = f"WHEN {date} LIKE '____-__-__' AND {time} LIKE '__:__%' THEN {date} || ' ' || {time}"
    return rf"""CASE {usual} {hour if "hour" in parts else ""}
        WHEN regexp_matches({clock}, '^(\d\d?[:h时]\d\d|[上下]午|\d{{3,6}}$|\d\d?\.\d\d$)')
            THEN {day} || ' ' || regexp_replace({clock}, '^(\d\d?)(\d\d)(\d\d)?$', '\1:\2\3')
        ELSE {given} END"""


def first_and_last(stamps: Iterable[int], read_in: str, shown_in: str) -> tuple[pd.Timestamp, pd.Timestamp]:
    """The earliest and latest of some stamps, whose clock readings are in the zone `read_in`."""
    times = [
        pd.Timestamp(stamp >> 1, unit="us", tz="UTC")
        if stamp & 1
        else on_clock(pd.Timestamp(stamp >> 1, unit="us"), parse_zone(read_in))
        for stamp in stamps
    ]
    return min(times).tz_convert(parse_zone(shown_in)), max(times).tz_convert(parse_zone(shown_in))
