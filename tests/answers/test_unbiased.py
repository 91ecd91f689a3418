"""Sums of many regions stay on the truth, through the looks and through the store's rounding."""

from datetime import datetime

import numpy as np
import pytest
from scipy import stats

from veilgrid.catalog import create_method
from veilgrid.core.answers.belief import Belief
from veilgrid.core.answers.noisy_regions import NoisyRegions
from veilgrid.core.estimation.forecast import Setting
from veilgrid.core.privacy.measurements import look_correction, noise_variance
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.store.packing import pack_measurements, unpack_measurements

SIDE = 128
WHOLE = np.array([[0.0, 0.0, SIDE, SIDE]])


def snapped():
    """Synthetic rows on a lattice, with many regions near the limit of a look."""
    counts = np.zeros((SIDE, SIDE), int)
    counts[::2, ::2] = np.random.default_rng(0).poisson(3, (SIDE // 2, SIDE // 2))
    return counts


def first_release(epsilon, seed):
    method = create_method("veilgrid", Setting(SIDE))
    curator = PreviewCurator(snapped(), Protection(epsilon=epsilon), np.random.default_rng(seed))
    return method.release(method.prepare(datetime(2024, 3, 4)), curator)


@pytest.mark.parametrize("scale", [0.4, 1, 6])
@pytest.mark.parametrize("limit", [-3.5, 0, 2.2, 9])
def test_a_correction_has_the_mean_of_the_noise_that_is_dropped(scale, limit):
    values, wider = np.arange(-600, 601), scale / 0.3
    final, extra = (stats.dlaplace(1 / size).pmf(values) for size in (scale, wider))
    unchanged = noise_variance(scale) / noise_variance(wider)
    blur = (1 - unchanged) * extra + unchanged * (values == 0)
    dropped = np.convolve(values * final, blur, "same")[values > limit].sum()
    correction = look_correction(values, np.full(len(values), limit), scale)
    assert extra @ correction == pytest.approx(dropped, abs=1e-3 * scale)


def test_measurements_alone_are_unbiased_and_their_interval_holds():
    stored = (pack_measurements(first_release(1, seed).measurements) for seed in range(60))
    totals = [NoisyRegions(unpack_measurements(packed), SIDE).box_moments(WHOLE) for packed in stored]
    errors = np.array([(total.mean[0] - snapped().sum()) / np.sqrt(total.variance[0]) for total in totals])
    assert abs(errors.mean()) < 0.4
    assert np.mean(abs(errors) < 1.645) > 0.8


def test_a_stored_belief_keeps_the_sum_of_many_like_counts():
    belief = Belief.from_bytes(first_release(100, 0).belief.to_bytes(), SIDE)
    _, low, high = belief.box_moments(WHOLE).answers()
    assert low[0] <= snapped().sum() <= high[0]
    assert belief.mean[0] == pytest.approx(snapped().sum(), abs=0.5)
