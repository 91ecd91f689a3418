"""What Explore and the viewer both say about shapes: answers, a ranking, charts over time, and hot spots."""

import html
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from veilgrid.core.errors import VeilgridError
from veilgrid.core.querying.insights import hot_spots
from veilgrid.core.space.grid import Grid
from veilgrid.core.viewing.brush import Stretch, Times
from veilgrid.core.viewing.drawing import Drawing, Shape
from veilgrid.core.viewing.inquiry import Inquiry, Source
from veilgrid.core.viewing.summed import blank_panel, district_view, scale_for
from veilgrid.core.viewing.task import Task
from veilgrid.core.viewing.views import Panel, Scale
from veilgrid.core.viewing.visit import MAX_CHARTED, Visit
from veilgrid.ui import charts
from veilgrid.ui.widgets import action, live, say, tabs

_HEADINGS = {  # only about four numbers fit the panel, so a change that was asked for comes first
    "rank": "#",
    "name": "Shape",
    "change": "Change",
    "change_low": "Its low",
    "change_high": "Its high",
    "true_change": "True change",
    "estimate": "Estimate",
    "truth": "True",
    "low": "Low",
    "high": "High",
    "per_km2": "Per km²",
}


def _redraw_when_done(task: Task[Any]) -> None:
    """For a task whose result the page has had to do without."""

    def draw() -> None:
        if task.result is not None:
            st.rerun()
        if not task.error:
            st.progress(task.fraction, "Working it out…")

    live(draw, task, seconds=0.3)


