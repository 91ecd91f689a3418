"""SQL that reads one value as a time, a coordinate or an id. No rule looks at any other row.

A time is a stamp: twice its microseconds since 1970, plus 1 if it is an instant and not a clock reading.
What is written for typed columns runs on Spark too, given `epoch_us`, `compact_us` and `hash_of`.
"""

from veilgrid.core.reading.database import Connection, number

_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH = rf"(?:{_MONTHS})[a-z]*"
_CLOCK = (
    r"(上午|下午)?\s*(\d{1,2})[:h.时](\d\d)分?(?:[:.]?(\d\d)秒?(?:[.,](\d+))?)?\s*(?:([ap])\.?m\.?)?"
    r"\s*(z|utc|gmt)?(?:([+-])(\d\d?):?(\d\d)?)?(?:\s*utc|\[.*\])?"
)
_WRITTEN = (
    rf"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(\d{{1,4}}|{_MONTH})(?:st|nd|rd|th)?[-/. 年]+"
    rf"(\d\d?|{_MONTH})(?:st|nd|rd|th)?[-/., 月]+(\d{{1,4}})[日.]?(?:(?:[t_ ,:日]+|,? at | - ){_CLOCK})?$"
)
_PARTS = "a, b, c, half, hour, minute, second, fraction, meridiem, utc, sign, off_hour, off_minute"
_ISO = r"[12]\d{3}[-/]\d\d?[-/]\d\d?[T ]\d\d?:\d\d(:\d\d(\.\d+)?)?"
_USUAL_CLOCKS = {
    r"\d\d?:\d\d:\d\d": "%H:%M:%S",
    r"\d\d?:\d\d": "%H:%M",
    r"\d\d?:\d\d:\d\d [AP]M": "%I:%M:%S %p",
}
OPEN_DATE = r"^\s*(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d\d\d\d|\d\d)(?:\D|$)"
_NUMBER = r"[-+−]?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?°? ?[nsew]?"
_PAIR = rf"^[(\[]?\s*({_NUMBER})(?:\s*[,;，]\s*|\s+)({_NUMBER})\s*[)\]]?$"
_WKT = r"^(?:srid=\d+;)?(?:multi)?point\s*z?m?\s*[( ]+([^ ,()]+)\s+([^ ,()]+)[^,]*\)$"
_MISSING = "'', 'na', 'n/a', '#n/a', '<na>', 'nan', 'null', 'none', chr(92) || 'n'"
_SPREADSHEET_1970 = 25569


def _numeric_stamp(value: str) -> str:
    """The size of a number tells its unit, for any time from 1974 to 2100."""
    return f"""CASE
        WHEN {value} >= 1e8 AND {value} < 1e10 THEN CAST(round({value} * 1e6) AS BIGINT) * 2 + 1
        WHEN {value} BETWEEN 19000101 AND 21991231 THEN compact_us({value} * 1e6) * 2
        WHEN {value} BETWEEN 1.9e11 AND 2.2e11 THEN compact_us({value} * 100) * 2
        WHEN {value} >= 1e11 AND {value} < 1e13 THEN CAST(round({value} * 1e3) AS BIGINT) * 2 + 1
        WHEN {value} BETWEEN 1.9e13 AND 2.2e13 THEN compact_us({value}) * 2
        WHEN {value} >= 1e14 AND {value} < 1e16 THEN CAST(round({value}) AS BIGINT) * 2 + 1
        WHEN {value} >= 1e17 AND {value} < 1e19 THEN CAST(floor({value} / 1e3) AS BIGINT) * 2 + 1
        WHEN {value} BETWEEN 27000 AND 73000
            THEN CAST(round(({value} - {_SPREADSHEET_1970}) * 86400) AS BIGINT) * 2000000
        END"""


