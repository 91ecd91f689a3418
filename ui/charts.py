"""The app's own charts. Altair is slow to import, so each loads it when first drawn."""

from itertools import cycle
from typing import Any

import pandas as pd

OURS, MUTED = "#14aaa0", "#8a8a9a"
POWERS = [0, *(10**power for power in range(7))]
SHAPE_COLOURS = [OURS, "#e08a00", "#5b8def", "#d1499b", "#7a9e1e", "#9a6fd6"]
_TICK = (
    "utcFormat(datum.value, span(domain('x')) > 2e10 ? '%-d %b %Y'"  # from eight months on
    " : !(utchours(datum.value) || utcminutes(datum.value)) ? '%a %-d %b'"
    " : span(domain('x')) > 1e8 ? '%-d %b %H:%M' : '%a %H:%M')"  # beyond a day, no midnight may be labelled
)
_CLOCK = "%a %-d %b %Y %H:%M"
_TRUTH = "True count"


def volume(edges: pd.DatetimeIndex, rows: Any) -> Any:
    """`edges` are the periods' starts, and then the last one's end."""
    import altair as alt

    table = pd.DataFrame({"time": _on_the_clock(edges), "rows": [*rows, rows[-1]]})
    chart = alt.Chart(table).mark_area(color=OURS, opacity=0.7, interpolate="step-after")
    return chart.encode(_time_axis(), alt.Y("rows:Q", title="Rows a period"))


def count_over_time(series: pd.DataFrame, shown: pd.DatetimeIndex | None = None) -> Any:
    """From a `series_table`, with the true count if it has one. `shown` is a start and an end to shade.

    No line joins times that differ in `stretch`.
    """
    import altair as alt

    table = _legible(series).assign(time=_on_the_clock(series.time)).drop(columns="end")
    table["alone"] = ~table.duplicated(["name", "stretch"], keep=False)
    base = alt.Chart(table).encode(_time_axis(), detail="stretch:N")
    alone = base.transform_filter("datum.alone").encode(color=_colour(table))  # a line needs two times
    when = alt.Tooltip("utcyearmonthdatehoursminutes(time):T", title="from", format=_CLOCK)
    layers = [
        *_with_intervals(base, table, [when], ",.0f"),
        alone.mark_rule(opacity=0.25, strokeWidth=4).encode(y="low:Q", y2="high:Q"),
        alone.mark_circle(opacity=1).encode(y="estimate:Q"),
    ]
    if shown is not None:
        start, end = _on_the_clock(shown)
        shading = alt.Chart(pd.DataFrame({"time": [start], "end": [end]}))
        style: Any = {
            "color": MUTED,
            "fillOpacity": 0.15,
            "stroke": MUTED,
            "strokeOpacity": 0.6,
            "clip": True,
        }
        layers.insert(0, shading.mark_rect(**style).encode(_time_axis(), x2="end:T"))
    return alt.layer(*layers)


def typical_day(table: pd.DataFrame) -> Any:
    """From `insights.typical_day`. Each period's mean spans it. The weekend's lines are dashed."""
    import altair as alt

    table, by_day = _legible(table), table.name.nunique() == 1 or table.name.equals(table.day)
    table = table.assign(name=table.day) if by_day else table
    # A step ends where the next begins, so each unbroken run of them needs one more point.
    same = table[["name", "day"]].eq(table[["name", "day"]].shift()).all(axis=1)
    table = table.assign(stretch=(~same | (table.hour - table.until.shift() > 1e-6)).cumsum())
    last = table.drop_duplicates("stretch", keep="last")
    table = pd.concat([table, last.assign(hour=last.until)])
    hour = alt.X("hour:Q", title=None).scale(nice=False)
    apart = 6 if table.hour.max() - table.hour.min() > 12 else 1
    hour = hour.axis(values=list(range(0, 49, apart)), labelExpr="format(datum.value % 24, '02d') + ':00'")
    base = alt.Chart(table).encode(hour, detail="stretch:N")
    about = ["day:N", alt.Tooltip("hour:Q", format=".3~f"), alt.Tooltip("periods:Q", title="mean of")]
    dash = alt.StrokeDash("day:N", title=None).scale(domain=["Weekday", "Weekend"], range=[[1, 0], [3, 2]])
    dash = dash.legend(None) if by_day else dash.legend(orient="bottom", offset=2)
    return alt.layer(*_with_intervals(base, table, about, ",.1f", "step-after", strokeDash=dash))


