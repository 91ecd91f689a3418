from datetime import datetime, timedelta

import numpy as np
import pytest
import safetensors.numpy
import torch

from veilgrid.catalog import create_method
from veilgrid.core.errors import VeilgridError
from veilgrid.core.estimation import merging
from veilgrid.core.estimation.forecast import Evidence, Setting
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.privacy.protection import Protection
from veilgrid.models import create_forecaster, replay

NETWORKS = ["fc-lstm", "cnn", "convlstm", "st-lstm"]
SETTING = Setting(16, period_hours=12)


def when(period):
    return datetime(2024, 3, 4) + timedelta(hours=12 * period)


def commute(period, rng):
    """A crowd in one corner by night, and in another by day."""
    counts = np.zeros((16, 16), int)
    counts[(2, 3) if period % 2 else (13, 11)] = rng.poisson(60)
    return counts


def taught(name, periods):
    rng, forecaster = np.random.default_rng(0), create_forecaster(name, SETTING)
    for period in range(periods):
        forecaster.learn(when(period), Evidence.from_exact(commute(period, rng)))
    return forecaster


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_learns_counts_and_borders_that_neither_control_foresees(name):
    forecaster, rng = taught(name, 90), np.random.default_rng(1)
    assert forecaster.loss < taught(name, 5).loss / 3
    for period in (90, 91):
        forecast, counts = forecaster.forecast(when(period)), commute(period, rng)
        assert forecast.density()[counts > 0].item() > 0.8 * forecast.total
        assert forecast.total == pytest.approx(60, rel=0.4)
        assert merging.agreement(merging.predicted_leaves(forecast), merging.merge(counts)) > 0.6
        forecaster.learn(when(period), Evidence.from_exact(counts))


@pytest.mark.parametrize("name", [*NETWORKS, "last"])
@pytest.mark.parametrize("periods", [0, 1, 4])
def test_a_restored_forecaster_carries_on_identically(name, periods):
    original, copy = taught(name, periods), create_forecaster(name, SETTING)
    original.forecast(when(periods))  # which must change nothing
    copy.restore(safetensors.numpy.load(safetensors.numpy.save(taught(name, periods).state())))
    for forecaster in (original, copy):
        forecaster.learn(when(periods), Evidence.from_exact(commute(periods, np.random.default_rng(2))))
    first, second = original.forecast(when(periods + 1)), copy.forecast(when(periods + 1))
    assert first.age == second.age == periods + 1
    assert first.density() == pytest.approx(second.density(), rel=1e-3)


@pytest.mark.parametrize("name", [*NETWORKS, "last"])
@pytest.mark.parametrize(("side", "level"), [(16, 0), (128, 10**6)])
def test_it_works_from_the_first_period_on_empty_and_huge_counts(name, side, level):
    rng, method = np.random.default_rng(0), create_method("veilgrid", Setting(side), name)
    for period in (0, 1, 1, 50):  # clocks repeat an hour, and feeds have gaps
        release = method.step(
            when(period), PreviewCurator(np.full((side, side), level), Protection(epsilon=1), rng)
        )
        assert release.partition.cells.sum() == side**2
        assert np.isfinite(release.density).all()


def test_borders_learnt_from_releases_grow_finer_than_those_released():
    rng, method = np.random.default_rng(0), create_method("predicted", Setting(64, 12), "cnn")
    counts = np.zeros((64, 64), int)
    counts[9, 41] = 80
    for period in range(30):
        release = method.step(when(period), PreviewCurator(counts, Protection(epsilon=1), rng))
    assert release.density[9, 41] == pytest.approx(80, abs=10)


def test_the_replay_buffer_is_bounded_and_forgets():
    buffer = replay.Replay(16, 1)
    for hour in range(replay.CAPACITY + 30):
        buffer.add(hour, np.full((16, 16), 1000.0 if hour < 30 else 2.0), np.zeros((16, 16)))
    assert len(buffer.frames) == replay.CAPACITY
    assert buffer.usual_counts() == pytest.approx(2, rel=1e-2)


def test_an_example_never_holds_its_own_target():
    buffer = replay.Replay(16, 1)
    for hour in range(40):
        buffer.add(hour, np.full((16, 16), 500.0 * (hour == 30)), np.full((16, 16), 4.0 * (hour == 30)))
    (sequence, _, usual), targets = buffer.examples(np.array([30]))
    assert targets[0, 1].min() == 4
    assert sequence.max() == usual[0, 1].max() == 0


def test_the_last_period_control_repeats_the_last_partition():
    counts, forecaster = commute(0, np.random.default_rng(0)), create_forecaster("last", SETTING)
    forecaster.learn(when(0), Evidence.from_exact(counts))
    assert np.array_equal(merging.predicted_leaves(forecaster.forecast(when(1))), merging.merge(counts))


def test_training_leaves_torchs_global_settings_alone():
    threads, random_state = torch.get_num_threads(), torch.get_rng_state()
    taught("cnn", 3)
    assert torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), random_state)


def test_an_unknown_forecaster_is_named():
    with pytest.raises(VeilgridError, match="no forecaster 'gru'"):
        create_forecaster("gru", SETTING)