@dataclass(frozen=True)
class Questions:
    """`source` gives None for a stretch whose periods are not all released yet."""

    visit: Visit
    grid: Grid
    shapes: Drawing
    times: Times
    source: Callable[[Stretch], Source | None]
    _waiting: list[Task[Any]] = field(default_factory=list)

    def panel(
        self,
        key: str,
        scale: Scale,
        task: Task[Any] | None,
        make: Callable[[Any], Panel] = lambda panel: panel,
    ) -> Panel:
        """From a task's result. Until there is one the map is blank, and `finish` has it redrawn."""
        if task and (result := task.result) is not None:
            return make(result)
        self._waiting.extend([task] if task else [])
        why = "still being worked out" if task else "waiting for its periods to be released"
        return blank_panel(
            key,
            scale_for(self.times.shown, scale),
            f"Pending: the map of {self.times.shown} is {why}.",
            "Pending",
        )

    def district_panel(
        self, key: str, scale: Scale, captioned: Callable[[Panel], Panel], *columns: str
    ) -> Panel:
        """Coloured by the first of some `columns` of the ranking."""
        districts = self.shapes.districts

        def coloured(table: pd.DataFrame) -> Panel:
            view = district_view(districts, table, scale_for(self.times.shown, scale), columns)
            return captioned(Panel(key, view, "By district."))

        return self.panel(key, scale, self.ranked("Districts", districts), coloured)

    def finish(self) -> None:
        """The last call in a run of the page."""
        self.visit.sweep()
        for task in self._waiting:
            _redraw_when_done(task)

    def ranked(self, part: str, shapes: Sequence[Shape]) -> Task[pd.DataFrame] | None:
        shown, before, *_ = self.times
        source = self.source(shown.joined(before))
        return self.visit.ask(part, source, shapes, Inquiry.ranking, shown, before) if source else None

    def show_selected(self, show: Callable[[Any], None]) -> Any:
        """Has its row of a ranking shown, and adds any change. It returns the row once that is ready."""
        assert self.shapes.selected
        if (table := _outcome(self.ranked("Selected", [self.shapes.selected]))) is None:
            return None
        show(row := table.iloc[0])
        if self.times.no_change:
            say(self.times.no_change, "warning")
        elif self.times.before and pd.notna(row.change):
            true = f"; truly {row.true_change:+,.0f}" if "true_change" in row else ""
            interval = f"90%: {row.change_low:+,.0f} to {row.change_high:+,.0f}{true}"
            st.html(
                f'<div class="vg-change"><b>{row.change:+,.0f}</b> from {row.before:,.0f} ({interval})</div>'
            )
        return row

    def show_ranking(self, on_select: Callable[[], None] = lambda: None) -> None:
        """A click on a heading sorts it, and one on a row selects that shape."""
        shapes, state = self.shapes, st.session_state
        kinds = {"Districts": shapes.districts, "Hot spots": shapes.hot_spots, "Drawn": shapes.drawn}
        names = [kind for kind, members in kinds.items() if members]
        newest = next(reversed(shapes.by_id.values()))
        first = next(at for at, kind in enumerate(names) if newest in kinds[kind])
        kind = tabs(f"ranked {names} {newest.id}", *names, first=first) if len(names) > 1 else names[0]
        if (table := _outcome(self.ranked(kind, kinds[kind]))) is None:
            return
        ids = [kinds[kind][row].id for row in table.index]
        key = f"ranking {kind}"

        def select() -> None:
            cells, handled = state[key].selection.cells, state.get(f"{key} handled")
            state[f"{key} handled"] = cells
            # A slow browser may send the selection of a table that has left the page again.
            for row, _ in cells if cells != handled else ():
                shapes.select(ids[row])
                on_select()

        columns: dict[str, Any] = {
            name: st.column_config.NumberColumn(heading, format="%+,.0f" if "change" in name else "%,.0f")
            for name, heading in _HEADINGS.items()
            if name in table
        }
        columns["name"] = st.column_config.TextColumn("Shape", width=92, pinned=True)
        columns["rank"] = st.column_config.NumberColumn("#", width=34, pinned=True)
        st.dataframe(
            table[[*columns, *["note"] * bool((table.note != "").any())]],
            height=min(34 + 26 * len(table), 294),
            hide_index=True,
            column_config=columns,
            row_height=26,
            placeholder="",
            key=key,
            on_select=select,
            selection_mode="single-cell",
        )
        found = "".join(
            f" Found on {map_}." for map_ in {shape.found for shape in kinds[kind]} - {"", self._map}
        )
        self.say_about(self.times.shown, self.times.before, f"Low and High end a 90% interval.{found}")

    def table(self) -> pd.DataFrame:
        """Every shape's answer, with columns that say what the numbers are."""
        shown, before, *_ = self.times
        source = self.source(shown.joined(before))
        assert source
        with self.visit.guard():
            table = self.visit.inquiry(source, [*self.shapes.by_id.values()]).ranking(shown, before)
        compared = {f"before_{name}": value for name, value in before.columns().items()} if before else {}
        return table.sort_index().drop(columns="rank").assign(**source.columns(shown), **compared)

    def show_over_time(self, height: int) -> None:
        shown, before, *_ = self.times
        periods, ranged = shown.timetable, shown.unnarrowed if shown.is_sum else None
        series = partial(charts.count_over_time, shown=shown.times)
        offered: dict[str, tuple[Callable[..., pd.DataFrame], Callable[..., Any], Stretch]] = {
            "Whole span": (Inquiry.series, series, periods.whole),
            "Close up": (Inquiry.series, charts.count_over_time, ranged)
            if ranged
            else (Inquiry.series, series, periods.around(shown.first)),
            "Typical day": (Inquiry.typical_day, charts.typical_day, ranged or periods.whole),
            "Change": (Inquiry.change, charts.change, shown),
        }
        if periods.length.hours > 24:
            del offered["Typical day"]
        if not before:
            del offered["Change"]
        chart = tabs(f"chart {[*offered]}", *offered, first=-1 if before else 0)
        question, draw, stretch = offered[chart]
        about = (stretch, before) if chart == "Change" else (stretch,)
        place, shapes = st.container(height=height, border=False), self._charted()
        source = self.source(stretch.joined(about[-1]))
        with place:
            task = self.visit.ask("chart", source, shapes, question, *about) if source else None
            if (table := _outcome(task)) is None:
                return
            st.altair_chart(draw(table), height=height - 8, width="stretch")
        if chart == "Change":
            return self.say_about(shown, before)
        most = table.periods.max()
        what = "Each of" if most == 1 else f"Means a period, over up to {most:,} at a time, of"
        what = "Means a period, by time of day, of" if chart == "Typical day" else what
        self.say_about(stretch, None, "Bands are 90% intervals.", what)

    def show_hot_spots_button(self) -> None:
        """They are found on released values, and replace those found before."""
        shown = self.times.shown
        source, on_map = self.source(shown), self._map

        def find() -> None:
            assert source
            with self.visit.guard():
                spots = hot_spots(source.sums.density(shown.periods), self.grid)
            if not spots:
                raise VeilgridError("This map is too empty to have a hot spot.")
            self.shapes.load(spots, found=on_map, replacing=self.shapes.hot_spots)

        icon = ":material/local_fire_department:"
        st.button("Find hot spots", type="tertiary", icon=icon, on_click=action(find), disabled=not source)

    def say_about(self, stretch: Stretch, before: Stretch | None, more: str = "", what: str = "") -> None:
        source = self.source(stretch.joined(before))
        what = what or ("Sum of" if stretch.is_sum else "For")
        sentences = [f"{what} {stretch}, {source.about if source else 'pending'}.", stretch.gap]
        if before:
            scaled = ", scaled to the same length" * (before.seconds != stretch.seconds)
            sentences += [f"The change is from {before}{scaled}.", before.gap]
        st.html(f'<p class="vg-small">{html.escape(" ".join(filter(None, [*sentences, more])))}</p>')

    @property
    def _map(self) -> str:
        source = self.source(self.times.shown)
        return f"the map of {self.times.shown}, {source and source.about + source.origin}"

    def _charted(self) -> list[Shape]:
        """The selected shape and those chosen beside it: at first, the other drawn ones if they are few."""
        selected, drawn = self.shapes.selected, self.shapes.drawn
        assert selected
        if not (
            names := {key: shape.name for key, shape in self.shapes.by_id.items() if shape is not selected}
        ):
            return [selected]
        beside = st.multiselect(
            "Shapes on the chart",
            names,
            [shape.id for shape in drawn if shape is not selected and selected in drawn and len(drawn) <= 3],
            format_func=names.__getitem__,
            key=f"beside {selected.id} {hash(tuple(names.items()))}",
            max_selections=MAX_CHARTED - 1,
            placeholder="Add shapes to the chart",
            label_visibility="collapsed",
            persist_state="session",
        )
        return [selected, *(self.shapes.by_id[key] for key in beside[: MAX_CHARTED - 1])]


def _outcome(task: Task[pd.DataFrame] | None) -> pd.DataFrame | None:
    """Until there is one, the page shows that it is waiting."""
    if task is None:
        say("Pending: these periods are still being released.", "info")
        return None
    if (table := task.result) is None:
        _redraw_when_done(task)
    return table
