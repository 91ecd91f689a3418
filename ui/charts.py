"""The app's own charts. Altair is slow to import, so each loads it when first drawn."""

from datetime import datetime
from typing import Any

import pandas as pd

OURS, MUTED = "#14aaa0", "#8a8a9a"
POWERS = [0, *(10**power for power in range(7))]
_TICK = "utcFormat(datum.value, utchours(datum.value) || utcminutes(datum.value) ? '%a %H:%M' : '%a %-d %b')"
_CLOCK = "%a %-d %b %H:%M"


def volume(starts: pd.DatetimeIndex, rows: Any) -> Any:
    import altair as alt

    table = pd.DataFrame({"time": _on_the_clock(starts), "rows": rows})
    chart = alt.Chart(table).mark_area(color=OURS, opacity=0.7, interpolate="step")
    return chart.encode(_time_axis(), alt.Y("rows:Q", title="Rows a period"))


def count_over_time(series: pd.DataFrame, now: datetime) -> Any:
    """From time, estimate, low and high, with the true count if there is one.

    No line joins periods that differ in `stretch`, if that is given.
    """
    import altair as alt

    names = {"truth": "True count", "estimate": "Estimate"}
    lines = [name for column, name in names.items() if column in series]
    table = series.assign(time=_on_the_clock(series.time)).rename(columns=names)
    table["stretch"] = series.get("stretch", 0)
    table["alone"] = ~table.stretch.duplicated(keep=False)
    base = alt.Chart(table).encode(_time_axis(), detail="stretch:N")
    alone = base.transform_filter("datum.alone")  # a line needs two periods
    colour = (
        alt.Color("line:N", title=None)
        .scale(domain=lines, range=[MUTED, OURS][-len(lines) :])
        .legend(orient="top")
    )
    when = alt.Tooltip("utcyearmonthdatehoursminutes(time):T", title="period", format=_CLOCK)
    return alt.layer(
        base.mark_area(color=OURS, opacity=0.25).encode(alt.Y("low:Q", title=None), alt.Y2("high:Q")),
        base.transform_fold([*lines], as_=["line", "count"])
        .mark_line(strokeWidth=1.8)
        .encode(y="count:Q", color=colour),
        alone.mark_rule(color=OURS, opacity=0.25, strokeWidth=4).encode(y="low:Q", y2="high:Q"),
        alone.mark_circle(color=OURS, opacity=1).encode(y="Estimate:Q"),
        base.mark_rule(strokeWidth=6, opacity=0).encode(
            tooltip=[when, *(f"{name}:Q" for name in [*lines, "low", "high"])]
        ),
        alt.Chart(pd.DataFrame({"time": _on_the_clock([now])}))
        .mark_rule(color=MUTED, strokeDash=[3, 3])
        .encode(_time_axis()),
    )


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
