import re
import subprocess
import sys
from datetime import datetime, timedelta
from functools import cache

import numpy as np
import pytest
import safetensors.numpy
import torch
from safetensors import safe_open

from veilgrid.catalog import create_method
from veilgrid.core.errors import VeilgridError
from veilgrid.core.estimation import merging
from veilgrid.core.estimation.forecast import Evidence, Setting
from veilgrid.core.methods import METHODS
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.space import quadtree
from veilgrid.models import FORECASTERS, create_forecaster, sequence_memory, sequence_networks
from veilgrid.models import pretrain_cities as cities
from veilgrid.models.pretrain_sequences import TorchLayers, mirrored
from veilgrid.models.sequence_forecaster import SequenceReader, STLSTMForecaster
from veilgrid.models.sequence_memory import SequenceMemory
from veilgrid.models.weights import file_of, shipped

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


@cache
def unseen_city(points):
    """Five days of hours in a synthetic city that pretraining never drew."""
    rng = np.random.default_rng(99)
    clock = cities.random_clock(rng, 1, 120)
    return list(
        zip(clock, (counts for counts, _ in cities.city_counts(rng, clock, 1, points, 64)), strict=True)
    )


def structure_error(forecaster, points, method="paper"):
    """Over the last two days."""
    rng, method, errors = np.random.default_rng(0), METHODS[method](forecaster.setting, forecaster), []
    for start, counts in unseen_city(points):
        forecast = method.step(start, PreviewCurator(counts, Protection(epsilon=0.5), rng)).prepared
        predicted, actual = merging.predicted_leaves(forecast), merging.merge(counts)
        errors.append(np.abs(merging.encode(predicted, 64) - merging.encode(actual, 64)).mean())
    return np.mean(errors[-48:])


@cache
def error_of(name, points, method="paper"):
    return structure_error(create_forecaster(name, Setting(64)), points, method)


@pytest.mark.parametrize("name", NETWORKS)
def test_pretrained_weights_beat_untrained_ones_and_both_controls(name):
    rng, pretrained = np.random.default_rng(0), create_forecaster(name, Setting(64))
    drawn = {
        key: rng.normal(0, 0.1, values.shape).astype(np.float32) for key, values in shipped(name).items()
    }
    untrained = type(pretrained)(Setting(64), drawn)
    pretrained.frozen = untrained.frozen = True
    error = structure_error(pretrained, 200)
    assert error < 0.5 * structure_error(untrained, 200)
    margin = 0.9 if name == "st-lstm" else 1
    assert error < margin * min(error_of("seasonal", 200), error_of("last", 200))


@pytest.mark.parametrize("name", ["convlstm", "st-lstm"])
def test_sparse_releases_cause_no_collapse(name):
    assert error_of(name, 25, "veilgrid") < min(
        error_of(each, 25, "veilgrid") for each in ("seasonal", "last")
    )


def test_fine_tuning_corrects_weights_that_do_not_suit_the_city():
    skewed = shipped("st-lstm") | {"splits.bias": shipped("st-lstm")["splits.bias"] + 3}
    tuned, frozen = (STLSTMForecaster(Setting(64), skewed) for _ in range(2))
    frozen.frozen = True
    assert structure_error(tuned, 200) < 0.7 * structure_error(frozen, 200)
    assert frozen.loss is None
    assert tuned.loss > 0


@pytest.mark.parametrize("name", NETWORKS)
def test_numpy_runs_the_network_that_torch_trained(name):
    forecaster, core = taught(name, 6), sequence_networks.CORES[name]
    asked = forecaster.question(when(6), forecaster.forecast(when(6)))
    frames, nodes, features = (part[None] for part in asked[:3])
    ran = sequence_networks.last_layers(
        sequence_networks.Layers(shipped(name)), core, frames, nodes, features
    )
    net = TorchLayers({key: torch.tensor(values) for key, values in shipped(name).items()})
    trained = sequence_networks.last_layers(net, core, torch.tensor(frames), nodes, torch.tensor(features))
    for output, values in ran.items():
        assert values == pytest.approx(trained[output].numpy(), abs=1e-4)


