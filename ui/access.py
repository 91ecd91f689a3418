"""Who may open this machine's files: whoever follows the link with the token.

The token stays in the page's address. A cookie would be sent to every other port of the machine too.
"""

import os
import secrets
from urllib.parse import urlencode

import streamlit as st

from veilgrid.ui import TOKEN_VARIABLE

_TOKEN = os.environ.get(TOKEN_VARIABLE) or secrets.token_urlsafe(24)


def holders_link(address: str) -> str:
    return f"{address}?{urlencode({'token': _TOKEN})}"


def admit() -> None:
    """Checks a new session's token."""
    shown = secrets.compare_digest(st.query_params.get("token", "").encode(), _TOKEN.encode())
    st.session_state.setdefault("holder", shown)


def credentials() -> dict[str, str]:
    """What the session's address must hold, for a reload to be admitted."""
    return {"token": _TOKEN} if is_holder() else {}


def is_holder() -> bool:
    return bool(st.session_state.get("holder"))
