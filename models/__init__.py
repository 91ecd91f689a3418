"""The forecasters. Each is imported when first used, since torch takes seconds to load."""

from pkgutil import resolve_name

from veilgrid.core.errors import VeilgridError
from veilgrid.core.forecast import Forecaster, Setting

FORECASTERS = {
    "tree": "veilgrid.models.tree_forecaster:TreeForecaster",
}


def create_forecaster(name: str, setting: Setting) -> Forecaster:
    if name not in FORECASTERS:
        raise VeilgridError(f"There is no forecaster {name!r}. Choose from {', '.join(FORECASTERS)}.")
    return resolve_name(FORECASTERS[name])(setting)
