"""Joins the methods of `core` to the forecasters of `models`, which do not import each other's registries."""

from veilgrid.core.estimation.forecast import Setting
from veilgrid.core.methods import method_named
from veilgrid.core.methods.base import Method
from veilgrid.models import create_forecaster


def create_method(name: str, setting: Setting, forecaster: str | None = None) -> Method:
    """A method with no history. One that forecasts gets `forecaster`, or its own default."""
    method = method_named(name)
    if method.default_forecaster is None:
        return method(setting)
    return method(setting, create_forecaster(forecaster or method.default_forecaster, setting))
