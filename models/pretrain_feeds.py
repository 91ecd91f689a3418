"""A synthetic city's periods, published by the real pipeline in the ways that users publish."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from scipy.sparse import coo_array

from veilgrid.core.arrays import Ints
from veilgrid.core.estimation.forecast import Evidence, Setting
from veilgrid.core.evaluation.sample import curators
from veilgrid.core.methods.surveying import start_survey
from veilgrid.core.methods.veilgrid import Veilgrid
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.privacy.span_curator import SpanCurator
from veilgrid.models import pretrain_cities as cities

_SURVEYED_CITIES, _FLEETS = 0.3, 0.25


@dataclass(frozen=True)
class Feed:
    """A period is not `foreseeable` if a crowd appears in it: catching that is the first look's job."""

    clock: list[datetime]
    rasters: list[coo_array]
    foreseeable: list[bool]

    @classmethod
    def draw(cls, rng: np.random.Generator, setting: Setting, points: float, periods: int) -> "Feed":
        """About so many points a period. Some feeds are the positions of a fleet of vehicles."""
        clock = cities.random_clock(rng, setting.period_hours, periods)
        reports = int(rng.integers(2, 16)) if rng.random() < _FLEETS and points > 80 else 1
        drawn = cities.city_counts(rng, clock, setting.period_hours, points / reports, setting.side)
        if reports > 1:
            drawn = cities.tracked(rng, drawn, reports)
        rasters, crowded = zip(*((coo_array(counts), crowd) for counts, crowd in drawn), strict=True)
        return cls(clock, list(rasters), (np.diff(crowded, prepend=0) <= 0).tolist())

    @property
    def fine_side(self) -> int:
        return self.rasters[0].shape[0]

    def raster(self, index: int) -> Ints:
        return self.rasters[index].toarray()

    def summed(self) -> Ints:
        return sum(self.rasters[1:], self.rasters[0]).toarray()

    def published(
        self, method: Veilgrid, scale: float, rng: np.random.Generator, public: int = 0
    ) -> Iterator[int]:
        """Gives each period's index before the method learns from it.

        So many periods are `public`. Some feeds then have a surveyed run, and the rest are appended.
        """
        assert method.forecaster
        protection, surveyed = Protection(epsilon=1 / scale), 0
        if not public and rng.random() < _SURVEYED_CITIES:
            surveyed = int(rng.integers(24, len(self.clock) * 4 // 5))
            run = Feed(self.clock[:surveyed], self.rasters[:surveyed], self.foreseeable[:surveyed])
            start_survey(method, curator := SpanCurator(run, protection, curators(rng)), run.clock)
        for index, when in enumerate(self.clock):
            yield index
            if index < public:
                method.forecaster.learn(when, Evidence.from_exact(self.raster(index)))
            elif index < surveyed:
                method.measure_surveyed(when, curator.next_period(), learn=True)
            else:
                method.advance(when, PreviewCurator(self.raster(index), protection, rng))
