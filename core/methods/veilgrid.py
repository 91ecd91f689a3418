"""The method itself, in the variants that learn from earlier releases alone."""

from dataclasses import replace
from datetime import datetime

from veilgrid.core.arrays import Bools, Ints
from veilgrid.core.estimation import merging, planning
from veilgrid.core.estimation.forecast import Evidence, Forecast
from veilgrid.core.estimation.inference import Posterior
from veilgrid.core.estimation.separating import SiteLookout
from veilgrid.core.methods.base import Method
from veilgrid.core.methods.release import Release
from veilgrid.core.privacy.measurements import Measurements
from veilgrid.core.privacy.noise import Curator
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.space.partition import Partition
from veilgrid.core.space.sites import Sites


class Veilgrid(Method):
    """Measures the predicted partition, and answers from the forecast and the noisy counts combined."""

    name = "veilgrid"
    label = "Veilgrid"
    private = True
    publishable = True
    headline = True
    learns = True
    default_forecaster = "tree"

    _sites: Sites | None = None

    def use_sites(self, sites: Sites | None) -> None:
        """Confines the coming periods' counts to the cells of these zones or stations."""
        self._sites = sites

    @property
    def support(self) -> Bools | None:
        return self._sites.support if self._sites else self.setting.support

    def prepare(self, when: datetime) -> Forecast:
        forecast: Forecast = super().prepare(when)
        return forecast if self.support is None else forecast.within(self.support)

    def planned(self, forecast: Forecast, protection: Protection) -> Partition:
        """The predicted partition, as it stands before any look at the data."""
        return Partition.from_nodes(self._regions(forecast, protection), self.setting.side)

    def release(self, prepared: Forecast, curator: Curator) -> Release:
        measurements = self._measure(prepared, curator)
        posterior = Posterior(prepared, measurements, self.support)
        partition = Partition.from_nodes(measurements.nodes[measurements.final], self.setting.side)
        noisy = measurements.noisy[measurements.final]
        release = Release(partition, noisy, None, posterior.belief(), measurements, posterior.evidence())
        return self.with_answers(prepared, release)

    def advance(self, when: datetime, curator: Curator) -> None:
        assert self.forecaster
        forecast = self.prepare(when)
        posterior = Posterior(forecast, self._measure(forecast, curator), self.support)
        self.forecaster.learn(when, posterior.evidence())

    @property
    def takes_surveys(self) -> bool:
        return bool(self.forecaster and self.forecaster.takes_surveys and not self.variant_of)

    @property
    def has_sites(self) -> bool:
        return self._sites is not None

    def measure_surveyed(
        self, when: datetime, curator: Curator, learn: bool
    ) -> tuple[Measurements, Evidence]:
        """A step with no estimate, which hindsight will make. The survey says where the small counts lie."""
        assert self.forecaster
        scale, usual = curator.protection.scale, self.forecaster.smallest_split
        self.forecaster.smallest_split = max(usual, 0.15 * scale)
        forecast = self.prepare(when)
        self.forecaster.smallest_split = usual
        regions = planning.surveyed_regions(forecast, scale, sampled=curator.protection.in_all)
        measurements = self._lookout(forecast, regions, scale).measure(curator)
        evidence = Posterior(forecast, measurements, self.support).evidence()
        if learn:
            self.forecaster.learn(when, evidence)
        return measurements, evidence

    def relearn(self, when: datetime, measurements: Measurements) -> None:
        assert self.forecaster
        posterior = Posterior(self.prepare(when), measurements, self.support)
        self.forecaster.learn(when, posterior.evidence())

    def _measure(self, forecast: Forecast, curator: Curator) -> Measurements:
        regions = self._regions(forecast, curator.protection)
        return self._lookout(forecast, regions, curator.protection.scale).measure(curator)

    def _lookout(self, forecast: Forecast, regions: Ints, scale: float) -> planning.Lookout:
        if self._sites:
            return SiteLookout(forecast, regions, self._sites.support, scale)
        return planning.Lookout(forecast, regions)

    def _regions(self, forecast: Forecast, protection: Protection) -> Ints:
        if forecast.structure is not None and forecast.binding:
            return merging.decode(forecast.structure, self.setting.side)
        return planning.predict_regions(forecast, protection.scale, self.setting.period_hours)


class Predicted(Veilgrid):
    """Measures the same way, and answers from the noisy counts alone."""

    name = "predicted"
    label = "Predicted partition"
    headline = False
    variant_of = Veilgrid.name

    def with_answers(self, prepared: Forecast, release: Release) -> Release:
        raster = release.partition.spread(release.noisy, self.support)
        return replace(release, raster=raster, belief=None)


class ForecastAlone(Veilgrid):
    """A control: learns as Veilgrid does, and answers without the period's own measurements."""

    name = "forecast"
    label = "Forecast alone"
    publishable = headline = False
    variant_of = Veilgrid.name

    def with_answers(self, prepared: Forecast, release: Release) -> Release:
        return replace(release, raster=prepared.density(), belief=None)
