"""Proposes columns from their names alone, so that no row can sway the choice."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache

_START = (
    r"start|pick ?up|\bpu\b|origin|\bfrom\b|begin|depart|creat|\bopen|unlock|check ?out|occur|inicio|debut"
    r"|retiro|대여|上车|开始|起点|起始|出发|借车"
)
_END = (
    r"\bend|stop(?! l)|drop ?off|\bdo\b|dest|\bto\b|arriv|clos|updat|modif|\bdue\b|return|\bfin\b"
    r"|arribo|반납|下车|结束|终点|到达|还车|更新"
)
_PATTERNS = {
    "lon": r"longitud[eo]?|langengrad|(lon|lng|\blong)\b|^(lon|lng)|经度|經度|経度|경도|долгота",
    "lat": r"latitud[eo]?|breitengrad|lat\b|^lat(?![eit])|纬度|緯度|위도|широта",
    "x": r"\bx\b|^x(?=coord)|easting|rechtswert|^x(?=坐标)",
    "y": r"\by\b|^y(?=coord)|northing|hochwert|^y(?=坐标)",
    "point": r"geom|wkt|coord|koord|\bpoint\b|\blocation( \d)?$|position$|geo ?point|latl[on]"
    r"|l(on|ng)g?lat|polyline|经纬度|坐标|位置",
    "time": r"\btime|time(\b|stamp)|\bts\b|\bat$|epoch|zeit|heure|\bhora\b|\btijd"
    r"|时间|時間|时刻|時刻|日時|일시|시간|время",
    "date": r"\bdate|(?<!up)(?<!i)date\b|datum|fecha|^(day|month)$|日期|日付|날짜|дата",
    "zone": r"location ?id|zone|station ?(id|code|number)|community area|census tract|站点|区域",
}
_NOT_A_MOMENT = r"duration|zone|birth|elapsed|travel|wait|\b(in )?(secs?|mins?|minutes)$|^trip time$|时长|분$"
_WHOLE_TIME = r"timestamp|time stamp|date|\bts\b|\bat$|epoch"
_CLOCK = r"\btime\b"
_PARTS = {
    "year": r"\b(year|yr|jahr|annee|ano)\b|^年$",
    "month": r"\b(month|monat|mois|mes)\b|^月$",
    "day": r"\b(day( of month)?|tag|jour|dia)\b|^日$",
    "hour": r"\b(hour( of day)?|hr|stunde|heure|hora)\b|^小?时$",
    "minute": r"\b(minute|min|minuto)\b|^分$",
}
# A tally of what the rows are about. A trip's passenger_count or a post's like_count is not one.
_THINGS = (
    r"(people|persons?|pedestrians?|visitors?|visits?|bikes?|bicycles?|cycles?|cyclists?|vehicles?|traffic"
    r"|trips?|rides?|events?|cases?|total|hourly|daily|horaire|sum|of)"
)
_TALLY = (
    rf"({_THINGS} )*(counts?|cnt|tally|anzahl|comptage|volume)( {_THINGS})*|(n|num|number|total)( {_THINGS})+"
    r"|footfall|ridership|人数|数量|客流量?"
)


@lru_cache(maxsize=4096)
def words(name: str) -> str:
    """A name as lower-case words with no accents: 'PULocationID' is 'pu location id'."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", spaced))
    return " ".join(re.findall(r"[^\W\d_]+|\d+", unicodedata.normalize("NFC", plain).casefold()))


def find(name: str, columns: Iterable[str]) -> str | None:
    """The column of that name, or else the only one that differs in case, spacing or punctuation."""
    key = words(name).replace(" ", "")
    alike = [column for column in columns if words(column).replace(" ", "") == key]
    return name if name in alike else alike[0] if len(alike) == 1 else None


def unique(names: Iterable[object]) -> list[str]:
    """Column names with the blank ones filled in and the repeated ones numbered."""
    taken: list[str] = []
    for position, given in enumerate(names, 1):
        name = " ".join(str(given).split()) or f"column{position}"
        taken.append(f"{name} ({position})" if name in taken else name)
    return taken


def named(kind: str, columns: Iterable[str]) -> list[str]:
    """The columns named like a kind, with a trip's start first and its end last."""
    return by_preference(column for column in columns if re.search(_PATTERNS[kind], words(column)))


def tallies(columns: Iterable[str]) -> list[str]:
    return [column for column in columns if re.fullmatch(_TALLY, words(column))]


