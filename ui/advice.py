"""The error to expect of a run, and the period that suits it."""

import html

import streamlit as st

from veilgrid.core.publishing.advice import HOW_ROUGH, Advice
from veilgrid.core.time.length import Length
from veilgrid.ui.session import Session
from veilgrid.ui.widgets import raw_badge, say


def show_advice(session: Session, advice: Advice, period: Length, may_change: bool) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("**Error to expect**", width="content")
        raw_badge()
    parts = (
        f'<span><b style="display: block; font-size: 20px">{html.escape(error)}</b>{span}</span>'
        for span, error in advice.figures(period).items()
    )
    st.html(f'<div class="vg-figure">{"".join(parts)}</div>')
    st.caption(f"As a share of a typical place's count. {HOW_ROUGH}")
    if may_change or advice.swamped:
        say(advice.verdict, "warning" if advice.swamped else "info")
    if may_change and advice.period and Length.parse(advice.period) != period:
        label = f"Use periods of {Length.parse(advice.period)}"
        st.button(label, on_click=session.choose, kwargs={"period": advice.period})
