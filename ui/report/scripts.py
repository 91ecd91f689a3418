"""The scripts and styles that a report carries, with their licences."""

import base64
import re
import zlib
from functools import cache
from importlib.resources import files

_UI = files("veilgrid.ui")
_IMPORT = re.compile(r'from "\./([\w.]+)"')


def text_of(name: str) -> str:
    return (_UI / name).read_text("utf-8")


def as_text(deflated: bytes) -> str:
    return base64.b64encode(deflated).decode()


@cache
def scripts() -> dict[str, str]:
    """Deflated, as text, by name. A module comes after those that it imports."""
    import altair
    import vl_convert

    version = altair.SCHEMA_VERSION.rpartition(".")[0]
    vega = vl_convert.javascript_bundle(vl_version=version)  # type: ignore[call-arg]
    sources = {"deck": _deck(), "vega": vega}

    def add(name: str) -> None:
        source = text_of(name)
        for imported in _IMPORT.findall(source):
            if imported not in sources:
                add(imported)
        sources[name] = source

    add("report/report.js")
    return {name: as_text(zlib.compress(source.encode())) for name, source in sources.items()}


@cache
def licences() -> str:
    """Deflating would hide the notices at the end of deck.gl's script, so they are repeated."""
    notices = _deck().partition("Bundled license information:")[2].partition("\n*/")[0]
    return text_of("report/licences.txt") + notices


def _deck() -> str:
    return (files("pydeck") / "nbextension/static/index.js").read_text("utf-8")
