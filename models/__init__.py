"""The forecasters. Each is imported when first used, since torch takes seconds to load."""

from pkgutil import resolve_name
from typing import NamedTuple

from veilgrid.core.errors import VeilgridError
from veilgrid.core.estimation.forecast import Forecaster, Setting


class Entry(NamedTuple):
    label: str
    path: str
    pretrained: bool = False  # on synthetic cities


FORECASTERS = {
    "tree": Entry("Tree network", "tree_forecaster:TreeForecaster", pretrained=True),
    "st-lstm": Entry("ST-LSTM", "sequence_forecaster:STLSTMForecaster", pretrained=True),
    "convlstm": Entry("ConvLSTM", "sequence_forecaster:ConvLSTMForecaster", pretrained=True),
    "cnn": Entry("CNN", "sequence_forecaster:CNNForecaster", pretrained=True),
    "fc-lstm": Entry("FC-LSTM", "sequence_forecaster:FCLSTMForecaster", pretrained=True),
    "seasonal": Entry("Seasonal average", "seasonal:SeasonalForecaster"),
    "last": Entry("Same as last period", "last_period:LastPeriodForecaster"),
}


def create_forecaster(name: str, setting: Setting) -> Forecaster:
    if name not in FORECASTERS:
        raise VeilgridError(f"There is no forecaster {name!r}. Choose from {', '.join(FORECASTERS)}.")
    return resolve_name(f"{__name__}.{FORECASTERS[name].path}")(setting)
