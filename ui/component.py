"""Streamlit components whose code is a module among the app's assets."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import streamlit as st

from veilgrid.ui.server import asset_url


def component(
    name: str, module: str, export: str = "default", needs: Sequence[str] = ()
) -> Callable[..., Any]:
    """The plain scripts that the module `needs` are run once, before it."""
    js = f"""
    const run = (src) => new Promise((onload) =>
      document.head.append(Object.assign(document.createElement("script"), {{ src, onload }})));
    let loading;
    export default async function (component) {{
      loading ??= Promise.all({json.dumps([asset_url(script) for script in needs])}.map(run))
        .then(() => import(new URL("{asset_url(module)}", document.baseURI)));
      return (await loading).{export}(component);
    }}"""
    return st.components.v2.component(f"veilgrid_{name}", js=js, isolate_styles=False)
