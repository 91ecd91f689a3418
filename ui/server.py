"""What the full app and the viewer add to Streamlit's server: the map's scripts, and their guards."""

import gc
import html
import json
import os
import signal
import tempfile
import webbrowser
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib.resources import files
from pathlib import Path
from threading import Thread

import click
import streamlit as st
from starlette.middleware import Middleware
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.responses import FileResponse, PlainTextResponse
from starlette.routing import Route
from starlette.types import ASGIApp
from threadpoolctl import threadpool_limits

from veilgrid.ui import BROWSER_VARIABLE, OPEN_VARIABLE
from veilgrid.ui.shelf import serve_part

_LOCAL_NAMES = ("localhost", "127.0.0.1", "[::1]")


def given_paths() -> list[str]:
    paths: list[str] = json.loads(os.environ.get(OPEN_VARIABLE, "[]"))
    return paths


def asset_url(name: str) -> str:
    """Relative to the page, since a proxy may serve the app under any path."""
    return f"./assets/{name}"


def _base_path() -> str:
    return "/".join(["", *filter(None, [st.get_option("server.baseUrlPath").strip("/")]), ""])


def asset_routes(*, compressed: bool) -> list[Route]:
    folder = Path(__file__).parent
    assets = {path.name: path for pattern in ("*.js", "*.css") for path in folder.glob(pattern)}
    assets["deck.js"] = Path(str(files("pydeck") / "nbextension/static/index.js"))

    def route(name: str, path: Path) -> Route:
        # An encoding keeps Streamlit from compressing five megabytes for a browser on the same machine.
        headers = {"Cache-Control": "no-cache"} | ({} if compressed else {"Content-Encoding": "identity"})
        return Route(f"{_base_path()}assets/{name}", lambda _request: FileResponse(path, headers=headers))

    parts = Route(f"{_base_path()}assets/{{shelf}}/{{part}}", serve_part)
    return [*(route(*asset) for asset in assets.items()), parts]


def local_hosts_only() -> Middleware:
    """A page elsewhere could otherwise reach the app, by pointing a name of its own at this machine."""
    return Middleware(TrustedHostMiddleware, allowed_hosts=_LOCAL_NAMES)


def no_uploads() -> Middleware:
    """Streamlit takes uploads whether or not a page asks for any."""

    def guard(app: ASGIApp) -> ASGIApp:
        refusal = PlainTextResponse("Uploads are off.", 405)
        return lambda scope, receive, send: (refusal if scope.get("method") == "PUT" else app)(
            scope, receive, send
        )

    return Middleware(guard)


@asynccontextmanager
async def lifespan(_app: st.App, link: Callable[[str], str] = str) -> AsyncIterator[None]:
    """`link` makes the link to print and to open, from the server's address."""
    threadpool_limits(1, "blas")  # the matrices are small, and spinning threads would starve the browser
    gc.freeze()  # or each full collection would pause a response to walk every imported module
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))  # a closed terminal
    # A server that is terminated runs no exit handlers, so every temporary copy of raw data goes in here.
    with tempfile.TemporaryDirectory(prefix="veilgrid-", ignore_cleanup_errors=True) as tempfile.tempdir:
        _announce(link(_address()))
        yield


def _address() -> str:
    host = st.get_option("server.address")
    host = {None: "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)  # from "any address"
    return f"http://{f'[{host}]' if ':' in host else host}:{st.get_option('server.port')}{_base_path()}"


def _announce(link: str) -> None:
    click.echo(f"\n  Veilgrid is at {link}\n")
    if os.environ.get(BROWSER_VARIABLE):
        # Other accounts can read a browser's arguments, so the link reaches it in a private file.
        page = Path(tempfile.gettempdir(), "open.html")
        page.write_text(f'<meta http-equiv="refresh" content="0;url={html.escape(link)}">', "utf-8")
        Thread(target=webbrowser.open, args=(page.as_uri(),), daemon=True).start()
