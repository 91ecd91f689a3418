"""The registry of methods. To add one, write its file and list it here."""

from veilgrid.core.methods.base import Method
from veilgrid.core.methods.veilgrid import ForecastAlone, Predicted, Veilgrid

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        Veilgrid,
        Predicted,
        ForecastAlone,
    )
}
