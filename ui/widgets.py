"""Small pieces that the pages share."""

import functools
import html
import inspect
import io
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import datetime
from typing import Any, Literal, TypeVar

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from veilgrid.core.querying.writing import write_csv
from veilgrid.core.time.periods import FIRST_YEAR, LAST_YEAR
from veilgrid.core.viewing.task import Task, foreground
from veilgrid.ui.downloads import download_button
from veilgrid.ui.server import asset_url
from veilgrid.ui.wording import Message, explain

Value = TypeVar("Value")

TIME_LIMITS: dict[str, Any] = {
    "min_value": datetime(FIRST_YEAR, 1, 1),
    "max_value": datetime(LAST_YEAR, 1, 1),
    "format": "YYYY-MM-DD",
}
_SQUARES = (
    '<path fill="#14aaa0" d="M0 2h11v11H0zM12 14h11v11H12z" opacity=".45"/>'
    '<path fill="#14aaa0" d="M0 14h11v11H0zM12 2h5v5h-5zM18 8h5v5h-5z"/>'
    '<path fill="#e55064" d="M18 2h5v5h-5zM12 8h5v5h-5z"/>'
)
_MARK = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 2 23 23">{_SQUARES}</svg>'
_LOGO = (
    f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 116 27">{_SQUARES}'
    '<text x="30" y="20" fill="#14aaa0" '
    'font-family="sans-serif" font-size="18" font-weight="700" textLength="76">Veilgrid</text></svg>'
)


def run_pages(*pages: st.Page, around: Callable[[str], AbstractContextManager[Any]] = nullcontext) -> None:
    """`around` is given the title of the page that runs within it."""
    page = st.navigation(pages, position="top" if len(pages) > 1 else "hidden")
    st.session_state["pages"] = {page.title: page for page in pages}
    if st.session_state.get("page") != page.title:
        st.session_state.update(page=page.title, refusal=None)
    st.logo(_LOGO, size="large")
    st.set_page_config(f"{page.title} · Veilgrid", _MARK, layout="wide")
    st.html(f"<style>@import url('{asset_url('style.css')}');</style>")
    with foreground(), messages(), around(page.title), messages():
        page.run()


def link_to(title: str, label: str) -> None:
    if st.button(label, type="primary", icon=":material/arrow_forward:", icon_position="right"):
        st.switch_page(st.session_state["pages"][title])


def say(message: Message, kind: Literal["error", "warning", "info", "success"] = "error") -> None:
    """A message that may quote a user's text, which Streamlit's own alerts would read as Markdown."""
    role = "alert" if kind == "error" else "status"
    st.html(f'<div class="vg-message vg-{kind}" role="{role}">{html.escape(explain(message))}</div>')


@contextmanager
def messages() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        say(error)


def action(work: Callable[..., Any]) -> Callable[..., None]:
    """A widget's callback, whose refusal `show_refusal` displays."""

    @functools.wraps(work)
    def attempt(*args: Any) -> None:
        st.session_state["refusal"] = None
        try:
            work(*args)
        except Exception as error:  # or Streamlit would replace the whole page with its own message
            st.session_state["refusal"] = explain(error)

    return attempt


def show_refusal() -> None:
    if refusal := st.session_state.get("refusal"):
        say(refusal)
    else:
        st.empty()


def bound(
    widget: Callable[..., Any], label: str, key: str, value: Any, keep: Callable[[Any], Any], **options: Any
) -> None:
    """A widget that shows `value`, which is held elsewhere, and hands changes to `keep`."""
    state, edition = st.session_state, f"edition of {key}"
    name = f"{key} {state.setdefault(edition, 0)}"
    if name in state and state[name] != value:
        # A new widget, or a browser that still shows the old value would send it back as the user's change.
        state[edition] += 1
        name = f"{key} {state[edition]}"
    # As the widget's default too: after an interrupted run, Streamlit reports the default as a change.
    if "index" in inspect.signature(widget).parameters:
        choices = list(options["options"])
        options["index"] = choices.index(value) if value in choices else None
    else:
        options["value"] = value

    def changed() -> None:
        """Streamlit also calls this if a slow browser sends the value of a widget that has left the page."""
        nonlocal value
        if (new := state[name]) != value:
            value = new
            keep(new)

    widget(label, key=name, on_change=action(changed), **options)