def by_preference(columns: Iterable[str]) -> list[str]:
    spelt = {column: words(column) for column in columns}
    has_end = any(re.search(_END, name) for name in spelt.values())

    def rank(column: str) -> tuple[int, bool]:
        name = spelt[column]
        # With no end, the rows are not trips, and a start is something else's.
        is_first = re.search(_START, name) or (name == "timestamp" and not has_end)
        return 2 if re.search(_END, name) else 0 if is_first else 1, " " in name

    return sorted(spelt, key=rank)


def places(columns: Iterable[str]) -> list[dict[str, str]]:
    """Each way to read a place, the likeliest first."""
    columns = list(columns)

    def pairs(across: str, up: str) -> list[dict[str, str]]:
        lons, lats = named(across, columns), named(up, columns)
        matched = [(x, y) for x in lons for y in lats if x != y and _rest(x, across) == _rest(y, up)]
        if not matched and len(lons) == len(lats) == 1 and lons != lats:
            matched = [(lons[0], lats[0])]
        return [{"lon": lon, "lat": lat} for lon, lat in matched]

    both = [column for column in named("lon", columns) if column in named("lat", columns)]
    axes = named("x", columns) + named("y", columns) + named("zone", columns)
    points = [{"point": column} for column in both + named("point", columns) if column not in axes]
    return pairs("lon", "lat") + points + pairs("x", "y")


def times(types: Mapping[str, str]) -> list[dict[str, str]]:
    """Each way to read a time, the likeliest first."""
    typed = [column for column, kind in types.items() if kind.startswith(("TIMESTAMP", "DATE"))]
    columns = [column for column in types if not re.search(_NOT_A_MOMENT, words(column))]
    clocks = named("time", columns)
    dates = [date for date in named("date", columns) if date not in clocks]
    years = {column: parts for column in columns if "month" in (parts := time_parts(column, None, columns))}
    pieces = {column for parts in years.values() for column in parts.values()}
    months = [date for date in dates if words(date) == "month" and date not in pieces]
    dates = [date for date in dates if date not in pieces and date not in months]
    has_day = any("day" in parts for parts in years.values())
    found, clocks_alone = [], []
    for column in by_preference(dict.fromkeys(clocks + dates + typed)):
        is_clock, name = column in clocks and column not in typed, words(column)
        same = [date for date in dates if _rest(date, "date") in (_rest(column, "time"), "")]
        if is_clock and same:
            found.append({"time": column, "date": min(same, key=lambda date: not _rest(date, "date"))})
        elif column not in clocks and (hour := _part(_PARTS["hour"], _rest(column, "date"), columns)):
            found.append({"time": hour, "date": column})
        elif is_clock and has_day and (re.search(_END, name) or not re.search(_WHOLE_TIME, name)):
            clocks_alone.append(column)
        else:
            found.append({"time": column})
    joined = {choice.get("date") for choice in found}
    found.sort(key=lambda choice: choice["time"] in joined)
    return found + [{"time": column} for column in [*years, *clocks_alone, *months]]


def time_parts(time: str, date: str | None, columns: Iterable[str]) -> dict[str, str]:
    """The columns that a time is put together from, by part. A year or an hour brings those named like it."""
    first = "hour" if date else "year"
    if not re.search(_PARTS[first], words(time)):
        return {"date": date, "time": time} if date else {}
    rest, columns = _without(_PARTS[first], time), list(columns)
    parts = {"date": date, first: time} if date else {first: time}
    for part in list(_PARTS)[list(_PARTS).index(first) + 1 :]:
        if part == "hour" and (clock := _part(_CLOCK, rest, columns)):
            return parts | {"time": clock}
        if not (column := _part(_PARTS[part], rest, columns)):
            break
        parts[part] = column
    if list(parts)[-1] == "day" and (clocks := named("time", columns)):
        parts["time"] = clocks[0]
    return parts if len(parts) > 1 or not rest else {}


def _part(pattern: str, rest: str, columns: list[str]) -> str | None:
    alike = (name for name in columns if re.search(pattern, words(name)))
    return next((name for name in alike if _without(pattern, name) == rest), None)


def scale(column: str) -> int:
    """Google's latitudeE7 is degrees times ten to the seventh."""
    found = re.search(r"\be ([5-7])$", words(column))
    return 10 ** int(found[1]) if found else 1


def point_order(column: str) -> str:
    return "lon-lat" if re.search(r"(lon|lng).*lat|经纬|经度.*纬度|\bx ?y\b", words(column)) else "lat-lon"


def is_known(name: str) -> bool:
    return any(named(kind, [name]) for kind in _PATTERNS)


def _rest(column: str, kind: str) -> str:
    return _without(_PATTERNS[kind], column)


def _without(pattern: str, column: str) -> str:
    return re.sub(pattern, "", words(column)).replace(" ", "")
