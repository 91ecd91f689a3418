"""The full app, for the data's holder. Start it with `veilgrid app` or `streamlit run app.py`."""

from functools import partial

import streamlit as st

from veilgrid.pages import compare, data, explore, forecast, publish
from veilgrid.ui.access import admit, holders_link
from veilgrid.ui.returning import coming_back
from veilgrid.ui.server import asset_routes, lifespan, local_hosts_only
from veilgrid.ui.widgets import run_pages


def main() -> None:
    admit()
    run_pages(
        st.Page(data.page, title="Data", url_path="data"),
        st.Page(explore.page, title="Explore", default=True),
        st.Page(forecast.page, title="Forecast", url_path="forecast"),
        st.Page(compare.page, title="Compare", url_path="compare"),
        st.Page(publish.page, title="Publish", url_path="publish"),
        around=coming_back,
    )


app = st.App(
    main,
    routes=asset_routes(compressed=False),
    middleware=[local_hosts_only()],
    lifespan=partial(lifespan, link=holders_link),
)
