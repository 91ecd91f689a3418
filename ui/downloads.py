"""Downloads that go to the session's own browser.

Streamlit's button would miss a value typed just before the click, and serve its file to anyone.
"""

import uuid
from collections.abc import Callable

import streamlit as st

_save = st.components.v2.component(
    "veilgrid_save",
    js="""
    const saved = new Set();
    export default function ({ data, setStateValue }) {
      const start = data.indexOf(0);
      const [id, download] = new TextDecoder().decode(data.subarray(0, start)).split("/");
      if (!saved.has(id)) {
        saved.add(id);
        const href = URL.createObjectURL(new Blob([data.subarray(start + 1)]));
        Object.assign(document.createElement("a"), { href, download }).click();
        URL.revokeObjectURL(href);
      }
      setStateValue("saved", id);
    }""",
)


def download_button(label: str, contents: Callable[[], bytes], file_name: str) -> None:
    """The contents are made when the button is pressed, and kept until the browser has them."""
    state, key = st.session_state, f"download {label}"
    if st.button(label, f"{key} button", icon=":material/download:"):
        with st.spinner("Writing…"):
            state[key] = f"{uuid.uuid4()}/{file_name}\0".encode() + contents()
    if key in state:
        with st.container(key=f"unseen {key}"):
            _save(key=f"{key} file", data=state[key], on_saved_change=lambda: state.pop(key, None))
