"""The pipeline as published: Yan et al., Journal on Communications 2022(1)."""

from datetime import datetime

from veilgrid.core.estimation import merging
from veilgrid.core.estimation.forecast import Evidence, Forecast
from veilgrid.core.methods.base import Method
from veilgrid.core.methods.release import Release
from veilgrid.core.privacy.noise import Curator, Plan
from veilgrid.core.space.partition import Partition


class Paper(Method):
    """Noisy counts in regions predicted from exact history, which the borders therefore disclose."""

    name, label = "paper", "Paper"
    private = False
    headline = True
    learns = learns_exact_counts = True
    default_forecaster = "st-lstm"

    def release(self, prepared: Forecast, curator: Curator) -> Release:
        measured = curator.measure(Plan(merging.predicted_leaves(prepared)))
        partition = Partition.from_nodes(measured.nodes, prepared.side)
        return Release(partition, measured.noisy, partition.spread(measured.noisy, self.setting.support))

    def learn(self, when: datetime, release: Release, curator: Curator) -> None:
        assert self.forecaster
        self.forecaster.learn(when, Evidence.from_exact(curator.exact()))