# `list_transform([v], lambda p: ...)[1]` names v, so that it is worked out once, and only where needed.
_MACROS = rf"""
CREATE MACRO compact_us(n) AS epoch_us(try_strptime(CAST(n AS BIGINT)::VARCHAR, '%Y%m%d%H%M%S'));
CREATE MACRO hash_of(s) AS ('0x' || left(md5(s), 15))::BIGINT;
CREATE MACRO plain(s) AS lower(trim(regexp_replace(
    translate(s, '０１２３４５６７８９．，：／－−–', '0123456789.,:/---'), '[\s\pZ\pC]+', ' ', 'g'), ' '''));
CREATE MACRO whole(s) AS coalesce(TRY_CAST(s AS BIGINT), 0);
CREATE MACRO month_of(s) AS
    coalesce(TRY_CAST(s AS BIGINT), list_position(string_split('{_MONTHS}', '|'), left(s, 3)));
CREATE MACRO day_us(y, m, d) AS epoch_us(TRY_CAST(
    CASE length(y) WHEN 4 THEN y WHEN 2 THEN if(y < '69', '20', '19') || y END
    || '-' || month_of(m) || '-' || d AS DATE));
CREATE MACRO written_stamp(p, date_order) AS 2 * (
    CASE WHEN p.a >= 'a' THEN day_us(p.c, p.a, p.b)
         WHEN length(p.a) = 4 OR date_order = 'ymd' THEN day_us(p.a, p.b, p.c)
         WHEN p.b >= 'a' OR date_order = 'dmy' THEN day_us(p.c, p.b, p.a)
         WHEN date_order = 'mdy' THEN day_us(p.c, p.a, p.b) END
    + CASE WHEN whole(p.hour) * 60 + whole(p.minute) <= 1440 AND p.minute < '60' AND p.second <= '60' THEN
        3600000000 * CASE WHEN p.meridiem = 'p' OR p.half = '下午' THEN whole(p.hour) % 12 + 12
                          WHEN p.meridiem = 'a' OR p.half = '上午' THEN whole(p.hour) % 12
                          ELSE whole(p.hour) END
        + 60000000 * whole(p.minute) + 1000000 * whole(p.second) + whole(rpad(p.fraction, 6, '0')) END
    - if(p.sign = '-', -60000000, 60000000) * (60 * whole(p.off_hour) + whole(p.off_minute))
    ) + (p.utc || p.sign <> '')::BIGINT;
CREATE MACRO iso_stamp(s) AS CASE
    WHEN regexp_full_match(s, '{_ISO}') THEN epoch_us(TRY_CAST(s AS TIMESTAMP)) * 2
    WHEN regexp_full_match(s, '{_ISO}(Z|[+-]\d\d(:?\d\d)?)') THEN epoch_us(TRY_CAST(s AS TIMESTAMPTZ)) * 2 + 1
    END;
CREATE MACRO loose_stamp(s, date_order) AS list_transform([regexp_extract(
        regexp_replace(plain(s), '^(\d{{4}})(\d\d)(\d\d)[t ](\d\d):?(\d\d)', '\1-\2-\3 \4:\5'),
        '{_WRITTEN}', string_split('{_PARTS}', ', '))], lambda p: written_stamp(p, date_order))[1];
CREATE MACRO loose_number(s) AS list_transform([
    regexp_replace(plain(s), '^\((.*)\)$|^(.*)-$', '-\1\2')], lambda v: CASE
    WHEN regexp_full_match(v, '[nsew]? ?\d+° ?[\d.,]+[''′’].*') THEN
        list_sum(list_transform(regexp_extract_all(replace(v, ',', '.'), '[\d.]+'),
                                lambda part, i: TRY_CAST(part AS DOUBLE) / 60 ** (i - 1)))
    WHEN regexp_full_match(v, '-?\d{{1,3}}(,\d{{3}})+\.\d+') THEN TRY_CAST(replace(v, ',', '') AS DOUBLE)
    WHEN regexp_full_match(v, '-?\d{{1,3}}(\.\d{{3}})+,\d+')
        THEN TRY_CAST(replace(replace(v, '.', ''), ',', '.') AS DOUBLE)
    ELSE TRY_CAST(replace(regexp_replace(v, '^[nsew]|°? ?[nsew]?$|[ ''’]', '', 'g'), ',', '.') AS DOUBLE)
    END * if(regexp_matches(v, '^[sw]|^[^-].*[sw]$'), -1, 1))[1];
CREATE MACRO text_number(s) AS
    coalesce(TRY_CAST(s AS DOUBLE), TRY_CAST(replace(s, ',', '.') AS DOUBLE), loose_number(s));
"""


def define_macros(connection: Connection) -> None:
    connection.execute(_MACROS)


def is_numeric(kind: str) -> bool:
    return kind in ("FLOAT", "DOUBLE") or kind.startswith("DECIMAL") or kind.endswith(("INT", "INTEGER"))


def is_moment(kind: str) -> bool:
    return kind == "DATE" or kind.startswith("TIMESTAMP")


def text(column: str) -> str:
    return f"CAST({column} AS STRING)"


def stamp(column: str, kind: str, date_order: str | None) -> str:
    if is_moment(kind):
        limited = f"greatest(least(epoch_us({column}), {10**17}), {-(10**17)})"
        return f"CASE WHEN {column} IS NOT NULL THEN {limited} * 2 + {int('ZONE' in kind)} END"
    if is_numeric(kind):
        return _numeric_stamp(f"CAST({column} AS DOUBLE)")
    value = text(column)
    return rf"""coalesce(CASE
        WHEN {value} LIKE '20__-__-_____:__:__' THEN epoch_us(TRY_CAST({value} AS TIMESTAMP)) * 2
        {_usual_open_dates(value, date_order) if date_order in ("dmy", "mdy") else ""}
        WHEN regexp_full_match({value}, '\s*[\d.,]+([eE]\+?\d+)?\s*')
            THEN list_transform([text_number({value})], lambda n: {_numeric_stamp("n")})[1]
        ELSE iso_stamp({value}) END, loose_stamp({value}, '{date_order}'))"""


