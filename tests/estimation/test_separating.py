from datetime import datetime, timedelta

import numpy as np
import pytest

from veilgrid.catalog import create_method
from veilgrid.core.answers.noisy_regions import NoisyRegions
from veilgrid.core.estimation.forecast import Setting
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.space.grid import Grid
from veilgrid.core.space.sites import Sites

GRID = Grid(10, 50, 10.1, 50.1)


@pytest.mark.parametrize("pairs", [1, 40])
def test_a_quiet_station_is_not_given_its_busy_neighbours_rows(pairs):
    rng = np.random.default_rng(1)
    busy = rng.uniform(GRID.bounds[:2], GRID.bounds[2:], (pairs, 2))
    sites = Sites.lay(GRID, np.vstack([busy, busy + 1e-6]), np.ones((256, 256), bool))
    counts = np.zeros((256, 256), int)
    counts.flat[sites.cells] = truth = np.tile([30, 1], pairs)
    method = create_method("veilgrid", Setting(), None)
    method.use_sites(sites)
    for hour in range(6):
        when = datetime(2024, 3, 4) + timedelta(hours=hour)
        release = method.step(when, PreviewCurator(counts, Protection(epsilon=1), rng))
        for model in (release.belief, NoisyRegions(release.measurements, 256, sites.support)):
            assert np.abs(model.density.flat[sites.cells] - truth).mean() < 3.5
            assert not model.density[~sites.support].any()
