"""The viewer, for the public: one store's releases and no other page. Start it with `veilgrid app STORE`."""

import streamlit as st

from veilgrid.pages import releases
from veilgrid.ui.server import asset_routes, lifespan, no_uploads
from veilgrid.ui.widgets import run_pages


def main() -> None:
    run_pages(st.Page(releases.page, title="Releases"))


# Given a function, Streamlit does not look for scripts in pages/, even on a cold server.
app = st.App(main, routes=asset_routes(compressed=True), middleware=[no_uploads()], lifespan=lifespan)
