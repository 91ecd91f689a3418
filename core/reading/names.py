"""Proposes columns from their names alone, so that no row can sway the choice."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache

_START = (
    r"start|pick ?up|\bpu\b|origin|\bfrom\b|begin|depart|creat|\bopen|unlock|check ?out|occur|inicio|debut"
    r"|上车|开始|起点|起始|出发|借车"
)
_END = (
    r"\bend|stop(?! l)|drop ?off|\bdo\b|dest|\bto\b|arriv|clos|updat|modif|\bdue\b|return|\bfin\b"
    r"|下车|结束|终点|到达|还车|更新"
)
_PATTERNS = {
    "lon": r"longitud[eo]?|langengrad|(lon|lng|\blong)\b|^(lon|lng)|经度|經度|経度|경도|долгота",
    "lat": r"latitud[eo]?|breitengrad|lat\b|^lat(?![eit])|纬度|緯度|위도|широта",
    "x": r"\bx\b|^x(?=coord)|easting|rechtswert|^x(?=坐标)",
    "y": r"\by\b|^y(?=coord)|northing|hochwert|^y(?=坐标)",
    "point": r"geom|wkt|coord|koord|\bpoint\b|\blocation$|position$|geo ?point|latl[on]|l(on|ng)g?lat"
    r"|经纬度|坐标|位置",
    "time": r"\btime|time(\b|stamp)|\bts\b|\bat$|epoch|zeit|heure|\bhora\b|\btijd"
    r"|时间|時間|时刻|時刻|日時|시간|время",
    "date": r"\bdate|(?<!up)(?<!i)date\b|datum|fecha|^day$|日期|日付|날짜|дата",
    "zone": r"location ?id|zone|station ?(id|code|number)|community area|census tract|站点|区域",
}
_NOT_A_MOMENT = r"duration|zone|birth|elapsed|travel|wait|\b(in )?(secs?|mins?|minutes)$|^trip time$|时长"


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


def by_preference(columns: Iterable[str]) -> list[str]:
    def rank(column: str) -> tuple[int, bool]:
        name = words(column)
        return 2 if re.search(_END, name) else 0 if re.search(_START, name) else 1, " " in name

    return sorted(columns, key=rank)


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
    clocks, dates = named("time", columns), named("date", columns)
    dates = [date for date in dates if date not in clocks]
    found = []
    for column in by_preference(dict.fromkeys(clocks + dates + typed)):
        partners = [date for date in dates if column in clocks and column not in typed]
        same = [date for date in partners if _rest(date, "date") in (_rest(column, "time"), "")]
        same.sort(key=lambda date: not _rest(date, "date"))
        found.append({"time": column, "date": same[0]} if same else {"time": column})
    joined = {choice.get("date") for choice in found}
    return sorted(found, key=lambda choice: choice["time"] in joined)


def point_order(column: str) -> str:
    return "lon-lat" if re.search(r"(lon|lng).*lat|经纬|经度.*纬度|\bx ?y\b", words(column)) else "lat-lon"


def is_known(name: str) -> bool:
    return any(named(kind, [name]) for kind in _PATTERNS)


def _rest(column: str, kind: str) -> str:
    return re.sub(_PATTERNS[kind], "", words(column)).replace(" ", "")
