"""The default method from end to end, on the synthetic demo city, which its network never saw."""

import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

from veilgrid.catalog import create_method
from veilgrid.core.demo import DEMO_BOUNDS, DEMO_START, demo_city
from veilgrid.core.estimation.forecast import Evidence, Setting
from veilgrid.core.privacy.preview_noise import PreviewCurator
from veilgrid.core.privacy.protection import Protection
from veilgrid.core.space.grid import Grid
from veilgrid.core.space.summed_area import SummedArea
from veilgrid.core.space.workload import random_boxes
from veilgrid.models.tree_forecaster import TreeForecaster
from veilgrid.models.weights import file_of

SIDE, HOURS = 64, 24 * 14
SETTING = Setting(SIDE)


@cache
def city(form):
    rows = demo_city(form, days=15)
    x, y = Grid(*DEMO_BOUNDS, SIDE).project(rows.lon, rows.lat)
    hour = (rows.time - pd.Timestamp(DEMO_START)) // pd.Timedelta(hours=1)
    edges = [np.arange(24 * 15 + 1), np.arange(SIDE + 1), np.arange(SIDE + 1)]
    return np.histogramdd(np.column_stack([hour, y, x]), edges)[0].astype(int)


def clock(hour):
    return (pd.Timestamp(DEMO_START) + pd.Timedelta(hours=hour)).to_pydatetime()


def curator(counts, rng, epsilon=0.5):
    return PreviewCurator(counts, Protection(epsilon=epsilon), rng)


@cache
def taught(form, forecaster="tree"):
    method, rng = create_method("veilgrid", SETTING, forecaster), np.random.default_rng(0)
    for hour in range(HOURS):
        method.step(clock(hour), curator(city(form)[hour], rng))
    return method


def last_day_error(method, form):
    rng, errors = np.random.default_rng(1), []
    for hour in range(HOURS, HOURS + 24):
        counts, boxes = city(form)[hour], random_boxes(SIDE, 50, rng).round()
        release = method.release(method.prepare(clock(hour)), curator(counts, rng))
        errors.append(abs(release.estimate(boxes) - SummedArea(counts).sums(boxes)))
    return np.mean(errors)


@pytest.mark.parametrize("form", ["taxi", "stations"])
def test_it_beats_the_rivals_once_it_has_learnt(form):
    rivals = [last_day_error(create_method(name, SETTING), form) for name in ("ug", "ag", "privtree")]
    assert last_day_error(taught(form), form) < min(rivals) / 1.3


@pytest.mark.parametrize("form", ["taxi", "stations"])
def test_intervals_hold_from_the_first_day(form):
    method, rng, covered = create_method("veilgrid", SETTING), np.random.default_rng(2), []
    for hour in range(24):
        counts, boxes = city(form)[hour], random_boxes(SIDE, 50, rng).round()[150:]
        _, low, high = method.step(clock(hour), curator(counts, rng)).belief.box_moments(boxes).answers()
        truth = SummedArea(counts).sums(boxes)
        covered.append((low <= truth) & (truth <= high))
    assert np.mean(covered) > 0.8


def test_a_crowd_that_nobody_forecast_is_found_where_it_is():
    method, rng = taught("stations"), np.random.default_rng(3)
    forecast, counts = method.prepare(clock(HOURS)), city("stations")[HOURS].copy()
    assert forecast.density()[:8, :8].sum() < 1
    counts[3:5, 3:5] += 75
    found = [method.release(forecast, curator(counts, rng)).density[1:7, 1:7].sum() for _ in range(10)]
    assert found == pytest.approx([300] * 10, rel=0.15)


def test_false_alarms_are_rare():
    method, rng = taught("stations"), np.random.default_rng(4)
    forecast, counts = method.prepare(clock(HOURS)), city("stations")[HOURS]
    alarms = sum(
        not method.release(forecast, curator(counts, rng)).measurements.final.all() for _ in range(200)
    )
    assert alarms <= 3


def test_saved_state_gives_the_same_forecast():
    forecaster, restored = taught("taxi").forecaster, TreeForecaster(SETTING)
    restored.forecast(clock(HOURS))
    restored.restore(forecaster.state())
    assert np.array_equal(
        restored.forecast(clock(HOURS)).density(), forecaster.forecast(clock(HOURS)).density()
    )


def test_public_history_teaches_the_map():
    forecaster = TreeForecaster(SETTING)
    for hour in range(168):
        forecaster.learn(clock(hour), Evidence.from_exact(city("stations")[hour]))
    expected, stations = forecaster.forecast(clock(176)).density(), city("stations").any(0)
    assert expected[stations].sum() > 0.9 * expected.sum()
    assert expected.sum() == pytest.approx(city("stations")[176].sum(), rel=0.4)


def test_no_count_is_placed_outside_the_support():
    rng = np.random.default_rng(5)
    support = rng.random((SIDE, SIDE)) < 0.1
    support[:, :20] = False
    method = create_method("veilgrid", Setting(SIDE, support=support))
    for hour in range(12):
        counts = city("taxi")[hour] * support * 20
        density = method.step(clock(hour), curator(counts, rng, 2)).density
        assert not density[~support].any()
        assert density.sum() == pytest.approx(counts.sum(), abs=150)


@pytest.mark.parametrize("epsilon", [1e-4, 1, 100])
@pytest.mark.parametrize("points", [0, 1, 10**9])
@pytest.mark.filterwarnings("error")
def test_extremes_give_finite_answers(points, epsilon):
    method, rng = create_method("veilgrid", Setting(16)), np.random.default_rng(6)
    for hour in range(30):
        counts = np.zeros((16, 16), int)
        counts[3, hour // 10] = points * (hour % 7 > 0)
        belief = method.step(clock(hour), curator(counts, rng, epsilon)).belief
        stored = type(belief).from_bytes(belief.to_bytes(), 16)
        answers = stored.box_moments(np.array([[0, 0, 16, 16], [0.5, 2, 3, 3.5]])).answers()
        assert np.isfinite(answers).all()
        assert answers.estimate[0] == pytest.approx(counts.sum(), abs=100 / epsilon + 2, rel=1e-3)


def test_one_command_rebuilds_weights_of_the_shipped_shape(tmp_path):
    out = tmp_path / "weights.safetensors"
    command = [sys.executable, "-m", "veilgrid.models.pretrain", "--out", out, "--effort", "0.001"]
    subprocess.run(command, check=True, cwd=tmp_path)
    rebuilt, shipped = load_file(out), load_file(file_of("tree"))
    assert {name: w.shape for name, w in rebuilt.items()} == {name: w.shape for name, w in shipped.items()}
    assert np.isfinite(TreeForecaster(SETTING, rebuilt).forecast(clock(0)).density()).all()


def test_a_long_silence_can_be_forecast():
    forecaster = TreeForecaster(Setting(16))
    for hour in range(300):
        forecaster.learn(clock(hour), Evidence.from_exact(np.zeros((16, 16), int)))
    assert 0 < forecaster.forecast(clock(300)).density().sum() < 0.5
