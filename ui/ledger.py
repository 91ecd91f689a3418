"""A store's ledger, and the ways to share its releases."""

import shlex

import streamlit as st

import veilgrid
from veilgrid.core.store.store import Store
from veilgrid.ui.access import is_holder
from veilgrid.ui.downloads import download_button
from veilgrid.ui.store_tools import export_buttons
from veilgrid.ui.wording import clock

_MOST_EXPORTED = 500_000  # regions, for a download that is built in memory


def ledger_and_exports(store: Store) -> None:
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
    most = max(1, int((periods.regions[::-1].cumsum() <= _MOST_EXPORTED).sum()))
    with st.container(horizontal=True, vertical_alignment="bottom"):
        # The control has no maximum, as it would answer a larger number by keeping the previous one.
        asked = st.number_input("Latest periods to export", 1, value=24, key="exported", width=170)
        count = min(asked, most)
        start, end = periods.start.iloc[-count], periods.end.iloc[-1]
        cut = " One download holds no more; the command line exports any span." * (
            count < min(asked, len(periods))
        )
        st.caption(f"{count:,} of {len(periods):,}, from {clock(start)} up to {clock(end)}.{cut}")
    export_buttons(store, start=start, end=end)
    st.markdown("##### A viewer for the public")
    if not is_holder():
        download_button("Download the store", store.path.read_bytes, store.path.name)
    st.code(
        shlex.join(["veilgrid", "app", str(store.path) if is_holder() else store.path.name]),
        None,
        wrap_lines=True,
    )
