"""A store's ledger, and the ways to share its releases."""

import shlex

import pandas as pd
import streamlit as st

import veilgrid
from veilgrid.core.store.store import Store
from veilgrid.core.viewing.drawing import Named
from veilgrid.ui.access import is_holder
from veilgrid.ui.downloads import download_button
from veilgrid.ui.store_tools import export_buttons, region_buttons
from veilgrid.ui.wording import clock

_MOST_EXPORTED = 500_000  # regions, for a download that is built in memory


def ledger_and_exports(store: Store, districts: Named = ()) -> None:
    spending, periods = veilgrid.ledger(store), store.periods()
    st.markdown("##### Ledger")
    st.text("\n".join(spending.describe()))
    times = {edge: spending.stores[edge].map(clock) for edge in ("start", "end")}
    st.dataframe(
        spending.stores.assign(**times),
        hide_index=True,
        column_order=["store", "spent", "start", "end"],
        column_config={"spent": "ε spent"},
    )
    st.markdown("##### Exports, which are safe to share")
    _exports(store, periods, districts)
    st.markdown("##### A viewer for the public")
    if not is_holder():
        download_button("Download the store", store.path.read_bytes, store.path.name)
    st.code(
        shlex.join(["veilgrid", "app", str(store.path) if is_holder() else store.path.name]),
        None,
        wrap_lines=True,
    )


def _exports(store: Store, periods: pd.DataFrame, districts: Named) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        # The control has no maximum, as it would answer a larger number by keeping the previous one.
        asked = st.number_input(
            "Latest periods to export", 1, value=None, placeholder="All", key="exported", width=170
        )
        some = periods.tail(asked or len(periods))
        st.caption(f"{len(some):,} of {len(periods):,}, {_span(some)}.")
    export_buttons(store, districts, start=some.start.iloc[0], end=some.end.iloc[-1])
    fitting = some.tail(max(1, int((some.regions[::-1].cumsum() <= _MOST_EXPORTED).sum())))
    region_buttons(store, start=fitting.start.iloc[0], end=fitting.end.iloc[-1])
    if len(fitting) < len(some):
        st.caption(
            f"A download of regions holds only the latest {len(fitting):,} periods, {_span(fitting)}. "
            "The command line exports any span."
        )


def _span(periods: pd.DataFrame) -> str:
    return f"from {clock(periods.start.iloc[0])} up to {clock(periods.end.iloc[-1])}"
