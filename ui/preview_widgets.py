"""Small pieces that Explore, Forecast and Compare share."""

import html

import streamlit as st

from veilgrid.core.evaluation.protocol import Protocol


def small_print(text: str) -> None:
    """A caption that may quote a user's text."""
    st.html(f'<p class="vg-small">{html.escape(text)}</p>')


def span_choice(periods: int, key: str, usual: int = Protocol.max_periods) -> int:
    """How many of the latest periods to go through."""
    usual = min(usual, periods)
    spans = sorted({span for span in (72, 168, 336, Protocol.max_periods, periods) if span <= periods})
    return st.selectbox(
        "Periods",
        spans,
        spans.index(usual),
        lambda span: f"All {span:,}" if span == periods else f"The last {span:,}",
        key=f"{key} {periods}",
        help="Forecasts start cold and improve as they go, so more periods are fairer to them, and slower.",
        persist_state="session",
    )
