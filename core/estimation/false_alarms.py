"""Tells a first look that noise set off from one that found a crowd, by whether its parts bear it out."""

import numpy as np

from veilgrid.core.estimation.forecast import Forecast
from veilgrid.core.estimation.prior import Prior
from veilgrid.core.estimation.tallies import Tallies
from veilgrid.core.privacy.measurements import Measurements, noise_variance
from veilgrid.core.space import quadtree

_CROWD_ODDS = -8.0  # log odds of a crowd of about the look's size, before the look


def without_false_alarms(measurements: Measurements, forecast: Forecast) -> Measurements:
    """Less those looks, and the looks under them. The final counts all stay."""
    if measurements.final.all() or not forecast.age:
        return measurements
    first = np.isin(measurements.nodes, measurements.planned) & ~measurements.final
    nodes, scale = measurements.nodes[first], measurements.scale[first]
    tallies = Tallies.of(measurements)
    prior = Prior.of(forecast, tallies.tree.splits)
    at, below = tallies.tree.find(nodes), tallies.tree.find(quadtree.children(nodes))
    look, parts = measurements.noisy[first] - prior.mean[at], tallies.count[below].sum(1) - prior.mean[at]
    doubt = tallies.noise[below].sum(1) + prior.variance[at]
    borne_out = parts.clip(0) ** 2 / doubt - (look - parts).clip(0) ** 2 / (doubt + noise_variance(scale))
    false = nodes[_CROWD_ODDS + look / scale + borne_out / 2 < 0]
    kept = measurements.final | ~(
        np.isin(measurements.nodes, false) | quadtree.lie_under(measurements.nodes, false)
    )
    return Measurements(
        measurements.nodes[kept], measurements.noisy[kept], measurements.scale[kept], measurements.final[kept]
    )
