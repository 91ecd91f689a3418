"""The method itself, in the variants that learn from earlier releases alone."""

from dataclasses import replace
from datetime import datetime

from veilgrid.core.arrays import Ints
from veilgrid.core.estimation import merging, planning
from veilgrid.core.estimation.forecast import Forecast
from veilgrid.core.estimation.inference import Posterior
from veilgrid.core.methods.base import Method
from veilgrid.core.methods.release import Release
from veilgrid.core.privacy.measurements import Measurements
from veilgrid.core.privacy.noise import Curator
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.space.partition import Partition


class Veilgrid(Method):
    """Measures the predicted partition, and answers from the forecast and the noisy counts combined."""

    name = "veilgrid"
    label = "Veilgrid"
    private = True
    publishable = True
    default_forecaster = "tree"

    def prepare(self, when: datetime) -> Forecast:
        forecast: Forecast = super().prepare(when)
        return forecast if self.setting.support is None else forecast.within(self.setting.support)

    def planned(self, forecast: Forecast, protection: Protection) -> Partition:
        """The predicted partition, as it stands before any look at the data."""
        return Partition.from_nodes(self._regions(forecast, protection), self.setting.side)

    def release(self, prepared: Forecast, curator: Curator) -> Release:
        lookout = planning.Lookout(prepared, self._regions(prepared, curator.protection))
        measurements = curator.measure(lookout.plan, lookout)
        posterior = Posterior(prepared, measurements, self.setting.support)
        partition = Partition.from_nodes(measurements.nodes[measurements.final], self.setting.side)
        noisy = measurements.noisy[measurements.final]
        release = Release(partition, noisy, measurements=measurements, evidence=posterior.evidence())
        return self._with_answers(release, posterior)

    def relearn(self, when: datetime, measurements: Measurements) -> None:
        """Learns from a period that was released earlier, to rebuild a forecaster from a store."""
        assert self.forecaster
        posterior = Posterior(self.prepare(when), measurements, self.setting.support)
        self.forecaster.learn(when, posterior.evidence())

    def _regions(self, forecast: Forecast, protection: Protection) -> Ints:
        if forecast.structure is not None:
            return merging.decode(forecast.structure, self.setting.side)
        return planning.predict_regions(forecast, protection.scale, self.setting.period_hours)

    def _with_answers(self, release: Release, posterior: Posterior) -> Release:
        return replace(release, belief=posterior.belief())


class Predicted(Veilgrid):
    """Measures the same way, and answers from the noisy counts alone."""

    name = "predicted"
    label = "Predicted partition"

    def _with_answers(self, release: Release, posterior: Posterior) -> Release:
        return replace(release, raster=release.partition.spread(release.noisy, self.setting.support))


class ForecastAlone(Veilgrid):
    """A control: learns as Veilgrid does, and answers without the period's own measurements."""

    name = "forecast"
    label = "Forecast alone"
    publishable = False

    def _with_answers(self, release: Release, posterior: Posterior) -> Release:
        return replace(release, raster=posterior.forecast.density())
