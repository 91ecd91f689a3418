"""A control that has a memory but no model: AG, smoothed over its own earlier releases."""

from datetime import datetime
from typing import Any, NamedTuple

from veilgrid.core.arrays import Floats
from veilgrid.core.methods.adaptive_grid import AdaptiveGrid
from veilgrid.core.methods.release import Release
from veilgrid.core.privacy.measurements import noise_variance
from veilgrid.core.privacy.noise import Curator

_MEMORY_HOURS = 96
_DRIFT = 0.8  # a region's relative departure from its usual share, beyond Poisson scatter
_TOTAL_DRIFT = 0.1


class _Average(NamedTuple):
    density: Floats
    periods: float


class SmoothedGrid(AdaptiveGrid):
    """Scales the running average of earlier maps to the new counts, then moves it towards each of them."""

    name, label = "ag-smoothed", "AG smoothed"
    headline = rival = False
    learns = True
    _average: _Average | None = None

    def prepare(self, when: datetime) -> _Average | None:
        return self._average

    def release(self, prepared: Any, curator: Curator) -> Release:
        release = super().release(None, curator)
        if prepared is None:
            return release
        partition, noisy = release.partition, release.noisy
        noise = noise_variance(2 * curator.protection.scale) / 2
        usual = partition.totals(prepared.density)
        scatter = noise + usual.clip(0)
        # Least squares, with a prior of 1 ± 1 on the volume.
        volume = max(0, (1 + (noisy * usual / scatter).sum()) / (1 + (usual**2 / scatter).sum()))
        expected = (volume * usual).clip(0)
        doubt = expected + (_DRIFT * expected) ** 2 + noise / prepared.periods
        change = doubt / (doubt + noise) * (noisy - volume * usual)
        smoothed = volume * prepared.density + partition.spread(change, self.setting.support)
        # Regions that are each too noisy to trust still fix the total between them.
        total = max(smoothed.sum(), 1)
        trust = (_TOTAL_DRIFT * total) ** 2 / ((_TOTAL_DRIFT * total) ** 2 + noise * len(partition))
        return Release(partition, noisy, smoothed * max(0, 1 + trust * (noisy.sum() / total - 1)))

    def learn(self, when: datetime, release: Release, curator: Curator) -> None:
        latest = release.partition.spread(release.noisy, self.setting.support)
        density, periods = self._average or (latest, 0)
        periods = min(periods + 1, max(_MEMORY_HOURS / self.setting.period_hours, 8))
        self._average = _Average(density + (latest - density) / periods, periods)