@pytest.mark.parametrize(("mirror", "axes"), [(1, 1), (2, 0), (3, (0, 1))])
def test_a_mirrored_example_is_that_of_the_mirrored_city(mirror, axes):
    def example(turn):
        reader = SequenceReader(Setting(64))
        for start, counts in unseen_city(200)[:6]:
            reader.learn(start, Evidence.from_exact(turn(counts)))
        start, counts = unseen_city(200)[6]
        asked = reader.question(start, reader.forecast(start))
        split = np.isin(asked.nodes, sequence_memory.uneven_nodes(Evidence.from_exact(turn(counts))))
        return [*asked, split, quadtree.coarsened(turn(counts), 16)]

    made = [part[0] for part in mirrored([part[None] for part in example(np.asarray)], mirror)]
    order = made[1].argsort()
    for by_node in (1, 2, 4):
        made[by_node] = made[by_node][order]
    for part, expected in zip(made, example(lambda counts: np.flip(counts, axes)), strict=True):
        np.testing.assert_allclose(part, expected, atol=0.01)


def test_a_private_method_sizes_its_regions_by_epsilon_and_not_by_the_networks_borders():
    method = METHODS["veilgrid"](SETTING, taught("st-lstm", 20))
    forecast = method.prepare(when(20))
    coarse, fine = (len(method.planned(forecast, Protection(epsilon=epsilon))) for epsilon in (0.001, 10))
    assert coarse < len(merging.predicted_leaves(forecast)) <= fine


@pytest.mark.parametrize("name", [name for name, entry in FORECASTERS.items() if entry.pretrained])
def test_each_weights_file_says_what_made_it(name):
    with safe_open(file_of(name), "numpy") as file:
        assert re.fullmatch("[0-9a-f]{7,}", file.metadata()["commit"])
        assert file.metadata()["command"].startswith("python -m veilgrid.models.pretrain")


def test_one_command_rebuilds_a_sequence_network(tmp_path):
    out = tmp_path / "missing" / "new"
    options = ["--network", "st-lstm", "--out", out, "--effort", "0.01", "--cache", tmp_path]
    subprocess.run([sys.executable, "-m", "veilgrid.models.pretrain", *options], check=True, cwd=tmp_path)
    with safe_open(out, "numpy") as file:
        assert file.metadata()["command"].endswith("--network st-lstm --effort 0.01")
        for name, values in shipped("st-lstm").items():
            assert file.get_tensor(name).shape == values.shape


def test_the_memory_holds_the_merged_partition_and_forgets_the_oldest():
    memory, shares = SequenceMemory(16), np.full((128, 4), 0.25)
    first, later = (commute(period, np.random.default_rng(0)) for period in (0, 1))
    for period in range(sequence_memory.CAPACITY + 3):
        memory.add(when(period), Evidence.from_exact(first if period < 5 else later), shares)
    times = memory.times_split(np.arange(128), np.isfinite(memory.ages())[None])[:, 0]
    expected = np.zeros(128)
    expected[quadtree.ancestors(merging.merge(first))] += 2
    expected[quadtree.ancestors(merging.merge(later))] += sequence_memory.CAPACITY - 2
    assert np.array_equal(times, expected)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_learns_counts_and_borders_that_neither_control_foresees(name):
    forecaster, rng = taught(name, 90), np.random.default_rng(1)
    for period in (90, 91):
        forecast, counts = forecaster.forecast(when(period)), commute(period, rng)
        assert forecast.density()[counts > 0].item() > 0.8 * forecast.total
        assert forecast.total == pytest.approx(60, rel=0.4)
        assert merging.agreement(merging.predicted_leaves(forecast), merging.merge(counts)) > 0.6
        forecaster.learn(when(period), Evidence.from_exact(counts))


@pytest.mark.parametrize("name", [*NETWORKS, "last"])
@pytest.mark.parametrize("periods", [0, 1, 6])
def test_a_restored_forecaster_carries_on_identically(name, periods):
    original, copy = taught(name, periods), create_forecaster(name, SETTING)
    original.forecast(when(periods))  # which must change nothing
    copy.restore(safetensors.numpy.load(safetensors.numpy.save(taught(name, periods).state())))
    for forecaster in (original, copy):
        forecaster.learn(when(periods), Evidence.from_exact(commute(periods, np.random.default_rng(2))))
    first, second = original.forecast(when(periods + 1)), copy.forecast(when(periods + 1))
    assert first.age == second.age == periods + 1
    assert first.density() == pytest.approx(second.density(), rel=1e-9)
    assert np.array_equal(first.structure, second.structure)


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


def test_the_last_period_control_repeats_the_last_partition():
    counts, forecaster = commute(0, np.random.default_rng(0)), create_forecaster("last", SETTING)
    forecaster.learn(when(0), Evidence.from_exact(counts))
    assert np.array_equal(merging.predicted_leaves(forecaster.forecast(when(1))), merging.merge(counts))


def test_an_unknown_forecaster_is_named():
    with pytest.raises(VeilgridError, match="no forecaster 'gru'"):
        create_forecaster("gru", SETTING)
