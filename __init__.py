"""Differentially private count maps of location data, period after period.

The names here load on first use, so that importing a part of the package stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from veilgrid.api import (
        ReadOptions,
        Store,
        VeilgridError,
        export,
        guarantee,
        ledger,
        open_store,
        preview_caps,
        publish,
        query,
        regions,
    )

__all__ = [
    "ReadOptions",
    "Store",
    "VeilgridError",
    "export",
    "guarantee",
    "ledger",
    "open_store",
    "preview_caps",
    "publish",
    "query",
    "regions",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'veilgrid' has no attribute {name!r}")
    return getattr(import_module("veilgrid.api"), name)


def __dir__() -> list[str]:
    return __all__