def remember(name: str, key: object, make: Callable[[], Value], doing: str = "") -> Value:
    """What `make` returns, kept for this browser session until `key` changes. What it replaces is stopped.

    A spinner says what it is `doing`, if that takes a while.
    """
    memory = st.session_state.setdefault("kept", {})
    kept = memory.get(name)
    if kept is None or kept[0] != key:
        if kept and hasattr(kept[1], "stop"):
            kept[1].stop()
        memory[name] = None
        with st.spinner(doing) if doing else nullcontext():
            kept = memory[name] = key, make()
    value: Value = kept[1]
    return value


def live(
    draw: Callable[[], Any], *tasks: Task[Any], seconds: float = 0.5, watch: Callable[[], Hashable] = tuple
) -> None:
    """Redraws part of the page while tasks run, and the whole page when one ends or `watch` changes."""

    def state() -> Hashable:
        return tuple(task.running for task in tasks), watch()

    before = state()

    @st.fragment(run_every=seconds if any(task.running for task in tasks) else None)
    def part() -> None:
        if state() != before:
            st.rerun()
        with messages():
            draw()
        for task in tasks:
            if task.error:
                say(task.error)

    part()


def raw_badge() -> None:
    st.badge("From raw data: not for sharing", icon=":material/lock:", color="orange")


def figures(numbers: dict[str, float]) -> None:
    parts = (f"<span><b>{value:,.0f}</b>{html.escape(label)}</span>" for label, value in numbers.items())
    st.html(f'<div class="vg-figure">{"".join(parts)}</div>')


def csv_button(label: str, table: Callable[[], pd.DataFrame], file_name: str) -> None:
    """The table is made only when the button is pressed."""

    def contents() -> bytes:
        file = io.BytesIO()
        write_csv(table(), file)
        return file.getvalue()

    download_button(label, contents, file_name)


def facts(sentences: dict[str, str]) -> None:
    """Sentences by heading, as plain text."""
    rows = (f"<dt>{html.escape(heading)}<dd>{html.escape(text)}" for heading, text in sentences.items())
    st.html(f'<dl class="vg-facts">{"".join(rows)}</dl>')


def task_progress(task: Task[Any], text: str) -> None:
    """A bar and a stop button, for as long as the task runs."""

    def draw() -> None:
        if task.running:
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                st.progress(task.fraction, task.stage or text)
                st.button(
                    "Stop",
                    icon=":material/stop:",
                    on_click=task.stop,
                    disabled=task.stopped,
                    key=f"stop {text}",
                )

    live(draw, task)


def tabs(key: str, *names: str, first: int = 0) -> str:
    """Tabs that draw only the one chosen, and remember it."""
    options: dict[str, Any] = {
        "label_visibility": "collapsed",
        "width": "stretch",
        "persist_state": "session",
    }
    return str(st.segmented_control("Show", names, default=names[first], required=True, key=key, **options))


def chart_when_done(task: Task[Any], chart: Callable[[Any], Any], height: int) -> None:
    """A progress bar, and then a chart of the task's result."""

    def draw() -> None:
        with st.container(height=height, border=False):
            if task.running:
                st.progress(task.fraction, "Working it out…")
            elif not task.error:
                st.altair_chart(chart(task.result), height=height - 8, width="stretch")

    live(draw, task)


def split(side_width: int, *, side_first: bool = False) -> tuple[DeltaGenerator, DeltaGenerator]:
    """The main part of a page and a panel beside it, which a narrow window stacks."""
    row = st.container(horizontal=True)
    if side_first:
        side = row.container(width=side_width, gap="xsmall")
        return row.container(key="beside", gap="xsmall"), side
    return row.container(key="main", gap="xxsmall"), row.container(width=side_width, gap="xsmall")
