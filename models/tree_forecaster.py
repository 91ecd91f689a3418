"""The default forecaster."""

from veilgrid.models.seasonal import SeasonalForecaster


class TreeForecaster(SeasonalForecaster):
    """Weighs the memory's summaries."""
