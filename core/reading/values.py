"""SQL that reads one value as a coordinate, a tally or an id. No rule looks at any other row.

What is written for typed columns and for ids runs on Spark too.
"""

from veilgrid.core.reading.database import number

_NUMBER = r"[-+−]?\d+(?:[.,]\d+)?(?:e[-+]?\d+)?°? ?[nsew]?"
_PAIR = rf"(?:^[(\[]?|\()\s*({_NUMBER})(?:\s*[,;，]\s*|\s+)({_NUMBER})\s*[)\]]?$"
GEOMETRY = r"^(srid|multi|point|linestring|polygon|geometrycoll|c\(|\[\s*\[)"
_POINT = r"^point \( *([^ ,()]+)[ ,]+([^ ,()]+)"
# The first vertex of WKT, of a list of pairs, or of R's c(x, y).
_VERTEX = (
    r"^(?:(?:srid=\d+;)?(?:multi)?(?:point|linestring)\s*z?m?\s*[( ]+|\[\s*\[\s*|c\()"
    r"([^ ,()]+)[ ,]+([^ ,()\]]+).*[)\]]$"
)
BLANKS = " \t\r\n\xa0\u200b\u3000\ufeff"
_MISSING = "'', 'na', 'n/a', '#n/a', '<na>', 'nan', 'null', 'none', chr(92) || 'n'"

# `list_transform([v], lambda p: ...)[1]` names v, so that it is worked out once, and only where needed.
MACROS = r"""
CREATE MACRO explode(items) AS unnest(items);
CREATE MACRO sequence(first, last) AS generate_series(first, last);
CREATE MACRO btrim(s, blanks) AS trim(s, blanks);
CREATE MACRO regexp_like(s, pattern) AS regexp_matches(s, pattern);
CREATE MACRO hash_of(s) AS ('0x' || left(md5(s), 15))::BIGINT;
CREATE MACRO plain(s) AS lower(trim(regexp_replace(
    translate(s, '０１２３４５６７８９．，：／－−–', '0123456789.,:/---'), '[\s\pZ\pC]+', ' ', 'g'), ' '''));
CREATE MACRO loose_number(s) AS list_transform([
    regexp_replace(plain(s), '^\((.*)\)$|^(.*)-$', '-\1\2')], lambda v: CASE
    WHEN regexp_full_match(v, '[nsew]? ?\d+° ?[\d.,]+[''′’].*') THEN
        list_sum(list_transform(regexp_extract_all(replace(v, ',', '.'), '[\d.]+'),
                                lambda part, i: TRY_CAST(part AS DOUBLE) / 60 ** (i - 1)))
    WHEN regexp_full_match(v, '-?\d{1,3}(,\d{3})+\.\d+') THEN TRY_CAST(replace(v, ',', '') AS DOUBLE)
    WHEN regexp_full_match(v, '-?\d{1,3}(\.\d{3})+,\d+')
        THEN TRY_CAST(replace(replace(v, '.', ''), ',', '.') AS DOUBLE)
    ELSE TRY_CAST(replace(regexp_replace(v, '^[nsew]|°? ?[nsew]?$|[ ''’]', '', 'g'), ',', '.') AS DOUBLE)
    END * if(regexp_matches(v, '^[sw]|^[^-].*[sw]$'), -1, 1))[1];
CREATE MACRO text_number(s) AS
    coalesce(TRY_CAST(s AS DOUBLE), TRY_CAST(replace(s, ',', '.') AS DOUBLE), loose_number(s));
"""


def is_integer(kind: str) -> bool:
    return kind.endswith(("INT", "INTEGER"))


def is_numeric(kind: str) -> bool:
    return kind in ("FLOAT", "DOUBLE") or kind.startswith("DECIMAL") or is_integer(kind)


def text(column: str) -> str:
    return f"CAST({column} AS STRING)"


def trimmed(value: str) -> str:
    return f"btrim({value}, '{BLANKS}')"


def tally(column: str, kind: str) -> str:
    """A number of things, or NULL. They are whole, so 1,234 and 1.234 are thousands, and 1.000 is open."""
    if is_numeric(kind):
        return f"CAST({column} AS DOUBLE)"
    value = f"trim({text(column)})"
    return rf"""CASE WHEN regexp_full_match({value}, '[1-9]\d?\d?\.000') THEN NULL
        WHEN regexp_full_match({value}, '[1-9]\d?\d?([,.]\d\d\d)+')
            THEN regexp_replace({value}, '\D', '', 'g')::DOUBLE
        ELSE text_number({value}) END"""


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
    value = text(column)
    return f"""CASE WHEN starts_with({value}, '{{') THEN TRY(st_astext(st_geomfromgeojson({value})))
        WHEN starts_with({value}, '010')
            THEN coalesce(TRY(st_astext(st_geomfromwkb(unhex({value})))), {value})
        ELSE {value} END"""


def point(column: str, kind: str, order: str | None, usual_order: str) -> str:
    """A struct of x and y, as text. With no `order`, a geometry has x first and a pair the `usual_order`."""
    vertex, pair = (["y", "x"] if each == "lat-lon" else ["x", "y"] for each in (order, order or usual_order))
    return rf"""list_transform([lower(trim({geometry_text(column, kind)}))], lambda v: CASE
        WHEN v LIKE 'point (%)' THEN regexp_extract(v, '{_POINT}', {vertex})::STRUCT(x VARCHAR, y VARCHAR)
        WHEN regexp_matches(v, '{GEOMETRY}')
            THEN regexp_extract(v, '{_VERTEX}', {vertex})::STRUCT(x VARCHAR, y VARCHAR)
        ELSE regexp_extract(v, '{_PAIR}', {pair})::STRUCT(x VARCHAR, y VARCHAR) END)[1]"""


def identifier(column: str, kind: str) -> str:
    """7, 7.0 and a 7 with blanks around it are one id, since an empty cell can turn a column's 7 into 7.0."""
    if kind in ("FLOAT", "DOUBLE"):
        # Past this size a float has lost digits, and two people could share it.
        exact = number(2.0**24 if kind == "FLOAT" else 2.0**53)
        return f"""CASE WHEN abs({column}) < {exact} THEN CASE WHEN {column} = floor({column})
            THEN {text(f"CAST({column} AS BIGINT)")} ELSE {text(column)} END END"""
    if is_integer(kind):
        return text(column)
    value = trimmed(text(column))
    is_plain = f"{text(column)} >= '0' AND NOT regexp_like({text(column)}, '[^0-9A-Za-z_-]|^[nN]')"
    return f"""CASE WHEN {is_plain} THEN {text(column)}
        WHEN length({value}) < 5 AND lower({value}) IN ({_MISSING}) THEN NULL
        WHEN {value} LIKE '%.%0'
            THEN coalesce(nullif(regexp_extract({value}, '^(-?[0-9]+)[.]0+$', 1), ''), {value})
        ELSE {value} END"""
