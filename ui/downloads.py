"""Downloads that go to the session's own browser.

Streamlit's button would miss a value typed just before the click, and serve its file to anyone.
"""

import gzip
import uuid
from collections.abc import Callable

import streamlit as st

_save = st.components.v2.component(
    "veilgrid_save",
    js="""
    const saved = new Set();
    export default async function ({ data, setStateValue }) {
      const start = data.indexOf(0);
      const [id, download] = new TextDecoder().decode(data.subarray(0, start)).split("/");
      if (!saved.has(id)) {
        saved.add(id);
        const packed = new Blob([data.subarray(start + 1)]).stream();
        const file = await new Response(packed.pipeThrough(new DecompressionStream("gzip"))).blob();
        const href = URL.createObjectURL(file);
        Object.assign(document.createElement("a"), { href, download }).click();
        URL.revokeObjectURL(href);
      }
      setStateValue("saved", id);
    }""",
)


def download_button(label: str, contents: Callable[[], bytes], file_name: str) -> None:
    """The contents are made when the button is pressed, and kept until the browser has them.

    They travel compressed, since a message to the browser holds at most 200 MB.
    """
    state, key = st.session_state, f"download {label}"
    if st.button(label, f"{key} button", icon=":material/download:"):
        with st.spinner("Writing…"):
            state[key] = f"{uuid.uuid4()}/{file_name}\0".encode() + gzip.compress(contents(), 1)
    if key in state:
        with st.container(key=f"unseen {key}"):
            _save(key=f"{key} file", data=state[key], on_saved_change=lambda: state.pop(key, None))
