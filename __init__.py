"""Differentially private count maps of location data, period after period.

The names here load on first use, so that importing a part of the package stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from veilgrid.api.comparing import compare as compare
    from veilgrid.api.inspecting import inspect as inspect
    from veilgrid.api.previews import preview_caps as preview_caps
    from veilgrid.api.publishing import plan as plan
    from veilgrid.api.publishing import publish as publish
    from veilgrid.api.queries import ask as ask
    from veilgrid.api.queries import query as query
    from veilgrid.api.stores import cells as cells
    from veilgrid.api.stores import export as export
    from veilgrid.api.stores import guarantee as guarantee
    from veilgrid.api.stores import ledger as ledger
    from veilgrid.api.stores import open_store as open_store
    from veilgrid.api.stores import regions as regions
    from veilgrid.core.errors import VeilgridError as VeilgridError
    from veilgrid.core.evaluation.own import Forecaster as Forecaster
    from veilgrid.core.evaluation.own import Method as Method
    from veilgrid.core.reading import ReadOptions as ReadOptions
    from veilgrid.core.store.store import Store as Store
    from veilgrid.ui.report.saving import report as report

_HOMES = {
    "Forecaster": "core.evaluation.own",
    "Method": "core.evaluation.own",
    "ReadOptions": "core.reading",
    "Store": "core.store.store",
    "VeilgridError": "core.errors",
    "ask": "api.queries",
    "cells": "api.stores",
    "compare": "api.comparing",
    "export": "api.stores",
    "guarantee": "api.stores",
    "inspect": "api.inspecting",
    "ledger": "api.stores",
    "open_store": "api.stores",
    "plan": "api.publishing",
    "preview_caps": "api.previews",
    "publish": "api.publishing",
    "query": "api.queries",
    "regions": "api.stores",
    "report": "ui.report.saving",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'veilgrid' has no attribute {name!r}")
    return getattr(import_module(f"veilgrid.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