def change(table: pd.DataFrame) -> Any:
    """A row for each name, with the change as `estimate`, between `low` and `high`."""
    import altair as alt

    base = alt.Chart(table).encode(
        alt.Y("name:N", title=None, sort=None).axis(labelLimit=110),
        tooltip=["name:N", *_numbers(table, ",.0f", "before", "after")],
    )
    x = alt.X("low:Q", title="Change, with its 90% interval").axis(tickCount=4)
    layers = [
        alt.Chart(pd.DataFrame({"low": [0]})).mark_rule(color=MUTED).encode(x),
        base.mark_rule(color=OURS, opacity=0.35, strokeWidth=8).encode(x, x2="high:Q"),
        base.mark_circle(color=OURS, opacity=1, size=50).encode(x="estimate:Q"),
    ]
    if "truth" in table:
        layers.append(base.mark_tick(color=MUTED, thickness=2, size=14, opacity=1).encode(x="truth:Q"))
    return alt.layer(*layers)


def _with_intervals(
    base: Any, table: pd.DataFrame, about: list[Any], digits: str, join: Any = "linear", **lines: Any
) -> list[Any]:
    """A line in a band for each name. The truth is drawn too, if the table has it."""
    import altair as alt

    coloured = base.encode(color=_colour(table))
    width = 1.8 if len(table) < 400 else 1
    layers = [
        coloured.mark_area(opacity=0.25, interpolate=join).encode(alt.Y("low:Q", title=None), y2="high:Q"),
        coloured.mark_line(strokeWidth=width, interpolate=join).encode(y="estimate:Q", **lines),
        coloured.mark_circle(size=120, opacity=0).encode(
            y="estimate:Q", tooltip=["name:N", *about, *_numbers(table, digits)]
        ),
    ]
    if "truth" in table:
        truth = base.transform_calculate(name=repr(_TRUTH)).mark_line(strokeWidth=width, interpolate=join)
        layers.insert(1, truth.encode(y="truth:Q", color=_colour(table), **lines))
    return layers


def _legible(table: pd.DataFrame) -> pd.DataFrame:
    """Several shapes' true counts could not be told apart."""
    return table if table.name.nunique() == 1 else table.drop(columns="truth", errors="ignore")


def _names(table: pd.DataFrame) -> dict[str, str]:
    """The colour of each line."""
    colours = dict(zip(table.name.unique(), cycle(SHAPE_COLOURS)))
    return colours | ({_TRUTH: MUTED} if "truth" in table else {})


def _colour(table: pd.DataFrame) -> Any:
    import altair as alt

    colours = _names(table)
    colour = alt.Color("name:N", title=None).scale(domain=list(colours), range=list(colours.values()))
    return colour.legend(orient="top", offset=4, columns=3, labelLimit=85, symbolOpacity=1, columnPadding=6)


def _numbers(table: pd.DataFrame, digits: str, *first: str) -> list[Any]:
    import altair as alt

    names = [name for name in (*first, "estimate", "low", "high", "truth") if name in table]
    return [alt.Tooltip(f"{name}:Q", format=digits) for name in names]


def _on_the_clock(times: Any) -> pd.DatetimeIndex:
    """Clock times labelled as UTC, which keeps the browser from moving them to its own zone."""
    return pd.DatetimeIndex(times).tz_localize(None).tz_localize("UTC")


def _time_axis() -> Any:
    import altair as alt

    return alt.X("time:T", title=None).scale(type="utc").axis(labelExpr=_TICK, labelSeparation=12)


def caps(table: pd.DataFrame, chosen: int) -> Any:
    """The bias and the noise of each cap on a person's rows."""
    import altair as alt

    names = {"bias": "Bias from dropped rows", "noise": "Noise", "error": "Both"}
    long = table.rename(columns=names).melt(["cap", "rows_dropped"], list(names.values()), "line")
    colour = (
        alt.Color("line:N", title=None)
        .scale(domain=list(names.values()), range=["#e08a00", MUTED, OURS])
        .legend(orient="top")
    )
    x = alt.X("cap:Q", title="Cap").scale(type="log", nice=False).axis(values=list(table.cap), format="d")
    tooltip = [
        "cap",
        "line",
        alt.Tooltip("value", format=".1f"),
        alt.Tooltip("rows_dropped", title="rows dropped", format=".1%"),
    ]
    lines = (
        alt.Chart(long)
        .mark_line(point=True)
        .encode(
            x,
            alt.Y("value:Q", title="Error, in rows").scale(type="symlog").axis(values=POWERS),
            colour,
            tooltip=tooltip,
        )
    )
    return lines + alt.Chart(pd.DataFrame({"cap": [chosen]})).mark_rule(
        color=MUTED, strokeDash=[3, 3]
    ).encode(x)