def _usual_open_dates(value: str, date_order: str | None) -> str:
    """WHEN clauses for the commonest forms, since `loose_stamp` is ten times as slow."""
    day, month_day = ("%d/%m/%Y", r"\2-\1") if date_order == "dmy" else ("%m/%d/%Y", r"\1-\2")
    readings = {
        rf"\d\d?/\d\d?/[12]\d{{3}} {pattern}": f"try_strptime({value}, '{day} {clock}')"
        for pattern, clock in _USUAL_CLOCKS.items()
    }
    for year, century in ((r"[12]\d{3}", ""), (r"[0-5]\d", "20")):
        date = rf"^(\d\d?)[-/.](\d\d?)[-/.]({year}) "
        reordered = rf"regexp_replace({value}, '{date}', '{century}\3-{month_day} ')"
        readings[date + r"\d\d?:\d\d(:\d\d)?"] = f"TRY_CAST({reordered} AS TIMESTAMP)"
    return " ".join(
        f"WHEN regexp_full_match({value}, '{pattern}') THEN epoch_us({time}) * 2"
        for pattern, time in readings.items()
    )


def with_date(date: str, time: str) -> str:
    """The two as one text, where the time is only a time of day. A midnight on the date is dropped."""
    day = rf"regexp_replace(trim({text(date)}), '(?i)([T ](0?0:00|12:00[:0]* AM).*|\.0)$', '')"
    clock = rf"regexp_replace(trim({text(time)}), '^(1899|1900|1970)-\d\d-\d\d[T ]', '')"
    is_clock = rf"regexp_matches({clock}, '^(\d\d?[:h时]\d\d|[上下]午|\d{{4}}$|\d{{6}}$|\d\d?\.\d\d$)')"
    dashed = rf"regexp_replace({day}, '^(\d{{4}})(\d\d)(\d\d)$', '\1-\2-\3')"
    colons = rf"regexp_replace({clock}, '^(\d\d)(\d\d)', '\1:\2')"
    return f"CASE WHEN {is_clock} THEN {dashed} || ' ' || {colons} ELSE {text(time)} END"


def coordinate(column: str, kind: str, projected: bool = False) -> str:
    if is_numeric(kind):
        return f"CAST({column} AS DOUBLE)"
    value = text(column)
    if not projected:
        return f"text_number({value})"
    return rf"""CASE WHEN regexp_full_match({value}, '-?\d{{1,3}}(,\d{{3}})+')
        THEN replace({value}, ',', '')::DOUBLE ELSE text_number({value}) END"""


def geometry_text(column: str, kind: str) -> str:
    """WKT, or whatever text the column holds."""
    if kind == "BLOB":
        return f"TRY(st_astext(st_geomfromwkb({column})))"
    if kind.startswith("STRUCT(x "):
        return f"'POINT (' || {column}.x || ' ' || {column}.y || ')'"
    return text(column)


def point(column: str, kind: str, order: str) -> str:
    """A struct of x and y, as text. WKT always has x first."""
    value = f"lower(trim({geometry_text(column, kind)}))"
    pair = "['x', 'y']" if order == "lon-lat" else "['y', 'x']"
    return f"""list_transform([{value}], lambda v: CASE WHEN contains(v, 'point')
        THEN regexp_extract(v, '{_WKT}', ['x', 'y'])
        ELSE regexp_extract(v, '{_PAIR}', {pair})::STRUCT(x VARCHAR, y VARCHAR) END)[1]"""


def identifier(column: str, kind: str) -> str:
    """7, 7.0 and ' 7' are one id, since a blank elsewhere in a column is enough to turn 7 into 7.0."""
    if kind in ("FLOAT", "DOUBLE"):
        # Past this size a float has lost digits, and two people could share it.
        exact = number(2.0**24 if kind == "FLOAT" else 2.0**53)
        return f"""CASE WHEN abs({column}) < {exact} THEN CASE WHEN {column} = floor({column})
            THEN {text(f"CAST({column} AS BIGINT)")} ELSE {text(column)} END END"""
    if kind.endswith(("INT", "INTEGER")):
        return text(column)
    value = f"trim({text(column)})"
    return f"""CASE WHEN length({value}) < 5 AND lower({value}) IN ({_MISSING}) THEN NULL
        WHEN {value} LIKE '%.%0'
            THEN coalesce(nullif(regexp_extract({value}, '^(-?[0-9]+)[.]0+$', 1), ''), {value})
        ELSE {value} END"""
